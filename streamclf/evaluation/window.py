"""The latest documents and labels as columns, and the errors that the confidence curve misses.

Two kinds of answer are wrong whatever their confidence: answers to documents of a kind that was
never taught, and answers of a class whose meaning has changed.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from streamclf.evaluation.classes import CLASS_WINDOWS
from streamclf.evaluation.estimate import Array, bins_of, count_cells
from streamclf.evaluation.outcomes import Answered, Outcomes
from streamclf.records import REVIEW_REASONS, Labels

ORDINARY, _UNUSUAL, NOVEL = range(3)
CHECK = REVIEW_REASONS.index("check")

_NOVELTY_LEVELS = 0.11, 0.5
"""The novelty from which a document is unusual, and novel."""
_WEIGHT_BY_NOVELTY = np.array([0, 1, 4], np.uint8)
_USUAL_SHARE = 0.3
"""Novelty is a rank among the examples, so this share is at least unusual if nothing changes."""
_EXAMPLES_FOR_NOVELTY = 100
"""With fewer examples everything is novel, which shows no change in the input."""
_DEVIATIONS = 3
_LABELS_THAT_HALVE_NOVELTY = 3
_CHANGED = 7.0
"""The log likelihood ratio at which a class is taken to err more than the curve says."""
_WEIGHT_OF_A_CHECK = 0.5
_LEVELS_A_HALVING = 8
"""A chance of review is saved in a byte, on a logarithmic scale."""


class DocumentColumns(NamedTuple):
    """The published answers, as columns."""

    bins: bytes
    novel: bytes
    reviews: bytes
    classes: list[str | None]
    answers: list[Labels | None]

    @classmethod
    def of(cls, answered: Answered) -> Self:
        levels = np.searchsorted(_NOVELTY_LEVELS, answered.novelty, "right").astype(np.uint8)
        levels[answered.versions < _EXAMPLES_FOR_NOVELTY] = ORDINARY
        bins, reviews = bins_of(answered.confidences), (answered.reasons > 0).tobytes()
        return cls(bins, levels.tobytes(), reviews, answered.labels, answered.chosen)


class LabelColumns(NamedTuple):
    """The labels whose answers' confidences are known."""

    positions: list[int]
    bins: bytes
    marks: bytes
    reasons: bytes
    chances: bytes
    answers: list[Labels | None]

    @classmethod
    def of(cls, outcomes: Outcomes | None, documents_before: int) -> Self:
        if outcomes is None:
            return cls([], b"", b"", b"", b"", [])
        known = outcomes.confidences >= 0
        levels = np.ceil(-_LEVELS_A_HALVING * np.log2(outcomes.chances[known]))
        return cls(
            (documents_before + outcomes.positions[known]).tolist(),
            bins_of(outcomes.confidences[known]),
            (outcomes.served != outcomes.truths)[known].tobytes(),
            outcomes.reasons[known].tobytes(),
            levels.clip(0, 255).astype(np.uint8).tobytes(),
            list(outcomes.labels(outcomes.served[known])),
        )

    def counts(self) -> Array:
        """By cell: the labels and their errors, and then both without the checks of a class."""
        sampled = (_array(self.reasons) != CHECK).view(np.uint8)
        weights = None, self.marks, sampled.tobytes(), (sampled & _array(self.marks)).tobytes()
        return np.array([count_cells(self.bins, self.reasons, each) for each in weights])


