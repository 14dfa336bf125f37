"""What a document costs through each command, input format, HTTP route and Python call."""

import asyncio
import csv
import mailbox
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import msgspec

from benchmarks import corpora
from benchmarks.contenders import command
from benchmarks.http_api import Client, Message, serving
from benchmarks.tables import print_table
from benchmarks.trial import hold_to_cores, in_turns
from streamclf import Classifier

_TAUGHT, _AT_ONCE, _ONE_BY_ONE = 3000, 1000, 500
PREDICT, REPLAY = "`predict`", "`replay`"

Job = tuple[str, str, int, Callable[[], object]]
"""A name, the name of the job to compare with, the number of documents, and the work."""


def in_each_format(messages: Sequence[Message], folder: Path) -> dict[str, Path]:
    """The same documents in each format but JSON Lines."""
    import fastavro
    import openpyxl
    import pyarrow.parquet

    suffixes = {"JSON": "json", "CSV": "csv", "Parquet": "parquet", "Avro": "avro"}
    suffixes |= {"Excel": "xlsx", "mbox": "mbox", "a folder of texts": "texts"}
    paths = {name: folder / f"documents.{suffix}" for name, suffix in suffixes.items()}
    rows = [list(messages[0]), *(list(each.values()) for each in messages)]
    paths["JSON"].write_bytes(msgspec.json.encode(messages))
    with paths["CSV"].open("w", newline="") as text:
        csv.writer(text).writerows(rows)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(messages), paths["Parquet"])
    with paths["Avro"].open("wb") as file:
        fields = [{"name": name, "type": "string"} for name in messages[0]]
        fastavro.writer(file, {"type": "record", "name": "Document", "fields": fields}, messages)
    book, box = openpyxl.Workbook(), mailbox.mbox(paths["mbox"])
    for row in rows:
        book.worksheets[0].append(["".join(filter(str.isprintable, cell)) for cell in row])
    book.save(paths["Excel"])
    paths["a folder of texts"].mkdir()
    for each in messages:
        box.add(f"From: a@example.com\nMessage-ID: <{each['id']}>\n\n{each['text']}\n".encode())
        (paths["a folder of texts"] / f"{each['id']}.txt").write_text(each["text"])
    box.close()
    return paths


def commands(examples: Sequence[Message], state: Path, folder: Path) -> Iterator[Job]:
    size, bare = len(examples), [{"id": each["id"], "text": each["text"]} for each in examples]
    asked = corpora.write(folder / "asked.jsonl", bare)
    taught = corpora.write(folder / "taught.jsonl", examples)
    kept, waiting, new = folder / "kept", folder / "waiting", (folder / f"s{n}" for n in count())
    command("replay", taught, "--state", kept, "--no-check-labels")
    command("replay", asked, "--state", shutil.copytree(state, waiting))
    predict = partial(command, "predict", "--state", state)
    replay = partial(
        command, "replay", taught, "--predictions", folder / "out", "--no-check-labels"
    )

    yield PREDICT, PREDICT, size, partial(predict, asked)
    for name, path in in_each_format(bare, folder).items():
        yield f"`predict`, {name}", PREDICT, size, partial(predict, path)
    yield "`predict --explain`", PREDICT, size, partial(predict, asked, "--explain")
    evaluate = partial(command, "evaluate", taught, "--state", state, "--no-check-labels")
    yield "`evaluate`", PREDICT, size, evaluate
    yield "`discover`", PREDICT, size, partial(command, "discover", asked)
    yield (
        "`labels suggest`",
        PREDICT,
        size,
        partial(command, "labels", "suggest", "--state", waiting),
    )
    yield "`labels export`", PREDICT, size, partial(command, "labels", "export", "--state", kept)
    yield REPLAY, REPLAY, size, replay
    yield "`replay --state`", REPLAY, size, lambda: replay("--state", next(new))
    yield "`replay --report`", REPLAY, size, partial(replay, "--report", folder / "report.html")
    yield "`rebuild`", REPLAY, size, partial(command, "rebuild", "--state", kept)


