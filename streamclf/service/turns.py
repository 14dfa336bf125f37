"""Takes turns with a state, between the pipeline's loop and the threads that serve requests."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Flag
from threading import Condition

_LONGEST_COURTESY = 0.02
"""Seconds for which the loop lets waiting requests go first."""


class Parts(Flag):
    """The parts of a task that are locked separately."""

    NOTHING = 0
    MODEL = 1
    LEDGER = 2
    ALL = 3


class Turns:
    """A lock on each part, under which neither side starves. Requests go one at a time."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._with_loop = self._with_request = Parts.NOTHING
        self._waiting: Counter[Parts] = Counter()

    def take(self, part: Parts) -> None:
        """For the loop, which takes the ledger before the model. Those that wait may go first."""
        kept_out = Parts.ALL if part is Parts.LEDGER else Parts.MODEL
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting[kept_out], _LONGEST_COURTESY)
            self._with_loop |= part
            self._changed.wait_for(lambda: not self._with_request & part)

    def release(self, parts: Parts) -> None:
        with self._changed:
            self._with_loop &= ~parts
            self._changed.notify_all()

    def join_queue(self, parts: Parts) -> None:
        """For a request, which must then take a `turn`."""
        with self._changed:
            self._waiting[parts] += 1

    @contextmanager
    def turn(self, parts: Parts) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not (self._with_loop & parts or self._with_request))
            self._with_request = parts
        try:
            yield
        finally:
            with self._changed:
                self._with_request = Parts.NOTHING
                self._waiting[parts] -= 1
                self._changed.notify_all()
