"""Watches a stream of mistakes for a rise, with River's ADWIN."""

from typing import NamedTuple

import numpy as np

# This is the core of `river.drift.ADWIN`. That package takes over a second to import.
from river._river_rust.drift import AdaptiveWindowing

from streamclf.snapshot import Snapshot

_LONGEST_HISTORY = 1 << 14
_SHORTEST_SIDE = 8
_CLOCK = 8
"""The examples between two of ADWIN's tests."""


class Rise(NamedTuple):
    ago: int
    """How many examples ago it most likely began."""
    before: float
    after: float


class Watch:
    """ADWIN is a function of the mistakes that it was shown, so they are its whole state."""

    def __init__(self, history: bytes = b"") -> None:
        self._start_from(history)

    def check(self, mistakes: bytes) -> Rise | None:
        """Take in the latest examples, 1 for each mistake. A fall is not reported."""
        if len(self._history) >= _LONGEST_HISTORY:
            self._start_from(self._history[_LONGEST_HISTORY // 2 :])
        self._history += mistakes
        if not sum(map(self._adwin.update, mistakes)):
            return None
        change = _likeliest_change(self._history)
        rose = change.after > change.before
        self._start_from(b"" if rose else self._history[-change.ago :])
        return change if rose else None

    def snapshot(self) -> Snapshot:
        return {"history": np.frombuffer(self._history, np.uint8).copy()}

    def _start_from(self, history: bytes) -> None:
        self._history = history
        self._adwin = AdaptiveWindowing(clock=_CLOCK)
        for mistake in history:
            self._adwin.update(mistake)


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
