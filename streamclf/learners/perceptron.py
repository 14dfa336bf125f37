"""The multi-class perceptron with a margin (Rosenblatt, 1958; Crammer and Singer, 2003).

When the true class does not lead its best rival by more than the margin, the document is added to
the true class's weights and taken from the rival's. With a margin of 0 this is Rosenblatt's rule.
"""

from streamclf.kernels.arena import Arena, add_scores, locate, room_to_locate
from streamclf.kernels.jit import Floats, kernel
from streamclf.learners.base import (
    LearnerSettings,
    NonNegative,
    TableLearner,
    Targets,
    sign,
    violations,
)
from streamclf.text.vectors import Vectors, longest_row, row_of


class PerceptronSettings(LearnerSettings, frozen=True):
    margin: NonNegative = 0.5


class Perceptron(TableLearner[PerceptronSettings]):
    Settings = PerceptronSettings
    multi_label = True
    rehearses = True
    cheap = True
    prior_weight = 0.5

    def _run_kernel(self, vectors: Vectors, targets: Targets, scores: Floats) -> None:
        _predict_then_learn(self.table.arena, vectors, targets, self.settings.margin, scores)


@kernel
def _predict_then_learn(
    table: Arena, vectors: Vectors, targets: Targets, margin: float, scores: Floats
) -> None:
    room = room_to_locate(longest_row(vectors))
    for row in range(len(scores)):
        terms, values = row_of(vectors, row)
        add_scores(table, terms, values, scores[row])
        for classes in violations(scores[row], targets, row, margin):
            for label in classes:
                step = sign(targets.truth[row, label])
                for at, cell in enumerate(locate(table, terms, label, room)):
                    table.weights[cell] += step * values[at]
