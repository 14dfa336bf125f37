"""Each predictor's error: in total, over a rolling window, and as a curve."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from streamclf.evaluation.figures import CurvePoint, ErrorFigures, ratio

WRONG, NOT_ASKED = 1, 2
CURVE_POINTS = 240
"""About as many points as a chart can show."""

RECENT_POINTS_PER_WINDOW = 5


class ErrorCounter(Struct):
    scored: int = 0
    errors: int = 0
    recent: bytes = b""

    def add(self, marks: bytes, window: int) -> None:
        self.scored += len(marks) - marks.count(NOT_ASKED)
        self.errors += marks.count(WRONG)
        self.recent = (self.recent + marks)[-window:]

    def rolling_scored(self) -> int:
        unasked = NOT_ASKED in self.recent and self.recent.count(NOT_ASKED)
        return len(self.recent) - unasked

    def rolling_error(self) -> float | None:
        return ratio(self.recent.count(WRONG), self.rolling_scored())

    def figures(self) -> ErrorFigures:
        return ErrorFigures(
            scored=self.scored,
            errors=self.errors,
            error_rate=ratio(self.errors, self.scored),
            rolling_scored=self.rolling_scored(),
            rolling_error=self.rolling_error(),
        )


class ErrorCurves(Struct):
    """An error counter for each predictor, sampled at fixed numbers of labels."""

    labelled: int = 0
    tallies: dict[str, ErrorCounter] = {}
    curve: list[CurvePoint] = []
    curve_step: int = 10
    recent_curve: list[CurvePoint] = []

    def follow(self, names: Sequence[str]) -> None:
        self.tallies = {name: self.tallies.get(name, ErrorCounter()) for name in names}

    def add(self, marks: Mapping[str, bytes], count: int, window: int) -> None:
        for name, tally in self.tallies.items():
            tally.add(marks[name], window)
        self.labelled += count

    def add_with_points(self, marks: Mapping[str, bytes], count: int, window: int) -> None:
        recent_step = max(1, window // RECENT_POINTS_PER_WINDOW)
        start = 0
        while start < count:
            to_point = self.curve_step - self.labelled % self.curve_step
            to_recent_point = recent_step - self.labelled % recent_step
            stop = min(count, start + to_point, start + to_recent_point)
            self.add(
                {name: flags[start:stop] for name, flags in marks.items()}, stop - start, window
            )
            start = stop
            if self.labelled % recent_step == 0:
                self.recent_curve.append(self.point())
                del self.recent_curve[:-CURVE_POINTS]
            if self.labelled % self.curve_step == 0:
                self._extend_curve()

    def point(self) -> CurvePoint:
        tallies = self.tallies.items()
        return CurvePoint(
            self.labelled,
            rolling={name: tally.rolling_error() for name, tally in tallies},
            total={name: ratio(tally.errors, tally.scored) for name, tally in tallies},
        )

    def up_to_now(self, curve: list[CurvePoint]) -> list[CurvePoint]:
        last = curve[-1].labelled if curve else 0
        return [*curve, self.point()] if last < self.labelled else list(curve)

    def _extend_curve(self) -> None:
        self.curve.append(self.point())
        if len(self.curve) == CURVE_POINTS:
            del self.curve[::2]
            self.curve_step *= 2
