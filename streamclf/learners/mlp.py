"""A multilayer perceptron with one hidden layer (Rumelhart, Hinton and Williams, 1986).

The hidden units are leaky rectifiers over the document's terms, and a class's score is a weighted
sum of the units. The loss is the log loss of a softmax, or with multi-label data of a sigmoid for
each class. Each term and each class takes AdaGrad steps of its own, so rare terms and classes learn
fast.

A term's weights start at zero, which gives a new term no part in a score. The biases and the
classes' weights start at random, and so make the hidden units differ.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta

from streamclf.kernels.arrays import padded, with_room
from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import Doubles, Flags, Floats, Indices, kernel
from streamclf.learners.base import Learner, LearnerSettings, Positive, Targets
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.vectors import Vectors, row_of

_LEAK = np.float32(0.05)
_BIAS = 0.1
"""The value of an input that every document has."""
_FIRST_LENGTH = 2.0
"""The approximate norm of a new class's weights."""
_CLASS_PACE = 0.05
"""The classes' rate, as a share of the terms'. Every example moves a class, and few a term."""
_NEGLIGIBLE = 0.005
"""An error in a class's probability that is not worth a step."""


class MlpSettings(LearnerSettings, frozen=True):
    subwords: bool = True
    hidden: Annotated[int, Meta(ge=2, le=1024)] = 64
    rate: Positive = 2.0


class _Layer(NamedTuple):
    weights: Floats
    """Term, or class, by hidden unit."""
    squared_gradients: Floats
    """One sum for each line of weights."""

    @classmethod
    def zeros(cls, lines: int, hidden: int) -> Self:
        return cls(np.zeros((lines, hidden), np.float32), np.zeros(lines, np.float32))

    def snapshot(self, lines: int | None = None) -> Snapshot:
        return {name: part[:lines].copy() for name, part in self._asdict().items()}


class Mlp(Learner[MlpSettings]):
    Settings = MlpSettings
    truncates = False
    multi_label = True
    rehearses = True

    def __init__(self, settings: MlpSettings) -> None:
        super().__init__(settings)
        self._inputs = _Layer.zeros(0, settings.hidden)
        self._terms = 0
        """The lines of `_inputs` from here on are all zeros."""
        self._bias = _Layer.zeros(1, settings.hidden)
        self._bias.weights[0] = self._noise(seed=0)
        self._outputs = _Layer.zeros(0, settings.hidden)

    def predict_then_learn(self, block: Block, targets: Targets, scores: Floats) -> None:
        self._inputs = _Layer(*(with_room(part, block.terms, self._terms) for part in self._inputs))
        self._add_classes(scores.shape[1])
        vectors, rate = self.vectors(block), self.settings.rate
        reach = _predict_then_learn(
            self._inputs, self._bias, self._outputs, vectors, targets, rate, scores
        )
        self._terms = max(self._terms, reach)

    def keep(self, kept: Flags) -> None:
        terms = np.flatnonzero(kept[: self._terms])
        self._inputs, self._terms = _Layer(*(part[terms] for part in self._inputs)), len(terms)

    @property
    def nbytes(self) -> int:
        return sum(part[: self._terms].nbytes for part in self._inputs)

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return {
            "inputs": self._inputs.snapshot(self._terms),
            "bias": self._bias.snapshot(),
            "outputs": self._outputs.snapshot(),
        }

    def restore(self, snapshot: Snapshot) -> None:
        self._inputs = _Layer(**snapshot["inputs"])
        self._terms = len(self._inputs.weights)
        self._bias, self._outputs = _Layer(**snapshot["bias"]), _Layer(**snapshot["outputs"])

    def _add_classes(self, count: int) -> None:
        first, hidden = self._outputs.weights.shape
        self._outputs = _Layer(*(padded(part, count) for part in self._outputs))
        for label in range(first, count):
            self._outputs.weights[label] = self._noise(1 + label) * _FIRST_LENGTH / np.sqrt(hidden)

    def _noise(self, seed: int) -> Doubles:
        return np.random.default_rng(seed).standard_normal(self.settings.hidden)


@kernel
def _predict_then_learn(
    inputs: _Layer,
    bias: _Layer,
    outputs: _Layer,
    vectors: Vectors,
    targets: Targets,
    rate: float,
    scores: Floats,
) -> int:
    """Score and then learn each row. Return one more than the highest term learned."""
    reach = 0
    for row in range(len(scores)):
        terms, values = row_of(vectors, row)
        hidden = _activate(inputs, bias, terms, values)
        for label in range(scores.shape[1]):
            scores[row, label] = _dot(outputs.weights[label], hidden)
        if not targets.learn[row]:
            continue
        blame, activity = np.zeros(len(hidden), np.float32), _dot(hidden, hidden)
        for label, error in enumerate(_errors(scores[row], targets, row)):
            if abs(error) > _NEGLIGIBLE:
                _add(blame, error, outputs.weights[label])
                _descend(outputs, label, _CLASS_PACE * rate, error, hidden, activity)
        for unit in range(len(hidden)):
            blame[unit] *= _LEAK if hidden[unit] < 0 else 1
        squared_blame = _dot(blame, blame)
        if squared_blame > 0:
            _descend(bias, 0, rate, _BIAS, blame, squared_blame)
            for at, term in enumerate(terms):
                _descend(inputs, term, rate, values[at], blame, squared_blame)
                reach = max(reach, term + 1)
    return reach


@kernel
def _activate(inputs: _Layer, bias: _Layer, terms: Indices, values: Floats) -> Floats:
    hidden = np.zeros(inputs.weights.shape[1], np.float32)
    for term in terms:
        prefetch(inputs.weights[term], 0)
        prefetch(inputs.squared_gradients, term)
    _add(hidden, _BIAS, bias.weights[0])
    for at, term in enumerate(terms):
        _add(hidden, values[at], inputs.weights[term])
    for unit in range(len(hidden)):
        hidden[unit] = max(hidden[unit], _LEAK * hidden[unit])
    return hidden


@kernel
def _errors(scores: Floats, targets: Targets, row: int) -> Doubles:
    """The truth less the probability, for each class seen up to and with this row."""
    truth, seen = targets.truth[row], targets.known[row]
    while seen < len(truth) and truth[seen]:
        seen += 1
    errors, best, total = np.empty(seen), -np.inf, 0.0
    for label in range(seen):
        best = max(best, scores[label])
    for label in range(seen):
        errors[label] = np.exp(-scores[label] if targets.multi_label else scores[label] - best)
        total += errors[label]
    for label in range(seen):
        probability = 1 / (1 + errors[label]) if targets.multi_label else errors[label] / total
        errors[label] = truth[label] - probability
    return errors


@kernel
def _descend(
    layer: _Layer, line: int, rate: float, size: float, direction: Floats, squared_length: float
) -> None:
    """Take an AdaGrad step along `size × direction`."""
    layer.squared_gradients[line] += size**2 * squared_length
    _add(layer.weights[line], rate * size / np.sqrt(1 + layer.squared_gradients[line]), direction)


@kernel
def _add(target: Floats, times: float, source: Floats) -> None:
    for unit in range(len(target)):
        target[unit] += np.float32(times) * source[unit]


@kernel
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for unit in range(len(one)):
        total += one[unit] * other[unit]
    return total
