"""Parses CSV and TSV into rows, and keeps one bad quote from spoiling other rows."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import Any, Literal

from streamclf.messages import UnreadableError, too_large
from streamclf_connectors.corpus.file import UNDECODED, wrong_encoding
from streamclf_connectors.corpus.formats.escapes import ESCAPE, unescaped
from streamclf_connectors.corpus.formats.tables import Row

Dialect = dict[str, Any]
Quotes = Literal["special", "plain", "in doubt"]

_MAX_LINES_RETRIED = 20
_WIDEST_PATTERN = 100

# The module's limit is for the whole process, and far below ours, which is checked here.
csv.field_size_limit(2**31 - 1)


class RowParser:
    """Parses blocks of lines. After a broken quote, parsing resumes at the row's second line.

    The csv module takes a step for each character, and Python one for each line, so runs of regular
    rows are matched by a pattern instead.
    """

    def __init__(
        self, blocks: Iterable[str], dialect: Dialect, width: int, quotes: Quotes, limit: int
    ) -> None:
        self._width, self._quotes, self._limit = width, quotes, limit
        self._dialect, self._delimiter = dialect, dialect["delimiter"]
        self._regular = _regular_row(dialect, width, quotes) if width <= _WIDEST_PATTERN else None
        self._block, self._at = "", 0
        self._lines = self._lines_of(blocks)
        self._taken: list[str] = []
        self._put_back: deque[str] = deque()
        self._number = 1
        """The line at which the next row starts."""

    def _lines_of(self, blocks: Iterable[str]) -> Iterator[str]:
        """Yield the lines that `_regular_rows` has not taken meanwhile."""
        for block in blocks:
            self._block, self._at = block, 0
            while (start := self._at) < len(block):
                self._at = block.find("\n", start) + 1 or len(block)
                yield block[start : self._at]

    def _regular_rows(self) -> Iterable[Row]:
        """Take the rows of the present block up to its first irregular row."""
        if self._put_back or not self._regular or len(self._block) > self._limit:
            return ()
        found = self._regular.findall(self._block, self._at)
        if not (found := found if found and found[-1][0] else found[:-1]):
            return ()
        texts, *columns = zip(*found, strict=True)
        try:
            raws = list(map(str.encode, texts))
        except UnicodeEncodeError:
            self._regular = None  # Bytes that are not in the file's encoding.
            return ()
        # Most cells hold no quote, and `in` finds that out much sooner than `replace` does.
        unquoted = (
            [cell.replace('""', '"') if '"' in cell else cell for cell in each] for each in columns
        )
        *numbers, self._number = accumulate(
            (text.count("\n") + 1 for text in texts), initial=self._number
        )
        self._at += sum(map(len, texts)) + len(texts)
        return zip(numbers, map(list, zip(*unquoted, strict=True)), raws, strict=True)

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
        reader = self._reader()
        while True:
            yield from self._regular_rows()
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
            yield self._number, cells, text.encode("utf-8", "surrogateescape")
            self._number += len(self._taken)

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


def _regular_row(dialect: Dialect, width: int, quotes: Quotes) -> re.Pattern[str]:
    """A pattern with a group for a regular row and for each cell. Else it takes all the rest.

    A regular row has the table's width, and no quote but double ones around a whole cell.
    """
    delimiter = re.escape(dialect["delimiter"])
    others = re.escape(dialect["quotechar"] + (dialect["escapechar"] or ""))
    bare = rf'[^"{others}{delimiter}\n]*+'
    if quotes == "special" and others == '"':
        cell = rf'"?+((?>(?<=")[^"]*+(?:""[^"]*+)*|{bare}(?!")))"?+'
    else:
        cell = f"({bare})"
    cell = " *+" * dialect["skipinitialspace"] + cell
    return re.compile(rf"(?!\n)({delimiter.join([cell] * width)})\n|(?s:.+)")


def _spelled_out(escape: re.Match[str]) -> str:
    """Return the characters that an escape means, since the csv module only drops backslashes."""
    return "".join(f"\\{character}" for character in unescaped(escape))


def _bad_quote() -> UnreadableError:
    return UnreadableError("bad_row", "A quote is not closed, or one in a cell is not doubled.")
