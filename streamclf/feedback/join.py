"""Turns documents and labels, as they come, into rows for the model to answer and learn.

The result depends on the records and their arrival times alone, not on how they were batched.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from streamclf.evaluation import Event
from streamclf.feedback.entries import EARLY, LABELLED, WAITING, Entry, Served
from streamclf.feedback.ledger import Ledger
from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document, Label, Labels, Rejected
from streamclf.settings import PipelineSettings

_LONGEST_STEP = 24 * 3600.0
"""Seconds that one record may be ahead of the clock, and be stamped with its own time."""


@dataclass(slots=True)
class Step:
    """Rows for one pass of the model, and what each of them is for."""

    rows: list[Document] = field(default_factory=list)
    corrections: dict[int, Labels] = field(default_factory=dict)
    """The labels that a row was learned with before."""
    answered: list[int] = field(default_factory=list)
    """The rows whose prediction is published."""
    scored: list[int] = field(default_factory=list)
    """The rows that bring a document's first label."""
    waiting: list[int] = field(default_factory=list)
    """The rows whose answer is stored until a label comes."""
    served_earlier: dict[int, Served | int] = field(default_factory=dict)
    """The answer that each late label judges, or the row of this step that gives it."""
    predicted: dict[int, Labels] = field(default_factory=dict)
    """The answers that labels say were served elsewhere."""
    delays: list[float] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    events: Counter[Event] = field(default_factory=Counter)


class ClassLimit:
    """Checks that labels keep the model within its maximum number of classes."""

    def __init__(self, classes: Iterable[str], most: int) -> None:
        self.classes, self._most = set(classes), most

    def fits(self, labels: Labels) -> bool:
        return self.classes.issuperset(labels) or len(self.classes.union(labels)) <= self._most


Refusal = Callable[[int, str, Labels], Rejected]
"""What becomes of labels with no room, given the record's index in its batch, and its id."""


