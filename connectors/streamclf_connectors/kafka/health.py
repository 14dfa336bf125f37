"""A service's liveness and readiness, and whether it has been told to stop."""

import signal
import sys
import time
from types import FrameType
from typing import Literal

from streamclf_connectors.kafka.settings import ProbeSettings
from streamclf_connectors.monitor.status import Health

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


class ProcessHealth:
    def __init__(self, settings: ProbeSettings) -> None:
        self.stopping = False
        self.phase: Phase = "starting"
        self._stuck_after = settings.stuck_after
        self._last_beat = time.monotonic()

    def beat(self, phase: Phase) -> None:
        """Record that the loop has made progress, and in which phase."""
        self._last_beat = time.monotonic()
        self.phase = phase

    def stand_by(self) -> None:
        """Wait a moment. A standby has nothing to save, so it exits as soon as it is told to."""
        self.beat("standby")
        time.sleep(0.25)
        if self.stopping:
            sys.exit(0)

    def health(self) -> Health:
        quiet = time.monotonic() - self._last_beat
        alive, moving = quiet < self._stuck_after, quiet < _READY_WITHIN
        return Health(
            alive,
            ready=alive and moving and self.phase == "running" and not self.stopping,
            detail=self.phase if moving else f"{self.phase}, with no progress for {quiet:.0f} s",
        )

    def stop_on_signals(self) -> None:
        """The first SIGTERM or Ctrl-C asks for a clean stop. A second one kills."""
        for number in _STOP_SIGNALS:
            signal.signal(number, self._stop)

    def _stop(self, _number: int, _frame: FrameType | None) -> None:
        self.stopping = True
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
