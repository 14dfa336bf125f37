"""What an `Evaluation` counts: the answers that were published, and the labels that judge them."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from streamclf.evaluation.error_rates import Answer
from streamclf.records import Labels, Prediction


class Answered(Struct):
    """Columns with an item for each prediction that was published."""

    predictions: Sequence[Prediction] = ()
    confident: Sequence[bool] = ()
    """Whether it was sure enough to need no review, even if it is in the audit sample."""
    unknown: Sequence[float] = ()
    """The share of its words that were never learned."""


class Outcomes(Struct):
    """Columns with an item for each document that has just got its first label."""

    truths: Sequence[Labels] = ()
    served: Sequence[Answer] = ()
    confidences: Sequence[float | None] = ()
    """Of the served answer. None where it is not known."""
    confident: Sequence[bool] = ()
    """As in `Answered`. The audit sample is a random sample of the confident answers, so it gives
    their precision even where only the documents marked for review get labels."""
    by_learner: Mapping[str, Sequence[Answer]] = {}
    positions: Sequence[int] = ()
    """How many of the predictions that are counted with these came before the label, or with it."""
