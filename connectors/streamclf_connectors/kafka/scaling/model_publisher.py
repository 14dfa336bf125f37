"""Publishes the learner's model to the model topic."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from streamclf.ports import Batch
from streamclf.records import Snapshot
from streamclf.state import Scorer, State
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import Partition
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.scaling.model_chunks import split_model
from streamclf_connectors.kafka.settings import TopicSettings

log = logging.getLogger(__name__)

_LONGEST_UPLOAD = 60


class ModelPublisher:
    """Copies the model between batches, and uploads it on another thread."""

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
        self._version: int | None = None
        self._due = 0.0
        self._last_offset: int | None = None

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
        if self._version not in (None, self._state.model.version):
            self._send(*self._copy())

    def _is_due(self) -> bool:
        version, published = self._state.model.version, self._version
        if published is None:
            return True
        # A young model is small and gets better fast, so one that has doubled does not wait.
        return version != published and (time.monotonic() >= self._due or version >= 2 * published)

    def _copy(self) -> tuple[Snapshot, int]:
        scorer = Scorer(self._state.model, self._state.gate)
        self._version, self._due = scorer.model.version, time.monotonic() + self._interval
        return scorer.snapshot(scoring_only=True), self._version

    def _send(self, snapshot: Snapshot, version: int) -> None:
        chunks = split_model(snapshot, self._decoding, self._partition.topic, self._largest)
        offset, *_ = self._producer.transact(chunks, seconds=_LONGEST_UPLOAD)
        # The model before this one stays, since a scorer may be halfway through it.
        kept = offset if self._last_offset is None else self._last_offset
        self._cluster.admin.delete_before(self._partition, kept)
        level = logging.INFO if self._last_offset is None else logging.DEBUG
        size = sum(len(chunk.value) for chunk in chunks) / 1e6
        log.log(level, "Published the model at version %d (%.1f MB).", version, size)
        self._last_offset = offset
