"""Copies the log in which checkpoint format 1 kept its documents into the store."""

from collections.abc import Iterator
from contextlib import closing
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
from streamclf.examples.ledger import Ledger
from streamclf.records import Fields, Labels

FOLDER = "waiting"

_SEGMENT_BYTES = 1 << 28
_ROW = Layout("<7Q")
"""Its words XOR to the entry's checksum. The fifth is the entry's address, the sixth its size."""
_WRITTEN_AT_ONCE = 1024


class FirstLog(Struct, frozen=True):
    """The part of the log that a checkpoint of format 1 names."""

    start: int
    end: int
    assumed: int
    adopted: int
    counts: list[int]
    whole: bool
    """It holds every example that the model learned, so no base model is needed."""


class _Logged(Struct, array_like=True):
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


def copy_log(directory: Path, log: FirstLog, ledger: Ledger, saved_at: float) -> None:
    """The ledger must be empty. The log is left as it is."""
    marks, clock = ledger.marks, ledger.marks.clock
    now, skew = clock.now, clock.skew
    for old in _read(directory / FOLDER, log):
        clock.now, known = old.arrival, ledger.get(old.id)
        entry = Entry(old.id, old.text, old.fields)
        if known and old.text is not None and (known.text, known.fields) == (old.text, old.fields):
            entry = replace(known)
        if old.labels is None:
            entry.history = ()
        elif old.labels != entry.labels:
            time = saved_at if skew is None else old.arrival - skew
            entry.history = entry.history_with(Labelling(old.labels, None, time, marks.end))
        entry.attached, entry.served, entry.predicted = old.attached, old.served, old.predicted
        ledger.put(entry, known)
        if old.number < log.assumed:
            marks.assumed = marks.end
        if old.number < log.adopted:
            marks.adopted = marks.end
        if ledger.must_commit or old.number % _WRITTEN_AT_ONCE == 0:
            ledger.write({})
    ledger.write({})
    clock.now, marks.inherited = now, 0 if log.whole else marks.end


def _read(folder: Path, log: FirstLog) -> Iterator[_Logged]:
    decode = msgspec.msgpack.Decoder(_Logged).decode
    with closing(_Segments(folder, "rows")) as rows, closing(_Segments(folder, "entries")) as data:
        for number in range(log.start, log.end):
            words = _ROW.unpack(rows.read(number * _ROW.size, _ROW.size))
            content = data.read(words[4], words[5])
            if xxh3_64_intdigest(content) != reduce(xor, words):
                raise damaged(folder, "a checksum is wrong")
            yield decode(content)


class _Segments:
    """Reads one run of bytes that is held in numbered files of a fixed size."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        paths = folder.glob(f"{name}.{'[0-9]' * 8}")
        self._files = {int(path.suffix[1:]): path.open("rb") for path in paths}

    def read(self, address: int, size: int) -> bytes:
        content = b""
        while len(content) < size:
            number, offset = divmod(address + len(content), _SEGMENT_BYTES)
            if file := self._files.get(number):
                file.seek(offset)
            if not (part := file and file.read(min(size - len(content), _SEGMENT_BYTES))):
                raise damaged(self._folder, "a file is missing or cut short")
            content += part
        return content

    def close(self) -> None:
        for file in self._files.values():
            file.close()
