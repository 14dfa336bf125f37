"""kafka-python's consumer, with its fetch limits applied to records after decompression."""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.protocol.consumer import IsolationLevel

from streamclf_connectors.kafka.client.batches import records_in
from streamclf_connectors.kafka.client.link import Window
from streamclf_connectors.kafka.client.types import (
    Cursor,
    KafkaRecord,
    LastRead,
    Offsets,
    Partition,
)


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """A consumer whose poll returns at most `fetch_max_bytes` of unpacked records, and at most
    `max_partition_fetch_bytes` from one partition. A poll's last record may go past either limit.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._fetcher = _BoundedFetcher(self._client, self._subscription, **self.config)

    def size_fetches_by(self, window: Window) -> None:
        self._fetcher.window = window

    def partial_reads(self) -> int:
        """A count that rises while a long response is arriving."""
        return int(self._client.partial_reads)

    def read_from(self, offsets: Offsets) -> None:
        """Read these partitions and no others, outside any group."""
        self.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self.seek(TopicPartition(*partition), offset)

    def fetch(
        self, wait_ms: int, max_records: int, paused: Collection[Partition] | None = None
    ) -> dict[Partition, list[KafkaRecord]]:
        """Poll for records. With `paused`, pause those partitions and resume all others."""
        if paused is not None:
            for partition in self.assignment():
                (self.pause if partition in paused else self.resume)(partition)
        return {Partition(*p): found for p, found in self.poll(wait_ms, max_records).items()}

    def next_offset(self, partition: Partition) -> int:
        """Return the next offset, past any skipped transaction markers and aborted records."""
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


class FetchedRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's share of a fetch, unpacked as the records are taken."""

    bytes_read: int
    stop_at = math.inf
    """The value of `bytes_read` at which to stop taking."""

    def take(self, n: int | None = None) -> list[KafkaRecord]:
        records = []
        for record in islice(self.record_iterator, n):
            records.append(record)
            self.next_fetch_offset = record.offset + 1
            self.bytes_read += record.size
            if self.bytes_read >= self.stop_at:
                break
        return records

    def _unpack_records(self, partition: Partition, batches: Any, *_: Any) -> Iterator[KafkaRecord]:
        for batch in batches:
            if not batch.validate_crc():
                raise CorruptRecordError(f"the batch at offset {batch.base_offset} of {partition}")
            if batch.magic < 2:
                yield from records_in(batch, *partition)
                continue
            self.leader_epoch = batch.leader_epoch
            if not self._is_aborted(batch) and not batch.is_control_batch:
                yield from records_in(batch, *partition)
            # Compaction may have removed a batch's last records.
            self.next_fetch_offset = batch.next_offset
        self.drain()

    def _is_aborted(self, batch: Any) -> bool:
        if self.isolation_level != IsolationLevel.READ_COMMITTED or not batch.has_producer_id():
            return False
        self._consume_aborted_transactions_up_to(batch.last_offset)
        # Compaction can empty a transaction's marker, on which the client would raise.
        if batch.records_count and self._contains_abort_marker(batch):
            self.aborted_producer_ids.discard(batch.producer_id)
        return bool(self._is_batch_aborted(batch))


class _BoundedFetcher(Fetcher):  # type: ignore[misc]
    PartitionRecords = FetchedRecords
    window: Window

    def _create_fetch_requests(self) -> Any:
        requests = super()._create_fetch_requests()
        for request, _ in requests.values():
            for each in (each for topic in request.topics for each in topic.partitions):
                each.partition_max_bytes = min(each.partition_max_bytes, self.window.size)
        return requests

    def _handle_fetch_response(self, node: int, offsets: Any, sent_at: float, answer: Any) -> None:
        parts = (each.records or b"" for topic in answer.responses for each in topic.partitions)
        self.window.record(max(map(len, parts), default=0), time.monotonic() - sent_at)
        super()._handle_fetch_response(node, offsets, sent_at, answer)

    def fetched_records(self, *arguments: Any, **options: Any) -> Any:
        while True:
            self._room = self.config["fetch_max_bytes"]
            records, more = super().fetched_records(*arguments, **options)
            # The client takes up one half-read partition a call, and would wait between them.
            if records or all(map(self._subscriptions.is_paused, self._paused_partition_records)):
                return records, more

    def _append(self, drained: Any, part: FetchedRecords, max_records: int, *rest: Any) -> int:
        """Take a part's records. Return their number, or `max_records` to end the poll."""
        before = part.bytes_read
        part.stop_at = before + min(self._room, self.config["max_partition_fetch_bytes"])
        taken: int = super()._append(drained, part, max_records, *rest)
        self._room -= part.bytes_read - before
        return max_records if taken and part.bytes_read >= part.stop_at else taken
