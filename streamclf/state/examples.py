"""Opens a state directory's store of examples, as its last checkpoint left it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import msgspec
from msgspec.structs import replace

from streamclf.errors import StateError
from streamclf.examples.database import damaged
from streamclf.examples.entries import Entry
from streamclf.examples.ledger import Ledger
from streamclf.examples.store import NEVER, Store
from streamclf.state.checkpoints import EXAMPLES, Checkpoint, current_model
from streamclf.state.first_log import copy_log


def open_ledger(directory: Path | None, saved: Checkpoint, multi_label: bool) -> Ledger:
    """Whatever came after the checkpoint is undone. A log of format 1 is copied in."""
    path = directory / EXAMPLES if directory else None
    if directory and saved.first_log:
        delete_store(directory)  # It is what an interrupted migration left.
    elif path and saved.ledger.end and not (path.is_file() and path.stat().st_size):
        raise damaged(path, "the file is missing")
    with ExitStack() as on_failure:
        if directory and saved.first_log:
            on_failure.callback(delete_store, directory)
        store = on_failure.enter_context(closing(Store(path)))
        store.verify(saved.ledger.end)
        store.roll_back(saved.ledger.end)
        ledger = Ledger(store, saved.ledger, multi_label)
        if directory and saved.first_log:
            copy_log(directory, saved.first_log, ledger, saved.saved_at)
        on_failure.pop_all()
    return ledger


def delete_store(directory: Path) -> None:
    for path in sorted(directory.glob(f"{EXAMPLES}*")):
        path.unlink()


@contextmanager
def reading(directory: Path) -> Iterator[tuple[Checkpoint, Store]]:
    """The last checkpoint of a state that another process may hold, and the store as it is now.

    A service's write-ahead log grows meanwhile, and its erasures wait, so do not linger.
    """
    saved, path = current_model(directory)[0], directory / EXAMPLES
    if not (saved.first_log or path.is_file()):
        raise damaged(path, "the file is missing")
    with closing(Ledger(Store(None if saved.first_log else path), saved.ledger)) as ledger:
        if saved.first_log:
            copy_log(directory, saved.first_log, ledger, saved.saved_at)
            saved = replace(saved, ledger=ledger.marks)
        else:
            ledger.store.database.hold_still()
            saved = current_model(directory)[0]  # The store has all the rows of this one.
        yield saved, ledger.store


def kept_examples(directory: Path) -> Iterator[Entry]:
    """The examples, in the order in which a rebuild learns them. It needs no lock.

    They are first copied to a nameless file, so that a slow caller holds up no service.
    """
    with TemporaryFile() as file:
        with reading(directory) as (saved, store):
            parts = store.in_parts(store.examples(NEVER, saved.ledger.first_example, 0, 0))
            try:
                lengths = [file.write(msgspec.msgpack.encode(entries)) for entries in parts]
                file.seek(0)
            except OSError as error:
                raise StateError(
                    f"Cannot copy the examples to the temporary directory: {error.strerror}."
                ) from error
        for length in lengths:
            yield from msgspec.msgpack.decode(file.read(length), type=list[Entry])
