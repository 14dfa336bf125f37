"""Where reading starts, and what is done about records that are no longer there."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from kafka import TopicPartition
from msgspec import Struct

from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.epochs import LastRead, LastReads, epoch_ends
from streamclf_connectors.kafka.errors import GapError
from streamclf_connectors.kafka.group_offsets import committed_offsets
from streamclf_connectors.kafka.journal import Entry
from streamclf_connectors.kafka.settings import ReadingSettings
from streamclf_connectors.kafka.survey import Offsets, Survey, offsets_at

log = logging.getLogger(__name__)


class Gaps(Struct, frozen=True):
    """Never a silent skip: a gap stops the command, unless the user has accepted gaps."""

    accepted: bool
    count: Callable[[], None]

    def report(self, gap: str) -> None:
        if not self.accepted:
            raise GapError(f"{gap} To go on without them, start once with --accept-gaps.")
        log.warning("%s Going on without them.", gap)
        self.count()


class Start(NamedTuple):
    """Where to read each partition from, and the record before that where it is known."""

    offsets: Offsets
    last_reads: LastReads


def starting_point(
    cluster: Cluster,
    group: str,
    last: Entry | None,
    survey: Survey,
    settings: ReadingSettings,
    gaps: Gaps,
) -> Start:
    """Where the journal left off, or else the group's offsets, or else --start-from."""
    offsets, last_reads = _after_entry(last, survey, gaps) if last else ({}, {})
    if new := survey.ends.keys() - offsets.keys():
        committed, read_by_group = committed_offsets(cluster, group, new)
        offsets = _first_offsets(cluster, survey, settings) | committed | offsets
        last_reads = {**read_by_group, **last_reads}
    return still_there(cluster, Start(offsets, last_reads), survey, gaps)


def _first_offsets(cluster: Cluster, survey: Survey, settings: ReadingSettings) -> Offsets:
    if time := settings.start_time():
        when = max(round(time.timestamp() * 1000), 0)
        found = cluster.ask(lambda: offsets_at(cluster, survey.ends, when))
        return {each: at if at >= 0 else survey.ends[each] for each, at in found.items()}
    return survey.ends if settings.start_from == "latest" else survey.starts


def _after_entry(last: Entry, survey: Survey, gaps: Gaps) -> Start:
    """For every partition of the topics that the entry knows."""
    topic_ids = {each.topic: each.topic_id for each in last.slices}
    ends, last_reads = last.ends(), last.last_reads()
    offsets: Offsets = {}
    kept: dict[TopicPartition, LastRead] = {}
    for topic, topic_id in survey.topic_ids.items():
        if topic not in topic_ids:
            continue
        partitions = [partition for partition in survey.ends if partition.topic == topic]
        if topic_id == topic_ids[topic]:
            offsets |= {partition: ends.get(partition, 0) for partition in partitions}
            kept |= {each: last_reads[each] for each in partitions if each in last_reads}
        else:
            gaps.report(
                f"The topic {topic} was deleted and created again, with any unread records."
            )
            offsets |= {partition: survey.starts[partition] for partition in partitions}
    return Start(offsets, kept)


def still_there(cluster: Cluster, wanted: Start, survey: Survey, gaps: Gaps) -> Start:
    """The start, moved into what the partitions hold, and back to where any was truncated."""
    found, held = [], {}
    ends_of_epochs = epoch_ends(cluster, wanted.last_reads)
    for partition, offset in wanted.offsets.items():
        start, high = survey.starts[partition], survey.high_watermarks[partition]
        # Only markers and aborted records follow the last one read, so going back repeats nothing.
        end = min(high, ends_of_epochs.get(partition, high))
        held[partition] = max(min(offset, end), start)
        last = wanted.last_reads.get(partition)
        where = f"of {partition.topic}/{partition.partition}"
        if offset < start:
            found.append(f"Offsets {offset} to {start - 1} {where} were removed unread.")
        elif offset > high or (last and end <= last.offset < offset):
            found.append(f"Offsets {end} to {offset - 1} {where} were read, but Kafka lost them.")
    if found:
        gaps.report(" ".join(found))
    kept = {each: last for each, last in wanted.last_reads.items() if last.offset < held[each]}
    return Start(held, kept)
