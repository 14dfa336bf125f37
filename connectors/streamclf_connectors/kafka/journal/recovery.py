"""Reads again the batches that the journal lists after the last checkpoint."""

from collections.abc import Iterator

from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import KafkaRecord, Watermarks
from streamclf_connectors.kafka.journal.journal import (
    Journal,
    JournalEntry,
    Position,
    Slice,
    checksum,
)
from streamclf_connectors.kafka.reading.offsets import Gaps
from streamclf_connectors.kafka.reading.reader import Reader
from streamclf_connectors.kafka.schemas.readers import Readers, SchemaReaders

Recovered = tuple[JournalEntry, list[list[KafkaRecord]], Readers, Position]
"""An entry, the records of each of its slices, their schemas' readers, and the next position."""

_MEANING = "They were answered, but the last checkpoint has not learned from them."


class Recovery:
    """Reads again the records that the journal's entries name."""

    def __init__(self, cluster: Cluster, journal: Journal, reader: Reader, gaps: Gaps) -> None:
        self._cluster, self._journal, self._reader, self._gaps = cluster, journal, reader, gaps
        self._watermarks: dict[str, Watermarks | None] = {}

    def entries(self, position: Position, schemas: SchemaReaders) -> Iterator[Recovered]:
        for entry, after in self._journal.entries(position.offset):
            if entry.number < position.number:
                continue  # A heartbeat.
            if entry.number > position.number:
                self._gaps.report(
                    f"Recovery needs batches {position.number} to {entry.number - 1}, which are "
                    f"no longer in {self._journal.topic}. {_MEANING}"
                )
            readers = schemas.as_journalled(entry.schemas, self._gaps.report)
            yield entry, [self._records(each) for each in entry.slices], readers, after
            position = after

    def _records(self, wanted: Slice) -> list[KafkaRecord]:
        if not wanted.count:
            return []
        records, cause = self._what_is_left(wanted)
        if (len(records), checksum(records)) != (wanted.count, wanted.checksum):
            self._gaps.report(
                f"Recovery needs offsets {wanted.start} to {wanted.end - 1} of "
                f"{wanted.source}, but {cause}: {len(records)} of {wanted.count} records are "
                f"left. {_MEANING}"
            )
        return records

    def _what_is_left(self, wanted: Slice) -> tuple[list[KafkaRecord], str]:
        """The slice's records, and the likely cause should any be missing."""
        marks = self._watermarks_of(wanted.topic)
        if marks is None or marks.topic_ids[wanted.topic] != wanted.topic_id:
            return [], "that topic has been deleted since"
        start = max(wanted.start, marks.starts[wanted.source])
        end = min(wanted.end, marks.ends[wanted.source])
        records = self._reader.read(wanted.source, start, end) if start < end else []
        if last := wanted.last_read:  # After a truncation, new records may have these offsets.
            records = [each for each in records if each.leader_epoch <= last.epoch]
        if start > wanted.start:
            return records, f"retention has removed all before {start}"
        return records, "the partition was compacted or truncated"

    def _watermarks_of(self, topic: str) -> Watermarks | None:
        """The journal may name a topic that is no longer among the inputs."""
        admin = self._cluster.admin
        if topic not in self._watermarks:
            self._watermarks[topic] = None if admin.lacks_topic(topic) else admin.watermarks(topic)
        return self._watermarks[topic]
