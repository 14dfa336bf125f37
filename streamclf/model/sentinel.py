"""Raises an alarm where labels may have begun to contradict earlier labels.

The checks for doubt and drift need the ensemble's answers, and change how the ensemble learns. So
the learners must stop for each check, and are slower when they stop often. A tiny perceptron on
each example's keywords runs ahead of the learners, and a CUSUM test (Page, 1954) on the
perceptron's mistakes says where stopping is needed. A false alarm costs only time, so the threshold
is low.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamclf.kernels.arrays import aligned_zeros
from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import Doubles, Flags, Ints, leaf
from streamclf.kernels.math import log
from streamclf.records import Labels, Snapshot
from streamclf.text.sketches import KEYWORD_BITS, NO_KEYWORD, Keywords

_COLUMNS = 64
"""Further classes share these columns."""
_MOST_LABEL_SETS = 4096
"""Further label sets all take the first column."""
_MARGIN, _HEAVIEST = 2, 127
_ODDS = 4.0
"""The rise in the odds of a mistake that the test looks for."""
_ALARMING, _CEILING = 2.5, 10.0
"""Log likelihood ratios."""
_LEAST_ERROR, _MEMORY = 0.02, 1000
_BLIND_ERROR, _WARM_UP = 0.45, 256
"""With more mistakes or fewer examples the test could miss a change, so the alarm stays on."""
_CLASSES, _EXAMPLES, _ERROR, _RATIO = range(4)


class _State(NamedTuple):
    weights: NDArray[np.int8]
    """Keyword by column."""
    test: Doubles
    scores: NDArray[np.int16]
    """A buffer for a row's scores."""


class _Columns(dict[Labels, int]):
    """Gives each set of labels a column, in the order in which they come."""

    def __missing__(self, labels: Labels) -> int:
        column = len(self) % _COLUMNS
        if len(self) < _MOST_LABEL_SETS:
            self[labels] = column
        return column


class Sentinel:
    """A perceptron of fixed size, and the test on its mistakes."""

    def __init__(self) -> None:
        weights = aligned_zeros((1 << KEYWORD_BITS, _COLUMNS), np.int8)
        self._state = _State(weights, np.zeros(4), np.zeros(_COLUMNS, np.int16))
        self._columns = _Columns()

    def alarms(self, labels: Sequence[Labels | None], keywords: Keywords, learn: Flags) -> Flags:
        """Learn the examples. Return, for each row, whether the alarm is on after the row."""
        columns = np.array([0 if its is None else self._columns[its] for its in labels], np.int64)
        alarms = np.empty(len(learn), np.bool_)
        _follow(self._state, keywords, columns, learn, alarms)
        return alarms

    def snapshot(self) -> Snapshot:
        weights, test, _ = self._state
        used = np.flatnonzero(weights.any(axis=1)).astype(np.uint16)
        return {
            "keywords": used,
            "weights": weights[used, : int(test[_CLASSES])],
            "labels": list(self._columns),
            "test": test.copy(),
        }

    def restore(self, snapshot: Snapshot) -> None:
        weights, test, _ = self._state
        test[:] = snapshot["test"]
        weights[snapshot["keywords"], : int(test[_CLASSES])] = snapshot["weights"]
        label_sets = enumerate(map(tuple, snapshot["labels"]))
        self._columns = _Columns({labels: at % _COLUMNS for at, labels in label_sets})


@leaf
def _follow(state: _State, keywords: Keywords, columns: Ints, learn: Flags, alarms: Flags) -> None:
    test = state.test
    for row in range(len(learn)):
        if learn[row]:
            for keyword in keywords[min(row + 1, len(learn) - 1)]:
                prefetch(state.weights, keyword * _COLUMNS)
            test[_CLASSES] = max(test[_CLASSES], columns[row] + 1)
            wrong = _predict_then_learn(state, keywords[row], columns[row])
            expected = max(test[_ERROR], _LEAST_ERROR)
            step = log((_ODDS if wrong else 1.0) / (1 + (_ODDS - 1) * expected))
            test[_RATIO] = min(max(test[_RATIO] + step, 0.0), _CEILING)
            test[_EXAMPLES] = min(test[_EXAMPLES] + 1, _MEMORY)
            test[_ERROR] += (wrong - test[_ERROR]) / test[_EXAMPLES]
        is_blind = (test[_ERROR] > _BLIND_ERROR) | (test[_EXAMPLES] <= _WARM_UP)
        alarms[row] = is_blind | (test[_RATIO] > _ALARMING)


@leaf
def _predict_then_learn(state: _State, keywords: Keywords, column: int) -> bool:
    """Learn an example. Return whether another column scored as high as the true column."""
    weights, scores, classes, count = state.weights, state.scores, int(state.test[_CLASSES]), 0
    scores[:] = 0
    for keyword in keywords:
        count += keyword != NO_KEYWORD
        for other in range(_COLUMNS):
            scores[other] += weights[keyword, other]
    rival = int(column == 0)
    for other in range(classes):
        if (other != column) & (scores[other] > scores[rival]):
            rival = other
    lead = scores[column] - scores[rival]
    for keyword in keywords[: count if lead <= _MARGIN * count else 0]:
        weights[keyword, column] += weights[keyword, column] < _HEAVIEST
        weights[keyword, rival] -= (weights[keyword, rival] > -_HEAVIEST) & (classes > 1)
    return bool(lead <= 0)
