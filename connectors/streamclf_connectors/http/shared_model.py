"""Lets requests read a model that the pipeline's loop is changing, by taking turns with it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus
from typing import NamedTuple, TypeVar

from starlette.exceptions import HTTPException

from streamclf.ports import Batch, Output, Receipt, Sink
from streamclf.service.turns import Parts, Turns
from streamclf.state import State
from streamclf.task.scorer import Scorer
from streamclf_connectors.http.bodies import BodyReader
from streamclf_connectors.http.limits import READY_SECONDS

Result = TypeVar("Result")

_IN_DEMAND_FOR = 5.0


class _Offer(NamedTuple):
    holder: State | Scorer
    reader: BodyReader


class SharedModel:
    """The loop has the ledger except while it is `idle`, and the model only while it uses it."""

    def __init__(self) -> None:
        self._offer: _Offer | None = None
        self._turns = Turns()
        # Apart, so that no answer queues behind a request that waits for the ledger.
        self._threads = {
            parts: ThreadPoolExecutor(1, "requests") for parts in (Parts.MODEL, Parts.ALL)
        }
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
        state.while_blocked, state.using_model = self.idle, self._using_model
        try:
            yield _SharingSink(self, state, reader, sink)
        finally:
            if self._offer and self._offer.holder is state:
                self.offer(Scorer(state.model, state.gate), reader)
            self._turns.release(Parts.ALL)

    @contextmanager
    def idle(self) -> Iterator[None]:
        """For the loop's thread, while it does not touch the state."""
        self._turns.release(Parts.LEDGER)
        try:
            yield
        finally:
            self._turns.take(Parts.LEDGER)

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
        return await self._in_turn(
            Parts.MODEL, lambda holder: job(Scorer(holder.model, holder.gate))
        )

    async def with_state(self, job: Callable[[State], Result]) -> Result:
        """The job may only read."""

        def checked(holder: State | Scorer) -> Result:
            if isinstance(holder, State):
                return job(holder)
            raise unavailable("The service is reconnecting or stopping.")

        return await self._in_turn(Parts.ALL, checked)

    @contextmanager
    def _using_model(self) -> Iterator[None]:
        self._turns.take(Parts.MODEL)
        try:
            yield
        finally:
            self._turns.release(Parts.MODEL)

    async def _in_turn(self, parts: Parts, job: Callable[[State | Scorer], Result]) -> Result:
        def run() -> Result:
            with self._turns.turn(parts):
                assert self._offer
                return job(self._offer.holder)

        await self.reader()
        self._turns.join_queue(parts)
        return await asyncio.shield(asyncio.wrap_future(self._threads[parts].submit(run)))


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
