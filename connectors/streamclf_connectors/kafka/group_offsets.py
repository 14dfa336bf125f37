"""A consumer group's committed offsets. The metadata of each names the last record read."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import msgspec
from kafka import OffsetAndMetadata, TopicPartition

from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.epochs import LastRead, LastReads
from streamclf_connectors.kafka.survey import Offsets


def for_commit(
    offsets: Mapping[TopicPartition, int], last_reads: LastReads
) -> dict[TopicPartition, OffsetAndMetadata]:
    # The leader epoch field cannot say which record the epoch belongs to, so it is left unset.
    notes = {each: msgspec.json.encode(last).decode() for each, last in last_reads.items()}
    return {each: OffsetAndMetadata(at, notes.get(each, ""), -1) for each, at in offsets.items()}


def committed_offsets(
    cluster: Cluster, group: str, partitions: Iterable[TopicPartition]
) -> tuple[Offsets, LastReads]:
    """Kafka holds back the answer while a transaction that would change it is open."""

    def fetch() -> dict[TopicPartition, OffsetAndMetadata | None]:
        # Unlike the admin client, a consumer waits for the coordinator of a new cluster to come up.
        with cluster.consumer(group_id=group) as consumer:
            return {each: consumer.committed(each, metadata=True) for each in partitions}

    offsets, last_reads = {}, {}
    for partition, committed in cluster.ask(fetch).items():
        if committed is not None:
            offsets[partition] = committed.offset
            with suppress(msgspec.DecodeError):  # Another program set this offset.
                last_reads[partition] = msgspec.json.decode(committed.metadata or "", type=LastRead)
    return offsets, last_reads
