"""Raises an alarm where labels may have begun to contradict the earlier ones.

The checks for doubt and drift need the ensemble's answers, and change how it learns on. So the
learners must stop for each check, and they are a third slower when they stop often. A tiny
perceptron on each example's keywords runs ahead of them, and a CUSUM test (Page, 1954) on its
mistakes says where stopping is worth while. A false alarm costs only time, so the test is nervous.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamclf.kernels.arrays import aligned_zeros
from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import Doubles, Flags, Indices, leaf
from streamclf.records import Snapshot
from streamclf.text.sketches import KEYWORD_BITS, NO_KEYWORD, Keywords

_COLUMNS = 64
"""Any later classes share these."""
_MARGIN, _HEAVIEST = 2, 127
_ODDS = 4.0
"""The test is for so large a rise in the odds of a mistake."""
_ALARMING, _CEILING = 2.5, 10.0
"""Log likelihood ratios."""
_LEAST_ERROR, _MEMORY = 0.02, 1000
_BLIND_ERROR, _WARM_UP = 0.45, 256
"""With more mistakes or fewer examples it could miss a change, so the alarm stays on."""
_CLASSES, _EXAMPLES, _ERROR, _RATIO = range(4)


class _State(NamedTuple):
    weights: NDArray[np.int8]
    """Keyword by column."""
    label_hashes: Indices
    """The first that each column was given."""
    test: Doubles
    scores: NDArray[np.int16]
    """Room for one row's."""


class Sentinel:
    """A perceptron of fixed size, and the test on its mistakes."""

    def __init__(self) -> None:
        weights = aligned_zeros((1 << KEYWORD_BITS, _COLUMNS), np.int8)
        self._state = _State(
            weights, np.zeros(_COLUMNS, np.uint32), np.zeros(4), np.zeros(_COLUMNS, np.int16)
        )

    def alarms(self, keywords: Keywords, label_hashes: Indices, learn: Flags) -> Flags:
        """Learn the examples. Returns for each row whether the alarm is on after it."""
        alarms = np.empty(len(learn), np.bool_)
        _follow(self._state, keywords, label_hashes, learn, alarms)
        return alarms

    def snapshot(self) -> Snapshot:
        weights, label_hashes, test, _ = self._state
        used = np.flatnonzero(weights.any(axis=1)).astype(np.uint16)
        return {
            "keywords": used,
            "weights": weights[used, : int(test[_CLASSES])],
            "label_hashes": label_hashes.copy(),
            "test": test.copy(),
        }

    def restore(self, snapshot: Snapshot) -> None:
        weights, label_hashes, test, _ = self._state
        label_hashes[:], test[:] = snapshot["label_hashes"], snapshot["test"]
        weights[snapshot["keywords"], : int(test[_CLASSES])] = snapshot["weights"]


@leaf
def _follow(
    state: _State, keywords: Keywords, label_hashes: Indices, learn: Flags, alarms: Flags
) -> None:
    test = state.test
    for row in range(len(learn)):
        if learn[row]:
            for keyword in keywords[min(row + 1, len(learn) - 1)]:
                prefetch(state.weights, keyword * _COLUMNS)
            wrong = _predict_then_learn(state, keywords[row], _column(state, label_hashes[row]))
            expected = max(test[_ERROR], _LEAST_ERROR)
            step = np.log((_ODDS if wrong else 1.0) / (1 + (_ODDS - 1) * expected))
            test[_RATIO] = min(max(test[_RATIO] + step, 0.0), _CEILING)
            test[_EXAMPLES] = min(test[_EXAMPLES] + 1, _MEMORY)
            test[_ERROR] += (wrong - test[_ERROR]) / test[_EXAMPLES]
        is_blind = (test[_ERROR] > _BLIND_ERROR) | (test[_EXAMPLES] <= _WARM_UP)
        alarms[row] = is_blind | (test[_RATIO] > _ALARMING)


@leaf
def _column(state: _State, label_hash: np.uint32) -> int:
    classes = int(state.test[_CLASSES])
    for column in range(classes):
        if state.label_hashes[column] == label_hash:
            return column
    if classes == _COLUMNS:
        return int(np.int64(label_hash) % _COLUMNS)
    state.label_hashes[classes], state.test[_CLASSES] = label_hash, classes + 1
    return classes


@leaf
def _predict_then_learn(state: _State, keywords: Keywords, column: int) -> bool:
    """Returns whether another column scored as high."""
    weights, scores, count = state.weights, state.scores, 0
    scores[:] = 0
    for keyword in keywords:
        count += keyword != NO_KEYWORD
        for other in range(_COLUMNS):
            scores[other] += weights[keyword, other]
    rival = int(column == 0)
    for other in range(int(state.test[_CLASSES])):
        if (other != column) & (scores[other] > scores[rival]):
            rival = other
    lead = scores[column] - scores[rival]
    for keyword in keywords[: count if lead <= _MARGIN * count else 0]:
        weights[keyword, column] += weights[keyword, column] < _HEAVIEST
        weights[keyword, rival] -= (weights[keyword, rival] > -_HEAVIEST) & (
            state.test[_CLASSES] > 1
        )
    return bool(lead <= 0)
