"""Lets requests read a model that the pipeline's loop is changing, by taking turns with it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus
from typing import NamedTuple, TypeVar

from starlette.exceptions import HTTPException

from streamclf.errors import StateError
from streamclf.ports import Batch, Output, Receipt, Sink
from streamclf.service.runtime import ServiceRuntime
from streamclf.service.turns import Parts
from streamclf.task.scorer import Scorer
from streamclf.task.task import Task
from streamclf_connectors.http.bodies import BodyReader
from streamclf_connectors.http.limits import READY_SECONDS

Result = TypeVar("Result")

_IN_DEMAND_FOR = 5.0


class _Offer(NamedTuple):
    """What requests are answered from, and the reader of their bodies."""

    holder: Task | Scorer
    reader: BodyReader


class SharedModel:
    """The task or scorer that requests are answered from, and the threads that take its turns."""

    def __init__(self, runtime: ServiceRuntime) -> None:
        self._offer: _Offer | None = None
        self.runtime, self._turns = runtime, runtime.turns
        # Apart, so that no answer queues behind a request that waits for the ledger.
        self._threads = {
            parts: ThreadPoolExecutor(1, "requests") for parts in (Parts.MODEL, Parts.ALL)
        }
        self._last_wanted = -_IN_DEMAND_FOR

    @property
    def in_demand(self) -> bool:
        """Whether `/predict` has wanted the model lately, so the loop's turns must be short."""
        return time.monotonic() - self._last_wanted < _IN_DEMAND_FOR

    def offer(self, holder: Task | Scorer, reader: BodyReader) -> None:
        """Answer from `holder` from now on. Nothing else may use an offered scorer."""
        self._offer = _Offer(holder, reader)

    @contextmanager
    def following(self, task: Task, reader: BodyReader, sink: Sink) -> Iterator[Sink]:
        """Gives the sink for the loop to use. The task is offered once its recovery is over.

        Afterwards its last model goes on answering, as through an outage of Kafka.
        """
        try:
            yield _SharingSink(self, task, reader, sink)
        finally:
            if self._offer and self._offer.holder is task:
                self.offer(task.scorer, reader)
            self._turns.release(Parts.ALL)

    def between(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Pass a source's batches on, and be idle while it waits for each."""
        while True:
            with self.runtime.idle():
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

    async def with_task(self, job: Callable[[Task], Result]) -> Result:
        """The job may only read."""

        def checked(holder: Task | Scorer) -> Result:
            if isinstance(holder, Task):
                return job(holder)
            raise unavailable("The service is reconnecting or stopping.")

        return await self._in_turn(Parts.ALL, checked)

    async def _in_turn(self, parts: Parts, job: Callable[[Task | Scorer], Result]) -> Result:
        def run() -> Result:
            with self._turns.turn(parts):
                assert self._offer
                return job(self._offer.holder)

        await self.reader()
        self._turns.join_queue(parts)
        return await asyncio.shield(asyncio.wrap_future(self._threads[parts].submit(run)))


class _SharingSink(NamedTuple):
    """A sink that lets requests use the task while it publishes."""

    shared: SharedModel
    task: Task
    reader: BodyReader
    sink: Sink

    def publish(self, batch: Batch, output: Output) -> Receipt | None:
        with self.shared.runtime.idle():
            self.shared.offer(self.task, self.reader)
            return self.sink.publish(batch, output)


async def reading(thread: ThreadPoolExecutor | None, job: Callable[[], Result]) -> Result:
    """Run a job that reads the store outside the turns with the task."""
    try:
        return await asyncio.get_running_loop().run_in_executor(thread, job)
    except StateError:  # The store was closed meanwhile, as when `run` loses its brokers.
        raise unavailable("The documents cannot be read now.") from None


def unavailable(cause: str) -> HTTPException:
    return HTTPException(
        HTTPStatus.SERVICE_UNAVAILABLE, f"{cause} Try again.", {"Retry-After": "1"}
    )
