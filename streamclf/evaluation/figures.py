"""Immutable snapshots of the evaluation. A ratio with a zero denominator is None."""

from typing import Literal

import msgspec
from msgspec import Struct

from streamclf.evaluation.histogram import Histogram

SERVED = "served"
MAJORITY = "majority-class"
PREVIOUS = "previous-label"

_CONFUSIONS_IN_SUMMARY = 20

Event = Literal[
    "corrections",
    "repeated_labels",
    "repeated_documents",
    "replaced_documents",
    "reused_ids",
    "direct_labels",
    "assumed_correct",
    "not_assumed",
    "unreviewed",
    "expired_documents",
    "expired_labels",
    "evictions",
    "tombstones",
    "filtered",
    "retracted_labels",
    "forgotten_documents",
    "refused_edits",
    "overruled_labels",
    "automatic_labels",
    "rebuilds",
]

EVENTS: dict[Event, str] = {
    "corrections": "Labels that replaced an earlier label of the same document.",
    "repeated_labels": "Labels that had been learned already, and were skipped.",
    "repeated_documents": "Documents that came again with the same id and text.",
    "replaced_documents": "Documents whose id was taken over by one with another text or fields.",
    "reused_ids": "Documents whose id was taken over by an unrelated text.",
    "direct_labels": "Labels that brought their own text.",
    "assumed_correct": "Predictions taken as correct because nobody objected in time.",
    "not_assumed": "Predictions not taken as correct, because no label came while they waited.",
    "unreviewed": "Predictions not taken as correct, because they were marked for review.",
    "expired_documents": "Documents dropped before any label came.",
    "expired_labels": "Labels dropped before their document came.",
    "evictions": "Waiting documents and labels that were dropped to stay under the size cap.",
    "tombstones": "Records with a null value, which are skipped.",
    "filtered": "Records that --where or --labels-where left out.",
    "retracted_labels": "Documents whose label was taken back.",
    "forgotten_documents": "Documents that were erased.",
    "refused_edits": "Edits that matched nothing or were refused.",
    "overruled_labels": "Labels that were skipped, because a person had given another.",
    "automatic_labels": "Labels from programs that were learned.",
    "rebuilds": "Models that were learned afresh from the kept examples, and took over.",
}


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


class ModelStatus(Struct, frozen=True, kw_only=True):
    """Figures that are read from the model and its state."""

    model_version: int = 0
    classes: int = 0
    terms: int = 0
    weights: dict[str, float] = {}
    waiting_documents: int = 0
    waiting_labels: int = 0
    waiting_bytes: int = 0
    review_threshold: float | None = None
    """None with segments, which have a threshold each."""
    segment_field: str = ""
    segment_thresholds: dict[str, float] = {}
    rules: list[str] = []
    target_precision: float | None = None
    checked_classes: list[str] = []
    """The classes whose answers labels have contradicted, and which therefore go to review."""
    last_label_time: float | None = None
    """When a person's label last came, in seconds since the epoch."""
    erasing_since: float | None = None
    """When the oldest erasure that is still under way was asked for."""
    checkpoint_time: float | None = None
    """Seconds since the epoch. None where nothing is saved."""


class ErrorFigures(Struct, frozen=True):
    """The error of one predictor, over the whole stream and over the rolling window."""

    scored: int
    errors: int
    error_rate: float | None
    rolling_scored: int
    rolling_error: float | None


class CurvePoint(Struct, frozen=True):
    """Each predictor's error once `labelled` documents had been scored."""

    labelled: int
    rolling: dict[str, float | None]
    total: dict[str, float | None]


class ClassFigures(Struct, frozen=True):
    name: str
    support: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float | None
    """Precision, recall and F1 cover all answers, and are None with too few labels."""
    missed_as: int = 0
    wrongly_given_to: int = 0
    """The confusions that have this class as their truth, and as their answer."""


class Confusion(Struct, frozen=True):
    """Documents of one class that were given another class. None stands for no class."""

    truth: str | None
    predicted: str | None
    count: int


class Breakdown(Struct, frozen=True):
    """Precision, recall and confusions by class, commonest class first."""

    scored: int
    micro_f1: float | None
    macro_f1: float | None
    classes: list[ClassFigures]
    confusions: list[Confusion]
    """The commonest confusions first, including the commonest few of each class."""
    confusion_count: int = 0
    """The number of confused pairs, listed or not."""


class CalibrationBin(Struct, frozen=True):
    count: int
    confidence: float
    accuracy: float


class CoveragePoint(Struct, frozen=True):
    """The coverage and precision of accepting every answer of at least this confidence."""

    threshold: float
    coverage: float
    precision: float


class TrafficPoint(Struct, frozen=True):
    """The figures of the last window of documents, at a point in the stream."""

    documents: int
    estimated_error: float | None
    error_on_labels: float | None
    """The error over the labels that came during the window."""
    novel_share: float | None
    review_share: float | None
    class_shares: dict[str, float]
    """The shares of the few commonest predicted classes."""


class TrafficFigures(Struct, frozen=True, kw_only=True):
    """Figures over all documents, whether or not they got labels."""

    estimated_error_rate: float | None
    unlabelled_error: float | None
    rolling_unlabelled_error: float | None
    unmarked_precision: float | None
    rolling_unmarked_precision: float | None
    now: TrafficPoint
    class_shares: dict[str, float]
    """The share of every class predicted in the last window, commonest first."""
    excess_novel_share: float | None
    """The least share of the last window that must be unlike the examples."""
    documents_since_label: int | None
    curve: list[TrafficPoint]
    recent_curve: list[TrafficPoint]
    coverage: list[CoveragePoint]
    routable: list[CoveragePoint]
    """The coverage at a few round precisions."""


