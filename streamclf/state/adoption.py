"""Finds the model that `--adopt-model` names, checks it, and takes it into the task."""

import copy
import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from msgspec.structs import replace

from streamclf.errors import SettingsError
from streamclf.examples.entries import LABELLED, Entry
from streamclf.examples.fingerprints import CORRECTION, after_lesson
from streamclf.examples.ledger import Ledger
from streamclf.examples.vectors import read_vectors, write_vectors
from streamclf.model.review import ReviewGate
from streamclf.settings import MASKS
from streamclf.state.checkpoints import Adoption, Checkpoint, SavedModel, current_model
from streamclf.state.examples import reading
from streamclf.state.models import load_scorer
from streamclf.task.base import Base, IdSet
from streamclf.task.renaming import possible_renames
from streamclf.task.scorer import Scorer

_RECENT_LABELS = 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Successor:
    """A model that is going to be adopted."""

    scorer: Scorer
    adoption: Adoption
    own: SavedModel | None
    """Set in a rollback: the state's earlier model that comes back."""
    state: Path | None
    """Set if the model is another state's, whose examples come with it."""


def find_successor(path: Path, directory: Path | None, saved: Checkpoint) -> Successor | None:
    """None if this very model was adopted last: a restart must keep what was learned since."""
    if directory and path.resolve() == directory.resolve():
        raise SettingsError(
            "--adopt-model names the state itself. To roll back, name one of the earlier models "
            "that `streamclf inspect` lists."
        )
    name, last = str(path.resolve()), saved.adoption
    if last and last.path == name and (not path.exists() or _digest(path) == last.digest):
        log.info("%s was adopted before, so the state goes on with what it has learned.", path)
        return None
    own = {str(each.path(directory).resolve()): each for each in saved.others() if directory}
    if directory and saved.model:
        own[str(saved.model.path(directory).resolve())] = saved.model
    scorer, adoption = load_scorer(path), Adoption(name, _digest(path))
    return Successor(scorer, adoption, own.get(name), path if path.is_dir() else None)


def check_kind_of_labels(successor: Successor, multi_label: bool) -> None:
    if successor.scorer.model.settings.multi_label != multi_label:
        raise SettingsError(
            f"{successor.adoption.path} and the state disagree on --multi-label, so the labels "
            "that the state holds would not fit it. Adopt it into a new state directory."
        )


def check_mask(successor: Successor, mask: Sequence[str]) -> None:
    """Refuse a model under which the state would mask less. A rollback is never refused."""
    lost = [
        kind for kind in MASKS if kind in mask and kind not in successor.scorer.model.settings.mask
    ]
    if lost and not successor.own:
        raise SettingsError(
            f"The state masks {','.join(lost)}, and {successor.adoption.path} does not. Make that "
            f"model with --mask {','.join(mask)}, or give --force-adopt to stop masking those."
        )


def check_classes(successor: Successor, ledger: Ledger) -> None:
    """Refuse a model that was probably made for another task. A rollback is never refused."""
    recent = ledger.store.latest_labels(_RECENT_LABELS)
    classes = Counter(name for labels in recent for name in labels)
    unknown = [
        name for name, _ in classes.most_common() if name not in successor.scorer.model.examples
    ]
    if not successor.own and 2 * len(unknown) > len(classes):
        raise SettingsError(
            f"{successor.adoption.path} knows only {len(classes) - len(unknown):,} of the "
            f"{len(classes):,} classes in recent labels, and lacks "
            f"{', '.join(map(repr, unknown[:3]))}. Give --force-adopt if it is the right model."
        )


def take_in(successor: Successor, base: Base, ledger: Ledger) -> Scorer:
    """Let later rebuilds begin from the successor, and return the model that is to serve.

    No rebuild may be running. The examples so far stay in the store, but no rebuild learns them.
    """
    cursors, schedule, own = ledger.cursors, ledger.schedule, successor.own
    if own and (schedule.is_erasing or own.generation < schedule.clean_generation):
        raise SettingsError(
            f"{successor.adoption.path} may hold a document that has been forgotten since. "
            "Start without --adopt-model."
        )
    ids = _ids_learned_by(own, base, ledger) if own else None
    erased = schedule.is_erasing
    schedule.restart(keeps_earlier_model=cursors.end > 0)
    ledger.leave_to_base(cursors.end, resendable_from=own.end if own else 0)
    if successor.state:
        scorer, fingerprint = _bring_examples(successor.state, base, ledger)
        scorer.model.text_fields = successor.scorer.model.text_fields
    else:
        scorer = successor.scorer
        base.replace(copy.deepcopy(scorer), ids, scorer.model.settings)
        fingerprint = base.fingerprint
    # A model from before a rename must follow it, since the labels that come still do.
    schedule.require(bool(possible_renames(ledger.classes.renamed, base.classes)))
    schedule.replaced_model(fingerprint, erased, cursors.end)
    return scorer


