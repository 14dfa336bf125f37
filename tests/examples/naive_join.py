"""The join done the slow and obvious way: all in memory, one record at a time."""

from collections import Counter
from dataclasses import dataclass

from streamclf.records import Document

MARKED = "z"
"""The text whose answer is marked for review."""


def answer_to(text):
    """Stands for a model. Some texts get a null answer."""
    return {"x": ("a",), "y": ("c",), MARKED: ("a",)}.get(text)


@dataclass
class Known:
    text: str | None
    fields: tuple = ()
    labels: tuple | None = None
    attached: tuple | None = None
    since: float = 0
    place: int = 0
    heard: bool = False
    passed: bool = False


class NaiveJoin:
    """It is given the stream's time, which `test_clock.py` checks apart."""

    def __init__(self, retention, patience, most_classes):
        self.retention, self.patience, self.most_classes = retention, patience, most_classes
        self.known, self.classes, self.now, self.entries = {}, set(), 0, 0
        self.story, self.refused, self.events = [], [], Counter()

    def take(self, time, record):
        self.now = max(self.now, time)
        for id, known in list(self.known.items()):
            if self.now - known.since > self.retention:
                del self.known[id]
                self.events["expired_documents"] += known.labels is None
                self.events["expired_labels"] += known.text is None
        if isinstance(record, Document):
            self.document(record)
        elif record is not None:
            self.label(record)

    def document(self, document):
        id, text, fields, labels = document.id, document.text, document.fields, document.labels
        known = self.known.get(id)
        self.story.append(("answer", id, text, fields))
        if known and (known.text, known.fields) == (text, fields):
            self.events["repeated_documents"] += 1
            if labels is not None and labels != known.attached:
                self.relabel(id, known, labels, attached=labels)
            return
        if known and known.text is None:
            labels = known.labels
        elif known:
            self.replaced(known, text)
            if known.text == text and labels is not None and labels == known.attached:
                labels = known.labels
        if labels is not None and self.accept(id, labels):
            self.learn(id, Known(text, fields, labels, document.labels), scored=True)
        else:
            self.keep(id, Known(text, fields))

    def label(self, label):
        id, labels, known = label.id, label.labels, self.known.get(label.id)
        has_document = known is not None and known.text is not None
        if has_document and (label.text is None or label.text == known.text):
            self.relabel(id, known, labels, known.attached)
        elif label.text is not None:
            if self.accept(id, labels):
                self.events["direct_labels"] += 1
                if has_document:
                    self.replaced(known, label.text)
                self.learn(id, Known(label.text, label.fields, labels))
        elif known and known.labels == labels:
            self.events["repeated_labels"] += 1
        elif self.accept(id, labels):
            self.events["corrections"] += known is not None
            self.keep(id, Known(None, labels=labels))

    def replaced(self, known, text):
        self.events["replaced_documents"] += 1
        self.events["reused_ids"] += known.text != text

    def relabel(self, id, known, labels, attached):
        relabelled = Known(known.text, known.fields, labels, attached)
        if labels == known.labels:
            self.events["repeated_labels"] += 1
            if attached != known.attached:
                self.keep(id, relabelled)
        elif self.accept(id, labels):
            first = known.labels is None
            self.events["corrections"] += not first
            self.learn(id, relabelled, scored=first, instead_of=known.labels)
            self.assume()

    def assume(self):
        for id, known in sorted(self.known.items(), key=lambda item: item[1].place):
            due = self.patience and known.since + self.patience <= self.now
            if due and known.labels is None and not known.passed:
                known.passed, labels = True, answer_to(known.text)
                if not known.heard:
                    self.events["not_assumed"] += 1
                elif known.text == MARKED:
                    self.events["unreviewed"] += 1
                elif labels and self.room_for(labels):
                    self.events["assumed_correct"] += 1
                    self.learn(id, Known(known.text, known.fields, labels), scored=True)
            known.heard = True

    def learn(self, id, known, scored=False, instead_of=None):
        self.classes.update(known.labels)
        self.story.append(("learn", id, known.text, known.fields, known.labels, scored, instead_of))
        self.keep(id, known)

    def keep(self, id, known):
        known.since, known.place = self.now, self.entries
        self.known[id] = known
        self.entries += 1

    def room_for(self, labels):
        return len(self.classes | set(labels)) <= self.most_classes

    def accept(self, id, labels):
        if not self.room_for(labels):
            self.refused.append((id, labels))
        return self.room_for(labels)
