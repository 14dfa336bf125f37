"""Rehearsal: earlier examples, learned again among the new ones so that those do not displace them.

The examples are kept in a reservoir of fixed size. Each new one takes the place of an old one from
a well-stocked class, so rare classes keep theirs and common ones turn over. All draws are seeded.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from streamclf.kernels.arrays import padded
from streamclf.kernels.jit import Flags, Floats, Hashes, Indices, Ints, kernel, leaf
from streamclf.kernels.top_k import heaviest
from streamclf.learners.base import Targets
from streamclf.records import Document, Snapshot
from streamclf.text.block import Block
from streamclf.text.embeddings import Embeddings
from streamclf.text.vectors import Vectors, row_of

_MOST_TERMS = 384
"""A longer example is kept as this many of its heaviest terms."""
_CHOICES = 3
"""Of so many random examples, that of the commonest class is replaced. Every other rehearsal takes
that of the rarest."""


class Interleaved(NamedTuple):
    """A block with rehearsed examples between its rows."""

    block: Block
    targets: Targets
    own_rows: Ints
    """Where the rows of the original block are."""


class _Labels(NamedTuple):
    """The classes of the examples in the reservoir, as arrays for its kernels."""

    truth: Flags
    """Slot by class."""
    fingerprints: Hashes
    groups: Ints
    """For each slot, one more than its last class, or 0 if it has none."""
    group_sizes: Ints
    counts: Ints
    """The slots in use, and the random numbers drawn."""


class _Rows(NamedTuple):
    """A vector for each slot."""

    lengths: Ints
    terms: Indices
    values: Floats

    @classmethod
    def empty(cls, slots: int) -> Self:
        shape = slots, _MOST_TERMS
        return cls(np.zeros(slots, np.int64), np.empty(shape, "u4"), np.empty(shape, "f4"))

    def vectors(self, count: int) -> Vectors:
        return _copy_rows(self, Vectors.empty(), np.zeros(0, np.int64), -1 - np.arange(count))

    def hold(self, vectors: Vectors) -> None:
        _copy_rows(self, vectors, np.arange(len(vectors.starts) - 1), np.zeros(0, np.int64))


class Reservoir:
    """A bounded sample of earlier examples, balanced by class."""

    def __init__(self, size: int, width: int) -> None:
        """`width` is that of the embeddings."""
        self.size = size
        self._labels = _Labels(
            np.zeros((size, 0), np.bool_),
            np.zeros(size, np.uint64),
            np.zeros(size, np.int64),
            np.zeros(1, np.int64),
            np.zeros(2, np.int64),
        )
        self._words, self._rich = _Rows.empty(size), _Rows.empty(size)
        self._embeddings = np.zeros((size, width), np.int8)
        self._ids = [""] * size

    def __len__(self) -> int:
        return int(self._labels.counts[0])

    def interleave(
        self, block: Block, targets: Targets, rehearsals: Ints, admit: bool
    ) -> Interleaved | None:
        """Follow each row with so many earlier examples, and if `admit`, keep the new ones.

        A correction always mends the example that it corrects. With nothing to rehearse, None.
        """
        if not self.size or not np.count_nonzero(block.learn):
            return None
        classes = targets.truth.shape[1]
        if self._labels.truth.shape[1] < classes:
            self._labels = self._labels._replace(
                truth=padded(self._labels.truth, classes, axis=1),
                group_sizes=padded(self._labels.group_sizes, classes + 1),
            )
        sources, slots, fingerprints, longer = _plan(
            self._labels, targets, block.fingerprints, block.corrects, rehearsals, admit
        )
        ids = self._copy_ids(block, slots.tolist(), sources.tolist())
        wanted = sources if len(sources) > len(block) else sources[:0]
        words = _copy_rows(self._words, block.words, slots, wanted)
        rich = _copy_rows(self._rich, block.rich, slots, wanted)
        embeddings = _copy_embeddings(self._embeddings, block.embeddings, slots, sources)
        if not len(wanted):
            return None
        documents = [Document(id, "") for id in ids]
        retracted = [None if row < 0 else block.retracted[row] for row in sources.tolist()]
        vectors = words, rich, embeddings
        rows = Block(
            documents, longer.learn, retracted, *vectors, fingerprints, sources < 0, block.terms
        )
        return Interleaved(rows, longer, np.flatnonzero(sources >= 0))

    def examples(self, classes: Sequence[str], terms: int) -> Block:
        """All that it holds, given the names of the classes and the size of the vocabulary."""
        count = len(self)
        labels = (tuple(sorted(compress(classes, row))) for row in self._labels.truth.tolist())
        return Block(
            [Document(id, "", its) for id, its in zip(self._ids[:count], labels, strict=False)],
            np.ones(count, np.bool_),
            [None] * count,
            self._words.vectors(count),
            self._rich.vectors(count),
            self._embeddings[:count],
            self._labels.fingerprints[:count],
            np.zeros(count, np.bool_),
            terms,
        )

    def keep(self, kept: Flags) -> None:
        for rows in (self._words, self._rich):
            rows.hold(rows.vectors(len(self)).keeping(kept))

    def snapshot(self) -> Snapshot:
        count = len(self)
        return {
            "words": self._words.vectors(count)._asdict(),
            "rich": self._rich.vectors(count)._asdict(),
            "embeddings": self._embeddings[:count].copy(),
            "truth": self._labels.truth[:count].copy(),
            "fingerprints": self._labels.fingerprints[:count].copy(),
            "ids": self._ids[:count],
            "draws": int(self._labels.counts[1]),
        }

    def restore(self, snapshot: Snapshot) -> None:
        (count, classes), size = snapshot["truth"].shape, self.size
        groups = (snapshot["truth"] * np.arange(1, classes + 1)).max(axis=1, initial=0)
        self._labels = _Labels(
            padded(snapshot["truth"], size),
            padded(snapshot["fingerprints"], size),
            padded(groups, size),
            np.bincount(groups, minlength=classes + 1),
            np.array([count, snapshot["draws"]]),
        )
        self._ids[:count], self._embeddings[:count] = snapshot["ids"], snapshot["embeddings"]
        self._words.hold(Vectors(**snapshot["words"]))
        self._rich.hold(Vectors(**snapshot["rich"]))

    def _copy_ids(self, block: Block, slots: list[int], sources: list[int]) -> list[str]:
        """As `_copy_rows` does for vectors."""
        ids = []
        for source in sources:
            ids.append(self._ids[-1 - source] if source < 0 else block.documents[source].id)
            if source >= 0 and slots[source] >= 0:
                self._ids[slots[source]] = ids[-1]
        return ids


@kernel
def _plan(
    labels: _Labels,
    targets: Targets,
    fingerprints: Hashes,
    corrects: Flags,
    rehearsals: Ints,
    admit: bool,
) -> tuple[Ints, Ints, Hashes, Targets]:
    """Choose what is rehearsed and what is kept.

    Returns the source of each row of the longer block, where slot `s` is written `-1 - s`; the slot
    that each of the block's own rows is kept in, or -1; and the longer block's fingerprints and
    targets.
    """
    rows, classes = targets.truth.shape
    most = rows + rehearsals.sum()
    sources, slots, known = np.empty(most, np.int64), np.full(rows, -1), np.empty(most, np.int64)
    truth, retracted = np.zeros((most, classes), np.bool_), np.zeros((most, classes), np.bool_)
    learn, at = np.ones(most, np.bool_), 0
    prints = np.empty(most, np.uint64)
    for row in range(rows):
        sources[at], learn[at], known[at] = row, targets.learn[row], targets.known[row]
        group, prints[at] = 0, fingerprints[row]
        for label in range(classes):
            truth[at, label] = targets.truth[row, label]
            retracted[at, label] = targets.retracted[row, label]
            group = label + 1 if truth[at, label] else group
        at += 1
        if corrects[row]:
            slots[row] = _slot_of(labels, fingerprints[row], targets.retracted[row])
        if slots[row] < 0 and targets.learn[row] and admit:
            slots[row] = _vacate(labels)
        elif slots[row] >= 0:
            labels.group_sizes[labels.groups[slots[row]]] -= 1
        if slots[row] >= 0:
            _fill(labels, slots[row], group, fingerprints[row], targets.truth[row])
        for turn in range(rehearsals[row] if labels.counts[0] else 0):
            slot = _draw(labels, _CHOICES if turn % 2 else 1, commonest=False)
            sources[at], known[at] = -1 - slot, max(targets.known[row], group)
            prints[at] = labels.fingerprints[slot]
            for label in range(classes):
                truth[at, label] = labels.truth[slot, label]
            at += 1
    rehearsed = sources[:at] < 0
    longer = Targets(
        learn[:at], truth[:at], retracted[:at], known[:at], targets.multi_label, rehearsed
    )
    return sources[:at], slots, prints[:at], longer


@leaf
def _slot_of(labels: _Labels, fingerprint: np.uint64, truth: Flags) -> int:
    """The slot of an example with this fingerprint and these classes, or -1."""
    for slot in range(labels.counts[0]):
        if labels.fingerprints[slot] == fingerprint:
            for label, belongs in enumerate(truth):
                if labels.truth[slot, label] != belongs:
                    break
            else:
                return slot
    return -1


@leaf
def _vacate(labels: _Labels) -> int:
    if labels.counts[0] < len(labels.groups):
        labels.counts[0] += 1
        return int(labels.counts[0] - 1)
    slot = _draw(labels, _CHOICES, commonest=True)
    labels.group_sizes[labels.groups[slot]] -= 1
    return slot


@leaf
def _fill(labels: _Labels, slot: int, group: int, fingerprint: np.uint64, truth: Flags) -> None:
    labels.groups[slot], labels.fingerprints[slot] = group, fingerprint
    labels.group_sizes[group] += 1
    for label, belongs in enumerate(truth):
        labels.truth[slot, label] = belongs


@leaf
def _draw(labels: _Labels, choices: int, commonest: bool) -> int:
    """Of so many random slots, the one whose class is the commonest, or the rarest."""
    best, best_size = 0, 0
    for choice in range(choices):
        labels.counts[1] += 1
        slot = int(np.int64(_random(labels.counts[1]) % np.uint64(labels.counts[0])))
        size = labels.group_sizes[labels.groups[slot]]
        if not choice or (size > best_size if commonest else size < best_size):
            best, best_size = slot, size
    return best


@leaf
def _random(draw: int) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = np.uint64(draw) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@kernel
def _copy_rows(kept: _Rows, vectors: Vectors, slots: Ints, sources: Ints) -> Vectors:
    """Put each row into its slot, if it has one, and return the vectors of the sources.

    It goes in the order of the sources, if any, so a slot is read as it stood at that moment.
    """
    starts = np.zeros(len(sources) + 1, np.int64)
    room = len(vectors.terms) + _MOST_TERMS * np.count_nonzero(sources < 0) if len(sources) else 0
    out = Vectors(starts, np.empty(room, np.uint32), np.empty(room, np.float32))
    for at, source in enumerate(sources if len(sources) else np.arange(len(slots))):
        if source < 0:
            length = kept.lengths[-1 - source]
            terms, values = kept.terms[-1 - source, :length], kept.values[-1 - source, :length]
        else:
            terms, values = row_of(vectors, source)
            if slots[source] >= 0:
                _store(kept, slots[source], terms, values)
        if len(sources):
            starts[at + 1] = starts[at] + len(terms)
            _copy(terms, values, out.terms[starts[at] :], out.values[starts[at] :])
    return Vectors(starts, out.terms[: starts[-1]], out.values[: starts[-1]])


@kernel
def _copy_embeddings(kept: Embeddings, own: Embeddings, slots: Ints, sources: Ints) -> Embeddings:
    """As `_copy_rows` does for sparse vectors."""
    out = np.empty((len(sources), own.shape[1]), np.int8)
    for at, source in enumerate(sources):
        _copy_embedding(kept[-1 - source] if source < 0 else own[source], out[at])
        if source >= 0 and slots[source] >= 0:
            _copy_embedding(own[source], kept[slots[source]])
    return out


@leaf
def _copy_embedding(embedding: Embeddings, to: Embeddings) -> None:
    for at in range(len(embedding)):
        to[at] = embedding[at]


@kernel
def _store(kept: _Rows, slot: int, terms: Indices, values: Floats) -> None:
    if len(terms) > _MOST_TERMS:
        places = heaviest(values, _MOST_TERMS)
        terms, values = terms[places], values[places]
    kept.lengths[slot] = len(terms)
    _copy(terms, values, kept.terms[slot], kept.values[slot])


@leaf
def _copy(terms: Indices, values: Floats, to_terms: Indices, to_values: Floats) -> None:
    for at in range(len(terms)):
        to_terms[at] = terms[at]
    for at in range(len(values)):
        to_values[at] = values[at]
