"""Takes a batch's records in order: moves the clock, matches each, and divides them into steps.

The result depends on the records and their arrival times alone, not on how they were batched.
"""

import math
from collections.abc import Iterator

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
        self._ledger, self._host = ledger, host
        self._matcher = Matcher(ledger, rules, host)
        self._patience = rules.labels.assume_correct_after or math.inf
        self._tolerance = min(_LONGEST_STEP, ledger.limits.retention / 10, self._patience / 10)

    def steps(self, batch: Batch) -> Iterator[Step]:
        """Yield steps. Commit the ledger before asking for the next.

        A batch is one step, unless the ledger asks for a commit, an edit or a rebuild comes, or an
        answer is to be assumed correct that the step has yet to give.
        """
        ledger, matcher = self._ledger, self._matcher
        clock, schedule = ledger.clock, ledger.schedule
        matcher.envelopes = batch.envelopes
        ledger.look_up([each.id for each in batch.records if isinstance(each, _MATCHED)])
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
        if batch.clock > NO_TIME:
            before = clock.confirmed
            ledger.renew(clock.trust(batch.clock, batch.complete_until), alive_at=before)
        yield matcher.step

    def _end_step(self, rebuild: bool = False) -> Iterator[Step]:
        matcher = self._matcher
        matcher.step.rebuild = rebuild
        yield matcher.step
        matcher.step = Step()
        matcher.step.events["evictions"] += self._ledger.make_room()
        if rebuild:
            matcher.room, matcher.admitted = self._host.classes(), set()

    def _needs_rebuilt_model(self, record: Document | Label | Edit) -> bool:
        """Whether the record has to wait for a rebuild that is due."""
        ledger, mode = self._ledger, self._host.rebuilds
        labels = None if isinstance(record, Edit) else record.labels
        if mode and labels and not self._matcher.room.fits(ledger.classes.present_names(labels)):
            return True  # The rebuild may free a class's place.
        may_pause = mode == "between" and isinstance(record, Document)
        return may_pause and ledger.schedule.within_rebuild_budget(ledger.cursors.end)

    def _assume_overdue_correct(self) -> Iterator[Step]:
        """Assume an answer correct only if people's labels came during and after its timeout."""
        ledger = self._ledger
        previous = ledger.note_label()
        if self._patience == math.inf:
            return
        until = ledger.clock.confirmed - self._patience
        if ledger.holds_uncommitted(until):
            yield from self._end_step()
        for entry in ledger.overdue(until):
            if entry.sequence < previous:
                self._matcher.assume_correct(entry)
            else:
                self._matcher.step.events["not_assumed"] += 1
            if ledger.must_commit:
                yield from self._end_step()