def calls(examples: Sequence[Message], state: Path) -> Iterator[Job]:
    model = Classifier.load(state)
    texts, labels = ([each[field] for each in examples] for field in ("text", "label"))
    few = texts[:_ONE_BY_ONE]

    def one_by_one(call: Callable[[str], object]) -> None:
        for text in few:
            call(text)

    def learn_many() -> None:
        (new := Classifier()).learn_many(texts, labels)
        new.predict_one("")  # Examples may wait for the next question.

    def predict_and_learn() -> None:
        new = Classifier()
        for text, label in zip(few, labels, strict=False):
            new.predict_one(text)
            new.learn_one(text, label)

    for name in "predict_many", "predict_proba_many", "answer_many", "explain_many":
        yield f"`{name}`", PREDICT, len(texts), partial(getattr(model, name), texts)
    for name in "predict_one", "explain_one":
        yield f"`{name}`", PREDICT, len(few), partial(one_by_one, getattr(model, name))
    yield "`learn_many`", REPLAY, len(texts), learn_many
    yield "`predict_one` and `learn_one`", REPLAY, len(few), predict_and_learn


def routes(examples: Sequence[Message], port: int, runner: asyncio.Runner) -> Iterator[Job]:
    client, turns, few = Client(port), count(), examples[:_ONE_BY_ONE]

    def post(messages: Sequence[Message], at_once: int, *parts: tuple[str, str]) -> None:
        """Each part is a route, and the field that is sent to it under a new id."""
        turn = next(turns)
        for start in range(0, len(messages), at_once):
            for route, field in parts:
                some = messages[start : start + at_once]
                body = [{"id": f"{turn}-{each['id']}", field: each[field]} for each in some]
                runner.run(client.post(route, msgspec.json.encode(body)))

    asking, sending, labelling = ("/predict", "text"), ("/documents", "text"), ("/labels", "label")
    for how, messages, at_once in ("in lists", examples, _AT_ONCE), ("one a request", few, 1):
        for baseline, *parts in (PREDICT, asking), (PREDICT, sending), (REPLAY, sending, labelling):
            name = " and ".join(f"`{route}`" for route, _ in parts)
            yield (
                f"{name}, {how}",
                baseline,
                len(messages),
                partial(post, messages, at_once, *parts),
            )


def costs(stream: str, size: int, passes: int) -> dict[str, list[str]]:
    """By job, the microseconds a document, and their ratio to those of the job to compare with."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        messages, state = corpora.read(corpora.unpack(stream, folder)), folder / "state"
        taught = min(_TAUGHT, len(messages) // 2)
        command(
            "replay", corpora.write(folder / "first.jsonl", messages[:taught]), "--state", state
        )
        examples = [
            {"id": f"n{number}", "text": each["text"], "label": each["label"]}
            for number, each in enumerate(islice(cycle(messages[taught:]), size))
        ]
        port = stack.enter_context(serving(shutil.copytree(state, folder / "served")))
        jobs = [*commands(examples, state, folder), *calls(examples, state)]
        seconds = in_turns({name: work for name, _, _, work in jobs}, passes)
        # Last, since a service with waiting documents searches them for new subjects.
        served = [*routes(examples, port, stack.enter_context(asyncio.Runner()))]
        seconds |= in_turns({name: work for name, _, _, work in served}, passes)
    each = {name: 1e6 * seconds[name] / documents for name, _, documents, _ in jobs + served}
    return {
        name: [f"{each[name]:,.0f}", f"{each[name] / each[baseline]:.2f}"]
        for name, baseline, _, _ in jobs + served
    }


@click.command(help=__doc__)
@click.option("--stream", default="clinc150", show_default=True)
@click.option("--documents", "sizes", multiple=True, default=[200, 15_000], show_default=True)
@click.option("--passes", default=3, show_default=True)
def main(stream: str, sizes: Sequence[int], passes: int) -> None:
    hold_to_cores(1)
    columns = [costs(stream, size, passes) for size in sizes]
    header = [cell for size in sizes for cell in (f"{size:,} documents", "ratio")]
    rows = [[name, *(cell for its in columns for cell in its[name])] for name in columns[0]]
    print_table(f"µs a document of {stream}, on one core", ["", *header], rows)


if __name__ == "__main__":
    main()
