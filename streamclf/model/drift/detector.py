"""Detects a rise in the error rate with River's ADWIN (Bifet and Gavaldà, 2007)."""

from typing import NamedTuple

import numpy as np

# The core of `river.drift.ADWIN`, whose import takes a second and 50 MB.
from river._river_rust.drift import AdaptiveWindowing

from streamclf.records import Snapshot

_LONGEST_HISTORY = 1 << 14
_SHORTEST_SIDE = 8
_CLOCK = 8
"""The examples between two of ADWIN's tests."""


class Rise(NamedTuple):
    """A rise in the error rate."""

    ago: int
    """How many examples ago it most likely began."""
    before: float
    after: float


class DriftDetector:
    """Saves the history of mistakes, from which ADWIN's own state is rebuilt."""

    def __init__(self, history: bytes = b"") -> None:
        self._history = history
        self._adwin: _Adwin | None = None

    def check(self, mistakes: bytes) -> Rise | None:
        """Take in the latest examples, 1 for each mistake. A fall is not reported."""
        if len(self._history) >= _LONGEST_HISTORY:
            self._history, self._adwin = self._history[_LONGEST_HISTORY // 2 :], None
        if self._adwin is None:
            self._adwin = _Adwin()
            self._adwin.detects(self._history)
        self._history += mistakes
        if not self._adwin.detects(mistakes):
            return None
        change = _likeliest_change(self._history)
        rose = change.after > change.before
        self._history, self._adwin = b"" if rose else self._history[-change.ago :], None
        return change if rose else None

    def snapshot(self) -> Snapshot:
        return {"history": np.frombuffer(self._history, np.uint8).copy()}


class _Adwin:
    """ADWIN with River's default settings. It starts afresh after each change."""

    def __init__(self) -> None:
        self._restart()

    def detects(self, mistakes: bytes) -> bool:
        detected = False
        for mistake in mistakes:
            if self._window.update(mistake):
                detected = True
                self._restart()
        return detected

    def _restart(self) -> None:
        self._window = AdaptiveWindowing(
            delta=0.002, clock=_CLOCK, max_buckets=5, min_window_length=5, grace_period=10
        )


def _likeliest_change(history: bytes) -> Rise:
    """The split of the history that is best explained by one error rate on each side."""
    running = np.cumsum(np.frombuffer(history, np.uint8), dtype=np.float64)
    splits = np.arange(_SHORTEST_SIDE, len(history) - _SHORTEST_SIDE + 1)
    sizes = np.stack([splits, len(history) - splits])
    rates = np.stack([running[splits - 1], running[-1] - running[splits - 1]]) / sizes
    safe = rates.clip(1e-9, 1 - 1e-9)
    likelihoods = (sizes * (rates * np.log(safe) + (1 - rates) * np.log(1 - safe))).sum(axis=0)
    best = likelihoods.argmax()
    return Rise(int(sizes[1, best]), float(rates[0, best]), float(rates[1, best]))
