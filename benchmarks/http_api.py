"""The latency of `/predict` while `serve` learns, and the rate of batches beside `predict`'s.

Requests are sent on a schedule, and timed from when each was due, so a pause counts against all
the requests that it delays. The clients run on the same machine as the service. Each load runs
for two seconds before the timing starts.
"""

import asyncio
import math
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count, cycle, islice
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import click
import msgspec
import numpy as np

from benchmarks import corpora
from benchmarks.tables import print_table
from streamclf_connectors.http.access import live_address

TOKEN = "benchmark"
_RATE, _LABELS_AT_ONCE, _BATCH, _DOCUMENTS = 200, 100, 1000, 60_000
_STREAMCLF = (sys.executable, "-m", "streamclf")

Message = dict[str, Any]


class Load(NamedTuple):
    """What goes on beside the requests that are timed."""

    name: str
    labels: float = 0
    """A second."""
    edits: bool = False
    slow_clients: int = 0


LOADS = [
    Load("nothing else"),
    Load("1,000 labels a second", 1000),
    Load("the same, and rebuilding all the time", 1000, edits=True),
    Load("the same, and 500 slow clients", 1000, edits=True, slow_clients=500),
    Load("labels as fast as it takes them", math.inf),
]


class Client:
    """Keeps its connections, and opens another when all are in use."""

    def __init__(self, port: int) -> None:
        self.port = port
        self._free: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def post(self, path: str, body: bytes) -> None:
        while self._free and (self._free[-1][0].at_eof() or self._free[-1][0].exception()):
            self._free.pop()
        opened = self._free.pop() if self._free else None
        reader, writer = opened or await asyncio.open_connection("127.0.0.1", self.port)
        head = f"POST {path} HTTP/1.1\r\nHost: benchmark\r\nAuthorization: Bearer {TOKEN}\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        answer = (await reader.readuntil(b"\r\n\r\n")).lower()
        content = await reader.readexactly(int(answer.split(b"content-length:")[1].split()[0]))
        if answer.split()[1] == b"429":  # A full server has closed this idle connection.
            return await self.post(path, body)
        if answer.split()[1] != b"200":
            raise click.ClickException(content.decode())
        return self._free.append((reader, writer))


@contextmanager
def serving(state: Path) -> Iterator[int]:
    """Gives the port."""
    flags = ["--api-port", "0", "--metrics-port", "0", "--api-token", TOKEN]
    flags += ["--log-level", "error"]
    with subprocess.Popen([*_STREAMCLF, "serve", "--state", state, *flags]) as process:
        try:
            while not (address := live_address(state)):
                if process.poll() is not None:
                    raise click.ClickException("`serve` did not start.")
                time.sleep(0.1)
            yield int(address.rpartition(":")[2])
        finally:
            process.kill()


async def teach(client: Client, stream: Sequence[Message], load: Load, taught: list[str]) -> None:
    """Documents, and then their labels, until it is cancelled."""
    source, started = cycle(stream), time.perf_counter()
    for turn in count():
        await asyncio.sleep(started + turn * _LABELS_AT_ONCE / load.labels - time.perf_counter())
        part = {f"{turn}-{n}": each for n, each in enumerate(islice(source, _LABELS_AT_ONCE))}
        for path, field in (("/documents", "text"), ("/labels", "label")):
            messages = [{"id": id, field: each[field]} for id, each in part.items()]
            await client.post(path, msgspec.json.encode(messages))
        taught += part
        if load.edits and turn % 10 == 0:
            await client.post("/labels", msgspec.json.encode({"id": taught[-1], "retract": True}))


async def latencies(port: int, stream: Sequence[Message], load: Load, seconds: int) -> list[str]:
    client, taught = Client(port), list[str]()
    bodies = [msgspec.json.encode({"text": each["text"]}) for each in stream]
    await client.post("/predict", bodies[0])

    async def timed(body: bytes, due: float) -> float:
        await client.post("/predict", body)
        return time.perf_counter() - due

    with ExitStack() as slow:
        for _ in range(load.slow_clients):
            slow.enter_context(socket.create_connection(("127.0.0.1", port))).send(b"POST /pre")
        async with asyncio.TaskGroup() as tasks:
            teacher = load.labels and tasks.create_task(teach(Client(port), stream, load, taught))
            await asyncio.sleep(2)
            started, requests, before = time.perf_counter(), [], len(taught)
            for number, body in enumerate(islice(cycle(bodies), _RATE * seconds)):
                await asyncio.sleep((due := started + number / _RATE) - time.perf_counter())
                requests.append(tasks.create_task(timed(body, due)))
            if teacher:
                teacher.cancel()
    found = np.percentile([1000 * each.result() for each in requests], [50, 99, 100])
    return [
        load.name,
        *(f"{each:.1f}" for each in found),
        f"{(len(taught) - before) / seconds:,.0f}",
    ]


async def batch_seconds(port: int, documents: Sequence[Message]) -> float:
    """One client, which sends a batch when the last has been answered."""
    client, starts = Client(port), range(0, len(documents), _BATCH)
    bodies = [msgspec.json.encode(documents[at : at + _BATCH]) for at in starts]
    await client.post("/predict", bodies[0])
    started = time.perf_counter()
    for body in bodies:
        await client.post("/predict", body)
    return time.perf_counter() - started


def predict_seconds(state: Path, documents: Sequence[Message]) -> float:
    path = state.with_name("documents.jsonl")
    corpora.write(path, documents)
    started = time.perf_counter()
    command = [*_STREAMCLF, "predict", str(path), "--state", str(state)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return time.perf_counter() - started


def batch_rates(state: Path, stream: Sequence[Message], repeats: int) -> list[str]:
    """`predict`'s time is counted without its start."""
    texts = enumerate(islice(cycle(stream), _DOCUMENTS))
    documents = [{"id": str(number), "text": each["text"]} for number, each in texts]
    start, whole = (
        min(predict_seconds(state, part) for _ in range(repeats))
        for part in (documents[:1], documents)
    )
    with serving(state) as port:
        ours = min(asyncio.run(batch_seconds(port, documents)) for _ in range(repeats))
    rates = (f"{_DOCUMENTS / each:,.0f}" for each in (whole - start, ours))
    return [*rates, f"{(whole - start) / ours:.0%}"]


@click.command(help=__doc__)
@click.option("--repeats", default=3, help="The best of this many runs counts, for the rates.")
@click.option(
    "--seconds", default=32, help="How long each load lasts. A checkpoint comes every 30."
)
@click.option("--stream", "names", multiple=True, default=["banking77", "reuters-single"])
def main(repeats: int, seconds: int, names: Sequence[str]) -> None:
    rates = []
    for name in names:
        with TemporaryDirectory() as folder:
            path, trained = corpora.unpack(name, Path(folder)), Path(folder, "trained")
            replay = [*_STREAMCLF, "replay", str(path), "--state", str(trained)]
            subprocess.run(replay, check=True, capture_output=True)
            stream, rows = corpora.read(path), []
            for number, load in enumerate(LOADS):
                with serving(copytree(trained, Path(folder, str(number)))) as port:
                    rows.append(asyncio.run(latencies(port, stream, load, seconds)))
            header = ["beside it", "median, ms", "99th percentile", "longest", "labels a second"]
            print_table(f"/predict on {name}, {_RATE} requests a second", header, rows)
            rates.append([name, *batch_rates(trained, stream, repeats)])
    header = ["documents a second", "`predict`", f"/predict, {_BATCH:,} at a time", "share"]
    print_table("Batches", header, rates)


if __name__ == "__main__":
    main()
