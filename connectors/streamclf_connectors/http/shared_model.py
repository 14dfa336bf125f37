"""Lets requests read a model that the pipeline's loop is changing, by taking turns with it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus
from threading import Condition
from typing import NamedTuple, TypeVar

from starlette.exceptions import HTTPException

from streamclf.ports import Batch, Output, Receipt, Sink
from streamclf.state import Scorer, State
from streamclf_connectors.http.bodies import BodyReader
from streamclf_connectors.http.limits import READY_SECONDS

Result = TypeVar("Result")

_LONGEST_COURTESY = 0.02
"""Seconds for which the loop lets waiting requests go first."""
_IN_DEMAND_FOR = 5.0


class _Offer(NamedTuple):
    holder: State | Scorer
    reader: BodyReader


class SharedModel:
    """The loop has the model except while it is `idle`. Requests have it one at a time."""

    def __init__(self) -> None:
        self._offer: _Offer | None = None
        self._thread = ThreadPoolExecutor(1, "answers")
        self._changed = Condition()
        self._loop_has_it = self._request_has_it = False
        self._waiting = 0
        self._last_wanted = -_IN_DEMAND_FOR

    @property
    def in_demand(self) -> bool:
        """Whether `/predict` has wanted it lately, so that the loop should take short turns."""
        return time.monotonic() - self._last_wanted < _IN_DEMAND_FOR

    def offer(self, holder: State | Scorer, reader: BodyReader) -> None:
        """Answer from this from now on. Nothing else may use a scorer that is offered."""
        self._offer = _Offer(holder, reader)

    @contextmanager
    def following(self, state: State, reader: BodyReader, sink: Sink) -> Iterator[Sink]:
        """Gives the sink for the loop to use. The state is offered once its recovery is over.

        Afterwards its last model goes on answering, as through an outage of Kafka.
        """
        state.while_blocked = self.idle
        try:
            yield _SharingSink(self, state, reader, sink)
        finally:
            if self._offer and self._offer.holder is state:
                self.offer(Scorer(state.model, state.gate), reader)
            self._release()

    @contextmanager
    def idle(self) -> Iterator[None]:
        """For the loop's thread, while it does not touch the state."""
        self._release()
        try:
            yield
        finally:
            if self._offer and isinstance(self._offer.holder, State):
                with self._changed:
                    self._changed.wait_for(lambda: not self._waiting, _LONGEST_COURTESY)
                    self._loop_has_it = True
                    self._changed.wait_for(lambda: not self._request_has_it)

    def between(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Pass a source's batches on, and be idle while it waits for each."""
        while True:
            with self.idle():
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    async def reader(self) -> BodyReader:
        """Waits a little for a service that is starting."""
        deadline = time.monotonic() + READY_SECONDS
        while self._offer is None:
            if time.monotonic() > deadline:
                raise unavailable("The service has no model yet: it is starting or recovering.")
            await asyncio.sleep(0.05)
        return self._offer.reader

    async def with_scorer(self, job: Callable[[Scorer], Result]) -> Result:
        self._last_wanted = time.monotonic()
        return await self._in_turn(lambda holder: job(Scorer(holder.model, holder.gate)))

    async def with_state(self, job: Callable[[State], Result]) -> Result:
        """The job may only read."""

        def checked(holder: State | Scorer) -> Result:
            if isinstance(holder, State):
                return job(holder)
            raise unavailable("The service is reconnecting or stopping.")

        return await self._in_turn(checked)

    async def _in_turn(self, job: Callable[[State | Scorer], Result]) -> Result:
        await self.reader()
        with self._changed:
            self._waiting += 1
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._run, job)))

    def _run(self, job: Callable[[State | Scorer], Result]) -> Result:
        with self._changed:
            self._changed.wait_for(lambda: not self._loop_has_it)
            self._request_has_it = True
        try:
            assert self._offer
            return job(self._offer.holder)
        finally:
            with self._changed:
                self._request_has_it = False
                self._waiting -= 1
                self._changed.notify_all()

    def _release(self) -> None:
        with self._changed:
            self._loop_has_it = False
            self._changed.notify_all()


class _SharingSink(NamedTuple):
    shared: SharedModel
    state: State
    reader: BodyReader
    sink: Sink

    def publish(self, batch: Batch, output: Output) -> Receipt | None:
        with self.shared.idle():
            self.shared.offer(self.state, self.reader)
            return self.sink.publish(batch, output)


def unavailable(cause: str) -> HTTPException:
    return HTTPException(
        HTTPStatus.SERVICE_UNAVAILABLE, f"{cause} Try again.", {"Retry-After": "1"}
    )
