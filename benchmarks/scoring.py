"""Scoring with a saved model, beside Vowpal Wabbit, fastText and a linear SVM: error and speed."""

import pickle
import random
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import corpora
from benchmarks.contenders import (
    ACCURATE_WABBIT,
    DEFAULT,
    PERCEPTRON,
    QUICK_WABBIT,
    WORDS_ONLY,
    Contender,
    command,
    linear_svm,
    messages_in,
    words_by_pattern,
    words_by_table,
    write_answers,
)
from benchmarks.picture import draw, picture_option
from benchmarks.tables import print_table
from benchmarks.trial import hold_to_cores, in_turns

STREAMS = ("20news", "clinc150")
_SCORED = 40_000
_FAST_TEXT_EPOCHS = 25


def streamclf(examples: Path, model: Path, flags: tuple[str, ...] = ()) -> Contender:
    command("replay", examples, "--state", model, *flags)
    return lambda asked, answers: command("predict", asked, "--state", model, output=answers)


def vowpal_wabbit(
    examples: Path, model: Path, words: Callable[[str], bytes], bits: int
) -> Contender:
    from vowpalwabbit import Workspace

    lines, numbers = model.with_suffix(".lines"), model.with_suffix(".numbers")

    def run(*settings: object) -> None:
        Workspace(arg_list=[*map(str, settings), "-d", str(lines), "--quiet"]).finish()

    def score(asked: Path, answers: Path) -> None:
        ids = _write_lines(asked, lines, lambda each: b"| %b\n" % words(each["text"]))
        run("-i", model, "-t", "-p", numbers)
        labels = (classes[int(number) - 1] for number in numbers.read_bytes().split())
        write_answers(answers, zip(ids, labels, strict=True))

    classes = _classes(examples)
    _write_lines(
        examples, lines, lambda e: b"%d | %b\n" % (classes.index(e["label"]) + 1, words(e["text"]))
    )
    run("--oaa", len(classes), "-b", bits, "-f", model)
    return score


def fast_text(examples: Path, model: Path) -> Contender:
    if not shutil.which("fasttext"):
        raise click.ClickException("This needs the program fasttext, which Debian packages.")
    lines, classes = model.with_suffix(".lines"), _classes(examples)

    def run(*arguments: object) -> bytes:
        return subprocess.check_output(["fasttext", *map(str, arguments)])

    def score(asked: Path, answers: Path) -> None:
        ids = _write_lines(asked, lines, lambda each: words_by_table(each["text"]) + b"\n")
        named = run("predict", f"{model}.bin", lines).split()
        labels = (classes[int(each.removeprefix(b"__label__"))] for each in named)
        write_answers(answers, zip(ids, labels, strict=True))

    _write_lines(
        examples,
        lines,
        lambda e: b"__label__%d %b\n" % (classes.index(e["label"]), words_by_table(e["text"])),
    )
    settings = "-epoch", _FAST_TEXT_EPOCHS, "-lr", 1, "-thread", 1, "-verbose", 0
    run("supervised", "-input", lines, "-output", model, *settings)
    return score


def svm(examples: Path, model: Path) -> Contender:
    def score(asked: Path, answers: Path) -> None:
        messages = corpora.read(asked)
        labels = pickle.loads(model.read_bytes()).predict([each["text"] for each in messages])
        write_answers(answers, zip((e["id"] for e in messages), labels.tolist(), strict=True))

    model.write_bytes(pickle.dumps(linear_svm(corpora.read(examples))))
    return score


TEACHERS: dict[str, Callable[[Path, Path], Contender]] = {
    DEFAULT: streamclf,
    WORDS_ONLY: partial(streamclf, flags=("--encoder", "none")),
    PERCEPTRON: partial(streamclf, flags=("--learner", "perceptron")),
    QUICK_WABBIT: partial(vowpal_wabbit, words=words_by_table, bits=18),
    ACCURATE_WABBIT: partial(vowpal_wabbit, words=words_by_pattern, bits=24),
    "fastText": fast_text,
    "linear SVM": svm,
}
"""Each learns a file of examples, saves its model, and returns a program that loads it to score."""


def _classes(examples: Path) -> list[str]:
    return sorted({each["label"] for each in messages_in(examples)})


def _write_lines(source: Path, target: Path, line: Callable[[dict[str, str]], bytes]) -> list[str]:
    """Write each message in a peer's format, and return the ids."""
    ids = []
    with target.open("wb") as file:
        for message in messages_in(source):
            ids.append(message["id"])
            file.write(line(message))
    return ids


def race(stream: str, folder: Path, passes: int) -> dict[str, tuple[float, float]]:
    """By contender, the microseconds a document and the error in percent."""
    messages = corpora.read(corpora.unpack(stream, folder))
    random.Random(0).shuffle(messages)
    half = len(messages) // 2
    tests = list(enumerate(islice(cycle(messages[half:]), _SCORED)))
    examples = corpora.write(folder / "examples.jsonl", messages[:half])
    truth = corpora.write(folder / "truth.jsonl", [e | {"id": str(n)} for n, e in tests])
    asked = corpora.write(
        folder / "asked.jsonl", [{"id": str(n), "text": e["text"]} for n, e in tests]
    )
    answers = {name: folder / f"answers-{at}" for at, name in enumerate(TEACHERS)}
    scorings = {
        name: partial(teach(examples, folder / f"model-{at}"), asked, answers[name])
        for at, (name, teach) in enumerate(TEACHERS.items())
    }
    return {
        name: (1e6 * seconds / _SCORED, 100 * corpora.error_rate(truth, answers[name]))
        for name, seconds in in_turns(scorings, passes).items()
    }


@click.command(help=__doc__)
@click.option("--stream", "streams", multiple=True, default=STREAMS, show_default=True)
@click.option("--passes", default=3, show_default=True)
@picture_option
def main(streams: tuple[str, ...], passes: int, picture: Path | None) -> None:
    hold_to_cores(1)
    panels = {}
    for stream in streams:
        with TemporaryDirectory() as folder:
            panels[stream] = race(stream, Path(folder), passes)

    def cells(name: str, results: dict[str, tuple[float, float]]) -> list[str]:
        time, error = results[name]
        return [f"{error:.1f}", f"{time:.0f}", f"{results[QUICK_WABBIT][0] / time:.2f}"]

    header = [cell for each in streams for cell in (f"{each}: error", "µs", "× Vowpal Wabbit")]
    rows = [[name, *(c for its in panels.values() for c in cells(name, its))] for name in TEACHERS]
    print_table("Scoring, on one core", ["", *header], rows)
    if picture:
        draw(panels, picture)


if __name__ == "__main__":
    main()
