"""A timer for work that is done at most every so often."""

import time


class Timer:
    """Due at once, and then whenever the interval has passed."""

    def __init__(self, interval: float) -> None:
        self._interval, self._next = interval, time.monotonic()

    def due(self) -> bool:
        if due := (now := time.monotonic()) >= self._next:
            self._next = now + self._interval
        return due
