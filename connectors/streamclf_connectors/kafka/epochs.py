"""Detecting log truncation by leader epochs (KIP-320).

After an unclean election, new records can take the offsets of ones that were read. The offsets look
sound, but the epoch of the last record read now ends before that record.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import for_code
from kafka.protocol.consumer import OffsetForLeaderEpochRequest

from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.topics import describe_topics

_Topic = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
_CONSUMER = -1


class LastRead(NamedTuple):
    """The last record that was read from a partition."""

    offset: int
    epoch: int


LastReads = Mapping[TopicPartition, LastRead]


def epoch_ends(cluster: Cluster, last_reads: LastReads) -> dict[TopicPartition, int]:
    """The offset at which each record's epoch now ends, where the leader knows it."""
    return cluster.ask(lambda: _ask_leaders(cluster, last_reads)) if last_reads else {}


def _ask_leaders(cluster: Cluster, last_reads: LastReads) -> dict[TopicPartition, int]:
    ends = {}
    for topic in describe_topics(cluster, {each.topic for each in last_reads}):
        by_leader: dict[int, list[Any]] = defaultdict(list)
        for each in topic["partitions"]:
            if last := last_reads.get(TopicPartition(topic["name"], each["partition_index"])):
                by_leader[each["leader_id"]].append(
                    _Topic.OffsetForLeaderPartition(
                        partition=each["partition_index"],
                        current_leader_epoch=each["leader_epoch"],
                        leader_epoch=last.epoch,
                    )
                )
        for leader, asked in by_leader.items():
            request = OffsetForLeaderEpochRequest(
                replica_id=_CONSUMER, topics=[(topic["name"], asked)]
            )
            for answer in cluster.request(leader, request).topics[0].partitions:
                if answer.error_code:
                    raise for_code(answer.error_code)(topic["name"])
                if answer.end_offset >= 0:
                    ends[TopicPartition(topic["name"], answer.partition)] = answer.end_offset
    return ends


class TruncationCheck:
    """Keeps the last record read from each partition, and asks Kafka when the epoch changes."""

    def __init__(self, cluster: Cluster, last_reads: LastReads) -> None:
        self.last_reads = dict(last_reads)
        self._cluster = cluster

    def follow(self, partition: TopicPartition, records: Sequence[ConsumerRecord]) -> None:
        """Raises BrokerError if these do not continue the log that was being read."""
        if not records or records[-1].leader_epoch < 0:
            return
        first = self.last_reads.get(partition) or _read(records[0])
        if first.epoch != records[-1].leader_epoch:
            for before, after in pairwise([first, *map(_read, records)]):
                if 0 <= before.epoch != after.epoch:
                    self._must_remain(partition, before)
        self.last_reads[partition] = _read(records[-1])

    def _must_remain(self, partition: TopicPartition, last: LastRead) -> None:
        end = epoch_ends(self._cluster, {partition: last}).get(partition)
        if end is not None and end <= last.offset:
            raise BrokerError(f"Kafka has truncated {partition.topic}/{partition.partition}.")


def _read(record: ConsumerRecord) -> LastRead:
    return LastRead(record.offset, record.leader_epoch)
