"""What HTML does to the error, and what looking for it costs plain text."""

import time
from html import escape
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import click
import numpy as np
from msgspec.structs import replace

from benchmarks import corpora
from benchmarks.tables import print_table
from benchmarks.trial import hold_to_cores
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from streamclf.text.html.reader import HtmlReader

STREAMS = ("banking77", "github-issues", "20news")
BATCH = 256

MAIL = """<html><head><meta http-equiv="Content-Type" content="text/html; charset=utf-8">
<style>p {{margin: 0}} .preview {{display: none}}</style></head>
<body><div class="preview">A new message is waiting for you</div>
<div dir="ltr" style="font-family: Calibri, Helvetica, sans-serif; font-size: 11pt">
{}</div></body></html>"""


def as_mail(document: Document) -> Document:
    lines = (f"<div>{escape(line) or '<br>'}</div>" for line in document.text.splitlines())
    return replace(document, text=MAIL.format("\n".join(lines)))


def untaught(reads_html: bool) -> Model:
    model = Model(ModelSettings())
    return Model.restore(model.snapshot() | ({} if reads_html else {"html": None}))


def one_pass(documents: list[Document], reads_html: bool) -> tuple[float, float]:
    """The seconds and the error of a new model."""
    model, started = untaught(reads_html), time.process_time()
    chosen = model.process(documents).chosen
    seconds = time.process_time() - started
    return seconds, fmean(its != each.labels for its, each in zip(chosen, documents, strict=True))


def looking(documents: list[Document]) -> float:
    """The seconds of the search for HTML alone, which are fewer than two passes differ by."""
    reader, started = HtmlReader(), time.process_time()
    for start in range(0, len(documents), BATCH):
        batch = documents[start : start + BATCH]
        reader.read(batch, np.ones(len(batch), np.bool_))
    return time.process_time() - started


def measure(documents: list[Document], passes: int) -> list[str]:
    mails = list(map(as_mail, documents))
    runs = [one_pass(each, reads) for each in (documents, mails) for reads in (False, True)]
    slower = median(looking(documents) / one_pass(documents, False)[0] for _ in range(passes))
    costs = (f"{1e6 * seconds / len(documents):.0f}" for seconds, _ in runs[1::2])
    return [*(f"{error:.2%}" for _, error in runs), f"{slower:+.1%}", *costs]


@click.command(help=__doc__)
@click.option("--documents", type=int, help="Only so many of each stream.")
@click.option("--passes", default=5, show_default=True)
def main(documents: int | None, passes: int) -> None:
    hold_to_cores(1)
    rows = []
    for stream in STREAMS:
        with TemporaryDirectory() as folder:
            messages = corpora.read(corpora.unpack(stream, Path(folder)))[:documents]
        plain = [Document(each["id"], each["text"], (each["label"],)) for each in messages]
        rows.append([stream, *measure(plain, passes)])
    errors = ["plain, HTML off", "plain", "as mail, HTML off", "as mail"]
    header = ["", *errors, "plain, time", "plain, µs", "as mail, µs"]
    print_table("Error and time with HTML", header, rows)


if __name__ == "__main__":
    main()
