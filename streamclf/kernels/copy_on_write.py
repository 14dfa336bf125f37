"""Snapshots of large tables that take no time until they are read.

A service answers nothing while its model is copied. So a table's snapshot only notes what is to be
copied, and the thread that writes the snapshot out does the work. Meanwhile the table goes on
learning, and hands over each row before first changing that row.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from streamclf.errors import StateError
from streamclf.kernels.arrays import aligned_zeros
from streamclf.kernels.jit import Indices, Ints, leaf
from streamclf.records import Snapshot

_PARTS = 32
"""A table is copied in about this many parts. Learning waits for one part at most."""
_FEWEST_ROWS = 256


class Ragged(NamedTuple):
    """Rows of differing lengths, end to end in columns of four-byte items."""

    lengths: NDArray[Any]
    columns: Sequence[NDArray[Any]]


class LazySnapshot(Mapping[str, Any]):
    """A part of a snapshot that is built on first access."""

    def __init__(self, make: Callable[[], Snapshot]) -> None:
        self._make, self._content = make, dict[str, Any]()

    def __getitem__(self, key: str) -> Any:
        return self._made()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._made())

    def __len__(self) -> int:
        return len(self._made())

    def _made(self) -> Snapshot:
        self._content = self._content or self._make()
        return self._content


class PendingCopy:
    """A copy in progress of a table's rows, as they stood when the copy began."""

    def __init__(self, rows: int, most_cells: int, read: Callable[[Ints], Ragged]) -> None:
        """`read` copies the given rows, and may leave out empty rows at the end."""
        self.is_over = False
        """Whether the copy no longer needs the table."""
        self._most_cells, self._read = most_cells, read
        self._unread = np.ones(rows, np.bool_)
        self._saved: list[tuple[Ints, Ragged]] = []
        self._lengths = np.zeros(rows, np.uint32)
        self._whole: Ragged | None = None
        self._completing, self._next, self._reading = (threading.Lock() for _ in range(3))

    def save(self, rows: NDArray[Any]) -> None:
        """Copy the given rows now, unless already copied. Rows may repeat or be out of range."""
        wanted = np.zeros_like(self._unread)
        wanted[rows[(rows >= 0) & (rows < len(wanted))]] = True
        with self._turn():
            if len(rows := np.flatnonzero(wanted & self._unread)):
                self._saved.append((rows, self._read_rows(rows)))
                self._unread[rows] = False

    def complete(self) -> None:
        with self._completing:
            if self.is_over:
                return
            try:
                self._whole = self._assemble()
            finally:
                with self._turn():
                    self.is_over, self._unread[:] = True, False
                    del self._read, self._saved  # Both may hold memory that the table freed.

    def result(self) -> Ragged:
        self.complete()
        if self._whole is None:
            raise StateError("The model was not saved, since copying it was cut short.")
        return self._whole

    def _assemble(self) -> Ragged:
        count, columns = len(self._unread), list[NDArray[Any]]()
        step, starts = max(_FEWEST_ROWS, count // _PARTS), np.zeros(count + 1, np.int64)
        for first in range(0, max(1, count), step):
            span = slice(first, first + step)
            with self._turn():
                rows = first + np.flatnonzero(self._unread[span])
                part = self._read_rows(rows)
                self._unread[span] = False
            starts[1:][span] = starts[first] + self._lengths[span].cumsum(dtype=np.int64)
            assert starts[1:][span].max(initial=0) <= self._most_cells, "A row changed unannounced."
            if not columns:
                columns = [aligned_zeros(self._most_cells, each.dtype) for each in part.columns]
            _place(part, starts[rows], columns)
        for rows, part in self._saved:
            _place(part, starts[rows], columns)
        return Ragged(self._lengths, [column[: starts[-1]] for column in columns])

    def _read_rows(self, rows: Ints) -> Ragged:
        part = self._read(rows)
        self._lengths[rows[: len(part.lengths)]] = part.lengths
        return part

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Take a fair lock. With a single lock, the releasing thread would take it again."""
        with self._next:
            self._reading.acquire()
        try:
            yield
        finally:
            self._reading.release()


class CopyOnWrite:
    """The pending copies of a table, held weakly so that an abandoned copy is forgotten."""

    def __init__(self) -> None:
        self._pending: list[ref[PendingCopy]] = []

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        """A copy of the table starts with no pending copies."""
        return type(self), ()

    def begin(self, rows: int, most_cells: int, read: Callable[[Ints], Ragged]) -> PendingCopy:
        pending = PendingCopy(rows, most_cells, read)
        self._pending = [*map(ref, self._incomplete()), ref(pending)]
        return pending

    def before_changing(self, rows: NDArray[Any]) -> None:
        if self._pending:
            self._pending = [*map(ref, incomplete := self._incomplete())]
            for pending in incomplete:
                pending.save(rows)

    def before_changing_all(self) -> None:
        for pending in self._incomplete():
            pending.complete()
        self._pending = []

    def _incomplete(self) -> list[PendingCopy]:
        return [copy for each in self._pending if (copy := each()) and not copy.is_over]


def _place(part: Ragged, starts: Ints, columns: Sequence[NDArray[Any]]) -> None:
    lengths = part.lengths.astype(np.uint32, copy=False)
    for cells, column in zip(part.columns, columns, strict=True):
        _copy_rows(lengths, cells.view(np.uint32), starts, column.view(np.uint32))


@leaf
def _copy_rows(lengths: Indices, cells: Indices, starts: Ints, to: Indices) -> None:
    """Copy each row to its start in `to`. Adjacent rows are copied together."""
    first = row = 0
    while row < len(lengths):
        start, count = starts[row], 0
        while row < len(lengths) and starts[row] == start + count:
            count, row = count + lengths[row], row + 1
        for cell in range(count):
            to[np.uint64(start + cell)] = cells[np.uint64(first + cell)]
        first += count
