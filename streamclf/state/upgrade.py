"""Upgrades a state of release 0.1.0, which kept its documents in a log, before the state opens."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import reduce
from operator import xor
from pathlib import Path
from struct import Struct as Layout

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from streamclf.examples.database import damaged
from streamclf.examples.entries import Entry, Labelling, Served
from streamclf.examples.ledger import Cursors, Ledger
from streamclf.examples.store import Store
from streamclf.records import Fields, Labels
from streamclf.state.checkpoints import (
    EXAMPLES,
    HEAD,
    Checkpoint,
    headless,
    read_checkpoint,
    write_checkpoint,
)
from streamclf.state.formats import CHECKPOINT

_FOLDER = "waiting"
_SEGMENT_BYTES = 1 << 28
_ROW = Layout("<7Q")
"""A row's words XOR to the entry's checksum. The fifth is its address, the sixth its size."""
_WRITTEN_AT_ONCE = 1024


class _Log(Struct, frozen=True):
    """The part of the log that a checkpoint of format 1 names."""

    start: int
    end: int
    assumed: int
    adopted: int
    whole: bool
    """The log holds every example that the model learned, so no base model is needed."""


class _Logged(Struct, array_like=True):
    """An entry as the log holds it."""

    kind: int
    id: str
    text: str | None
    fields: Fields
    labels: Labels | None
    attached: Labels | None
    served: Served | None
    predicted: Labels | None
    number: int
    arrival: float


def needs_upgrade(directory: Path) -> bool:
    return _log_of(directory) is not None


def upgrade(directory: Path) -> None:
    """Move the log of a locked directory into the store. A kill at any point loses nothing."""
    if needs_upgrade(directory):
        _delete_store(directory)  # An interrupted upgrade may have left one.
        try:
            with closing(Store(directory / EXAMPLES)) as store:
                upgraded = upgrade_into(store, directory)
                store.commit(upgraded.ledger.cursors.end)
        except BaseException:
            _delete_store(directory)
            raise
        write_checkpoint(directory, upgraded)
    if any(directory.glob(f"{_FOLDER}/rows.*")) and not (directory / HEAD).exists():
        raise headless(directory)
    if (directory / _FOLDER).is_dir() and read_checkpoint(directory):
        shutil.rmtree(directory / _FOLDER)


def upgrade_into(store: Store, directory: Path) -> Checkpoint:
    """Copy the log into an empty store, and return its checkpoint. The log is left as it is."""
    saved, log = read_checkpoint(directory), _log_of(directory)
    assert saved
    assert log
    ledger = Ledger(store, replace(saved.ledger, cursors=Cursors()))
    cursors, clock = ledger.cursors, ledger.clock
    now, skew = clock.now, clock.skew
    for old in _read(directory / _FOLDER, log):
        clock.now, known = old.arrival, ledger.get(old.id)
        entry = Entry(old.id, old.text, old.fields)
        if known and old.text is not None and (known.text, known.fields) == (old.text, old.fields):
            entry = replace(known)
        if old.labels is None:
            entry.history = ()
        elif old.labels != entry.labels:
            time = saved.saved_at if skew is None else old.arrival - skew
            entry.history = entry.history_with(Labelling(old.labels, None, time, cursors.end))
        entry.attached, entry.served, entry.predicted = old.attached, old.served, old.predicted
        ledger.put(entry, known)
        if old.number < log.assumed:
            cursors.assumed = cursors.end
        if old.number < log.adopted:
            cursors.adoption_sequence = cursors.end
        if ledger.must_commit or old.number % _WRITTEN_AT_ONCE == 0:
            ledger.write({})
    ledger.write({})
    clock.now, cursors.base_model_end = now, 0 if log.whole else cursors.end
    ledger.flush()
    return replace(saved, ledger=ledger.state)


def _log_of(directory: Path) -> _Log | None:
    if not (path := directory / HEAD).is_file():
        return None
    with path.open("rb") as file, CHECKPOINT.understanding(path):
        log = CHECKPOINT.read(file, path).get("first_log")
        return msgspec.convert(log, _Log) if log else None


def _delete_store(directory: Path) -> None:
    for path in directory.glob(f"{EXAMPLES}*"):
        path.unlink()


def _read(folder: Path, log: _Log) -> Iterator[_Logged]:
    decode = msgspec.msgpack.Decoder(_Logged).decode
    with ExitStack() as opened:
        paths = folder.glob(f"*.{'[0-9]' * 8}")
        files = {path.name: opened.enter_context(path.open("rb")) for path in paths}

        def read(name: str, address: int, size: int) -> bytes:
            """Read from a run of bytes that is held in numbered files of a fixed size."""
            content = b""
            while len(content) < size:
                number, offset = divmod(address + len(content), _SEGMENT_BYTES)
                if file := files.get(f"{name}.{number:08}"):
                    file.seek(offset)
                if not (part := file and file.read(min(size - len(content), _SEGMENT_BYTES))):
                    raise damaged(folder, "a file is missing or cut short")
                content += part
            return content

        for number in range(log.start, log.end):
            words = _ROW.unpack(read("rows", number * _ROW.size, _ROW.size))
            content = read("entries", words[4], words[5])
            if xxh3_64_intdigest(content) != reduce(xor, words):
                raise damaged(folder, "a checksum is wrong")
            yield decode(content)
