"""Turns the learners' scores into calibrated probabilities.

Each learner's scores become signals on a common scale. A class's logit is a weighted sum of its
signals, and the weights are learned online, by AdaGrad on the log loss. With one label a softmax
follows, and with multi-label data a sigmoid for each class.

Only a fair test may move the weights. A step counts for less inside a run of one class, and while
labels contradict the model. A repeat of an example moves only a second set of weights, which is
added to the first for repeats alone. A correction mends the step that the wrong label caused, from
the signals of that time, if the signals are still remembered.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamclf.kernels.arrays import copied, padded
from streamclf.kernels.jit import Doubles, Flags, Floats, Hashes, Ints, Records, kernel, leaf
from streamclf.kernels.math import exp
from streamclf.kernels.reductions import first_largest, inner, largest, sum_and_squares
from streamclf.learners.base import Targets
from streamclf.model.doubt import is_in_doubt, no_doubt, observe, trust
from streamclf.records import Snapshot
from streamclf.text.block import Block

_RATE = 0.25
_FIRST_SQUARES = 10.0
"""Where AdaGrad's sum starts, so that a small step stays small and a few tests decide little."""
_LEAST_WEIGHT = 1e-3
"""Above zero, so that a learner that stands alone always decides."""
_SPREAD_MEMORY = 1000
_REMEMBERED = 1024
_TRUSTED = 0.5
_TINY = 1e-9

_STEP = np.dtype(
    {
        "names": ["fingerprint", "answer", "confidence", "size", "repeat"],
        "formats": ["u8", "u8", "f8", "f8", "i8"],
    }
)
"""The record of a step. `answer` is a hash of the classes that were chosen."""


class _State(NamedTuple):
    """The combiner's weights and history, as arrays for its kernel."""

    weights: Doubles
    """By signal, the learners' own first: a line for every row, and a line added for repeats."""
    squared_gradients: Doubles
    rate: Doubles
    """The learning rate that the combiner began with, whatever the default now is."""
    spreads: Doubles
    """How far each learner's scores usually lie apart."""
    evidence: Doubles
    """The summed sizes of the steps that the spreads are a mean over."""
    doubt: Doubles
    steps: Ints
    past_steps: Records
    """The latest steps, in a ring."""
    past_signals: Floats
    """Step by signal by class, in the same ring."""


class Combined(NamedTuple):
    """The combiner's output for each row, from before the row was learned."""

    probabilities: Doubles
    confidences: Doubles
    """The probability that each row's answer is right."""
    likeliest: Ints
    """The column of the likeliest class, or -1 while no class is known."""
    trusted: Flags
    """The labels before the row mostly agreed with the model."""
    in_doubt: Flags
    """The labels before the row strongly contradicted the model."""

    def defer(self, unsure: Flags, later: "Combined") -> None:
        """Take a later stage's answers to the `unsure` rows, and that stage's view of the labels.

        `later` has either all the rows, or only the unsure ones.
        """
        _defer(self, unsure, later)


