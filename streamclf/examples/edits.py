"""Applies an edit to the stored entries. The model follows at the next rebuild."""

import random
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Protocol

from msgspec.structs import replace

from streamclf.examples.catalogue import ClassLimit, nearest_class
from streamclf.examples.entries import (
    EARLY,
    LABELLED,
    UNKNOWN_OWNER,
    Entry,
    Labelling,
    Retraction,
    Served,
)
from streamclf.examples.fingerprints import id_hash
from streamclf.examples.ledger import Ledger
from streamclf.records import Edit, EditResult, Labels
from streamclf.settings import ModelSettings

_WRITTEN_AT_ONCE = 1024
_CLASS_EDITS = "rename", "retire", "split"
_MOST_NAMED, _LONGEST_NAMED = 20, 100

_DROP_BASE = (
    "No edit reaches the base model. `streamclf rebuild --without-base` drops it, "
    "and learns from the kept examples alone."
)

History = tuple[Labelling, ...]


class BaseModel(Protocol):
    """The model of the examples that the store no longer holds."""

    @property
    def classes(self) -> Mapping[str, int]: ...

    @property
    def examples(self) -> int: ...

    @property
    def settings(self) -> ModelSettings: ...

    def may_hold(self, id: str) -> bool: ...


def apply_edit(edit: Edit, ledger: Ledger, room: ClassLimit, base: BaseModel | None) -> EditResult:
    """Apply an edit to a committed ledger, or refuse it. `room` has the model's classes."""
    classes, in_base = room.examples, base.classes if base else {}
    may_be_in_base = base.may_hold if base else lambda _: False
    cursors, result = ledger.cursors, EditResult(kept=ledger.cursors.counts[LABELLED])
    if edit.action == "undo" and edit.name is not None:
        edit = replace(edit, name=ledger.classes.present(edit.name))
    removed, rebuilt, unmatched = 0, 0, dict.fromkeys(edit.ids)
    keys, forgotten = (edit.owner,) if edit.owner else edit.ids, set(edit.ids)
    for entry, history in _changes(edit, ledger):
        unmatched.pop(entry.id, None)
        forgotten.update([entry.id] if edit.owner else ())
        if entry.kind == LABELLED:
            result.examples += 1
            rebuilt += entry.training_order >= cursors.base_model_end
            result.in_base += entry.training_order < cursors.base_model_end and may_be_in_base(
                entry.id
            )
            removed += not history
        else:
            result.documents += 1
    # Earlier models may hold a document that the store has lost since its label was taken back.
    taken_back = ledger.schedule.taken_back
    in_earlier = edit.action == "forget" and not set(map(id_hash, keys)).isdisjoint(
        taken_back or ()
    )
    may_be_in_earlier = taken_back is None or (edit.owner and id_hash(UNKNOWN_OWNER) in taken_back)
    result.unmatched = [id[:_LONGEST_NAMED] for id in islice(unmatched, _MOST_NAMED)]
    if edit.action == "forget":
        result.in_base = sum(map(may_be_in_base, set(keys)))
    else:
        result.in_base += sum(map(may_be_in_base, unmatched))
    known = edit.name in classes and edit.name not in ledger.classes.renamed
    if edit.action in _CLASS_EDITS:
        # The base model can follow a rename, but no merge.
        follows = edit.action == "rename" and edit.new_name not in in_base
        result.in_base = 0 if follows else max(0, in_base.get(edit.name or "", 0))

    # A class can be there without a kept example: in the base model, or by its description.
    whole_class = (edit.action in ("rename", "split") and known) or (
        edit.action == "retire" and edit.name in ledger.classes.described
    )
    if not (result.examples or result.documents or whole_class or in_earlier):
        has_base = bool(result.in_base if edit.ids else in_base)
        result.refusal = _no_match(edit, classes, known, has_base)
    elif not room.fits(edit.parts, freed=edit.name not in (*in_base, *edit.parts)):
        result.refusal = f"The new classes would pass the limit of {room.most} classes."
    elif 2 * removed > result.kept and not (edit.yes or edit.dry_run):
        result.refusal = (
            f"That would remove {removed:,} of the {result.kept:,} kept examples. "
            "Give --yes if you mean it."
        )
    elif not edit.dry_run:
        _change(edit, ledger)
        if edit.action == "forget":
            ledger.note_erasure(forgotten, removed_any=bool(result.examples or result.documents))
            if result.examples or in_earlier or may_be_in_earlier:
                ledger.schedule.edit(erases=True)
        elif rebuilt or whole_class or edit.action == "rename":
            ledger.schedule.edit()
    if edit.owner:
        _add_what_may_remain(result, ledger, may_be_in_base(UNKNOWN_OWNER))
    elif edit.action == "forget" and result.in_base and not result.refusal:
        result.remains = (
            f"The base model may have learned {result.in_base:,} of these documents, and would "
            f"then keep their words. {_DROP_BASE}"
        )
    return result


def _add_what_may_remain(result: EditResult, ledger: Ledger, unknown_in_base: bool) -> None:
    """Say where documents of a forgotten owner may still be."""
    cursors, doubts = ledger.cursors, []
    firsts = cursors.first_waiting, cursors.first_unlearned
    if unknown := ledger.store.count_of_unknown_owner(cursors.end, *firsts):
        doubts.append(
            "Kept documents that came without --owner-field, and may be this owner's: "
            f"{unknown:,}. Send them again with that field, or forget this owner's by id."
        )
    if result.in_base or unknown_in_base:
        doubts.append(f"The base model may have learned documents of this owner. {_DROP_BASE}")
    if result.refusal:
        result.refusal = " ".join([result.refusal, *doubts])
    else:
        result.remains = " ".join(doubts) or None


