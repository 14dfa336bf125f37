"""Orders and times records by their timestamps, which may be missing or wrong."""

import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamclf_connectors.kafka.client.types import KafkaRecord

Times = NDArray[np.int64]
"""In milliseconds."""

LOOKAHEAD = 2
"""The records after it that a record's merge key depends on."""

_TOLERANCE_MS = 60_000
"""How far the clocks of sound producers may differ."""
_NO_TIME = -1


def timestamps(records: Sequence[KafkaRecord]) -> Times:
    return np.array([each.timestamp for each in records], np.int64)


def merged(partitions: Sequence[Times]) -> NDArray[np.intp]:
    """The order that comes of always taking the oldest first record, as indices into them all.

    A record that is older than one before it follows that one at once. Ties go by partition.
    """
    return np.argsort(np.concatenate(list(map(np.maximum.accumulate, partitions))), kind="stable")


def merge_keys(records: Sequence[KafkaRecord], now: float) -> Times:
    """The times by which a partition's records are merged with those of others.

    A record holds back all that follow it, so it counts as no later than the next two. One that is
    stamped in the future, like one with no timestamp, waits for nothing.
    """
    latest, times = int(now * 1000 + _TOLERANCE_MS), timestamps(records)
    times = np.append(np.where(times <= latest, times, _NO_TIME), [latest] * LOOKAHEAD)
    return np.minimum(times[:-2], np.maximum(times[1:-1], times[2:]))


def are_orderly(records: Sequence[KafkaRecord], previous: int, now: float) -> bool:
    """Whether all have a timestamp, and none is in the future or well before an earlier one."""
    times = np.append(previous, timestamps(records))
    setback = (np.maximum.accumulate(times) - times).max()
    return bool(times.min() >= 0 and max(setback, times.max() - now * 1000) <= _TOLERANCE_MS)


def arrivals(records: Sequence[KafkaRecord], now: float) -> list[float]:
    """Each record's time in seconds. A missing one, or one in the future, counts as now."""
    times = timestamps(records)
    seconds: list[float] = np.where(times >= 0, np.minimum(times / 1000, now), now).tolist()
    return seconds


def ages(records: Sequence[KafkaRecord]) -> list[float]:
    """Seconds since each record that has a timestamp was produced."""
    times = timestamps(records)
    seconds: list[float] = np.maximum(time.time() - times[times >= 0] / 1000, 0).tolist()
    return seconds
