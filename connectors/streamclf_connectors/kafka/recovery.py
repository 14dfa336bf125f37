"""Reading again what the journal says was taken since the checkpoint."""

from collections.abc import Iterator

from kafka.consumer.fetcher import ConsumerRecord

from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.journal import Entry, Journal, Position, Slice, checksum
from streamclf_connectors.kafka.offsets import Gaps
from streamclf_connectors.kafka.reader import Reader
from streamclf_connectors.kafka.survey import Survey, take_survey
from streamclf_connectors.kafka.topics import topic_exists

Recovered = tuple[Entry, list[list[ConsumerRecord]], Position]
"""An entry, the records of each of its slices, and the position after it."""

_MEANING = "They were answered, but the last checkpoint has not learned from them."


class Recovery:
    def __init__(self, cluster: Cluster, journal: Journal, reader: Reader, gaps: Gaps) -> None:
        self._cluster = cluster
        self._journal = journal
        self._reader = reader
        self._gaps = gaps
        self._surveys: dict[str, Survey | None] = {}

    def entries(self, position: Position) -> Iterator[Recovered]:
        for entry, after in self._journal.entries(position.offset):
            if entry.number < position.number:
                continue  # A starting writer's heartbeat.
            if entry.number > position.number:
                self._gaps.report(
                    f"Recovery needs batches {position.number} to {entry.number - 1}, which are "
                    f"no longer in {self._journal.topic}. {_MEANING}"
                )
            yield entry, [self._records(each) for each in entry.slices], after
            position = after

    def _records(self, wanted: Slice) -> list[ConsumerRecord]:
        if not wanted.count:
            return []
        records, cause = self._what_is_left(wanted)
        if (len(records), checksum(records)) != (wanted.count, wanted.checksum):
            self._gaps.report(
                f"Recovery needs offsets {wanted.start} to {wanted.end - 1} of {wanted.topic}/"
                f"{wanted.partition}, but {cause}: {len(records)} of {wanted.count} records are "
                f"left. {_MEANING}"
            )
        return records

    def _what_is_left(self, wanted: Slice) -> tuple[list[ConsumerRecord], str]:
        """The slice's records, and the likely cause should any be missing."""
        survey = self._survey(wanted.topic)
        if survey is None or survey.topic_ids[wanted.topic] != wanted.topic_id:
            return [], "that topic has been deleted since"
        start = max(wanted.start, survey.starts[wanted.source])
        end = min(wanted.end, survey.ends[wanted.source])
        records = self._reader.read(wanted.source, start, end) if start < end else []
        if last := wanted.last_read:  # After a truncation, new records may have these offsets.
            records = [each for each in records if each.leader_epoch <= last.epoch]
        if start > wanted.start:
            return records, f"retention has removed all before {start}"
        return records, "the partition was compacted or truncated"

    def _survey(self, topic: str) -> Survey | None:
        """The journal may name a topic that is no longer among the inputs."""
        cluster = self._cluster
        if topic not in self._surveys:
            self._surveys[topic] = cluster.ask(
                lambda: take_survey(cluster, [topic]) if topic_exists(cluster, topic) else None
            )
        return self._surveys[topic]
