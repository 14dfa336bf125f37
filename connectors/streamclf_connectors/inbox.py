"""Passes the records of requests from the API to the thread that makes them durable."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Condition

from streamclf.errors import StreamclfError
from streamclf.records import Document, Edit, EditResult, Label, Prediction, Rejected

Outcome = Prediction | EditResult | Rejected | None
"""What became of a record. None is a label that was taken, or an edit whose result is unknown."""


class NotTakenError(StreamclfError):
    """The records may not be durable, and should be sent again."""


@dataclass(frozen=True)
class Submission:
    """The records of one request."""

    records: Sequence[Document | Label | Edit]
    key: bytes | None = None
    """The same for a request that repeats an earlier one, if its sender says so."""
    outcomes: Future[list[Outcome]] = field(default_factory=Future)
    """One for each record, once all are durable."""

    def acknowledge(self, outcomes: Sequence[Outcome] | None = None) -> None:
        """Unless it has been refused meanwhile, as at a stop."""
        with suppress(InvalidStateError):
            self.outcomes.set_result(list(outcomes or [None] * len(self.records)))


class Inbox:
    """A queue of submissions. The API's limits bound it."""

    def __init__(self) -> None:
        self._waiting: deque[Submission] = deque()
        self._taken: list[Submission] = []
        self._changed = Condition()
        self._closed = False

    def submit(self, submission: Submission) -> Future[list[Outcome]]:
        submission.outcomes.set_running_or_notify_cancel()  # A client that leaves cancels nothing.
        with self._changed:
            if self._closed:
                raise NotTakenError("The service is stopping.")
            self._waiting.append(submission)
            self._changed.notify()
        return submission.outcomes

    def take(self, records: int, seconds: float) -> list[Submission]:
        """Whole submissions, until they hold so many records. Waits so long at most for one."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, seconds)
            self._taken = []
            while self._waiting and records > 0:
                self._taken.append(self._waiting.popleft())
                records -= len(self._taken[-1].records)
            return self._taken

    def fail(self, cause: str) -> None:
        """Refuse all that has been submitted and has no outcome yet."""
        with self._changed:
            for each in [*self._taken, *self._waiting]:
                with suppress(InvalidStateError):
                    each.outcomes.set_exception(NotTakenError(cause))
            self._waiting.clear()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self.fail("The service is stopping.")
