"""Holds the vectors and embeddings of the reservoir's examples, each in a slot of fixed size."""

from typing import NamedTuple, Self

import numpy as np

from streamclf.kernels.copy_on_write import CopyOnWrite, LazySnapshot, Ragged
from streamclf.kernels.jit import Floats, Indices, Ints, kernel, leaf
from streamclf.kernels.top_k import Room, heaviest, room_to_select
from streamclf.records import Snapshot
from streamclf.text.embeddings import Embeddings
from streamclf.text.vectors import Vectors, copy_cells, longest_row, row_of

_MOST_TERMS = 384
"""A longer example is cut down to this many of its heaviest terms."""


class Rows(NamedTuple):
    """A vector for each slot."""

    lengths: Ints
    terms: Indices
    values: Floats

    @classmethod
    def empty(cls, slots: int) -> Self:
        shape = slots, _MOST_TERMS
        return cls(np.zeros(slots, np.int64), np.empty(shape, "u4"), np.empty(shape, "f4"))

    def vectors(self, slots: Ints) -> Vectors:
        return self.exchange(Vectors.empty(), np.zeros(0, np.int64), -1 - slots)

    def snapshot(self, count: int, snapshots: CopyOnWrite) -> LazySnapshot:
        """Save the first `count` slots, as the fields of `Vectors`."""

        def read(slots: Ints) -> Ragged:
            starts, *columns = self.vectors(slots)
            return Ragged(np.diff(starts), columns)

        def make() -> Snapshot:
            lengths, (terms, values) = pending.result()
            return Vectors(np.append(0, lengths.cumsum(dtype=np.int64)), terms, values)._asdict()

        pending = snapshots.begin(count, int(self.lengths[:count].sum()), read)
        return LazySnapshot(make)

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


@kernel
def store_block(
    kept: tuple[Rows, ...],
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
def _store_rows(kept: Rows, vectors: Vectors, slots: Ints) -> None:
    room = room_to_select(longest_row(vectors))
    for row in range(len(slots)):
        _store(kept, slots[row], vectors, row, room)


@kernel
def _exchange_rows(kept: Rows, vectors: Vectors, slots: Ints, sources: Ints, out: Vectors) -> None:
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
        copy_cells(terms, values, out.terms[start:], out.values[start:])


@leaf
def exchange_embeddings(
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
def _store(kept: Rows, slot: int, vectors: Vectors, row: int, room: Room) -> None:
    if slot < 0:
        return
    terms, values = row_of(vectors, row)
    if len(terms) <= _MOST_TERMS:
        kept.lengths[slot] = len(terms)
        copy_cells(terms, values, kept.terms[slot], kept.values[slot])
        return
    places = heaviest(values, _MOST_TERMS, room)
    kept.lengths[slot] = len(places)
    for at in range(len(places)):
        kept.terms[slot, at], kept.values[slot, at] = terms[places[at]], values[places[at]]
