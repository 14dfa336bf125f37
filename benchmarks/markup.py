"""What HTML does to the error, and what looking for it costs plain text."""

import time
from html import escape
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
from msgspec.structs import replace

from benchmarks import corpora
from benchmarks.tables import print_table
from benchmarks.trial import hold_to_cores
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings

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


def one_pass(runs: list[tuple[list[Document], bool]]) -> list[tuple[float, float]]:
    """For each run of documents, read as HTML or not: microseconds a document, and the error.

    The runs take turns batch by batch, so that a change in the machine's speed hits them alike.
    """
    models = [untaught(reads_html) for _, reads_html in runs]
    count, seconds, errors = len(runs[0][0]), [0.0] * len(runs), [0] * len(runs)
    for turn, start in enumerate(range(0, count, BATCH)):
        for run in ((at + turn) % len(runs) for at in range(len(runs))):
            batch, started = runs[run][0][start : start + BATCH], time.process_time()
            answers = models[run].process(batch)
            seconds[run] += time.process_time() - started
            pairs = zip(answers.predictions(), batch, strict=True)
            errors[run] += sum((answer.label,) != document.labels for answer, document in pairs)
    return [(its / count * 1e6, wrong / count) for its, wrong in zip(seconds, errors, strict=True)]


def measure(documents: list[Document], passes: int) -> list[str]:
    mails = list(map(as_mail, documents))
    (_, as_words), (mail_cost, as_seen) = one_pass([(mails, False), (mails, True)])
    rounds = [one_pass([(documents, False), (documents, True)]) for _ in range(passes)]
    slower = median(looking[0] / blind[0] - 1 for blind, looking in rounds)
    (_, blind_error), (plain_cost, plain_error) = rounds[-1]
    errors = [f"{error:.2%}" for error in (blind_error, plain_error, as_words, as_seen)]
    return [*errors, f"{slower:+.1%}", f"{plain_cost:.0f}", f"{mail_cost:.0f}"]


@click.command(help=__doc__)
@click.option("--documents", type=int, help="Only so many of each stream.")
@click.option("--passes", default=9, show_default=True)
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
