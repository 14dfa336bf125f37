"""ARFF, the tables of Weka and MOA.

No library fits: SciPy's reads no strings, and liac-arff no dates, and both stop at a bad row.
"""

import re
from collections.abc import Iterator
from itertools import chain

from streamclf.messages import UnreadableError, too_large
from streamclf_connectors.corpus.batching import Chunk
from streamclf_connectors.corpus.context import ReadContext, sampled
from streamclf_connectors.corpus.file import UNDECODED, File, FileError, wrong_encoding
from streamclf_connectors.corpus.formats.escapes import ESCAPE, unescaped
from streamclf_connectors.corpus.formats.tables import Declared, Row, read_table
from streamclf_connectors.corpus.schema.columns import check_width

START = re.compile(r"(?>(?:\s++|%.*+)*)@relation\s", re.IGNORECASE)

_QUOTED = r"""'(?>(?:[^'\\]++|\\.)*)'|"(?>(?:[^"\\]++|\\.)*)\""""
_VALUE = rf"""{_QUOTED}|[^\s,{{}}%'"][^,\t{{}}%]*+"""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{\s*({_VALUE})?|(\w+))", re.I)
_ROW = re.compile(rf"((?>(?:(?:{_VALUE})[\s,]*+)+))(?:\{{[\d. ]*+\}}\s*+)?(?:%.*)?")
"""A weight in braces and a comment may follow the values."""
_SPARSE_CELL = re.compile(rf"(\d{{1,9}})\s++({_VALUE})[\s,]*+")
_SPARSE_ROW = re.compile(rf"\{{\s*+((?>(?:\d{{1,9}}\s++(?:{_VALUE})[\s,]*+)*))\}}.*")


def read_arff(file: File, context: ReadContext) -> Iterator[Chunk]:
    stripped = enumerate(map(str.strip, file.lines(context.limit)), 1)
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    declared, omitted = _header(lines)
    if not (declared.texts or context.messages.text_fields):
        raise FileError(
            "It is ARFF with no string attribute, so it holds no text. "
            "Give the file from before a filter such as StringToWordVector."
        )
    sample, rest = sampled(_rows(lines, omitted, context.limit), lambda row: len(row[2]))
    return read_table(file, context, sample, chain(sample, rest), declared)


def _header(lines: Iterator[tuple[int, str]]) -> tuple[Declared, list[str]]:
    """Return the attributes, and each attribute's default value in a sparse row."""
    names, strings, nominals, omitted = (list[str]() for _ in range(4))
    for number, line in lines:
        if line.lower().startswith("@data"):
            return Declared(names, strings, nominals[-1:]), omitted  # Weka's class comes last.
        if line.lower().startswith("@relation"):
            continue
        attribute = _ATTRIBUTE.match(line)
        if not attribute or (kind := (attribute[3] or "").lower()) == "relational":
            raise FileError(f"Line {number} is no plain @attribute of ARFF: {line[:60]!r}.")
        names.append(name := _cell(attribute[1]))
        check_width(len(names))
        strings += [name] * (kind == "string")
        nominals += [name] * (not kind)
        omitted.append("" if kind == "string" else _cell(attribute[2] or "0"))
    raise FileError("It is ARFF with no @data line.")


def _rows(lines: Iterator[tuple[int, str]], omitted: list[str], limit: int) -> Iterator[Row]:
    for number, line in lines:
        cells = too_large(limit) if len(line) > limit else _cells(line, omitted)
        if not line.isascii() and UNDECODED.search(line):
            cells = wrong_encoding()
        yield number, cells, line.encode("utf-8", "surrogateescape")


def _cells(line: str, omitted: list[str]) -> list[str] | UnreadableError:
    if row := _ROW.fullmatch(line):
        return list(map(_cell, re.findall(_VALUE, row[1])))
    if row := _SPARSE_ROW.fullmatch(line):
        given = {int(at): _cell(value) for at, value in _SPARSE_CELL.findall(row[1])}
        if max(given, default=0) < len(omitted):
            return [given.get(at, value) for at, value in enumerate(omitted)]
    return UnreadableError("bad_row", "A quote or a brace is not closed, or an index is too high.")


def _cell(value: str) -> str:
    if value[0] in "'\"":
        return ESCAPE.sub(unescaped, value[1:-1])
    return "" if value.strip() == "?" else value.strip()
