"""Entries on disk, numbered in the order in which they were made."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from streamclf.errors import StateError
from streamclf.feedback.entries import Entry
from streamclf.feedback.segments import SegmentedFile
from streamclf.kernels.hashing import id_hashes
from streamclf.kernels.jit import Hashes, Records

ROW = np.dtype(
    [
        ("key", "<u8"),
        ("kind", "<i8"),
        ("arrival", "<f8"),
        ("load", "<i8"),
        ("address", "<i8"),
        ("size", "<i8"),
        ("seal", "<u8"),
    ]
)
"""All that expiry needs of an entry. The seal makes a row's words XOR to its entry's checksum."""

_CHECKED_AT_ONCE = 256

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Entry).decode


class Mark(Struct, frozen=True):
    """A position in the log: an entry's number and its byte address."""

    number: int = 0
    address: int = 0


class Log:
    """An append-only log in two files: the encoded entries, and a fixed-size row for each."""

    def __init__(self, directory: Path | None, end: Mark) -> None:
        self.end = end
        self._directory = directory
        self._entries, self._rows = (
            SegmentedFile(directory, "entries"),
            SegmentedFile(directory, "rows"),
        )

    def append(self, entries: Sequence[Entry]) -> Hashes:
        """Returns the hashes of their ids."""
        rows, encoded = np.zeros(len(entries), ROW), list(map(_encode, entries))
        rows["key"] = keys = id_hashes(map(attrgetter("id"), entries))
        for column in ("kind", "arrival", "load"):
            rows[column] = np.fromiter(map(attrgetter(column), entries), ROW[column])
        rows["size"] = sizes = np.fromiter(map(len, encoded), np.int64)
        rows["address"] = self.end.address + sizes.cumsum() - sizes
        rows["seal"] = _checksums(encoded) ^ _folded(rows)
        try:
            self._entries.write(self.end.address, b"".join(encoded))
            self._rows.write(self.end.number * ROW.itemsize, rows.tobytes())
        except OSError as error:
            raise StateError(
                f"Cannot keep documents in {self._directory or 'the temporary directory'}: "
                f"{error.strerror}. Make room there, or lower --max-waiting."
            ) from error
        self.end = Mark(self.end.number + len(rows), self.end.address + int(sizes.sum()))
        return keys

    def rows(self, first: int, most: int) -> Records:
        stop = min(first + most, self.end.number)
        content = self._rows.read(first * ROW.itemsize, stop * ROW.itemsize)
        if len(content) != (stop - first) * ROW.itemsize:
            raise self._damaged()
        return np.frombuffer(content, ROW)

    def entry(self, number: int) -> Entry:
        *_, address, size, _ = self.rows(number, 1).item()
        return _decode(self._entries.read(address, address + size))

    def checked(self, start: Mark) -> Iterator[tuple[int, Records]]:
        """Every row from `start` on, in numbered runs, once its entry has proved to be intact."""
        address = start.address
        for first in range(start.number, self.end.number, _CHECKED_AT_ONCE):
            rows = self.rows(first, _CHECKED_AT_ONCE)
            edges = [0, *rows["size"].cumsum().tolist()]
            content = memoryview(
                self._entries.read(address, min(address + edges[-1], self.end.address))
            )
            encoded = [content[part] for part in map(slice, edges, edges[1:])]
            if (_checksums(encoded) != _folded(rows)).any():
                raise self._damaged()
            address += edges[-1]
            yield first, rows

    def truncate(self, end: Mark) -> None:
        self._entries.truncate(end.address)
        self._rows.truncate(end.number * ROW.itemsize)

    def release(self, start: Mark, stop: Mark) -> None:
        self._entries.release(start.address, stop.address)
        self._rows.release(start.number * ROW.itemsize, stop.number * ROW.itemsize)

    def sync(self) -> None:
        self._entries.sync()
        self._rows.sync()

    def erase(self, start: Mark, stop: Mark) -> None:
        self._entries.erase(start.address, stop.address)
        self._rows.erase(start.number * ROW.itemsize, stop.number * ROW.itemsize)

    def close(self) -> None:
        self._entries.close()
        self._rows.close()

    def _damaged(self) -> StateError:
        return StateError(
            f"The waiting documents in {self._directory} are damaged. Restore the state from a "
            "backup, or start a new one that takes over its model with --adopt-model."
        )


def _checksums(encoded: Sequence[bytes | memoryview]) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64)


def _folded(rows: Records) -> Hashes:
    return np.asarray(np.bitwise_xor.reduce(rows.view("<u8").reshape(len(rows), -1), axis=1))
