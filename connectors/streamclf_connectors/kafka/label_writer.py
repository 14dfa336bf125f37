"""Writes the labels and edits that come over HTTP to the labels topic, where recovery sees them."""

import logging
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from threading import Event, Thread

import msgspec

from streamclf.errors import StreamclfError
from streamclf.messages import encode
from streamclf.records import Document, Edit, Label
from streamclf_connectors.inbox import Inbox, Submission
from streamclf_connectors.kafka.client.cluster import Cluster, Connector
from streamclf_connectors.kafka.client.types import OutgoingRecord
from streamclf_connectors.kafka.reading.reader import Reader
from streamclf_connectors.kafka.settings import ConnectionSettings

log = logging.getLogger(__name__)

_AT_ONCE = 2000
_LOOK_EVERY = 0.25
_REMEMBERED = 50_000
_REQUEST_HEADER = "request"
"""It has a digest of the request's key and body, and the record's place in that."""


@contextmanager
def writing_labels(inbox: Inbox, connection: ConnectionSettings, topic: str) -> Iterator[None]:
    """Empty the inbox on a thread of its own, which connects when the first label comes."""
    connector, stop = Connector(connection), Event()
    connector.keep_trying()

    def write(submissions: list[Submission]) -> None:
        with connector.connect() as cluster:
            producer, written = cluster.producer(linger_ms=0), _Written(cluster, topic)
            while not stop.is_set():
                for each in submissions:
                    for record in written.lacking(each):
                        producer.enqueue(record)
                if submissions:
                    producer.confirm()
                for each in submissions:
                    each.acknowledge()
                submissions = inbox.take(_AT_ONCE, _LOOK_EVERY)

    def work() -> None:
        try:
            while not stop.is_set():
                if submissions := inbox.take(_AT_ONCE, _LOOK_EVERY):
                    try:
                        write(submissions)
                    except StreamclfError as error:
                        log.warning("Labels from the API did not reach %s. %s", topic, error)
                        inbox.fail(str(error))
        finally:
            inbox.close()

    thread = Thread(target=work, name="label-writer", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(4 * _LOOK_EVERY)


class _Written:
    """The latest records of requests with a key that the topic has, or is about to have.

    It serves one connection. After a failure, only the topic knows which records reached it.
    """

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster, self._topic = cluster, topic

    def lacking(self, submission: Submission) -> Iterator[OutgoingRecord]:
        """Its records, less those that an earlier request with the same key has written."""
        for place, record in enumerate(submission.records):
            headers = []
            if submission.key:
                if (mark := b"%s-%d" % (submission.key.hex().encode(), place)) in self._marks:
                    continue
                self._marks[mark] = None
                if len(self._marks) > _REMEMBERED:
                    self._marks.popitem(last=False)
                headers.append((_REQUEST_HEADER, mark))
            # One key keeps a document's labels and edits in order.
            yield OutgoingRecord(self._topic, _value(record), record.id.encode(), headers)

    @cached_property
    def _marks(self) -> OrderedDict[bytes, None]:
        """Oldest first. The topic is read only once a request has a key."""
        extent, reader = self._cluster.admin.watermarks(self._topic), Reader(self._cluster, 1)
        found: list[tuple[int, bytes]] = []
        for partition, end in extent.ends.items():
            start = max(extent.starts[partition], end - _REMEMBERED)
            for records, _ in reader.chunks(partition, start, end):
                found += [
                    (record.timestamp, value)
                    for record in records
                    for name, value in record.headers
                    if name == _REQUEST_HEADER and value
                ]
        return OrderedDict.fromkeys(mark for _, mark in sorted(found)[-_REMEMBERED:])


def _value(record: Document | Label | Edit) -> bytes:
    """A label is marked as decoded, so that no field flag or label map is applied to it again."""
    if isinstance(record, Edit):
        return encode(record, multi_label=False)
    message = {
        name: value for name, value in msgspec.to_builtins(record).items() if value is not None
    }
    if len(labels := record.labels or ()) == 1:
        message["label"] = labels[0]
    return msgspec.json.encode(message | {"decoded": True})
