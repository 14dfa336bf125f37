"""Each learner alone, with its default settings: its error, and the model's time for a document."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click

from benchmarks import corpora
from benchmarks.labels import STREAMS
from benchmarks.tables import print_machine, print_table
from streamclf.learners import NAMES
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings

MODELS = {f"`{name}`": ModelSettings(learners=(name,)) for name in NAMES} | {
    "the default ensemble": ModelSettings()
}
BATCH = 1000


class Result(NamedTuple):
    error: str
    microseconds: str


def measure(settings: ModelSettings, documents: list[Document]) -> Result:
    Model(settings).process(documents[:BATCH])  # Loads the kernels.
    model, chosen, started = Model(settings), [], time.process_time()
    for start in range(0, len(documents), BATCH):
        chosen += model.process(documents[start : start + BATCH]).chosen
    seconds = time.process_time() - started
    errors = sum(one != other.labels for one, other in zip(chosen, documents, strict=True))
    return Result(f"{100 * errors / len(documents):.1f}", f"{1e6 * seconds / len(documents):.0f}")


@click.command(help=__doc__)
@click.option("--stream", "streams", multiple=True, default=STREAMS, help="Repeatable.")
def main(streams: tuple[str, ...]) -> None:
    results: dict[str, list[Result]] = {name: [] for name in MODELS}
    for stream in streams:
        with TemporaryDirectory() as folder:
            messages = corpora.read(corpora.unpack(stream, Path(folder)))
        documents = [Document(each["id"], each["text"], (each["label"],)) for each in messages]
        for name, settings in MODELS.items():
            results[name].append(measure(settings, documents))

    print_machine()
    for column, title in enumerate(["Error, in percent", "Processor time, in µs a document"]):
        rows = ([name, *(result[column] for result in row)] for name, row in results.items())
        print_table(title, ["learner", *streams], rows)


if __name__ == "__main__":
    main()
