"""An online linear SVM, with the passive-aggressive step PA-I (Crammer and others, 2006).

When the true class leads its best rival by less than 1, the document is added to the true class's
weights and taken from the rival's: just enough to restore that lead, but no more than `cost` times.
That update is one step of ascent on the dual problem. After `n` examples the weights are the sum of
those steps divided by `1 + regularisation × n`, so shrinking them all touches no cell.
"""

import numpy as np

from streamclf.kernels.arena import Arena, add_scores, locate, room_to_locate
from streamclf.kernels.jit import Floats, Ints, kernel
from streamclf.learners.base import (
    LearnerSettings,
    NonNegative,
    Positive,
    TableLearner,
    Targets,
    sign,
    violations,
)
from streamclf.records import Snapshot
from streamclf.text.vectors import Vectors, longest_row, row_of

_MARGIN = 1.0


class SvmSettings(LearnerSettings, frozen=True):
    subwords: bool = True
    cost: Positive = 1.0
    """The most that an example may weigh. A lower cost lets a wrong label do less harm."""
    regularisation: NonNegative = 1e-5


class Svm(TableLearner[SvmSettings]):
    Settings = SvmSettings
    multi_label = True
    rehearses = True

    def __init__(self, settings: SvmSettings) -> None:
        super().__init__(settings)
        self._examples: Ints = np.zeros(1, np.int64)

    def _run_kernel(self, vectors: Vectors, targets: Targets, scores: Floats) -> None:
        cost, regularisation = self.settings.cost, self.settings.regularisation
        _predict_then_learn(
            self.table.arena, self._examples, vectors, targets, cost, regularisation, scores
        )

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return super().snapshot(scoring_only) | {"examples": self._examples.copy()}

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self._examples = snapshot["examples"]


@kernel
def _predict_then_learn(
    table: Arena,
    examples: Ints,
    vectors: Vectors,
    targets: Targets,
    cost: float,
    regularisation: float,
    scores: Floats,
) -> None:
    room = room_to_locate(longest_row(vectors))
    for row in range(len(scores)):
        terms, values = row_of(vectors, row)
        shrink = 1 / (1 + regularisation * examples[0])
        add_scores(table, terms, values, scores[row])
        for label in range(scores.shape[1]):
            scores[row, label] *= shrink
        examples[0] += targets.learn[row]
        for classes in violations(scores[row], targets, row, _MARGIN):
            loss, squared_length = _MARGIN, 0.0
            for label in classes:
                loss -= sign(targets.truth[row, label]) * scores[row, label]
            for value in values:
                squared_length += value**2
            size = min(cost, loss / (shrink * squared_length * len(classes)))
            for label in classes:
                step = size * sign(targets.truth[row, label])
                for at, cell in enumerate(locate(table, terms, label, room)):
                    table.weights[cell] += step * values[at]
