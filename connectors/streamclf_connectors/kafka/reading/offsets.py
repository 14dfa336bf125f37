"""Finds the offsets at which reading starts, and reports records that are no longer there."""

import logging
from collections.abc import Callable

from msgspec import Struct

from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import Cursor, LastRead, Offsets, Partition, Watermarks
from streamclf_connectors.kafka.errors import GapError
from streamclf_connectors.kafka.journal.journal import JournalEntry
from streamclf_connectors.kafka.settings import ReadingSettings

log = logging.getLogger(__name__)


class Gaps(Struct, frozen=True):
    """What to do about missing records: stop, or with --accept-gaps log and count them."""

    accepted: bool
    count: Callable[[], None]

    def report(self, gap: str) -> None:
        if not self.accepted:
            raise GapError(f"{gap} To go on without them, start once with --accept-gaps.")
        log.warning("%s Going on without them.", gap)
        self.count()


def starting_point(
    cluster: Cluster,
    group: str,
    last: JournalEntry | None,
    settings: ReadingSettings,
    gaps: Gaps,
    marks: Watermarks,
) -> Cursor:
    """Where the journal left off, or else the group's offsets, or else --start-from."""
    offsets, last_reads = _after_entry(last, marks, gaps) if last else ({}, {})
    if new := marks.ends.keys() - offsets.keys():
        committed, read_by_group = cluster.committed(group, new)
        offsets = _first_offsets(cluster, marks, settings) | committed | offsets
        last_reads = {**read_by_group, **last_reads}
    return still_there(cluster, Cursor(offsets, last_reads), marks, gaps)


def _first_offsets(cluster: Cluster, marks: Watermarks, settings: ReadingSettings) -> Offsets:
    if time := settings.start_time():
        when = max(round(time.timestamp() * 1000), 0)
        found = cluster.admin.offsets_at(marks.ends, when)
        return {each: at if at >= 0 else marks.ends[each] for each, at in found.items()}
    return marks.ends if settings.start_from == "latest" else marks.starts


def _after_entry(last: JournalEntry, marks: Watermarks, gaps: Gaps) -> Cursor:
    """Where the entry left off, in every partition of the topics that it knows."""
    topic_ids = {each.topic: each.topic_id for each in last.slices}
    ends, last_reads = last.cursor()
    offsets: Offsets = {}
    kept: dict[Partition, LastRead] = {}
    for topic, topic_id in marks.topic_ids.items():
        if topic not in topic_ids:
            continue
        partitions = [partition for partition in marks.ends if partition.topic == topic]
        if topic_id == topic_ids[topic]:
            offsets |= {partition: ends.get(partition, 0) for partition in partitions}
            kept |= {each: last_reads[each] for each in partitions if each in last_reads}
        else:
            gaps.report(
                f"The topic {topic} was deleted and created again, with any unread records."
            )
            offsets |= {partition: marks.starts[partition] for partition in partitions}
    return Cursor(offsets, kept)


def still_there(cluster: Cluster, wanted: Cursor, marks: Watermarks, gaps: Gaps) -> Cursor:
    """The cursor, moved into what the partitions hold, and back to where any was truncated."""
    found, held = [], {}
    ends_of_epochs = cluster.admin.epoch_ends(wanted.last_reads)
    for partition, offset in wanted.offsets.items():
        start, high = marks.starts[partition], marks.highs[partition]
        # Only markers and aborted records follow the last one read, so going back repeats nothing.
        end = min(high, ends_of_epochs.get(partition, high))
        held[partition] = max(min(offset, end), start)
        last = wanted.last_reads.get(partition)
        where = f"of {partition}"
        if offset < start:
            found.append(f"Offsets {offset} to {start - 1} {where} were removed unread.")
        elif offset > high or (last and end <= last.offset < offset):
            found.append(f"Offsets {end} to {offset - 1} {where} were read, but Kafka lost them.")
    if found:
        gaps.report(" ".join(found))
    kept = {each: last for each, last in wanted.last_reads.items() if last.offset < held[each]}
    return Cursor(held, kept)
