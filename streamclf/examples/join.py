"""Takes a batch's records in order: moves the clock, matches each, and divides them into steps.

The result depends on the records and their arrival times alone, not on how they were batched.
"""

import math
from collections.abc import Iterator
from copy import copy
from typing import cast

from streamclf.examples.host import Host
from streamclf.examples.ledger import Ledger
from streamclf.examples.matching import Matcher
from streamclf.examples.step import Step
from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document, Edit, Label, Rejected
from streamclf.settings import PipelineSettings

_MATCHED = Document, Label
_LONGEST_STEP = 24 * 3600.0
"""Seconds that one record may be ahead of the clock, and be stamped with its own time."""


class Join:
    """Turns the documents and labels of one batch into rows for the model to answer and learn."""

    def __init__(self, ledger: Ledger, rules: PipelineSettings, host: Host) -> None:
        self._ledger, self._marks, self._host = ledger, ledger.marks, host
        self._matcher = Matcher(ledger, rules, host)
        self._patience = rules.labels.assume_correct_after or math.inf
        self._tolerance = min(_LONGEST_STEP, ledger.limits.retention / 10, self._patience / 10)

    def steps(self, batch: Batch) -> Iterator[Step]:
        """Yield steps. Commit the ledger before asking for the next.

        A batch is one step, unless the ledger asks for a commit, an edit or a rebuild comes, or an
        answer is to be assumed correct that the step has yet to give.
        """
        ledger, records = self._ledger, batch.records
        all_new = ledger.look_up([each.id for each in records if isinstance(each, _MATCHED)])
        if not (all_new and self._take_as_examples(batch)):
            yield from self._one_by_one(batch)
        if batch.clock > NO_TIME:
            clock, before = self._marks.clock, self._marks.clock.confirmed
            ledger.renew(clock.trust(batch.clock, batch.complete_until), alive_at=before)
        yield self._matcher.step

    def _take_as_examples(self, batch: Batch) -> bool:
        """Take new documents at one go, if all are labelled and nothing can come between two."""
        marks, times, documents = self._marks, batch.arrivals, cast(list[Document], batch.records)
        if set(map(type, documents)) != {Document} or documents[0].labels is None:
            return False
        if marks.schedule.due or marks.schedule.plan:
            return False
        clock, count = copy(marks.clock), len(times)
        if max(times) <= NO_TIME:
            stamps, times = [clock.now] * count, [self._host.time_of(NO_TIME, clock)] * count
        elif min(times) > NO_TIME:
            ids = [each.id for each in documents]
            stamps = clock.observe_until_leap(ids, times, self._tolerance, batch.complete_until)
        else:
            return False
        if taken := len(stamps) == count and self._matcher.take_examples(documents, times, stamps):
            marks.clock = clock
        return taken

    def _one_by_one(self, batch: Batch) -> Iterator[Step]:
        ledger, matcher = self._ledger, self._matcher
        clock, schedule = self._marks.clock, self._marks.schedule
        for index, (record, time) in enumerate(zip(batch.records, batch.arrivals, strict=True)):
            if isinstance(record, Rejected):
                matcher.step.rejected.append(record)
                continue
            if time > NO_TIME:
                before = clock.confirmed
                if leapt := clock.observe(record.id, time, self._tolerance, batch.complete_until):
                    ledger.renew(leapt, alive_at=before)
            if (schedule.due or schedule.plan) and self._needs_rebuilt_model(record):
                yield from self._end_step(rebuild=True)
            if isinstance(record, Edit):
                yield from self._end_step()
            matcher.take(record, index, time)
            if matcher.unlearned:
                yield from self._end_step(rebuild=True)
            if ledger.must_commit:
                yield from self._end_step()
            if matcher.heard:
                yield from self._assume_overdue_correct()

    def _end_step(self, rebuild: bool = False) -> Iterator[Step]:
        matcher = self._matcher
        matcher.step.rebuild = rebuild
        yield matcher.step
        matcher.step = Step()
        matcher.step.events["evictions"] += self._ledger.make_room()
        if rebuild:
            matcher.room = self._host.classes()

    def _needs_rebuilt_model(self, record: Document | Label | Edit) -> bool:
        """Whether the record has to wait for a rebuild that is due."""
        marks, mode = self._marks, self._host.rebuilds
        labels = None if isinstance(record, Edit) else record.labels
        if mode and labels and not self._matcher.room.fits(self._ledger.present_names(labels)):
            return True  # The rebuild may free a class's place.
        is_document = isinstance(record, Document)
        return mode == "between" and is_document and marks.schedule.afford(marks.end)

    def _assume_overdue_correct(self) -> Iterator[Step]:
        """Silence is agreement only between people's labels: one in the wait, and one after it."""
        ledger, marks = self._ledger, self._marks
        previous, marks.last_label = marks.last_label, marks.end
        if self._patience == math.inf:
            return
        until = marks.clock.confirmed - self._patience
        if ledger.holds_uncommitted(until):
            yield from self._end_step()
        for entry in ledger.overdue(until):
            if entry.number < previous:
                self._matcher.assume_correct(entry)
            else:
                self._matcher.step.events["not_assumed"] += 1
            if ledger.must_commit:
                yield from self._end_step()
