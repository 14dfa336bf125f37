"""What each encoder gains and costs, beside the same encoder under logistic regression."""

import shutil
import time
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from operator import ne
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from msgspec.structs import replace

from benchmarks import corpora, frozen
from benchmarks.contenders import DEFAULT, WORDS_ONLY
from benchmarks.contenders import streamclf as replay
from benchmarks.peers import Entrant, on_cores, race
from benchmarks.tables import print_machine, print_table
from streamclf.kernels.threads import cores
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.service.recovery import editable_state
from streamclf.settings import NO_ENCODER, STATIC, ModelSettings
from streamclf.text.transformer import load_transformer

STREAMS = ("banking77", "reuters-single", "20news")
ALL_LABELLED, THEN_ONE_IN = 5000, 10
RECOMMENDED = {
    "intfloat/e5-small-v2": "banking77",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "waimai10k",
}
BLOCK = 512
PARTS = "speed", "stages", "error", "library"
"""The last needs the extra sentence-transformers, and so runs only when it is named."""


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


def seconds(work: Callable[[], object], passes: int) -> float:
    return min(timeit.repeat(work, number=1, repeat=passes))


def rebuild_rates(encoder: str, stream: Path, passes: int) -> list[str]:
    """Examples a second in a rebuild: with static vectors, and with the encoder's stored ones."""
    state, found = stream.with_name("state"), []
    for name in (STATIC, encoder):
        replay(stream, stream.with_name("out.jsonl"), ("--state", str(state), "--encoder", name))
        with editable_state(state) as opened:
            rebuild = partial(opened.task.rebuilder.run, afresh=True)
            found.append(opened.task.model.version / seconds(rebuild, passes))
        shutil.rmtree(state)
    return [f"{found[0]:,.0f}", f"{found[1]:,.0f}", f"{found[1] / found[0]:.2f}"]


def encoding_rates(encoder: str, texts: list[str], passes: int) -> list[str]:
    """Texts a second: in the library's batches of 32, and in streamclf's blocks."""
    import torch
    from sentence_transformers import SentenceTransformer

    ours, theirs = load_transformer(encoder), SentenceTransformer(encoder)
    torch.set_num_threads(cores())
    batched = partial(theirs.encode, texts, prompt=ours.files.prefix, show_progress_bar=False)
    blocks = [texts[start : start + BLOCK] for start in range(0, len(texts), BLOCK)]
    times = seconds(batched, passes), seconds(lambda: [*map(ours.encode, blocks)], passes)
    return [*(f"{len(texts) / each:,.0f}" for each in times), f"{times[0] / times[1]:.2f}"]


def print_library_rates(folder: Path, count: int, passes: int) -> None:
    rows = []
    for encoder, name in RECOMMENDED.items():
        stream = corpora.unpack(name, folder)
        short = folder / "first.jsonl"
        short.write_bytes(b"".join(stream.read_bytes().splitlines(keepends=True)[:count]))
        texts = [each.text for each in read(short)]
        rates = *encoding_rates(encoder, texts, passes), *rebuild_rates(encoder, short, passes)
        rows.append([f"{encoder} on {name}", *rates])
    columns = ["", "encoding: library", "streamclf", "ratio", "rebuild: static", "encoder", "ratio"]
    print_table(f"Documents a second, on the first {count:,}", columns, rows)


def print_cost_of_static_vectors(paths: list[Path], passes: int) -> None:
    rows = []
    for used in (1, 2):
        entrants = [Entrant(DEFAULT, used), Entrant(WORDS_ONLY, used)]
        results = on_cores(race(entrants, paths, passes), used)
        pairs = zip(results[DEFAULT], results[WORDS_ONLY], strict=True)
        peak = max(result.peak_megabytes for result in results[DEFAULT])
        rows.append([str(used), *(f"{a.rate / b.rate:.2f}" for a, b in pairs), f"{peak:,.0f}"])
    columns = ["cores", *(path.stem for path in paths), "peak memory, MB"]
    print_table("The default's speed, as a share of that with --encoder none", columns, rows)


@click.command(help=__doc__)
@click.option("--stream", "streams", multiple=True, default=STREAMS, show_default=True)
@click.option("--transformer", default="Xenova/all-MiniLM-L6-v2", show_default=True)
@click.option("--part", "parts", multiple=True, type=click.Choice(PARTS))
@click.option("--passes", default=3, show_default=True)
@click.option("--documents", default=3000, show_default=True, help="For the part `library`.")
def main(
    streams: tuple[str, ...], transformer: str, parts: tuple[str, ...], passes: int, documents: int
) -> None:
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
        if "library" in parts:
            print_library_rates(Path(folder), documents, passes)
        if not parts or "error" in parts:
            encoders = NO_ENCODER, STATIC, transformer
            print_table(
                "Error in percent: streamclf / logistic regression, retrained 60 times",
                ["", *encoders],
                [[path.stem, *(errors(it, read(path)) for it in encoders)] for path in paths],
            )


if __name__ == "__main__":
    main()
