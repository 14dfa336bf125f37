"""A linear support vector machine: hinge loss with L2 regularisation, minimised online.

When the true class leads its best rival by less than 1, the document is added to the true class's
weights and taken from the rival's: just enough to restore that lead, but no more than `cost` times.
That is one step of ascent on the dual problem. After `n` examples the weights are the sum of those
steps divided by `1 + regularisation × n`, so shrinking them all touches no cell.
"""

import numpy as np

from streamclf.compiled import Floats, Ints, kernel
from streamclf.learners.arena import Arena, add_scores, locate
from streamclf.learners.base import LearnerSettings, Lessons, NonNegative, Positive, TableLearner
from streamclf.learners.margin import sign, violations
from streamclf.snapshot import Snapshot
from streamclf.text.vectors import Vectors, row_of

_MARGIN = 1.0


class SvmSettings(LearnerSettings, frozen=True):
    subwords: bool = True
    cost: Positive = 1.0
    """The most that one example may weigh. The lower it is, the less harm a wrong label does."""
    regularisation: NonNegative = 1e-5


class Svm(TableLearner[SvmSettings]):
    Settings = SvmSettings
    any_of = True
    rehearses = True

    def __init__(self, settings: SvmSettings) -> None:
        super().__init__(settings)
        self._examples: Ints = np.zeros(1, np.int64)

    def _walk(self, vectors: Vectors, lessons: Lessons, scores: Floats) -> None:
        cost, regularisation = self.settings.cost, self.settings.regularisation
        _walk(self.table.arena, self._examples, vectors, lessons, cost, regularisation, scores)

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return super().snapshot(scoring_only) | {"examples": self._examples.copy()}

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self._examples = snapshot["examples"]


@kernel
def _walk(
    table: Arena,
    examples: Ints,
    vectors: Vectors,
    lessons: Lessons,
    cost: float,
    regularisation: float,
    scores: Floats,
) -> None:
    for row in range(len(scores)):
        terms, values = row_of(vectors, row)
        shrink = 1 / (1 + regularisation * examples[0])
        add_scores(table, terms, values, scores[row])
        for label in range(scores.shape[1]):
            scores[row, label] *= shrink
        examples[0] += lessons.learn[row]
        for classes in violations(scores[row], lessons, row, _MARGIN):
            loss, squared_length = _MARGIN, 0.0
            for label in classes:
                loss -= sign(lessons.truth[row, label]) * scores[row, label]
            for value in values:
                squared_length += value**2
            size = min(cost, loss / (shrink * squared_length * len(classes)))
            cells = locate(table, terms, classes)
            for side, label in enumerate(classes):
                step = size * sign(lessons.truth[row, label])
                for at, cell in enumerate(cells[side]):
                    table.weights[cell] += step * values[at]
