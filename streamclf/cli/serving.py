"""Getting a service ready to work."""

import gc
import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import streamclf_connectors.monitor.app  # noqa: F401  # Before `tune_process` freezes the imports.
from streamclf.kernels.arrays import return_freed_memory
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.records import Document
from streamclf.settings import ModelSettings, ReviewSettings
from streamclf.state import BusyError, Scorer, lock
from streamclf.state.formats import MODEL
from streamclf_connectors.http.server import PortInUseError
from streamclf_connectors.kafka.health import ProcessHealth
from streamclf_connectors.monitor.server import serve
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


def tune_process() -> None:
    """Shorten pauses, and hold less memory. Call it once all is imported."""
    return_freed_memory()
    gc.freeze()  # A full collection would walk the imports, for a tenth of a second.
    # A batch gives up the GIL hundreds of times. Beside a busy thread, each would cost it 5 ms.
    sys.setswitchinterval(0.0005)


@cache
def warm_up(settings: ModelSettings) -> None:
    """Compile or load the kernels on a throwaway model, so that no document waits for that."""
    scorer = Scorer(Model(settings), ReviewGate(ReviewSettings()))
    # Enough labels to wake the drift detector, and then a run of a new class, which is rehearsed.
    # Text that is not ASCII has a kernel of its own.
    for words in (["one", "two"] * 300, ["três"] * 50):
        scorer.learn([Document(word, word, (word,)) for word in words], {})
    MODEL.write(scorer.snapshot(), io.BytesIO())
