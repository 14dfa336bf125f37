"""Logistic regression on embeddings, by stochastic gradient descent on the log loss.

Embeddings have much in common, which would slow learning, so each embedding is first centred on the
mean of the recent examples and scaled to unit length again. With one label the classes share a
softmax, and with multi-label data each class has a sigmoid. A class's steps shrink as its squared
gradients add up, as in AdaGrad.
"""

from typing import NamedTuple

import numpy as np

from streamclf.kernels.arrays import padded
from streamclf.kernels.intrinsics import dot
from streamclf.kernels.jit import Floats, Ints, kernel, leaf
from streamclf.kernels.math import exp
from streamclf.learners.base import DenseLearner, DenseSettings, Positive, Targets
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.embeddings import Embeddings, to_floats

_TINY = np.float32(1e-3)
_SLOWING = 0.05
_LEAST_GRADIENT = 0.01
"""Smaller gradients are skipped, so an example updates few classes however many there are."""
_BIAS_RATE, _MULTI_LABEL_BIAS_RATE = 0.1, 0.5
_MEAN_MEMORY, _MEAN_PRIOR = 300, 4
"""The examples that the running mean covers, and the zero vectors that the mean starts from."""


class DenseLogisticSettings(DenseSettings, frozen=True):
    rate: Positive = 4.0


class _Parameters(NamedTuple):
    """The regression's parameters. The first three arrays have a line for each class."""

    weights: Floats
    biases: Floats
    squared_gradients: Floats
    mean: Floats
    examples: Ints


class DenseLogistic(DenseLearner[DenseLogisticSettings]):
    Settings = DenseLogisticSettings
    multi_label = True
    rehearses = True
    prior_weight = 1.5

    def __init__(self, settings: DenseLogisticSettings) -> None:
        super().__init__(settings)
        none = np.zeros(0, np.float32)
        self._parameters = _Parameters(np.zeros((0, 0), "f4"), none, none, none, np.zeros(1, "i8"))

    def predict_then_learn(self, block: Block, targets: Targets, scores: Floats) -> None:
        embeddings = self.embeddings(block)
        classes, width, before = scores.shape[1], embeddings.shape[1], self._parameters
        if before.weights.shape != (classes, width):
            self._parameters = _Parameters(
                padded(padded(before.weights, classes), width, axis=1),
                padded(before.biases, classes),
                padded(before.squared_gradients, classes),
                padded(before.mean, width),
                before.examples,
            )
        _predict_then_learn(self._parameters, embeddings, targets, self.settings.rate, scores)

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return {name: array.copy() for name, array in self._parameters._asdict().items()}

    def restore(self, snapshot: Snapshot) -> None:
        self._parameters = _Parameters(**snapshot)


@kernel
def _predict_then_learn(
    parameters: _Parameters, embeddings: Embeddings, targets: Targets, rate: float, scores: Floats
) -> None:
    weights, biases, squared_gradients, mean, examples = parameters
    centred = np.empty((1, embeddings.shape[1]), np.float32)
    vector, bias_rate = centred[0], _MULTI_LABEL_BIAS_RATE if targets.multi_label else _BIAS_RATE
    probabilities = np.empty(scores.shape[1], np.float32)
    for row, known in enumerate(targets.known):
        to_floats(embeddings[row], vector)
        for at in range(len(vector)):
            vector[at] -= mean[at]
        scale = np.float32(1) / np.sqrt(dot(centred, 0, vector) + _TINY)
        for label in range(known):
            scores[row, label] = scale * dot(weights, label, vector) + biases[label]
        if not targets.learn[row]:
            continue
        _probabilities(scores[row, :known], targets.multi_label, probabilities)
        for label in range(scores.shape[1]):
            gradient = probabilities[label] - targets.truth[row, label]
            if abs(gradient) > _LEAST_GRADIENT:
                squared_gradients[label] += gradient**2
                step = np.float32(
                    scale * rate * gradient / np.sqrt(1 + _SLOWING * squared_gradients[label])
                )
                biases[label] -= bias_rate * gradient
                for at in range(len(vector)):
                    weights[label, at] -= step * vector[at]
        pace = np.float32(1 / min(examples[0] + _MEAN_PRIOR, _MEAN_MEMORY))
        examples[0] += 1
        for at in range(len(vector)):
            mean[at] += pace * vector[at]


@leaf
def _probabilities(logits: Floats, multi_label: bool, probabilities: Floats) -> None:
    """Turn logits into probabilities. Classes past the logits are new, and get 0."""
    probabilities[:] = 0
    best, total = np.float32(-np.inf), np.float32(0)
    for logit in logits:
        best = np.float32(0) if multi_label else max(best, logit)
    for label in range(len(logits)):
        probabilities[label] = exp(logits[label] - best)
    for label in range(len(logits)):
        total += probabilities[label]
    for label in range(len(logits)):
        probabilities[label] /= np.float32(1) + probabilities[label] if multi_label else total
