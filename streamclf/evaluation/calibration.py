"""Accuracy by confidence: the reliability diagram and the expected calibration error."""

from collections.abc import Sequence

from msgspec import Struct, field

from streamclf.evaluation.figures import CalibrationBin, ratio

BINS = 10
SLICES = 200
"""The resolution at which the counts are saved."""


class Calibration(Struct):
    """For each slice of confidence: its answers, their errors, and their summed confidence."""

    counts: list[int] = field(default_factory=lambda: [0] * SLICES)
    errors: list[int] = field(default_factory=lambda: [0] * SLICES)
    sums: list[float] = field(default_factory=lambda: [0.0] * SLICES)

    def add(self, confidences: Sequence[float | None], marks: bytes) -> None:
        counts, errors, sums = self.counts, self.errors, self.sums
        for confidence, wrong in zip(confidences, marks, strict=True):
            if confidence is not None:
                index = int(confidence * SLICES) if confidence < 1.0 else -1
                counts[index] += 1
                sums[index] += confidence
                if wrong:
                    errors[index] += 1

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
