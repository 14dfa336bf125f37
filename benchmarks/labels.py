"""Error when labels are late, few or wrong, beside Vowpal Wabbit's. Every run gives the same."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import corpora
from benchmarks.contenders import ACCURATE_WABBIT, CONTENDERS, DEFAULT
from benchmarks.tables import print_table

STREAMS = (
    "reuters-single",
    "20news",
    "spamassassin",
    "sms-spam",
    "youtube-spam",
    "crisislex-t26",
    "banking77",
    "waimai10k",
)
DELAY = 1000
SHARE = 0.1

Message = dict[str, str]


def late(documents: list[Message]) -> Iterator[Message]:
    for position, document in enumerate(documents):
        yield _unlabelled(document)
        if position >= DELAY:
            due = documents[position - DELAY]
            yield {"id": due["id"], "label": due["label"]}


def few(documents: list[Message]) -> Iterator[Message]:
    chance = random.Random(0)
    for document in documents:
        yield document if chance.random() < SHARE else _unlabelled(document)


def wrong(documents: list[Message]) -> Iterator[Message]:
    chance = random.Random(0)
    classes = sorted({document["label"] for document in documents})
    for document in documents:
        others = [name for name in classes if name != document["label"]]
        yield document | {"label": chance.choice(others)} if chance.random() < SHARE else document


def _unlabelled(document: Message) -> Message:
    return {"id": document["id"], "text": document["text"]}


CONDITIONS: dict[str, Callable[[list[Message]], Iterator[Message]]] = {
    "every label at once": iter,
    f"labels {DELAY:,} documents late": late,
    f"{SHARE:.0%} of labels": few,
    f"{SHARE:.0%} of labels wrong": wrong,
}


def errors(stream: Path, messages: list[Message]) -> str:
    """Both contenders read the same changed stream, and are judged on the true labels."""
    changed, predictions = stream.with_name("changed.jsonl"), stream.with_name("predictions.jsonl")
    corpora.write(changed, messages)
    # Before the first label nobody can know anything, and a guess would only be luck.
    blind = next(position for position, message in enumerate(messages) if "label" in message)
    rates = []
    for contender in (DEFAULT, ACCURATE_WABBIT):
        CONTENDERS[contender](changed, predictions)
        rates.append(f"{100 * corpora.error_rate(stream, predictions, skip=blind):.2f}")
    return " / ".join(rates)


@click.command(help=__doc__)
@click.option("--stream", "streams", multiple=True, default=STREAMS, show_default=True)
def main(streams: tuple[str, ...]) -> None:
    rows = []
    with TemporaryDirectory() as folder:
        for name in streams:
            click.echo(name, err=True)
            stream = corpora.unpack(name, Path(folder))
            documents = corpora.read(stream)
            changed = (list(change(documents)) for change in CONDITIONS.values())
            rows.append([name, *(errors(stream, messages) for messages in changed)])
    print_table("Error in percent: streamclf / Vowpal Wabbit", ["", *CONDITIONS], rows)


if __name__ == "__main__":
    main()
