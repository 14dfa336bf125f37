"""An append-only file, stored in segments so that its oldest part can be deleted."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

SEGMENT_BYTES = 1 << 28
_ZEROS = memoryview(bytes(1 << 20))


class SegmentedFile:
    """One run of bytes, held in numbered files of a fixed size and addressed from its very start.

    Nothing in use is ever overwritten, so two addresses describe any earlier state of it.
    `sync` and `erase` may run on another thread while the file is read and written.
    """

    def __init__(self, directory: Path | None, name: str) -> None:
        """With no directory the files have no names, so even a kill leaves nothing behind."""
        self._directory, self._name = directory, name
        paths = directory.glob(f"{name}.{'[0-9]' * 8}") if directory else ()
        self._segments: dict[int, BinaryIO] = {
            int(path.suffix[1:]): path.open("r+b", buffering=0) for path in paths
        }

    def write(self, address: int, content: bytes) -> None:
        view = memoryview(content)
        for number, offset, size in _pieces(address, address + len(content)):
            if number not in self._segments:
                self._segments[number] = self._create(number)
            _write_all(self._segments[number], offset, view[:size])
            view = view[size:]

    def read(self, start: int, stop: int) -> bytes:
        """The result is short if the files are."""
        return b"".join(
            os.pread(self._segments[number].fileno(), size, offset)
            for number, offset, size in _pieces(start, stop)
            if number in self._segments
        )

    def sync(self) -> None:
        for segment in list(self._segments.values()):
            os.fsync(segment.fileno())

    def erase(self, start: int, stop: int) -> None:
        """Destroy all that lies before `stop`. What lies before `start` is known to be gone."""
        last, end = divmod(stop, SEGMENT_BYTES)
        for number in list(self._segments):
            if number < last:
                self._remove(number)
        if segment := self._segments.get(last):
            for offset in range(max(start - last * SEGMENT_BYTES, 0), end, len(_ZEROS)):
                _write_all(segment, offset, _ZEROS[: end - offset])

    def release(self, start: int, stop: int) -> None:
        """Give back the files that lie wholly between two addresses."""
        for number in list(self._segments):
            if start <= number * SEGMENT_BYTES <= stop - SEGMENT_BYTES:
                self._remove(number)

    def truncate(self, stop: int) -> None:
        last, end = divmod(stop, SEGMENT_BYTES)
        for number in list(self._segments):
            if number > last:
                self._remove(number)
        if segment := self._segments.get(last):
            segment.truncate(end)

    def close(self) -> None:
        for segment in self._segments.values():
            segment.close()

    def _create(self, number: int) -> BinaryIO:
        if self._directory is None:
            return tempfile.TemporaryFile(buffering=0)
        path = self._directory / f"{self._name}.{number:08}"
        path.touch(mode=0o600)
        return path.open("r+b", buffering=0)

    def _remove(self, number: int) -> None:
        self._segments.pop(number).close()
        if self._directory:
            (self._directory / f"{self._name}.{number:08}").unlink()


def _pieces(start: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """The segment, offset and size of each part of a range."""
    while start < stop:
        number, offset = divmod(start, SEGMENT_BYTES)
        size = min(stop - start, SEGMENT_BYTES - offset)
        yield number, offset, size
        start += size


def _write_all(segment: BinaryIO, offset: int, view: memoryview) -> None:
    # A disk that is filling up takes a part, and only the next write raises.
    while view:
        written = os.pwrite(segment.fileno(), view, offset)
        offset, view = offset + written, view[written:]
