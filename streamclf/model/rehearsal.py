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
from streamclf.kernels.top_k import Room, heaviest, room_to_select
from streamclf.learners.base import Targets
from streamclf.records import Document, Snapshot
from streamclf.text.block import Block
from streamclf.text.embeddings import Embeddings
from streamclf.text.vectors import Vectors, longest_row, row_of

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


class _Plan(NamedTuple):
    """Where a block's rows are kept, and then a column for each row of the longer block."""

    slots: Ints
    """-1 for a row that is not kept."""
    sources: Ints
    """A row of the block, or for slot `s`, `-1 - s`."""
    known: Ints
    truth: Flags
    fingerprints: Hashes

    @classmethod
    def empty(cls, rows: int, most: int, classes: int) -> Self:
        slots, sources, known = (np.empty(size, np.int64) for size in (rows, most, most))
        return cls(slots, sources, known, np.empty((most, classes), "?"), np.empty(most, "u8"))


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
        return self.exchange(Vectors.empty(), np.zeros(0, np.int64), -1 - np.arange(count))

    def hold(self, vectors: Vectors) -> None:
        """Put the rows into the first slots."""
        _store_rows(self, vectors, np.arange(len(vectors.starts) - 1))

    def exchange(self, vectors: Vectors, slots: Ints, sources: Ints) -> Vectors:
        """Put rows into their slots, and return the sources' vectors as they stood just then."""
        room = len(vectors.terms) + _MOST_TERMS * (len(sources) - len(slots))
        starts = np.zeros(len(sources) + 1, np.int64)
        out = Vectors(starts, np.empty(room, np.uint32), np.empty(room, np.float32))
        _exchange_rows(self, vectors, slots, sources, out)
        return Vectors(starts, out.terms[: starts[-1]], out.values[: starts[-1]])


