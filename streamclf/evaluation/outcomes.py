"""What an `Evaluation` counts: the answers that were published, and the labels that judge them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, cast

from msgspec import UNSET, Struct
from msgspec.structs import astuple, replace

from streamclf.records import REVIEW_REASONS, Answer, Labels

if TYPE_CHECKING:  # So that --help need not wait for numpy.
    from streamclf.kernels.codes import Codes
    from streamclf.kernels.jit import Bytes, Doubles, Flags, Floats, Ints

GateLabels = Iterable[tuple[float, float, float]]
"""A review gate's labels: each level of confidence, its labels, and the errors in them."""

_RULE = REVIEW_REASONS.index("rule")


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
    rules: Sequence[str | None] | None = None
    """With rules, the name of the rule that matched."""
    segments: Sequence[str] | None = None

    def by_model(self) -> Flags:
        return _by_model(self.rules, self.reasons)

    def take(self, wanted: Flags) -> Answered:
        return Answered(*(_taken(column, wanted) for column in astuple(self)))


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
    rules: Sequence[str | None] | None = None
    segments: Sequence[str] | None = None

    def take(self, wanted: Flags) -> Outcomes:
        label_sets, *columns = astuple(self)
        return Outcomes(label_sets, *(_taken(column, wanted) for column in columns))

    def among(self, answers: Flags) -> Outcomes:
        """The same outcomes, with their positions counted among only these of the predictions."""
        return replace(self, positions=answers.nonzero()[0].searchsorted(self.positions))

    def of_model(self) -> Outcomes:
        """The same labels, as if nothing had been asked where a rule gave the class."""
        if not self.rules:
            return self
        ruled, unset = ~_by_model(self.rules, self.reasons), self.label_sets[UNSET]

        def blanked(column: Any, blank: float) -> Any:
            (copy := column.copy())[ruled] = blank
            return copy

        return replace(
            self,
            served=blanked(self.served, unset),
            confidences=blanked(self.confidences, float("nan")),
            by_learner={name: blanked(own, unset) for name, own in self.by_learner.items()},
        )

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


def _by_model(rules: Sequence[str | None] | None, reasons: Bytes) -> Flags:
    """Which answers are the model's. A rule that only forces review leaves the model's answer."""
    flags: Flags = reasons == _RULE
    return flags | [rule is None for rule in rules] if rules else flags | True


def _taken(column: Any, wanted: Flags) -> Any:
    if isinstance(column, Mapping):
        return {name: each[wanted] for name, each in column.items()}
    if isinstance(column, list):
        return list(compress(column, wanted))
    return None if column is None else column[wanted]
