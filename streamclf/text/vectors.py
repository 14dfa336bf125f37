"""Documents as rows of a sparse matrix."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from streamclf.kernels.jit import Flags, Floats, Indices, Ints, kernel, leaf


class Vectors(NamedTuple):
    """Row `r` has the terms `terms[starts[r]:starts[r + 1]]`, and `values` says their weights.

    A term that was never learned is present only if the row is about to be learned. A learner must
    therefore give such a term no part in the row's score, or a label would change its own
    prediction.
    """

    starts: Ints
    terms: Indices
    values: Floats

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        terms = np.concatenate([part.terms for part in parts])
        return cls(np.cumsum(lengths), terms, np.concatenate([part.values for part in parts]))

    def part(self, start: int, stop: int) -> Self:
        starts = self.starts[start : stop + 1]
        cells = slice(starts[0], starts[-1])
        return type(self)(starts - starts[0], self.terms[cells], self.values[cells])

    def rows(self, wanted: Flags) -> Self:
        starts = np.append(0, np.diff(self.starts)[wanted].cumsum())
        out = type(self)(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32))
        _copy_rows(self, wanted, out)
        return out

    def keeping(self, kept: Flags) -> Self:
        """The same rows, once the vocabulary has dropped the other terms and closed the gaps."""
        starts, terms, values = out = type(self)(*map(np.zeros_like, self))
        _keep(self, kept, np.cumsum(kept, dtype=np.uint32), out)
        return type(self)(starts, terms[: starts[-1]], values[: starts[-1]])


@kernel
def _copy_rows(vectors: Vectors, wanted: Flags, out: Vectors) -> None:
    at = 0
    for row in range(len(wanted)):
        if wanted[row]:
            (terms, values), (to_terms, to_values) = row_of(vectors, row), row_of(out, at)
            copy_cells(terms, values, to_terms, to_values)
            at += 1


@leaf
def copy_cells(terms: Indices, values: Floats, to_terms: Indices, to_values: Floats) -> None:
    for at in range(len(terms)):
        to_terms[at] = terms[at]
    for at in range(len(values)):
        to_values[at] = values[at]


@leaf
def _keep(vectors: Vectors, kept: Flags, kept_so_far: Indices, out: Vectors) -> None:
    at = 0
    for row in range(1, len(vectors.starts)):
        for cell in range(vectors.starts[row - 1], vectors.starts[row]):
            term = vectors.terms[cell]
            out.terms[at], out.values[at] = kept_so_far[term] - 1, vectors.values[cell]
            at += kept[term]
        out.starts[row] = at


@kernel
def row_of(vectors: Vectors, row: int) -> tuple[Indices, Floats]:
    start, stop = vectors.starts[row], vectors.starts[row + 1]
    return vectors.terms[start:stop], vectors.values[start:stop]


@leaf
def longest_row(vectors: Vectors) -> int:
    """Return the most terms in any row, so that a kernel can allocate its buffers once."""
    longest = 0
    for row in range(len(vectors.starts) - 1):
        longest = max(longest, vectors.starts[row + 1] - vectors.starts[row])
    return longest
