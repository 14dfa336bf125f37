"""A scorer's place in the consumer group."""

import logging
import time
from collections.abc import Callable, Collection
from itertools import chain
from typing import NamedTuple

from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.structs import ConsumerGroupMetadata

from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.epochs import LastReads, TruncationCheck
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.reader import BATCH_RECORDS
from streamclf_connectors.kafka.scaling.group import Group
from streamclf_connectors.kafka.survey import Offsets

log = logging.getLogger(__name__)

_WAIT_MS = 200
_LONGEST_JOIN = 120.0
_LEAVE_WITHIN_MS = 2000
_OPTIONS = {
    # A dead scorer's partitions stand still for this long.
    "session_timeout_ms": 10_000,
    "heartbeat_interval_ms": 1000,
    # The leader learns of added partitions from the metadata.
    "metadata_max_age_ms": 5000,
    # A full batch even from one partition, so that more replicas cost no more transactions.
    "max_partition_fetch_bytes": 4 << 20,
}


class Taken(NamedTuple):
    records: list[ConsumerRecord]
    moved: Offsets
    """The offsets to commit with their answers."""
    generation: ConsumerGroupMetadata
    """Kafka refuses the commit if the group has moved on from this."""
    last_reads: LastReads


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """The client calls the two listeners on its own thread, but only while `take` polls."""

    def __init__(self, cluster: Cluster, group: Group, check_mode: Callable[[], None]) -> None:
        self.positions: Offsets = {}
        self._group = group
        self._truncation = TruncationCheck(cluster, {})
        self._check_mode = check_mode
        self._generation: ConsumerGroupMetadata | None = None
        self._unplaced: Collection[TopicPartition] | None = None
        self._seated_at = time.monotonic()
        self._consumer = cluster.consumer(group_id=group.name, **_OPTIONS)
        # Or a leader would first share out no partitions at all.
        cluster.ask(lambda: self._consumer.partitions_for_topic(group.topic))
        self._consumer.subscribe([group.topic], listener=self)

    def close(self) -> None:
        """Leave, so that the others need not wait for the session to run out."""
        self._consumer.close(autocommit=False, timeout_ms=_LEAVE_WITHIN_MS)

    def on_partitions_revoked(self, _revoked: Collection[TopicPartition]) -> None:
        self._generation, self._unplaced, self.positions = None, None, {}
        # kafka-python 3.0 forgets a join that new partitions set off, if a poll ends midway.
        self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        # Asked later, an evicted client would give no generation, and Kafka does not fence that.
        self._generation = self._consumer.group_metadata()
        self._unplaced = assigned
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)  # Or the client would look for an offset itself.

    def take(self) -> Taken | None:
        """None while the group is sharing out its partitions."""
        consumer = self._consumer
        polled = consumer.poll(_WAIT_MS, max_records=BATCH_RECORDS)
        if self._unplaced is not None:
            self._place(self._unplaced)
        if self._generation is None:
            if time.monotonic() - self._seated_at > _LONGEST_JOIN:
                raise BrokerError(f"The group {self._group.name} does not settle.")
            return None
        self._seated_at = time.monotonic()
        for partition, records in polled.items():
            self._truncation.follow(partition, records)
        before = self.positions
        self.positions = {each: consumer.position(each, timeout_ms=0) for each in before}
        moved = dict(self.positions.items() - before.items())
        records = list(chain.from_iterable(polled.values()))
        return Taken(records, moved, self._generation, self._truncation.last_reads)

    def _place(self, partitions: Collection[TopicPartition]) -> None:
        # We join and then read the mode, and `run` writes the mode and then looks at the group.
        # So of two that start at once, one at least sees the other.
        self._check_mode()
        self.positions, last_reads = self._group.answered(partitions)
        self._truncation.last_reads, self._unplaced = dict(last_reads), None
        for partition, offset in self.positions.items():
            self._consumer.seek(partition, offset)
        self._consumer.resume(*partitions)
        numbers = sorted(each.partition for each in partitions)
        log.info("Running. Partitions: %s.", ", ".join(map(str, numbers)) or "none")
