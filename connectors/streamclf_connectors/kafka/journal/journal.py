"""The journal: one entry for each batch, committed with its predictions.

An entry names the input that the batch took, the time it was taken at, and what became of rebuilds.
That is all that recovery needs. A writer that is starting, or waiting for a rebuild,
repeats its last entry under the same number, to show that it is alive.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from crc32c import crc32c
from msgspec import Struct

from streamclf.errors import StateError
from streamclf.ports import RebuildEvents
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import (
    Cursor,
    KafkaRecord,
    LastRead,
    OutgoingRecord,
    Partition,
)
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.reading.reader import Reader

Mode = Literal["alone", "learner", "returning"]
"""Who answers documents: the writer alone, scorers beside a learner, or nobody else while the
writer takes the answering back.
"""


class Position(Struct, frozen=True):
    """The next entry to apply. A checkpoint keeps this."""

    number: int
    offset: int
    """The entry lies at this offset of the journal, or later."""
    format: Literal[1] = 1


class Slice(Struct, frozen=True):
    """The records of one partition from `start` up to `end`."""

    topic: str
    topic_id: str
    holds_labels: bool
    partition: int
    start: int
    end: int
    count: int
    checksum: int
    last_read: LastRead | None = None
    """In this slice or an earlier one. It shows a later truncation of the partition."""

    @property
    def source(self) -> Partition:
        return Partition(self.topic, self.partition)


class AdoptedModel(Struct, frozen=True):
    """A model that `--adopt-model` put in place."""

    path: str
    digest: str
    since: int
    """The number of the first entry that it served."""


class JournalEntry(Struct, frozen=True):
    """The journal's record of a batch. The fields keep the names of its first format."""

    number: int
    lineage: str
    """The state that the entry belongs to. Copies of a state share it."""
    opened: Position
    """The journal position of that state's first entry."""
    writer: str
    """The id of the process that wrote it."""
    home: str
    """The machine, device and inode of the state directory that the process had locked."""
    time: float
    """The wall clock, which caps timestamps from the future."""
    clock: float
    """All input up to this time that could be read had been taken."""
    slices: list[Slice]
    """One for every partition, so that the last entry alone says where to go on."""
    decoding: Decoding
    """Recovery reads the records as they were first read, whatever its own settings."""
    mode: Mode = "alone"
    complete_until: float | None = None
    """Set while input is not taken in order of time. Nothing expires past this time."""
    adopted: AdoptedModel | None = None
    """The latest adoption. Recovery cannot repeat one, since the model is not in Kafka."""
    schemas: dict[str, str] = {}
    """The fingerprint of each Avro or Protobuf schema that the batch was read with, by name."""
    rebuild: RebuildEvents | None = None
    """Whether a rebuild started or took over after the batch. Releases before 0.4.0 do not say."""
    keeps_envelopes: bool = False
    """Whether the batch ran under --route-reviewed, which recovery follows whatever its flags."""
    whole_envelopes: bool = False
    """Whether --include-document kept those envelopes from being masked."""
    format: Literal[1] = 1

    def cursor(self) -> Cursor:
        """Where reading stands after this batch."""
        last_reads = {each.source: each.last_read for each in self.slices if each.last_read}
        return Cursor({each.source: each.end for each in self.slices}, last_reads)

    def resumed_from(self, checkpoint: Position | None) -> Position:
        """Where recovery starts. A checkpoint from before `opened` refers to another journal."""
        return checkpoint if checkpoint and checkpoint.number > self.opened.number else self.opened

    def label_topics(self) -> set[str]:
        return {each.topic for each in self.slices if each.holds_labels}


def checksum(records: Sequence[KafkaRecord]) -> int:
    total = 0
    for record in records:
        total = crc32c(record.value or b"", total)
    return total


def read_position(saved: bytes) -> Position | None:
    try:
        return msgspec.json.decode(saved, type=Position) if saved else None
    except msgspec.DecodeError as error:
        raise StateError(
            f"The state's position in Kafka is damaged, or from a newer streamclf ({error})."
        ) from None


class Journal:
    """Reads and encodes the entries of a journal topic."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.topic = topic
        self._cluster = cluster
        self.partition = Partition(topic, 0)
        self._reader = Reader(cluster, partitions=1)

    def encode(self, entry: JournalEntry) -> OutgoingRecord:
        return OutgoingRecord(self.topic, msgspec.json.encode(entry), partition=0)

    def extent(self) -> range:
        marks = self._cluster.admin.watermarks(self.topic)
        return range(marks.starts[self.partition], marks.ends[self.partition])

    def last(self) -> JournalEntry | None:
        extent, reach = self.extent(), 16
        while True:
            tail = extent[-reach:]
            if records := self._reader.read(self.partition, tail.start, tail.stop):
                return self._entry(records[-1])
            if tail == extent:
                return None
            reach *= 8  # Only aborted entries so far.

    def entries(self, offset: int) -> Iterator[tuple[JournalEntry, Position]]:
        """Each entry that is left from this offset on, and the position after it."""
        extent = self.extent()
        start = max(offset, extent.start)
        for records, _ in self._reader.chunks(self.partition, start, extent.stop):
            for record in records:
                entry = self._entry(record)
                yield entry, Position(entry.number + 1, record.offset + 1)

    def _entry(self, record: KafkaRecord) -> JournalEntry:
        try:
            return msgspec.json.decode(record.value or b"", type=JournalEntry)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise StateError(
                f"Offset {record.offset} of {self.topic} is from a newer streamclf, or is no "
                f"journal entry ({error}). Upgrade, or keep other producers off that topic."
            ) from None
