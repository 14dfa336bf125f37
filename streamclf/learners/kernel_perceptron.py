"""The kernel perceptron (Freund and Schapire, 1999), on a budget of support vectors.

A class's score is the sum of the document's similarities to the support vectors that speak for the
class, less its similarities to those that speak against the class. When the true class does not
lead its best rival by more than the margin, the document becomes a support vector: for the true
class, and against the rival. When the budget is full, the oldest eighth goes.

The kernel is `(cosine + offset) ^ degree`, or `exp(-gamma × distance²)` between unit vectors. Both
kernels weigh combinations of terms, as no linear learner can. Either kernel is scaled to run from
0, for nothing in common, to 1: otherwise each new support vector would jolt the scores of all
documents alike. The cosines come from an inverted index, which leaves out a support vector's faint
terms.
"""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from streamclf.kernels.arena import Arena, add_scores, append, terms_held
from streamclf.kernels.jit import Flags, Floats, Indices, kernel
from streamclf.kernels.sparse_table import Table
from streamclf.learners.base import (
    Count,
    Learner,
    LearnerSettings,
    NonNegative,
    Targets,
    sign,
    violations,
)
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.vectors import Vectors, row_of


class KernelPerceptronSettings(LearnerSettings, frozen=True):
    subwords: bool = True
    kernel: Literal["polynomial", "rbf"] = "polynomial"
    degree: Annotated[int, Meta(ge=1, le=16)] = 2
    offset: Annotated[float, Meta(ge=0, le=100)] = 0.2
    gamma: Annotated[float, Meta(ge=0.01, le=100)] = 2.0
    margin: NonNegative = 0.5
    budget: Count = 8000
    faint: Annotated[float, Meta(ge=0.01, le=1)] = 0.03
    """Terms lighter than this are not kept, so a support vector has `1 / faint²` at most."""


class _Parameters(NamedTuple):
    rbf: bool
    degree: int
    offset: float
    gamma: float
    margin: float
    budget: int
    faint: float


class KernelPerceptron(Learner[KernelPerceptronSettings]):
    Settings = KernelPerceptronSettings
    multi_label = True
    rehearses = True

    def __init__(self, settings: KernelPerceptronSettings) -> None:
        super().__init__(settings)
        numbers = (getattr(settings, name) for name in _Parameters._fields[1:])
        self._rule = _Parameters(settings.kernel == "rbf", *numbers)
        self._index = Table()
        """Term by support vector. Support vectors are numbered from the oldest."""
        self._votes = Table()
        """Support vector by class: 1 is a vote for the class, and -1 a vote against."""

    def predict_then_learn(self, block: Block, targets: Targets, scores: Floats) -> None:
        vectors, row = self.vectors(block), 0
        while row < len(block):
            self._index.reserve(block.terms, len(vectors.terms), 1)
            self._votes.reserve(self._supports + len(block), len(block), scores.shape[1])
            index, votes = self._index.arena, self._votes.arena
            row = _predict_then_learn(index, votes, self._rule, vectors, targets, row, scores)
            if self._supports > self.settings.budget:
                self._drop_oldest(1 + self.settings.budget // 8)

    def keep(self, kept: Flags) -> None:
        self._index.keep(kept)

    @property
    def nbytes(self) -> int:
        return 0  # The budget bounds the memory, however many terms there are.

    def snapshot(self, scoring_only: bool) -> Snapshot:
        """The tables are copied at once, since this learner does not announce its changes."""
        return {"index": {**self._index.snapshot(True)}, "votes": {**self._votes.snapshot(True)}}

    def restore(self, snapshot: Snapshot) -> None:
        self._index.restore(snapshot["index"])
        self._votes.restore(snapshot["votes"])

    @property
    def _supports(self) -> int:
        return terms_held(self._votes.arena)

    def _drop_oldest(self, count: int) -> None:
        self._index.hold(self._index.cells(first_key=count))
        self._votes.keep(np.arange(self._supports) >= count)


@kernel
def _predict_then_learn(
    index: Arena,
    votes: Arena,
    rule: _Parameters,
    vectors: Vectors,
    targets: Targets,
    first: int,
    scores: Floats,
) -> int:
    """Run from the `first` row until the budget is passed, and return the next row."""
    numbers = np.arange(terms_held(votes) + len(scores), dtype=np.uint32)
    for row in range(first, len(scores)):
        terms, values = row_of(vectors, row)
        supports = terms_held(votes)
        similarities = _similarities(index, supports, rule, terms, values)
        add_scores(votes, numbers[:supports], similarities, scores[row])
        mends = violations(scores[row], targets, row, rule.margin)
        if not len(mends):
            continue
        for label in mends.ravel():
            cell = append(votes, supports, int(label))
            votes.weights[cell] = sign(targets.truth[row, label])
        _enter(index, supports, rule.faint, terms, values)
        if supports == rule.budget:
            return row + 1
    return len(scores)


@kernel
def _similarities(
    index: Arena, supports: int, rule: _Parameters, terms: Indices, values: Floats
) -> Floats:
    products = np.zeros(supports, np.float32)
    add_scores(index, terms, values, products)
    # A weighted document has unit length already, but a document of plain counts has not.
    squared_length = 0.0
    for at, term in enumerate(terms):
        squared_length += values[at] ** 2 if index.runs[term]["length"] else 0
    scale = np.float32(1 / np.sqrt(max(1.0, squared_length)))
    least, most = _kernel(rule, np.float32(0)), _kernel(rule, np.float32(1))
    for support in range(supports):
        products[support] = (_kernel(rule, scale * products[support]) - least) / (most - least)
    return products


@kernel
def _kernel(rule: _Parameters, cosine: np.float32) -> np.float32:
    """Return the kernel's value, scaled to 1 at a cosine of 1 so that nothing overflows."""
    if rule.rbf:
        return np.float32(np.exp(np.float32(2 * rule.gamma * (min(float(cosine), 1.0) - 1))))
    power = base = np.float32((cosine + rule.offset) / (1 + rule.offset))
    for _ in range(rule.degree - 1):
        power *= base
    return power


@kernel
def _enter(index: Arena, support: int, faint: float, terms: Indices, values: Floats) -> None:
    squared_length = 0.0
    for value in values:
        squared_length += value**2
    length = np.sqrt(squared_length)
    for at, term in enumerate(terms):
        if values[at] >= faint * length:
            index.weights[append(index, term, support)] = values[at] / length
