"""streamclf beside Vowpal Wabbit, scikit-learn and River: error, speed, memory and start-up."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click

from benchmarks import corpora
from benchmarks.contenders import (
    ACCURATE_WABBIT,
    CONTENDERS,
    DEFAULT,
    PERCEPTRON,
    QUICK_WABBIT,
    RIVER,
    SLOW,
)
from benchmarks.picture import draw, picture_option
from benchmarks.tables import print_machine, print_table
from benchmarks.trial import Pass, trial

STREAMS = ("reuters-single", "20news", "spamassassin")
LENGTHENED, TIMES = "20news", 4
ON_LONG = DEFAULT, PERCEPTRON, QUICK_WABBIT
THREADED = DEFAULT, QUICK_WABBIT, ACCURATE_WABBIT
WARM_UP_LINES = 500


@dataclass(frozen=True)
class Result:
    error: float
    rate: float
    """Documents a second."""
    peak_megabytes: float


class Entrant(NamedTuple):
    contender: str
    cores: int = 1


Results = dict[Entrant, list[Result]]
"""Each entrant's result on each stream."""


def race(entrants: list[Entrant], streams: list[Path], passes: int) -> Results:
    on_each = [race_on(stream, entrants, passes) for stream in streams]
    return {entrant: [results[entrant] for results in on_each] for entrant in entrants}


def race_on(stream: Path, entrants: list[Entrant], passes: int) -> dict[Entrant, Result]:
    """They take turns, so that a machine that slows down for a while weighs on all alike."""
    outputs = {each: stream.with_name(f"answers-{at}.jsonl") for at, each in enumerate(entrants)}
    made: dict[Entrant, list[Pass]] = {each: [] for each in entrants}
    with ExitStack() as stack:
        trials = {
            each: stack.enter_context(trial(each.contender, outputs[each], each.cores))
            for each in entrants
        }
        for make_pass in trials.values():
            make_pass(corpora.head(stream, WARM_UP_LINES))
        for number in range(1, passes + 1):
            click.echo(f"{stream.stem}, pass {number}", err=True)
            for entrant, make_pass in trials.items():
                if entrant.contender not in SLOW or number == passes:
                    made[entrant].append(make_pass(stream))
    documents = len(corpora.labels_in(stream))
    return {
        entrant: Result(
            corpora.error_rate(stream, outputs[entrant]),
            documents / median(each.seconds for each in its),
            its[0].peak_megabytes,
        )
        for entrant, its in made.items()
    }


def run_once(contender: str, streams: list[Path], cores: int) -> float:
    """The seconds from starting a process to its exit."""
    started = time.perf_counter()
    with trial(contender, streams[0].with_name("answers.jsonl"), cores) as make_pass:
        for stream in streams:
            make_pass(stream)
    return time.perf_counter() - started


def on_cores(results: Results, cores: int) -> dict[str, list[Result]]:
    return {each.contender: its for each, its in results.items() if each.cores == cores}


def print_speed(title: str, results: dict[str, list[Result]], streams: tuple[str, ...]) -> None:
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
@click.option("--passes", default=5, show_default=True, help="The slowest two make one.")
@picture_option
def main(
    streams: tuple[str, ...], without: tuple[str, ...], passes: int, picture: Path | None
) -> None:
    contenders = [contender for contender in CONTENDERS if contender not in without]
    entrants = [
        Entrant(each, cores)
        for each in contenders
        for cores in ((1, 2) if each in THREADED else (1,))
    ]
    with TemporaryDirectory() as folder:
        paths = [corpora.unpack(stream, Path(folder)) for stream in streams]
        click.echo("Compiling, where the kernels are not cached yet", err=True)
        for ours in (each for each in contenders if each.startswith(DEFAULT)):
            run_once(ours, paths, cores=2)
        results = race(entrants, paths, passes)
        long = corpora.lengthened(corpora.unpack(LENGTHENED, Path(folder)), TIMES)
        on_long = race([Entrant(each) for each in contenders if each in ON_LONG], [long], passes)
        starts = {each: run_once(each, [corpora.head(paths[0], 10)], 1) for each in contenders}

    alone = on_cores(results, 1)
    print_machine()
    print_speed("Documents a second, on one core", alone, streams)
    print_speed("Documents a second, on two cores", on_cores(results, 2), streams)
    print_speed("Documents a second, on the long stream", on_cores(on_long, 1), (long.stem,))
    print_table(
        "Error in percent, memory and start-up",
        ["", *streams, "peak memory, MB", "start-up, s"],
        [
            [
                contender,
                *(f"{100 * result.error:.2f}" for result in its),
                f"{max(result.peak_megabytes for result in its):,.0f}",
                f"{starts[contender]:.1f}",
            ]
            for contender, its in alone.items()
        ],
    )
    if picture:
        panels = {
            stream: {name: (1e6 / its[at].rate, 100 * its[at].error) for name, its in alone.items()}
            for at, stream in enumerate(streams)
        }
        draw(panels, picture)


if __name__ == "__main__":
    main()
