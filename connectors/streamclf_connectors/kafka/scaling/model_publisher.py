"""Publishes the learner's model to the model topic."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from streamclf.ports import Batch
from streamclf.records import Snapshot
from streamclf.state import Scorer, State
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import Partition
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.scaling.model_chunks import split_model
from streamclf_connectors.kafka.settings import TopicSettings

log = logging.getLogger(__name__)

_LONGEST_UPLOAD = 600
"""Seconds. Brokers allow a transaction 900 by default."""


class _Edition(NamedTuple):
    """Which model this is. A rebuild or an adoption raises the generation, to any version."""

    generation: int
    version: int


class ModelPublisher:
    """Takes a snapshot of the model between batches, and uploads it on another thread."""

    def __init__(
        self,
        cluster: Cluster,
        topics: TopicSettings,
        state: State,
        decoding: Decoding,
        interval: float,
    ) -> None:
        self._cluster = cluster
        self._partition = Partition(topics.topic("model"), 0)
        self._largest = cluster.admin.largest_message(self._partition.topic)
        self._producer = cluster.producer(
            f"{topics.name}.model", transaction_timeout_ms=_LONGEST_UPLOAD * 1000
        )
        self._state = state
        self._decoding = decoding
        self._interval = interval
        self._copied: _Edition | None = None
        self._due = 0.0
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
        return _Edition(self._state.generation, self._state.model.version)

    def _is_due(self) -> bool:
        current, copied = self._current(), self._copied
        if copied is None or current.generation != copied.generation:
            return True
        # A young model is small and gets better fast, so one that has doubled does not wait.
        has_doubled = current.version >= 2 * copied.version
        return current != copied and (time.monotonic() >= self._due or has_doubled)

    def _copy(self) -> tuple[Snapshot, int, bool]:
        """The model, its version, and whether the one before it may stay in the topic."""
        state, previous = self._state, self._copied
        self._copied, self._due = self._current(), time.monotonic() + self._interval
        # It stays as a scorer may be halfway through it, unless it holds a forgotten document.
        may_stay = previous is not None and previous.generation >= state.clean_generation
        with state.using_model():
            snapshot = Scorer(state.model, state.gate).snapshot(scoring_only=True)
        return snapshot, state.model.version, may_stay

    def _send(self, snapshot: Snapshot, version: int, keep_previous: bool) -> None:
        chunks = split_model(snapshot, self._decoding, self._partition.topic, self._largest)
        offset = self._producer.transact(chunks)[self._partition]
        first_kept = self._last_offset if keep_previous else offset
        self._cluster.admin.delete_before(self._partition, first_kept)
        level = logging.DEBUG if keep_previous else logging.INFO
        size = sum(len(chunk.value) for chunk in chunks) / 1e6
        log.log(level, "Published the model at version %d (%.1f MB).", version, size)
        self._last_offset = offset
