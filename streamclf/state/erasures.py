"""Keeps track of the erasures that a service has taken on and not yet finished."""

import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from streamclf.examples.ledger import Ledger

_MARKER = "erasing"
"""A file that exists while an erasure is under way, for processes that only read the state."""


def erasing_since(directory: Path) -> float | None:
    """When the oldest unfinished erasure was asked for, in seconds since the epoch."""
    try:
        return float((directory / _MARKER).read_text())
    except (OSError, ValueError):
        return None


class Erasures:
    """The times of the `forget` edits whose documents may still be in some file of the state."""

    def __init__(self, directory: Path | None, ledger: Ledger) -> None:
        self._cursors, self._noted = ledger.cursors, ledger.cursors.last_forget
        self._marker = directory / _MARKER if directory else None
        self._before_restart = erasing_since(directory) if directory else None
        self._pending: deque[tuple[int, float]] = deque()
        """The entry number of each `forget`, and its time."""
        if self._before_restart:
            self._pending.append((self._noted, self._before_restart))
        elif ledger.schedule.is_erasing:
            self._pending.append((self._noted, time.time()))

    @property
    def since(self) -> float | None:
        return self._pending[0][1] if self._pending else None

    def note(self, recovered: bool) -> None:
        """Take in any `forget` of the latest batch. A recovered `forget` keeps its first time."""
        if self._cursors.last_forget > self._noted:
            self._noted = self._cursors.last_forget
            self._pending.append((self._noted, (recovered and self._before_restart) or time.time()))
            if len(self._pending) == 1:
                self._write_marker()

    def finished(self, erased_before: int) -> None:
        """Drop the erasures that were asked for before this entry number."""
        if self._pending and self._pending[0][0] < erased_before:
            self._pending = deque(each for each in self._pending if each[0] >= erased_before)
            self._write_marker()

    def _write_marker(self) -> None:
        if self._marker:
            with suppress(OSError):  # It is for the checkpoint to report trouble with the disk.
                if self.since is None:
                    self._marker.unlink(missing_ok=True)
                else:
                    self._marker.touch(0o600)
                    self._marker.write_text(repr(self.since))
