"""The latest examples, kept so that a challenger can start from where a change began.

They are copied into two buffers by turns. Keeping their blocks instead would send every new block
to memory that has left the cache.
"""

from typing import NamedTuple

import numpy as np

from streamclf.kernels.arrays import padded, with_room
from streamclf.kernels.jit import Flags, Hashes, leaf
from streamclf.records import Document, Labels
from streamclf.text.block import Block
from streamclf.text.embeddings import Embeddings
from streamclf.text.vectors import Vectors

LENGTH = 512

_MOST_CELLS_KEPT = 1 << 22
"""A buffer that very long documents have made larger is not used again."""


class _Columns(NamedTuple):
    words: Vectors
    rich: Vectors
    embeddings: Embeddings
    fingerprints: Hashes
    repeats: Flags


class _Buffer:
    """Examples that are appended until it is cleared."""

    def __init__(self) -> None:
        self.documents: list[Document] = []
        self._retracted: list[Labels | None] = []
        none = np.zeros((0, 0), np.int8), np.zeros(0, np.uint64), np.zeros(0, np.bool_)
        self._columns = _Columns(Vectors.empty(), Vectors.empty(), *none)

    def add(self, block: Block, with_text: bool) -> None:
        count = len(self.documents)
        columns = block.words, block.rich, block.embeddings, block.fingerprints, block.repeats
        while not _append(self._columns, count, columns, block.learn):
            self._make_room(count, block)
        for its, wrong in zip(block.documents, block.retracted, strict=True):
            if its.labels is not None:
                self.documents.append(its if with_text else Document(its.id, "", its.labels))
                self._retracted.append(wrong)

    def block(self, terms: int) -> Block:
        """A view of its examples."""
        count, columns = len(self.documents), self._columns
        return Block(
            self.documents,
            np.ones(count, np.bool_),
            self._retracted,
            columns.words.part(0, count),
            columns.rich.part(0, count),
            columns.embeddings[:count],
            columns.fingerprints[:count],
            columns.repeats[:count],
            terms,
        )

    @property
    def is_bloated(self) -> bool:
        return len(self._columns.rich.terms) > _MOST_CELLS_KEPT

    def clear(self) -> None:
        self.documents, self._retracted = [], []

    def _make_room(self, count: int, block: Block) -> None:
        words, rich, embeddings, fingerprints, repeats = self._columns
        rows = LENGTH + len(block)

        def roomy(own: Vectors, more: Vectors) -> Vectors:
            used = own.starts.item(count)
            cells = used + len(more.terms)
            terms, values = with_room(own.terms, cells, used), with_room(own.values, cells, used)
            return Vectors(padded(own.starts, rows + 1), terms, values)

        self._columns = _Columns(
            roomy(words, block.words),
            roomy(rich, block.rich),
            padded(padded(embeddings, block.embeddings.shape[1], axis=1), rows),
            padded(fingerprints, rows),
            padded(repeats, rows),
        )


class Backlog:
    """Holds the last `LENGTH` examples."""

    def __init__(self, needs_text: bool) -> None:
        self.terms = 0
        """The size of the vocabulary at the latest example."""
        self._needs_text = needs_text
        self._older, self._newer = _Buffer(), _Buffer()

    def __len__(self) -> int:
        return min(len(self._older.documents) + len(self._newer.documents), LENGTH)

    def add(self, block: Block) -> None:
        if len(self._newer.documents) >= LENGTH:
            spare = _Buffer() if self._older.is_bloated else self._older
            self._older, self._newer = self._newer, spare
            self._newer.clear()
        self._newer.add(block, self._needs_text)
        self.terms = block.terms

    def latest(self, count: int) -> Block:
        buffers = [each for each in (self._older, self._newer) if each.documents]
        whole = Block.stacked([each.block(self.terms) for each in buffers])
        return whole.part(max(0, len(whole) - min(count, LENGTH)), len(whole))

    def keep(self, kept: Flags) -> None:
        if self:
            examples = self.latest(LENGTH).keeping(kept)
            self._older.clear()
            self._newer.clear()
            self.add(examples)


@leaf
def _append(
    to: _Columns,
    count: int,
    columns: tuple[Vectors, Vectors, Embeddings, Hashes, Flags],
    wanted: Flags,
) -> bool:
    """Copy some rows to follow the first `count`. Returns False if there may be no room."""
    words, rich, embeddings, fingerprints, repeats = columns
    if count + len(wanted) > len(to.repeats):
        return False
    if not (_has_room(to.words, count, words) and _has_room(to.rich, count, rich)):
        return False
    for row in range(len(wanted)):
        if wanted[row]:
            _append_row(to.words, count, words, row)
            _append_row(to.rich, count, rich, row)
            for at in range(embeddings.shape[1]):
                to.embeddings[count, at] = embeddings[row, at]
            to.fingerprints[count], to.repeats[count] = fingerprints[row], repeats[row]
            count += 1
    return True


@leaf
def _has_room(vectors: Vectors, count: int, more: Vectors) -> bool:
    return bool(vectors.starts[count] + len(more.terms) <= len(vectors.terms))


@leaf
def _append_row(to: Vectors, count: int, vectors: Vectors, row: int) -> None:
    start, first = np.uint64(to.starts[count]), np.uint64(vectors.starts[row])
    length = np.uint64(vectors.starts[row + 1]) - first
    for at in range(length):
        to.terms[start + at] = vectors.terms[first + at]
        to.values[start + at] = vectors.values[first + at]
    to.starts[count + 1] = start + length
