"""Accuracy by confidence: the reliability diagram and the expected calibration error."""

from msgspec import Struct, field

from streamclf.evaluation.figures import CalibrationBin, ratio
from streamclf.evaluation.outcomes import Outcomes

BINS = 10
SLICES = 200
"""The resolution at which the counts are saved."""


class Calibration(Struct):
    """For each slice of confidence: its answers, their errors, and their summed confidence."""

    counts: list[int] = field(default_factory=lambda: [0] * SLICES)
    errors: list[int] = field(default_factory=lambda: [0] * SLICES)
    sums: list[float] = field(default_factory=lambda: [0.0] * SLICES)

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
        width = SLICES // BINS
        parts = [slice(start, start + width) for start in range(0, SLICES, width)]
        return [
            CalibrationBin(count, sum(self.sums[part]) / count, 1 - sum(self.errors[part]) / count)
            for part in parts
            if (count := sum(self.counts[part]))
        ]

    def expected_error(self) -> float | None:
        gaps = sum(each.count * abs(each.confidence - each.accuracy) for each in self.bins())
        return ratio(gaps, sum(self.counts))
