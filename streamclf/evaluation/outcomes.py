"""What an `Evaluation` counts: the answers that were published, and the labels that judge them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

from msgspec import UNSET, Struct

from streamclf.records import Answer, Labels

if TYPE_CHECKING:  # So that --help need not wait for numpy.
    from streamclf.kernels.codes import Codes
    from streamclf.kernels.jit import Bytes, Doubles, Flags, Floats, Ints


class Answered(Struct):
    """Columns with an item for each prediction that was published."""

    labels: list[str | None]
    chosen: list[Labels | None]
    confidences: Doubles
    reasons: Bytes
    """Why the answer is marked for review, as a place in `REVIEW_REASONS`."""
    novelty: Doubles
    unknown: Floats
    """The share of the document's words that were never learned."""
    versions: Ints


class Outcomes(Struct):
    """Columns with an item for each answer that a label has just judged."""

    label_sets: Codes[Answer]
    """The label sets that the codes of the truths and the answers stand for."""
    truths: Ints
    served: Ints
    confidences: Doubles
    """The served answer's confidence, or NaN if unknown."""
    reasons: Bytes
    chances: Doubles
    """Why the served answer was marked for review, and its chance of being marked."""
    by_learner: Mapping[str, Ints]
    positions: Ints
    """For each label, how many of the batch's predictions came before or with the label."""
    automatic: Flags
    """Whether the label came from a program."""

    def marks(self, answers: Ints) -> bytes:
        """One byte an answer: 0, WRONG or NOT_ASKED. Bytes are sliced and counted at C speed."""
        wrong, not_asked = answers != self.truths, answers == self.label_sets[UNSET]
        return bytes(wrong.view("u1") + not_asked)

    def labels(self, codes: Ints) -> list[Labels]:
        return cast(list[Labels], self.label_sets.decode(codes))

    def pairs(self, wanted: Flags) -> tuple[dict[int, tuple[Labels, Labels | None]], Ints]:
        """Return the (truth, answer) pair for each code, and the codes of the wanted rows."""
        values, size = cast(list[Labels], list(self.label_sets)), len(self.label_sets)
        codes = (self.truths * size + self.served)[wanted]
        return {
            code: (values[code // size], values[code % size]) for code in set(codes.tolist())
        }, codes
