"""Shares work with a second core. Kernels release the GIL, so two threads can run them at once."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

Job = Callable[[], None]
Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(
    work: Callable[[Item], Result], items: Sequence[Item], must_wait: Callable[[Result], bool]
) -> Generator[Result, None, None]:
    """Like `map`, but while one result is in use, another thread works on the next item.

    It holds off after a result for which it `must_wait`. Once this is closed, no work goes on.
    """
    worker = _worker(os.getpid())
    coming: Future[Result] | None = None
    try:
        for following, item in enumerate(items, 1):
            result, coming = coming.result() if coming else work(item), None
            if worker and following < len(items) and not must_wait(result):
                coming = worker.submit(work, items[following])
            yield result
    finally:
        if coming:
            wait([coming])


def side_by_side(jobs: Sequence[Job]) -> None:
    """Do jobs that touch nothing in common, with another thread's help if there is a core.

    They are taken from the end, so the two finish closest together if the longest come last.
    """
    worker, waiting = _worker(os.getpid()), list(jobs)
    if worker is None or len(jobs) < 2:
        in_turn(jobs)
        return
    helping = worker.submit(_take, waiting)
    try:
        _take(waiting)
    finally:
        if not helping.cancel():  # It may never have got to them, being busy ahead.
            helping.result()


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
