"""The log of the requests that `serve` has acknowledged since its last checkpoint.

The file is a sequence of frames, each a length, a checksum and MessagePack: a head, and then one
entry for each batch. It holds decoded records, so recovery does not depend on the field settings.
"""

import os
import struct
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self, TypeVar

import msgspec
from msgspec import Struct
from xxhash import xxh32_intdigest as checksum

from streamclf.errors import StateError
from streamclf.ports import Batch, RebuildEvents
from streamclf.records import Document, Edit, EditResult, Label, Rejected
from streamclf.state.formats import PARTIAL, replacing

REQUESTS = "requests.log"
MOST_KEYS = 50_000
"""Each `Reply` counts as one more key."""

Accepted = Document | Label | Edit
Content = TypeVar("Content")

_POSITION = b"request "
_FRAME = struct.Struct("<III")
"""The content's length, a checksum of that length, and one of the content."""


class Reply(Struct, array_like=True, gc=False):
    """What a record of a request with a key was answered, if that was more than "accepted"."""

    place: int
    result: EditResult | None = None
    rejected: Rejected | None = None


class _Head(Struct):
    first: int
    """The number of the first entry."""
    keys: list[bytes] = []
    replies: dict[bytes, list[Reply]] = {}
    format: Literal[1] = 1


class _Logged(Struct, omit_defaults=True, gc=False):
    document: Document | None = None
    label: Label | None = None
    edit: Edit | None = None


class _Entry(Struct):
    time: float
    records: list[_Logged]
    keys: list[bytes]
    replies: dict[bytes, list[Reply]] = {}
    rebuild: RebuildEvents | None = None


def entries_applied(position: bytes) -> int | None:
    """How many entries a state with this position has applied. None if it is another source's."""
    if position and not position.startswith(_POSITION):
        return None
    return int(position.removeprefix(_POSITION) or 0)


