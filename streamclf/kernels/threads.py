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
    """Like `map`, but another thread can compute the next result while the caller works."""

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
        """Wait for any prefetch to end."""
        if self._coming:
            wait([self._coming])


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map `work` over independent items, with a second thread if there is a spare core.

    Items are taken from the end, so put the longest last to have both threads finish together.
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
        if helping and not helping.cancel():  # The worker may have been too busy to start.
            helping.result()
    return [results[place] for place in range(len(items))]


def work_alone() -> None:
    """Keep the calling thread from using a second core, which more urgent threads may need."""
    _this_thread.is_alone = True


def is_alone() -> bool:
    return getattr(_this_thread, "is_alone", False)


def _submit(
    worker: ThreadPoolExecutor, work: Callable[[Item], Result], item: Item
) -> Future[Result] | None:
    """Submit the work. Return None if executors have shut down, and the caller must do it."""
    try:
        return worker.submit(work, item)
    except RuntimeError as error:
        if "shutdown" not in str(error):
            raise
        return None


def _spare_worker() -> ThreadPoolExecutor | None:
    return None if is_alone() else _worker(os.getpid())


@cache
def _worker(process: int) -> ThreadPoolExecutor | None:
    """Return the process's own executor, since a fork does not carry threads over."""
    return ThreadPoolExecutor(1, "learners") if cores() > 1 else None


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
