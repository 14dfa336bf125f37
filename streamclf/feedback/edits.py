"""Applies an edit to the stored entries. The model follows at the next rebuild."""

import random
from collections.abc import Iterator, Mapping
from itertools import chain, islice

from msgspec.structs import replace

from streamclf.feedback.classes import ClassLimit, nearest_class
from streamclf.feedback.entries import EARLY, LABELLED, Entry, Labelling, Served
from streamclf.feedback.ledger import Ledger, LedgerState
from streamclf.records import Edit, EditResult, Labels

_WRITTEN_AT_ONCE = 1024
_MOST_NAMED, _LONGEST_NAMED = 20, 100

History = tuple[Labelling, ...]


def apply_edit(edit: Edit, ledger: Ledger, room: ClassLimit, base: Mapping[str, int]) -> EditResult:
    """The ledger must be committed. `room` has the model's classes, and `base` the base model's."""
    classes = room.examples
    marks, result = ledger.marks, EditResult(kept=ledger.marks.counts[LABELLED])
    if edit.action == "undo" and edit.name is not None:
        edit = replace(edit, name=marks.renamed.get(edit.name, edit.name))
    removed, rebuilt, unmatched = 0, 0, dict.fromkeys(edit.ids)
    for entry, history in _changes(edit, ledger):
        unmatched.pop(entry.id, None)
        if entry.kind == LABELLED:
            result.examples += 1
            rebuilt += entry.place >= marks.inherited
            removed += not history
        else:
            result.documents += 1
    result.in_base, result.unmatched = (
        result.examples - rebuilt,
        [id[:_LONGEST_NAMED] for id in islice(unmatched, _MOST_NAMED)],
    )
    known = edit.name in classes and edit.name not in marks.renamed
    if edit.action in ("rename", "retire", "split"):
        # The base model can follow a rename, but no merge.
        follows = edit.action == "rename" and edit.new_name not in base
        result.in_base = 0 if follows else max(0, base.get(edit.name or "", 0))

    # A class can be there without a kept example: in the base model, or by its description.
    whole_class = (edit.action in ("rename", "split") and known) or (
        edit.action == "retire" and edit.name in marks.described
    )
    if not (result.examples or result.documents or whole_class):
        result.refusal = _no_match(edit, classes, known, bool(base))
    elif not room.fits(edit.parts, freed=edit.name not in (*base, *edit.parts)):
        result.refusal = f"The new classes would pass the limit of {room.most} classes."
    elif 2 * removed > result.kept and not (edit.yes or edit.dry_run):
        result.refusal = (
            f"That would remove {removed:,} of the {result.kept:,} kept examples. "
            "Give --yes if you mean it."
        )
    elif not edit.dry_run:
        _change(edit, ledger)
        if rebuilt or whole_class or edit.action == "rename":
            marks.schedule.edit()
    return result


def shuffle(ledger: Ledger, first_place: int, seed: int) -> None:
    """Put the examples from this place on in a random order, which later rebuilds keep."""
    rows = ledger.examples(first_place)
    order = list(range(len(rows)))
    random.Random(seed).shuffle(order)
    for entries in ledger.store.in_parts(rows[order]):
        for entry in entries:
            ledger.amend(entry, replace(entry, place=ledger.marks.end))
        ledger.write({})


def _change(edit: Edit, ledger: Ledger) -> None:
    marks = ledger.marks
    for count, (entry, history) in enumerate(_changes(edit, ledger), 1):
        if edit.action == "forget":
            if entry.kind == LABELLED or entry.ever_learned:
                marks.schedule.edit(erases=True)
            marks.last_forget = marks.end
            ledger.remove(entry)
        elif history:
            # Without its later labels, an example may be the base model's again.
            place = entry.place if history[-1].number >= marks.inherited else entry.document or 0
            ledger.amend(entry, replace(entry, history=history, place=place))
        elif entry.kind == EARLY or entry.displaced:
            ledger.remove(entry)
        else:
            waiting = replace(entry, history=(), attached=None, ever_learned=True)
            if edit.action == "split":
                waiting.served, waiting.judged = Served(entry.labels, reason="retired"), True
            ledger.put(waiting, entry)
        if count % _WRITTEN_AT_ONCE == 0:
            ledger.write({})
    ledger.write({})
    if edit.action in ("rename", "retire") and edit.name in marks.described:
        description = marks.described.pop(edit.name)
        if edit.new_name:
            marks.described.setdefault(edit.new_name, description)
    if edit.action == "retire" and edit.name:
        marks.retired.append(edit.name)
    if edit.action == "rename" and edit.name and edit.new_name:
        old, new = edit.name, edit.new_name
        renamed = {name: new if now == old else now for name, now in marks.renamed.items()}
        marks.renamed = {name: now for name, now in (renamed | {old: new}).items() if name != new}
        marks.split.pop(new, None)
        marks.retired = [name for name in marks.retired if name != new]
    if edit.action == "split" and edit.name:
        _split(edit.name, edit.parts, marks)


def _split(old: str, parts: tuple[str, ...], marks: LedgerState) -> None:
    """Bar a class, unless it is one of its own parts, and describe the parts by their names."""
    marks.split = {name: its for name, its in marks.split.items() if name not in parts}
    marks.renamed = {name: now for name, now in marks.renamed.items() if name not in parts}
    marks.retired = [name for name in marks.retired if name not in parts]
    marks.parts += [name for name in parts if name not in marks.parts]
    marks.described = dict.fromkeys(parts, "") | marks.described
    if old not in parts:
        marks.split[old] = parts
        marks.described.pop(old, None)
        marks.retired.append(old)


def _changes(edit: Edit, ledger: Ledger) -> Iterator[tuple[Entry, History]]:
    """Each entry that the edit touches, and the labels that it would be left with."""
    if edit.ids:
        entries: Iterator[Entry] = chain.from_iterable(
            map(ledger.store.with_id, dict.fromkeys(edit.ids))
        )
    else:
        entries = ledger.store.labelled(ledger.marks.end, edit.by or edit.name, edit.since)
    for entry in filter(ledger.is_alive, entries):
        history = _edited(edit, entry, ledger.multi_label)
        if history != entry.history or edit.action == "forget":
            yield entry, history


def _edited(edit: Edit, entry: Entry, multi_label: bool) -> History:
    history = entry.history
    if edit.action == "forget":
        return ()
    if edit.action == "undo":
        if edit.has_filter:
            return tuple(each for each in history if not _is_selected(each, edit))
        return history if entry.displaced else history[:-1]
    if edit.action == "split" or (edit.action == "retire" and not multi_label):
        # The label before a correction was wrong, so it does not come back.
        kept = tuple(each for each in history if edit.name not in each.labels)
        return () if edit.name in (entry.labels or ()) else kept
    return tuple(replace(each, labels=_renamed(each.labels, edit)) for each in history)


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
    advice = " The base model may hold it, and only `streamclf rebuild --without-base` drops that."
    return cause + advice * has_base
