"""Detects a rise in the error rate with River's ADWIN (Bifet and Gavaldà, 2007).

ADWIN is given each mistake less the chance of it that the model's confidence admitted. So labels
that come only for doubtful answers, most of which are wrong, are no rise.
"""

from typing import NamedTuple

import numpy as np

# The core of `river.drift.ADWIN`, whose import takes a second and 50 MB.
from river._river_rust.drift import AdaptiveWindowing

from streamclf.kernels.jit import Doubles, Flags
from streamclf.records import Snapshot

_LONGEST_HISTORY = 1 << 14
_SHORTEST_SIDE = 8
_LEVELS = 255
_LEAST_SURPRISE = 0.02
_CLOCK = 8
"""The examples between two of ADWIN's tests."""


class Rise(NamedTuple):
    """A rise in the error rate."""

    ago: int
    """How many examples ago it most likely began."""
    before: float
    after: float


class DriftDetector:
    """Saves the history of mistakes and confidences, from which ADWIN's own state is rebuilt."""

    def __init__(self, snapshot: Snapshot | None = None) -> None:
        self._mistakes = snapshot["history"].tobytes() if snapshot else b""
        self._claims = snapshot["claims"].tobytes() if snapshot else b""
        """Each answer's confidence, in a byte."""
        self._adwin: _Adwin | None = None

    def check(self, mistakes: Flags, confidences: Doubles) -> Rise | None:
        """Take in the latest tests. A fall is not reported."""
        if len(self._mistakes) >= _LONGEST_HISTORY:
            self._keep(_LONGEST_HISTORY // 2)
        if self._adwin is None:
            self._adwin = _Adwin()
            self._adwin.detects(_surprises(self._mistakes, self._claims))
        latest = mistakes.tobytes(), np.rint(confidences * _LEVELS).astype(np.uint8).tobytes()
        self._mistakes, self._claims = self._mistakes + latest[0], self._claims + latest[1]
        if not self._adwin.detects(_surprises(*latest)):
            return None
        surprises = _surprises(self._mistakes, self._claims)
        ago = _likeliest_change(surprises)
        wrong = np.frombuffer(self._mistakes, np.uint8)
        change = Rise(ago, float(wrong[:-ago].mean()), float(wrong[-ago:].mean()))
        # A model that was too modest, and has grown right about itself, has not got worse.
        overstated = surprises[-ago:].mean() > max(surprises[:-ago].mean(), 0) + _LEAST_SURPRISE
        rose = overstated and change.after > change.before
        self._keep(0 if rose else ago)
        return change if rose else None

    def snapshot(self) -> Snapshot:
        columns = {"history": self._mistakes, "claims": self._claims}
        return {name: np.frombuffer(each, np.uint8).copy() for name, each in columns.items()}

    def _keep(self, count: int) -> None:
        first, self._adwin = len(self._mistakes) - count, None
        self._mistakes, self._claims = self._mistakes[first:], self._claims[first:]


class _Adwin:
    """ADWIN with River's default settings. It starts afresh after each change."""

    def __init__(self) -> None:
        self._restart()

    def detects(self, values: Doubles) -> bool:
        detected = False
        for value in values.tolist():
            if self._window.update(value):
                detected = True
                self._restart()
        return detected

    def _restart(self) -> None:
        self._window = AdaptiveWindowing(
            delta=0.002, clock=_CLOCK, max_buckets=5, min_window_length=5, grace_period=10
        )


def _surprises(mistakes: bytes, claims: bytes) -> Doubles:
    """For each answer, whether it was wrong, less its own chance of that."""
    return np.frombuffer(mistakes, np.uint8) - (1 - np.frombuffer(claims, np.uint8) / _LEVELS)


def _likeliest_change(values: Doubles) -> int:
    """How long ago the split lies that is best explained by one mean on each side."""
    splits = np.arange(_SHORTEST_SIDE, len(values) - _SHORTEST_SIDE + 1)
    departures = (values - values.mean()).cumsum()[splits - 1]
    return len(values) - int(splits[(departures**2 / (splits * (len(values) - splits))).argmax()])
