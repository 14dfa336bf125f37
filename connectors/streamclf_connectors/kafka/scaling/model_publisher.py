"""Publishes the learner's model to the model topic."""

import logging
import math
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from streamclf.ports import Batch
from streamclf.records import Snapshot
from streamclf.task.task import Task
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import Partition
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.errors import RefusedError
from streamclf_connectors.kafka.scaling.model_chunks import split_model
from streamclf_connectors.kafka.settings import TopicSettings

log = logging.getLogger(__name__)

_LONGEST_UPLOAD = 600
"""Seconds. Brokers allow a transaction 900 by default."""


class _Edition(NamedTuple):
    """A model's identity. A rebuild or an adoption raises the generation, at any version."""

    generation: int
    version: int
    in_review: tuple[list[str], frozenset[str], object]
    """The classes that are being checked, those that are withdrawn, and the rules."""


class ModelPublisher:
    """Takes a snapshot of the model between batches, and uploads it on another thread."""

    def __init__(
        self,
        cluster: Cluster,
        topics: TopicSettings,
        task: Task,
        decoding: Decoding,
        interval: float,
    ) -> None:
        self._cluster = cluster
        self._partition = Partition(topics.topic("model"), 0)
        self._largest = cluster.admin.largest_message(self._partition.topic)
        self._producer = cluster.producer(
            f"{topics.name}.model", transaction_timeout_ms=_LONGEST_UPLOAD * 1000
        )
        self._task = task
        self._decoding = decoding
        self._interval = interval
        self._copied: _Edition | None = None
        self._copied_at = 0.0
        self._time_limit = math.inf
        """The topic's retention, in seconds, once Kafka has refused to delete old models."""
        self._last_offset = 0

    def between(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Publish after committed batches only, so that no crash takes back a model in use."""
        thread = ThreadPoolExecutor(1, "model-publisher")
        upload: Future[None] | None = None
        for batch in batches:
            yield batch
            if upload and upload.done():
                upload = upload.result()  # It raises what the upload raised.
            if upload is None and self._is_due():
                upload = thread.submit(self._send, *self._copy())
        if upload:
            upload.result()
        if self._copied not in (None, self._current()):
            self._send(*self._copy())

    def _current(self) -> _Edition:
        task = self._task
        in_review = task.gate.checked_classes, task.gate.withdrawn, task.gate.settings.rules
        return _Edition(task.ledger.schedule.generation, task.model.version, in_review)

    def _is_due(self) -> bool:
        current, copied = self._current(), self._copied
        if copied is None or current.generation != copied.generation:
            return True
        if current.in_review != copied.in_review:
            return True  # Scorers would go on answering such a class unmarked.
        # A young model is small and gets better fast, so one that has doubled does not wait.
        has_doubled = current.version >= 2 * copied.version
        age = time.monotonic() - self._copied_at
        may_expire = age >= self._time_limit / 2
        return may_expire or (current != copied and (age >= self._interval or has_doubled))

    def _copy(self) -> tuple[Snapshot, int, bool]:
        """The model, its version, and whether the one before it may stay in the topic."""
        task, previous = self._task, self._copied
        self._copied, self._copied_at = self._current(), time.monotonic()
        # It stays as a scorer may be halfway through it, unless it holds a forgotten document.
        may_stay = (
            previous is not None and previous.generation >= task.ledger.schedule.clean_generation
        )
        with task.runtime.using_model():
            snapshot = task.scorer.snapshot(scoring_only=True)
        return snapshot, task.model.version, may_stay

    def _send(self, snapshot: Snapshot, version: int, keep_previous: bool) -> None:
        chunks = split_model(snapshot, self._decoding, self._partition.topic, self._largest)
        offset = self._producer.transact(chunks)[self._partition]
        self._delete_before(self._last_offset if keep_previous else offset)
        level = logging.DEBUG if keep_previous else logging.INFO
        size = sum(len(chunk.value) for chunk in chunks) / 1e6
        log.log(level, "Published the model at version %d (%.1f MB).", version, size)
        self._last_offset = offset

    def _delete_before(self, offset: int) -> None:
        """Old models fill the disk and hold forgotten words, so they must at least expire."""
        admin, topic = self._cluster.admin, self._partition.topic
        try:
            admin.delete_before(self._partition, offset)
        except RefusedError as refusal:
            if (seconds := admin.time_limit(topic)) is None:
                raise RefusedError(
                    f"Old models cannot be deleted from {topic}. {refusal} Give the topic "
                    "cleanup.policy=delete. If the cluster allows no DeleteRecords, also give it a "
                    "retention.ms, such as 3600000, after which they expire."
                ) from None
            if seconds != self._time_limit:
                log.warning(
                    "Old models, and any forgotten words in them, stay in %s until they expire "
                    "after %g s. %s",
                    topic,
                    seconds,
                    refusal,
                )
            self._time_limit = seconds
