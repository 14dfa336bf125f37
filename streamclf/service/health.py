"""A service's liveness and readiness, and whether it has been told to stop."""

import signal
import sys
import time
from collections.abc import Mapping
from types import FrameType
from typing import Annotated, Any, Literal

from msgspec import Struct

from streamclf.options import option

Phase = Literal[
    "starting",
    "standby",
    "connecting",
    "recovering",
    "waiting for a rebuild",
    "waiting for a model",
    "joining the group",
    "running",
]

_READY_WITHIN = 5.0
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class ProbeSettings(Struct, frozen=True):
    """When the liveness probe fails."""

    stuck_after: Annotated[
        float,
        option("How long the loop may make no progress before /healthz fails.", "DURATION", gt=0),
    ] = 180.0


class Health(Struct, frozen=True):
    """The answers to the liveness and readiness probes, and the reason for them."""

    alive: bool = True
    ready: bool = True
    detail: str = "running"


class ProcessHealth:
    """Follows the progress of the loop for the probes, and takes the signal to stop."""

    def __init__(self, settings: ProbeSettings) -> None:
        self.stopping = False
        self.phase: Phase = "starting"
        self._stuck_after = settings.stuck_after
        self._last_beat = self._last_read = time.monotonic()
        self._positions: Mapping[Any, int] = {}
        self._unread = 0

    def beat(self, phase: Phase) -> None:
        """Record that the loop has made progress, and in which phase."""
        self._last_beat = time.monotonic()
        self.phase = phase

    def note_input(self, positions: Mapping[Any, int], unread: int) -> None:
        """Record how far the input is handled. Empty batches are no progress while any is unread.

        The positions outlast a reconnection, so reading the same records again is none either.
        """
        if positions != self._positions or not (unread and self._unread):
            self._last_read = time.monotonic()
        self._positions, self._unread = positions, unread

    def waits_to_connect(self) -> bool:
        """Record that the loop is alive between two attempts. False once it is told to stop."""
        self.beat("connecting")
        return not self.stopping

    def stand_by(self) -> None:
        """Wait a moment. A standby has nothing to save, so it exits as soon as it is told to."""
        self.beat("standby")
        time.sleep(0.25)
        if self.stopping:
            sys.exit(0)

    def health(self) -> Health:
        now, detail = time.monotonic(), str(self.phase)
        quiet, stalled = now - self._last_beat, now - self._last_read
        if self._unread and stalled >= _READY_WITHIN and self.phase in ("connecting", "running"):
            detail += f", with no progress for {stalled:.0f} s on {self._unread:,} unread records"
        elif quiet >= _READY_WITHIN:
            detail += f", with no progress for {quiet:.0f} s"
        alive = quiet < self._stuck_after
        return Health(alive, alive and detail == "running" and not self.stopping, detail)

    def stop_on_signals(self) -> None:
        """The first SIGTERM or Ctrl-C asks for a clean stop. A second one kills."""
        for number in _STOP_SIGNALS:
            signal.signal(number, self._stop)

    def _stop(self, _number: int, _frame: FrameType | None) -> None:
        self.stopping = True
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
