"""How well `discover` groups, what it costs, and how many new subjects it finds."""

import random
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from sklearn.metrics import normalized_mutual_info_score

from benchmarks import corpora
from benchmarks.tables import print_table
from streamclf.grouping.groups import group_texts
from streamclf.grouping.space import opening
from streamclf.pipeline import Pipeline
from streamclf.ports import NO_TIME, Batch, Output
from streamclf.records import Document
from streamclf.reviewing.subjects import WINDOW, unclassed
from streamclf.settings import ModelSettings, PipelineSettings
from streamclf.state import State

STREAMS = ["banking77", "clinc150", "20news"]
_GROUPED, _SENT, _PURE = 6000, 3000, 0.7


def quality(documents: Sequence[Document], count: int | None) -> tuple[int, float, float]:
    """The number of groups, their NMI with the labels, and their purity."""
    groups = group_texts([opening(each.text) for each in documents], count)
    labels = [[str(documents[row].labels) for row in group.members] for group in groups]
    numbers = [number for number, its in enumerate(labels) for _ in its]
    nmi = normalized_mutual_info_score([name for its in labels for name in its], numbers)
    return len(groups), nmi, sum(max(Counter(its).values()) for its in labels) / len(documents)


class _NoSink:
    def publish(self, batch: Batch, output: Output) -> None:
        pass


def new_subjects(documents: Sequence[Document], taught: int, seed: int) -> tuple[int, int, int]:
    """Withhold a tenth of the classes from teaching, and then send them among the rest.

    Returns how many are offered as pure groups, the new subjects, and those of a steady stream.
    """
    rng = random.Random(seed)
    documents, classes = rng.sample(documents, len(documents)), {d.labels or () for d in documents}
    withheld = set(rng.sample(sorted(classes), len(classes) // 10))
    examples = [each for each in documents[:taught] if each.labels not in withheld]
    steady = [each for each in documents[taught:] if each.labels not in withheld][:WINDOW]
    found = []
    for sent in documents[taught : taught + _SENT], steady:
        records = [*examples, *(Document(each.id, each.text) for each in sent)]
        with State(None, ModelSettings(), service=True) as state:
            batch = Batch(records, [NO_TIME] * len(records))
            Pipeline(state, PipelineSettings()).process([batch], _NoSink())
            found.append(unclassed(lambda job: job(state.task), WINDOW))
    truth, offered = {each.id: each.labels for each in documents}, set()
    for group in found[0].groups:
        [(labels, most)] = Counter(truth[found[0].ids[row]] for row in group.members).most_common(1)
        if labels in withheld and most >= _PURE * len(group.members):
            offered.add(labels)
    return len(offered), len(found[0].new), len(found[1].new)


def _cost(documents: Sequence[Document], count: int, folder: Path) -> tuple[float, float]:
    """The seconds of the whole command, and the most megabytes that any run has yet needed."""
    path, texts = folder / "unlabelled.jsonl", islice(cycle(each.text for each in documents), count)
    lines = [{"id": str(number), "text": f"{text} {number}"} for number, text in enumerate(texts)]
    corpora.write(path, lines)
    command = ["-m", "streamclf", "discover", path, "--assignments", folder / "groups.jsonl"]
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    return time.perf_counter() - started, peak


def _documents(stream: str, folder: Path) -> list[Document]:
    lines = corpora.read(corpora.unpack(stream, folder))
    return [Document(line["id"], line["text"], (line["label"],)) for line in lines]


@click.command(help=__doc__)
@click.option("--documents", default=50_000, help="The smaller of the two archives that are timed.")
@click.option("--repeats", default=3, help="How many choices of withheld classes.")
def main(documents: int, repeats: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        streams = {stream: _documents(stream, folder) for stream in STREAMS}
        short = streams["banking77"] + streams["clinc150"]
        _cost(short, 1000, folder)  # It compiles the kernels.
        costs = {size: _cost(short, size, folder) for size in (documents, 10 * documents)}
    rows = [
        [f"{size:,}", f"{seconds:.1f}", f"{seconds / costs[documents][0]:.1f}", f"{peak:.0f}"]
        for size, (seconds, peak) in costs.items()
    ]
    print_table("The whole command", ["short documents", "seconds", "ratio", "MB"], rows)

    rows = []
    for stream, its in streams.items():
        first = its[:_GROUPED]
        for count in len({each.labels for each in first}), None:
            found, nmi, purity = quality(first, count)
            given = "given" if count else "chosen"
            rows.append([stream, f"{found} {given}", f"{100 * nmi:.1f}", f"{100 * purity:.1f}"])
    print_table(f"The first {_GROUPED:,} documents", ["", "groups", "NMI", "purity"], rows)

    rows = []
    for taught in 1000, 3000, 10_000:
        runs = [new_subjects(streams["clinc150"], taught, seed) for seed in range(repeats)]
        rows.append([f"{taught:,}", *(", ".join(map(str, its)) for its in zip(*runs, strict=True))])
    header = ["taught", "offered, of 15", "new subjects", "new subjects in a steady stream"]
    print_table("Withheld intents of clinc150", header, rows)


if __name__ == "__main__":
    main()
