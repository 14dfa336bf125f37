"""Writes checkpoints on a background thread, so that predictions do not wait for them."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from streamclf.errors import StateError
from streamclf.feedback.ledger import Ledger
from streamclf.records import Snapshot
from streamclf.state import checkpoints
from streamclf.state.checkpoints import DOCUMENTS, Checkpoint, SavedModel
from streamclf.state.formats import MODEL, replacing, sync_directory


class CheckpointWriter:
    def __init__(self, directory: Path | None, last: Checkpoint, ledger: Ledger, keep: int) -> None:
        self.last = last
        """The newest checkpoint that is known to be on disk."""
        self._directory, self._ledger, self._keep = directory, ledger, keep
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[StateError | None] | None = None

    @property
    def busy(self) -> bool:
        return self._writing is not None and not self._writing.done()

    def start(self, checkpoint: Checkpoint, model: tuple[int, Snapshot] | None) -> None:
        """Begin to write. `model` is a version and its content, if the model has changed."""
        self._writing = self._thread.submit(self._write, checkpoint, model)

    def finish(self) -> StateError | None:
        """Wait for the write in hand, and return why the disk refused it, if it did."""
        writing, self._writing = self._writing, None
        return writing.result() if writing else None

    def close(self) -> None:
        self._thread.shutdown()

    def _write(
        self, checkpoint: Checkpoint, model: tuple[int, Snapshot] | None
    ) -> StateError | None:
        try:
            if self._directory:
                self._commit(self._directory, checkpoint, model)
            self._ledger.erase(checkpoint.ledger)
        except OSError as error:
            return StateError(
                f"Cannot save a checkpoint in {self._directory}: {error.strerror}. "
                "The last one is intact. Make room there, or mend the disk."
            )
        return None

    def _commit(
        self, directory: Path, checkpoint: Checkpoint, model: tuple[int, Snapshot] | None
    ) -> None:
        """First everything that the checkpoint names is made durable, and then the checkpoint."""
        try:
            self._ledger.log.sync()
            sync_directory(directory / DOCUMENTS)
            if model:
                checkpoint = self._add_model(directory, checkpoint, *model)
            checkpoints.write_checkpoint(directory, checkpoint)
        finally:
            # After a failure, only the disk knows which of the two checkpoints stands.
            self.last = checkpoints.read_checkpoint(directory) or self.last
            checkpoints.tidy(directory, self.last)

    def _add_model(
        self, directory: Path, checkpoint: Checkpoint, version: int, content: Snapshot
    ) -> Checkpoint:
        old, now = checkpoint.model, checkpoint.saved_at
        new = SavedModel(old.number + 1 if old else 1, version, now)
        with replacing(new.path(directory)) as file:
            MODEL.write(content, file)
        earlier = checkpoints.thinned([*checkpoint.earlier, *filter(None, [old])], self._keep, now)
        replaced = checkpoint.replaced if checkpoint.adoption == self.last.adoption else old
        return replace(checkpoint, model=new, earlier=earlier, replaced=replaced)
