"""Accuracy by confidence: the reliability diagram and the expected calibration error."""

from msgspec import Struct, field

from streamclf.evaluation.figures import CalibrationBin, ratio
from streamclf.evaluation.outcomes import Answered, Outcomes

BINS = 10
SLICES = 200
"""The resolution at which the counts are saved."""


class Calibration(Struct):
    """Counts the answers, errors and summed confidence in each slice of confidence."""

    counts: list[int] = field(default_factory=lambda: [0] * SLICES)
    errors: list[int] = field(default_factory=lambda: [0] * SLICES)
    sums: list[float] = field(default_factory=lambda: [0.0] * SLICES)
    answered: list[int] = field(default_factory=lambda: [0] * BINS)
    """The number of answers in each bin, labelled or not."""

    def add_answers(self, answered: Answered) -> None:
        slices = (answered.confidences * SLICES).astype(int).clip(0, SLICES - 1)
        bins = (slices // (SLICES // BINS)).astype("u1").tobytes()
        self.answered = [before + bins.count(at) for at, before in enumerate(self.answered)]

    def add(self, outcomes: Outcomes) -> None:
        import numpy as np  # Imported late, so that --help need not wait for it.

        known = outcomes.confidences >= 0
        confidences, wrong = (
            outcomes.confidences[known],
            (outcomes.served != outcomes.truths)[known],
        )
        slices = np.minimum((confidences * SLICES).astype(np.int64), SLICES - 1)
        self.counts = (self.counts + np.bincount(slices, minlength=SLICES)).tolist()
        self.errors = (self.errors + np.bincount(slices[wrong], minlength=SLICES)).tolist()
        # Added one by one, so that their rounding does not depend on where batches end.
        np.add.at(sums := np.array(self.sums), slices, confidences)
        self.sums = sums.tolist()

    def bins(self) -> list[CalibrationBin]:
        """The bins of equal width that hold any answer."""
        return list(self._bins().values())

    def expected_error(self) -> float | None:
        """Return the mean gap between confidence and accuracy, weighting bins by traffic."""
        gaps = total = 0.0
        for at, each in self._bins().items():
            weight = max(each.count, self.answered[at])
            gaps, total = gaps + weight * abs(each.confidence - each.accuracy), total + weight
        return ratio(gaps, total)

    def _bins(self) -> dict[int, CalibrationBin]:
        width = SLICES // BINS
        parts = enumerate(slice(start, start + width) for start in range(0, SLICES, width))
        return {
            at: CalibrationBin(
                count, sum(self.sums[part]) / count, 1 - sum(self.errors[part]) / count
            )
            for at, part in parts
            if (count := sum(self.counts[part]))
        }
