"""Detects a rise in the error rate with River's ADWIN (Bifet and Gavaldà, 2007).

The error on labels also rises when only doubtful answers get labels. So a second ADWIN watches
surprises: each mistake, less the chance of error that the confidence admitted. A rise in surprises
is drift, however the labels were chosen. A rise in the mistakes alone may be a slow change, in
which confidence has fallen in step.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamclf.kernels.jit import Doubles, Flags
from streamclf.records import Snapshot

if TYPE_CHECKING:
    from river.drift import ADWIN

_LONGEST_HISTORY = 1 << 14
_SHORTEST_SIDE = 8
_LEVELS = 255
_LEAST_SURPRISE = 0.02
_DEVIATIONS, _UNEXPLAINED = 4.5, 0.4
"""Surprises are clear at this many standard deviations, if they are this share of a rise."""
_CLOCK = 8
"""The examples between two of ADWIN's tests."""


class Rise(NamedTuple):
    """A change in the error rate."""

    ago: int
    """The number of examples since the change most likely began."""
    before: float
    after: float
    surprising: bool = False
    """The model's confidences did not foretell the rise."""


class DriftDetector:
    """Watches mistakes and confidences for a rise. ADWIN's state is rebuilt from their history."""

    def __init__(self, snapshot: Snapshot | None = None) -> None:
        self._mistakes = snapshot["history"].tobytes() if snapshot else b""
        self._claims = snapshot["claims"].tobytes() if snapshot else b""
        """Each answer's confidence, in a byte."""
        spans = snapshot["spans"] if snapshot else (0, 0)
        self._of_mistakes, self._of_surprises = map(_Watch, spans)

    def check(self, mistakes: Flags, confidences: Doubles) -> Rise | None:
        """Record the latest tests, and return any rise in the error rate."""
        self._mistakes += mistakes.tobytes()
        self._claims += np.rint(confidences * _LEVELS).astype(np.uint8).tobytes()
        in_mistakes = self._of_mistakes.check(self._wrong, len(mistakes))
        in_surprises = self._of_surprises.check(self._surprises, len(mistakes))
        rise = self._surprising_rise(in_surprises)
        if not rise and in_mistakes and in_mistakes.after > in_mistakes.before:
            rise = in_mistakes._replace(surprising=self._is_surprising(in_mistakes))
        if rise:
            self._of_mistakes = _Watch(0)
            self._of_surprises = _Watch(0) if rise.surprising else self._of_surprises
        first = len(self._mistakes) - max(self._of_mistakes.span, self._of_surprises.span)
        self._mistakes, self._claims = self._mistakes[first:], self._claims[first:]
        return rise

    def snapshot(self) -> Snapshot:
        return {
            "history": np.frombuffer(self._mistakes, np.uint8).copy(),
            "claims": np.frombuffer(self._claims, np.uint8).copy(),
            "spans": [self._of_mistakes.span, self._of_surprises.span],
        }

    def _is_surprising(self, rise: Rise) -> bool:
        surprises = self._surprises(rise.ago)
        foretold = self._wrong(rise.ago) - surprises
        by_chance = _DEVIATIONS * np.sqrt((foretold * (1 - foretold)).sum())
        of_rise = _UNEXPLAINED * (rise.after - rise.before) * rise.ago
        return bool(surprises.sum() > max(by_chance, of_rise))

    def _surprising_rise(self, change: Rise | None) -> Rise | None:
        # A model that was too modest, and has grown right about itself, has not got worse.
        if not change or change.after < max(change.before, 0) + _LEAST_SURPRISE:
            return None
        wrong = self._wrong(len(self._mistakes))
        before, after = wrong[: -change.ago].mean(), wrong[-change.ago :].mean()
        return Rise(change.ago, float(before), float(after), True) if after > before else None

    def _wrong(self, count: int) -> Doubles:
        return np.frombuffer(self._mistakes[len(self._mistakes) - count :], np.uint8).astype(float)

    def _surprises(self, count: int) -> Doubles:
        claims = np.frombuffer(self._claims[len(self._claims) - count :], np.uint8)
        return self._wrong(count) - (1 - claims / _LEVELS)


class _Watch:
    """ADWIN with River's default settings, on the values of a series since its last change."""

    def __init__(self, span: int) -> None:
        self.span = span
        """The number of latest values that are watched."""
        self._window: ADWIN | None = None

    def check(self, latest: Callable[[int], Doubles], new: int) -> Rise | None:
        """Return any change of the mean. `latest(n)` gives the last `n` values of the series."""
        if self.span >= _LONGEST_HISTORY:
            self.span, self._window = self.span - _LONGEST_HISTORY // 2, None
        self.span += new
        if self._window is None:
            self._detects(latest(self.span)[: self.span - new])
        if not self._detects(latest(new)):
            return None
        change = _likeliest_change(latest(self.span))
        self.span, self._window = change.ago, None
        return change

    def _detects(self, values: Doubles) -> bool:
        """Feed values to ADWIN, whose window shrinks at a change. Return whether any was found."""
        if self._window is None:
            from river.drift import ADWIN  # Takes a second and 50 MB, which only learning needs.

            self._window = ADWIN(clock=_CLOCK)
        window = self._window
        unchanged_width = len(values) + (0 if window.drift_detected else window.width)
        for value in values.tolist():
            window.update(value)
        return len(values) > 0 and bool(window.width < unchanged_width)


def _likeliest_change(values: Doubles) -> Rise:
    """The split of a series that is best explained by one mean on each side."""
    splits = np.arange(_SHORTEST_SIDE, len(values) - _SHORTEST_SIDE + 1)
    departures = (values - values.mean()).cumsum()[splits - 1]
    best = int(splits[(departures**2 / (splits * (len(values) - splits))).argmax()])
    return Rise(len(values) - best, float(values[:best].mean()), float(values[best:].mean()))
