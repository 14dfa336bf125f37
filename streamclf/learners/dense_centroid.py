"""Nearest centroid: a class scores by the embedding's squared distance to the class's mean.

The mean of `n` examples lies further from a new example than the true mean does, by `variance / n`
on average. That bias is subtracted, so a class with few examples is at no disadvantage. The order
of the examples hardly matters, and a correction moves the embedding from the wrong class to the
right class.
"""

from typing import NamedTuple

import numpy as np

from streamclf.kernels.arrays import padded
from streamclf.kernels.intrinsics import dot
from streamclf.kernels.jit import Floats, kernel, leaf
from streamclf.learners.base import Count, DenseLearner, DenseSettings, Targets
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.embeddings import Embeddings, to_floats

_ONE = np.float32(1)


class DenseCentroidSettings(DenseSettings, frozen=True):
    memory: Count = 10_000
    """Roughly the number of latest examples that a class's mean covers."""


class _Classes(NamedTuple):
    """The statistics of the classes, as arrays with a line for each class."""

    sums: Floats
    counts: Floats
    squares: Floats
    """The squared length of the mean."""


class DenseCentroid(DenseLearner[DenseCentroidSettings]):
    Settings = DenseCentroidSettings
    one_shot = True
    cheap = True
    prior_weight = 3.5

    def __init__(self, settings: DenseCentroidSettings) -> None:
        super().__init__(settings)
        self._classes = _Classes(np.zeros((0, 0), "f4"), np.zeros(0, "f4"), np.zeros(0, "f4"))

    def predict_then_learn(self, block: Block, targets: Targets, scores: Floats) -> None:
        embeddings = self.embeddings(block)
        if self._classes.sums.shape != (scores.shape[1], embeddings.shape[1]):
            sums, *others = (padded(each, scores.shape[1]) for each in self._classes)
            self._classes = _Classes(padded(sums, embeddings.shape[1], axis=1), *others)
        _predict_then_learn(self._classes, embeddings, targets, self.settings.memory, scores)

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return {name: array.copy() for name, array in self._classes._asdict().items()}

    def restore(self, snapshot: Snapshot) -> None:
        self._classes = _Classes(**snapshot)


@kernel
def _predict_then_learn(
    classes: _Classes, embeddings: Embeddings, targets: Targets, memory: int, scores: Floats
) -> None:
    (sums, counts, squares), kept = classes, np.float32(1 - 1 / memory)
    vector, variance = np.empty(embeddings.shape[1], np.float32), _variance(classes)
    for row, known in enumerate(targets.known):
        to_floats(embeddings[row], vector)
        for label in range(known):
            offset = (variance if counts[label] > 0.5 else -_ONE) / np.float32(2)
            scores[row, label] = (dot(sums, label, vector) + offset) / max(counts[label], _ONE)
            scores[row, label] -= squares[label] / np.float32(2)
        if not targets.learn[row]:
            continue
        for label in range(scores.shape[1]):
            change = np.float32(int(targets.truth[row, label]) - int(targets.retracted[row, label]))
            if change:
                for at in range(len(vector)):
                    sums[label, at] = kept * sums[label, at] + change * vector[at]
                counts[label] = max(kept * counts[label] + change, np.float32(0))
                squares[label] = dot(sums, label, sums[label]) / max(counts[label], _ONE) ** 2
        variance = _variance(classes)


@leaf
def _variance(classes: _Classes) -> np.float32:
    """The examples' variance within their classes, pooled."""
    scatter, freedom = 0.0, 1.0
    for label, count in enumerate(classes.counts):
        if count > 1:
            scatter += count * max(0.0, 1 - classes.squares[label])
            freedom += count - 1
    return np.float32(scatter / freedom)
