"""A sparse table of weights, term by key. The key is usually a class.

`arena.py` has the table's layout, and the kernels that read and write the table.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from streamclf.kernels.arena import ABSENT, CROWDED, LIVE, RUN, TERMS, USED, Arena, place, start_run
from streamclf.kernels.arrays import aligned_zeros, padded, with_ample_room, with_room
from streamclf.kernels.copy_on_write import CopyOnWrite, LazySnapshot, Ragged
from streamclf.kernels.intrinsics import LANES, prefetch
from streamclf.kernels.jit import Flags, Floats, Indices, Ints, leaf
from streamclf.kernels.top_k import ranked_magnitude
from streamclf.records import Snapshot

_AHEAD = 16
_BYTES_A_CELL = 24
"""About what the arena holds for each live cell, with spare room and vacated runs."""
_SPARE_KEYS = 2048
"""Extra keys to reserve, so that short blocks seldom have to compute the room again."""
_MOST_DEAD = 0.25
"""The arena is compacted once dropped terms' cells come to this share of the live cells."""
_MOST_STALE = 4
"""Memory is released, not reused, when it is this many times what the new contents need."""


class Cells(NamedTuple):
    """A table's cells with no gaps, term after term."""

    lengths: Indices
    keys: Indices
    weights: Floats
    notes: Floats

    @classmethod
    def zeros(cls, terms: int, cells: int) -> Self:
        """Allocate all columns in one array, which is likelier to get huge pages."""
        whole = aligned_zeros(terms + 3 * cells, "u4")
        keys, weights, notes = whole[terms:].reshape(3, cells)
        return cls(whole[:terms], keys, weights.view("f4"), notes.view("f4"))

    def first(self, terms: int, cells: int) -> Self:
        """Return a view of the first `terms` terms and `cells` cells."""
        return type(self)(
            self.lengths[:terms], self.keys[:cells], self.weights[:cells], self.notes[:cells]
        )


