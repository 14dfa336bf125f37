"""Turns documents and labels, as they come, into rows for the model to answer and learn.

The result depends on the records and their arrival times alone, not on how they were batched.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from msgspec.structs import replace

from streamclf.evaluation import Event
from streamclf.feedback.classes import AllowedClasses, ClassLimit
from streamclf.feedback.edits import apply_edit
from streamclf.feedback.entries import ASSUMED, EARLY, LABELLED, Entry, Labelling, Served
from streamclf.feedback.labellers import automatic
from streamclf.feedback.ledger import Ledger
from streamclf.feedback.similarity import unrelated
from streamclf.feedback.step import Step
from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document, Edit, Label, Labels, Reason, Rejected
from streamclf.settings import PipelineSettings

_LONGEST_STEP = 24 * 3600.0
"""Seconds that one record may be ahead of the clock, and be stamped with its own time."""


Refuse = Callable[[int, Reason, str], Rejected]
"""What becomes of a label that is not taken, given its record's index, a reason and a cause."""


@dataclass(frozen=True, slots=True)
class Host:
    """What the join needs from the loop that runs it."""

    classes: Callable[[], ClassLimit]
    """The classes of the present model."""
    refuse: Refuse
    rebuilds: Literal["beside", "between"] | None = None
    """Whether a rebuild runs beside the stream, as in a service, or between two records."""
    base_classes: Callable[[], Mapping[str, int]] = dict
    default_time: float = NO_TIME
    """When a label counts as given if nothing says. With `NO_TIME`, the stream's present time."""


