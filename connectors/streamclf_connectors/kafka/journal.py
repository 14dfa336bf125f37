"""The journal: one entry for each batch, committed with its predictions.

An entry names the input that the batch took and the time it was taken at. That is all that
recovery needs to apply the batch again. A writer that is still starting repeats its first entry,
under the same number, to show that it is alive.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from crc32c import crc32c
from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from msgspec import Struct

from streamclf.errors import StateError
from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.epochs import LastRead, LastReads
from streamclf_connectors.kafka.reader import Reader
from streamclf_connectors.kafka.survey import Offsets, take_survey
from streamclf_connectors.kafka.transactions import Message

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
    def source(self) -> TopicPartition:
        return TopicPartition(self.topic, self.partition)


class Entry(Struct, frozen=True):
    number: int
    lineage: str
    """The state that the entry belongs to. Copies of a state share it."""
    opened: Position
    """Where that state came in. What lies before was another's, or nobody's."""
    writer: str
    """The process."""
    home: str
    """The very directory that the process had locked, on the very machine."""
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
    format: Literal[1] = 1

    def ends(self) -> Offsets:
        return {each.source: each.end for each in self.slices}

    def last_reads(self) -> LastReads:
        return {each.source: each.last_read for each in self.slices if each.last_read}

    def settled(self) -> Offsets:
        """The ends that the group may be given. Its offsets of documents say what is answered."""
        ours = (each for each in self.slices if each.holds_labels or self.mode == "alone")
        return {each.source: each.end for each in ours}

    def resumed_from(self, checkpoint: Position | None) -> Position:
        """A checkpoint from before the state came in speaks of another journal, or of none."""
        return checkpoint if checkpoint and checkpoint.number > self.opened.number else self.opened

    def label_topics(self) -> set[str]:
        return {each.topic for each in self.slices if each.holds_labels}


def checksum(records: Sequence[ConsumerRecord]) -> int:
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
    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.topic = topic
        self._cluster = cluster
        self._partition = TopicPartition(topic, 0)
        self._reader = Reader(cluster, partitions=1)

    def message(self, entry: Entry) -> Message:
        return Message(self.topic, msgspec.json.encode(entry), partition=0)

    def extent(self) -> range:
        survey = self._cluster.ask(lambda: take_survey(self._cluster, [self.topic]))
        return range(survey.starts[self._partition], survey.ends[self._partition])

    def last(self) -> Entry | None:
        extent, reach = self.extent(), 16
        while True:
            tail = extent[-reach:]
            if records := self._reader.read(self._partition, tail.start, tail.stop):
                return self._entry(records[-1])
            if tail == extent:
                return None
            reach *= 8  # Only aborted entries so far.

    def entries(self, offset: int) -> Iterator[tuple[Entry, Position]]:
        """Each entry that is left from this offset on, and the position after it."""
        extent = self.extent()
        start = max(offset, extent.start)
        for records, _ in self._reader.chunks(self._partition, start, extent.stop):
            for record in records:
                entry = self._entry(record)
                yield entry, Position(entry.number + 1, record.offset + 1)

    def _entry(self, record: ConsumerRecord) -> Entry:
        try:
            return msgspec.json.decode(record.value or b"", type=Entry)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise StateError(
                f"Offset {record.offset} of {self.topic} is from a newer streamclf, or is no "
                f"journal entry ({error}). Upgrade, or keep other producers off that topic."
            ) from None
