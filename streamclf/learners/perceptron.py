"""The perceptron, which learns by adding.

When the true class does not lead its best rival by more than the margin, the document is added to
the true class's weights and taken from the rival's. With a margin of 0 this is Rosenblatt's rule.
"""

from streamclf.compiled import Floats, kernel
from streamclf.learners.arena import Arena, add_scores, locate
from streamclf.learners.base import LearnerSettings, Lessons, NonNegative, TableLearner
from streamclf.learners.margin import sign, violations
from streamclf.text.vectors import Vectors, row_of


class PerceptronSettings(LearnerSettings, frozen=True):
    margin: NonNegative = 0.5


class Perceptron(TableLearner[PerceptronSettings]):
    Settings = PerceptronSettings
    any_of = True
    rehearses = True

    def _walk(self, vectors: Vectors, lessons: Lessons, scores: Floats) -> None:
        _walk(self.table.arena, vectors, lessons, self.settings.margin, scores)


@kernel
def _walk(table: Arena, vectors: Vectors, lessons: Lessons, margin: float, scores: Floats) -> None:
    for row in range(len(scores)):
        terms, values = row_of(vectors, row)
        add_scores(table, terms, values, scores[row])
        for classes in violations(scores[row], lessons, row, margin):
            cells = locate(table, terms, classes)
            for side, label in enumerate(classes):
                step = sign(lessons.truth[row, label])
                for at, cell in enumerate(cells[side]):
                    table.weights[cell] += step * values[at]