class Window(Struct):
    """The latest documents and labels, as saved columns that are aligned at their ends."""

    documents: int = 0
    bins: bytes = b""
    novel: bytes = b""
    reviews: bytes = b""
    classes: list[str | None] = []
    answers: list[Labels | None] = []

    label_positions: list[int] = []
    """How many documents had been answered when each label came."""
    label_bins: bytes = b""
    label_marks: bytes = b""
    label_reasons: bytes = b""
    label_chances: bytes = b""
    label_answers: list[Labels | None] = []

    def add_documents(self, new: DocumentColumns, size: int) -> None:
        self.documents += len(new.bins)
        self.bins = (self.bins + new.bins)[-size:]
        self.novel = (self.novel + new.novel)[-size:]
        self.reviews = (self.reviews + new.reviews)[-size:]
        self.classes += new.classes
        self.answers += new.answers
        del self.classes[:-size], self.answers[: -CLASS_WINDOWS * size]

    def add_labels(self, new: LabelColumns, size: int) -> None:
        kept = -CLASS_WINDOWS * size
        self.label_bins = (self.label_bins + new.bins)[kept:]
        self.label_marks = (self.label_marks + new.marks)[kept:]
        self.label_reasons = (self.label_reasons + new.reasons)[kept:]
        self.label_chances = (self.label_chances + new.chances)[kept:]
        self.label_positions += new.positions
        self.label_answers += new.answers
        del self.label_positions[:kept], self.label_answers[:kept]

    def labels_in_last(self, documents: int) -> int:
        positions = self.label_positions
        return len(positions) - bisect_right(positions, self.documents - documents)

    def labels(self) -> LabelColumns:
        """The labels that came among the window's documents."""
        rows = slice(len(self.label_bins) - self.labels_in_last(len(self.bins)), None)
        return LabelColumns(
            *(self.label_positions[rows], self.label_bins[rows], self.label_marks[rows]),
            *(self.label_reasons[rows], self.label_chances[rows], self.label_answers[rows]),
        )

    def novel_excess(self, documents: int) -> float:
        """The least share of the last documents that must be unlike the examples."""
        novel, usual = self.novel[-documents:], _USUAL_SHARE
        chance = _DEVIATIONS * math.sqrt(usual * (1 - usual) / len(novel))
        return max(0, 1 - novel.count(ORDINARY) / len(novel) - usual - chance) / (1 - usual)

    def of_unknown_kind(self, documents: int, step: int) -> Array:
        """By cell, how many of the last documents have no label, and are of no known class.

        A model can be confident about a class that it was never taught, so novel documents beyond
        the usual share count as errors, unless the last `step` brought labels that show otherwise.
        """
        unlabelled = documents - self.labels_in_last(documents)
        if unlabelled <= 0 or not (excess := self.novel_excess(documents)):
            return count_cells(b"", b"")
        weights = _WEIGHT_BY_NOVELTY[_array(self.novel[-documents:])].tobytes()
        cells = count_cells(self.bins[-documents:], self.reviews[-documents:], weights)
        trust = 0.5 ** (self.labels_in_last(step) / _LABELS_THAT_HALVE_NOVELTY)
        return np.asarray(unlabelled * trust * excess * cells / cells.sum())

    def of_changed_classes(self, rates: Array, rows: slice) -> Array:
        """By cell, how many of these rows' answers are wrong because their class has changed."""
        cells = count_cells(b"", b"")
        bins, reviews = _array(self.bins[rows]), _array(self.reviews[rows])
        answers = self.answers[-len(self.bins) :][rows]
        for answer, rate in self._changed_classes(rates):
            own = np.array([each == answer for each in answers], np.bool_)
            beyond_curve = np.maximum(rate - rates, 0) / (1 - rates)
            cells += beyond_curve * count_cells(bins[own].tobytes(), reviews[own].tobytes())
        return cells

    def _changed_classes(self, rates: Array) -> Iterator[tuple[Labels | None, float]]:
        """Each class whose confident answers clearly fail, and the error of its unlabelled answers.

        A label stands for the unlabelled answers that had the same chance of review.
        """
        labels = self.labels()
        reasons, wrong = _array(labels.reasons), _array(labels.marks)
        chances = 0.5 ** (_array(labels.chances) / _LEVELS_A_HALVING)
        unmarked_coverage = labels.reasons.count(0) / max(1, self.reviews.count(0))
        weights = (1 - chances) / np.maximum(chances, unmarked_coverage) + _WEIGHT_OF_A_CHECK
        confident, expected = (chances < 1) | (reasons == CHECK), rates[_array(labels.bins)]
        for answer in dict.fromkeys(labels.answers[at] for at in np.flatnonzero(reasons == CHECK)):
            own = confident & [each == answer for each in labels.answers]
            found, due = wrong[own].sum(), expected[own].sum()
            if found > due and found * math.log(found / due) - (found - due) > _CHANGED:
                yield answer, float(np.average(wrong[own], weights=weights[own]))


def _array(column: bytes) -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
    return np.frombuffer(column, np.uint8)
