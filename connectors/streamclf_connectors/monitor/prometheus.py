"""Exports the status as Prometheus metrics. An unknown figure has no sample."""

import platform
import time
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from itertools import accumulate, islice
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import HistogramMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from streamclf.evaluation import Figures, ModelStatus
from streamclf.evaluation.figures import EVENTS, Breakdown, TrafficFigures
from streamclf.evaluation.histogram import Histogram
from streamclf.records import Reason
from streamclf.teaching.figures import TeacherFigures
from streamclf_connectors.monitor.status import ProcessStatus

PREFIX = "streamclf_"
_MOST_CLASS_SHARES = 25

REASONS = [reason for reason in get_args(Reason) if reason not in ("tombstone", "filtered")]
"""Exported at zero from the start, since `increase()` misses a series' first value."""


def registry(status: ProcessStatus, max_classes: int) -> CollectorRegistry:
    metrics = CollectorRegistry()
    metrics.register(_StatusCollector(status, max_classes))
    ProcessCollector(registry=metrics)
    return metrics


class _StatusCollector(Collector):
    def __init__(self, status: ProcessStatus, max_classes: int) -> None:
        self._status = status
        self._max_classes = max_classes
        self._build = {"version": version("streamclf"), "python": platform.python_version()}

    def collect(self) -> Iterator[Metric]:
        yield InfoMetricFamily(f"{PREFIX}build", "The versions that are running.", self._build)
        yield from _service(self._status)
        # A standby has no figures. Zeros would read as a leap once it took over the saved counts.
        if figures := self._status.figures:
            yield from _answers(figures, self._status.answering)
            yield from _traffic(figures)
            yield from _estimates(figures.traffic, self._max_classes)
            yield from _errors(figures)
            yield from _classes(figures.recent_by_class, self._max_classes)
            yield from _confidence(figures)
            yield from _rules(figures, self._status.answering)
            yield from _segments(figures)
            yield from _model(figures.status)
        if teacher := self._status.teacher:
            yield from _teacher(teacher)


def _service(status: ProcessStatus) -> Iterator[Metric]:
    health = status.health()
    yield _gauge("healthy", "1 while the loop is making progress.", health.alive)
    yield _gauge("ready", "1 while input is being served.", health.alive and health.ready)
    yield _gauge("consumer_lag_records", "Records not yet read.", status.lags, "topic")
    yield _gauge(
        "blocked_records", "Records behind an open transaction.", status.blocked_records, "topic"
    )
    yield _counter("gaps", "Gaps in the input that this process passed over.", status.gaps)
    yield _counter("unrouted", "Predictions that missed their topic.", status.unrouted, "cause")
    yield _counter("api_responses", "Answers of the HTTP API.", status.api_responses, "code")
    yield _histogram("latency_seconds", "From a document to its prediction.", status.latencies)
    yield _gauge("figures_timestamp_seconds", "When the figures were taken.", status.updated)
    yield _gauge("last_label_timestamp_seconds", "When a label last came.", status.last_label)
    yield _gauge("new_subjects", "Groups of documents that are like no class.", status.new_subjects)
    sent = status.model_time
    yield _gauge("model_published_timestamp_seconds", "When a scorer's model was sent.", sent)
    yield _gauge("model_age_seconds", "The age of a scorer's model.", sent and time.time() - sent)


def _answers(figures: Figures, answering: bool) -> Iterator[Metric]:
    """Only the replica that answers a document counts it, so that sums over replicas are true."""
    yield _counter("documents", "Documents answered.", figures.documents if answering else 0)
    if answering:
        yield _counter("reviews", "Predictions marked for review.", figures.reviews)
        yield _counter(
            "review_reasons", "Marked answers, by reason.", figures.review_reasons, "reason"
        )
        yield _histogram("confidence_ratio", "The confidence of predictions.", figures.confidence)


