"""The runtime of a service, whose requests share the task and whose probes watch the loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamclf.service.health import ProcessHealth
from streamclf.service.turns import Parts, Turns
from streamclf.task.runtime import Runtime


class ServiceRuntime(Runtime):
    """The loop has the ledger except while it is `idle`, and the model only while it uses it."""

    def __init__(self, health: ProcessHealth) -> None:
        self.health, self.turns = health, Turns()
        self._heartbeats: list[Callable[[], None]] = []

    @contextmanager
    def using_model(self) -> Iterator[None]:
        self.turns.take(Parts.MODEL)
        try:
            yield
        finally:
            self.turns.release(Parts.MODEL)

    @contextmanager
    def idle(self) -> Iterator[None]:
        self.turns.release(Parts.LEDGER)
        try:
            yield
        finally:
            self.turns.take(Parts.LEDGER)

    def keep_alive(self) -> None:
        self.health.beat("waiting for a rebuild")
        for heartbeat in self._heartbeats:
            heartbeat()

    @contextmanager
    def sending(self, heartbeat: Callable[[], None]) -> Iterator[None]:
        """For the life of a connection, let `keep_alive` tell any standby too."""
        self._heartbeats.append(heartbeat)
        try:
            yield
        finally:
            self._heartbeats.remove(heartbeat)
