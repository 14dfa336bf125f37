"""What a document, a label or an edit does, given the entry that is stored for its id."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from streamclf.evaluation import Event
from streamclf.examples.edits import apply_edit
from streamclf.examples.entries import ASSUMED, EARLY, LABELLED, Entry, Labelling, Served
from streamclf.examples.fingerprints import CORRECTION
from streamclf.examples.host import Host
from streamclf.examples.labellers import automatic
from streamclf.examples.ledger import Ledger
from streamclf.examples.similarity import unrelated
from streamclf.examples.step import FirstLabel, Step
from streamclf.examples.switching import request_rebuild
from streamclf.ports import NO_TIME
from streamclf.records import NOBODY, Document, Edit, Label, Labels, Shown
from streamclf.settings import PipelineSettings


class Matcher:
    """Puts entries in the ledger, and rows for the model in the present step."""

    def __init__(self, ledger: Ledger, rules: PipelineSettings, host: Host) -> None:
        self._ledger, self._cursors, self._host = ledger, ledger.cursors, host
        self._classes, self._schedule = ledger.classes, ledger.schedule
        self._clock, self._attend = ledger.clock, ledger.labellers.attend
        self._serving = not rules.learn_only
        self._is_automatic = automatic(rules.labels.automatic_labellers)
        self._index, self._came = 0, NO_TIME
        """The latest record's index, and when it came."""
        self._is_program = self._is_evidence = False
        """Of the latest label: whether a program gave it, and whether it may judge an answer."""
        self._in_group = False
        """Whether the latest record labels one of a group's typical documents: no fair sample."""
        self.step, self.room = Step(), host.classes()
        self.admitted: set[Labels] = set()
        """Labels that were learned since the last edit or rebuild, and so need no checking."""
        self.envelopes: Sequence[bytes] = ()
        """Those of the batch's records, if the source gives any."""
        self.heard = False
        """Whether the latest record labelled or corrected a document that came earlier."""
        self.unlearned = False
        """Whether the latest label was stored, but has no room in the model before a rebuild."""

    def take(self, record: Document | Label | Edit, index: int, arrival: float) -> None:
        """`index` is the record's place in its batch."""
        if arrival <= NO_TIME:
            arrival = self._host.default_time or self._clock.now - (self._clock.skew or 0)
        self._index, self._came = index, arrival
        self.heard = self.unlearned = self._in_group = False
        if isinstance(record, Document):
            self._document(record)
        elif isinstance(record, Label):
            self._label(record)
        else:
            self._edit(record)

    def assume_correct(self, entry: Entry) -> None:
        """Learn the served answer, unless it awaits a person's review, or a rule gave it."""
        served = entry.served
        if not isinstance(served, Served) or served.chosen is None or entry.judged:
            return
        if served.is_marked:
            self.step.events["unreviewed"] += 1
            return
        if served.rule:
            return
        labels = self._classes.present_names(served.chosen)
        # The class may have been retired since the answer was given.
        gone = self._schedule.generation and not self.room.examples.keys() >= set(labels)
        if self.room.fits(labels) and not (gone or self._classes.barred(labels)):
            self.step.events["assumed_correct"] += 1
            history = (Labelling(labels, ASSUMED, self._came, self._cursors.end),)
            self._score(self._learn(replace(entry, history=history), entry), entry, None)

    def _edit(self, edit: Edit) -> None:
        events = self.step.events
        known = self._ledger.get(edit.id) if self._is_automatic(edit.sent_by) else None
        if known and known.history and not self._is_automatic(known.history[-1].by):
            events["overruled_labels"] += 1
            return
        if edit.action == "rebuild":
            result = request_rebuild(edit, self._ledger, self._host)
        else:
            result = apply_edit(edit, self._ledger, self.room, self._host.base)
        self.step.edits.append((edit, result))
        self.admitted.clear()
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
        elif known.fields != document.fields or (
            known.metadata != document.metadata and not known.history
        ):
            self._replaced(known, document.text)
            resent = known.history and own and document.labels == known.attached
            self._new(document, known.history[-1] if resent else own, known)
        else:
            if (owner := _owner(document, known)) != known.owner:
                self._ledger.amend(known, known := replace(known, owner=owner))
            self._repeated(document, own, known)

    def _repeated(self, document: Document, own: Labelling | None, known: Entry) -> None:
        self.step.events["repeated_documents"] += 1
        if self._serving:
            self._answer(self._row(replace(document, labels=None)))
        if own is None:
            return
        if document.labels != known.attached or (own.labels == known.labels and self._lacks(known)):
            self._relabel(known, own, attached=document.labels)

    def _replaced(self, known: Entry, text: str) -> None:
        self.step.events["replaced_documents"] += 1
        self.step.events["reused_ids"] += unrelated(known.text or "", text)

    def _label(self, label: Label) -> None:
        known, labelling = self._ledger.get(label.id), self._labelling(label)
        assert labelling is not None
        self._in_group = label.shown is not None and label.shown.in_group
        if label.shown and not _is_as_shown(known, label.shown, labelling.labels):
            self.step.events["overruled_labels"] += 1
        elif known is not None and known.kind != EARLY and label.text in (None, known.text):
            if label.owner and not known.owner:
                self._ledger.amend(known, known := replace(known, owner=label.owner))
            self._relabel(known, labelling, known.attached, label.predicted)
        elif label.text is not None:
            self._direct(label, label.text, labelling, known)
        elif known is not None and self._adds_nothing(known, labelling, None):
            return
        elif self._admits(label.id, labelling.labels):
            self.step.events["corrections"] += known is not None
            history = known.history_with(labelling) if known else (labelling,)
            entry = Entry(label.id, None, (), history, predicted=label.predicted)
            entry.metadata, entry.owner = label.metadata, _owner(label, known)
            self._ledger.put(entry, known)

    def _new(
        self,
        document: Document,
        labelling: Labelling | None,
        known: Entry | None = None,
        earlier: tuple[Labelling, ...] = (),
    ) -> None:
        """A document that has not been seen: answer it, then learn it or let it wait."""
        step, id, text, fields = self.step, document.id, document.text, document.fields
        envelope = self.envelopes[self._index] if self.envelopes else b""
        entry = Entry(id, text, fields)
        entry.metadata, entry.owner = document.metadata, _owner(document, known)
        if labelling is not None and self._admits(id, labelling.labels):
            history = (*earlier, labelling)
            if known is not None:
                history = tuple(replace(each, sequence=self._cursors.end) for each in history)
            entry.history, entry.attached = history, document.labels
            row = self._learn(entry, known)
            self._judge(row)
            if self._serving:
                self._answer(row)
                if envelope:
                    step.first_labels.append(FirstLabel(id, labelling, envelope, row))
                if self._is_program:  # A person's label may yet come for this answer.
                    entry.served = row
                    step.waiting.append(row)
            elif known is not None and known.predicted is not None:
                step.predicted[row] = self._classes.present_names(known.predicted)
        elif self._serving:
            row = self._row(entry.to_document())
            self._answer(row)
            step.waiting.append(row)
            entry.served, entry.envelope = row, envelope
            self._ledger.put(entry, known)
        else:
            self._ledger.put(entry, known)

    def _direct(self, label: Label, text: str, labelling: Labelling, known: Entry | None) -> None:
        """A label with a text that has not been seen. Nothing was served for it here."""
        if self._admits(label.id, labelling.labels):
            self.step.events["direct_labels"] += 1
            if known is not None and known.kind != EARLY:
                self._replaced(known, text)
                if known.envelope and not unrelated(known.text or "", text):
                    self._end_review(known, labelling)
            entry = Entry(label.id, text, label.fields, (labelling,))
            entry.metadata = label.metadata or (known.metadata if known else ())
            entry.owner = _owner(label, known)
            self._score(self._learn(entry, known), Entry(label.id, text), label.predicted)

    def _relabel(
        self,
        known: Entry,
        labelling: Labelling,
        attached: Labels | None,
        predicted: Labels | None = None,
    ) -> None:
        """Labels for a document that has been seen: its first, a repeat or a correction."""
        step, cursors, labels = self.step, self._cursors, labelling.labels
        if known.history and self._adds_nothing(known, labelling, attached):
            return
        rebuilt = (
            self._host.rebuilds and known.history and known.training_order >= cursors.base_model_end
        )
        freed = self.room.emptied_by(known.labels or (), labels) if rebuilt else 0
        if not self._admits(known.id, labels, freed):
            return
        self.heard = True
        entry = replace(known, history=known.history_with(labelling), attached=attached)
        if known.labels is None:
            if entry.drop_envelope():
                self._end_review(known, labelling)
            step.delays.append(self._clock.now - known.arrival)
            self._score(self._learn(entry, known), known, predicted)
            return
        step.events["corrections"] += labels != known.labels
        if rebuilt:
            self._schedule.corrected()
            self._schedule.require(due=freed > 0)
        if self.room.fits(labels):
            adopted = known.history[-1].sequence < cursors.adoption_sequence
            row = self._learn(entry, known, None if adopted else known.labels)
            if self._is_first_by_a_person(labelling, known):
                self._score(row, known, predicted)
        else:
            self._ledger.put(entry, known)
            self.unlearned = True

    def _end_review(self, known: Entry, labelling: Labelling) -> None:
        """Hand back a waiting document's envelope, which no later entry has."""
        row = known.served if isinstance(known.served, int) else None
        self.step.first_labels.append(FirstLabel(known.id, labelling, known.envelope, row))

    def _adds_nothing(self, known: Entry, labelling: Labelling, attached: Labels | None) -> bool:
        """Deal with a label that is overruled or repeated. Returns False for any other."""
        last, history = known.history[-1], known.history
        if labelling.labels != last.labels:
            if overruled := self._is_overruled(labelling, last):
                self.step.events["overruled_labels"] += 1
            return overruled
        if self._lacks(known):
            return False
        self.step.events["repeated_labels"] += 1
        # A person who confirms a label is recorded, so that it outlasts an undo of the other's.
        by = labelling.by
        if (by is not None or self._is_automatic(last.by)) and not self._is_automatic(by):
            agreeing = takewhile(lambda each: each.labels == last.labels, reversed(history))
            if all(each.by != by for each in agreeing):
                history = known.history_with(replace(labelling, sequence=last.sequence))
        if (history, attached) != (known.history, known.attached):
            entry = replace(known, history=history, attached=attached)
            if known.kind == LABELLED and self._is_first_by_a_person(labelling, known):
                self._weigh(entry)
                row = self._row(known.to_document())
                self.step.confirmations[row] = labelling.labels
                self._score(row, known, None)
            self._ledger.put(entry, known)
        return True

    def _is_first_by_a_person(self, labelling: Labelling, known: Entry) -> bool:
        """Whether this label is a person's, and only programs labelled the document before."""
        programs = (each.by != ASSUMED and self._is_automatic(each.by) for each in known.history)
        return not self._is_automatic(labelling.by) and all(programs)

    def _is_overruled(self, labelling: Labelling, by: Labelling) -> bool:
        return self._is_automatic(labelling.by) and not self._is_automatic(by.by)

    def _lacks(self, known: Entry) -> bool:
        """Whether the model was adopted after this label, and may never have learned it."""
        cursors = self._cursors
        return (
            known.kind == LABELLED
            and cursors.resendable_from <= known.history[-1].sequence < cursors.adoption_sequence
        )

    def _labelling(self, record: Document | Label) -> Labelling | None:
        if (labels := record.labels) is None:
            return None
        labels, time = self._classes.present_names(labels), self._came
        # In a service, a document's own time says when it was written, not when it was labelled.
        if record.time and not (self._host.rebuilds == "beside" and isinstance(record, Document)):
            time = record.time
        return Labelling(labels, record.labelled_by, time, self._cursors.end)

    def _learn(self, entry: Entry, known: Entry | None, corrects: Labels | None = None) -> int:
        """Store an example, and make a row of it for the model."""
        step, labelling, schedule = self.step, entry.history[-1], self._schedule
        entry.taught_at, entry.corrects = self._cursors.end, corrects
        self._weigh(entry)
        self._ledger.put(entry, known)
        schedule.learned(entry.sequence)
        self.room.add(labelling.labels)
        self.admitted.add(labelling.labels)
        if self._classes.retired:
            self._classes.revive(labelling.labels)
        row = len(step.rows)
        step.rows.append(entry.to_document(labelling.labels))
        step.documents[row] = entry.document or 0
        if labelling.by not in (None, ASSUMED):
            step.labellers[row] = labelling.by
        if corrects is not None:
            self.room.subtract(corrects)
            step.corrections[row] = corrects
            schedule.learned(CORRECTION)
        return row

    def _weigh(self, entry: Entry) -> None:
        """Decide whether an entry's latest label is evidence, as the next `_judge` needs."""
        by = entry.history[-1].by
        self._is_program = program = by not in (None, ASSUMED) and self._is_automatic(by)
        self._is_evidence = by == ASSUMED or (
            not self._in_group and self._attend(program, self._clock.now, self._came)
        )
        if program:
            self.step.events["automatic_labels"] += 1
        entry.only_learned = not self._is_evidence
        entry.judged |= entry.served is not None and not self._is_program

    def _score(self, row: int, known: Entry, predicted: Labels | None) -> None:
        """Let a late label judge the answer that was served for the entry that it labels."""
        if known.judged:
            return
        served = known.served
        if isinstance(served, Served) and served.chosen and self._classes.renamed:
            served = replace(served, chosen=self._classes.present_names(served.chosen))
        if served is not None:
            self._judge(row)
            self.step.served_earlier[row] = served
        elif not self._serving:
            self._judge(row)
            if predicted is not None:
                self.step.predicted[row] = self._classes.present_names(predicted)

    def _judge(self, row: int) -> None:
        if self._is_evidence:
            self.step.scored.append(row)
            if self._is_program:
                self.step.automatic.append(row)

    def _answer(self, row: int) -> None:
        self.step.answered.append(row)
        self.step.indices.append(self._index)

    def _row(self, document: Document) -> int:
        self.step.rows.append(document)
        return len(self.step.rows) - 1

    def _admits(self, id: str, labels: Labels, freed: int = 0) -> bool:
        """Refuse labels that are not allowed, or that have no room."""
        if labels in self.admitted:
            return True
        if refusal := self._classes.refusal(id, labels) or self.room.refusal(id, labels, freed):
            self.step.rejected.append(self._host.refuse(self._index, *refusal))
        return not refusal


def _owner(record: Document | Label, known: Entry | None) -> str | None:
    """The record's owner, or if it names none, that of the entry with its id."""
    if record.owner not in (None, NOBODY) or not (known and known.owner):
        return record.owner
    may_be_anybodys = record.owner is None and unrelated(known.text or "", record.text or "")
    return None if may_be_anybodys and known.text and record.text else known.owner


def _is_as_shown(known: Entry | None, shown: Shown, labels: Labels) -> bool:
    """Whether the reviewer saw the stored text, and either saw its label or agrees with it."""
    if known is None or known.document != shown.version:
        return False
    return known.labels in (None, shown.labels, labels)
