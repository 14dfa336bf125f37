"""The start of a service: locking its state, tuning the process and loading the kernels."""

import gc
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from streamclf.errors import PortInUseError
from streamclf.kernels.arrays import return_freed_memory
from streamclf.messages.masking import Masker
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.records import Document
from streamclf.service.health import ProcessHealth
from streamclf.settings import ModelSettings, ReviewSettings
from streamclf.state import BusyError, lock
from streamclf.state.formats import MODEL
from streamclf.task.scorer import Scorer


@contextmanager
def hold_state(
    directory: Path, health: ProcessHealth, monitor: Callable[[], AbstractContextManager[object]]
) -> Iterator[None]:
    """Lock the directory, as a standby at first if need be, while `monitor` serves the probes."""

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
                    probes.enter_context(monitor())
                held.enter_context(lock(directory, keep_waiting))
        with monitor():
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
    Masker(settings.mask).text("1")
    MODEL.write(scorer.snapshot(), io.BytesIO())


@cache
def warm_up_requests(settings: ModelSettings) -> None:
    """Compile or load what requests need, so that the stream never waits for that."""
    model = Model(settings)
    model.process([Document(word, word, (word,)) for word in ("one", "two")])
    model.probabilities(question := [Document("", "one two")])
    Scorer(model, ReviewGate(ReviewSettings())).answer(question, explain=True)
