"""Loads each new model from the model topic, for a scorer."""

import logging
from collections.abc import Callable
from contextlib import suppress
from itertools import dropwhile
from threading import Event, Thread
from typing import NamedTuple, Self

from streamclf.errors import StateError
from streamclf.task.scorer import Scorer
from streamclf_connectors.kafka.client.cluster import Cluster, Connector
from streamclf_connectors.kafka.client.types import KafkaRecord, Partition
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.errors import BrokerError, OutOfRangeError
from streamclf_connectors.kafka.reading.reader import Reader
from streamclf_connectors.kafka.scaling.model_chunks import FIRST_KEY, assemble, by_model

log = logging.getLogger(__name__)

_EVERY = 0.5
_FIRST_REACH = 128


class LoadedModel(NamedTuple):
    """A published model, ready to answer."""

    scorer: Scorer
    decoding: Decoding
    published_at: float


class ModelSubscriber:
    """Loads new models on its own thread and connection, so that no batch waits for them."""

    def __init__(
        self, connector: Connector, topic: str, prepare: Callable[[Scorer, Decoding], Decoding]
    ) -> None:
        """`prepare` warms a model up, and returns the decoding to use in place of its own."""
        self._connector = connector
        self._partition = Partition(topic, 0)
        self._prepare = prepare
        self._loaded: LoadedModel | None = None
        self._failure: Exception | None = None
        self._closed = Event()
        self._thread = Thread(target=self._follow, name="model-subscriber", daemon=True)
        self._topic_id = ""
        self._after_loaded = self._seen = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def start(self) -> None:
        """Call it once the topic exists. From then on, any outage is waited out."""
        if self._thread.ident is None:
            self._connector.keep_trying()
            self._thread.start()

    def newest(self) -> LoadedModel | None:
        if self._failure:
            raise self._failure
        return self._loaded

    def _follow(self) -> None:
        try:
            while not self._closed.is_set():
                try:
                    # The learner may delete an old model as we read it. Then there is a newer one.
                    with suppress(OutOfRangeError), self._connector.connect() as cluster:
                        self._watch(cluster)
                except BrokerError as error:
                    self._connector.pause_after(error)
        except Exception as error:
            self._failure = error

    def _watch(self, cluster: Cluster) -> None:
        reader, partition = Reader(cluster, partitions=1), self._partition
        while not self._closed.is_set():
            marks = cluster.admin.watermarks(partition.topic)
            topic_id, end = marks.topic_ids[partition.topic], marks.ends[partition]
            if topic_id != self._topic_id or end < self._seen:
                self._topic_id, self._after_loaded, self._seen = topic_id, 0, 0
            if end > self._seen:
                start = max(self._after_loaded, marks.starts[partition])
                self._load_newest(self._last_models(reader, start, end))
                self._seen = end
            self._closed.wait(_EVERY)

    def _last_models(self, reader: Reader, start: int, end: int) -> list[KafkaRecord]:
        """The records of the last few. A topic that Kafka lets no one trim holds many more."""
        reach = _FIRST_REACH
        while end - reach > start:
            records = reader.read(self._partition, end - reach, end)
            if whole := list(dropwhile(lambda each: each.key != FIRST_KEY, records)):
                return whole
            reach *= 4
        return reader.read(self._partition, start, end)

    def _load_newest(self, records: list[KafkaRecord]) -> None:
        for chunks in reversed(by_model(records)):
            if chunks[-1].offset < self._seen:
                return  # It has been refused already.
            try:
                scorer, manifest = assemble(chunks)
            except StateError as error:
                log.error("%s It is not loaded%s.", error, self._what_is_kept())
                continue
            level = logging.DEBUG if self._loaded else logging.INFO
            decoding = self._prepare(scorer, manifest.decoding)
            self._loaded = LoadedModel(scorer, decoding, manifest.published_at)
            self._after_loaded = chunks[-1].offset + 1
            log.log(level, "Loaded the model at version %d.", scorer.model.version)
            return

    def _what_is_kept(self) -> str:
        if self._loaded is None:
            return ""
        version = self._loaded.scorer.model.version
        return f", and the last good model (version {version}) is kept"