class Table:
    arena: Arena
    _terms: int
    """The number of terms. Later runs are spare."""
    _classes: int
    """The number of classes. A full row has no cell past this number."""
    _written: int
    """The most cells that earlier contents took up in this memory."""
    _dead: int
    """The cells of dropped terms that still take up room."""
    _spare_keys: int
    _term_room: int
    """The number of further keys, and the number of terms, that are sure to fit."""

    def __init__(self, full_rows: bool = False, noted: bool = False) -> None:
        """With `full_rows`, the keys must be classes. Only a `noted` table has notes."""
        self._full_rows, self._noted = full_rows, noted
        self._room_a_cell = 4 + CROWDED * full_rows
        """The most cells that one cell takes up as its run moves, or ends as a full row."""
        self.snapshots = CopyOnWrite()
        """Must be told which terms a kernel is about to change."""
        self._release()
        self.hold(Cells.zeros(0, 0))

    def __getstate__(self) -> dict[str, object]:
        """Leave the blank room out of a copy, where the room would take real memory."""
        runs, keys, weights, notes, counts, width = self.arena
        used = slice(counts[USED] + LANES)
        arena = Arena(runs, keys[used], weights[used], notes[used], counts, width)
        return vars(self) | {"arena": arena, "_spare_keys": -1}

    @property
    def nbytes(self) -> int:
        return int(self.arena.counts[LIVE]) * _BYTES_A_CELL

    def reserve(self, terms: int, touches: int, keys_per_touch: int, classes: int = 0) -> None:
        """Make room for a block of `touches` term occurrences, each adding `keys_per_touch`."""
        self._spare_keys -= touches * keys_per_touch
        if terms > self._terms:
            self._terms = terms
        if self._spare_keys >= 0 and terms <= self._term_room and classes <= self._classes:
            return
        if self._full_rows and classes > self.arena.width:
            self.hold(self.cells(), classes)
        self._classes, self._terms = max(classes, self._classes), max(terms, self._terms)
        used, live, _ = self.arena.counts.tolist()
        room = self._room_a_cell * (live + touches * keys_per_touch + _SPARE_KEYS)
        if width := self.arena.width:
            room = min(room, 2 * width * (touches + _SPARE_KEYS))
        self._make_room(terms, used, room)
        self._spare_keys, self._term_room = _SPARE_KEYS, len(self.arena.runs)

    def cells(self, first_key: int = 0) -> Cells:
        """Return the cells from `first_key` on, with their keys renumbered from zero."""
        return _cells_of(self._used(), self._classes, first_key)

    def hold(self, entries: Cells, classes: int = 0) -> None:
        """Replace the table's contents, and reuse the old memory unless far too large."""
        self.snapshots.before_changing_all()
        self._classes = max(classes, int(entries.keys.max(initial=0)) + 1)
        width = self._width(self._classes)
        self._terms = terms = len(entries.lengths)
        self._dead = self._term_room = 0
        self._spare_keys = -1
        crowded = int(np.count_nonzero(entries.lengths > width // CROWDED))
        zeros, room = width + LANES, 2 * len(entries.keys) + crowded * width
        self._written = max(self._written, int(self.arena.counts[USED]))
        if self._written > _MOST_STALE * room:
            self._release()
        runs, counts = np.zeros(terms, RUN), np.array([zeros, 0, 0])
        self.arena = self.arena._replace(runs=runs, counts=counts, width=width)
        # With what `reserve` will ask for, since growing then would hold the cells twice.
        self._make_room(terms, 0, zeros + room + self._room_a_cell * len(entries.keys))
        for column in self.arena.keys, self.arena.weights, self.arena.notes:
            column[:zeros] = 0  # Terms with no run are scored with these.
        if terms:
            _scatter(entries, self.arena)

    def keep(self, kept: Flags) -> Cells:
        """Drop the terms that are not kept, and return their cells."""
        self.snapshots.before_changing_all()
        runs, counts = padded(self.arena.runs, len(kept))[: len(kept)].view("u8"), self.arena.counts
        dropped = _cells_of(self.arena._replace(runs=runs.compress(~kept).view(RUN)), self._classes)
        self.arena = self.arena._replace(runs=runs.compress(kept).view(RUN))
        self._terms = self._term_room = len(self.arena.runs)
        counts[LIVE] -= len(dropped.keys)
        counts[TERMS] -= np.count_nonzero(dropped.lengths)
        self._dead += len(dropped.keys)
        if self._dead > _MOST_DEAD * counts[LIVE]:
            self.hold(self.cells(), self._classes)
        return dropped

    def truncate(self) -> None:
        """Drop the quarter of the cells whose weights are nearest zero, and any that tie."""
        if self.arena.counts[LIVE]:
            self.snapshots.before_changing_all()
            entries = self.cells()
            self._release()
            count = _keep_heavier(
                entries, ranked_magnitude(entries.weights, len(entries.keys) // 4)
            )
            self.hold(entries.first(len(entries.lengths), count), self._classes)

    def snapshot(self, scoring_only: bool) -> LazySnapshot:
        arena, classes = self._used(), self._classes
        names = Cells._fields[1 : 4 if self._noted and not scoring_only else 3]

        def read(terms: Ints) -> Ragged:
            runs = arena.runs.view("u8")[terms].view(RUN)
            lengths, *columns = _cells_of(arena._replace(runs=runs), classes)
            return Ragged(lengths, columns[: len(names)])

        def make() -> Snapshot:
            lengths, columns = pending.result()
            return {
                "lengths": np.trim_zeros(lengths, "b"),
                **dict(zip(names, columns, strict=True)),
            }

        pending = self.snapshots.begin(len(arena.runs), int(arena.counts[LIVE]), read)
        return LazySnapshot(make)

    def restore(self, snapshot: Mapping[str, Any]) -> None:
        """Without the notes, the table can only score."""
        if (notes := snapshot.get("notes")) is None:
            self._noted, notes = False, aligned_zeros(len(snapshot["weights"]), "f4")
            self._release()
        entries = Cells(snapshot["lengths"], snapshot["keys"], snapshot["weights"], notes)
        if {len(column) for column in entries[1:]} != {entries.lengths.sum()}:
            raise ValueError("a table's columns differ in length")
        self.hold(entries)

    def _release(self) -> None:
        """Give the arena's memory back. The table is unusable until the next `hold`."""
        none, counts = np.zeros(0, np.float32), np.zeros(3, np.int64)
        self.arena = Arena(np.zeros(0, RUN), np.zeros(0, np.uint32), none, none, counts, 0)
        self._written = 0

    def _used(self) -> Arena:
        return self.arena._replace(runs=self.arena.runs[: self._terms])

    def _width(self, classes: int) -> int:
        return 1 << max(1, classes - 1).bit_length() if self._full_rows else 0

    def _make_room(self, terms: int, used: int, more: int) -> None:
        runs, keys, weights, notes, counts, width = self.arena
        size = used + more + LANES  # Scoring reads a few cells past the end of a short row.
        keys, weights = with_ample_room(keys, size, used), with_ample_room(weights, size, used)
        notes = with_ample_room(notes, size, used) if self._noted else notes
        self.arena = Arena(with_room(runs, terms), keys, weights, notes, counts, width)


def _cells_of(arena: Arena, classes: int, first_key: int = 0) -> Cells:
    most = min(int(arena.counts[LIVE]), int(arena.runs["length"].sum()))
    out = Cells.zeros(len(arena.runs), most + 1)
    terms, cells = _gather(arena, classes, np.uint32(first_key), out) if most else (0, 0)
    return out.first(terms, cells)


@leaf
def _keep_heavier(entries: Cells, bar: np.float32) -> int:
    """Drop the cells whose weights are within `bar` of zero. Return the number of cells left."""
    (lengths, keys, weights, notes), start, at = entries, np.uint64(0), np.uint64(0)
    for term, length in enumerate(lengths):
        first = at
        for cell in range(start, start + length):
            weight = weights[cell]
            keys[at], weights[at], notes[at] = keys[cell], weight, notes[cell]
            at += np.uint64(abs(weight) > bar)
        lengths[term], start = at - first, start + length
    return int(np.int64(at))


@leaf
def _gather(arena: Arena, classes: int, first_key: np.uint32, out: Cells) -> tuple[int, int]:
    """Copy cells to `out`, which needs one spare. Return the counts of terms and cells."""
    terms, at, noted = 0, np.uint64(0), len(arena.notes) > 0
    longest = np.uint64(classes if arena.width else ABSENT)
    for term, run in enumerate(arena.runs[: len(out.lengths)]):
        coming = arena.runs[min(term + _AHEAD, len(arena.runs) - 1)]
        _fetch(arena, np.uint64(coming["start"]))
        _fetch(arena, np.uint64(coming["start"]) + min(np.uint64(coming["length"]), longest))
        start, first = np.uint64(run["start"]), at
        for cell in range(start, start + min(np.uint64(run["length"]), longest)):
            key, weight = arena.keys[cell], arena.weights[cell]
            out.keys[at], out.weights[at] = key - first_key, weight
            if noted:
                out.notes[at] = arena.notes[cell]
            at += np.uint64((key != ABSENT) & (key >= first_key))
        out.lengths[term] = at - first
        terms = term + 1 if at > first else terms
    return terms, int(np.int64(at))


@leaf
def _fetch(arena: Arena, cell: np.uint64) -> None:
    prefetch(arena.keys, cell)
    prefetch(arena.weights, cell)
    prefetch(arena.notes, cell * np.uint64(len(arena.notes) > 0))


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
