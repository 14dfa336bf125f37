"""Decides when a checkpoint is taken, and which models it has to copy."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from streamclf.examples.ledger import Ledger
from streamclf.records import Snapshot
from streamclf.state.checkpoints import Checkpoint
from streamclf.state.models import load_scorer
from streamclf.state.writer import CheckpointWriter, Copies
from streamclf.task.scorer import ModelCopy, Scorer

_LARGE_MODEL = 100 << 20
"""The bytes of a model file from which a checkpoint waits for a rebuild to end."""
_LONGEST_DELAY = 300.0


class Checkpointer:
    """Takes checkpoints on the stream's thread, and hands them to the writer's."""

    def __init__(
        self, directory: Path | None, writer: CheckpointWriter, ledger: Ledger, interval: float
    ) -> None:
        self._directory, self._writer = directory, writer
        self._ledger, self._interval = ledger, interval
        self._due = time.monotonic() + self._interval
        self._head_start: tuple[ModelCopy, int] | None = None
        """A head start that is yet to be saved, and the generation of its rebuild."""
        self._writes_head_start = False

    @property
    def newest_model(self) -> int:
        """The highest number of a saved model."""
        return max((each.number for each in self._writer.last.models()), default=0)

    @property
    def saving_head_start(self) -> bool:
        return self._head_start is not None or (self._writes_head_start and self._writer.busy)

    def models_up_to(self, number: int) -> dict[int, Callable[[], Scorer]] | None:
        """The loaders of the saved models, by fingerprint. None if nothing is ever saved."""
        if self._directory is None:
            return None
        return {
            each.fingerprint: partial(load_scorer, each.path(self._directory))
            for each in self._writer.last.models()
            if each.number <= number and each.fingerprint is not None
        }

    def keep_head_start(self, model: ModelCopy) -> None:
        """Save the head start of the rebuild that has just taken over, with the next checkpoint."""
        self._head_start = model, self._ledger.schedule.generation

    def is_due(self) -> bool:
        late = time.monotonic() - self._due
        return late >= 0 and (late >= _LONGEST_DELAY or not self._would_hold_three_models())

    def make_due(self, within: float = 0.0) -> None:
        """Bring the next checkpoint forward, unless checkpoints are only taken at the end."""
        if self._interval < math.inf:
            self._due = min(self._due, time.monotonic() + within) if within else -math.inf

    def start(
        self,
        checkpoint: Checkpoint,
        version: int,
        snapshot: Callable[[], Snapshot],
        base: Scorer | None,
    ) -> None:
        """Begin to write a checkpoint, with a copy of each model that has changed."""
        last, schedule = self._writer.last, checkpoint.ledger.schedule
        model_copy = base_copy = head_start = None
        if self._directory:
            self._ledger.store.commit(checkpoint.ledger.cursors.end)
            on_disk = (last.model.version, last.model.generation) if last.model else None
            if on_disk != (version, schedule.generation):
                model_copy = ModelCopy(version, snapshot(), schedule.fingerprint)
            on_disk_base = (
                (last.base.version, last.ledger.schedule.base_changes) if last.base else None
            )
            if base and on_disk_base != (base.model.version, schedule.base_changes):
                base_copy = ModelCopy(base.model.version, base.snapshot())
        if self._head_start and self._head_start[1] >= schedule.clean_generation:
            head_start = self._head_start[0]
        self._head_start, self._writes_head_start = None, head_start is not None
        checkpoint = replace(checkpoint, base=last.base if base else None)
        self._writer.start(checkpoint, Copies(model_copy, base_copy, head_start))
        self._due = time.monotonic() + self._interval

    def _would_hold_three_models(self) -> bool:
        """Whether a large model's copy would be in memory beside it and its rebuilt successor.

        One checkpoint is let through after each takeover, in case the rebuilds never stop.
        """
        schedule, saved = self._ledger.schedule, self._writer.last.model
        if not (self._directory and saved and schedule.plan):
            return False
        if saved.generation != schedule.generation:
            return False
        try:
            return saved.path(self._directory).stat().st_size >= _LARGE_MODEL
        except OSError:  # It is for the checkpoint to report trouble with the disk.
            return False
