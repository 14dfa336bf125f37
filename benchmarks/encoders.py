"""What each encoder gains and costs, beside the same encoder under logistic regression."""

import time
from collections.abc import Sequence
from operator import ne
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from msgspec.structs import replace

from benchmarks import corpora, frozen
from benchmarks.contenders import DEFAULT, WORDS_ONLY
from benchmarks.peers import Entrant, on_cores, race
from benchmarks.tables import print_machine, print_table
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import NO_ENCODER, STATIC, ModelSettings

STREAMS = ("banking77", "reuters-single", "20news")
ALL_LABELLED, THEN_ONE_IN = 5000, 10


def read(stream: Path) -> list[Document]:
    return [Document(each["id"], each["text"], (each["label"],)) for each in corpora.read(stream)]


def errors(encoder: str, documents: list[Document]) -> str:
    """streamclf's error in one pass, and the peer's."""
    labels = ["".join(each.labels or ()) for each in documents]
    answers = [Model(ModelSettings(encoder=encoder)).process(documents).best]
    if encoder != NO_ENCODER:
        answers.append(frozen.one_pass(frozen.embed(encoder, documents), labels))
    return " / ".join(f"{100 * sum(map(ne, each, labels)) / len(labels):.2f}" for each in answers)


def rates(transformer: str, documents: Sequence[Document]) -> list[str]:
    """Documents a second once most have no label: the model's, and that of encoding them all."""
    model = Model(ModelSettings(encoder=transformer))
    model.process(documents[:ALL_LABELLED])
    rest = [
        replace(each, labels=None) if number % THEN_ONE_IN else each
        for number, each in enumerate(documents[ALL_LABELLED:])
    ]
    started = time.perf_counter()
    model.process(rest)
    halfway = time.perf_counter()
    frozen.embed(transformer, rest)
    ours, theirs = len(rest) / (halfway - started), len(rest) / (time.perf_counter() - halfway)
    return [f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}"]


def print_cost_of_static_vectors(paths: list[Path], passes: int) -> None:
    rows = []
    for cores in (1, 2):
        entrants = [Entrant(DEFAULT, cores), Entrant(WORDS_ONLY, cores)]
        results = on_cores(race(entrants, paths, passes), cores)
        pairs = zip(results[DEFAULT], results[WORDS_ONLY], strict=True)
        peak = max(result.peak_megabytes for result in results[DEFAULT])
        rows.append([str(cores), *(f"{a.rate / b.rate:.2f}" for a, b in pairs), f"{peak:,.0f}"])
    columns = ["cores", *(path.stem for path in paths), "peak memory, MB"]
    print_table("The default's speed, as a share of that with --encoder none", columns, rows)


@click.command(help=__doc__)
@click.option("--stream", "streams", multiple=True, default=STREAMS, show_default=True)
@click.option("--transformer", default="Xenova/all-MiniLM-L6-v2", show_default=True)
@click.option("--part", "parts", multiple=True, type=click.Choice(["speed", "stages", "error"]))
@click.option("--passes", default=3, show_default=True)
def main(streams: tuple[str, ...], transformer: str, parts: tuple[str, ...], passes: int) -> None:
    print_machine()
    with TemporaryDirectory() as folder:
        paths = [corpora.unpack(stream, Path(folder)) for stream in streams]
        if not parts or "speed" in parts:
            print_cost_of_static_vectors(paths, passes)
        if not parts or "stages" in parts:
            print_table(
                f"Documents a second with {transformer}, on banking77 with a tenth labelled",
                ["streamclf", "encoding every document", "ratio"],
                [rates(transformer, read(corpora.unpack("banking77", Path(folder))))],
            )
        if not parts or "error" in parts:
            encoders = NO_ENCODER, STATIC, transformer
            print_table(
                "Error in percent: streamclf / logistic regression, retrained 60 times",
                ["", *encoders],
                [[path.stem, *(errors(it, read(path)) for it in encoders)] for path in paths],
            )


if __name__ == "__main__":
    main()
