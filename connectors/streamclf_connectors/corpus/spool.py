"""Temporary storage for records that are read back in another order."""

import tempfile
from array import array
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")

_BYTES_IN_MEMORY = 64_000_000


class Progress:
    """How far the latest spool has been read back, as a share. None while files are being read."""

    share: float | None = None


class Spool(Generic[T]):
    """Holds items in memory up to a bound, and further items in a nameless temporary file."""

    def __init__(self, kind: type[T], progress: Progress) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._ends = array("q", [0])
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._progress = progress

    def add(self, item: T) -> None:
        self._ends.append(self._ends[-1] + self._file.write(msgspec.msgpack.encode(item)))

    def drain(self, order: Sequence[int]) -> Iterator[T]:
        with self._file:
            for done, index in enumerate(order):
                self._progress.share = done / len(order)
                self._file.seek(self._ends[index])
                yield self._decode(self._file.read(self._ends[index + 1] - self._ends[index]))
        self._progress.share = None
