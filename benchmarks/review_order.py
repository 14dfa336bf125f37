"""The test error after labelling in the review page's order, beside labelling at random.

Every training document waits for a label, and the simulated reviewer gives the corpus's own.
"""

import random
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Literal, get_args

import click
from msgspec.structs import replace

from benchmarks import corpora
from benchmarks.tables import print_table
from streamclf.pipeline import Pipeline
from streamclf.ports import NO_TIME, Batch, Output
from streamclf.records import Document, Label
from streamclf.reviewing.queue import ReviewQueue
from streamclf.reviewing.suggestions import suggestions
from streamclf.settings import ModelSettings, PipelineSettings
from streamclf.state import State

STREAMS = ["banking77", "20news", "reuters-single"]
_ROUND, _FIRST_LABELS, _FIRST_POOL, _FIRST_TEST = 100, 300, 4500, 1500

Order = Literal["random", "page", "suggested"]
"""The last is that of `labels suggest`, in rounds."""


class Reviewer:
    """A source that gives the documents, and then a label at a time. It is its own sink."""

    def __init__(self, state: State, pool: Sequence[Document], labels: int, order: Order) -> None:
        self._state, self._pool, self._labels, self._order = state, pool, labels, order

    def batches(self) -> Iterator[Batch]:
        truth, queue = {each.id: each.labels or () for each in self._pool}, ReviewQueue()
        yield Batch([replace(each, labels=None) for each in self._pool], [NO_TIME] * len(truth))
        step = _ROUND if self._order == "suggested" else 1
        for done in range(0, self._labels, step):
            if self._order == "suggested":
                count = min(step, self._labels - done)
                ids = [each.id for each in islice(suggestions(self._state.task), count)]
            else:
                ids = [self._next(queue) if self._order == "page" else self._pool[done].id]
            yield Batch([Label(id, truth[id]) for id in ids], [NO_TIME] * len(ids))

    def origin(self, index: int) -> tuple[str, bytes]:
        return "the corpus", b""

    def publish(self, batch: Batch, output: Output) -> None:
        pass

    def _next(self, queue: ReviewQueue) -> str:
        ranking = queue.lists["waiting"]
        ranking.scan(self._state.task, ranking.due(self._state.task))
        entry = queue.next(self._state.task, "page", "reviewer", "waiting")
        assert entry
        return entry.id


def errors_after(
    pool: Sequence[Document], test: Sequence[Document], labels: int, order: Order, seed: int | None
) -> float:
    """The share of the test documents that are answered wrongly. With no seed, no shuffle."""
    shuffled = pool if seed is None else random.Random(seed).sample(pool, len(pool))
    with State(None, ModelSettings(), service=True) as state:
        reviewer = Reviewer(state, shuffled, labels, order)
        Pipeline(state, PipelineSettings()).run(reviewer, reviewer)
        answers = state.task.scorer.answer(test)
    return fmean((ours.label,) != each.labels for ours, each in zip(answers, test, strict=True))


def row(name: str, folder: Path, labels: int, repeats: int) -> list[str]:
    """A stream with no test split of its own gives every fourth document for one."""
    pool: list[Document] = []
    test: list[Document] = []
    for number, line in enumerate(corpora.read(corpora.unpack(name, folder))):
        is_test = line["split"].upper() == "TEST" if "split" in line else number % 4 == 0
        (test if is_test else pool).append(Document(line["id"], line["text"], (line["label"],)))
    at_random, ranked = (
        fmean(errors_after(pool, test, labels, order, seed) for seed in range(repeats))
        for order in get_args(Order)[:2]
    )
    return [name, f"{at_random:.2%}", f"{ranked:.2%}", f"{1 - ranked / at_random:.0%}"]


def first_errors(stream: Sequence[Document], order: Order) -> float:
    """The error after the first labels among a stream's first documents, on those that follow."""
    pool, test = stream[:_FIRST_POOL], stream[_FIRST_POOL : _FIRST_POOL + _FIRST_TEST]
    return errors_after(pool, test, _FIRST_LABELS, order, None)


def first_row(name: str, folder: Path) -> list[str]:
    lines = corpora.read(corpora.unpack(name, folder))
    stream = [Document(line["id"], line["text"], (line["label"],)) for line in lines]
    return [name, *(f"{1 - first_errors(stream, order):.1%}" for order in get_args(Order))]


@click.command(help=__doc__)
@click.option("--repeats", default=3, help="The mean over this many shuffles counts.")
@click.option("--labels", default=2000, help="How many documents are labelled.")
@click.option("--stream", "streams", multiple=True, default=STREAMS)
def main(repeats: int, labels: int, streams: Sequence[str]) -> None:
    with TemporaryDirectory() as folder:
        rows = [row(name, Path(folder), labels, repeats) for name in streams]
        first = [first_row(name, Path(folder)) for name in ("banking77", "clinc150")]
    header = ["accuracy", "at random", "in the page's order", "in rounds of `labels suggest`"]
    print_table(f"After {_FIRST_LABELS} labels", header, first)
    header = ["test error", "at random", "in the page's order", "fewer errors"]
    print_table(f"After {labels:,} labels", header, rows)


if __name__ == "__main__":
    main()
