"""One contender on one stream, in a process of its own that is held to some cores."""

import gc
import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import msgspec

from benchmarks.contenders import CONTENDERS


class Pass(msgspec.Struct):
    """One pass over a stream, with a new model."""

    seconds: float
    peak_megabytes: float
    """Of the process so far."""


def run_trial(contender: str, streams: list[Path], predictions: Path, cores: int) -> list[Pass]:
    """Pass over each of the streams in turn. A short first one takes the cost of starting up."""
    output = subprocess.check_output(
        [sys.executable, "-m", __name__, contender, predictions, *streams],
        preexec_fn=partial(hold_to_cores, cores),
    )
    return msgspec.json.decode(output, type=list[Pass])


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
    answers, *inputs = map(Path, sys.argv[2:])
    passes = [_measure(sys.argv[1], stream, answers) for stream in inputs]
    sys.stdout.buffer.write(msgspec.json.encode(passes))