class Join:
    """Matches the documents and labels of one batch with the stored entries, by id."""

    def __init__(
        self, ledger: Ledger, rules: PipelineSettings, room: ClassLimit, refuse: Refusal
    ) -> None:
        self._ledger, self._room, self._refuse = ledger, room, refuse
        self._serving = not rules.learn_only
        self._patience = rules.labels.assume_correct_after or math.inf
        self._clock = ledger.marks.clock
        self._tolerance = min(_LONGEST_STEP, ledger.retention / 10, self._patience / 10)
        self._step = Step()
        self._index = 0
        self._heard = False
        """Whether the present record labelled or corrected a document that came earlier."""

    def steps(self, batch: Batch) -> Iterator[Step]:
        """Yield steps. Commit the ledger before asking for the next.

        A batch is one step, unless the ledger asks for a commit, or an answer is to be assumed
        correct that the step has yet to give.
        """
        ledger, clock = self._ledger, self._clock
        ids = [each.id for each in batch.records if not isinstance(each, Rejected)]
        all_new = ledger.look_up(ids)
        for self._index, (record, time) in enumerate(
            zip(batch.records, batch.arrivals, strict=True)
        ):
            if isinstance(record, Rejected):
                self._step.rejected.append(record)
                continue
            if time > NO_TIME:
                before = clock.confirmed
                if leapt := clock.observe(record.id, time, self._tolerance, batch.complete_until):
                    ledger.renew(leapt, alive_at=before)
            if isinstance(record, Label):
                self._label(record)
            elif all_new:
                self._new(record, record.labels)
            else:
                self._document(record)
            if ledger.must_commit:
                yield from self._end_step()
            if self._heard:
                yield from self._assume_overdue_correct()
        if batch.clock > NO_TIME:
            before = clock.confirmed
            ledger.renew(clock.trust(batch.clock, batch.complete_until), alive_at=before)
        yield self._step

    def _end_step(self) -> Iterator[Step]:
        yield self._step
        self._step = Step()
        self._step.events["evictions"] += self._ledger.make_room()

    def _assume_overdue_correct(self) -> Iterator[Step]:
        """Silence is agreement only between people's labels: one in the wait, and one after it."""
        ledger, marks = self._ledger, self._ledger.marks
        previous, marks.last_label, self._heard = marks.last_label, ledger.next_number, False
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

    def _document(self, document: Document) -> None:
        known = self._ledger.get(document.id)
        if known is None:
            self._new(document, document.labels)
        elif known.kind == EARLY:
            # Someone labelled it after it was written, so that label outranks one that it carries.
            self._new(document, known.labels, known.predicted)
        elif known.text != document.text:
            self._replaced(known, document.text)
            self._new(document, document.labels)
        elif known.fields != document.fields:
            self._replaced(known, document.text)
            resent = document.labels is not None and document.labels == known.attached
            self._new(document, known.labels if resent else document.labels)
        else:
            self._repeated(document, known)

    def _repeated(self, document: Document, known: Entry) -> None:
        self._step.events["repeated_documents"] += 1
        if self._serving:
            unlabelled = Document(document.id, document.text, None, document.fields)
            self._step.answered.append(self._row(unlabelled))
        if document.labels is not None and document.labels != known.attached:
            self._relabel(known, document.labels, attached=document.labels)

    def _replaced(self, known: Entry, text: str) -> None:
        self._step.events["replaced_documents"] += 1
        self._step.events["reused_ids"] += _unrelated(known.text or "", text)

    def _label(self, label: Label) -> None:
        known = self._ledger.get(label.id)
        if known is not None and known.kind != EARLY and label.text in (None, known.text):
            self._relabel(known, label.labels, known.attached, label.predicted)
        elif label.text is not None:
            self._direct(label, label.text, known)
        elif known is not None and known.labels == label.labels:
            self._step.events["repeated_labels"] += 1
        elif self._fits(label.id, label.labels):
            self._step.events["corrections"] += known is not None
            early = Entry(EARLY, label.id, None, labels=label.labels, predicted=label.predicted)
            self._ledger.put(early)

    def _new(
        self, document: Document, labels: Labels | None, predicted: Labels | None = None
    ) -> None:
        """A document that has not been seen: answer it, then learn it or let it wait."""
        step, id, text, fields = self._step, document.id, document.text, document.fields
        if labels is not None and self._admit(id, labels):
            self._ledger.put(Entry(LABELLED, id, text, fields, labels, document.labels))
            row = len(step.rows)
            step.rows.append(
                document if labels is document.labels else Document(id, text, labels, fields)
            )
            step.scored.append(row)
            if self._serving:
                step.answered.append(row)
            elif predicted is not None:
                step.predicted[row] = predicted
        elif self._serving:
            row = self._row(Document(id, text, None, fields))
            step.answered.append(row)
            step.waiting.append(row)
            self._ledger.put(Entry(WAITING, id, text, fields, served=row))
        else:
            self._ledger.put(Entry(WAITING, id, text, fields))

    def _direct(self, label: Label, text: str, known: Entry | None) -> None:
        """A label with a text that has not been seen. Nothing was served for it here."""
        if self._admit(label.id, label.labels):
            self._step.events["direct_labels"] += 1
            if known is not None and known.kind != EARLY:
                self._replaced(known, text)
            entry = Entry(LABELLED, label.id, text, label.fields, label.labels)
            self._score(self._learn(entry), None, label.predicted)

    def _relabel(
        self,
        known: Entry,
        labels: Labels,
        attached: Labels | None,
        predicted: Labels | None = None,
    ) -> None:
        """Labels for a document that has been seen: its first, a repeat or a correction."""
        step = self._step
        if labels == known.labels:
            step.events["repeated_labels"] += 1
            if attached != known.attached:
                self._ledger.put_again(replace(known, attached=attached))
        elif self._admit(known.id, labels):
            self._heard = True
            row = self._learn(Entry(LABELLED, known.id, known.text, known.fields, labels, attached))
            if known.labels is None:
                step.delays.append(self._clock.now - known.first_arrival)
                self._score(row, known.served, predicted)
            else:
                step.events["corrections"] += 1
                if not self._ledger.inherited(known):
                    step.corrections[row] = known.labels

    def _assume_correct(self, entry: Entry) -> None:
        labels = entry.served.chosen if isinstance(entry.served, Served) else None
        if labels is not None and self._room.fits(labels):
            self._room.classes.update(labels)
            self._step.events["assumed_correct"] += 1
            row = self._learn(Entry(LABELLED, entry.id, entry.text, entry.fields, labels))
            self._score(row, entry.served, None)

    def _learn(self, entry: Entry) -> int:
        self._ledger.put(entry)
        return self._row(Document(entry.id, entry.text or "", entry.labels, entry.fields))

    def _score(self, row: int, served: Served | int | None, predicted: Labels | None) -> None:
        if served is not None:
            self._step.scored.append(row)
            self._step.served_earlier[row] = served
        elif not self._serving:
            self._step.scored.append(row)
            if predicted is not None:
                self._step.predicted[row] = predicted

    def _row(self, document: Document) -> int:
        self._step.rows.append(document)
        return len(self._step.rows) - 1

    def _admit(self, id: str, labels: Labels) -> bool:
        """Take up room for labels that are about to be learned, or refuse them."""
        if self._room.classes.issuperset(labels):
            return True
        if fits := self._fits(id, labels):
            self._room.classes.update(labels)
        return fits

    def _fits(self, id: str, labels: Labels) -> bool:
        """Refuse labels that have no room. An early label takes none: it may never be learned."""
        if not (fits := self._room.fits(labels)):
            self._step.rejected.append(self._refuse(self._index, id, labels))
        return fits


def _unrelated(text: str, other: str) -> bool:
    """Whether two texts are different documents, and not one and its edit.

    They are if under half of the shorter one's runs of five characters are in the other, judging by
    their openings.
    """
    fewer, more = sorted(map(_shingles, (text, other)), key=len)
    return 2 * len(fewer & more) < len(fewer)


def _shingles(text: str) -> set[str]:
    opening = text[:300].lower()
    return {opening[start : start + 5] for start in range(max(len(opening) - 4, 1))}
