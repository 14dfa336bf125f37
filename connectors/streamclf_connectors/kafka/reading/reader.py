"""Reading assigned partitions: by time when live, and by offsets in recovery."""

import math
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter

import numpy as np
from msgspec import Struct

from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.link import BATCH_RECORDS
from streamclf_connectors.kafka.client.timeouts import TIMEOUT
from streamclf_connectors.kafka.client.types import KafkaRecord, Offsets, Partition
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.reading.timestamps import (
    LOOKAHEAD,
    are_orderly,
    merge_keys,
    merged,
    timestamps,
)

READ_AHEAD = 8 << 20
"""Unpacked bytes fetched ahead, shared among the partitions."""
_POLL_RECORDS = 100_000
_WAIT_MS = 100
_TOP_UP_MS = 5
_STALE_AFTER = 0.05
"""Seconds. A broker holds a fetch for less."""


def by_time(partitions: Sequence[Sequence[KafkaRecord]]) -> list[KafkaRecord]:
    """The order in which a batch is applied. Ties go to the partition given first."""
    records = list(chain.from_iterable(partitions))
    if sum(map(bool, partitions)) < 2:
        return records
    return [records[at] for at in merged(list(map(timestamps, partitions))).tolist()]


class _Buffer(Struct):
    """The records of one partition that have been fetched but not taken."""

    records: list[KafkaRecord]
    since: int
    """No record from this offset on has been taken."""
    fetched: int
    """Every record before this offset has been fetched. Not every offset has a record."""
    timestamp: int = 0
    """That of the last record fetched."""

    @property
    def position(self) -> int:
        return self.records[0].offset if self.records else self.fetched

    def stands_at(self, offset: int) -> bool:
        return self.since <= offset <= self.position

    def pop(self, count: int) -> list[KafkaRecord]:
        taken, self.records = self.records[:count], self.records[count:]
        if taken:
            self.since = taken[-1].offset + 1
        return taken

    def is_full(self, limit: int) -> bool:
        count = len(self.records)
        return count >= BATCH_RECORDS or (count > LOOKAHEAD and _size(self.records) >= limit)


def _size(records: Iterable[KafkaRecord]) -> int:
    return sum(map(attrgetter("size"), records))


