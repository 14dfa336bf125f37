"""Takes turns with a state, between the pipeline's loop and the threads that serve requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Flag
from threading import Condition

_LONGEST_COURTESY = 0.02
"""Seconds for which the loop lets waiting requests go first."""


class Parts(Flag):
    NOTHING = 0
    MODEL = 1
    LEDGER = 2
    ALL = 3


class Turns:
    """A lock under which neither side starves. Requests hold it one at a time."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._with_loop = Parts.NOTHING
        self._with_request = False
        self._waiting = 0

    def keep_only(self, parts: Parts) -> None:
        """For the loop: let go of the rest."""
        with self._changed:
            self._with_loop &= parts
            self._changed.notify_all()

    def take_all(self) -> None:
        """For the loop. Between batches, it first lets the requests that wait have their turns."""
        with self._changed:
            if not self._with_loop:
                self._changed.wait_for(lambda: not self._waiting, _LONGEST_COURTESY)
            self._with_loop = Parts.ALL
            self._changed.wait_for(lambda: not self._with_request)

    def join_queue(self) -> None:
        """For a request, which must then take a `turn`."""
        with self._changed:
            self._waiting += 1

    @contextmanager
    def turn(self, parts: Parts) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not (self._with_loop & parts or self._with_request))
            self._with_request = True
        try:
            yield
        finally:
            with self._changed:
                self._with_request = False
                self._waiting -= 1
                self._changed.notify_all()
