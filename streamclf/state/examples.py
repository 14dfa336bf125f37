"""Opens a state directory's store of examples, as its last checkpoint left it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from streamclf.errors import StateError
from streamclf.examples.database import damaged
from streamclf.examples.entries import Entry
from streamclf.examples.ledger import Ledger
from streamclf.examples.store import NEVER, Store
from streamclf.state.checkpoints import EXAMPLES, Checkpoint, current_model
from streamclf.state.upgrade import needs_upgrade, upgrade_into


def open_ledger(directory: Path | None, saved: Checkpoint, multi_label: bool) -> Ledger:
    """Open the store, and undo whatever came after the checkpoint."""
    path, end = directory / EXAMPLES if directory else None, saved.ledger.cursors.end
    if path and end and not (path.is_file() and path.stat().st_size):
        raise damaged(path, "the file is missing")
    with ExitStack() as on_failure:
        store = on_failure.enter_context(closing(Store(path)))
        store.verify(end)
        store.roll_back(end)
        on_failure.pop_all()
    return Ledger(store, saved.ledger, multi_label)


@contextmanager
def reading(directory: Path) -> Iterator[tuple[Checkpoint, Store]]:
    """The last checkpoint of a state that another process may hold, and the store as it is now.

    A service's write-ahead log grows meanwhile, and its erasures wait, so do not linger.
    """
    current_model(directory)  # It raises if nothing is saved there.
    path, is_current = directory / EXAMPLES, not needs_upgrade(directory)
    if is_current and not path.is_file():
        raise damaged(path, "the file is missing")
    with closing(Store(path if is_current else None)) as store:
        if is_current:
            store.database.hold_still()
        # The store has all the rows of a checkpoint that is read after it.
        yield current_model(directory)[0] if is_current else upgrade_into(store, directory), store


def kept_examples(directory: Path) -> Iterator[Entry]:
    """The examples, in the order in which a rebuild learns them. No lock is needed.

    They are first copied to a nameless file, so that a slow caller holds up no service.
    """
    with TemporaryFile() as file:
        with reading(directory) as (saved, store):
            parts = store.in_parts(store.examples(NEVER, saved.ledger.cursors.first_example, 0, 0))
            try:
                lengths = [file.write(msgspec.msgpack.encode(entries)) for entries in parts]
                file.seek(0)
            except OSError as error:
                raise StateError(
                    f"Cannot copy the examples to the temporary directory: {error.strerror}."
                ) from error
        for length in lengths:
            yield from msgspec.msgpack.decode(file.read(length), type=list[Entry])
