"""Writes the mistakes of `evaluate` as CSV or JSON Lines, in a form that reads back as input."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import IO

import msgspec

from streamclf.evaluation.mistakes import Mistake, chosen_by
from streamclf.records import Document, Labels, Prediction

_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)([\t\r]|\s*[-+=@－＋＝＠])")
"""A plain signed number, such as the class -1, is no formula."""


def write_mistakes(
    file: IO[bytes], mistakes: Iterable[Mistake], *, multi_label: bool, as_csv: bool
) -> None:
    """The likeliest mislabels come first."""
    ranked = sorted(mistakes, key=lambda each: -each.odds_against_label)
    rows = [_row(each.document, each.prediction, multi_label) for each in ranked]
    if not as_csv:
        file.write(msgspec.json.Encoder().encode_lines(rows))
        return
    label = "labels" if multi_label else "label"
    usual = ["id", "text", label, "predicted", "confidence"]
    columns = list(dict.fromkeys([*usual, *(name for row in rows for name in row)]))
    text = io.StringIO()
    table: list[Sequence[object]] = [
        columns,
        *([row.get(name) for name in columns] for row in rows),
    ]
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in table)
    file.write(text.getvalue().encode("utf-8-sig"))  # Excel reads UTF-8 only after this mark.


def _row(document: Document, prediction: Prediction, multi_label: bool) -> dict[str, object]:
    def shown(labels: Labels) -> object:
        return labels if multi_label else next(iter(labels), None)

    row: dict[str, object] = {
        "id": document.id,
        "text": document.text,
        "labels" if multi_label else "label": shown(document.labels or ()),
        "predicted": shown(chosen_by(prediction)),
        "confidence": prediction.confidence,
    }
    for name in dict.fromkeys(name for name, _ in document.fields):
        values = [value for other, value in document.fields if other == name]
        row.setdefault(name, values[0] if len(values) == 1 else tuple(values))
    return row


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(value, tuple):
        return msgspec.json.encode(value).decode()
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
