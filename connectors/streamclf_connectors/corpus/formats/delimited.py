"""CSV and TSV: finding the dialect, and keeping one bad quote from spoiling other rows."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice, product
from typing import Any, Literal

from streamclf.messages import UnreadableError, too_large
from streamclf_connectors.corpus.context import SAMPLE_SIZE, Located, ReadContext
from streamclf_connectors.corpus.file import UNDECODED, File, wrong_encoding
from streamclf_connectors.corpus.formats.escapes import ESCAPE, unescaped
from streamclf_connectors.corpus.formats.tables import Row, read_table
from streamclf_connectors.corpus.schema.columns import is_usual
from streamclf_connectors.corpus.schema.header import ROWS_ABOVE_HEADER, usual_width

_Dialect = dict[str, Any]
_Quotes = Literal["special", "plain", "in doubt"]

_DELIMITERS = "\t,;|"
_MAX_LINES_RETRIED = 20
_WELL_QUOTED = re.compile(r'[^"]*| *"(?:[^"]|"")*+" *')

# The module's limit is for the whole process, and far below ours, which is checked here.
csv.field_size_limit(2**31 - 1)


def read_delimited(file: File, context: ReadContext) -> Iterator[Located]:
    lines = re.findall(r".*\n|.+", file.sample)
    delimiter = context.settings.delimiter_character or _find_delimiter(lines)
    dialect = _find_quoting(lines, delimiter)
    width = _width_and_share(lines, dialect)[0]
    quotes = _quotes_in(lines, width) if dialect == _dialects("\t")[0] else "special"

    def rows(source: Iterator[str]) -> Iterator[Row]:
        return _RowParser(source, dialect, width, quotes, context.limit).rows()

    sample = list(islice(rows(iter(lines)), SAMPLE_SIZE))
    return read_table(file, context, sample, rows(file.lines(context.limit)))


def _dialects(delimiter: str) -> list[_Dialect]:
    """Return the dialects to try, the usual first: double or single quotes, doubled or escaped."""
    plain = {"delimiter": delimiter, "skipinitialspace": delimiter != " "}
    ways = product([None, "\\"], "\"'")
    return [plain | {"escapechar": e, "quotechar": q} for e, q in ways if delimiter not in (e, q)]


def _find_quoting(lines: list[str], delimiter: str) -> _Dialect:
    """The dialect under which the most cells are quoted from their start to their end."""
    text, edge = "".join(lines[:SAMPLE_SIZE]), re.escape(delimiter) + r"\n"

    def quoted_cells(dialect: _Dialect) -> int:
        quote = dialect["quotechar"]
        inner = rf"[^{quote}\\]|\\." if dialect["escapechar"] else f"[^{quote}]"
        cell = rf"(?<![^{edge}]) ?{quote}(?:{inner}|{quote}{quote})*+{quote}(?![^{edge}])"
        return len(re.findall(cell, text))

    usual = _dialects(delimiter)[0]
    best = max(_dialects(delimiter), key=quoted_cells)
    # A few texts may be in single quotes of their own, so the rows must gain by the change.
    gain = _width_and_share(lines, best)[1] - _width_and_share(lines, usual)[1]
    many = best["escapechar"] or 2 * quoted_cells(best) > text.count("\n")
    return best if gain > 0 or (gain == 0 and many) else usual


def _find_delimiter(lines: list[str]) -> str:
    """Return the delimiter that sets a usual column name apart, or gives most rows one width."""

    def merit(delimiter: str) -> tuple[bool, float]:
        width, share = _width_and_share(lines, _dialects(delimiter)[0])
        named = any(
            len(cells := line.split(delimiter)) > 1
            and any(is_usual(cell, "text") for cell in cells)
            and (width == len(cells) or any(is_usual(cell, "label") for cell in cells))
            for line in lines[:ROWS_ABOVE_HEADER]
        )
        return named, share if width > 1 else 0

    best = max(_DELIMITERS, key=merit)
    named, share = merit(best)
    if not named and lines and is_usual(lines[0], "text"):
        return "\t"  # One column, so its commas and semicolons are only punctuation.
    return best if named or share else ","


def _width_and_share(lines: list[str], dialect: _Dialect) -> tuple[int, float]:
    """How many cells most rows have, and the share of the rows that have that many."""
    rows = csv.reader(lines[:SAMPLE_SIZE], **dialect)
    widths = [len(row) for row in rows if any(map(str.strip, row))]
    return (width := usual_width(widths) or 1), widths.count(width) / max(len(widths), 1)


def _quotes_in(lines: list[str], width: int) -> _Quotes:
    """Whether tabbed cells are quoted, as by spreadsheets. In most corpora a quote is text."""
    rows = [line.rstrip("\n").split("\t") for line in lines[:SAMPLE_SIZE] if '"' in line]
    if any(len(row) != width for row in rows):
        return "special"
    well_quoted = all(_WELL_QUOTED.fullmatch(cell) for row in rows for cell in row)
    return "in doubt" if well_quoted else "plain"


class _RowParser:
    """Parses lines into rows. After a broken quote, parsing resumes at the row's second line."""

    def __init__(
        self, lines: Iterator[str], dialect: _Dialect, width: int, quotes: _Quotes, limit: int
    ) -> None:
        self._lines, self._width, self._quotes, self._limit = lines, width, quotes, limit
        self._dialect, self._delimiter = dialect, dialect["delimiter"]
        self._taken: list[str] = []
        self._put_back: deque[str] = deque()

    def _feed(self) -> Iterator[str]:
        """Yield lines to the csv module, and keep a row's lines in case the row is broken."""
        taken, put_back, size = self._taken, self._put_back, 0
        most, has_escapes = self._limit + 2, self._dialect["escapechar"]
        again = (put_back.popleft() for _ in range(len(put_back)))
        for line in chain(again, self._lines):
            size = size + len(line) if taken else len(line)
            taken.append(line)
            if size > most:
                raise csv.Error
            yield ESCAPE.sub(_spelled_out, line) if has_escapes else line

    def _reader(self) -> Iterator[list[str]]:
        quoting: Any = csv.QUOTE_NONE if self._quotes == "plain" else csv.QUOTE_MINIMAL
        return csv.reader(self._feed(), **self._dialect, quoting=quoting, strict=True)

    def rows(self) -> Iterator[Row]:
        reader, number = self._reader(), 1
        while True:
            self._taken.clear()
            second_try = bool(self._put_back)
            cells: list[str] | UnreadableError
            try:
                cells = next(reader)
                if self._quotes == "in doubt" and self._swallowed_rows():
                    raise csv.Error
            except StopIteration:
                return
            except csv.Error:
                # To put many lines back again and again would take quadratic time.
                hopeless = second_try and len(self._taken) > _MAX_LINES_RETRIED
                cells = _bad_quote() if hopeless else self._first_line_alone()
                reader = self._reader()
            text = "".join(self._taken).rstrip("\n")
            if len(text) > self._limit:
                cells = too_large(self._limit)
            elif not text.isascii() and UNDECODED.search(text):
                cells = wrong_encoding()
            yield number, cells, text.encode("utf-8", "surrogateescape")
            number += len(self._taken)

    def _swallowed_rows(self) -> bool:
        """Whether two bare quotes have by chance made one cell out of whole rows."""
        tabs = {line.count("\t") for line in self._taken}
        return len(self._taken) > 1 and tabs == {self._width - 1} and self._width > 1

    def _first_line_alone(self) -> list[str] | UnreadableError:
        self._put_back.extendleft(reversed(self._taken[1:]))
        del self._taken[1:]
        line = self._taken[0].rstrip("\n")
        if self._delimiter != "\t" and line.count('"') % 2:
            return _bad_quote()
        cells = line.split(self._delimiter)
        if len(cells) != self._width:
            cells = next(csv.reader([line], delimiter=self._delimiter))
        elif self._delimiter != "\t":
            cells = [re.sub(r'^ *"(.*)" *$', r"\1", cell) for cell in cells]
        return cells if len(cells) == self._width else _bad_quote()


def _spelled_out(escape: re.Match[str]) -> str:
    """Return the characters that an escape means, since the csv module only drops backslashes."""
    return "".join(f"\\{character}" for character in unescaped(escape))


def _bad_quote() -> UnreadableError:
    return UnreadableError("bad_row", "A quote is not closed, or one in a cell is not doubled.")
