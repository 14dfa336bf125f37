"""The learner's end of the model topic."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from kafka import TopicPartition

from streamclf.ports import Batch
from streamclf.records import Snapshot
from streamclf.state import Scorer, State
from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.scaling.pieces import cut
from streamclf_connectors.kafka.settings import TopicSettings
from streamclf_connectors.kafka.topics import largest_message
from streamclf_connectors.kafka.transactions import Transactions

log = logging.getLogger(__name__)

_LONGEST_UPLOAD = 60


class Publisher:
    """Only the copying of the model is done on the loop's thread."""

    def __init__(
        self,
        cluster: Cluster,
        topics: TopicSettings,
        state: State,
        decoding: Decoding,
        interval: float,
    ) -> None:
        self._cluster = cluster
        self._partition = TopicPartition(topics.topic("model"), 0)
        self._largest = largest_message(cluster, self._partition.topic)
        self._transactions = Transactions(cluster, f"{topics.name}.model", _LONGEST_UPLOAD)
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
        pieces = cut(snapshot, self._decoding, self._partition.topic, self._largest)
        offset, *_ = self._transactions.commit(pieces, {}, "")
        # The model before this one stays, since a scorer may be halfway through it.
        kept = {self._partition: offset if self._last_offset is None else self._last_offset}
        self._cluster.ask(lambda: self._cluster.admin.delete_records(kept))
        level = logging.INFO if self._last_offset is None else logging.DEBUG
        size = sum(len(piece.value) for piece in pieces) / 1e6
        log.log(level, "Published the model at version %d (%.1f MB).", version, size)
        self._last_offset = offset
