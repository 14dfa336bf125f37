"""Finds the model that `--adopt-model` names, checks that it fits, and makes it the base."""

import copy
import hashlib
import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from streamclf.errors import SettingsError
from streamclf.feedback.ledger import Ledger
from streamclf.state.checkpoints import Adoption, Checkpoint, SavedModel, current_model
from streamclf.state.models import Scorer, load_scorer
from streamclf.state.rebuild import Base
from streamclf.state.renaming import possible_renames

_RECENT_LABELS = 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Successor:
    """A model that is going to be adopted."""

    scorer: Scorer
    adoption: Adoption
    own: SavedModel | None
    """Set in a rollback: which of the state's earlier models it is."""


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
    return Successor(load_scorer(path), Adoption(name, _digest(path)), own.get(name))


def check_kind_of_labels(successor: Successor, multi_label: bool) -> None:
    if successor.scorer.model.settings.multi_label != multi_label:
        raise SettingsError(
            f"{successor.adoption.path} and the state disagree on --multi-label, so the labels "
            "that the state holds would not fit it. Adopt it into a new state directory."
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


def make_base(successor: Successor, base: Base, ledger: Ledger) -> None:
    """Let later rebuilds begin from the adopted model, and learn only what comes after it."""
    marks, schedule = ledger.marks, ledger.marks.schedule
    schedule.erases, schedule.edited, schedule.corrections = False, False, 0
    base.scorer = copy.deepcopy(successor.scorer)
    marks.base_changes += 1
    # A model from before a rename must follow it, since the labels that come still do.
    schedule.due = bool(possible_renames(marks.renamed, base.classes))
    marks.inherited = marks.adopted = marks.end
    marks.lacking = successor.own.end if successor.own else 0


def _digest(path: Path) -> str:
    with (current_model(path)[1] if path.is_dir() else path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
