"""Nearest neighbours among embeddings: a class scores the cosine of its nearest example.

A class with no example among the `k` nearest scores as the last of the `k` does. With multi-label
data, the cosine of the nearest example without the class is subtracted. Static vectors are compared
by their signs first, 64 at a step (Charikar, 2002), and only the `k` best by that measure are read
whole.

A new example replaces the oldest, passing over classes that hold under half of an even share of the
window. Thus neither a flood of one class nor sorted labels push a class out. A correction relabels
the stored example.
"""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from streamclf.kernels.arrays import aligned_zeros, padded
from streamclf.kernels.byte_lanes import MASK_WIDTH, QUERIES, between, dot_queries
from streamclf.kernels.intrinsics import popcount, prefetch
from streamclf.kernels.jit import Bytes, Flags, Floats, Hashes, Ints, kernel, leaf
from streamclf.kernels.top_k import LEFT_OUT, Room, ranked, room_to_select, smallest
from streamclf.learners.base import DenseLearner, DenseSettings, Neighbours, Targets, find_example
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.embeddings import STATIC_WIDTH, UNIT, Embeddings, cosine

_SIGN_WORDS = STATIC_WIDTH // 64
_AHEAD = 6
"""The prefetch distance, in examples."""
_USED, _HAND, _GROUPS = range(3)


class DenseNeighboursSettings(DenseSettings, frozen=True):
    k: Annotated[int, Meta(ge=2, le=1000)] = 48
    window: Annotated[int, Meta(ge=2, le=1_000_000)] = 8192


class _Window(NamedTuple):
    """The examples, each in a slot."""

    embeddings: Embeddings
    signs: Hashes
    """Word by slot."""
    truth: Flags
    fingerprints: Hashes
    groups: Ints
    """One more than the example's last class, or 0 if it has none."""
    group_sizes: Ints
    counts: Ints
    """The slots in use, the next slot to consider for replacing, and the groups seen."""


class _Scratch(NamedTuple):
    """Buffers that successive searches reuse."""

    distances: Bytes
    cosines: Floats
    selection: Room
    queries: NDArray[np.int16]
    closeness: Floats
    """In an exact search, query by slot: the cosine plus 2, so that all are above zero."""


