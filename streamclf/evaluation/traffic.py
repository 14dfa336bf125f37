"""Figures over all documents, labelled or not: the estimated error, and changes in the input."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple, Self

import msgspec
import numpy as np
from msgspec import Struct, field

from streamclf.evaluation.error_rates import CURVE_POINTS, RECENT_POINTS_PER_WINDOW, WRONG
from streamclf.evaluation.estimate import (
    THRESHOLDS,
    Array,
    bins_of,
    count_bins,
    error_rates,
    expected_errors,
)
from streamclf.evaluation.figures import CoveragePoint, TrafficFigures, TrafficPoint, ratio
from streamclf.evaluation.outcomes import Answered, Outcomes

_ORDINARY, _UNUSUAL, _NOVEL = range(3)
_NOVELTY_LEVELS = 0.11, 0.5
"""The novelty from which a document is unusual, and novel."""
_USUAL_SHARE = 0.3
"""Novelty is a rank among the examples, so this share is at least unusual if nothing changes."""
_EXAMPLES_FOR_NOVELTY = 100
"""To a model with fewer, everything is novel, and that is no change in the input."""
_DEVIATIONS = 3
_LABELS_THAT_HALVE_NOVELTY = 3
"""Counted over as many documents as lie between two points."""
_LABELS_REMEMBERED = 3000
_WINDOWS_OF_LABELS = 5
_SHORTEST_STEP = 50
_CLASSES_IN_A_POINT = 8
_PRECISIONS = (0.9, 0.95, 0.98, 0.99)

_DOCUMENTS, _LABELS, _ERRORS, _CONFIDENT_DOCUMENTS, _CONFIDENT_LABELS = range(5)
"""The rows of the tables, which have a column for each bin of confidence."""
_SHAPE = 5, len(THRESHOLDS)


class _Saved(Struct):
    """The latest documents and labels as columns, and the curves."""

    documents: int = 0
    bins: bytes = b""
    novel: bytes = b""
    reviews: bytes = b""
    classes: list[str | None] = []

    label_positions: list[int] = []
    """How many documents had been answered when each label came."""
    label_bins: bytes = b""
    label_marks: bytes = b""

    unlabelled: float = 0.0
    unknown: float = 0.0
    """Up to the last point: the documents that had no label yet, and the novel excess of those."""
    curve: list[TrafficPoint] = []
    curve_every: int = 1
    recent_curve: list[TrafficPoint] = []
    tables: list[list[list[float]]] = field(default_factory=lambda: np.zeros((3, *_SHAPE)).tolist())


class _Documents(NamedTuple):
    """Published answers, as the columns that are saved."""

    bins: bytes
    novel: bytes
    reviews: bytes
    confident: bytes
    classes: list[str | None]

    @classmethod
    def of(cls, answered: Answered) -> Self:
        levels = np.searchsorted(_NOVELTY_LEVELS, answered.novelty, "right").astype(np.uint8)
        levels[answered.versions < _EXAMPLES_FOR_NOVELTY] = _ORDINARY
        return cls(
            bins_of(answered.confidences),
            levels.tobytes(),
            answered.reviews.tobytes(),
            answered.confident.tobytes(),
            answered.labels,
        )


class _Labels(NamedTuple):
    """The labels whose answers' confidences are known, as the columns that are saved."""

    positions: list[int]
    bins: bytes
    marks: bytes
    confident: bytes

    @classmethod
    def of(cls, outcomes: Outcomes | None, documents_before: int) -> Self:
        if outcomes is None:
            return cls([], b"", b"", b"")
        known = outcomes.confidences >= 0
        return cls(
            (documents_before + outcomes.positions[known]).tolist(),
            bins_of(outcomes.confidences[known]),
            (outcomes.served != outcomes.truths)[known].tobytes(),
            outcomes.confident[known].tobytes(),
        )


