"""Counts a stream's outcomes in bounded memory. No figure depends on the size of batches."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import msgspec
from msgspec import UNSET, Meta, Struct, field

from streamclf.errors import StateError
from streamclf.evaluation.baselines import Baselines
from streamclf.evaluation.calibration import Calibration
from streamclf.evaluation.classes import CLASS_WINDOWS, ClassCounter, Pair
from streamclf.evaluation.error_rates import NOT_ASKED, ErrorCurves
from streamclf.evaluation.figures import (
    EVENTS,
    MAJORITY,
    PREVIOUS,
    SERVED,
    DriftFigures,
    Event,
    Figures,
    ModelStatus,
    ratio,
)
from streamclf.evaluation.histogram import Histogram
from streamclf.evaluation.outcomes import Answered, GateLabels, Outcomes
from streamclf.evaluation.rules import RuleCounter
from streamclf.evaluation.wrong_run import WrongRun
from streamclf.records import REVIEW_REASONS, Drift, Rejected

FORMAT = 2
"""A new field with a default needs no new format. A field that changes its meaning does."""

DRIFTS_KEPT = 1000
MINUTE, HOUR, DAY = 60, 3600, 86_400


class EvaluationSettings(Struct, frozen=True, forbid_unknown_fields=True):
    window: Annotated[
        int, Meta(ge=10, le=100_000, description="Documents that the rolling figures cover.")
    ] = 1000


class _Header(Struct):
    format: int


class _Counts(Struct):
    """Everything that is saved."""

    format: int = FORMAT
    documents: int = 0
    reviews: int = 0
    review_reasons: dict[str, int] = {}
    confidence: Histogram = field(
        default_factory=lambda: Histogram.over(0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
    )
    recent_reviews: list[bool] = []
    recent_unknown: list[float] = []
    traffic: bytes = b""
    rules: RuleCounter = field(default_factory=RuleCounter)
    segment_field: str = ""
    segments: dict[str, bytes] = {}

    mistakes: ErrorCurves = field(default_factory=ErrorCurves)
    baselines: Baselines = field(default_factory=Baselines)
    by_programs: int = 0
    recent_automatic: bytes = b""
    """How many of the labels that judged an answer came from programs."""
    calibration: Calibration = field(default_factory=Calibration)
    by_class: ClassCounter = field(default_factory=ClassCounter)
    wrong_run: WrongRun = field(default_factory=WrongRun)
    recent_pairs: list[Pair] = []
    label_delay: Histogram = field(
        default_factory=lambda: Histogram.over(
            1, 10, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, DAY, 3 * DAY, 7 * DAY, 30 * DAY
        )
    )

    drift_count: int = 0
    drifts: list[DriftFigures] = []
    rejections: dict[str, int] = {}
    events: dict[str, int] = {}


class Evaluation:
    """The counts behind every figure, which are saved with a service's state."""

    def __init__(self, learners: Sequence[str], settings: EvaluationSettings | None = None) -> None:
        # Imported late, so that --help need not wait for numpy.
        from streamclf.evaluation.segments import Segments
        from streamclf.evaluation.traffic import Traffic

        self._window = (settings or EvaluationSettings()).window
        self._traffic, self._segments = Traffic(self._window), Segments(self._window)
        self._counts = _Counts()
        self.draws_curves = True
        """Whether to compute the curves, which take longer than all the other figures."""
        self.is_live = False
        """Whether the stream is a service's, and no archive."""
        self.follow(learners)

    @property
    def documents(self) -> int:
        return self._counts.documents

    @property
    def labelled(self) -> int:
        return self._counts.mistakes.labelled

    @property
    def wrong_run(self) -> WrongRun:
        return self._counts.wrong_run

    def follow(self, learners: Sequence[str]) -> None:
        """Score these learners from now on. A learner that stays keeps its figures."""
        self._learners = tuple(learners)
        self._counts.mistakes.follow([SERVED, *learners, MAJORITY, PREVIOUS])

    def segment_by(self, field: str) -> None:
        """Count the segments of this field from now on. Those of another field are dropped."""
        if field != self._counts.segment_field:
            self._counts.segment_field = field
            self._segments.restore({})

    def inherit(self, labels: GateLabels, by_segment: Mapping[str, GateLabels] = {}) -> None:
        """Base the estimated error also on `ReviewGate.labels` of a model trained elsewhere."""
        self._traffic.inherit(labels)
        self._segments.inherit(by_segment)

    def add(self, answered: Answered, outcomes: Outcomes | None = None) -> None:
        """Count some predictions, and the labels that came among them."""
        if answered.rules or (outcomes and outcomes.rules):
            answered, outcomes = self._set_rules_apart(answered, outcomes)
        self._traffic.add(answered, outcomes, self.draws_curves)
        if answered.segments or (outcomes and outcomes.segments):
            self._segments.add(answered, outcomes)
        if answered.labels:
            self._add_answers(answered)
        if outcomes is not None and len(outcomes.truths):
            self._add_errors(outcomes)
            self._add_classes(outcomes)

    def _set_rules_apart(
        self, answered: Answered, outcomes: Outcomes | None
    ) -> tuple[Answered, Outcomes | None]:
        """Count what the rules did, and return the model's own answers and outcomes."""
        self._counts.rules.add(answered, outcomes)
        by_model = answered.by_model()
        self._counts.documents += (ruled := len(by_model) - int(by_model.sum()))
        self._counts.rules.answers += ruled
        return answered.take(by_model), outcomes and outcomes.of_model().among(by_model)

    def _add_answers(self, answered: Answered) -> None:
        counts, reviews = self._counts, (answered.reasons > 0).tolist()
        reasons = answered.reasons.tobytes()
        for code, reason in enumerate(REVIEW_REASONS):
            if reason:
                before = counts.review_reasons.get(reason, 0)
                counts.review_reasons[reason] = before + reasons.count(code)
        counts.by_class.add_answers(Counter(answered.chosen))
        counts.calibration.add_answers(answered)
        counts.documents += len(reviews)
        counts.reviews += reviews.count(True)
        counts.confidence = counts.confidence.plus(answered.confidences.tolist())
        _roll(counts.recent_reviews, reviews, self._window)
        _roll(counts.recent_unknown, answered.unknown.tolist(), self._window)

    def _add_errors(self, outcomes: Outcomes) -> None:
        counts, truths = self._counts, outcomes.labels(outcomes.truths)
        marks = {
            SERVED: outcomes.marks(outcomes.served),
            MAJORITY: counts.baselines.majority(truths),
            PREVIOUS: counts.baselines.previous(truths),
        }
        for name in self._learners:
            answers = outcomes.by_learner.get(name)
            marks[name] = (
                bytes([NOT_ASKED]) * len(truths) if answers is None else outcomes.marks(answers)
            )
        add = counts.mistakes.add_with_points if self.draws_curves else counts.mistakes.add
        add(marks, len(truths), self._window)
        counts.by_programs += (automatic := outcomes.automatic.tobytes()).count(1)
        counts.recent_automatic = (counts.recent_automatic + automatic)[-self._window :]
        counts.calibration.add(outcomes)

    def _add_classes(self, outcomes: Outcomes) -> None:
        counts, asked = self._counts, outcomes.served != outcomes.label_sets[UNSET]
        distinct, codes = outcomes.pairs(asked)
        pairs = list(map(distinct.__getitem__, codes.tolist()))
        counts.by_class.add({distinct[code]: n for code, n in Counter(codes.tolist()).items()})
        _roll(counts.recent_pairs, pairs, CLASS_WINDOWS * self._window)

    def delayed(self, seconds: Sequence[float]) -> None:
        """Count how long documents waited for labels that came apart from them."""
        if seconds:
            self._counts.label_delay = self._counts.label_delay.plus([max(s, 0.0) for s in seconds])

    def drifted(
        self, drift: Drift, *, document: int, labelled: int, ruled: int = 0
    ) -> DriftFigures:
        """Count a drift, given the documents and the labels that came before the drift.

        `ruled` is how many of those documents got their class from a rule, and are yet to be added.
        """
        errors, ruled = (drift.error_before, drift.error_after), self._counts.rules.answers + ruled
        event = DriftFigures(document, labelled, drift.model_version, *errors, ruled)
        self._counts.drift_count += 1
        _roll(self._counts.drifts, [event], DRIFTS_KEPT)
        return event

    def rejected(self, records: Sequence[Rejected]) -> None:
        rejections = self._counts.rejections
        for record in records:
            rejections[record.reason] = rejections.get(record.reason, 0) + 1

    def count(self, event: Event, times: int = 1) -> None:
        self._counts.events[event] = self._counts.events.get(event, 0) + times

    def figures(self, status: ModelStatus | None = None) -> Figures:
        """Return a snapshot of the figures for any thread to keep. Takes a few milliseconds."""
        counts, mistakes = self._counts, self._counts.mistakes
        errors = {name: tally.figures() for name, tally in mistakes.tallies.items()}
        traffic = self._traffic.figures(counts.wrong_run.only_mistakes_labelled, self.is_live)
        recent, (answers, labels) = ClassCounter(), self._traffic.recent_answers()
        first = 0 if labels is None else max(0, len(counts.recent_pairs) - labels)
        recent.add(Counter(counts.recent_pairs[first:]))
        recent.add_answers(answers)
        labelled = mistakes.labelled - counts.events.get("assumed_correct", 0) - counts.by_programs
        by_model, status = counts.documents - counts.rules.answers, status or ModelStatus()
        return Figures(
            window=self._window,
            documents=counts.documents,
            labelled=labelled,
            judged=mistakes.labelled,
            label_coverage=ratio(min(labelled, counts.documents), counts.documents),
            only_mistakes_labelled=counts.wrong_run.only_mistakes_labelled,
            judged_by_programs=2 * counts.recent_automatic.count(1) > len(counts.recent_automatic),
            traffic=traffic,
            served=errors[SERVED],
            learners={name: errors[name] for name in self._learners},
            baselines={name: errors[name] for name in (MAJORITY, PREVIOUS)},
            order_gives_labels_away=counts.baselines.order_gives_labels_away(
                errors[PREVIOUS].errors, errors[SERVED].errors
            ),
            curve=mistakes.up_to_now(mistakes.curve),
            recent_curve=mistakes.up_to_now(mistakes.recent_curve),
            by_class=counts.by_class.breakdown(traffic.unlabelled_error),
            recent_by_class=recent.breakdown(traffic.rolling_unlabelled_error),
            calibration_error=counts.calibration.expected_error(),
            calibration=counts.calibration.bins(),
            confidence=counts.confidence,
            rolling_unknown_share=_mean(counts.recent_unknown),
            reviews=counts.reviews,
            review_reasons={
                reason: counts.review_reasons.get(reason, 0) for reason in REVIEW_REASONS if reason
            },
            rolling_review_share=_mean(counts.recent_reviews),
            automatic_share=ratio(by_model - counts.reviews, by_model),
            automatic_precision=traffic.unmarked_precision,
            rolling_automatic_precision=traffic.rolling_unmarked_precision,
            answered_by_rules=counts.rules.answers,
            rules=counts.rules.figures(status.rules),
            segments=self._segments.figures(status, counts.wrong_run.only_mistakes_labelled),
            drift_count=counts.drift_count,
            drifts=list(counts.drifts),
            rejections=dict(counts.rejections),
            events={event: counts.events.get(event, 0) for event in EVENTS},
            label_delay=counts.label_delay,
            status=status,
        )

    def to_bytes(self) -> bytes:
        self._counts.traffic = self._traffic.to_bytes()
        self._counts.segments = self._segments.to_bytes()
        return msgspec.msgpack.encode(self._counts)

    @classmethod
    def from_bytes(
        cls, saved: bytes, learners: Sequence[str], settings: EvaluationSettings | None = None
    ) -> Self:
        evaluation = cls(learners, settings)
        try:
            if msgspec.msgpack.decode(saved, type=_Header).format > FORMAT:
                raise StateError("The saved figures are from a newer streamclf. Upgrade it.")
            evaluation._counts = msgspec.msgpack.decode(saved, type=_Counts)
            evaluation._traffic.restore(evaluation._counts.traffic)
            evaluation._segments.restore(evaluation._counts.segments)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise StateError(f"The saved figures are damaged: {error}.") from error
        evaluation.follow(learners)
        if evaluation._counts.format == 1:
            _from_format_1(evaluation._counts)
        return evaluation


def _roll(recent: list[Any], added: Sequence[Any], size: int) -> None:
    recent.extend(added[-size:])
    del recent[:-size]


def _mean(values: Sequence[float]) -> float | None:
    return ratio(sum(values), len(values))


def _from_format_1(counts: _Counts) -> None:
    """Upgrade format 1, which counted classes over labelled answers alone, by scaling up."""
    by_class = counts.by_class
    counts.format, by_class.answered = FORMAT, counts.documents
    by_class.errors = counts.mistakes.tallies[SERVED].errors
    for own in by_class.classes.values():
        own.answered = own.predicted * counts.documents // max(1, by_class.scored)
