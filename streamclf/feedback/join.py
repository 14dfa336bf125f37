"""Turns documents and labels, as they come, into rows for the model to answer and learn.

The result depends on the records and their arrival times alone, not on how they were batched.
"""

import math
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from streamclf.evaluation import Event
from streamclf.feedback.entries import EARLY, LABELLED, WAITING, Entry, Served
from streamclf.feedback.ledger import Ledger
from streamclf.ports import Batch
from streamclf.records import Document, Label, Labels, Record, Rejected
from streamclf.rules import Rules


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
    to_keep: dict[int, Served] = field(default_factory=dict)
    """Blanks for the answers of the rows that go on to wait for a label."""
    served_earlier: dict[int, Served] = field(default_factory=dict)
    """The answers that late labels judge."""
    predicted: dict[int, Labels] = field(default_factory=dict)
    """The answers that labels say were served elsewhere."""
    delays: list[float] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    events: Counter[Event] = field(default_factory=Counter)


class ClassRoom:
    """Lets labels in for as long as the model has room for their classes."""

    def __init__(self, classes: Iterable[str], most: int) -> None:
        self.classes, self._most = set(classes), most

    def fits(self, labels: Labels) -> bool:
        return self.classes.issuperset(labels) or len(self.classes.union(labels)) <= self._most


Refusal = Callable[[int, str, Labels], Rejected]
"""What becomes of labels with no room, given the record's index in its batch, and its id."""


class Join:
    """The join of one batch."""

    def __init__(self, ledger: Ledger, rules: Rules, room: ClassRoom, refuse: Refusal) -> None:
        self._ledger, self._room, self._refuse = ledger, room, refuse
        self._serving = not rules.learn_only
        self._patience = rules.labels.assume_correct_after or math.inf
        self._step = Step()
        self._index = 0

    def steps(self, batch: Batch) -> Iterator[Step]:
        """Yield steps. Before the next is asked for, fill in the blanks and commit the ledger.

        A batch is one step, unless answers are assumed correct: then a step must end before one of
        its own answers falls due, since those are not known yet.
        """
        marks, count = self._ledger.marks, len(batch.records)
        times = np.array([*batch.arrivals, batch.clock]) + (marks.skew or 0.0)
        arrivals = np.maximum.accumulate(times.clip(marks.now)).tolist()
        start, horizon, clock = 0, -math.inf, arrivals[-1]
        while horizon <= clock:
            horizon = arrivals[start] + self._patience
            overdue, more_due = self._ledger.fetch_overdue(self._patience, min(horizon, clock))
            horizon = min(horizon, more_due)
            stop = bisect_left(arrivals, horizon, start, count)
            self._step = Step()
            self._walk(batch.records, arrivals, range(start, stop), deque(overdue))
            if horizon > clock:
                marks.now = clock
            yield self._step
            start = stop

    def _walk(
        self, records: Sequence[Record], arrivals: list[float], span: range, overdue: deque[Entry]
    ) -> None:
        taken, marks = records[span.start : span.stop], self._ledger.marks
        all_new = self._ledger.fetch([each.id for each in taken if not isinstance(each, Rejected)])
        if all_new and not overdue and self._examples(taken, arrivals[span.start : span.stop]):
            return
        for index, record in zip(span, taken, strict=True):
            while overdue and overdue[0].arrival + self._patience <= arrivals[index]:
                self._assume_correct(overdue.popleft())
            self._index, marks.now = index, arrivals[index]
            if isinstance(record, Document):
                self._document(record)
            elif isinstance(record, Label):
                self._label(record)
            else:
                self._step.rejected.append(record)
        for entry in overdue:
            self._assume_correct(entry)

    def _examples(self, records: Sequence[Record], arrivals: list[float]) -> bool:
        """Take new records at one go, if all are labelled documents, as in most of an archive."""
        documents = [each for each in records if type(each) is Document and each.labels]
        classes = tuple({name for each in documents for name in each.labels or ()})
        if len(documents) < len(records) or not self._room.fits(classes):
            return False
        self._room.classes.update(classes)
        rows = list(range(len(documents)))
        self._step = Step(documents, answered=rows if self._serving else [], scored=rows)
        entries = [
            Entry(LABELLED, each.id, each.text, each.fields, each.labels, each.labels)
            for each in documents
        ]
        self._ledger.put_new(entries, arrivals)
        return True

    def _document(self, document: Document) -> None:
        known = self._ledger.get(document.id)
        if known is None:
            self._new(document, document.labels)
        elif known.kind == EARLY:
            # Someone labelled it after it was written, so that label outranks one that it carries.
            self._new(document, known.labels, known.predicted)
        elif known.text != document.text:
            self._step.events["replaced_documents"] += 1
            self._new(document, document.labels)
        else:
            self._step.events["repeated_documents"] += 1
            if self._serving:
                unlabelled = Document(document.id, document.text, None, document.fields)
                self._step.answered.append(self._row(unlabelled))
            if document.labels is not None and document.labels != known.attached:
                self._relabel(known, document.labels, attached=document.labels)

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
            step.to_keep[row] = Served()
            self._ledger.put(Entry(WAITING, id, text, fields, served=step.to_keep[row]))
        else:
            self._ledger.put(Entry(WAITING, id, text, fields))

    def _direct(self, label: Label, text: str, known: Entry | None) -> None:
        """A label with a text that has not been seen. Nothing was served for it here."""
        if self._admit(label.id, label.labels):
            self._step.events["direct_labels"] += 1
            self._step.events["replaced_documents"] += known is not None and known.kind != EARLY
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
        step, marks = self._step, self._ledger.marks
        if labels == known.labels:
            step.events["repeated_labels"] += 1
        elif self._admit(known.id, labels):
            row = self._learn(Entry(LABELLED, known.id, known.text, known.fields, labels, attached))
            if known.labels is None:
                step.delays.append(marks.now - known.arrival)
                self._score(row, known.served, predicted)
            else:
                step.events["corrections"] += 1
                if known.number >= marks.adopted:
                    step.corrections[row] = known.labels

    def _assume_correct(self, entry: Entry) -> None:
        marks = self._ledger.marks
        marks.now = max(marks.now, entry.arrival + self._patience)
        labels = entry.served.chosen if entry.served else None
        if labels is not None and self._ledger.get(entry.id) is entry and self._room.fits(labels):
            self._room.classes.update(labels)
            self._step.events["assumed_correct"] += 1
            row = self._learn(Entry(LABELLED, entry.id, entry.text, entry.fields, labels))
            self._score(row, entry.served, None)

    def _learn(self, entry: Entry) -> int:
        self._ledger.put(entry)
        return self._row(Document(entry.id, entry.text or "", entry.labels, entry.fields))

    def _score(self, row: int, served: Served | None, predicted: Labels | None) -> None:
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