class Traffic:
    """Counts documents and labels by confidence, in all and over the last `window` documents."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._step = max(_SHORTEST_STEP, window // RECENT_POINTS_PER_WINDOW)
        self.restore(b"")

    def inherit(self, labels: Iterable[tuple[float, float, float]]) -> None:
        """Calibrate by the model's earlier labels too: a confidence, its labels, their errors."""
        self._inherited[:] = 0
        for confidence, count, errors in labels:
            self._inherited[[_LABELS, _ERRORS], bins_of([confidence])[0]] += count, errors

    def add(self, answered: Answered, outcomes: Outcomes | None, draws_curves: bool) -> None:
        """Count documents and labels in the order in which they came, up to each point in turn."""
        first, start, label_start = self._saved.documents, 0, 0
        documents, labels = _Documents.of(answered), _Labels.of(outcomes, first)
        # A point is taken just before the next document, so that it has all labels up to there.
        to_first = -first % self._step if first else self._step
        for stop in range(to_first, len(answered.labels), self._step):
            label_stop = bisect_right(labels.positions, first + stop)
            self._add_documents(documents, slice(start, stop))
            self._add_labels(labels, slice(label_start, label_stop))
            if draws_curves:
                self._add_point()
            self._end_step()
            start, label_start = stop, label_stop
        self._add_documents(documents, slice(start, None))
        self._add_labels(labels, slice(label_start, None))

    def confident_weight(self, recent: bool) -> float:
        """How many times likelier a label is for a doubtful answer than for a confident one."""
        documents, labels, _, confident, confident_labels = (
            self._totals - self._forgotten if recent else self._totals
        ).sum(axis=1)
        if min(confident_labels, labels - confident_labels, documents - confident, confident) < 1:
            return 1.0
        doubtful_share = min(1, (labels - confident_labels) / (documents - confident))
        return float(doubtful_share / min(1, confident_labels / confident))

    def figures(self, only_mistakes_labelled: bool) -> TrafficFigures:
        """Labels that are all complaints are no sample, so confidence is then believed instead."""
        saved, now = self._saved, self._point(only_mistakes_labelled)
        documents, labels = self._totals[0], self._totals[1:3]
        since_point = saved.documents and (saved.documents - 1) % self._step + 1
        nothing = np.zeros((2, len(documents)))
        evidence = nothing if only_mistakes_labelled else labels + self._inherited[1:3]
        unlabelled, unknown = self._unknown_in_last(since_point)
        unknown_share = ratio(saved.unknown + unknown, saved.unlabelled + unlabelled) or 0
        expected = expected_errors(documents, labels, error_rates(evidence, nothing), unknown_share)
        coverage = _coverage(documents, expected)

        def up_to_now(curve: list[TrafficPoint]) -> list[TrafficPoint]:
            return [*(point for point in curve if point.documents < now.documents), now]

        return TrafficFigures(
            estimated_error_rate=ratio(float(expected.sum()), saved.documents),
            now=now,
            class_shares=self._class_shares(None),
            excess_novel_share=self._novel_excess(saved.novel) if saved.novel else None,
            documents_since_label=(
                saved.documents - saved.label_positions[-1] if saved.label_positions else None
            ),
            curve=up_to_now(saved.curve),
            recent_curve=up_to_now(saved.recent_curve),
            coverage=coverage,
            routable=[_routable(coverage, precision) for precision in _PRECISIONS if coverage],
        )

    def to_bytes(self) -> bytes:
        self._saved.tables = np.array([self._totals, self._forgotten, self._inherited]).tolist()
        return msgspec.msgpack.encode(self._saved)

    def restore(self, saved: bytes) -> None:
        """A state from before these figures has none, and they start afresh."""
        self._saved = msgspec.msgpack.decode(saved, type=_Saved) if saved else _Saved()
        # Only whole numbers are added to the totals, so their rounding does not depend on batches.
        self._totals, self._forgotten, self._inherited = np.array(self._saved.tables)

    def _add_documents(self, documents: _Documents, rows: slice) -> None:
        saved, kept = self._saved, -self._window
        if not (bins := documents.bins[rows]):
            return
        saved.documents += len(bins)
        saved.bins = (saved.bins + bins)[kept:]
        saved.novel = (saved.novel + documents.novel[rows])[kept:]
        saved.reviews = (saved.reviews + documents.reviews[rows])[kept:]
        saved.classes += documents.classes[rows]
        del saved.classes[:kept]
        self._totals[_DOCUMENTS] += count_bins(bins)
        self._totals[_CONFIDENT_DOCUMENTS] += count_bins(bins, documents.confident[rows])

    def _add_labels(self, labels: _Labels, rows: slice) -> None:
        saved, kept = self._saved, -_WINDOWS_OF_LABELS * self._window
        if not (bins := labels.bins[rows]):
            return
        saved.label_positions += labels.positions[rows]
        del saved.label_positions[:kept]
        saved.label_bins = (saved.label_bins + bins)[kept:]
        saved.label_marks = (saved.label_marks + labels.marks[rows])[kept:]
        self._totals[_LABELS] += count_bins(bins)
        self._totals[_ERRORS] += count_bins(bins, labels.marks[rows])
        self._totals[_CONFIDENT_LABELS] += count_bins(bins, labels.confident[rows])

    def _add_point(self) -> None:
        saved, point = self._saved, self._point()
        saved.recent_curve = [*saved.recent_curve[1 - CURVE_POINTS :], point]
        if saved.documents // self._step % saved.curve_every == 0:
            saved.curve.append(point)
            if len(saved.curve) == CURVE_POINTS:
                del saved.curve[::2]
                saved.curve_every *= 2

    def _end_step(self) -> None:
        saved = self._saved
        unlabelled, unknown = self._unknown_in_last(self._step)
        saved.unlabelled += unlabelled
        saved.unknown += unknown

        remembered = self._totals - self._forgotten
        labels = (remembered + self._inherited)[_LABELS].sum()
        if labels > _LABELS_REMEMBERED:
            self._forgotten += (1 - _LABELS_REMEMBERED / labels) * remembered
            self._inherited *= _LABELS_REMEMBERED / labels

    def _point(self, only_mistakes_labelled: bool = False) -> TrafficPoint:
        saved, size = self._saved, len(self._saved.bins)
        first = len(saved.label_bins) - self._labels_in_last(size)
        bins, marks = saved.label_bins[first:], saved.label_marks[first:]
        latest = np.array([count_bins(bins), count_bins(bins, marks)])
        remembered = (self._totals - self._forgotten + self._inherited)[1:3]
        earlier = np.maximum(remembered - latest, 0)
        earlier[1] = earlier.min(axis=0)
        believed = not only_mistakes_labelled
        rates = error_rates(believed * earlier, believed * latest)
        unlabelled, unknown = self._unknown_in_last(size)
        expected = expected_errors(
            count_bins(saved.bins), latest, rates, ratio(unknown, unlabelled) or 0
        )
        return TrafficPoint(
            saved.documents,
            estimated_error=ratio(float(expected.sum()), size),
            error_on_labels=ratio(marks.count(WRONG), len(marks)),
            novel_share=ratio(saved.novel.count(_NOVEL), size),
            review_share=ratio(saved.reviews.count(1), size),
            class_shares=self._class_shares(_CLASSES_IN_A_POINT),
        )

    def _labels_in_last(self, documents: int) -> int:
        positions = self._saved.label_positions
        return len(positions) - bisect_right(positions, self._saved.documents - documents)

    def _unknown_in_last(self, documents: int) -> tuple[float, float]:
        """Of so many documents, those without labels, and those of them that are of a new kind.

        A model can be confident about a class that it was never taught, so novel documents beyond
        the usual share count as errors, unless labels are coming that show how it does on them.
        """
        if not documents:
            return 0, 0
        unlabelled = max(0, documents - self._labels_in_last(documents))
        trust = 0.5 ** (self._labels_in_last(self._step) / _LABELS_THAT_HALVE_NOVELTY)
        return unlabelled, unlabelled * trust * self._novel_excess(self._saved.novel[-documents:])

    @staticmethod
    def _novel_excess(novel: bytes) -> float:
        """The least share of these documents that must be unlike the examples."""
        usual = _USUAL_SHARE
        chance = _DEVIATIONS * math.sqrt(usual * (1 - usual) / len(novel))
        return max(0, 1 - novel.count(_ORDINARY) / len(novel) - usual - chance) / (1 - usual)

    def _class_shares(self, most: int | None) -> dict[str, float]:
        counts = Counter(filter(None, self._saved.classes))
        return {name: count / len(self._saved.classes) for name, count in counts.most_common(most)}


def _coverage(documents: Array, errors: Array) -> list[CoveragePoint]:
    accepted, wrong = documents[::-1].cumsum().tolist(), errors[::-1].cumsum().tolist()
    points = zip(THRESHOLDS[::-1], accepted, wrong, strict=True)
    return [
        CoveragePoint(threshold, count / accepted[-1], 1 - mistakes / count)
        for threshold, count, mistakes in compress(points, documents[::-1])
    ]


def _routable(coverage: Sequence[CoveragePoint], precision: float) -> CoveragePoint:
    """The widest coverage at which the answers reach this precision."""
    reached = [point for point in coverage if point.precision >= precision]
    best = reached[-1] if reached else CoveragePoint(1.0, 0.0, precision)
    return CoveragePoint(best.threshold, best.coverage, precision)
