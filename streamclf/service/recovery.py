"""Recovers the request log that `serve` left, before `run` or an edit writes to the state."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamclf.pipeline import Pipeline
from streamclf.ports import Batch, Output
from streamclf.service.request_log import REQUESTS, RequestLog, entries_applied
from streamclf.settings import CheckpointSettings, ModelSettings
from streamclf.state import State, lock
from streamclf.state.checkpoints import Checkpoint, current_model, read_checkpoint


def open_offline(directory: Path, saved: Checkpoint) -> State:
    """The state of a locked directory, for work that saves only at its end."""
    keep = max(CheckpointSettings().keep_models, len(saved.earlier))
    checkpoints = CheckpointSettings(math.inf, keep)
    return State(directory, ModelSettings(), service=saved.service, checkpoints=checkpoints)


@contextmanager
def editable_state(directory: Path) -> Iterator[State]:
    """Lock a saved state that no service holds, and open it with all that was acknowledged."""
    current_model(directory)  # A mistyped directory is not to be created.
    with lock(directory):
        absorb_request_log(directory)
        with open_offline(directory, current_model(directory)[0]) as state:
            yield state


def absorb_request_log(directory: Path) -> None:
    """Apply and save what `serve` acknowledged after its last checkpoint, and delete its log.

    The directory must be locked. A kill at any point loses nothing.
    """
    saved, path = read_checkpoint(directory), directory / REQUESTS
    if not (saved and saved.service) or (applied := entries_applied(saved.position)) is None:
        return
    if not (applied or path.exists()):
        return
    with open_offline(directory, saved) as state:
        with RequestLog(directory, applied) as log:
            recovery = _Recovery(log)
            Pipeline(state, state.task.rules).run(recovery, recovery)
        path.unlink()
        state.position = b""
        state.checkpoint()


class _Recovery:
    """The log as a source. Its batches were answered when they came, so nothing is published."""

    def __init__(self, log: RequestLog) -> None:
        self._log = log

    def batches(self) -> Iterator[Batch]:
        return self._log.unapplied()

    def origin(self, index: int) -> tuple[str, bytes]:
        return REQUESTS, b""

    def publish(self, batch: Batch, output: Output) -> None:
        raise AssertionError("A recovered batch is not published again.")