class Reader:
    """A consumer outside any group, with a bounded buffer for each partition."""

    def __init__(self, cluster: Cluster, partitions: int) -> None:
        self.saw_stray_time = False
        """A record was fetched whose timestamp cannot place it. The caller may clear this."""
        self._brokers, self._batch = cluster.brokers, cluster.link.batch_records
        self._share = max(READ_AHEAD // partitions, 1 << 18)
        self._consumer = cluster.consumer(max_partition_fetch_bytes=self._share)
        self._buffers: dict[Partition, _Buffer] = {}
        self._waited_in_vain_ms = 0
        self._taken_at = -math.inf

    def positions(self) -> Offsets:
        """For each partition, the offset from which nothing has been taken."""
        return {partition: buffer.position for partition, buffer in self._buffers.items()}

    def seek(self, offsets: Offsets) -> None:
        """Read these partitions and no others, from these offsets."""
        old, self._buffers = self._buffers, {}
        for partition, offset in offsets.items():
            buffer = old.get(partition)
            if buffer is None or not buffer.stands_at(offset):
                buffer = _Buffer([], offset, offset)
            self._buffers[partition] = buffer
        self._consumer.read_from({p: buffer.fetched for p, buffer in self._buffers.items()})

    def read(self, partition: Partition, start: int, end: int) -> list[KafkaRecord]:
        """The records from `start` up to `end`, offsets that the partition must have."""
        if partition not in self._buffers or not self._buffers[partition].stands_at(start):
            self.seek(self.positions() | {partition: start})
        buffer = self._buffers[partition]
        while buffer.fetched < end:
            self._fetch({partition: end}, _WAIT_MS, needed=partition)
        return buffer.pop(bisect_left(buffer.records, end, key=attrgetter("offset")))

    def chunks(
        self, partition: Partition, start: int, end: int
    ) -> Iterator[tuple[list[KafkaRecord], int]]:
        """As `read`, but a batch at a time, each with the offset at which the next starts."""
        self.seek({partition: start})
        buffer = self._buffers[partition]
        while start < end:
            while buffer.fetched < end and not buffer.is_full(self._share):
                self._fetch({partition: end}, _WAIT_MS)
            wanted = bisect_left(buffer.records, end, key=attrgetter("offset"))
            records = buffer.pop(min(wanted, self._batch.size))
            start = min(buffer.position, end)
            yield records, start

    def take(self, ends: Offsets, limit: int = BATCH_RECORDS) -> dict[Partition, list[KafkaRecord]]:
        """The oldest records, up to a batch, but none that an unread one might come before."""
        was_away = time.monotonic() - self._taken_at > _STALE_AFTER
        self._fetch(ends, 0 if self._can_take(ends) else _WAIT_MS)
        if (
            was_away
            and 0 < sum(len(each.records) for each in self._buffers.values()) < BATCH_RECORDS
        ):
            # That fetch was answered during the last batch. What came since joins this one.
            self._fetch(ends, _TOP_UP_MS)
        counts = self._oldest(ends, min(limit, self._batch.size))
        taken = {partition: self._buffers[partition].pop(counts[partition]) for partition in counts}
        if self._behind(ends):
            self._fetch(ends, 0)  # The next records then arrive while these are worked on.
        self._taken_at = time.monotonic()
        return taken

    def _behind(self, ends: Offsets) -> set[Partition]:
        return {each for each, end in ends.items() if self._buffers[each].fetched < end}

    def _can_take(self, ends: Offsets) -> bool:
        buffers = self._buffers
        return any(buffer.records for buffer in buffers.values()) and all(
            len(buffers[each].records) > LOOKAHEAD for each in self._behind(ends)
        )

    def _oldest(self, ends: Offsets, limit: int) -> dict[Partition, int]:
        """How many records of each partition are among the oldest."""
        counts = dict.fromkeys(self._buffers, 0)
        if not self._can_take(ends):
            return counts
        now, behind, reach = time.time(), self._behind(ends), BATCH_RECORDS + LOOKAHEAD
        held = {each: buffer.records for each, buffer in self._buffers.items() if buffer.records}
        keys = [merge_keys(records[:reach], now) for records in held.values()]
        oldest = merged(keys)[:limit]
        ranks = np.repeat(np.arange(len(held)), list(map(len, keys)))[oldest]
        for rank, (partition, records) in enumerate(held.items()):
            # The batch ends with the last record whose key no unread record can change.
            places, most = np.flatnonzero(ranks == rank), len(records) - LOOKAHEAD
            if partition in behind and len(places) >= most:
                ranks = ranks[: places[most - 1] + 1]
        return counts | dict(zip(held, np.bincount(ranks).tolist(), strict=False))

    def _fetch(self, ends: Offsets, wait_ms: int, needed: Partition | None = None) -> None:
        consumer, before = self._consumer, self._progress()
        full = {p for p, each in self._buffers.items() if p != needed and each.is_full(self._share)}
        for partition, records in consumer.fetch(wait_ms, _POLL_RECORDS, full).items():
            buffer = self._buffers[partition]
            self.saw_stray_time |= not are_orderly(records, buffer.timestamp, time.time())
            buffer.records += records
            buffer.fetched, buffer.timestamp = records[-1].offset + 1, records[-1].timestamp
        for partition in self._behind(ends):
            self._buffers[partition].fetched = consumer.next_offset(partition)
        if self._behind(ends) and self._progress() == before:
            self._waited_in_vain_ms += wait_ms
        else:
            self._waited_in_vain_ms = 0
        if self._waited_in_vain_ms > TIMEOUT * 1000:
            raise BrokerError(f"Kafka at {self._brokers} does not send the records that it has.")

    def _progress(self) -> list[int]:
        """Changes as records are fetched, and as a slow link brings a part of them."""
        return [self._consumer.partial_reads(), *(each.fetched for each in self._buffers.values())]
