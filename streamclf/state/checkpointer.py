"""Decides when a checkpoint is taken, and which models it has to copy."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from streamclf.examples.ledger import Ledger
from streamclf.records import Snapshot
from streamclf.settings import CheckpointSettings
from streamclf.state.checkpoints import Checkpoint
from streamclf.state.writer import CheckpointWriter, Copies, ModelCopy
from streamclf.task.scorer import Scorer

_LARGE_MODEL = 100 << 20
"""The bytes of a model file from which a checkpoint waits for a rebuild to end."""
_LONGEST_DELAY = 300.0

log = logging.getLogger(__name__)


class Checkpointer:
    """Takes checkpoints on the stream's thread, and hands them to the writer's."""

    def __init__(
        self, directory: Path | None, last: Checkpoint, ledger: Ledger, settings: CheckpointSettings
    ) -> None:
        self._directory, self._ledger = directory, ledger
        self._writer = CheckpointWriter(directory, last, ledger.store, settings.keep_models)
        self._interval = settings.checkpoint_every
        self._due = time.monotonic() + self._interval
        self._head_start: tuple[ModelCopy, int] | None = None
        """One that is yet to be saved, and the generation of its rebuild."""
        self._writes_head_start = False

    @property
    def last(self) -> Checkpoint:
        """The newest checkpoint that is on disk."""
        return self._writer.last

    @property
    def busy(self) -> bool:
        return self._writer.busy

    @property
    def erased_before(self) -> int:
        """No file holds a document that was forgotten before this entry number."""
        return self._writer.erased_before

    @property
    def newest_model(self) -> int:
        """The highest number of a saved model."""
        return max((each.number for each in self.last.models()), default=0)

    @property
    def saving_head_start(self) -> bool:
        return self._head_start is not None or (self._writes_head_start and self.busy)

    def models_up_to(self, number: int) -> dict[int, Path] | None:
        """The files of the saved models, by fingerprint. None if nothing is ever saved."""
        if self._directory is None:
            return None
        return {
            each.fingerprint: each.path(self._directory)
            for each in self.last.models()
            if each.number <= number and each.fingerprint is not None
        }

    def keep_head_start(self, model: ModelCopy) -> None:
        """Save the head start of the rebuild that has just taken over, with the next checkpoint."""
        self._head_start = model, self._ledger.marks.schedule.generation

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
        """Begin to write it, with whichever of the serving model and the base has changed."""
        last, marks = self.last, checkpoint.ledger
        model_copy = base_copy = head_start = None
        if self._directory:
            self._ledger.store.commit(marks.end)
            on_disk = (last.model.version, last.model.generation) if last.model else None
            if on_disk != (version, marks.schedule.generation):
                model_copy = ModelCopy(version, snapshot(), marks.schedule.fingerprint)
            on_disk_base = (last.base.version, last.ledger.base_changes) if last.base else None
            if base and on_disk_base != (base.model.version, marks.base_changes):
                base_copy = ModelCopy(base.model.version, base.snapshot())
        if self._head_start and self._head_start[1] >= marks.schedule.clean_generation:
            head_start = self._head_start[0]
        self._head_start, self._writes_head_start = None, head_start is not None
        checkpoint = replace(checkpoint, base=last.base if base else None, first_log=None)
        self._writer.start(checkpoint, Copies(model_copy, base_copy, head_start))
        self._due = time.monotonic() + self._interval

    def finish(self) -> None:
        """Wait for the write in hand, and raise if it failed."""
        if failure := self._writer.finish():
            raise failure

    def finish_or_report(self) -> None:
        if failure := self._writer.finish():
            log.error("%s", failure)

    def close(self) -> None:
        self._writer.close()

    def _would_hold_three_models(self) -> bool:
        """Whether a large model's copy would be in memory beside it and its rebuilt successor.

        One checkpoint is let through after each takeover, in case the rebuilds never stop.
        """
        schedule, saved = self._ledger.marks.schedule, self.last.model
        if not (self._directory and saved and schedule.plan):
            return False
        if saved.generation != schedule.generation:
            return False
        try:
            return saved.path(self._directory).stat().st_size >= _LARGE_MODEL
        except OSError:  # It is for the checkpoint to report trouble with the disk.
            return False
