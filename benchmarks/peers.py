"""streamclf beside Vowpal Wabbit, scikit-learn and River: error, speed, memory and start-up."""

import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import click

from benchmarks import corpora
from benchmarks.contenders import (
    ACCURATE_WABBIT,
    CONTENDERS,
    DEFAULT,
    PERCEPTRON,
    QUICK_WABBIT,
    RIVER,
)
from benchmarks.tables import print_machine, print_table
from benchmarks.trial import run_trial

STREAMS = ("reuters-single", "20news", "spamassassin")
LENGTHENED, TIMES = "20news", 4
ON_LONG = DEFAULT, PERCEPTRON, QUICK_WABBIT
WARM_UP_LINES = 500


@dataclass(frozen=True)
class Result:
    error: float
    rate: float
    """Documents a second."""
    peak_megabytes: float


Results = dict[str, list[Result]]
"""Each contender's result on each stream."""


def race(contenders: list[str], streams: list[Path], cores: int, passes: int) -> Results:
    results: Results = {contender: [] for contender in contenders}
    for stream in streams:
        documents = len(corpora.labels_in(stream))
        warm_up = corpora.head(stream, WARM_UP_LINES)
        predictions = stream.with_name("predictions.jsonl")
        for contender in contenders:
            click.echo(f"{stream.stem}, {cores} core(s): {contender}", err=True)
            timed = [stream] * (1 if contender == RIVER else passes)
            made = run_trial(contender, [warm_up, *timed], predictions, cores)[1:]
            error = corpora.error_rate(stream, predictions)
            rate = documents / median(each.seconds for each in made)
            results[contender].append(Result(error, rate, made[0].peak_megabytes))
    return results


def start_up(contender: str, stream: Path) -> float:
    """The seconds from starting a process to its exit, on ten documents."""
    ten_lines = corpora.head(stream, 10)
    started = time.perf_counter()
    run_trial(contender, [ten_lines], stream.with_name("predictions.jsonl"), cores=1)
    return time.perf_counter() - started


def print_speed(title: str, results: Results, streams: tuple[str, ...]) -> None:
    peers = [peer for peer in (QUICK_WABBIT, ACCURATE_WABBIT, RIVER) if peer in results]

    def speed(contender: str) -> float:
        return geometric_mean(result.rate for result in results[contender])

    rows = [
        [
            contender,
            *(f"{result.rate:,.0f}" for result in results[contender]),
            *(f"{speed(contender) / speed(peer):.2f}" for peer in peers),
        ]
        for contender in results
    ]
    print_table(title, ["", *streams, *(f"× {peer}" for peer in peers)], rows)


@click.command(help=__doc__)
@click.option("--stream", "streams", multiple=True, default=STREAMS, show_default=True)
@click.option("--without", multiple=True, type=click.Choice(list(CONTENDERS)))
@click.option("--passes", default=3, show_default=True, help="River, being slow, makes one.")
def main(streams: tuple[str, ...], without: tuple[str, ...], passes: int) -> None:
    contenders = [contender for contender in CONTENDERS if contender not in without]
    threaded = [each for each in contenders if each in (DEFAULT, QUICK_WABBIT, ACCURATE_WABBIT)]
    with TemporaryDirectory() as folder:
        paths = [corpora.unpack(stream, Path(folder)) for stream in streams]
        click.echo("Compiling, where the kernels are not cached yet", err=True)
        for ours in (each for each in contenders if each.startswith(DEFAULT)):
            run_trial(ours, paths, Path(folder, "predictions.jsonl"), cores=2)
        alone = race(contenders, paths, cores=1, passes=passes)
        together = race(threaded, paths, cores=2, passes=passes)
        long = corpora.lengthened(corpora.unpack(LENGTHENED, Path(folder)), TIMES)
        on_long = race([each for each in contenders if each in ON_LONG], [long], 1, passes)
        starts = {contender: start_up(contender, paths[0]) for contender in contenders}

    print_machine()
    print_speed("Documents a second, on one core", alone, streams)
    print_speed("Documents a second, on two cores", together, streams)
    print_speed("Documents a second, on the long stream", on_long, (long.stem,))
    print_table(
        "Error in percent, memory and start-up",
        ["", *streams, "peak memory, MB", "start-up, s"],
        [
            [
                contender,
                *(f"{100 * result.error:.2f}" for result in results),
                f"{max(result.peak_megabytes for result in results):,.0f}",
                f"{starts[contender]:.1f}",
            ]
            for contender, results in alone.items()
        ],
    )


if __name__ == "__main__":
    main()