def _traffic(figures: Figures) -> Iterator[Metric]:
    model = figures.status
    rejections = dict.fromkeys(REASONS, 0) | figures.rejections
    yield _counter("labelled", "Documents that people labelled.", figures.labelled)
    yield _counter("rejected", "Records that could not be used.", rejections, "reason")
    for event, meaning in EVENTS.items():
        yield _counter(event, meaning, figures.events[event])
    yield _gauge("label_coverage_ratio", "Share of documents labelled.", figures.label_coverage)
    yield _gauge(
        "only_mistakes_labelled",
        "1 while labels seem to be sent for wrong answers alone.",
        figures.only_mistakes_labelled,
    )
    yield _gauge(
        "judged_by_programs",
        "1 while only programs label, so that every figure measures agreement with them.",
        figures.judged_by_programs,
    )
    yield _histogram("label_delay_seconds", "From a document to its label.", figures.label_delay)
    yield _gauge("waiting_documents", "Documents kept for a label.", model.waiting_documents)
    yield _gauge("waiting_labels", "Labels kept for their document.", model.waiting_labels)
    yield _gauge("waiting_bytes", "The size of what is kept waiting.", model.waiting_bytes)


def _estimates(traffic: TrafficFigures, limit: int) -> Iterator[Metric]:
    now = traffic.now
    shares = dict(islice(traffic.class_shares.items(), min(limit, _MOST_CLASS_SHARES)))
    yield _gauge(
        "estimated_error_ratio",
        "Error over the latest documents, labelled or not.",
        now.estimated_error,
    )
    yield _gauge("novel_ratio", "Share of the latest documents that are novel.", now.novel_share)
    yield _gauge(
        "excess_novel_ratio",
        "The least share of the latest documents that must be unlike the examples.",
        traffic.excess_novel_share,
    )
    yield _gauge("predicted_class_ratio", "Share of the latest answers.", shares, "class")
    yield _gauge(
        "documents_since_label",
        "Documents answered since the last label.",
        traffic.documents_since_label,
    )


def _errors(figures: Figures) -> Iterator[Metric]:
    predictors = figures.predictors.items()
    rolling = {name: each.rolling_error for name, each in predictors}
    samples = {name: each.rolling_scored for name, each in predictors}
    yield _counter("scored", "Served predictions checked against a label.", figures.served.scored)
    yield _counter("misclassified", "Served predictions that were wrong.", figures.served.errors)
    yield _gauge("rolling_error_ratio", "Error over the latest labels.", rolling, "learner")
    yield _gauge("rolling_samples", "Labels behind the rolling error.", samples, "learner")
    yield _counter("drifts", "Rises in error that chance does not explain.", figures.drift_count)


def _classes(recent: Breakdown, limit: int) -> Iterator[Metric]:
    commonest = recent.classes[:limit]
    precision = {each.name: each.precision for each in commonest}
    recall = {each.name: each.recall for each in commonest}
    samples = {each.name: each.support for each in commonest}
    f1 = {"micro": recent.micro_f1, "macro": recent.macro_f1}
    yield _gauge("class_precision_ratio", "Precision over the latest labels.", precision, "class")
    yield _gauge("class_recall_ratio", "Recall over the latest labels.", recall, "class")
    yield _gauge("class_samples", "Labels behind a class's recall.", samples, "class")
    yield _gauge("f1_ratio", "F1 of all classes over the latest labels.", f1, "average")


def _confidence(figures: Figures) -> Iterator[Metric]:
    yield _gauge(
        "review_ratio", "Share of the latest documents for review.", figures.rolling_review_share
    )
    yield _gauge(
        "review_threshold_ratio",
        "The confidence that needs no review.",
        figures.status.review_threshold,
    )
    yield _gauge(
        "automatic_precision_ratio",
        "The estimated precision of the latest answers without review.",
        figures.rolling_automatic_precision,
    )
    yield _gauge(
        "target_precision_ratio", "The --target-precision.", figures.status.target_precision
    )
    yield _gauge(
        "class_under_check",
        "1 for each class whose answers labels have contradicted.",
        dict.fromkeys(figures.status.checked_classes[:_MOST_CLASS_SHARES], 1),
        "class",
    )
    yield _gauge(
        "calibration_error_ratio",
        "Mean gap between confidence and accuracy.",
        figures.calibration_error,
    )
    yield _gauge(
        "unknown_words_ratio",
        "Share of the latest documents' words that were never learned.",
        figures.rolling_unknown_share,
    )