class RequestLog:
    """Appends entries durably, and drops them once a checkpoint holds their effect."""

    def __init__(self, directory: Path, applied: int) -> None:
        """The directory must be locked, and its checkpoint have applied so many entries."""
        self._path, self._first = directory / REQUESTS, applied
        self._ends: list[int] = []
        """The offset after the head, and after each entry."""
        self._replies: OrderedDict[bytes, list[Reply]] = OrderedDict()
        self._remembered = 0
        for leftover in directory.glob(f"{REQUESTS}.*{PARTIAL}"):
            leftover.unlink()
        if not self._path.exists():
            self._rewrite(b"")
        self._file = os.open(self._path, os.O_RDWR)
        try:
            self._scan(applied)
            self.drop_before(applied)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._file)

    @property
    def position(self) -> bytes:
        """The position after the last log entry."""
        return _position(self._first + len(self._ends) - 1)

    def replies(self, key: bytes) -> list[Reply] | None:
        """The replies to a recent request with this key, or None if there was no such request."""
        return self._replies.get(key)

    def unapplied(self) -> Iterator[Batch]:
        """The entries, as batches to recover."""
        for number, start in enumerate(self._ends[:-1], self._first + 1):
            entry = self._decoded(self._content_at(start) or b"", _Entry)
            found = (each.document or each.label or each.edit for each in entry.records)
            records = list(filter(None, found))
            times, position = [entry.time] * len(records), _position(number)
            yield Batch(records, times, entry.time, position, published=True, rebuild=entry.rebuild)

    def append(
        self,
        time: float,
        records: Sequence[Accepted],
        replies: Mapping[bytes, list[Reply]],
        rebuild: RebuildEvents,
    ) -> None:
        """Return once the entry is on disk. `replies` has the key of each request that has one."""
        entry = _Entry(time, list(map(_logged, records)), list(replies), _given(replies), rebuild)
        frame, end = _frame(entry), self._ends[-1]
        with self._writing():
            written = 0
            while written < len(frame):
                written += os.pwrite(self._file, frame[written:], end + written)
            os.fsync(self._file)
        self._ends.append(end + len(frame))
        self._remember(entry)

    def drop_before(self, applied: int) -> None:
        """Replace the file by one without the entries that a checkpoint on disk has applied."""
        if applied <= self._first:
            return
        kept = self._ends[applied - self._first :] or self._ends[-1:]
        self._first = applied
        start = self._rewrite(os.pread(self._file, kept[-1] - kept[0], kept[0]))
        self._ends = [start + end - kept[0] for end in kept]
        old, self._file = self._file, os.open(self._path, os.O_RDWR)
        os.close(old)

    def _rewrite(self, entries: bytes) -> int:
        """Returns the offset of the entries."""
        head = _frame(_Head(self._first, list(self._replies), _given(self._replies)))
        with self._writing(), replacing(self._path) as file:
            file.writelines([head, entries])
        return len(head)

    def _scan(self, applied: int) -> None:
        """Check every frame, and cut off one that a crash left unfinished."""
        head = self._decoded(content := self._content_at(0) or b"", _Head)
        if head.first > applied:
            raise self._damaged("it goes with a later checkpoint")
        self._first, self._ends = head.first, [_FRAME.size + len(content)]
        self._remember(head)
        while (found := self._content_at(self._ends[-1])) is not None:
            self._remember(self._decoded(found, _Entry))
            self._ends.append(self._ends[-1] + _FRAME.size + len(found))
        os.ftruncate(self._file, self._ends[-1])

    def _content_at(self, offset: int) -> bytes | None:
        """None at the end of the file, or at a last frame that was never acknowledged."""
        left = os.fstat(self._file).st_size - offset - _FRAME.size
        if left < 0:
            return None
        header = os.pread(self._file, _FRAME.size, offset)
        length, of_length, of_content = _FRAME.unpack(header)
        if checksum(header[:4]) != of_length:
            # A power cut can leave zeros where the last write was to go.
            if any(os.pread(self._file, _FRAME.size + left, offset)):
                raise self._damaged("a checksum is wrong")
            return None
        content = os.pread(self._file, length, offset + _FRAME.size)
        if checksum(content) == of_content:
            return content
        if length < left:
            raise self._damaged("a checksum is wrong")
        return None

    def _remember(self, frame: _Head | _Entry) -> None:
        for key in frame.keys:
            if key not in self._replies:
                self._replies[key] = replies = frame.replies.get(key, [])
                self._remembered += 1 + len(replies)
        while self._remembered > MOST_KEYS and len(self._replies) > 1:
            self._remembered -= 1 + len(self._replies.popitem(last=False)[1])

    def _decoded(self, content: bytes, kind: type[Content]) -> Content:
        try:
            return msgspec.msgpack.decode(content, type=kind)
        except msgspec.DecodeError as error:
            raise self._damaged(f"{error}; it may be from a newer streamclf") from None

    def _damaged(self, cause: str) -> StateError:
        return StateError(
            f"{self._path} is damaged ({cause}). Restore the state from a backup, or delete that "
            "file to go on without the requests that came after the last checkpoint."
        )

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StateError(
                f"Cannot write {self._path}: {error.strerror}. Nothing that was acknowledged is "
                "lost. Make room there, or mend the disk."
            ) from error


def _position(applied: int) -> bytes:
    return b"%s%d" % (_POSITION, applied)


def _given(replies: Mapping[bytes, list[Reply]]) -> dict[bytes, list[Reply]]:
    return {key: its for key, its in replies.items() if its}


def _logged(record: Accepted) -> _Logged:
    if isinstance(record, Document):
        return _Logged(record)
    return _Logged(label=record) if isinstance(record, Label) else _Logged(edit=record)


def _frame(value: Struct) -> bytes:
    content = msgspec.msgpack.encode(value)
    of_length = checksum(len(content).to_bytes(4, "little"))
    return _FRAME.pack(len(content), of_length, checksum(content)) + content
