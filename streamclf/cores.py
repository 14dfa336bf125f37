"""Shares work with a second core. Kernels release the GIL, so two threads can run them at once."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

Job = Callable[[], None]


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
        wait([helping])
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