def shuffle(ledger: Ledger, first_in_order: int, seed: int) -> None:
    """Put the examples from a training order on in a random order, which rebuilds keep."""
    rows = ledger.examples(first_in_order)
    order = list(range(len(rows)))
    random.Random(seed).shuffle(order)
    for entries in ledger.store.in_parts(rows[order]):
        for entry in entries:
            ledger.amend(entry, replace(entry, training_order=ledger.cursors.end))
        ledger.write({})


def _change(edit: Edit, ledger: Ledger) -> None:
    cursors = ledger.cursors
    for count, (entry, history) in enumerate(_changes(edit, ledger), 1):
        if edit.action == "undo" and (edit.sent_by, edit.sent_at) != (None, None):
            retraction = Retraction(edit.sent_by, edit.sent_at, cursors.end)
            entry.retractions = entry.retractions_with(retraction)
        if entry.kind == LABELLED and not history and edit.action != "forget":
            ledger.schedule.take_back(entry.erasure_keys)
        if edit.action == "forget":
            ledger.remove(entry)
        elif history:
            # Without its later labels, an example may be the base model's again.
            place = (
                entry.training_order
                if history[-1].sequence >= cursors.base_model_end
                else entry.document or 0
            )
            ledger.amend(entry, replace(entry, history=history, training_order=place))
        elif entry.kind == EARLY or entry.displaced:
            ledger.remove(entry)
        else:
            waiting = replace(entry, history=(), attached=None)
            if edit.action == "split":
                waiting.served, waiting.judged = Served(entry.labels, reason="retired"), True
            ledger.put(waiting, entry)
        if count % _WRITTEN_AT_ONCE == 0:
            ledger.write({})
    ledger.write({})
    if edit.action in _CLASS_EDITS:
        ledger.classes.apply(edit)


def _changes(edit: Edit, ledger: Ledger) -> Iterator[tuple[Entry, History]]:
    """Each entry that the edit touches, and the labels that it would be left with."""
    if edit.ids:
        entries: Iterator[Entry] = chain.from_iterable(
            map(ledger.store.with_id, dict.fromkeys(edit.ids))
        )
    elif edit.owner:
        entries = ledger.store.owned_by(edit.owner, ledger.cursors.end)
    else:
        entries = ledger.store.labelled(ledger.cursors.end, edit.by or edit.name, edit.since)
    for entry in entries:
        if edit.action == "forget":
            # An expired example stays in the store until the base model has learned it.
            is_unlearned = (
                entry.kind == LABELLED and entry.expiry_order >= ledger.cursors.first_unlearned
            )
            if is_unlearned or ledger.is_alive(entry):
                yield entry, ()
        elif ledger.is_alive(entry):
            history = _edited(edit, entry, ledger.multi_label)
            if history != entry.history:
                yield entry, history


def _edited(edit: Edit, entry: Entry, multi_label: bool) -> History:
    history = entry.history
    if edit.action == "undo":
        if edit.has_filter:
            return tuple(each for each in history if not _is_selected(each, edit))
        return history if entry.displaced or _is_repeat(edit, entry) else history[:-1]
    if edit.action == "split" or (edit.action == "retire" and not multi_label):
        # The label before a correction was wrong, so it does not come back.
        kept = tuple(each for each in history if edit.name not in each.labels)
        return () if edit.name in (entry.labels or ()) else kept
    return tuple(replace(each, labels=_renamed(each.labels, edit)) for each in history)


def _is_repeat(edit: Edit, entry: Entry) -> bool:
    """Whether a retraction has been applied to the entry before.

    With no time, it is a repeat if its labeller has retracted since the last label, which is not
    their own.
    """
    earlier = [each for each in entry.retractions if each.by == edit.sent_by]
    if edit.sent_at is not None:
        return any(each.time == edit.sent_at for each in earlier)
    if edit.sent_by is None or not (earlier and entry.history):
        return False
    return (
        entry.history[-1].by != edit.sent_by and entry.history[-1].sequence < earlier[-1].sequence
    )


def _is_selected(labelling: Labelling, edit: Edit) -> bool:
    return (
        edit.by in (None, labelling.by)
        and (edit.name is None or edit.name in labelling.labels)
        and (edit.since is None or labelling.time >= edit.since)
        and (edit.until is None or labelling.time < edit.until)
    )


def _renamed(labels: Labels, edit: Edit) -> Labels:
    names = {edit.new_name if name == edit.name else name for name in labels}
    return tuple(sorted(filter(None, names)))


def _no_match(edit: Edit, classes: Mapping[str, int], known: bool, has_base: bool) -> str:
    if edit.owner:
        return "No kept document has this owner."
    if edit.name is not None and not known:
        others = classes.keys() - {edit.name}
        return f"There is no class {edit.name!r}.{nearest_class(edit.name, others)}"
    if edit.action == "retire":
        cause = f"No kept example has the class {edit.name!r}."
    else:
        cause = (
            "No kept document has such an id."
            if edit.action == "forget"
            else "No kept label matches."
        )
    return f"{cause} The base model may hold it. {_DROP_BASE}" if has_base else cause
