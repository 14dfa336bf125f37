"""What masking costs a replay, and how many documents it changes."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from benchmarks import corpora
from benchmarks.tables import print_table
from benchmarks.trial import hold_to_cores
from streamclf.cli.inputs import ReadSettings, open_corpus
from streamclf.cli.outputs import PredictionLines
from streamclf.messages import MessageSettings
from streamclf.messages.masking import Masker
from streamclf.pipeline import Pipeline
from streamclf.ports import Source
from streamclf.records import Document
from streamclf.settings import DEFAULT_MASK, MASKS, NO_MASK, ModelSettings, PipelineSettings
from streamclf.state import State

STREAMS = ("reuters-single", "20news", "spamassassin", "github-issues", "banking77", "waimai10k")


def unmasked(path: Path) -> Source:
    return open_corpus([str(path)], MessageSettings(), ReadSettings(), multi_label=False, mask=())


def replay_seconds(path: Path) -> float:
    """The CPU time of a replay that masks nothing, less the start of the process."""
    with State(None, ModelSettings(mask=NO_MASK)) as state, path.with_name("out").open("wb") as out:
        started = time.process_time()
        Pipeline(state, PipelineSettings()).run(unmasked(path), PredictionLines(out))
        return time.process_time() - started


def masking(path: Path, kinds: tuple[str, ...]) -> tuple[float, int]:
    """The CPU time that masking adds, which is less than two replays differ by, and the changes."""
    masker, seconds, changed = Masker(kinds), 0.0, 0
    for batch in unmasked(path).batches():
        documents = [each for each in batch.records if isinstance(each, Document)]
        texts, started = [each.text for each in documents], time.process_time()
        masker.apply(batch.records)
        seconds += time.process_time() - started
        changed += sum(each.text != text for each, text in zip(documents, texts, strict=True))
    return seconds, changed


@click.command(help=__doc__)
@click.option("--stream", "streams", multiple=True, default=STREAMS, show_default=True)
@click.option("--passes", default=5, show_default=True)
def main(streams: tuple[str, ...], passes: int) -> None:
    hold_to_cores(1)
    rows = []
    for stream in streams:
        with TemporaryDirectory() as folder:
            path = corpora.unpack(stream, Path(folder))
            masking(path, DEFAULT_MASK)  # It loads the kernel.
            rounds = [(masking(path, DEFAULT_MASK), replay_seconds(path)) for _ in range(passes)]
            seconds, changed = masking(path, MASKS)
        share = median(own[0] / whole for own, whole in rounds)
        by_all = seconds / median(whole for _, whole in rounds)
        rows.append([stream, f"{share:+.1%}", str(rounds[0][0][1]), f"{by_all:+.0%}", str(changed)])
    header = ["", "default, time", "documents changed", "all four, time", "documents changed"]
    print_table("What masking adds to a replay", header, rows)


if __name__ == "__main__":
    main()
