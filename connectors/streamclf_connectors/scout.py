"""Groups a service's newest waiting documents beside its loop, and watches for new subjects."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock, Thread
from typing import TypeVar

from msgspec import Struct
from starlette.exceptions import HTTPException

from streamclf.errors import StateError
from streamclf.task.task import Task
from streamclf_connectors.http.shared_model import SharedModel, unavailable
from streamclf_connectors.monitor.status import ProcessStatus

Result = TypeVar("Result")

_LEAST_REST, _REST_FOR_A_SECOND = 10.0, 30
"""After each look the watch rests so many times as long, so it takes about 3% of one core."""
_SECONDS_TO_STOP = 5.0

log = logging.getLogger(__name__)


class Offered(Struct):
    """A group of waiting documents that fit no class."""

    name: str
    terms: list[str]
    size: int
    is_new: bool
    """Whether the group is a new subject."""
    ids: list[str]
    """The typical documents."""


class Scout:
    """Finds the groups, for the review page and for the metric. Any thread may ask."""

    def __init__(self, shared: SharedModel, status: ProcessStatus) -> None:
        self._shared, self._status = shared, status
        self._lock, self._stopped = Lock(), Event()
        self._found: list[Offered] = []
        self._seen: object = None

    def groups(self) -> list[Offered]:
        """The present groups. After any change to the store or the model, that takes a second."""
        from streamclf.reviewing.subjects import WINDOW, unclassed  # It would slow the start.

        with self._lock:
            if (now := self._in_turn(_progress)) != self._seen:
                ids, _, groups, new = unclassed(self._in_turn, WINDOW)
                self._found = [
                    Offered(
                        *(each.name, each.terms, len(each.members), each.name in new),
                        [ids[row] for row in each.typical],
                    )
                    for each in groups
                ]
                if len(new) > (self._status.new_subjects or 0):
                    log.warning("New subjects among the waiting documents: %d.", len(new))
                self._seen, self._status.new_subjects = now, len(new)
            return self._found

    @contextmanager
    def watching(self) -> Iterator[None]:
        thread = Thread(target=self._watch, name="scout", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            thread.join(_SECONDS_TO_STOP)

    def _watch(self) -> None:
        spent = 0.0
        while not self._stopped.wait(max(_LEAST_REST, _REST_FOR_A_SECOND * spent)):
            started = time.monotonic()
            try:
                if self._status.health().ready and self._in_turn(lambda task: task.model.version):
                    self.groups()
            except (HTTPException, StateError):  # The service is reconnecting or stopping.
                self._status.new_subjects = self._seen = None
            except Exception:  # The stream can do without the watch.
                log.exception("The search for new subjects failed, and is tried again.")
            spent = time.monotonic() - started

    def _in_turn(self, job: Callable[[Task], Result]) -> Result:
        if self._stopped.is_set():
            raise unavailable("The service is stopping.")
        return asyncio.run(self._shared.with_task(job))


def _progress(task: Task) -> object:
    """A value that changes whenever the groups may."""
    cursors = task.ledger.cursors
    return cursors.end, cursors.last_forget, tuple(cursors.counts), id(task.model)
