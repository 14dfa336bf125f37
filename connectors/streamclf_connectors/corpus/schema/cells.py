"""Parsers for a table's cells, which are all text where JSON has numbers and null."""

import re
import unicodedata
from collections.abc import Callable, Sequence

# How databases, data frames and spreadsheets write a value that is not there.
_MISSING = {"", "NULL", "null", r"\N", "NaN", "nan", "<NA>", "#N/A", "#REF!", "#VALUE!", "#DIV/0!"}
_WHOLE_NUMBER = re.compile(r"-?\d+(\.0)?")
_POINT_NUMBER = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d+)?")
_COMMA_NUMBER = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?")


def id_reader(sample: Sequence[str]) -> Callable[[str], str]:
    """A data frame writes 7 as 7.0 in a column where any value is missing."""
    if sample and all(_WHOLE_NUMBER.fullmatch(cell) or cell in _MISSING for cell in sample):
        return lambda cell: cell.strip().removesuffix(".0")
    return str.strip


def label_reader(sample: Sequence[str]) -> Callable[[str], str | None]:
    read = id_reader(sample)
    return lambda cell: None if (label := read(cell)) in _MISSING else label


def feature_reader(sample: Sequence[str]) -> Callable[[str], str | None]:
    """Respells 1,234.5 or 1.234,5 as a plain number, whichever of the two the column holds."""
    plain = [_bare(cell) for cell in sample]
    commas = any(
        _COMMA_NUMBER.fullmatch(each) and not _POINT_NUMBER.fullmatch(each) for each in plain
    )
    number, marks = (
        (_COMMA_NUMBER, (",", ".", ".' ")) if commas else (_POINT_NUMBER, ("", "", ",' "))
    )
    respell = str.maketrans(*marks)

    def read(cell: str) -> str | None:
        cell = cell.strip()
        if number.fullmatch(digits := _bare(cell)):
            return digits.translate(respell)
        return None if cell in _MISSING else cell

    return read


def _bare(number: str) -> str:
    return unicodedata.normalize("NFKC", number).strip("$€£¥₹% ")