def _ids_learned_by(own: SavedModel, base: Base, ledger: Ledger) -> IdSet | None:
    """The ids that one of the state's earlier models may hold. None if that is not known."""
    cursors, store = ledger.cursors, ledger.store
    if (
        base.ids is None
        or ledger.schedule.taken_back is None
        or own.end <= cursors.adoption_sequence
    ):
        return None
    ids = IdSet([*base.ids.hashes().tolist(), *ledger.schedule.taken_back])
    for entries in store.in_parts(store.examples(cursors.end, cursors.first_unlearned, 0, 0)):
        earlier = (entry for entry in entries if (entry.document or 0) < own.end)
        ids.add(key for entry in earlier for key in entry.erasure_keys)
    return ids


def _bring_examples(directory: Path, base: Base, ledger: Ledger) -> tuple[Scorer, int]:
    """Copy another state's base model and examples. Returns its model, with the fingerprint."""
    schedule = ledger.schedule
    with reading(directory) as (saved, store):
        assert saved.model
        theirs, scorer = saved.ledger, load_scorer(saved.model.path(directory))
        if saved.gate:
            scorer = Scorer(scorer.model, ReviewGate.restore(saved.gate), scorer.notes)
        their_base = load_scorer(saved.base.path(directory)) if saved.base else None
        schedule.describe_base(theirs.schedule.described)
        ledger.classes.add_descriptions(theirs.classes.described)
        base.replace(their_base, IdSet.taken_from(their_base), scorer.model.settings)
        its = theirs.cursors
        rows = store.examples(its.end, its.first_unlearned, its.first_example, its.base_model_end)
        fingerprint = base.fingerprint
        their_start = theirs.schedule.base_fingerprint if their_base else fingerprint
        for entries in store.in_parts(rows):
            ledger.look_up([entry.id for entry in entries])
            numbers = {entry.document or 0: _copy_example(entry, ledger) for entry in entries}
            fingerprint = reduce(after_lesson, numbers.values(), fingerprint)
            ledger.write({})
            if vectors := read_vectors(store.database, list(numbers)):
                write_vectors(ledger.store.database, {numbers[at]: vectors[at] for at in vectors})
    ledger.make_room()
    if theirs.schedule.due or theirs.schedule.plan:
        schedule.edit(erases=theirs.schedule.is_erasing)
    # A model that learned corrections on top of wrong labels is not the one that its examples give.
    is_exact = reduce(after_lesson, rows[:, 0].tolist(), their_start) == theirs.schedule.fingerprint
    if schedule.due or not is_exact:
        fingerprint = after_lesson(fingerprint, CORRECTION)
    return scorer, fingerprint


def _copy_example(theirs: Entry, ledger: Ledger) -> int:
    """Store another state's example, and return its number.

    It replaces this state's example of the same document. Any other entry keeps the id.
    """
    cursors, known = ledger.cursors, ledger.get(theirs.id)
    history = tuple(
        replace(each, labels=ledger.classes.present_names(each.labels), sequence=cursors.end)
        for each in theirs.history
    )
    ledger.schedule.require(history[-1].labels != theirs.labels)
    entry = Entry(theirs.id, theirs.text, theirs.fields, history, theirs.attached)
    entry.metadata, entry.owner = theirs.metadata, theirs.owner
    entry.only_learned, entry.displaced = theirs.only_learned, theirs.displaced or known is not None
    is_same = known and known.kind == LABELLED and known.text == theirs.text
    if known and is_same and known.training_order < cursors.base_model_end and not theirs.displaced:
        ledger.remove(known)
        entry.owner = entry.owner or known.owner
        entry.served, entry.judged, entry.displaced = known.served, known.judged, False
        entry.history = tuple(replace(each, sequence=cursors.end) for each in history)
    ledger.put(entry)
    return entry.sequence


def _digest(path: Path) -> str:
    with (current_model(path)[1] if path.is_dir() else path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