class Reservoir:
    """A bounded sample of earlier examples, balanced by class."""

    def __init__(self, size: int, width: int, subwords: bool = True) -> None:
        """`width` is that of the embeddings. Without `subwords`, a block has one kind of vector."""
        self.size = size
        self._labels = _Labels(
            np.zeros((size, 0), np.bool_),
            np.zeros(size, np.uint64),
            np.zeros(size, np.int64),
            np.zeros(1, np.int64),
            np.zeros(2, np.int64),
        )
        self._vectors = tuple(_Rows.empty(size) for _ in range(1 + subwords))
        """The words first, and the rich vectors last."""
        self._embeddings = np.zeros((size + 1, width), np.int8)
        self._ids = [""] * (size + 1)
        """These two have a last place for the slot -1, to which rows that are not kept go."""
        self._plan = _Plan.empty(0, 0, 0)
        """The latest that rehearsed nothing, to be filled in again."""

    def __len__(self) -> int:
        return int(self._labels.counts[0])

    @property
    def truth(self) -> Flags:
        """Example by class. The latest classes may have no column yet."""
        return self._labels.truth[: len(self)]

    @property
    def fingerprints(self) -> Hashes:
        return self._labels.fingerprints[: len(self)]

    def interleave(
        self, block: Block, targets: Targets, rehearsals: Ints, admit: bool
    ) -> Interleaved | None:
        """Follow each row with so many earlier examples, and if `admit`, keep the new ones.

        A correction always mends the example that it corrects. With nothing to rehearse, None.
        """
        if not self.size or not block.examples:
            return None
        count, classes = targets.truth.shape
        if self._labels.truth.shape[1] < classes:
            self._labels = self._labels._replace(
                truth=padded(self._labels.truth, classes, axis=1),
                group_sizes=padded(self._labels.group_sizes, classes + 1),
            )
        most = count + sum(rehearsals.tolist())
        plan = self._plan
        if len(plan.slots) != count or plan.truth.shape != (most, classes):
            plan = _Plan.empty(count, most, classes)
        rows = _fill_plan(
            self._labels, targets, block.fingerprints, block.corrects, rehearsals, admit, plan
        )
        if rows > count:
            return self._interleaved(block, targets, plan, rows)
        if most == count:
            self._plan = plan
        vectors = block.words, block.rich
        _store_block(self._vectors, self._embeddings, vectors, block.embeddings, plan.slots)
        for slot, document in zip(plan.slots.tolist(), block.documents, strict=True):
            self._ids[slot] = document.id
        return None

    def examples(self, classes: Sequence[str], terms: int) -> Block:
        """All that it holds, given the names of the classes and the size of the vocabulary."""
        count = len(self)
        labels = (tuple(sorted(compress(classes, row))) for row in self.truth.tolist())
        return Block(
            [Document(id, "", its) for id, its in zip(self._ids[:count], labels, strict=True)],
            np.ones(count, np.bool_),
            [None] * count,
            self._vectors[0].vectors(count),
            self._vectors[-1].vectors(count),
            self._embeddings[:count],
            self.fingerprints,
            np.zeros(count, np.bool_),
            terms,
        )

    def keep(self, kept: Flags) -> None:
        for rows in self._vectors:
            rows.hold(rows.vectors(len(self)).keeping(kept))

    def snapshot(self) -> Snapshot:
        count = len(self)
        return {
            "words": self._vectors[0].vectors(count)._asdict(),
            "rich": self._vectors[-1].vectors(count)._asdict(),
            "embeddings": self._embeddings[:count].copy(),
            "truth": self.truth.copy(),
            "fingerprints": self.fingerprints.copy(),
            "ids": self._ids[:count],
            "draws": int(self._labels.counts[1]),
        }

    def restore(self, snapshot: Snapshot) -> None:
        (count, classes), size = snapshot["truth"].shape, self.size
        numbers = np.broadcast_to(np.arange(1, classes + 1), (count, classes))
        groups = numbers.max(axis=1, initial=0, where=snapshot["truth"])
        self._labels = _Labels(
            padded(snapshot["truth"], size),
            padded(snapshot["fingerprints"], size),
            padded(groups, size),
            np.bincount(groups, minlength=classes + 1),
            np.array([count, snapshot["draws"]]),
        )
        self._ids[:count], self._embeddings[:count] = snapshot["ids"], snapshot["embeddings"]
        for kept, kind in zip(self._vectors, ("words", "rich"), strict=False):
            kept.hold(Vectors(**snapshot[kind]))

    def _interleaved(self, block: Block, targets: Targets, plan: _Plan, rows: int) -> Interleaved:
        """Carry out a plan that rehearses, for a longer block of so many rows."""
        slots, sources, known = plan.slots, plan.sources[:rows], plan.known[:rows]
        truth, fingerprints = plan.truth[:rows], plan.fingerprints[:rows]
        pairs = zip(self._vectors, (block.words, block.rich), strict=False)
        longer = [kept.exchange(vectors, slots, sources) for kept, vectors in pairs]
        embeddings = np.empty((len(sources), block.embeddings.shape[1]), np.int8)
        _exchange_embeddings(self._embeddings, block.embeddings, slots, sources, embeddings)
        documents, corrections = [], []
        own = zip(block.documents, block.retracted, slots.tolist(), strict=True)
        for source in sources.tolist():
            if source < 0:
                document, wrong = Document(self._ids[-1 - source], ""), None
            else:
                document, wrong, slot = next(own)
                self._ids[slot] = document.id
            documents.append(document)
            corrections.append(wrong)
        rehearsed = sources < 0
        own_rows = (~rehearsed).nonzero()[0]
        learn, retracted = rehearsed.copy(), np.zeros(truth.shape, np.bool_)
        learn[own_rows], retracted[own_rows] = block.learn, targets.retracted
        vectors = longer[0], longer[-1], embeddings
        return Interleaved(
            Block(documents, learn, corrections, *vectors, fingerprints, rehearsed, block.terms),
            Targets(learn, truth, retracted, known, targets.multi_label, rehearsed),
            own_rows,
        )


