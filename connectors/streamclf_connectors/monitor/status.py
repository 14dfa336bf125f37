"""The latest state of a process, written by its loop and read by the server's threads.

Each attribute is an immutable value that is replaced whole, so no lock is needed.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, get_args

from msgspec import Struct

from streamclf.evaluation import Figures
from streamclf.evaluation.histogram import Histogram
from streamclf.service.health import Health
from streamclf.teaching.figures import TeacherFigures
from streamclf_connectors.monitor.links import Address, Link

LATENCY_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
RATE_SECONDS = 0.9
"""Just under a second, so that readings a second apart each give a rate."""
RATES_KEPT = 600

Unrouted = Literal["no_topic", "too_large"]
"""Why a prediction went to the predictions topic in place of its own, or was cut short."""


class Rate(Struct, frozen=True):
    """Documents and labels a second, `elapsed` seconds after the first update."""

    elapsed: float
    documents: float
    labels: float


class ProcessStatus:
    """The figures, health, lag and throughput that the metrics and the live page show."""

    def __init__(
        self, title: str, health: Callable[[], Health] = Health, *, answering: bool = True
    ) -> None:
        """A process that only learns is not `answering`: its scorers count the documents."""
        self.answering = answering
        self.title = title
        self.health = health
        self.address: Address | None = None
        """Of the metrics port."""
        self.link_to_live_page: Link | None = None
        self.link_to_review_page: Link | None = None
        self.figures: Figures | None = None
        self.teacher: TeacherFigures | None = None
        self.new_subjects: int | None = None
        """How many groups of waiting documents are new subjects, once that has been looked at."""
        self.throughput: tuple[Rate, ...] = ()
        self.lags: Mapping[str, int] = {}
        self.blocked_records: Mapping[str, int] = {}
        self.gaps = 0
        self.api_responses: Mapping[str, int] = {}
        """By status code."""
        self.unrouted: Mapping[str, int] = dict.fromkeys(get_args(Unrouted), 0)
        self.model_time: float | None = None
        self.latencies = Histogram.over(*LATENCY_BOUNDS)
        self.updated: float | None = None
        self.last_label: float | None = None
        """When the figures last came, and when a person's label did, in seconds since the epoch."""
        self._started, self._was_ready = 0.0, False
        self._timed: tuple[float, Figures] | None = None

    def update(self, figures: Figures) -> None:
        self.updated = time.time()
        # Recovery counts old labels again, and a backfill's labels carry old times.
        if self._was_ready and self.figures and figures.labelled > self.figures.labelled:
            self.last_label = self.updated
        elif saved := figures.status.last_label_time:
            self.last_label = max(saved, self.last_label or 0)
        self.figures, self._was_ready = figures, self.health().ready
        now = time.monotonic()
        if self._timed is None:
            self._started, self._timed = now, (now, figures)
        then, before = self._timed
        if now - then >= RATE_SECONDS:
            rate = Rate(
                now - self._started,
                # Recovery goes back to a checkpoint, so a count can fall.
                documents=max(0, figures.documents - before.documents) / (now - then),
                labels=max(0, figures.labelled - before.labelled) / (now - then),
            )
            self.throughput = (*self.throughput, rate)[-RATES_KEPT:]
            self._timed = now, figures

    def lag(self, records_by_topic: Mapping[str, int]) -> None:
        self.lags = dict(records_by_topic)

    def blocked(self, records_by_topic: Mapping[str, int]) -> None:
        """Set the number of unreadable records behind an open transaction."""
        self.blocked_records = dict(records_by_topic)

    def gap(self) -> None:
        """Count a gap in the input that was passed over."""
        self.gaps += 1

    def count_unrouted(self, cause: Unrouted, predictions: int) -> None:
        self.unrouted = {**self.unrouted, cause: self.unrouted[cause] + predictions}

    def responded(self, code: int, times: int = 1) -> None:
        """Count an answer of the HTTP API."""
        counts = self.api_responses
        self.api_responses = {**counts, str(code): counts.get(str(code), 0) + times}

    def latency(self, seconds: Sequence[float]) -> None:
        """Count each document's time from being produced to having its prediction committed."""
        self.latencies = self.latencies.plus(seconds)

    def model_published(self, unix_time: float) -> None:
        self.model_time = unix_time
