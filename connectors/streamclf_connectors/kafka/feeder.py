"""Publishing a corpus to the documents and labels topics."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from streamclf.messages import encode
from streamclf.ports import Batch, Source
from streamclf.records import Document, Edit, Label, Record, Rejected
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import OutgoingRecord
from streamclf_connectors.kafka.reading.topics import Rights, ensure_topics
from streamclf_connectors.kafka.settings import TopicSettings

_FRAMING = 200
"""Bytes that Kafka puts round a key and a value, and some to spare."""
_CONFIRM_EVERY = 1.0
_MOST_UNCONFIRMED = 8 << 20
"""Bytes, before any compression."""
_RIGHTS: Rights = {
    "documents": ("Write", "DescribeConfigs"),
    "labels": ("Write", "DescribeConfigs"),
}


class Pace:
    """A rate limiter that makes up for short delays, but not for long ones."""

    def __init__(self, rate: float | None) -> None:
        self._interval = 1 / rate if rate else 0.0
        self._due: float | None = None

    def wait(self) -> None:
        now = time.monotonic()
        due = max(self._due or now, now - 0.5)
        if due > now:
            time.sleep(due - now)
        self._due = due + self._interval


class Feeder:
    """A source that passes each batch on once Kafka has it, with what did not fit rejected."""

    def __init__(
        self, cluster: Cluster, topics: TopicSettings, source: Source, multi_label: bool, pace: Pace
    ) -> None:
        self._source = source
        self._multi_label = multi_label
        self._pace = pace
        self._topics = {Document: topics.topic("documents"), Label: topics.topic("labels")}
        self._topics[Edit] = self._topics[Label]
        ensure_topics(cluster, topics, _RIGHTS)
        self._room = {each: cluster.admin.largest_message(each) for each in self._topics.values()}
        self._producer = cluster.producer(linger_ms=5)
        self._unconfirmed_bytes = 0
        self._confirmed_at = time.monotonic()
        self.published = self._producer.confirmed
        """Records that Kafka has confirmed, by topic."""

    def batches(self) -> Iterator[Batch]:
        for batch in self._source.batches():
            records = [self._send(index, record) for index, record in enumerate(batch.records)]
            self._confirm()
            yield replace(batch, records=records)

    def origin(self, index: int) -> tuple[str, bytes]:
        return self._source.origin(index)

    def _send(self, index: int, record: Record) -> Record:
        if isinstance(record, Rejected):
            return record
        topic = self._topics[type(record)]
        key, value = record.id.encode(), encode(record, self._multi_label)
        if len(key) + len(value) + _FRAMING > self._room[topic]:
            cause = f"It is over the {self._room[topic]:,} bytes that can be sent to {topic}."
            return Rejected("too_large", cause, *self.origin(index))
        if not isinstance(record, Edit) and record.text is not None:
            self._pace.wait()
        self._producer.enqueue(OutgoingRecord(topic, value, key))
        self._unconfirmed_bytes += len(value)
        overdue = time.monotonic() - self._confirmed_at > _CONFIRM_EVERY
        if overdue or self._unconfirmed_bytes > _MOST_UNCONFIRMED:
            self._confirm()
        return record

    def _confirm(self) -> None:
        self._producer.confirm()
        self._unconfirmed_bytes, self._confirmed_at = 0, time.monotonic()
