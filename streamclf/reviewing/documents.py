"""What the store says of one document: its text, why it was marked, and who decided its label."""

from msgspec import UNSET, Struct, UnsetType

from streamclf.examples.entries import ASSUMED, Entry, Labelling, Served
from streamclf.records import Labels, ReviewReason
from streamclf.rules import Rule
from streamclf.task.policies import matching_rules
from streamclf.task.task import Task
from streamclf.text.html import visible_text

MODEL, RULE, UNNAMED = "(model)", "(rule)", "(unnamed)"
"""Who decided an answer that needed no review, or a label that came with no labeller."""


class GivenLabel(Struct):
    """A label in a document's history."""

    labels: Labels
    by: str
    time: float


class Decision(Struct):
    """A document's present class. Both fields are null while it waits for review."""

    id: str
    label: str | None
    decided_by: str | None
    labels: Labels | UnsetType | None = UNSET
    """With multi-label data, every class. `label` is then the first of them."""


def live_entry(task: Task, id: str) -> Entry | None:
    """The id's entry, if it has a text and has not expired. The ledger's cache is left alone."""
    entry = task.ledger.store.newest(id)
    return entry if entry and entry.text is not None and task.ledger.is_alive(entry) else None


def shown_text(entry: Entry) -> str:
    return visible_text(entry.text or "")


def stored_answer(entry: Entry) -> Served | None:
    return entry.served if isinstance(entry.served, Served) else None


def review_reason(entry: Entry) -> ReviewReason | None:
    """Why the stored answer was marked. Release 0.3.0 stored only whether it was confident."""
    if (served := stored_answer(entry)) is None:
        return None
    return served.reason or ("unsure" if served.is_marked else None)


def reason_to_ask(task: Task, entry: Entry) -> ReviewReason | None:
    """As `review_reason`. A learner stores no answers, but knows the rules, and some audits."""
    if not entry.history and (rule := _scorers_rule(task, entry)):
        return "rule" if rule.review else None
    if entry.served is None and not entry.history and task.gate.audited([entry.id])[0]:
        return "audit"
    return review_reason(entry)


def is_ruled(task: Task, entry: Entry) -> bool:
    """Whether a rule gave the document its class, or sent the document to review."""
    served = stored_answer(entry)
    return bool(served.rule if served else _scorers_rule(task, entry))


def _scorers_rule(task: Task, entry: Entry) -> Rule | None:
    """The rule that matches a document which was not answered here."""
    if entry.served is not None or not task.gate.settings.rules:
        return None
    return matching_rules([entry.to_document()], task.gate.settings)[0]


def labeller(labelling: Labelling) -> str:
    return UNNAMED if labelling.by is None else labelling.by


def history_of(entry: Entry) -> list[GivenLabel]:
    return [GivenLabel(each.labels, labeller(each), each.time) for each in entry.history]


def decision_of(task: Task, entry: Entry) -> Decision:
    labels, by, served = None, None, stored_answer(entry)
    if entry.history:
        last = entry.history[-1]
        labels, by = last.labels, MODEL if last.by == ASSUMED else labeller(last)
    elif served and served.chosen is not None and not served.is_marked:
        labels, by = task.classes.present_names(served.chosen), RULE if served.rule else MODEL
    multi_label = task.model.settings.multi_label
    return Decision(entry.id, labels[0] if labels else None, by, labels if multi_label else UNSET)


def successors(task: Task, entry: Entry) -> Labels:
    """For a document that waits because its class was split, the classes that replace it."""
    served = None if entry.history else stored_answer(entry)
    return task.classes.successors(served.chosen or ()) if served else ()
