"""kafka-python's consumer, with its fetch limits applied to records after decompression."""

from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import Fetcher

from streamclf_connectors.kafka.client.batches import replace_batch_class
from streamclf_connectors.kafka.client.types import (
    Cursor,
    KafkaRecord,
    LastRead,
    Offsets,
    Partition,
)


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """A poll returns at most `fetch_max_bytes` of unpacked records, and at most
    `max_partition_fetch_bytes` from one partition. Its last record may go past either.
    """

    def __init__(self, **options: Any) -> None:
        replace_batch_class()
        super().__init__(**options)
        self._fetcher = _BoundedFetcher(self._client, self._subscription, **self.config)

    def read_from(self, offsets: Offsets) -> None:
        """Read these partitions and no others, outside any group."""
        self.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self.seek(TopicPartition(*partition), offset)

    def fetch(
        self, wait_ms: int, max_records: int, paused: Collection[Partition] | None = None
    ) -> dict[Partition, list[KafkaRecord]]:
        """With `paused`, those partitions are paused and all others resumed."""
        if paused is not None:
            for partition in self.assignment():
                (self.pause if partition in paused else self.resume)(partition)
        return {Partition(*p): found for p, found in self.poll(wait_ms, max_records).items()}

    def next_offset(self, partition: Partition) -> int:
        """It is past any transaction markers and aborted records that were stepped over."""
        return int(self.position(TopicPartition(*partition), timeout_ms=0))

    def group_cursor(self, partitions: Collection[Partition]) -> Cursor:
        """The group's committed offsets, with what `Producer.transact` noted beside them."""
        offsets, last_reads = {}, {}
        for partition in partitions:
            if found := self.committed(TopicPartition(*partition), metadata=True):
                offsets[partition] = found.offset
                with suppress(msgspec.DecodeError):  # Another program set this offset.
                    last_reads[partition] = msgspec.json.decode(found.metadata or "", type=LastRead)
        return Cursor(offsets, last_reads)


class _BoundedFetcher(Fetcher):  # type: ignore[misc]
    class PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
        stop_at = 0
        """The value of `bytes_read` at which to stop taking."""

        def take(self, n: int | None = None) -> list[KafkaRecord]:
            records = []
            for record in islice(self.record_iterator, n):
                records.append(record)
                if self.bytes_read >= self.stop_at:
                    break
            return records

    def fetched_records(self, *arguments: Any, **options: Any) -> Any:
        while True:
            self._room = self.config["fetch_max_bytes"]
            records, more = super().fetched_records(*arguments, **options)
            # The client takes up one half-read partition a call, and would wait between them.
            if records or all(map(self._subscriptions.is_paused, self._paused_partition_records)):
                return records, more

    def _append(self, drained: Any, part: PartitionRecords, max_records: int, *rest: Any) -> int:
        """Returns the records taken, or all that were allowed in order to end the poll."""
        before = part.bytes_read
        part.stop_at = before + min(self._room, self.config["max_partition_fetch_bytes"])
        taken: int = super()._append(drained, part, max_records, *rest)
        self._room -= part.bytes_read - before
        return max_records if taken and part.bytes_read >= part.stop_at else taken
