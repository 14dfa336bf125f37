"""One contender, in a process of its own that is held to some cores."""

import gc
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit

import msgspec

from benchmarks.contenders import CONTENDERS


class Pass(msgspec.Struct):
    """One pass over a stream, with a new model."""

    seconds: float
    peak_megabytes: float
    """Of the process so far."""


@contextmanager
def trial(contender: str, predictions: Path, cores: int) -> Iterator[Callable[[Path], Pass]]:
    """Gives a function that has the process make a pass. It is idle in between."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__, contender, predictions],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=partial(hold_to_cores, cores),
    ) as process:

        def make_pass(stream: Path) -> Pass:
            assert process.stdout
            print(stream, file=process.stdin, flush=True)
            if not (line := process.stdout.readline()):
                raise subprocess.CalledProcessError(process.wait(), contender)
            return msgspec.json.decode(line, type=Pass)

        yield make_pass


def in_turns(jobs: Mapping[str, Callable[[], object]], passes: int) -> dict[str, float]:
    """Each job's median seconds in this process, where the jobs take turns."""
    rounds = [
        {name: timeit(job, "gc.enable()", number=1) for name, job in jobs.items()}
        for _ in range(passes)
    ]
    return {name: median(each[name] for each in rounds) for name in jobs}


def hold_to_cores(cores: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])


def peak_megabytes() -> float:
    """Of this process. Not from getrusage, whose peak starts from that of the parent."""
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


def _measure(contender: str, stream: Path, predictions: Path) -> Pass:
    gc.collect()
    started = time.perf_counter()
    CONTENDERS[contender](stream, predictions)
    return Pass(time.perf_counter() - started, peak_megabytes())


if __name__ == "__main__":
    for name in sys.stdin:
        made = _measure(sys.argv[1], Path(name.rstrip("\n")), Path(sys.argv[2]))
        print(msgspec.json.encode(made).decode(), flush=True)
