"""Writes the labels and edits that come over HTTP to the labels topic, where recovery sees them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

import msgspec

from streamclf.errors import StreamclfError
from streamclf.messages import encode
from streamclf.records import Document, Edit, Label
from streamclf_connectors.inbox import Inbox, Submission
from streamclf_connectors.kafka.client.cluster import Connector
from streamclf_connectors.kafka.client.types import OutgoingRecord
from streamclf_connectors.kafka.settings import ConnectionSettings

log = logging.getLogger(__name__)

_AT_ONCE = 2000
_LOOK_EVERY = 0.25


@contextmanager
def writing_labels(inbox: Inbox, connection: ConnectionSettings, topic: str) -> Iterator[None]:
    """Empty the inbox on a thread of its own, which connects when the first label comes."""
    connector, stop = Connector(connection), Event()
    connector.keep_trying()

    def write(submissions: list[Submission]) -> None:
        with connector.connect() as cluster:
            producer = cluster.producer(linger_ms=0)
            while not stop.is_set():
                for each in submissions:
                    for record in each.records:
                        # One key keeps a document's labels and edits in order.
                        producer.enqueue(OutgoingRecord(topic, _value(record), record.id.encode()))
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
