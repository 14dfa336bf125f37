"""The values that pass between the client and the rest of the connector."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct


class Partition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"


Offsets = dict[Partition, int]
Headers = Sequence[tuple[str, bytes | None]]

_RECORD_FRAMING, _HEADER_FRAMING = 32, 10


class KafkaRecord(Struct, gc=False):
    """A record that has been read."""

    topic: str
    partition: int
    offset: int
    leader_epoch: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    size: int
    """The record's size in bytes, unpacked."""


class OutgoingRecord(Struct, gc=False):
    """A record to send, which needs a key or a partition."""

    topic: str
    value: bytes
    key: bytes | None = None
    headers: Headers = ()
    partition: int | None = None

    def size(self) -> int:
        """The most bytes that the record takes in a batch."""
        size = _RECORD_FRAMING + len(self.value) + len(self.key or b"")
        for name, value in self.headers:
            size += _HEADER_FRAMING + len(name.encode()) + len(value or b"")
        return size


class LastRead(NamedTuple):
    """The offset and leader epoch of the last record that was read from a partition."""

    offset: int
    epoch: int


class Cursor(NamedTuple):
    """The next offset to read in each partition, and the last record read where known."""

    offsets: Offsets
    last_reads: Mapping[Partition, LastRead] = {}


class Watermarks(Struct, frozen=True):
    """Where each partition of some topics begins and ends."""

    time: float
    """Whatever had been written by this time lies before `highs`."""
    topic_ids: dict[str, str]
    """A topic that is deleted and created again keeps its name, but not its id."""
    starts: Offsets
    ends: Offsets
    """Last stable offsets: a partition can be read up to its first open transaction."""
    highs: Offsets

    def backlog(self, positions: Offsets) -> int:
        """The unread records that can be read now."""
        return sum(max(self.ends.get(each, 0) - at, 0) for each, at in positions.items())

    def lag(self, positions: Offsets) -> Counter[str]:
        """Unread records by topic, with those that wait behind an open transaction."""
        behind: Counter[str] = Counter()
        for partition, position in positions.items():
            behind[partition.topic] += max(self.highs.get(partition, 0) - position, 0)
        return behind
