"""The rate of a rebuild beside a replay's, and what a million kept examples cost at a start."""

import math
import re
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import corpora
from benchmarks.contenders import streamclf as replay
from benchmarks.tables import print_table
from streamclf import KeptExamples

STREAMS = ["banking77", "reuters-single", "20news"]
_FEW = 10_000
_START = """
import pathlib, sys, time
from streamclf.settings import ModelSettings
from streamclf.state import State

started = time.perf_counter()
with State(pathlib.Path(sys.argv[1]), ModelSettings()) as state:
    print(time.perf_counter() - started, pathlib.Path("/proc/self/status").read_text())
    state.rebuild()
    print(pathlib.Path("/proc/self/status").read_text())
"""


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def rates(name: str, folder: Path, repeats: int) -> list[str]:
    stream, out = corpora.unpack(name, folder), folder / "predictions.jsonl"
    plain = saving = rebuilding = math.inf
    for repeat in range(repeats):
        state = folder / f"{name}-{repeat}"
        plain = min(plain, seconds(partial(replay, stream, out)))
        saving = min(saving, seconds(partial(replay, stream, out, ("--state", str(state)))))
        rebuilding = min(rebuilding, seconds(KeptExamples(state).rebuild))
    count = len(corpora.labels_in(stream))
    figures = [f"{count / each:,.0f}" for each in (plain, saving, rebuilding)]
    return [name, *figures, f"{plain / rebuilding:.0%}", f"{saving / rebuilding:.0%}"]


def cost_of_keeping(count: int, folder: Path) -> list[str]:
    """The texts have few different words, so that the model's size does not depend on the count."""
    stream, state = folder / "many.jsonl", folder / f"many-{count}"
    with stream.open("w") as file:
        for number in range(count):
            words = " ".join(f"w{number % 7}x{number * step % 97}" for step in range(1, 25))
            file.write(f'{{"id": "t{number}", "text": "{words}", "label": "c{number % 7}"}}\n')
    replay(stream, folder / "predictions.jsonl", ("--state", str(state)))
    report = subprocess.check_output([sys.executable, "-c", _START, state], text=True)
    peaks = [f"{int(each) / 1024:.0f}" for each in re.findall(r"VmHWM:\s*(\d+)", report)]
    disk = (state / "examples.db").stat().st_size / 2**20
    return [f"{count:,}", f"{float(report.split()[0]):.2f}", *peaks, f"{disk:.0f}"]


@click.command(help=__doc__)
@click.option("--repeats", default=3, help="The best of this many runs counts.")
@click.option("--examples", default=1_000_000, help="The examples in the large state.")
def main(repeats: int, examples: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        header = ["examples a second", "replay", "replay --state", "rebuild"]
        header += ["of replay", "of replay --state"]
        print_table("Rebuilds", header, [rates(each, folder, repeats) for each in STREAMS])
        header = ["kept examples", "opening, s", "peak at the start, MB", "in a rebuild, MB"]
        rows = [cost_of_keeping(count, folder) for count in (_FEW, examples)]
        print_table("Kept examples", [*header, "examples.db, MB"], rows)


if __name__ == "__main__":
    main()
