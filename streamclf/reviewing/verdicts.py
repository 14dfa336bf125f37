"""Tells from the store what has become of a reviewer's label, or what would."""

from itertools import takewhile
from typing import Literal

from msgspec import Struct

from streamclf.feedback.entries import Entry
from streamclf.feedback.labellers import automatic
from streamclf.records import Label, Labels
from streamclf.reviewing.documents import GivenLabel, history_of
from streamclf.state import State

Status = Literal["saved", "sent", "unchanged", "conflict", "outranked", "gone", "no_class"]


class Outcome(Struct):
    """What became of a label.

    `saved`: the store has it. `sent`: nothing stands in its way, but the store lacks it as yet.
    `unchanged`: the document has that label, and this reviewer's word adds nothing.
    `conflict`: another label came after the document was shown.
    `outranked`: the reviewer counts as a program, and a person has labelled the document.
    `gone`: the text has changed or is no longer kept. `no_class`: a class in `labels` is no more.
    """

    status: Status
    labels: Labels
    """The reviewer's labels, under their present names."""
    present: GivenLabel | None = None


def outcome_of(state: State, entry: Entry | None, label: Label, shown_at: float) -> Outcome:
    labels = state.ledger.present_names(label.labels)
    assert label.shown
    if entry is None or entry.document != label.shown.version:
        return Outcome("gone", labels)
    if not entry.history:
        return Outcome("sent", labels)
    by, is_automatic = label.labelled_by, automatic(state.rules.labels.automatic_labellers)
    status: Status = "sent"
    if any(
        (each.by, each.labels) == (by, labels) and each.time >= shown_at for each in entry.history
    ):
        status = "saved"
    elif entry.labels == labels:
        agreeing = takewhile(lambda each: each.labels == labels, reversed(entry.history))
        if is_automatic(by) or any(each.by == by for each in agreeing):
            status = "unchanged"
    elif is_automatic(by) and not is_automatic(entry.history[-1].by):
        status = "outranked"
    elif entry.labels != label.shown.labels:
        status = "conflict"
    return Outcome(status, labels, history_of(entry)[-1])
