"""Nearest centroid by cosine (Rocchio, 1971; Joachims, 1997)."""

import numpy as np

from streamclf.kernels.arena import Arena, add_scores, locate, room_to_locate
from streamclf.kernels.arrays import padded
from streamclf.kernels.jit import Doubles, Floats, kernel
from streamclf.learners.base import LearnerSettings, TableLearner, Targets
from streamclf.records import Snapshot
from streamclf.text.vectors import Vectors, longest_row, row_of


class Rocchio(TableLearner[LearnerSettings]):
    """Rocchio, on a table of each class's summed documents, which point where the centroid does."""

    Settings = LearnerSettings

    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(settings)
        self._squared_lengths: Doubles = np.zeros(0)

    def _run_kernel(self, vectors: Vectors, targets: Targets, scores: Floats) -> None:
        self._squared_lengths = padded(self._squared_lengths, scores.shape[1])
        _predict_then_learn(self.table.arena, self._squared_lengths, vectors, targets, scores)

    def _recount(self) -> None:
        entries = self.table.cells()
        self._squared_lengths[:] = np.bincount(
            entries.keys, entries.weights**2, len(self._squared_lengths)
        )

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return super().snapshot(scoring_only) | {"squared_lengths": self._squared_lengths.copy()}

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self._squared_lengths = snapshot["squared_lengths"]


@kernel
def _predict_then_learn(
    table: Arena, squared_lengths: Doubles, vectors: Vectors, targets: Targets, scores: Floats
) -> None:
    room = room_to_locate(longest_row(vectors))
    for row in range(len(scores)):
        terms, values = row_of(vectors, row)
        add_scores(table, terms, values, scores[row])
        for label in range(targets.known[row]):
            if squared_lengths[label] > 0:
                scores[row, label] /= np.sqrt(squared_lengths[label])
        if targets.learn[row]:
            actual = np.argmax(targets.truth[row])
            for at, cell in enumerate(locate(table, terms, int(actual), room)):
                before = table.weights[cell]
                table.weights[cell] += values[at]
                squared_lengths[actual] += values[at] * (2 * before + values[at])
