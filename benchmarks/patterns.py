"""Test error after labels that come in runs, sorted or wrong, beside peers taught the same."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import corpora, frozen
from benchmarks.contenders import ACCURATE_WABBIT, CONTENDERS, DEFAULT, linear_svm
from benchmarks.label_patterns import Split, patterns
from benchmarks.tables import print_table
from streamclf.records import Document
from streamclf.settings import STATIC

STREAMS = ("banking77", "20news", "reuters-single", "waimai10k", "sms-spam")

Answering = Callable[[list[Document], list[Document], Path], list[str | None]]
"""Given what is taught, the test and a scratch folder, the answers to the test."""


def online(contender: str) -> Answering:
    """One stream, in which the test documents follow the others with no labels."""

    def answer(taught: list[Document], test: list[Document], folder: Path) -> list[str | None]:
        stream, predictions = folder / "pattern.jsonl", folder / "predictions.jsonl"
        messages = [{"id": each.id, "text": each.text, "label": _label(each)} for each in taught]
        messages += [{"id": each.id, "text": each.text} for each in test]
        corpora.write(stream, messages)
        CONTENDERS[contender](stream, predictions)
        answers = corpora.labels_in(predictions)
        return [answers[each.id] for each in test]

    return answer


def fitted_svm(taught: list[Document], test: list[Document], folder: Path) -> list[str | None]:
    model = linear_svm([{"text": each.text, "label": _label(each)} for each in taught])
    return list(model.predict([each.text for each in test]))


def frozen_encoder(taught: list[Document], test: list[Document], folder: Path) -> list[str | None]:
    labels = list(map(_label, taught))
    return frozen.fit_and_predict(frozen.embed(STATIC, taught), labels, frozen.embed(STATIC, test))


def _label(document: Document) -> str:
    return "".join(document.labels or ())


def errors(taught: list[Document], test: list[Document], folder: Path) -> str:
    rates = []
    for answer in (online(DEFAULT), online(ACCURATE_WABBIT), fitted_svm, frozen_encoder):
        pairs = zip(answer(taught, test, folder), test, strict=True)
        rates.append(sum(given != _label(each) for given, each in pairs) / len(test))
    return " / ".join(f"{100 * rate:.1f}" for rate in rates)


@click.command(help=__doc__)
@click.option("--stream", "streams", multiple=True, default=STREAMS, show_default=True)
def main(streams: tuple[str, ...]) -> None:
    rows: dict[str, list[str]] = {}
    with TemporaryDirectory() as scratch:
        for name in streams:
            click.echo(name, err=True)
            lines = corpora.read(corpora.unpack(name, folder := Path(scratch)))
            split = Split.of([Document(it["id"], it["text"], (it["label"],)) for it in lines])
            for pattern, taught in patterns(split).items():
                rows.setdefault(pattern, [pattern]).append(errors(taught, split.test, folder))
    title = "Test error in percent: streamclf / Vowpal Wabbit / linear SVM / frozen encoder"
    print_table(title, ["", *streams], rows.values())


if __name__ == "__main__":
    main()
