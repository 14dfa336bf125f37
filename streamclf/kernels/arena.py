"""The memory layout of a sparse table of weights, and the kernels that read and write it.

Most terms are rare and bear on one or two classes, so a dense table would be nearly all zeros. Here
each term has a run of cells, side by side in one arena. A run has room for the next power of two of
its length, and moves to the end of the arena when the run outgrows that room.

Most of a document is common terms, though, which bear on many classes. Such a run is spread into
a full row, with each key at its own offset, so that nothing is searched for and many classes are
scored at once. The sums come out the same to the last bit, whichever form a run has.
"""

from typing import NamedTuple

import numpy as np

from streamclf.kernels.intrinsics import LANES, add_lanes, prefetch
from streamclf.kernels.jit import Floats, Indices, Ints, Records, kernel, leaf

RUN = np.dtype([("start", "u4"), ("length", "u4")], align=True)
USED, LIVE, TERMS = range(3)
ABSENT = 0xFFFFFFFF
"""The key of an unused place in a full row. The weight there is zero."""

CROWDED = 8
"""A run becomes a full row once the row would be less than this many times as long."""
_AHEAD = 16
"""The prefetch distance, in terms."""


class Arena(NamedTuple):
    """The arrays of a sparse table, for kernels."""

    runs: Records
    keys: Indices
    weights: Floats
    notes: Floats
    """A second number for each cell, which a learner needs for learning but not for scoring."""
    counts: Ints
    width: int
    """The length of a full row, which is a power of two. 0 turns full rows off."""


@kernel
def add_scores(arena: Arena, terms: Indices, values: Floats, scores: Floats) -> None:
    """Add the dot product of a row with each key's weights to that key's score."""
    runs, keys, weights = arena.runs, arena.keys, arena.weights
    classes = np.uint64(min(len(scores), arena.width))
    sums = np.zeros(len(scores) + LANES, np.float32)
    for term in terms:
        prefetch(runs, term)
    for term in terms[:_AHEAD]:
        _fetch(arena, runs[term], classes)
    for at in range(len(terms)):
        if at + _AHEAD < len(terms):
            _fetch(arena, runs[terms[at + _AHEAD]], classes)
        run = runs[terms[at]]
        start, value = np.uint64(run["start"]), values[at]
        if _is_partial(arena, run):
            for cell in range(start, start + run["length"]):
                sums[keys[cell]] += value * weights[cell]
        else:
            for lane in range(np.uint64(0), classes, np.uint64(LANES)):
                add_lanes(sums, lane, value, weights, start + lane)
    for key in range(len(scores)):
        scores[key] += sums[key]


@leaf
def _is_partial(arena: Arena, run: np.void) -> bool:
    """Whether the run is neither full nor empty. With few classes, this is always false."""
    return bool(run["length"] & arena.width - 1)


@leaf
def _fetch(arena: Arena, run: np.void, classes: np.uint64) -> None:
    prefetch(arena.keys, run["start"] * np.uint64(_is_partial(arena, run)))
    prefetch(arena.weights, run["start"])
    prefetch(arena.weights, run["start"] + min(np.uint64(run["length"]), classes))


@kernel
def room_to_locate(terms: int) -> Indices:
    """Allocate the buffer that `locate` needs for rows of up to `terms` terms."""
    return np.empty((2, terms), np.uint32)


@kernel
def locate(arena: Arena, terms: Indices, key: int, room: Indices) -> Indices:
    """Return each term's cell for a key. Missing cells are made, as zeros.

    The cells stay valid until the table next gains a cell, which may move a run, or `room` is used
    again.
    """
    cells, others, count = room[0, : len(terms)], room[1], np.uint64(0)
    for at in range(len(terms)):  # With no branch, since a run's form cannot be guessed.
        run = arena.runs[terms[at]]
        full = _is_full(arena, run)
        cells[at] = cell = np.uint64(run["start"]) + np.uint64(key * full)
        prefetch(arena.notes, cell * np.uint64(len(arena.notes) > 0))
        blank = arena.weights[cell] == 0  # A cell that has a weight has its key too.
        prefetch(arena.keys, cell * np.uint64(blank))
        others[count] = at
        count += np.uint64(blank | (not full))
    for at in others[:count]:
        cells[at] = _find(arena, terms[at], key)
    return cells


@leaf
def _find(arena: Arena, term: int, key: int) -> int:
    """Return a term's cell for a key, and make the cell if missing."""
    run = arena.runs[term]
    if not _is_full(arena, run):
        for cell in range(np.uint64(run["start"]), np.uint64(run["start"] + run["length"])):
            if arena.keys[cell] == key:
                return int(np.int64(cell))
        if not is_crowded(arena, run["length"] + 1):
            return append(arena, term, key)
        _move(arena, run, arena.width)
    in_row = np.uint64(run["start"]) + np.uint64(key)
    arena.counts[LIVE] += arena.keys[in_row] == ABSENT
    arena.keys[in_row] = key
    return int(np.int64(in_row))


@leaf
def append(arena: Arena, term: int, key: int) -> int:
    """Add a zero cell to the end of a term's uncrowded run, and return the cell."""
    run = arena.runs[term]
    length = int(np.int64(run["length"]))
    if length & (length - 1) == 0:
        _move(arena, run, length + 1)
    place(arena, run, key, np.float32(0), np.float32(0))
    arena.counts[LIVE] += 1
    return int(run["start"] + length)


@leaf
def _move(arena: Arena, run: np.void, cells: int) -> None:
    """Move a partial run to a place with room for `cells` cells."""
    old, length = np.uint64(run["start"]), np.uint64(run["length"])
    start_run(arena, run, cells)
    for cell in range(old, old + length):
        note = arena.notes[cell] if len(arena.notes) else np.float32(0)
        place(arena, run, arena.keys[cell], arena.weights[cell], note)


@leaf
def start_run(arena: Arena, run: np.void, cells: int) -> None:
    """Give a run an empty place at the end of the arena, with room for `cells` cells."""
    arena.counts[TERMS] += run["length"] == 0
    start, full, room = arena.counts[USED], is_crowded(arena, cells), 1
    while room < (arena.width if full else cells):
        room *= 2
    run["start"], run["length"] = start, room * full
    for cell in range(np.uint64(start), np.uint64(start + room * full)):
        _write(arena, cell, ABSENT, np.float32(0), np.float32(0))
    arena.counts[USED] += room


@leaf
def place(arena: Arena, run: np.void, key: int, weight: np.float32, note: np.float32) -> None:
    """Put a cell into a run that has room left."""
    full = _is_full(arena, run)
    cell = np.uint64(run["start"]) + np.uint64(key if full else run["length"])
    run["length"] += not full
    _write(arena, cell, key, weight, note)


@leaf
def _write(
    arena: Arena, cell: int | np.uint64, key: int, weight: np.float32, note: np.float32
) -> None:
    arena.keys[cell], arena.weights[cell] = key, weight
    if len(arena.notes):
        arena.notes[cell] = note


@leaf
def _is_full(arena: Arena, run: np.void) -> bool:
    return bool(0 < arena.width == run["length"])


@leaf
def is_crowded(arena: Arena, length: int) -> bool:
    return 0 < arena.width < CROWDED * length


@leaf
def terms_held(arena: Arena) -> int:
    """How many terms have a cell."""
    return int(arena.counts[TERMS])
