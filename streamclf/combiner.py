"""Turns the learners' scores into calibrated probabilities.

Each learner's scores become signals on a common scale. A class's logit is a weighted sum of its
signals, and the weights are learned online, by AdaGrad on the log loss. With one label a softmax
follows, and with any-of labels a sigmoid for each class.

A correction is no fair test of learners that have just been taught the wrong label. It mends the
step that the wrong label caused, from the signals of that time, if they are still remembered.
"""

from typing import NamedTuple

import numpy as np

from streamclf.arrays import padded
from streamclf.compiled import Doubles, Flags, Floats, Hashes, Ints, kernel, leaf
from streamclf.elementary import exp, log
from streamclf.learners.base import Lessons
from streamclf.snapshot import Snapshot

_RATE = 0.4
_LEAST_WEIGHT = 1e-3
"""Above zero, so that a learner that stands alone always decides."""
_SPREAD_MEMORY = 1000
_REMEMBERED = 1024
_RECENCY = (0.5, 0.05)
"""The paces of two running shares of the latest labels. Classes often come in bursts."""
_RARE = 0.2
"""A class that has not been seen of late counts as having this much of an even share."""
_TINY = 1e-9


class _Memory(NamedTuple):
    weights: Doubles
    """One for each learner, and then those of the other signals."""
    squared_gradients: Doubles
    spreads: Doubles
    """How far each learner's scores usually lie apart."""
    recent: Doubles
    """Pace by class: the class's share of the latest labels."""
    steps: Ints
    past_signals: Floats
    """Step by signal by class, for the latest steps, in a ring."""
    past_fingerprints: Hashes


