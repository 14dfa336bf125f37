"""Searches among many kept documents, and the latency of `/predict` beside them.

The documents are a corpus's texts over and over, each with a reference of its own. Every fifth is
an example, and the others wait. Each search is followed to the end of the store, as the review page
follows one that finds little. `/predict` is timed as in `http_api`.
"""

import asyncio
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import click

from benchmarks import corpora
from benchmarks.http_api import TOKEN, Load, Message, latencies, serving
from benchmarks.tables import print_table

_AT_ONCE = 5000
_THINKING_SECONDS = 0.1
"""Between two searches, so that a quick one does not become a flood."""


def post(port: int, path: str, body: object) -> Any:
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {TOKEN}"})
        response = connection.getresponse()
        if response.status != 200:
            raise click.ClickException(response.read().decode())
        return json.load(response)


def documents(stream: Sequence[Message], size: int) -> Iterator[Message]:
    for number, each in enumerate(islice(cycle(stream), size)):
        text = f"{each['text']} Reference R{number}X."
        label = {"label": each["label"], "labelled_by": f"p{number % 7}"} if number % 5 == 0 else {}
        yield {"id": f"doc-{number}", "text": text, **label}


def by_id(port: int) -> None:
    hits = post(port, "/review/find", {"words": "doc-1"})["hits"]
    assert [each["id"] for each in hits] == ["doc-1"]


def to_the_end(path: str, query: Message, hits: int, port: int) -> None:
    before, found = None, 0
    while before != 0:
        answer = post(port, path, query | {"before": before})
        before, found = answer["before"], found + len(answer.get("hits", ()))
    assert found == hits


JOBS: dict[str, Callable[[int], None]] = {
    "by id": by_id,
    "by words": partial(to_the_end, "/review/find", {"words": "reference r17x"}, 1),
    "by words in another script": partial(to_the_end, "/review/find", {"words": "посылка"}, 0),
    "by labeller": partial(to_the_end, "/review/find", {"by": "nobody"}, 0),
    "the overview": partial(to_the_end, "/review/overview", {}, 0),
}


def durations(job: Callable[[], None], stop: Event) -> list[float]:
    """In milliseconds, of each time that the job is done until the stop."""
    found = []
    while not stop.wait(_THINKING_SECONDS):
        started = time.perf_counter()
        job()
        found.append(1000 * (time.perf_counter() - started))
    return found


def rows(port: int, stream: Sequence[Message], seconds: int) -> Iterator[list[str]]:
    def predict() -> list[str]:
        return asyncio.run(latencies(port, stream, Load(""), seconds))[1:-1]

    predict()  # The documents' last checkpoint is written meanwhile.
    yield ["none", "", "", *predict()]
    with ThreadPoolExecutor(1) as thread:
        for name, job in JOBS.items():
            searching = thread.submit(durations, partial(job, port), stop := Event())
            try:
                beside = predict()
            finally:
                stop.set()
            times = searching.result()
            yield [name, f"{median(times):,.0f}", f"{max(times):,.0f}", *beside]


@click.command(help=__doc__)
@click.option("--repeats", default=3, help="Each search is repeated for so many times ten seconds.")
@click.option("--documents", "size", default=1_000_000, help="How many are kept.")
@click.option("--stream", "name", default="banking77")
def main(repeats: int, size: int, name: str) -> None:
    os.environ.update(STREAMCLF_MAX_WAITING="16000", STREAMCLF_KEEP_EXAMPLES="16000")
    with TemporaryDirectory() as folder, serving(Path(folder, "state")) as port:
        stream = corpora.read(corpora.unpack(name, Path(folder)))
        source = documents(stream, size)
        while part := list(islice(source, _AT_ONCE)):
            post(port, "/documents", part)
        header = [
            "search",
            "median, ms",
            "longest",
            "/predict: median",
            "99th percentile",
            "longest",
        ]
        print_table(
            f"Searching {size:,} documents of {name}", header, rows(port, stream, 10 * repeats)
        )


if __name__ == "__main__":
    main()
