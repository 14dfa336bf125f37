"""Figures over all documents, labelled or not: the estimated error, and changes in the input."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import field

from streamclf.evaluation.error_rates import CURVE_POINTS, RECENT_POINTS_PER_WINDOW, WRONG
from streamclf.evaluation.estimate import (
    MARKED,
    THRESHOLDS,
    UNMARKED,
    Array,
    bins_of,
    count_cells,
    error_rates,
    expected_errors,
)
from streamclf.evaluation.figures import (
    CoveragePoint,
    SegmentFigures,
    TrafficFigures,
    TrafficPoint,
    ratio,
)
from streamclf.evaluation.outcomes import Answered, GateLabels, Outcomes
from streamclf.evaluation.window import CHECK, NOVEL, DocumentColumns, LabelColumns, Window
from streamclf.records import Labels

_LABELS_REMEMBERED = 3000
_SHORTEST_STEP = 50
_CLASSES_IN_A_POINT = 8
_PRECISIONS = (0.9, 0.95, 0.98, 0.99)

_DOCUMENTS, _LABELS, _ERRORS, _SAMPLED, _SAMPLED_ERRORS, _DOOMED = range(6)
"""The rows of the totals. The doomed are unlabelled answers that are wrong at any confidence."""
_COUNTED, _SAMPLE = slice(_LABELS, _SAMPLED), slice(_SAMPLED, _DOOMED)
_BINS = len(THRESHOLDS)


class _Saved(Window):
    """The window, the curves and the tables."""

    curve: list[TrafficPoint] = field(default_factory=list)
    curve_every: int = 1
    recent_curve: list[TrafficPoint] = field(default_factory=list)
    totals: list[list[list[float]]] = field(default_factory=np.zeros((6, 2, _BINS)).tolist)
    history: list[list[list[float]]] = field(default_factory=np.zeros((2, 2, _BINS)).tolist)
    """By bin, the sampled labels and errors that were forgotten, and that were inherited."""
    booked: int = 0
    """The number of documents whose errors in changed classes are in the totals."""
    tables: list[list[list[float]]] = field(default_factory=list)
    """Where format 1 had the totals and the history."""


class _Estimate(NamedTuple):
    """By cell, the counts of documents and errors, in all and among the unlabelled."""

    documents: Array
    errors: Array
    unlabelled: Array
    unlabelled_errors: Array

    @property
    def error(self) -> float | None:
        return ratio(float(self.errors.sum()), float(self.documents.sum()))

    @property
    def unlabelled_error(self) -> float | None:
        return ratio(float(self.unlabelled_errors.sum()), float(self.unlabelled.sum()))

    @property
    def unmarked_precision(self) -> float | None:
        documents, errors = self.documents[UNMARKED].sum(), self.errors[UNMARKED].sum()
        return ratio(float(documents - errors), float(documents))


class Traffic:
    """Counts documents and labels by cell, in all and over the last `window` documents."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._step = max(_SHORTEST_STEP, window // RECENT_POINTS_PER_WINDOW)
        self.restore(b"")

    def inherit(self, labels: GateLabels) -> None:
        """Also calibrate by a model's earlier labels, given as confidence, labels and errors."""
        self._inherited[:] = 0
        for confidence, count, errors in labels:
            self._inherited[:, bins_of([confidence])[0]] += count, errors

    def add(self, answered: Answered, outcomes: Outcomes | None, draws_curves: bool) -> None:
        """Count documents and labels in the order in which they came, up to each point in turn."""
        first, start, label_start = self._saved.documents, 0, 0
        documents, labels = DocumentColumns.of(answered), LabelColumns.of(outcomes, first)
        # A point is taken just before the next document, so that it has all labels up to there.
        to_first = -first % self._step if first else self._step
        for stop in range(to_first, len(answered.labels), self._step):
            label_stop = bisect_right(labels.positions, first + stop)
            self._add(documents, slice(start, stop), labels, slice(label_start, label_stop))
            if draws_curves:
                self._add_point()
            self._end_step()
            start, label_start = stop, label_stop
        self._add(documents, slice(start, None), labels, slice(label_start, None))

    def recent_answers(self) -> tuple[Counter[Labels | None], int | None]:
        """Return the answers of the last few windows, and their number of labels if known."""
        saved = self._saved
        labels = saved.labels_in_last(len(saved.answers)) if saved.label_positions else None
        return Counter(saved.answers), labels

    def figures(self, only_mistakes_labelled: bool, live: bool) -> TrafficFigures:
        """Return the traffic's figures. If only mistakes are labelled, confidence is believed.

        A `live` stream's coverage is that of the window, since a threshold is chosen for the
        present.
        """
        saved, believed = self._saved, not only_mistakes_labelled
        rates = self._rates(believed)
        recent, total = self._recent(rates), self._total(rates, believed)
        now, judged = self._point(recent), bool(saved.label_positions)
        coverage, calibrated = _coverage(recent if live else total), judged or self._inherited.any()

        def up_to_now(curve: list[TrafficPoint]) -> list[TrafficPoint]:
            return [*(point for point in curve if point.documents < now.documents), now]

        return TrafficFigures(
            estimated_error_rate=total.error,
            unlabelled_error=total.unlabelled_error,
            rolling_unlabelled_error=recent.unlabelled_error,
            unmarked_precision=total.unmarked_precision if calibrated else None,
            rolling_unmarked_precision=recent.unmarked_precision if calibrated else None,
            now=now,
            class_shares=self._class_shares(None),
            excess_novel_share=saved.novel_excess(self._window) if saved.novel else None,
            documents_since_label=saved.documents - saved.label_positions[-1] if judged else None,
            curve=up_to_now(saved.curve),
            recent_curve=up_to_now(saved.recent_curve),
            coverage=coverage,
            routable=[_routable(coverage, precision) for precision in _PRECISIONS if coverage],
        )

    def of_segment(
        self, name: str, threshold: float | None, only_mistakes_labelled: bool
    ) -> SegmentFigures:
        """The figures of a segment, if this is its traffic."""
        found = self.figures(only_mistakes_labelled, live=True)
        documents, unmarked = self._saved.documents, self._totals[_DOCUMENTS, UNMARKED].sum()
        return SegmentFigures(
            *(name, documents, int(self._totals[_LABELS].sum()), found.estimated_error_rate),
            *(ratio(float(unmarked), documents), found.unmarked_precision),
            *(found.now.review_share, found.rolling_unmarked_precision, threshold),
        )

    def to_bytes(self) -> bytes:
        self._saved.totals = self._totals.tolist()
        self._saved.history = [self._forgotten.tolist(), self._inherited.tolist()]
        return msgspec.msgpack.encode(self._saved)

    def restore(self, saved: bytes) -> None:
        """Load saved counts. A state from before these figures starts afresh."""
        self._saved = msgspec.msgpack.decode(saved, type=_Saved) if saved else _Saved()
        if self._saved.tables:
            _from_format_1(self._saved)
        # Between two points only whole numbers are added, so rounding does not depend on batches.
        self._totals = np.array(self._saved.totals)
        self._forgotten, self._inherited = np.array(self._saved.history)

    def _add(
        self, documents: DocumentColumns, rows: slice, labels: LabelColumns, label_rows: slice
    ) -> None:
        if (documents := DocumentColumns._make(each[rows] for each in documents)).bins:
            self._saved.add_documents(documents, self._window)
            self._totals[_DOCUMENTS] += count_cells(documents.bins, documents.reviews)
        if (labels := LabelColumns._make(each[label_rows] for each in labels)).bins:
            self._saved.add_labels(labels, self._window)
            self._totals[_LABELS:_DOOMED] += labels.counts()

    def _add_point(self) -> None:
        saved, point = self._saved, self._point(self._recent(self._rates()))
        saved.recent_curve = [*saved.recent_curve[1 - CURVE_POINTS :], point]
        if saved.documents // self._step % saved.curve_every == 0:
            saved.curve.append(point)
            if len(saved.curve) == CURVE_POINTS:
                del saved.curve[::2]
                saved.curve_every *= 2

    def _end_step(self) -> None:
        saved = self._saved
        self._totals[_DOOMED] += saved.of_unknown_kind(self._step, self._step)
        # A change shows only in hindsight, so documents are booked as they leave the window.
        leaving = max(0, len(saved.bins) + self._step - self._window)
        size, labels = len(saved.bins), saved.labels_in_last(len(saved.bins))
        if labels < size and CHECK in saved.label_reasons[len(saved.label_reasons) - labels :]:
            self._totals[_DOOMED] += saved.of_changed_classes(self._rates(), slice(leaving))
        saved.booked = saved.documents - size + leaving

        remembered = self._totals[_SAMPLE].sum(axis=1) - self._forgotten
        if (count := (remembered + self._inherited)[0].sum()) > _LABELS_REMEMBERED:
            self._forgotten += (1 - _LABELS_REMEMBERED / count) * remembered
            self._inherited *= _LABELS_REMEMBERED / count

    def _rates(self, believed: bool = True) -> Array:
        """Each bin's present error rate. The checks of a class are no sample of their bins."""
        latest = self._saved.labels().counts()[2:].sum(axis=1)
        remembered = self._totals[_SAMPLE].sum(axis=1) - self._forgotten + self._inherited
        earlier = np.maximum(remembered - latest, 0)
        earlier[1] = earlier.min(axis=0)
        return error_rates(believed * earlier, believed * latest)

    def _recent(self, rates: Array) -> _Estimate:
        saved = self._saved
        doomed = saved.of_unknown_kind(len(saved.bins), self._step)
        documents, labels = count_cells(saved.bins, saved.reviews), saved.labels().counts()[:2]
        if (documents > labels[0]).any():
            doomed += saved.of_changed_classes(rates, slice(None))
        return _Estimate(documents, *expected_errors(documents, labels, rates, doomed))

    def _total(self, recent_rates: Array, believed: bool) -> _Estimate:
        saved, totals = self._saved, self._totals
        since_point = saved.documents and (saved.documents - 1) % self._step + 1
        unbooked = slice(max(0, len(saved.bins) - (saved.documents - saved.booked)), None)
        doomed = totals[_DOOMED] + saved.of_unknown_kind(since_point, self._step)
        doomed += saved.of_changed_classes(recent_rates, unbooked)
        evidence = believed * (totals[_SAMPLE].sum(axis=1) + self._inherited)
        rates = error_rates(evidence, np.zeros_like(evidence))
        documents = totals[_DOCUMENTS]
        return _Estimate(documents, *expected_errors(documents, totals[_COUNTED], rates, doomed))

    def _point(self, recent: _Estimate) -> TrafficPoint:
        saved, size, marks = self._saved, len(self._saved.bins), self._saved.labels().marks
        return TrafficPoint(
            saved.documents,
            estimated_error=recent.error,
            error_on_labels=ratio(marks.count(WRONG), len(marks)),
            novel_share=ratio(saved.novel.count(NOVEL), size),
            review_share=ratio(saved.reviews.count(1), size),
            class_shares=self._class_shares(_CLASSES_IN_A_POINT),
        )

    def _class_shares(self, most: int | None) -> dict[str, float]:
        counts = Counter(filter(None, self._saved.classes))
        return {name: count / len(self._saved.classes) for name, count in counts.most_common(most)}


def _from_format_1(saved: _Saved) -> None:
    """Upgrade format 1, which counted confident answers for unmarked, in fewer columns."""
    (documents, labels, errors, confident, confident_labels), *history = np.array(saved.tables)
    unmarked = np.array([confident, confident_labels, confident_labels * errors / labels.clip(1)])
    totals = np.zeros((6, 2, _BINS))
    totals[:_SAMPLED, UNMARKED] = unmarked
    totals[:_SAMPLED, MARKED] = np.array([documents, labels, errors]) - unmarked
    totals[_SAMPLE] = totals[_COUNTED]
    saved.totals, saved.history = totals.tolist(), [each[1:3].tolist() for each in history]
    saved.tables, saved.booked, count = [], saved.documents, len(saved.label_bins)
    saved.answers = [(name,) if name else None for name in saved.classes]
    saved.label_reasons, saved.label_chances = b"\1" * count, bytes(count)
    saved.label_answers = [None] * count


def _coverage(estimate: _Estimate) -> list[CoveragePoint]:
    documents, errors = estimate.documents.sum(axis=0), estimate.errors.sum(axis=0)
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