class Combiner:
    """Online logistic stacking of the learners' scores."""

    def __init__(self, priors: Sequence[float], multi_label: bool) -> None:
        """`priors` has each learner's relative weight at the start."""
        learners = len(priors)
        weights = np.zeros((2, 2 * learners + 1 if multi_label else learners))
        weights[0, :learners] = np.divide(priors, sum(priors))
        self._state = _State(
            weights,
            squared_gradients=np.full_like(weights, _FIRST_SQUARES),
            rate=np.array([_RATE]),
            spreads=np.zeros(learners),
            evidence=np.zeros(1),
            doubt=no_doubt(),
            steps=np.zeros(1, np.int64),
            past_steps=np.zeros(_REMEMBERED, _STEP),
            past_signals=np.zeros((_REMEMBERED, weights.shape[1], 0), np.float32),
        )

    @property
    def shares(self) -> list[float]:
        """Each learner's share of the combiner's weight."""
        weights = self._state.weights[0, : len(self._state.spreads)]
        return list((weights / weights.sum()).tolist())

    @property
    def scales(self) -> Doubles:
        """What a point of each learner's score is usually worth in the logit."""
        spreads = self._state.spreads
        usual = np.where(spreads > _TINY, spreads, 1)  # No spread is known until two classes are.
        return np.asarray(self._state.weights[0, : len(spreads)] / usual)

    @property
    def trust(self) -> float:
        """How far the next label should be believed, from 0 to 1."""
        return trust(self._state.doubt)

    @property
    def is_trusted(self) -> bool:
        return self.trust > _TRUSTED

    @property
    def in_doubt(self) -> bool:
        return is_in_doubt(self._state.doubt)

    def predict_then_learn(
        self, scores: Floats, targets: Targets, block: Block, run_weights: Doubles
    ) -> Combined:
        """From scores (learner by row by class) give probabilities, learning after each row."""
        state, (_, count, classes) = self._state, scores.shape
        if state.past_signals.shape[2] < classes:
            wider = padded(state.past_signals, -(-classes // 8) * 8, axis=2)
            self._state = state._replace(past_signals=wider)
        rows = block.fingerprints, block.corrects, block.repeats, run_weights
        trusted, in_doubt = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
        answers = np.zeros((count, classes)), np.zeros(count), np.empty(count, np.int64)
        out = Combined(*answers, trusted, in_doubt)
        _predict_then_learn(self._state, scores, targets, rows, out)
        return out

    def snapshot(self, scoring_only: bool) -> Snapshot:
        state = self._state
        if scoring_only:
            state = state._replace(
                past_steps=state.past_steps[:0], past_signals=state.past_signals[:0]
            )
        return {name: copied(array) for name, array in state._asdict().items()}

    def restore(self, snapshot: Snapshot) -> None:
        self._state = _State(**snapshot)


@kernel
def _predict_then_learn(
    state: _State,
    scores: Floats,
    targets: Targets,
    rows: tuple[Hashes, Flags, Flags, Doubles],
    out: Combined,
) -> None:
    fingerprints, corrects, repeats, run_weights = rows
    signals = np.ones((state.weights.shape[1], scores.shape[2]))
    spreads, errors = np.zeros(len(scores)), np.empty(scores.shape[2])
    for row, known in enumerate(targets.known):
        probabilities, truth = out.probabilities[row, :known], targets.truth[row]
        if targets.multi_label:
            _multi_label_signals(state, scores, row, known, signals, spreads)
        else:
            _single_label_signals(state, scores, row, known, signals, spreads)
        for signal in range(len(signals)):
            weight = state.weights[0, signal] + repeats[row] * state.weights[1, signal]
            weight = max(weight, _LEAST_WEIGHT) if signal < len(scores) else weight
            for label in range(known):
                probabilities[label] += weight * signals[signal, label]
        _to_probabilities(probabilities, targets.multi_label)
        out.trusted[row], out.in_doubt[row] = (
            trust(state.doubt) > _TRUSTED,
            is_in_doubt(state.doubt),
        )
        best = out.likeliest[row] = first_largest(probabilities)
        answer, out.confidences[row] = _answer(probabilities, best, targets.multi_label)
        if corrects[row]:
            _correct(state, fingerprints[row], row, targets)
        elif targets.learn[row] and (
            known > 0 if targets.multi_label else known > 1 and _is_any(truth[:known])
        ):
            step = state.past_steps[_remember(state, signals, known)]
            step["fingerprint"], step["repeat"] = fingerprints[row], repeats[row]
            step["answer"], step["confidence"] = answer, out.confidences[row]
            step["size"] = run_weights[row] * trust(state.doubt)
            for label in range(known):
                errors[label] = probabilities[label] - truth[label]
            _descend(state, step["repeat"], step["size"], signals, errors[:known])
            if step["size"] and not step["repeat"]:
                _follow_spreads(state, spreads, step["size"])
            observe(state.doubt, step["confidence"], answer == _hash_of(truth))


@leaf
def _defer(own: Combined, unsure: Flags, later: Combined) -> None:
    has_all, at = len(later.confidences) == len(unsure), 0
    for row in range(len(unsure)):
        if unsure[row]:
            own.confidences[row], own.likeliest[row] = later.confidences[at], later.likeliest[at]
            for label in range(own.probabilities.shape[1]):
                own.probabilities[row, label] = later.probabilities[at, label]
        if has_all or unsure[row]:
            own.trusted[row], own.in_doubt[row] = later.trusted[at], later.in_doubt[at]
            at += 1


@leaf
def _single_label_signals(
    state: _State, scores: Floats, row: int, known: int, signals: Doubles, spreads: Doubles
) -> None:
    """Each learner's gaps to its best class."""
    for learner in range(len(scores)):
        spread = spreads[learner] = _gaps(scores[learner, row, :known], signals[learner])
        # Halfway between trusting this row's margins as they stand and only their pattern.
        scale = 1 / np.sqrt(spread * (state.spreads[learner] or spread) + _TINY)
        for label in range(known):
            signals[learner, label] *= scale


@leaf
def _multi_label_signals(
    state: _State, scores: Floats, row: int, known: int, signals: Doubles, spreads: Doubles
) -> None:
    """Each learner's scores, and then its gaps to its best class. The last signal stays at 1."""
    for learner in range(len(scores)):
        own, gaps = scores[learner, row, :known], signals[len(scores) + learner]
        _gaps(own, gaps)
        spreads[learner] = 0
        for score in own:
            spreads[learner] += abs(score) / known
        scale = 1 / ((state.spreads[learner] or spreads[learner]) + _TINY)
        for label in range(known):
            signals[learner, label] = scale * own[label]
            gaps[label] *= scale


@leaf
def _gaps(scores: Floats, gaps: Doubles) -> float:
    """Write down how far each score lies below the best, and return their standard deviation."""
    best, count = largest(scores), max(len(scores), 1)
    for label in range(len(scores)):
        gaps[label] = np.float64(scores[label]) - best
    total, squares = sum_and_squares(gaps[: len(scores)])
    return float(np.sqrt(max(squares / count - (total / count) ** 2, 0.0)))


@leaf
def _to_probabilities(logits: Doubles, multi_label: bool) -> None:
    if multi_label:
        for label in range(len(logits)):
            logits[label] = 1 / (1 + np.exp(-logits[label]))
        return
    best = largest(logits)
    for label in range(len(logits)):
        logits[label] = exp(logits[label] - best)
    total = sum_and_squares(logits)[0]
    for label in range(len(logits)):
        logits[label] /= total


@leaf
def _answer(probabilities: Doubles, best: int, multi_label: bool) -> tuple[np.uint64, float]:
    """A hash of the classes chosen, and the probability that they are right."""
    if not multi_label:
        return (_class_hash(best), probabilities[best]) if best >= 0 else (np.uint64(0), 0.0)
    answer, confidence = np.uint64(0), 1.0
    for label, probability in enumerate(probabilities):
        answer += _class_hash(label) * np.uint64(probability > 0.5)
        confidence *= max(probability, 1 - probability)
    return answer, confidence


@leaf
def _remember(state: _State, signals: Doubles, known: int) -> int:
    """Give a new step a place in the ring, and record the step's signals."""
    place = state.steps[0] % _REMEMBERED
    state.steps[0] += 1
    for signal in range(len(signals)):
        for label in range(known):
            state.past_signals[place, signal, label] = signals[signal, label]
    return int(place)


@leaf
def _descend(state: _State, line: int, size: float, signals: Doubles, errors: Doubles) -> None:
    for signal in range(len(signals)):
        gradient = inner(errors, signals[signal])
        state.squared_gradients[line, signal] += (size * gradient) ** 2
        _step(state, line, signal, size * gradient)


@leaf
def _correct(state: _State, fingerprint: np.uint64, row: int, targets: Targets) -> None:
    """Mend the step of a wrong label. The two gradients differ only in their classes' signals."""
    wrong, truth = targets.retracted[row], targets.truth[row]
    for number in range(state.steps[0] - 1, max(state.steps[0] - _REMEMBERED, 0) - 1, -1):
        step = state.past_steps[number % _REMEMBERED]
        if step["fingerprint"] == fingerprint:
            for signal, past in enumerate(state.past_signals[number % _REMEMBERED]):
                gradient = 0.0
                for label in range(targets.known[row]):
                    gradient += (int(wrong[label]) - int(truth[label])) * past[label]
                # As on any step of AdaGrad.
                bound = np.sqrt(state.squared_gradients[step["repeat"], signal])
                gradient = min(max(step["size"] * gradient, -bound), bound)
                _step(state, step["repeat"], signal, gradient)
            if step["answer"] == _hash_of(truth):  # The model was right after all.
                observe(state.doubt, step["confidence"], True)
            return


@leaf
def _step(state: _State, line: int, signal: int, gradient: float) -> None:
    weights = state.weights
    rate = state.rate[0] / np.sqrt(state.squared_gradients[line, signal])
    weights[line, signal] -= rate * gradient
    if signal < len(state.spreads):
        least = _LEAST_WEIGHT - line * weights[0, signal]
        weights[line, signal] = max(weights[line, signal], least)


@leaf
def _follow_spreads(state: _State, spreads: Doubles, size: float) -> None:
    state.evidence[0] = min(state.evidence[0] + size, _SPREAD_MEMORY)
    for learner, spread in enumerate(spreads):
        state.spreads[learner] += size / state.evidence[0] * (spread - state.spreads[learner])


@leaf
def _is_any(classes: Flags) -> bool:
    found = False
    for belongs in classes:
        found |= belongs
    return found


@leaf
def _hash_of(classes: Flags) -> np.uint64:
    total = np.uint64(0)
    for label, belongs in enumerate(classes):
        total += _class_hash(label) * np.uint64(belongs)
    return total


@leaf
def _class_hash(label: int) -> np.uint64:
    spread = np.uint64(label + 1) * np.uint64(0x9E3779B97F4A7C15)
    return spread ^ spread >> np.uint64(29)
