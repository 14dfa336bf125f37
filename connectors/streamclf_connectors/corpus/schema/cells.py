"""Parsers for a table's cells, which are all text where JSON has numbers and null."""

import re
import unicodedata
from collections.abc import Callable, Container, Sequence

from streamclf.messages import MessageSettings

# How databases, data frames and spreadsheets write a value that is not there.
_MISSING = {"", "NULL", "null", r"\N", "NaN", "nan", "<NA>", "#N/A", "#REF!", "#VALUE!", "#DIV/0!"}
_WHOLE_NUMBER = re.compile(r"-?\d+(\.0)?")
_POINT_NUMBER = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d+)?")
_COMMA_NUMBER = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?")


def cell_readers(
    fields: MessageSettings, sample: Callable[[str], Sequence[str]]
) -> dict[str, Callable[[str], str | None]]:
    """A parser for each column that is used, fitted to a sample of its cells."""
    others = filter(None, (*fields.metadata_fields, fields.owner_field))
    return {
        **{name: _name_reader(sample(name), _MISSING) for name in others},
        **dict.fromkeys(fields.text_fields, str.strip),
        **{name: _feature_reader(sample(name)) for name in fields.feature_fields},
        **{name: _name_reader(sample(name), ()) for name in fields.id_fields},
        **{name: _name_reader(sample(name), _MISSING) for name in fields.label_fields},
    }


def _name_reader(sample: Sequence[str], missing: Container[str]) -> Callable[[str], str | None]:
    """Return a parser for ids and labels, which reads a data frame's 7.0 as 7."""
    whole = sample and all(_WHOLE_NUMBER.fullmatch(cell) or cell in _MISSING for cell in sample)
    point = ".0" if whole else ""
    return lambda cell: None if (name := cell.strip().removesuffix(point)) in missing else name


def _feature_reader(sample: Sequence[str]) -> Callable[[str], str | None]:
    """Return a parser that respells 1,234.5 or 1.234,5, as the column has it, as a number."""
    plain = [_bare(cell) for cell in sample]
    number, respell = _POINT_NUMBER, str.maketrans("", "", ",' ")
    if any(_COMMA_NUMBER.fullmatch(each) and not number.fullmatch(each) for each in plain):
        number, respell = _COMMA_NUMBER, str.maketrans(",", ".", ".' ")

    def read(cell: str) -> str | None:
        cell = cell.strip()
        if number.fullmatch(digits := _bare(cell)):
            return digits.translate(respell)
        return None if cell in _MISSING else cell

    return read


def _bare(number: str) -> str:
    return unicodedata.normalize("NFKC", number).strip("$€£¥₹% ")
