"""The rate of a rebuild beside a replay's, what many kept examples cost, and undos in `serve`."""

import json
import math
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from benchmarks import corpora
from benchmarks.contenders import streamclf as replay
from benchmarks.http_api import serving
from benchmarks.tables import print_table
from streamclf import KeptExamples
from streamclf.records import Document
from streamclf.service.recovery import absorb_request_log
from streamclf.state import load_scorer

STREAMS = ["banking77", "reuters-single", "20news"]
_FEW = 10_000
_UNDO_EVERY, _LABEL_EVERY, _RECENT = 3.0, 0.05, 100
_START = """
import pathlib, sys, time
from streamclf.settings import ModelSettings
from streamclf.state import State

started = time.perf_counter()
with State(pathlib.Path(sys.argv[1]), ModelSettings()) as state:
    print(time.perf_counter() - started, pathlib.Path("/proc/self/status").read_text())
    state.task.rebuilder.run(afresh=True)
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


def endless(folder: Path) -> Iterator[dict[str, str]]:
    """Banking77 in random pairs of one class, so that no two texts are alike."""
    rng, stream = random.Random(0), corpora.read(corpora.unpack("banking77", folder))
    by_class: dict[str, list[str]] = {}
    for each in stream:
        by_class.setdefault(each["label"], []).append(each["text"])
    for number in range(sys.maxsize):
        label = rng.choice(stream)["label"]
        yield {"id": f"t{number}", "text": " ".join(rng.sample(by_class[label], 2)), "label": label}


def undo_in_serve(
    port: int, source: Iterator[dict[str, str]], kept: int, undos: int
) -> tuple[list[float], list[float]]:
    """Label steadily, and undo a recent label now and then.

    Returns the seconds that each acknowledgement took, and those from each undo to its takeover.
    """
    rng, acknowledgements, takeovers = random.Random(0), list[float](), list[float]()
    with closing(HTTPConnection("127.0.0.1", port)) as connection:

        def post(path: str, message: object) -> Any:
            started = time.perf_counter()
            connection.request(
                "POST", path, json.dumps(message), {"Authorization": "Bearer benchmark"}
            )
            answer = json.load(connection.getresponse())
            if path == "/labels":
                acknowledgements.append(time.perf_counter() - started)
            return answer

        ids = [each["id"] for each in post("/labels", list(islice(source, _RECENT)))]
        acknowledgements.clear()  # That one waited for the service to start.
        due, sent = time.perf_counter(), list[float]()
        while len(takeovers) < undos:
            time.sleep(_LABEL_EVERY)
            ids.append(post("/labels", next(source))["id"])
            if len(sent) < undos and time.perf_counter() >= due:
                sent.append(time.perf_counter())
                post("/labels", {"id": ids.pop(-rng.randint(1, _RECENT)), "retract": True})
                due += _UNDO_EVERY
            # Until its takeover, each undone label still counts in the model's version.
            behind = post("/predict", {"text": "any"})["model_version"] - kept - len(ids)
            takeovers += [
                time.perf_counter() - at for at in sent[len(takeovers) : len(sent) - behind]
            ]
    return acknowledgements, takeovers


def live_undos(count: int, undos: int, folder: Path) -> list[str]:
    source, stream, state = endless(folder), folder / "live.jsonl", folder / "live"
    stream.write_text("".join(f"{json.dumps(each)}\n" for each in islice(source, count)))
    replay(stream, folder / "predictions.jsonl", ("--state", str(state)))
    with serving(state) as port:
        acknowledgements, takeovers = undo_in_serve(port, source, count, undos)
    absorb_request_log(state)

    probes = [Document("", each["text"]) for each in islice(source, 500)]
    edited = load_scorer(state).model.probabilities(probes)
    full = seconds(KeptExamples(state).rebuild)
    is_same = edited == load_scorer(state).model.probabilities(probes)
    costs = [
        f"{each:.2f} ({each / full:.0%})" for each in (statistics.median(takeovers), max(takeovers))
    ]
    longest = f"{max(acknowledgements):.2f}"
    return [f"{count:,}", longest, f"{full:.1f}", *costs, "yes" if is_same else "NO"]


@click.command(help=__doc__)
@click.option("--repeats", default=3, help="The best of this many runs counts.")
@click.option("--examples", default=1_000_000, help="The examples in the large state.")
@click.option("--live-examples", default=200_000, help="The examples in the state of `serve`.")
@click.option("--undos", default=15, help="One comes every 3 s, and a checkpoint every 30.")
@click.option("--only-undos", is_flag=True, help="Leave out the other tables.")
def main(repeats: int, examples: int, live_examples: int, undos: int, only_undos: bool) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        header = ["kept examples", "longest acknowledgement, s", "full rebuild, s"]
        header += ["undo to takeover: median, s", "longest", "the same model"]
        print_table("Undos in serve", header, [live_undos(live_examples, undos, folder)])
        if only_undos:
            return
        header = ["examples a second", "replay", "replay --state", "rebuild"]
        header += ["of replay", "of replay --state"]
        print_table("Rebuilds", header, [rates(each, folder, repeats) for each in STREAMS])
        header = ["kept examples", "opening, s", "peak at the start, MB", "in a rebuild, MB"]
        rows = [cost_of_keeping(count, folder) for count in (_FEW, examples)]
        print_table("Kept examples", [*header, "examples.db, MB"], rows)


if __name__ == "__main__":
    main()
