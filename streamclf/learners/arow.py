"""AROW (Crammer, Kulesza and Dredze, 2009), with a diagonal covariance.

Every weight has a variance, which shrinks each time that the weight is updated. When the true class
leads its best rival by less than 1, each weight moves in proportion to its variance. Rare terms
therefore learn fast, settled terms hardly move, and a wrong label does little harm.
"""

from streamclf.kernels.arena import Arena, add_scores, locate, room_to_locate
from streamclf.kernels.jit import Floats, kernel
from streamclf.learners.base import (
    LearnerSettings,
    Positive,
    TableLearner,
    Targets,
    sign,
    violations,
)
from streamclf.text.vectors import Vectors, longest_row, row_of

_MARGIN = 1.0


class ArowSettings(LearnerSettings, frozen=True):
    subwords: bool = True
    caution: Positive = 0.5
    """The paper's `r`. A higher value lets an example change less."""


class Arow(TableLearner[ArowSettings]):
    Settings = ArowSettings
    noted = True
    multi_label = True
    rehearses = True

    def _run_kernel(self, vectors: Vectors, targets: Targets, scores: Floats) -> None:
        _predict_then_learn(self.table.arena, vectors, targets, self.settings.caution, scores)


@kernel
def _predict_then_learn(
    table: Arena, vectors: Vectors, targets: Targets, caution: float, scores: Floats
) -> None:
    evidence = table.notes  # A weight's variance is 1 / (1 + evidence).
    room = room_to_locate(longest_row(vectors))
    for row in range(len(scores)):
        terms, values = row_of(vectors, row)
        add_scores(table, terms, values, scores[row])
        for classes in violations(scores[row], targets, row, _MARGIN):
            loss, variance = _MARGIN, 0.0
            for label in classes:
                loss -= sign(targets.truth[row, label]) * scores[row, label]
                for at, cell in enumerate(locate(table, terms, label, room)):
                    variance += values[at] ** 2 / (1 + evidence[cell])
            for label in classes:
                step = sign(targets.truth[row, label]) * loss / (variance + caution)
                for at, cell in enumerate(locate(table, terms, label, room)):
                    table.weights[cell] += step * values[at] / (1 + evidence[cell])
                    evidence[cell] += values[at] ** 2 / caution
