"""Shares work with a second core. Kernels release the GIL, so two threads can run them at once."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


class Prefetcher(Generic[Item, Result]):
    """Like `map`, but the next result can be computed on another thread while this one is used."""

    def __init__(self, work: Callable[[Item], Result], items: Iterable[Item]) -> None:
        self._work, self._items = work, deque(items)
        self._coming: Future[Result] | None = None

    def __next__(self) -> Result:
        item, coming, self._coming = self._items.popleft(), self._coming, None
        return coming.result() if coming else self._work(item)

    def prefetch(self) -> None:
        if self._items and (worker := _spare_worker()):
            self._coming = _submit(worker, self._work, self._items[0])

    def close(self) -> None:
        """Return once no work goes on."""
        if self._coming:
            wait([self._coming])


class Background:
    """Runs one job at a time that mostly waits for the disk, on a thread of its own."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._worker: ThreadPoolExecutor | None = None
        self._job: Future[None] | None = None

    def start(self, work: Callable[[Item], None], item: Item) -> None:
        """Without a second core, it is done at once."""
        self.finish()
        if _spare_worker():
            self._worker = self._worker or ThreadPoolExecutor(1, self._name)
            self._job = _submit(self._worker, work, item)
        if not self._job:
            work(item)

    def finish(self) -> None:
        """Return once the job is done, or raise its error."""
        if job := self._job:
            wait([job])
            self._job = None
            job.result()

    def close(self) -> None:
        """Let the job end, whatever comes of it."""
        if self._worker:
            self._worker.shutdown()
        self._worker = self._job = None


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Work on items that have nothing in common, with another thread's help if there is a core.

    They are taken from the end, so the two finish closest together if the longest come last.
    """
    if len(items) < 2 or not (worker := _spare_worker()):
        return list(map(work, items))
    results: dict[int, Result] = {}

    def take(waiting: list[int]) -> None:
        while True:
            try:
                place = waiting.pop()
            except IndexError:
                return
            results[place] = work(items[place])

    places = list(range(len(items)))
    helping = _submit(worker, take, places)
    try:
        take(places)
    finally:
        if helping and not helping.cancel():  # It may have been too busy to get to them.
            helping.result()
    return [results[place] for place in range(len(items))]


def work_alone() -> None:
    """Keep this thread from asking for help, so that it leaves a core to more urgent ones."""
    _this_thread.is_alone = True


def _submit(
    worker: ThreadPoolExecutor, work: Callable[[Item], Result], item: Item
) -> Future[Result] | None:
    """None once the main thread has ended: executors then refuse work, so the caller does it."""
    try:
        return worker.submit(work, item)
    except RuntimeError as error:
        if "shutdown" not in str(error):
            raise
        return None


def _spare_worker() -> ThreadPoolExecutor | None:
    return None if getattr(_this_thread, "is_alone", False) else _worker(os.getpid())


@cache
def _worker(process: int) -> ThreadPoolExecutor | None:
    """One for each process, since a fork does not carry threads over."""
    return ThreadPoolExecutor(1, "learners") if cores() > 1 else None


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
