"""Reads what a state begins with. It changes nothing on disk."""

import uuid
from pathlib import Path
from typing import NamedTuple

from streamclf.errors import StateError
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.settings import ModelSettings
from streamclf.state.checkpoints import Checkpoint, read_checkpoint
from streamclf.state.models import load_scorer
from streamclf.task.adoption import Successor, check_kind_of_labels, find_successor
from streamclf.task.scorer import Scorer


class Opened(NamedTuple):
    """A directory's last checkpoint and its models, or else those of a new state."""

    checkpoint: Checkpoint
    is_new: bool
    scorer: Scorer
    base: Scorer | None
    successor: Successor | None


def read_state(
    directory: Path | None, settings: ModelSettings, service: bool, adopt: Path | None
) -> Opened:
    """`settings` are for a new model, and `adopt` is the model that is to replace the saved one."""
    found = read_checkpoint(directory) if directory else None
    saved = found or Checkpoint(lineage=uuid.uuid4().hex)
    if saved.service and not service:
        raise StateError(
            f"{directory} belongs to a service, which could not recover if a replay changed "
            "it. Replay into a new directory, and give that to `run --adopt-model`."
        )
    successor = find_successor(adopt, directory, saved) if adopt else None
    if directory and saved.model:
        scorer = load_scorer(directory)
        if successor:
            check_kind_of_labels(successor, scorer.model.settings.multi_label)
    else:
        first = successor.scorer.model.settings if successor else settings
        scorer = Scorer(Model(first), ReviewGate(saved.rules.review))
    base = load_scorer(saved.base.path(directory)) if directory and saved.base else None
    return Opened(saved, found is None, scorer, base, successor)
