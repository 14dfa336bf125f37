"""The documents and labels topics, cut into the slices of one batch after another."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from streamclf_connectors.kafka.epochs import TruncationCheck
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.journal import Entry, Slice, checksum
from streamclf_connectors.kafka.reader import Reader
from streamclf_connectors.kafka.survey import Lookout, Offsets
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)


class InputBatch(NamedTuple):
    slices: list[Slice]
    records: list[list[ConsumerRecord]]
    """Those of each slice."""
    clock: float
    """A time up to which all that can be read has been taken, or 0 in a backlog."""
    complete_until: float | None
    """Set if older records than these may be unread. None from before this time is."""


class Inputs:
    def __init__(
        self,
        reader: Reader,
        lookout: Lookout,
        truncation: TruncationCheck,
        labels_topic: str,
        last: Entry | None,
    ) -> None:
        self._reader = reader
        self._lookout = lookout
        self._truncation = truncation
        self._labels_topic = labels_topic
        self.survey = lookout.survey()
        self._awaited = self.survey
        """The survey whose high watermarks must be reached for `_complete_until` to move."""
        held = last.complete_until if last else None
        self._out_of_order = held is not None
        self._complete_until = held if held is not None else last.clock if last else 0.0

    def slices_at(self, offsets: Offsets) -> list[Slice]:
        """Empty slices, which only say where reading stands."""
        return [
            self._slice(each, offsets[each], offsets[each], []) for each in self._in_order(offsets)
        ]

    def seek(self, offsets: Offsets) -> None:
        self._reader.seek({partition: offsets[partition] for partition in self._in_order(offsets)})

    def take(self) -> InputBatch:
        self._follow_survey()
        starts = self._reader.positions()
        taken = self._reader.take(self.survey.ends)
        ends = self._reader.positions()
        for partition, records in taken.items():
            self._truncation.follow(partition, records)
        slices = [self._slice(each, starts[each], ends[each], taken[each]) for each in taken]
        clock = 0.0 if self.backlog() else self.survey.time
        return InputBatch(slices, list(taken.values()), clock, self._limit_on_expiry(ends))

    def backlog(self) -> int:
        """The unread records that can be read now."""
        ends = self.survey.ends
        return sum(max(ends.get(p, 0) - at, 0) for p, at in self._reader.positions().items())

    def show_lag(self, status: ProcessStatus) -> None:
        positions = self._reader.positions()
        status.lag(self.survey.lag(positions))
        status.blocked(self._lookout.blocked(positions))

    def _limit_on_expiry(self, positions: Offsets) -> float | None:
        """An open transaction or a stray timestamp can keep a label back while later records are
        taken. From then until reading has caught up, their times must not expire its document.
        """
        survey, reader = self.survey, self._reader
        blocked = any(
            end <= positions[each] < survey.high_watermarks[each]
            for each, end in survey.ends.items()
        )
        self._out_of_order |= blocked or reader.saw_stray_time
        limit = self._complete_until if self._out_of_order else None
        if not self.backlog():
            self._out_of_order, reader.saw_stray_time = blocked, False
            if not blocked:
                self._complete_until, self._awaited = survey.time, survey
            # A busy producer always has some transaction open, but each one ends soon.
            elif not self._awaited.lag(positions).total():
                self._complete_until, self._awaited = self._awaited.time, survey
        return limit

    def _follow_survey(self) -> None:
        survey, positions = self._lookout.survey(), self._reader.positions()
        if survey.topic_ids != self.survey.topic_ids:
            raise BrokerError("An input topic was deleted and created again.")
        self.survey = survey
        if added := sorted(survey.ends.keys() - positions.keys()):
            log.info("Now also reading %s.", ", ".join(f"{t}/{p}" for t, p in added))
            self.seek(positions | dict.fromkeys(added, 0))

    def _in_order(self, offsets: Offsets) -> list[TopicPartition]:
        """Documents first, so that one comes before a label of the same millisecond."""
        return sorted(offsets, key=lambda each: (each.topic == self._labels_topic, each.partition))

    def _slice(
        self, source: TopicPartition, start: int, end: int, records: Sequence[ConsumerRecord]
    ) -> Slice:
        return Slice(
            source.topic,
            self.survey.topic_ids[source.topic],
            source.topic == self._labels_topic,
            source.partition,
            start,
            end,
            len(records),
            checksum(records),
            self._truncation.last_reads.get(source),
        )
