"""Takes batches from the documents and labels topics, and describes each for the journal."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from streamclf.service.health import ProcessHealth
from streamclf_connectors.kafka.client.types import KafkaRecord, Offsets, Partition
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.journal.journal import JournalEntry, Slice, checksum
from streamclf_connectors.kafka.reading.reader import Reader
from streamclf_connectors.kafka.reading.truncation import TruncationCheck
from streamclf_connectors.kafka.reading.watermarks import WatermarkMonitor
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)


class InputBatch(NamedTuple):
    slices: list[Slice]
    records: list[list[KafkaRecord]]
    """Those of each slice."""
    clock: float
    """A time up to which all that can be read has been taken, or 0 in a backlog."""
    complete_until: float | None
    """Set if older records than these may be unread. None from before this time is."""


class Inputs:
    """Reads the input topics in order of time, and follows partitions that are added."""

    def __init__(
        self,
        reader: Reader,
        monitor: WatermarkMonitor,
        truncation: TruncationCheck,
        labels_topic: str,
        last: JournalEntry | None,
        health: ProcessHealth,
    ) -> None:
        self._reader, self._monitor, self._truncation = reader, monitor, truncation
        self._labels_topic, self._health = labels_topic, health
        self.marks = self._awaited = monitor.current()
        """`_awaited` must be reached for `_complete_until` to move."""
        held = last.complete_until if last else None
        self._out_of_order = held is not None
        self._complete_until = held if held is not None else last.clock if last else 0.0

    def slices_at(self, offsets: Offsets) -> list[Slice]:
        """Empty slices, which only say where reading stands."""
        return [self._slice(p, offsets[p], offsets[p], []) for p in self._in_order(offsets)]

    def seek(self, offsets: Offsets) -> None:
        self._reader.seek({partition: offsets[partition] for partition in self._in_order(offsets)})

    def take(self, limit: int) -> InputBatch:
        self._refresh_watermarks()
        starts = self._reader.positions()
        self._health.note_input(starts, self.marks.backlog(starts))
        taken = self._reader.take(self.marks.ends, limit)
        ends = self._reader.positions()
        for partition, records in taken.items():
            self._truncation.follow(partition, records)
        slices = [self._slice(each, starts[each], ends[each], taken[each]) for each in taken]
        clock = 0.0 if self.backlog() else self.marks.time
        return InputBatch(slices, list(taken.values()), clock, self._limit_on_expiry(ends))

    def backlog(self) -> int:
        """The unread records that can be read now."""
        return self.marks.backlog(self._reader.positions())

    def report_lag(self, status: ProcessStatus) -> None:
        self._monitor.report_lag(self._reader.positions(), status)

    def _limit_on_expiry(self, positions: Offsets) -> float | None:
        """An open transaction or a stray timestamp can keep a label back while later records are
        taken. From then until reading has caught up, their times must not expire its document.
        """
        marks, reader = self.marks, self._reader
        blocked = any(end <= positions[p] < marks.highs[p] for p, end in marks.ends.items())
        self._out_of_order |= blocked or reader.saw_stray_time
        limit = self._complete_until if self._out_of_order else None
        if not self.backlog():
            self._out_of_order, reader.saw_stray_time = blocked, False
            if not blocked:
                self._complete_until, self._awaited = marks.time, marks
            # A busy producer always has some transaction open, but each one ends soon.
            elif not self._awaited.lag(positions).total():
                self._complete_until, self._awaited = self._awaited.time, marks
        return limit

    def _refresh_watermarks(self) -> None:
        marks, positions = self._monitor.current(), self._reader.positions()
        if marks.topic_ids != self.marks.topic_ids:
            raise BrokerError("An input topic was deleted and created again.")
        self.marks = marks
        if added := sorted(marks.ends.keys() - positions.keys()):
            log.info("Now also reading %s.", ", ".join(map(str, added)))
            self.seek(positions | dict.fromkeys(added, 0))

    def _in_order(self, offsets: Offsets) -> list[Partition]:
        """Documents first, so that one comes before a label of the same millisecond."""
        return sorted(offsets, key=lambda each: (each.topic == self._labels_topic, each))

    def _slice(
        self, source: Partition, start: int, end: int, records: Sequence[KafkaRecord]
    ) -> Slice:
        return Slice(
            source.topic,
            self.marks.topic_ids[source.topic],
            source.topic == self._labels_topic,
            source.partition,
            start,
            end,
            len(records),
            checksum(records),
            self._truncation.last_reads.get(source),
        )
