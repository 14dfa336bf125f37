"""Orders and times records by their timestamps, which may be missing or wrong."""

import time
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice, repeat, tee

from streamclf_connectors.kafka.client.types import KafkaRecord

LOOKAHEAD = 2
"""The records after it that a record's merge key depends on."""

_TOLERANCE_MS = 60_000
"""How far the clocks of sound producers may differ."""
_NO_TIME = -1


def merge_keys(records: Sequence[KafkaRecord], now: float) -> Iterator[int]:
    """The times by which a partition's records are merged with those of others.

    A record holds back all that follow it, so it counts as no later than the next two. One that is
    stamped in the future, like one with no timestamp, waits for nothing.
    """
    latest = now * 1000 + _TOLERANCE_MS
    times = (each.timestamp if each.timestamp <= latest else _NO_TIME for each in records)
    own, first, second = tee(chain(times, repeat(int(latest), LOOKAHEAD)), 3)
    return map(min, own, map(max, islice(first, 1, None), islice(second, 2, None)))


def are_orderly(records: Sequence[KafkaRecord], previous: int, now: float) -> bool:
    """Whether all have a timestamp, and none is in the future or well before an earlier one."""
    times = [previous, *(each.timestamp for each in records)]
    setback = max(map(int.__sub__, accumulate(times, max), times))
    return min(times) >= 0 and max(setback, max(times) - now * 1000) <= _TOLERANCE_MS


def arrival(record: KafkaRecord, now: float) -> float:
    """The record's time in seconds. A missing one, or one in the future, counts as now."""
    return min(record.timestamp / 1000, now) if record.timestamp >= 0 else now


def ages(records: Sequence[KafkaRecord]) -> list[float]:
    """Seconds since each record that has a timestamp was produced."""
    now = time.time()
    return [now - arrival(each, now) for each in records if each.timestamp >= 0]
