"""Tells from the store what has become of a reviewer's label, or what would."""

from collections.abc import Collection
from itertools import takewhile
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from streamclf.examples.entries import Entry
from streamclf.examples.labellers import automatic
from streamclf.records import Label, Labels
from streamclf.reviewing.documents import GivenLabel, history_of
from streamclf.task.task import Task

Status = Literal[
    "saved", "sent", "unchanged", "conflict", "outranked", "gone", "no_class", "barred"
]


class Outcome(Struct):
    """What became of a label.

    `saved`: the store has it. `sent`: nothing stands in its way, but the store lacks it as yet.
    `unchanged`: the document has that label, and this reviewer's word adds nothing.
    `conflict`: another label came after the document was shown.
    `outranked`: the reviewer counts as a program, and a person has labelled the document.
    `gone`: the text has changed or is no longer kept.
    `no_class`: the label would bring a class back. `barred`: it names a class that is not allowed.
    """

    status: Status
    labels: Labels
    """The reviewer's labels under their present names, or those of them that are at fault."""
    present: GivenLabel | None = None


def outcome_of(
    task: Task,
    entry: Entry | None,
    label: Label,
    shown_at: float,
    new_classes: Collection[str] = (),
) -> Outcome:
    """The label may make only the `new_classes`."""
    labels = task.classes.present_names(label.labels)
    assert label.shown
    if entry is None or entry.document != label.shown.version:
        return Outcome("gone", labels)
    if entry.history:
        status = _among_others(task, entry, replace(label, labels=labels), shown_at)
        if status != "sent":
            return Outcome(status, labels, history_of(entry)[-1])
    if barred := task.classes.barred(labels):
        return Outcome("barred", tuple(barred))
    if missing := set(labels).difference(task.classes.offered(task.model.classes), new_classes):
        return Outcome("no_class", tuple(sorted(missing)))
    return Outcome("sent", labels)


def _among_others(task: Task, entry: Entry, label: Label, shown_at: float) -> Status:
    """The status of a label for a document that has some already."""
    labels, by, history = label.labels, label.labelled_by, entry.history
    is_automatic = automatic(task.rules.labels.automatic_labellers)
    if any((each.by, each.labels) == (by, labels) and each.time >= shown_at for each in history):
        return "saved"
    if entry.labels == labels:
        agreeing = takewhile(lambda each: each.labels == labels, reversed(history))
        return "unchanged" if is_automatic(by) or by in (each.by for each in agreeing) else "sent"
    if is_automatic(by) and not is_automatic(history[-1].by):
        return "outranked"
    return "sent" if label.shown and entry.labels == label.shown.labels else "conflict"
