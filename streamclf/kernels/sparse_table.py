"""A sparse table of weights, term by key. The key is usually a class.

`arena.py` has its layout, and the kernels that read and write it.
"""

from typing import NamedTuple, Self

import numpy as np

from streamclf.kernels.arena import ABSENT, CROWDED, LIVE, RUN, USED, Arena, place, start_run
from streamclf.kernels.arrays import aligned_zeros, padded, with_ample_room, with_room
from streamclf.kernels.intrinsics import LANES, prefetch
from streamclf.kernels.jit import Flags, Floats, Indices, leaf
from streamclf.records import Snapshot

_AHEAD = 16
_BYTES_A_CELL = 24
"""About what the arena holds for each live cell, with spare room and vacated runs."""


class Cells(NamedTuple):
    """A table's cells with no gaps, term after term."""

    lengths: Indices
    keys: Indices
    weights: Floats
    notes: Floats

    @classmethod
    def zeros(cls, terms: int, cells: int) -> Self:
        weights, notes = aligned_zeros(cells, "f4"), aligned_zeros(cells, "f4")
        return cls(aligned_zeros(terms, "u4"), aligned_zeros(cells, "u4"), weights, notes)

    def where(self, wanted: Flags) -> Self:
        places, held = np.flatnonzero(wanted), np.flatnonzero(self.lengths)
        lengths, counts = np.zeros_like(self.lengths), self.lengths[held]
        lengths[held] = np.add.reduceat(wanted, counts.cumsum(dtype="i8") - counts, dtype="u4")
        return type(self)(lengths, self.keys[places], self.weights[places], self.notes[places])


class Table:
    arena: Arena
    _terms: int
    """The runs past so many are spare."""

    def __init__(self, full_rows: bool = False, noted: bool = False) -> None:
        """Where it has `full_rows`, its keys must be classes. Only a `noted` table has notes."""
        self._full_rows, self._noted = full_rows, noted
        self.hold(Cells.zeros(0, 0))

    def __getstate__(self) -> dict[str, object]:
        """A copy leaves out the blank room, which takes no memory until it is written to."""
        runs, keys, weights, notes, counts, width = self.arena
        used = slice(counts[USED] + LANES)
        return vars(self) | {
            "arena": Arena(runs, keys[used], weights[used], notes[used], counts, width)
        }

    @property
    def nbytes(self) -> int:
        return int(self.arena.counts[LIVE]) * _BYTES_A_CELL

    def reserve(self, terms: int, touches: int, keys_per_touch: int, classes: int = 0) -> None:
        """Make room for a block that touches so many terms, and may add so many keys each time."""
        if self._full_rows and classes > self.arena.width:
            self.hold(self.cells(), classes)
        used, live, _ = self.arena.counts.tolist()
        width, cells = self.arena.width, live + touches * keys_per_touch
        # A run's moves take less than four times its final length, unless it ends as a full row.
        room = min((4 + CROWDED) * cells, 2 * width * touches) if width else 4 * cells
        self._make_room(terms, used, room)

    def cells(self) -> Cells:
        out = Cells.zeros(self._terms, self.arena.counts[LIVE] + 1)
        terms, cells = _gather(self.arena, out) if self.arena.counts[LIVE] else (0, 0)
        return Cells(out.lengths[:terms], out.keys[:cells], out.weights[:cells], out.notes[:cells])

    def hold(self, entries: Cells, classes: int = 0) -> None:
        """Replace the contents."""
        width = self._width(max(classes, int(entries.keys.max(initial=0)) + 1))
        self._terms = terms = len(entries.lengths)
        first = np.zeros(width + LANES, np.float32)  # Terms with no run are scored with these.
        notes, counts = first if self._noted else first[:0], np.array([len(first), 0, 0])
        self.arena = Arena(
            np.zeros(terms, RUN), first.astype("u4"), first.copy(), notes, counts, width
        )
        crowded = int(np.count_nonzero(entries.lengths > width // CROWDED))
        self._make_room(terms, len(first), 2 * len(entries.keys) + crowded * width)
        if terms:
            _scatter(entries, self.arena)

    def keep(self, kept: Flags) -> None:
        """Drop the terms that are not kept, and close the gaps."""
        self.arena = self.arena._replace(runs=padded(self.arena.runs, len(kept))[: len(kept)][kept])
        self._terms = len(self.arena.runs)
        self.hold(self.cells(), self.arena.width)

    def truncate(self) -> None:
        """Drop the quarter of the cells whose weights are nearest zero, and any that tie."""
        entries = self.cells()
        if len(sizes := np.abs(entries.weights)):
            wanted = sizes > np.partition(sizes, len(sizes) // 4)[len(sizes) // 4]
            self.hold(entries.where(wanted), self.arena.width)

    def snapshot(self, scoring_only: bool) -> Snapshot:
        snapshot = self.cells()._asdict()
        if scoring_only or not snapshot["notes"].any():
            del snapshot["notes"]
        return snapshot

    def restore(self, snapshot: Snapshot) -> None:
        entries = Cells(**{"notes": np.zeros_like(snapshot["weights"]), **snapshot})
        if {len(column) for column in entries[1:]} != {entries.lengths.sum()}:
            raise ValueError("a table's columns differ in length")
        self.hold(entries)

    def _width(self, classes: int) -> int:
        return 1 << max(1, classes - 1).bit_length() if self._full_rows else 0

    def _make_room(self, terms: int, used: int, more: int) -> None:
        runs, keys, weights, notes, counts, width = self.arena
        self._terms = max(self._terms, terms)
        size = used + more + LANES  # Scoring reads a few cells past the end of a short row.
        if len(runs) < terms or len(keys) < size:
            keys, weights = with_ample_room(keys, size, used), with_ample_room(weights, size, used)
            notes = with_ample_room(notes, size, used) if self._noted else notes
            self.arena = Arena(with_room(runs, terms), keys, weights, notes, counts, width)


@leaf
def _gather(arena: Arena, out: Cells) -> tuple[int, int]:
    """Returns how many terms and cells it has written. One more cell is scribbled on."""
    terms, at = 0, np.uint64(0)
    for term, run in enumerate(arena.runs[: len(out.lengths)]):
        coming = arena.runs[min(term + _AHEAD, len(arena.runs) - 1)]["start"]
        prefetch(arena.keys, coming)
        prefetch(arena.weights, coming)
        prefetch(arena.notes, coming * np.uint64(len(arena.notes) > 0))
        start, first = np.uint64(run["start"]), at
        for cell in range(start, start + run["length"]):
            out.keys[at], out.weights[at] = arena.keys[cell], arena.weights[cell]
            if len(arena.notes):
                out.notes[at] = arena.notes[cell]
            at += np.uint64(arena.keys[cell] != ABSENT)
        if at > first:
            out.lengths[term], terms = at - first, term + 1
    return terms, int(np.int64(at))


@leaf
def _scatter(entries: Cells, arena: Arena) -> None:
    at = 0
    for term, length in enumerate(entries.lengths):
        if length:
            start_run(arena, arena.runs[term], length)
        for _ in range(length):
            place(arena, arena.runs[term], entries.keys[at], entries.weights[at], entries.notes[at])
            at += 1
    arena.counts[LIVE] = at