class Join:
    """Matches the documents and labels of one batch with the stored entries, by id."""

    def __init__(self, ledger: Ledger, rules: PipelineSettings, host: Host) -> None:
        self._ledger, self._host, self._room = ledger, host, host.classes()
        self._marks, self._clock = ledger.marks, ledger.marks.clock
        self._serving = not rules.learn_only
        self._allowed = AllowedClasses(rules.classes, ledger.present_names)
        self._is_automatic = automatic(rules.labels.automatic_labellers)
        self._patience = rules.labels.assume_correct_after or math.inf
        self._tolerance = min(_LONGEST_STEP, ledger.limits.retention / 10, self._patience / 10)
        self._step = Step()
        self._index, self._arrival = 0, NO_TIME
        self._heard = False
        """Whether the present record labelled or corrected a document that came earlier."""
        self._unlearned = False
        """Whether its label was stored, but has no room in the model before a rebuild."""

    def steps(self, batch: Batch) -> Iterator[Step]:
        """Yield steps. Commit the ledger before asking for the next.

        A batch is one step, unless the ledger asks for a commit, an edit or a rebuild comes, or an
        answer is to be assumed correct that the step has yet to give.
        """
        ledger = self._ledger
        ids = [each.id for each in batch.records if isinstance(each, (Document, Label))]
        all_new = ledger.look_up(ids)
        if not (all_new and self._take_as_examples(batch)):
            yield from self._one_by_one(batch, all_new)
        if batch.clock > NO_TIME:
            before = self._clock.confirmed
            ledger.renew(self._clock.trust(batch.clock, batch.complete_until), alive_at=before)
            yield from self._rebuild_before(None)
        yield self._step

    def _take_as_examples(self, batch: Batch) -> bool:
        """Take new documents at one go, if all are labelled and nothing can come between two."""
        marks, times = self._marks, batch.arrivals
        documents = [each for each in batch.records if type(each) is Document]
        label_sets = Counter([each.labels for each in documents])
        names = tuple({name for labels in label_sets for name in labels or ()})
        if not documents or len(documents) < len(times) or None in label_sets:
            return False
        if marks.schedule.due or marks.schedule.plan or marks.renamed:
            return False
        if not self._room.fits(names) or self._allowed.unlisted(names):
            return False
        clock = copy(self._clock)
        if max(times) <= NO_TIME:
            stamps, times = [clock.now] * len(times), [self._now()] * len(times)
        elif min(times) > NO_TIME:
            ids = [each.id for each in documents]
            stamps = clock.observe_until_leap(ids, times, self._tolerance, batch.complete_until)
        else:
            return False
        if self._host.rebuilds != "beside":
            times = [each.time or time for each, time in zip(documents, times, strict=True)]
        if len(stamps) < len(times) or not self._ledger.put_examples(documents, times, stamps):
            return False
        for labels, count in label_sets.items():
            self._room.add(labels or (), count)
        self._clock = marks.clock = clock
        self._step = Step.of_examples(documents, self._serving)
        return True

    def _one_by_one(self, batch: Batch, all_new: bool) -> Iterator[Step]:
        ledger, clock, schedule = self._ledger, self._clock, self._marks.schedule
        for self._index, (record, self._arrival) in enumerate(
            zip(batch.records, batch.arrivals, strict=True)
        ):
            if isinstance(record, Rejected):
                self._step.rejected.append(record)
                continue
            if (time := self._arrival) > NO_TIME:
                before = clock.confirmed
                if leapt := clock.observe(record.id, time, self._tolerance, batch.complete_until):
                    ledger.renew(leapt, alive_at=before)
            if schedule.due or schedule.plan:
                yield from self._rebuild_before(record)
            if isinstance(record, Label):
                self._label(record)
            elif isinstance(record, Edit):
                yield from self._end_step()
                self._edit(record)
            elif all_new:
                self._new(record, self._labelling(record))
            else:
                self._document(record)
            if self._unlearned:
                yield from self._end_step("now")
            if ledger.must_commit:
                yield from self._end_step()
            if self._heard:
                yield from self._assume_overdue_correct()

    def _end_step(self, rebuild: Literal["start", "finish", "now"] | None = None) -> Iterator[Step]:
        self._step.rebuild = rebuild
        yield self._step
        self._step, self._unlearned = Step(), False
        self._step.events["evictions"] += self._ledger.make_room()
        if rebuild:
            self._room = self._host.classes()

    def _rebuild_before(self, record: Document | Label | Edit | None) -> Iterator[Step]:
        """Start or finish a rebuild, if this is the point for it. None is an idle moment."""
        marks, schedule, mode = self._marks, self._marks.schedule, self._host.rebuilds
        labels = record.labels if isinstance(record, Document | Label) else None
        if not (schedule.due or schedule.plan):
            return
        if mode and labels and not self._room.fits(self._ledger.present_names(labels)):
            yield from self._end_step("now")  # It may free a class's place.
        elif mode == "beside":
            if schedule.plan and self._clock.confirmed >= schedule.plan.takeover:
                yield from self._end_step("finish")
            if schedule.due and not schedule.plan:
                yield from self._end_step("start")
        elif mode == "between" and isinstance(record, Document) and schedule.afford(marks.end):
            yield from self._end_step("now")

    def _assume_overdue_correct(self) -> Iterator[Step]:
        """Silence is agreement only between people's labels: one in the wait, and one after it."""
        ledger, marks = self._ledger, self._marks
        previous, marks.last_label, self._heard = marks.last_label, marks.end, False
        if self._patience == math.inf:
            return
        until = self._clock.confirmed - self._patience
        if ledger.holds_uncommitted(until):
            yield from self._end_step()
        for entry in ledger.overdue(until):
            if entry.number < previous:
                self._assume_correct(entry)
            else:
                self._step.events["not_assumed"] += 1
            if ledger.must_commit:
                yield from self._end_step()

    def _edit(self, edit: Edit) -> None:
        base, events = self._host.base_classes(), self._step.events
        known = self._ledger.get(edit.id) if self._is_automatic(edit.sent_by) else None
        if known and known.history and not self._is_automatic(known.history[-1].by):
            events["overruled_labels"] += 1
            return
        result = apply_edit(edit, self._ledger, self._room.examples, base)
        self._step.edits.append((edit, result))
        if edit.dry_run:
            return
        if result.refusal:
            events["refused_edits"] += 1
        elif edit.action in ("undo", "forget"):
            event: Event = "retracted_labels" if edit.action == "undo" else "forgotten_documents"
            events[event] += result.examples + result.documents

    def _document(self, document: Document) -> None:
        known, own = self._ledger.get(document.id), self._labelling(document)
        if known is None:
            self._new(document, own)
        elif known.kind == EARLY:
            # Someone labelled it after it was written, so that label outranks one that it carries.
            if own and self._is_overruled(known.history[-1], own):
                self._new(document, own, known)
            else:
                self._new(document, known.history[-1], known, known.history[:-1])
        elif known.text != document.text:
            self._replaced(known, document.text)
            self._new(document, own, known)
        elif known.fields != document.fields:
            self._replaced(known, document.text)
            resent = known.history and own and document.labels == known.attached
            self._new(document, known.history[-1] if resent else own, known)
        else:
            self._repeated(document, own, known)

    def _repeated(self, document: Document, own: Labelling | None, known: Entry) -> None:
        self._step.events["repeated_documents"] += 1
        if self._serving:
            unlabelled = Document(document.id, document.text, None, document.fields)
            self._answer(self._row(unlabelled))
        if own is None:
            return
        if document.labels != known.attached or (own.labels == known.labels and self._lacks(known)):
            self._relabel(known, own, attached=document.labels)

    def _replaced(self, known: Entry, text: str) -> None:
        self._step.events["replaced_documents"] += 1
        self._step.events["reused_ids"] += unrelated(known.text or "", text)

    def _label(self, label: Label) -> None:
        known, labelling = self._ledger.get(label.id), self._labelling(label)
        assert labelling is not None
        if known is not None and known.kind != EARLY and label.text in (None, known.text):
            self._relabel(known, labelling, known.attached, label.predicted)
        elif label.text is not None:
            self._direct(label, label.text, labelling, known)
        elif known is not None and self._adds_nothing(known, labelling, None):
            return
        elif self._admits(label.id, labelling.labels):
            self._step.events["corrections"] += known is not None
            history = known.history_with(labelling) if known else (labelling,)
            self._ledger.put(Entry(label.id, None, (), history, predicted=label.predicted), known)

    def _new(
        self,
        document: Document,
        labelling: Labelling | None,
        known: Entry | None = None,
        earlier: tuple[Labelling, ...] = (),
    ) -> None:
        """A document that has not been seen: answer it, then learn it or let it wait."""
        step, id, text, fields = self._step, document.id, document.text, document.fields
        if labelling is not None and self._admits(id, labelling.labels):
            history = (*earlier, labelling)
            if known is not None:
                history = tuple(replace(each, number=self._marks.end) for each in history)
            row = self._learn(Entry(id, text, fields, history, document.labels), known)
            step.scored.append(row)
            if self._serving:
                self._answer(row)
            elif known is not None and known.predicted is not None:
                step.predicted[row] = self._ledger.present_names(known.predicted)
        elif self._serving:
            row = self._row(Document(id, text, None, fields))
            self._answer(row)
            step.waiting.append(row)
            self._ledger.put(Entry(id, text, fields, served=row), known)
        else:
            self._ledger.put(Entry(id, text, fields), known)

    def _direct(self, label: Label, text: str, labelling: Labelling, known: Entry | None) -> None:
        """A label with a text that has not been seen. Nothing was served for it here."""
        if self._admits(label.id, labelling.labels):
            self._step.events["direct_labels"] += 1
            if known is not None and known.kind != EARLY:
                self._replaced(known, text)
            row = self._learn(Entry(label.id, text, label.fields, (labelling,)), known)
            self._score(row, None, label.predicted)

    def _relabel(
        self,
        known: Entry,
        labelling: Labelling,
        attached: Labels | None,
        predicted: Labels | None = None,
    ) -> None:
        """Labels for a document that has been seen: its first, a repeat or a correction."""
        step, marks, labels = self._step, self._marks, labelling.labels
        if known.history and self._adds_nothing(known, labelling, attached):
            return
        rebuilt = self._host.rebuilds and known.history and known.place >= marks.inherited
        freed = self._room.emptied_by(known.labels or (), labels) if rebuilt else 0
        if not self._admits(known.id, labels, freed):
            return
        self._heard = True
        entry = replace(
            known, history=known.history_with(labelling), attached=attached, served=None
        )
        if known.labels is None:
            step.delays.append(self._clock.now - known.arrival)
            self._score(self._learn(entry, known), known.served, predicted)
            return
        step.events["corrections"] += labels != known.labels
        if rebuilt:
            marks.schedule.corrected()
            marks.schedule.due |= freed > 0
        if self._room.fits(labels):
            adopted = known.history[-1].number < marks.adopted
            self._learn(entry, known, None if adopted else known.labels)
        else:
            self._ledger.put(entry, known)
            self._unlearned = True

    def _adds_nothing(self, known: Entry, labelling: Labelling, attached: Labels | None) -> bool:
        """Deal with a label that is overruled or repeats the last one. Returns whether it is."""
        last, history = known.history[-1], known.history
        if labelling.labels != last.labels:
            if overruled := self._is_overruled(labelling, last):
                self._step.events["overruled_labels"] += 1
            return overruled
        if self._lacks(known):
            return False
        self._step.events["repeated_labels"] += 1
        # A person who confirms a label is recorded, so that it outlasts an undo of the other's.
        by = labelling.by
        if (by is not None or self._is_automatic(last.by)) and not self._is_automatic(by):
            agreeing = takewhile(lambda each: each.labels == last.labels, reversed(history))
            if all(each.by != by for each in agreeing):
                history = known.history_with(replace(labelling, number=last.number))
        if (history, attached) != (known.history, known.attached):
            self._ledger.put(replace(known, history=history, attached=attached), known)
        return True

    def _is_overruled(self, labelling: Labelling, by: Labelling) -> bool:
        return self._is_automatic(labelling.by) and not self._is_automatic(by.by)

    def _lacks(self, known: Entry) -> bool:
        """Whether the model was adopted after this label, and may never have learned it."""
        marks = self._marks
        return known.kind == LABELLED and marks.lacking <= known.history[-1].number < marks.adopted

    def _assume_correct(self, entry: Entry) -> None:
        if not isinstance(entry.served, Served) or entry.served.chosen is None:
            return
        labels = self._ledger.present_names(entry.served.chosen)
        # The class may have been retired since the answer was given.
        gone = self._marks.schedule.generation and not self._room.examples.keys() >= set(labels)
        if self._room.fits(labels) and not (gone or self._allowed.unlisted(labels)):
            self._step.events["assumed_correct"] += 1
            history = (Labelling(labels, ASSUMED, self._now(), self._marks.end),)
            row = self._learn(replace(entry, history=history, served=None), entry)
            self._score(row, entry.served, None)

    def _labelling(self, record: Document | Label) -> Labelling | None:
        if (labels := record.labels) is None:
            return None
        if self._marks.renamed:
            labels = self._ledger.present_names(labels)
        # In a service, a document's own time says when it was written, not when it was labelled.
        live = self._host.rebuilds == "beside" and isinstance(record, Document)
        time = (None if live else record.time) or self._now()
        return Labelling(labels, record.labelled_by, time, self._marks.end)

    def _now(self) -> float:
        if self._arrival > NO_TIME:
            return self._arrival
        return self._host.default_time or self._clock.now - (self._clock.skew or 0)

    def _learn(self, entry: Entry, known: Entry | None, corrects: Labels | None = None) -> int:
        """Store an example, and make a row of it for the model."""
        step, labelling = self._step, entry.history[-1]
        entry.taught_at, entry.corrects = self._marks.end, corrects
        self._ledger.put(entry, known)
        self._room.add(labelling.labels)
        row = len(step.rows)
        step.rows.append(Document(entry.id, entry.text or "", labelling.labels, entry.fields))
        if labelling.by not in (None, ASSUMED):
            step.labellers[row] = labelling.by
        if corrects is not None:
            self._room.subtract(corrects)
            step.corrections[row] = corrects
        return row

    def _score(self, row: int, served: Served | int | None, predicted: Labels | None) -> None:
        if isinstance(served, Served) and served.chosen and self._marks.renamed:
            served = replace(served, chosen=self._ledger.present_names(served.chosen))
        if served is not None:
            self._step.scored.append(row)
            self._step.served_earlier[row] = served
        elif not self._serving:
            self._step.scored.append(row)
            if predicted is not None:
                self._step.predicted[row] = self._ledger.present_names(predicted)

    def _answer(self, row: int) -> None:
        self._step.answered.append(row)
        self._step.indices.append(self._index)

    def _row(self, document: Document) -> int:
        self._step.rows.append(document)
        return len(self._step.rows) - 1

    def _admits(self, id: str, labels: Labels, freed: int = 0) -> bool:
        """Refuse labels that are not allowed, or that have no room."""
        if refusal := self._allowed.refusal(id, labels) or self._room.refusal(id, labels, freed):
            self._step.rejected.append(self._host.refuse(self._index, *refusal))
        return not refusal
