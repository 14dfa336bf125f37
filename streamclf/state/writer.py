"""Writes checkpoints on a background thread, so that predictions do not wait for them."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from streamclf.errors import StateError
from streamclf.examples.store import Store
from streamclf.state import checkpoints
from streamclf.state.checkpoints import Checkpoint, SavedModel
from streamclf.state.formats import MODEL, replacing
from streamclf.state.teacher_file import drop_stale_answers
from streamclf.task.scorer import ModelCopy


class Copies(NamedTuple):
    """The models that a checkpoint has to write."""

    model: ModelCopy | None = None
    base: ModelCopy | None = None
    head_start: ModelCopy | None = None


class CheckpointWriter:
    """Writes one checkpoint at a time, and then deletes what only its predecessor needed."""

    def __init__(self, directory: Path | None, last: Checkpoint, store: Store, keep: int) -> None:
        self.last = last
        """The newest checkpoint that is known to be on disk."""
        self.erased_before = -1
        """No file holds a document that was forgotten before this entry number."""
        self._directory, self._store, self._keep = directory, store, keep
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[StateError | None] | None = None

    @property
    def busy(self) -> bool:
        return self._writing is not None and not self._writing.done()

    def start(self, checkpoint: Checkpoint, copies: Copies) -> None:
        self._writing = self._thread.submit(self._write, checkpoint, copies)

    def finish(self) -> StateError | None:
        """Wait for the write in hand, and return why the disk refused it, if it did."""
        writing, self._writing = self._writing, None
        return writing.result() if writing else None

    def close(self) -> None:
        self._thread.shutdown()

    def _write(self, checkpoint: Checkpoint, copies: Copies) -> StateError | None:
        try:
            if self._directory:
                self._commit(self._directory, checkpoint, copies)
            ledger = checkpoint.ledger
            self._store.erase(ledger.garbage(), ledger.cursors.end, ledger.cursors.last_forget)
            if self._directory:
                drop_stale_answers(self._directory, self._store, ledger.cursors.end)
            self.erased_before = min(ledger.erased_before(), self._store.zeroed_before)
        except OSError as error:
            return StateError(
                f"Cannot save a checkpoint in {self._directory}: {error.strerror}. "
                "The last one is intact. Make room there, or mend the disk."
            )
        except StateError as error:
            return error
        return None

    def _commit(self, directory: Path, checkpoint: Checkpoint, copies: Copies) -> None:
        """First everything that the checkpoint names is made durable, and then the checkpoint."""
        model, base, head_start = copies
        try:
            self._store.database.sync()
            if head_start:
                saved = self._save(directory, checkpoint, head_start)
                checkpoint = replace(checkpoint, head_start=saved)
            if base:
                checkpoint = replace(checkpoint, base=self._save(directory, checkpoint, base))
            if model:
                checkpoint = self._with_model(checkpoint, self._save(directory, checkpoint, model))
            checkpoints.write_checkpoint(directory, checkpoint)
        finally:
            # After a failure, only the disk knows which of the two checkpoints stands.
            self.last = checkpoints.read_checkpoint(directory) or self.last
            checkpoints.tidy(directory, self.last)

    def _save(self, directory: Path, checkpoint: Checkpoint, model: ModelCopy) -> SavedModel:
        number = 1 + max(
            (each.number for each in checkpoint.models() + self.last.models()), default=0
        )
        ledger = checkpoint.ledger
        facts = (
            checkpoint.saved_at,
            ledger.schedule.generation,
            ledger.cursors.end,
            model.fingerprint,
        )
        new = SavedModel(number, model.version, *facts)
        with replacing(new.path(directory)) as file:
            MODEL.write(model.content, file, consume=True)
        return new

    def _with_model(self, checkpoint: Checkpoint, new: SavedModel) -> Checkpoint:
        old, clean = checkpoint.model, checkpoint.ledger.schedule.clean_generation

        def if_clean(model: SavedModel | None) -> SavedModel | None:
            return model if model and model.generation >= clean else None

        earlier = list(filter(None, map(if_clean, [*checkpoint.earlier, old])))
        replaced = checkpoint.replaced if checkpoint.adoption == self.last.adoption else old
        return replace(
            checkpoint,
            model=new,
            earlier=checkpoints.thinned(earlier, self._keep, checkpoint.saved_at),
            replaced=if_clean(replaced),
            head_start=if_clean(checkpoint.head_start),
        )
