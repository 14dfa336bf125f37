"""Reads model files, each of which holds a model and its review gate."""

from dataclasses import replace
from pathlib import Path
from typing import IO

import msgspec

from streamclf.errors import StateError
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate, ReviewGateState
from streamclf.state.checkpoints import current_model
from streamclf.state.formats import MODEL
from streamclf.task.scorer import Scorer

_FOR_LEARNING = frozenset(["reservoir", "notes"])
"""The largest parts of a model that no answer needs. Together they are a third of a file."""


def read_model(file: IO[bytes], name: object, scoring_only: bool = False) -> Scorer:
    """Read an open model file. `name` stands for the file in error messages."""
    content = MODEL.read(file, name, _FOR_LEARNING if scoring_only else frozenset())
    with MODEL.understanding(name):
        gate = ReviewGate.restore(msgspec.convert(content["gate"], ReviewGateState))
        return Scorer(Model.restore(content["model"], scoring_only), gate, content["notes"])


def load_scorer(path: Path, scoring_only: bool = False) -> Scorer:
    """Read a model file, or a state directory's last checkpoint, even beside a running service.

    With `scoring_only`, the model takes less time and memory, and cannot learn.
    """
    if not path.is_dir():
        return _read(path, scoring_only)
    while True:
        checkpoint, file = current_model(path)
        try:
            scorer = _read(file, scoring_only)
        except StateError:
            if current_model(path)[1] == file:
                raise
            continue  # A service has just replaced the model.
        # The threshold moves with the traffic even while the model, and so its file, stands still.
        return (
            replace(scorer, gate=ReviewGate.restore(checkpoint.gate)) if checkpoint.gate else scorer
        )


def _read(path: Path, scoring_only: bool) -> Scorer:
    try:
        with path.open("rb") as file:
            return read_model(file, path, scoring_only)
    except OSError as error:
        raise StateError(f"Cannot read the model {path}: {error.strerror}.") from error