def _rules(figures: Figures, answering: bool) -> Iterator[Metric]:
    matches = {each.name: each.documents for each in figures.rules if answering}
    precision = {each.name: each.precision for each in figures.rules}
    labelled = {each.name: each.labelled for each in figures.rules}
    yield _counter("rule_matches", "Documents that a rule decided on.", matches, "rule")
    yield _counter("rule_labelled", "A rule's documents that got a label.", labelled, "rule")
    yield _gauge("rule_precision_ratio", "A rule's precision, by its labels.", precision, "rule")


def _segments(figures: Figures) -> Iterator[Metric]:
    def of_each(figure: str) -> dict[str, float | None]:
        return {each.name: getattr(each, figure) for each in figures.segments}

    yield _counter("segment_documents", "The model's answers.", of_each("documents"), "segment")
    for name, figure, meaning in (
        ("review", "rolling_review_share", "Share of a segment's latest documents for review."),
        (
            "automatic_precision",
            "rolling_automatic_precision",
            "A segment's precision where unmarked.",
        ),
        ("review_threshold", "review_threshold", "The confidence that a segment needs."),
    ):
        yield _gauge(f"segment_{name}_ratio", meaning, of_each(figure), "segment")


def _model(status: ModelStatus) -> Iterator[Metric]:
    yield _gauge("model_version", "Examples that the model has learned.", status.model_version)
    yield _gauge("model_classes", "Classes that the model knows.", status.classes)
    yield _gauge("model_terms", "Terms in the vocabulary.", status.terms)
    yield _gauge("learner_weight", "A learner's say in the answer.", status.weights, "learner")
    yield _gauge(
        "last_checkpoint_timestamp_seconds", "When the state was saved.", status.checkpoint_time
    )
    yield _gauge(
        "erasing_since_timestamp_seconds",
        "When the oldest erasure that is still under way was asked for.",
        status.erasing_since,
    )


def _teacher(teacher: TeacherFigures) -> Iterator[Metric]:
    record = teacher.record
    yield _counter("teacher_requests", "Requests to the teacher.", teacher.requests, "outcome")
    yield _counter("teacher_tokens", "Tokens that the teacher reported.", teacher.tokens, "kind")
    yield _gauge("teacher_up", "1 unless the teacher's latest request failed.", not teacher.fault)
    yield _gauge("teacher_budget_left", "Requests that the budget allows now.", teacher.budget_left)
    yield _gauge("teacher_checked", "The teacher's answers that people checked.", record.checked)
    yield _gauge(
        "teacher_error_ratio",
        "Share of those that people disagreed with.",
        record.wrong / record.checked if record.checked else None,
    )


Values = float | None | Mapping[str, float | None]
"""One value, or one for each value of a label."""


def _gauge(name: str, meaning: str, values: Values, label: str = "") -> Metric:
    return _filled(Metric(PREFIX + name, meaning, "gauge"), "", values, label)


def _counter(name: str, meaning: str, values: Values, label: str = "") -> Metric:
    return _filled(Metric(PREFIX + name, meaning, "counter"), "_total", values, label)


def _filled(metric: Metric, suffix: str, values: Values, label: str) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [("", values)]:
        if value is not None:
            metric.add_sample(metric.name + suffix, {label: key} if label else {}, float(value))
    return metric


def _histogram(name: str, meaning: str, values: Histogram) -> Metric:
    bounds = [*map(floatToGoString, values.bounds), "+Inf"]
    buckets = list(zip(bounds, accumulate(values.counts), strict=True))
    return HistogramMetricFamily(PREFIX + name, meaning, buckets, values.total)
