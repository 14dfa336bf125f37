"""Detecting log truncation by leader epochs (KIP-320).

After an unclean election, new records can take the offsets of ones that were read. The offsets look
sound, but the epoch of the last record read now ends before that record.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import KafkaRecord, LastRead, Partition
from streamclf_connectors.kafka.errors import BrokerError


class TruncationCheck:
    """Keeps the last record read from each partition, and asks Kafka when the epoch changes."""

    def __init__(self, cluster: Cluster, last_reads: Mapping[Partition, LastRead]) -> None:
        self.last_reads = dict(last_reads)
        self._cluster = cluster

    def follow(self, partition: Partition, records: Sequence[KafkaRecord]) -> None:
        """Raises BrokerError if these do not continue the log that was being read."""
        if not records or records[-1].leader_epoch < 0:
            return
        first = self.last_reads.get(partition) or _read(records[0])
        if first.epoch != records[-1].leader_epoch:
            for before, after in pairwise([first, *map(_read, records)]):
                if 0 <= before.epoch != after.epoch:
                    self._must_remain(partition, before)
        self.last_reads[partition] = _read(records[-1])

    def _must_remain(self, partition: Partition, last: LastRead) -> None:
        end = self._cluster.admin.epoch_ends({partition: last}).get(partition)
        if end is not None and end <= last.offset:
            raise BrokerError(f"Kafka has truncated {partition}.")


def _read(record: KafkaRecord) -> LastRead:
    return LastRead(record.offset, record.leader_epoch)
