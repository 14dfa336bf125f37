"""Sends an edit to a live deployment through its labels topic, and waits for the result."""

import logging
import time
import uuid

import msgspec
from msgspec.structs import replace

from streamclf.errors import EditError, StreamclfError
from streamclf.messages import encode
from streamclf.records import Edit, EditResult
from streamclf_connectors.kafka.client.cluster import Cluster, Connector
from streamclf_connectors.kafka.client.timeouts import TIMEOUT
from streamclf_connectors.kafka.client.types import Offsets, OutgoingRecord
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.journal.journal import Journal, JournalEntry
from streamclf_connectors.kafka.reading.reader import Reader
from streamclf_connectors.kafka.reading.topics import Rights, check_rights
from streamclf_connectors.kafka.settings import ConnectionSettings, TopicSettings

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.2
_REPORT_EVERY = 5.0
_RIGHTS: Rights = {
    "documents": (),
    "labels": ("Write",),
    "metrics": ("Read",),
    "journal": ("Read",),
}


def send_edit(connection: ConnectionSettings, topics: TopicSettings, edit: Edit) -> EditResult:
    """Returns once the edit is committed. The rebuilt model takes over later."""
    edit, connector, sent = replace(edit, request=uuid.uuid4().hex), Connector(connection), False
    while True:
        try:
            with connector.connect() as cluster:
                deployment = _Deployment(cluster, topics, connection.connect_timeout)
                # So that the edit follows all that was there before it, whatever the timestamps.
                deployment.wait_until_read(*topics.of("documents"), topics.topic("labels"))
                reports, sent = cluster.admin.watermarks(topics.topic("metrics")).ends, True
                deployment.send(edit)
                result = deployment.result_of(edit, reports)
                break
        except StreamclfError as error:
            # It is never sent again: a second undo would take back a second label.
            if sent and not edit.dry_run:
                raise StreamclfError(
                    f"{error} The edit may have been sent, and then the service applies it. "
                    "Check with --dry-run before you repeat it."
                ) from None
            if not isinstance(error, BrokerError):
                raise
            connector.pause_after(error)
    if result.refusal:
        raise EditError(result.refusal)
    return result


class _Deployment:
    """A running service, as seen through its topics."""

    def __init__(self, cluster: Cluster, topics: TopicSettings, patience: float) -> None:
        self._cluster, self._topics, self._patience = cluster, topics, patience
        check_rights(cluster, topics, _RIGHTS)
        if cluster.admin.lacks_topic(journal := topics.topic("journal")):
            raise StreamclfError(f"There is no topic {journal} at {cluster.brokers}. Check --name.")
        self._journal = Journal(cluster, journal)

    def send(self, edit: Edit) -> None:
        producer, value = self._cluster.producer(), encode(edit, multi_label=False)
        producer.enqueue(OutgoingRecord(self._topics.topic("labels"), value, edit.id.encode()))
        producer.confirm()

    def wait_until_read(self, *topics: str) -> None:
        """Until the service, seen to be alive, has committed all that these topics now hold."""
        marks, entry = self._cluster.admin.watermarks(*topics), self._journal.last()
        report_at = time.monotonic() + _REPORT_EVERY
        while unread := marks.lag((entry := self._entry_after(entry)).cursor().offsets).total():
            if time.monotonic() > report_at:
                log.info("Waiting for the service to read %s records.", f"{unread:,}")
                report_at += _REPORT_EVERY

    def result_of(self, edit: Edit, since: Offsets) -> EditResult:
        """It is in the transaction of the batch that read the edit, and shows a moment later."""
        self.wait_until_read(self._topics.topic("labels"))
        reader, deadline = Reader(self._cluster, partitions=1), time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            ends = self._cluster.admin.watermarks(self._topics.topic("metrics")).ends
            for partition, end in ends.items():
                for records, _ in reader.chunks(partition, since.get(partition, 0), end):
                    for value in (record.value or b"" for record in records):
                        if edit.request.encode() in value:
                            return msgspec.json.decode(value, type=EditResult)
            since = ends
            time.sleep(_LOOK_EVERY)
        raise EditError(
            f"The service read the edit, but gave no result on {self._topics.topic('metrics')}. "
            f"If {self._topics.topic('rejected')} holds it, upgrade the service."
        )

    def _entry_after(self, seen: JournalEntry | None) -> JournalEntry:
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            if (entry := self._journal.last()) and entry != seen:
                return entry
            time.sleep(_LOOK_EVERY)
        raise StreamclfError(
            f"No service has written to {self._journal.topic} for {self._patience:g} s. Start "
            "`streamclf run`, or edit its state with --state."
        )