@leaf
def _fill_plan(
    labels: _Labels,
    targets: Targets,
    fingerprints: Hashes,
    corrects: Flags,
    rehearsals: Ints,
    admit: bool,
    plan: _Plan,
) -> int:
    """Choose what is rehearsed and what is kept. Returns the length of the longer block."""
    at = 0
    for row in range(len(fingerprints)):
        plan.sources[at], plan.known[at] = row, targets.known[row]
        group, slot, plan.fingerprints[at] = 0, -1, fingerprints[row]
        for label in range(targets.truth.shape[1]):
            plan.truth[at, label] = targets.truth[row, label]
            group = label + 1 if targets.truth[row, label] else group
        at += 1
        if corrects[row]:
            slot = _slot_of(labels, fingerprints[row], targets.retracted[row])
        if slot >= 0:
            labels.group_sizes[labels.groups[slot]] -= 1
        elif targets.learn[row] and admit:
            slot = _vacate(labels)
        if slot >= 0:
            _occupy(labels, slot, group, fingerprints[row], targets.truth[row])
        plan.slots[row] = slot
        for turn in range(rehearsals[row] if labels.counts[0] else 0):
            slot = _draw(labels, _CHOICES if turn % 2 else 1, commonest=False)
            plan.sources[at], plan.known[at] = -1 - slot, max(targets.known[row], group)
            plan.fingerprints[at] = labels.fingerprints[slot]
            for label in range(targets.truth.shape[1]):
                plan.truth[at, label] = labels.truth[slot, label]
            at += 1
    return at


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
def _occupy(labels: _Labels, slot: int, group: int, fingerprint: np.uint64, truth: Flags) -> None:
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
def _store_block(
    kept: tuple[_Rows, ...],
    kept_embeddings: Embeddings,
    vectors: tuple[Vectors, Vectors],
    embeddings: Embeddings,
    slots: Ints,
) -> None:
    for kind in range(len(kept)):
        _store_rows(kept[kind], vectors[kind], slots)
    for row in range(len(slots)):
        _copy_embedding(embeddings[row], kept_embeddings[slots[row]])


@kernel
def _store_rows(kept: _Rows, vectors: Vectors, slots: Ints) -> None:
    room = room_to_select(longest_row(vectors))
    for row in range(len(slots)):
        _store(kept, slots[row], vectors, row, room)


@kernel
def _exchange_rows(kept: _Rows, vectors: Vectors, slots: Ints, sources: Ints, out: Vectors) -> None:
    room = room_to_select(longest_row(vectors))
    for at in range(len(sources)):
        source = sources[at]
        if source < 0:
            length = kept.lengths[-1 - source]
            terms, values = kept.terms[-1 - source][:length], kept.values[-1 - source][:length]
        else:
            terms, values = row_of(vectors, source)
            _store(kept, slots[source], vectors, source, room)
        start = out.starts[at]
        out.starts[at + 1] = start + len(terms)
        _copy(terms, values, out.terms[start:], out.values[start:])


@leaf
def _exchange_embeddings(
    kept: Embeddings, own: Embeddings, slots: Ints, sources: Ints, out: Embeddings
) -> None:
    for at in range(len(sources)):
        source = sources[at]
        _copy_embedding(kept[-1 - source] if source < 0 else own[source], out[at])
        if source >= 0:
            _copy_embedding(own[source], kept[slots[source]])


@leaf
def _copy_embedding(embedding: Embeddings, to: Embeddings) -> None:
    for at in range(len(embedding)):
        to[at] = embedding[at]


@kernel
def _store(kept: _Rows, slot: int, vectors: Vectors, row: int, room: Room) -> None:
    if slot < 0:
        return
    terms, values = row_of(vectors, row)
    if len(terms) <= _MOST_TERMS:
        kept.lengths[slot] = len(terms)
        _copy(terms, values, kept.terms[slot], kept.values[slot])
        return
    places = heaviest(values, _MOST_TERMS, room)
    kept.lengths[slot] = len(places)
    for at in range(len(places)):
        kept.terms[slot, at], kept.values[slot, at] = terms[places[at]], values[places[at]]


@leaf
def _copy(terms: Indices, values: Floats, to_terms: Indices, to_values: Floats) -> None:
    for at in range(len(terms)):
        to_terms[at] = terms[at]
    for at in range(len(values)):
        to_values[at] = values[at]