class DenseNeighbours(DenseLearner[DenseNeighboursSettings]):
    Settings = DenseNeighboursSettings
    multi_label = True
    one_shot = True
    finds_neighbours = True
    prior_weight = 2.5

    def __init__(self, settings: DenseNeighboursSettings) -> None:
        super().__init__(settings)
        size = settings.window
        self._window = _Window(
            np.zeros((size, 0), np.int8),
            aligned_zeros((_SIGN_WORDS, size), np.uint64),
            np.zeros((size, 0), np.bool_),
            np.zeros(size, np.uint64),
            np.zeros(size, np.int64),
            np.zeros(1, np.int64),
            np.zeros(3, np.int64),
        )
        self._ids = [""] * size
        self.similarities: Floats = np.zeros((0, 0), np.float32)
        """For the latest block, row by class: the cosine of the class's nearest example."""

    def predict_then_learn(self, block: Block, targets: Targets, scores: Floats) -> None:
        embeddings, window, classes = self.embeddings(block), self._window, scores.shape[1]
        if window.truth.shape[1] < classes or not window.embeddings.shape[1]:
            self._window = window = window._replace(
                embeddings=padded(window.embeddings, embeddings.shape[1], axis=1),
                truth=padded(window.truth, -(-classes // 8) * 8, axis=1),
                group_sizes=padded(window.group_sizes, classes + 8),
            )
        self.similarities = np.zeros(scores.shape, np.float32)
        slots = np.empty(len(scores), np.int64)
        _predict_then_learn(
            window,
            self.settings.k,
            self.reads_transformer(block),
            embeddings,
            block.fingerprints,
            block.corrects,
            targets,
            self.similarities,
            scores,
            slots,
        )
        for slot, id in zip(slots.tolist(), block.ids, strict=True):
            if slot >= 0:
                self._ids[slot] = id

    def neighbours(self, block: Block, most: int) -> Neighbours:
        exact, embeddings = self.reads_transformer(block), self.embeddings(block)
        scratch, places = _scratch(self._window, exact), np.full((len(block), most), -1)
        for row in range(len(block)):
            slots, cosines = _nearest(
                self._window, self.settings.k, exact, embeddings, row, scratch
            )
            places[row, : len(slots)] = slots[np.lexsort((-slots, -cosines))][:most]
        return Neighbours(places, self._ids, self._window.truth)

    def snapshot(self, scoring_only: bool) -> Snapshot:
        window, used = self._window, self._window.counts[_USED]
        return {
            "embeddings": window.embeddings[:used].copy(),
            "truth": window.truth[:used].copy(),
            "fingerprints": window.fingerprints[:used].copy(),
            "counts": window.counts.copy(),
            "ids": self._ids[:used],
        }

    def restore(self, snapshot: Snapshot) -> None:
        (used, classes), size = snapshot["truth"].shape, self.settings.window
        numbers = np.broadcast_to(np.arange(1, classes + 1), (used, classes))
        groups = numbers.max(axis=1, initial=0, where=snapshot["truth"])
        positive = snapshot["embeddings"][:, :STATIC_WIDTH] > 0
        signs = np.packbits(positive, axis=1, bitorder="little").view(np.uint64)
        self._window = _Window(
            padded(snapshot["embeddings"], size),
            padded(np.ascontiguousarray(signs.reshape(used, _SIGN_WORDS).T), size, axis=1),
            padded(snapshot["truth"], size),
            padded(snapshot["fingerprints"], size),
            padded(groups, size),
            np.bincount(groups, minlength=classes + 1),
            snapshot["counts"],
        )
        self._ids[:used] = snapshot["ids"]


@kernel
def _predict_then_learn(
    window: _Window,
    k: int,
    exact: bool,
    embeddings: Embeddings,
    fingerprints: Hashes,
    corrects: Flags,
    targets: Targets,
    similarities: Floats,
    scores: Floats,
    stored: Ints,
) -> None:
    """Score and then learn each row. `stored` gets the slot that took each row, or -1."""
    scratch = _scratch(window, exact)
    for row, known in enumerate(targets.known):
        slots, cosines = _nearest(window, k, exact, embeddings, row, scratch)
        least = cosines[0] if len(slots) else np.float32(0)
        for each in cosines:
            least = min(least, each)
        similarities[row, :known] = least
        if targets.multi_label:
            scores[row, :known] = least
            _raise_by_class(window.truth, slots, cosines, True, similarities[row, :known])
            _raise_by_class(window.truth, slots, cosines, False, scores[row, :known])
        else:
            for at, slot in enumerate(slots):
                label = window.groups[slot] - 1
                similarities[row, label] = max(similarities[row, label], cosines[at])
        for label in range(known):
            scores[row, label] = similarities[row, label] - scores[row, label]
        stored[row] = -1
        if targets.learn[row]:
            slot = -1
            if corrects[row]:
                held = window.fingerprints[: window.counts[_USED]]
                slot = find_example(held, window.truth, fingerprints[row], targets.retracted[row])
            stored[row] = slot if slot >= 0 else _next_slot(window)
            _store(window, stored[row], embeddings[row], fingerprints[row], targets.truth[row])
            if exact:  # The group's later rows were compared with what the slot held before.
                for later in range(row + 1, min(row - row % QUERIES + QUERIES, len(embeddings))):
                    closeness = 2 + cosine(embeddings[later], embeddings[row])
                    scratch.closeness[later % QUERIES, stored[row]] = closeness


@kernel
def _scratch(window: _Window, exact: bool) -> _Scratch:
    size, lines = len(window.groups) + MASK_WIDTH, QUERIES * exact
    return _Scratch(
        np.empty(size, np.uint8),
        np.empty(size, np.float32),
        room_to_select(size),
        np.zeros((lines, window.embeddings.shape[1]), np.int16),
        np.empty((lines, size), np.float32),
    )


@kernel
def _nearest(
    window: _Window, k: int, exact: bool, embeddings: Embeddings, row: int, scratch: _Scratch
) -> tuple[Ints, Floats]:
    """Return the slots and cosines of about the `k` nearest examples. An empty text has none.

    An exact search reads the window once for a group of rows, so ask for the rows in order.
    """
    embedding = embeddings[row]
    used = window.counts[_USED] if cosine(embedding, embedding) else 0
    if exact:
        if row % QUERIES == 0:
            _compare_with_all(window, embeddings[row : row + QUERIES], scratch)
        slots = ranked(scratch.closeness[row % QUERIES, :used], k, scratch.selection)
    else:
        distances = scratch.distances[: used + -used % MASK_WIDTH]
        distances[used:] = LEFT_OUT
        _count_other_signs(window.signs, embedding, distances[:used])
        slots = smallest(distances, k, scratch.selection)
    cosines = scratch.cosines[: len(slots)]
    for slot in slots[:_AHEAD]:
        _fetch(window.embeddings, slot)
    for at, slot in enumerate(slots):
        _fetch(window.embeddings, slots[min(at + _AHEAD, len(slots) - 1)])
        cosines[at] = cosine(embedding, window.embeddings[slot])
    return slots, cosines


@leaf
def _compare_with_all(window: _Window, group: Embeddings, scratch: _Scratch) -> None:
    queries, closeness, width = scratch.queries, scratch.closeness, window.embeddings.shape[1]
    for line in range(len(group)):
        for at in range(width):
            queries[line, at] = group[line, at]
    for slot in range(window.counts[_USED]):
        dots = dot_queries(window.embeddings, slot * width, queries, width)
        for line in range(QUERIES):
            closeness[line, slot] = 2 + np.float32(dots[line]) * np.float32(1 / UNIT**2)


@leaf
def _fetch(embeddings: Embeddings, slot: int) -> None:
    for line in range(0, embeddings.shape[1], 64):
        prefetch(embeddings, slot * embeddings.shape[1] + line)


@leaf
def _count_other_signs(signs: Hashes, embedding: Embeddings, counts: Bytes) -> None:
    a, b = _signs(embedding, 0), _signs(embedding, 1)
    c, d = _signs(embedding, 2), _signs(embedding, 3)
    for slot in range(len(counts)):
        other = popcount(a ^ signs[0, slot]) + popcount(b ^ signs[1, slot])
        other += popcount(c ^ signs[2, slot]) + popcount(d ^ signs[3, slot])
        counts[slot] = min(other, LEFT_OUT - 1)


@leaf
def _signs(embedding: Embeddings, word: int) -> np.uint64:
    """The mask of the values above zero, among 64."""
    return between(embedding, MASK_WIDTH * word, 1, 127)


@leaf
def _raise_by_class(truth: Flags, slots: Ints, cosines: Floats, having: bool, best: Floats) -> None:
    """Raise each class's `best` to the highest cosine among examples having, or lacking, it."""
    for at, slot in enumerate(slots):
        classes, value = truth[slot], cosines[at]
        for label in range(len(best)):
            best[label] = max(best[label], value) if classes[label] == having else best[label]


@leaf
def _next_slot(window: _Window) -> int:
    counts, size = window.counts, len(window.groups)
    if counts[_USED] < size:
        return int(counts[_USED])
    while True:
        slot, counts[_HAND] = counts[_HAND], (counts[_HAND] + 1) % size
        if 2 * counts[_GROUPS] * window.group_sizes[window.groups[slot]] >= size:
            return int(slot)


@leaf
def _store(
    window: _Window, slot: int, embedding: Embeddings, fingerprint: np.uint64, truth: Flags
) -> None:
    if slot < window.counts[_USED]:
        window.group_sizes[window.groups[slot]] -= 1
    else:
        window.counts[_USED] += 1
    group = 0
    for label, belongs in enumerate(truth):
        window.truth[slot, label] = belongs
        group = label + 1 if belongs else group
    window.groups[slot], window.fingerprints[slot] = group, fingerprint
    window.group_sizes[group] += 1
    window.counts[_GROUPS] = max(window.counts[_GROUPS], group + 1)
    for at in range(len(embedding)):
        window.embeddings[slot, at] = embedding[at]
    for word in range(_SIGN_WORDS):
        window.signs[word, slot] = _signs(embedding, word)