class RuleFigures(Struct, frozen=True):
    name: str
    documents: int
    labelled: int
    precision: float | None
    """Over the labels. For a rule that forces review, it is that of the model's answers."""


class SegmentFigures(Struct, frozen=True):
    """The model's answers in one segment."""

    name: str
    documents: int
    labelled: int
    estimated_error_rate: float | None
    automatic_share: float | None
    automatic_precision: float | None
    rolling_review_share: float | None
    rolling_automatic_precision: float | None
    review_threshold: float | None


class DriftFigures(Struct, frozen=True, omit_defaults=True):
    document: int
    """The number of documents before the drift."""
    labelled: int
    """The number of documents scored before the drift, which is its place on the curves."""
    model_version: int
    error_before: float
    error_after: float
    answered_by_rules: int = 0
    """How many of the documents before the drift got their class from a rule."""

    def message(self) -> dict[str, object]:
        """The message for the metrics topic."""
        return {"type": "drift", **msgspec.to_builtins(self)}


class Figures(Struct, frozen=True, kw_only=True):
    """Totals run from the start of the stream; `rolling_` figures cover the last `window`.

    The answers that rules gave are in `documents`, `labelled` and `rules`, and in no other figure.
    """

    window: int
    documents: int
    labelled: int
    """Documents that people labelled. Automatic and assumed labels are counted in `events`."""
    judged: int
    """Answers that any label judged. The curves and drifts are placed by this count."""
    judged_by_programs: bool
    """Whether only programs label, so that the figures measure agreement, and not accuracy."""
    label_coverage: float | None
    only_mistakes_labelled: bool
    """Whether labels seem to be sent for wrong answers alone."""

    traffic: TrafficFigures
    served: ErrorFigures
    learners: dict[str, ErrorFigures]
    baselines: dict[str, ErrorFigures]
    order_gives_labels_away: bool
    curve: list[CurvePoint]
    """The whole stream, at a spacing that widens as the stream grows."""
    recent_curve: list[CurvePoint]

    by_class: Breakdown
    recent_by_class: Breakdown

    calibration_error: float | None
    calibration: list[CalibrationBin]
    confidence: Histogram
    rolling_unknown_share: float | None

    reviews: int
    """Documents marked for review."""
    review_reasons: dict[str, int]
    rolling_review_share: float | None
    automatic_share: float | None
    """The share answered without review."""
    automatic_precision: float | None
    rolling_automatic_precision: float | None

    answered_by_rules: int
    rules: list[RuleFigures]
    segments: list[SegmentFigures]

    drift_count: int
    drifts: list[DriftFigures]
    """The latest drifts, oldest first."""
    rejections: dict[str, int]
    events: dict[Event, int]
    label_delay: Histogram
    status: ModelStatus

    @property
    def rejected(self) -> int:
        return sum(self.rejections.values())

    @property
    def predictors(self) -> dict[str, ErrorFigures]:
        """The served model, its learners and the baselines, under their names on the curves."""
        return {SERVED: self.served, **self.learners, **self.baselines}

    def summary(self) -> dict[str, object]:
        """The totals, as JSON values."""
        return {
            "documents": self.documents,
            "labelled": self.labelled,
            "estimated_error_rate": self.traffic.estimated_error_rate,
            "rolling_estimated_error": self.traffic.now.estimated_error,
            "documents_since_label": self.traffic.documents_since_label,
            "errors": self.served.errors,
            "error_rate": self.served.error_rate,
            "rolling_error": self.served.rolling_error,
            "micro_f1": self.by_class.micro_f1,
            "macro_f1": self.by_class.macro_f1,
            "calibration_error": self.calibration_error,
            "automatic_share": self.automatic_share,
            "automatic_precision": self.automatic_precision,
            "review_reasons": self.review_reasons,
            "answered_by_rules": self.answered_by_rules,
            "rules": msgspec.to_builtins(self.rules),
            "segments": msgspec.to_builtins(self.segments),
            "checked_classes": self.status.checked_classes,
            "judged_by_programs": self.judged_by_programs,
            "routable": msgspec.to_builtins(self.traffic.routable),
            "rejected": self.rejected,
            "rejections": self.rejections,
            **msgspec.to_builtins(self.events),
            "waiting_documents": self.status.waiting_documents,
            "waiting_labels": self.status.waiting_labels,
            "model_version": self.status.model_version,
            "order_gives_labels_away": self.order_gives_labels_away,
            "only_mistakes_labelled": self.only_mistakes_labelled,
            "learners": msgspec.to_builtins(self.learners),
            "baselines": msgspec.to_builtins(self.baselines),
            "drifts": msgspec.to_builtins(self.drifts),
            "classes": msgspec.to_builtins(self.by_class.classes),
            "confusions": msgspec.to_builtins(self.by_class.confusions[:_CONFUSIONS_IN_SUMMARY]),
        }

    def error_message(self) -> dict[str, object]:
        """The estimated and the rolling error, as a message for the metrics topic."""
        return {
            "type": "error",
            "documents": self.documents,
            "labelled": self.labelled,
            "assumed_correct": self.events["assumed_correct"],
            "judged_by_programs": self.judged_by_programs,
            "model_version": self.status.model_version,
            "estimated_error": self.traffic.now.estimated_error,
            "novel_share": self.traffic.now.novel_share,
            "documents_since_label": self.traffic.documents_since_label,
            "rolling_scored": self.served.rolling_scored,
            "rolling_error": self.served.rolling_error,
            "learners": {name: each.rolling_error for name, each in self.learners.items()},
            "baselines": {name: each.rolling_error for name, each in self.baselines.items()},
        }
