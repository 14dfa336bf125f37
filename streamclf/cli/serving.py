"""Getting a service ready to work."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from streamclf.state import BusyError, lock
from streamclf_connectors.kafka.health import ProcessHealth
from streamclf_connectors.monitor.server import PortInUseError, serve
from streamclf_connectors.monitor.settings import MonitorSettings
from streamclf_connectors.monitor.status import ProcessStatus


@contextmanager
def hold_state(
    directory: Path, status: ProcessStatus, monitoring: MonitorSettings, health: ProcessHealth
) -> Iterator[None]:
    """Lock the directory and serve the status, after waiting as a standby if need be."""

    def keep_waiting() -> bool:
        health.stand_by()
        return True

    with ExitStack() as held:
        try:
            held.enter_context(lock(directory))
        except BusyError:
            with ExitStack() as probes:
                # On one host, the process that holds the lock may hold the port too.
                with suppress(PortInUseError):
                    probes.enter_context(serve(status, monitoring))
                held.enter_context(lock(directory, keep_waiting))
        with serve(status, monitoring):
            yield


def freeze_imports() -> None:
    """A full garbage collection would walk all that is imported, for a tenth of a second."""
    gc.freeze()


@cache
def warm_up(settings: ModelSettings) -> None:
    """Compile or load the kernels on a throwaway model, so that no document waits for that."""
    words = ["one", "two", "three"] * 200  # Enough to wake the drift detector too.
    Model(settings).process([Document(word, word, (word,)) for word in words])
