"""`predict_one` and `learn_one` on short messages, beside River's naive Bayes."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import click
from river.feature_extraction import BagOfWords
from river.naive_bayes import MultinomialNB

from benchmarks import corpora
from benchmarks.contenders import DEFAULT, PERCEPTRON, RIVER, WORDS_ONLY
from benchmarks.tables import print_table
from benchmarks.trial import hold_to_cores
from streamclf import Classifier

Messages = list[dict[str, Any]]


def river() -> Any:
    return BagOfWords() | MultinomialNB(alpha=0.05)  # type: ignore[no-untyped-call]


MODELS: dict[str, Callable[[], Any]] = {
    DEFAULT: Classifier,
    WORDS_ONLY: partial(Classifier, encoder="none"),
    PERCEPTRON: partial(Classifier, "perceptron"),
    RIVER: river,
}


def one_pass(model: Any, messages: Messages) -> tuple[float, int]:
    """Microseconds a message, and the errors."""
    errors, started = 0, time.perf_counter()
    for message in messages:
        errors += model.predict_one(message["text"]) != message["label"]
        model.learn_one(message["text"], message["label"])
    return (time.perf_counter() - started) / len(messages) * 1e6, errors


@click.command(help=__doc__)
@click.option("--passes", default=3, show_default=True)
def main(passes: int) -> None:
    hold_to_cores(1)
    with TemporaryDirectory() as folder:
        messages = corpora.read(corpora.unpack("sms-spam", Path(folder)))
    _, *rounds = [
        {name: one_pass(model(), messages) for name, model in MODELS.items()}
        for _ in range(passes + 1)
    ]
    costs = {name: median(each[name][0] for each in rounds) for name in MODELS}
    rows = [
        [name, f"{cost:.0f}", f"{costs[RIVER] / cost:.2f}", str(rounds[0][name][1])]
        for name, cost in costs.items()
    ]
    print_table("One message at a time", ["", "µs a message", "× River", "errors"], rows)


if __name__ == "__main__":
    main()