class Combiner:
    def __init__(self, learners: int, any_of: bool) -> None:
        paces = len(_RECENCY) if learners > 1 and not any_of else 0
        weights = np.zeros(2 * learners + 1 if any_of else learners + paces)
        weights[:learners] = 1 / learners
        self._memory = _Memory(
            weights,
            squared_gradients=np.full_like(weights, _TINY),
            spreads=np.zeros(learners),
            recent=np.zeros((paces, 0)),
            steps=np.zeros(1, np.int64),
            past_signals=np.zeros((_REMEMBERED, len(weights), 0), np.float32),
            past_fingerprints=np.zeros(_REMEMBERED, np.uint64),
        )

    @property
    def shares(self) -> list[float]:
        """Each learner's share of the say."""
        weights = self._memory.weights[: len(self._memory.spreads)]
        return list((weights / weights.sum()).tolist())

    @property
    def scales(self) -> Doubles:
        """What a point of each learner's score is usually worth in the logit."""
        spreads = self._memory.spreads
        return np.asarray(self._memory.weights[: len(spreads)] / spreads.clip(_TINY))

    def walk(
        self, scores: Floats, lessons: Lessons, fingerprints: Hashes, corrects: Flags
    ) -> Doubles:
        """From scores (learner by row by class) give probabilities, learning after each row."""
        memory, classes = self._memory, scores.shape[2]
        if memory.recent.shape[1] < classes:
            self._memory = memory._replace(
                recent=padded(memory.recent, classes, axis=1),
                past_signals=padded(memory.past_signals, -(-classes // 8) * 8, axis=2),
            )
        probabilities = np.zeros(scores.shape[1:])
        _walk(self._memory, scores, lessons, fingerprints, corrects, probabilities)
        return probabilities

    def snapshot(self, scoring_only: bool) -> Snapshot:
        snapshot = {name: array.copy() for name, array in self._memory._asdict().items()}
        if scoring_only:
            snapshot["past_signals"] = snapshot["past_signals"][:0].copy()
        return snapshot

    def restore(self, snapshot: Snapshot) -> None:
        self._memory = _Memory(**snapshot)


@kernel
def _walk(
    memory: _Memory,
    scores: Floats,
    lessons: Lessons,
    fingerprints: Hashes,
    corrects: Flags,
    out: Doubles,
) -> None:
    signals, spreads = np.ones((len(memory.weights), out.shape[1])), np.zeros(len(scores))
    for row, known in enumerate(lessons.known):
        probabilities, truth = out[row, :known], lessons.truth[row]
        if lessons.any_of:
            _any_of_signals(memory, scores, row, known, signals, spreads)
        else:
            _one_of_signals(memory, scores, row, known, signals, spreads)
        for signal, weight in enumerate(memory.weights):
            for label in range(known):
                probabilities[label] += weight * signals[signal, label]
        _squash(probabilities, lessons.any_of)
        if corrects[row]:
            _mend(memory, fingerprints[row], lessons.retracted[row], truth, known)
        elif lessons.learn[row]:
            if known > 0 if lessons.any_of else known > 1 and np.argmax(truth) < known:
                _descend(memory, signals, probabilities, truth, fingerprints[row])
                _follow_spreads(memory, spreads)
            _follow_labels(memory.recent, truth)


@leaf
def _one_of_signals(
    memory: _Memory, scores: Floats, row: int, known: int, signals: Doubles, spreads: Doubles
) -> None:
    """Each learner's gaps to its best class, and then how common each class has been of late."""
    for learner in range(len(scores)):
        spread = spreads[learner] = _gaps(scores[learner, row, :known], signals[learner])
        # Halfway between trusting this row's margins as they stand and only their pattern.
        scale = 1 / np.sqrt(spread * (memory.spreads[learner] or spread) + _TINY)
        for label in range(known):
            signals[learner, label] *= scale
    for pace in range(len(memory.recent)):
        for label in range(known):
            share = memory.recent[pace, label] + _RARE / known
            signals[len(scores) + pace, label] = log(share) / 2


@leaf
def _any_of_signals(
    memory: _Memory, scores: Floats, row: int, known: int, signals: Doubles, spreads: Doubles
) -> None:
    """Each learner's scores, and then its gaps to its best class. The last signal stays at 1."""
    for learner in range(len(scores)):
        own, gaps = scores[learner, row, :known], signals[len(scores) + learner]
        _gaps(own, gaps)
        spreads[learner] = 0
        for score in own:
            spreads[learner] += abs(score) / known
        scale = 1 / ((memory.spreads[learner] or spreads[learner]) + _TINY)
        for label in range(known):
            signals[learner, label] = scale * own[label]
            gaps[label] *= scale


@leaf
def _gaps(scores: Floats, gaps: Doubles) -> float:
    """Write down how far each score lies below the best, and return their standard deviation."""
    best = -np.inf
    for score in scores:
        best = max(best, score)
    total = squares = 0.0
    for label, score in enumerate(scores):
        gaps[label] = score - best
        total += gaps[label]
        squares += gaps[label] ** 2
    count = max(len(scores), 1)
    return float(np.sqrt(max(squares / count - (total / count) ** 2, 0.0)))


@leaf
def _squash(logits: Doubles, any_of: bool) -> None:
    if any_of:
        for label in range(len(logits)):
            logits[label] = 1 / (1 + np.exp(-logits[label]))
        return
    best, total = -np.inf, 0.0
    for logit in logits:
        best = max(best, logit)
    for label in range(len(logits)):
        logits[label] = exp(logits[label] - best)
    for logit in logits:
        total += logit
    for label in range(len(logits)):
        logits[label] /= total


@leaf
def _descend(
    memory: _Memory, signals: Doubles, probabilities: Doubles, truth: Flags, fingerprint: np.uint64
) -> None:
    place = memory.steps[0] % _REMEMBERED
    memory.past_fingerprints[place] = fingerprint
    memory.steps[0] += 1
    for signal in range(len(memory.weights)):
        gradient = 0.0
        for label, probability in enumerate(probabilities):
            gradient += (probability - truth[label]) * signals[signal, label]
            memory.past_signals[place, signal, label] = signals[signal, label]
        memory.squared_gradients[signal] += gradient**2
        _step(memory, signal, gradient)


@leaf
def _mend(memory: _Memory, fingerprint: np.uint64, wrong: Flags, truth: Flags, known: int) -> None:
    """The two labels' gradients differ only in their classes' signals."""
    for step in range(memory.steps[0] - 1, max(memory.steps[0] - _REMEMBERED, 0) - 1, -1):
        if memory.past_fingerprints[step % _REMEMBERED] == fingerprint:
            for signal, past in enumerate(memory.past_signals[step % _REMEMBERED]):
                gradient = 0.0
                for label in range(known):
                    gradient += (int(wrong[label]) - int(truth[label])) * past[label]
                bound = np.sqrt(memory.squared_gradients[signal])  # As on any step of AdaGrad.
                _step(memory, signal, min(max(gradient, -bound), bound))
            return


@leaf
def _step(memory: _Memory, signal: int, gradient: float) -> None:
    memory.weights[signal] -= _RATE * gradient / np.sqrt(memory.squared_gradients[signal])
    if signal < len(memory.spreads):
        memory.weights[signal] = max(memory.weights[signal], _LEAST_WEIGHT)


@leaf
def _follow_spreads(memory: _Memory, spreads: Doubles) -> None:
    pace = 1 / min(memory.steps[0], _SPREAD_MEMORY)
    for learner, spread in enumerate(spreads):
        memory.spreads[learner] += pace * (spread - memory.spreads[learner])


@leaf
def _follow_labels(recent: Doubles, truth: Flags) -> None:
    for pace in range(len(recent)):
        for label in range(len(truth)):
            share = recent[pace, label] + _RECENCY[pace] * (truth[label] - recent[pace, label])
            recent[pace, label] = share if share > _TINY else 0
