"""Shares work with a second core. Kernels release the GIL, so two threads can run them at once."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Generic, TypeVar

Job = Callable[[], None]
Item = TypeVar("Item")
Result = TypeVar("Result")


class Ahead(Generic[Item, Result]):
    """Like `map`. If `eager`, another thread works on the next item while a result is in use."""

    def __init__(self, work: Callable[[Item], Result], items: Iterable[Item], eager: bool) -> None:
        self._work, self._items = work, deque(items)
        self._worker = _worker(os.getpid()) if eager else None
        self._coming: Future[Result] | None = None

    def __next__(self) -> Result:
        item, result = self._items.popleft(), self.recall()
        if result is None:
            result = self._work(item)
        if self._worker and self._items:
            self._coming = _submit(self._worker, self._work, self._items[0])
        return result

    def recall(self) -> Result | None:
        """The next result, if work on it has begun. That work will be done again."""
        result = self._coming.result() if self._coming else None
        self._coming = None
        return result

    def close(self) -> None:
        """Return once no work goes on."""
        wait([self._coming] if self._coming else [])


def side_by_side(jobs: Sequence[Job]) -> None:
    """Do jobs that touch nothing in common, with another thread's help if there is a core.

    They are taken from the end, so the two finish closest together if the longest come last.
    """
    worker, waiting = _worker(os.getpid()), list(jobs)
    if worker is None or len(jobs) < 2:
        in_turn(jobs)
        return
    helping = _submit(worker, _take, waiting)
    try:
        _take(waiting)
    finally:
        if helping and not helping.cancel():  # It may have been too busy to get to them.
            helping.result()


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


def _take(waiting: list[Job]) -> None:
    while True:
        try:
            job = waiting.pop()
        except IndexError:
            return
        job()


def in_turn(jobs: Sequence[Job]) -> None:
    for job in jobs:
        job()


@cache
def _worker(process: int) -> ThreadPoolExecutor | None:
    """One for each process, since a fork does not carry threads over."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return ThreadPoolExecutor(1, "learners") if cores and cores > 1 else None
