"""Balanced Winnow, with multiplicative updates (Littlestone, 1988; Dagan, Karov and Roth, 1997).

Each term has a positive and a negative weight for each class, and votes with their difference. When
the true class does not lead its best rival by more than the margin, the class's positive weights
are multiplied by `exp(rate × value)` and its negative weights divided by that factor; the rival
gets the opposite. Few relevant terms among very many are thus found after few mistakes.

The two weights start at 1 and stay each other's inverse, so one exponent stands for both.
"""

import numpy as np

from streamclf.kernels.arena import Arena, add_scores, locate, room_to_locate
from streamclf.kernels.jit import Floats, Indices, kernel, leaf
from streamclf.kernels.math import exp
from streamclf.learners.base import (
    LearnerSettings,
    NonNegative,
    Positive,
    TableLearner,
    Targets,
    sign,
    violations,
)
from streamclf.text.vectors import Vectors, longest_row, row_of

_LARGEST_EXPONENT = np.float32(30)
"""Keeps every score finite."""


class WinnowSettings(LearnerSettings, frozen=True):
    subwords: bool = True
    rate: Positive = 0.35
    margin: NonNegative = 1.2


class Winnow(TableLearner[WinnowSettings]):
    Settings = WinnowSettings
    noted = True
    multi_label = True
    rehearses = True

    def _run_kernel(self, vectors: Vectors, targets: Targets, scores: Floats) -> None:
        _predict_then_learn(
            self.table.arena, vectors, targets, self.settings.rate, self.settings.margin, scores
        )


@kernel
def _predict_then_learn(
    table: Arena, vectors: Vectors, targets: Targets, rate: float, margin: float, scores: Floats
) -> None:
    room = room_to_locate(longest_row(vectors))
    votes = np.empty(longest_row(vectors), np.float32)
    for row in range(len(scores)):
        terms, values = row_of(vectors, row)
        add_scores(table, terms, values, scores[row])
        for classes in violations(scores[row], targets, row, margin):
            for label in classes:
                cells = locate(table, terms, label, room)
                _multiply(table, cells, values, rate * sign(targets.truth[row, label]), votes)


@leaf
def _multiply(table: Arena, cells: Indices, values: Floats, step: float, votes: Floats) -> None:
    """Multiply the cells' weights. `votes` is a buffer in which the powers are vectorized."""
    exponents = table.notes
    for at, cell in enumerate(cells):
        exponent = np.float32(exponents[cell] + step * values[at])
        votes[at] = exponents[cell] = min(max(exponent, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    for at in range(len(cells)):
        positive = exp(votes[at])
        votes[at] = positive - np.float32(1) / positive
    for at, cell in enumerate(cells):
        table.weights[cell] = votes[at]
