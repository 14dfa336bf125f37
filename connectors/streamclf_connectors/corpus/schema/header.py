"""Finds where a table starts, after any title, and what the columns are called."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import multimode

from streamclf_connectors.corpus.schema.columns import LONGEST_NAME, USUAL_NAMES, is_usual, name_key

ROWS_ABOVE_HEADER = 30

_NAME = re.compile(r"[^\W\d][\w./()#:-]*( [\w./()#:-]+){0,2}(?<!\.)|#")
_WORD = re.compile(r"[^\W\d]\w{0,19}|.{0,20}\b(text|body|message)", re.IGNORECASE)


def find(
    rows: Mapping[int, list[str]], named: Collection[str], has_header: bool | None
) -> tuple[int, list[str]]:
    """The line after which the data starts, and the header's cells if there is a header."""
    sample, top = rows.values(), list(rows.items())[:ROWS_ABOVE_HEADER]
    width = usual_width(map(filled_width, sample))
    asked = {name_key(name) for name in named if not name.isdecimal()}

    def roles(cells: list[str]) -> set[str]:
        short = [cell for cell in cells if len(cell) <= LONGEST_NAME]
        found = {role for role in USUAL_NAMES for cell in short if is_usual(cell, role)}
        return found | asked.intersection(map(name_key, short))

    def names_text(cells: list[str]) -> bool:
        return not roles(cells).isdisjoint({"text", *asked})

    def could_be_header(cells: list[str]) -> bool:
        names = [cell.strip() for cell in cells if cell.strip()]
        if names == [str(number) for number in range(width)]:  # As a data frame numbers them.
            return True
        are_names = all(len(name) <= LONGEST_NAME and _NAME.fullmatch(name) for name in names)
        return are_names and (not _recurs(cells, sample) or _stands_out(cells, sample))

    def is_title(cells: list[str]) -> bool:
        filled = sum(bool(cell.strip()) for cell in cells)
        return (len(cells) < width or filled == 1 < width) and not _recurs(cells, sample)

    if width == 1:
        number, cells = top[0]
        return (number, cells) if has_header or (has_header is None and roles(cells)) else (0, [])
    first, cells = next((row for row in top if not is_title(row[1])), top[0])
    if has_header is False:
        return first - 1, []
    for number, candidate in top:
        if names_text(candidate) and (len(roles(candidate)) > 1 or could_be_header(candidate)):
            return number, candidate
    if has_header or len(roles(cells)) > 1 or asked & roles(cells) or could_be_header(cells):
        return first, cells
    return first - 1, []


def column_names(header: Sequence[str], width: int, named: Collection[str]) -> list[str]:
    """Name each column as the user does: by its header in any spelling, or by its number."""
    given = [cell.strip() for cell in header] or [""] * width
    asked = {name_key(name) or name: name for name in named if name not in given}

    def name_of(number: str, name: str) -> str:
        if name in named:
            return name
        return asked.get(name_key(name)) or asked.get(number) or name or number

    return [name_of(str(number), name) for number, name in enumerate(given, 1)]


def usual_width(widths: Iterable[int]) -> int:
    return max(multimode(widths), default=0)


def filled_width(cells: Sequence[str]) -> int:
    return max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _stands_out(cells: list[str], rows: Iterable[list[str]]) -> bool:
    """Whether a cell is a single word, above a column that has few single words."""
    others = [row for row in rows if len(row) == len(cells) and row is not cells]
    return len(others) >= 5 and any(
        _WORD.fullmatch(cell) and 10 * len(list(filter(_WORD.fullmatch, column))) < len(column)
        for cell, *column in zip(cells, *others, strict=True)
    )


def _recurs(cells: list[str], rows: Iterable[list[str]]) -> bool:
    """Whether a cell comes again in its column, as a label does and a name seldom does."""
    pairs = (pair for row in rows if row is not cells for pair in zip(cells, row, strict=False))
    return any(cell == other and cell.strip() for cell, other in pairs)
