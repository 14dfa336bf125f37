"""Membership of a consumer group, for a caller that says where each partition is read from."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from streamclf_connectors.kafka.client.admin import with_retries
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.link import BATCH_RECORDS
from streamclf_connectors.kafka.client.types import KafkaRecord, Offsets, Partition
from streamclf_connectors.kafka.errors import RefusedError

_WAIT_MS = 200
_LEAVE_WITHIN_MS = 2000
_OPTIONS = {
    # A dead member's partitions stand still for this long.
    "session_timeout_ms": 10_000,
    "heartbeat_interval_ms": 1000,
    # The leader learns of added partitions from the metadata.
    "metadata_max_age_ms": 5000,
    # A full batch even from one partition, so that more members cost no more transactions.
    "max_partition_fetch_bytes": 4 << 20,
    # By ranges, the first member would get the odd partition of every topic.
    "partition_assignment_strategy": (RoundRobinPartitionAssignor, RangePartitionAssignor),
}


class GroupMember(ConsumerRebalanceListener):  # type: ignore[misc]
    """A group's member. The client's thread calls the two listeners, only during `poll`."""

    def __init__(
        self,
        cluster: Cluster,
        group: str,
        topics: Sequence[str],
        start: Callable[[list[Partition]], Offsets],
        own_ids: set[str],
    ) -> None:
        """`start` is given each new assignment, and returns the offsets to read it from.

        `own_ids` keeps this process's member ids from one connection to the next. A member that
        could not leave is removed, or the whole group would wait for its session to run out.
        """
        with suppress(RefusedError):
            cluster.admin.remove_members(group, own_ids)
        own_ids.clear()
        self._own_ids = own_ids
        self.positions: Offsets = {}
        self.generation: object = None
        """The group's generation, or None in a rebalance. Kafka refuses commits from an old one."""
        self._start, self._batch = start, cluster.link.batch_records
        self._assigned: Collection[TopicPartition] | None = None
        self._consumer = cluster.consumer(group_id=group, **_OPTIONS)
        # Or a leader would first share out no partitions at all.
        with_retries(
            cluster.brokers, lambda: list(map(self._consumer.partitions_for_topic, topics))
        )
        self._consumer.subscribe(list(topics), listener=self)

    def close(self) -> None:
        """Leave the group, so that other members need not wait for the session to run out."""
        self._consumer.close(autocommit=False, timeout_ms=_LEAVE_WITHIN_MS)

    def on_partitions_revoked(self, _revoked: Collection[TopicPartition]) -> None:
        self.generation, self._assigned, self.positions = None, None, {}
        # kafka-python 3.0 forgets a join that new partitions set off, if a poll ends midway.
        self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        # Asked later, an evicted client would give no generation, and Kafka does not fence that.
        self.generation, self._assigned = self._consumer.group_metadata(), assigned
        self._own_ids.add(self._consumer.group_metadata().member_id)
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)  # Or the client would look for an offset itself.

    def poll(
        self, limit: int = BATCH_RECORDS
    ) -> tuple[dict[Partition, list[KafkaRecord]], Offsets]:
        """A batch of new records, and the positions that have moved."""
        consumer = self._consumer
        polled = consumer.fetch(_WAIT_MS, min(limit, self._batch.size))
        if (assigned := self._assigned) is not None:
            self.positions, self._assigned = self._start([Partition(*p) for p in assigned]), None
            for partition, offset in self.positions.items():
                consumer.seek(TopicPartition(*partition), offset)
            consumer.resume(*assigned)
        before = self.positions
        self.positions = {partition: consumer.next_offset(partition) for partition in before}
        return polled, dict(self.positions.items() - before.items())
