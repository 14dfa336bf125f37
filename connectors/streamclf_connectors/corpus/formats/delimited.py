"""CSV and TSV: finding a file's delimiter and its way of quoting."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice, product

from streamclf_connectors.corpus.batching import Chunk
from streamclf_connectors.corpus.context import SAMPLE_SIZE, ReadContext
from streamclf_connectors.corpus.file import File
from streamclf_connectors.corpus.formats.delimited_rows import Dialect, Quotes, RowParser
from streamclf_connectors.corpus.formats.tables import Row, read_table
from streamclf_connectors.corpus.schema.columns import is_usual
from streamclf_connectors.corpus.schema.header import ROWS_ABOVE_HEADER, usual_width

_DELIMITERS = "\t,;|"
_BLOCK_OF_LINES = re.compile(r"(?s:.{1,65536}).*\n?")
"""A block is parsed whole, so the file's head is cut into blocks of which the sample needs few."""
_WELL_QUOTED = re.compile(r'[^"]*| *"(?>(?:[^"]++|"")*)" *')


def read_delimited(file: File, context: ReadContext) -> Iterator[Chunk]:
    lines = [line[0] for line in islice(re.finditer(r".*\n|.+", file.sample), SAMPLE_SIZE)]
    delimiter = context.settings.delimiter_character or _find_delimiter(lines)
    dialect = _find_quoting(lines, delimiter)
    width = _width_and_share(lines, dialect)[0]
    quotes = _quotes_in(lines, width) if dialect == _dialects("\t")[0] else "special"

    def rows(blocks: Iterable[str]) -> Iterator[Row]:
        return RowParser(blocks, dialect, width, quotes, context.limit).rows()

    first_blocks = (each[0] for each in _BLOCK_OF_LINES.finditer(file.sample))
    sample = list(islice(rows(first_blocks), SAMPLE_SIZE))
    read = file.lines if context.live else file.text_blocks
    return read_table(file, context, sample, rows(read(context.limit)))


def _dialects(delimiter: str) -> list[Dialect]:
    """Return the dialects to try, the usual first: double or single quotes, doubled or escaped."""
    plain = {"delimiter": delimiter, "skipinitialspace": delimiter != " "}
    ways = product([None, "\\"], "\"'")
    return [plain | {"escapechar": e, "quotechar": q} for e, q in ways if delimiter not in (e, q)]


def _find_quoting(lines: list[str], delimiter: str) -> Dialect:
    """The dialect under which the most cells are quoted from their start to their end."""
    text, edge = "".join(lines), re.escape(delimiter) + r"\n"

    def quoted_cells(dialect: Dialect) -> int:
        quote = dialect["quotechar"]
        inner = rf"[^{quote}\\]++|\\." if dialect["escapechar"] else f"[^{quote}]++"
        cell = rf"(?<![^{edge}]) ?{quote}(?>(?:{inner}|{quote}{quote})*){quote}(?![^{edge}])"
        return len(re.findall(cell, text))

    usual, *others = _dialects(delimiter)
    possible = [each for each in others if (each["escapechar"] or each["quotechar"]) in text]
    best = max(usual, *possible, key=quoted_cells) if possible else usual
    if best is usual:
        return usual
    # A few texts may be in single quotes of their own, so the rows must gain by the change.
    gain = _width_and_share(lines, best)[1] - _width_and_share(lines, usual)[1]
    many = best["escapechar"] or 2 * quoted_cells(best) > text.count("\n")
    return best if gain > 0 or (gain == 0 and many) else usual


def _find_delimiter(lines: list[str]) -> str:
    """Return the delimiter that sets a usual column name apart, or gives most rows one width."""

    @cache
    def merit(delimiter: str) -> tuple[bool, float]:
        width, share = _width_and_share(lines, _dialects(delimiter)[0])
        named = any(
            len(cells := line.split(delimiter)) > 1
            and any(is_usual(cell, "text") for cell in cells)
            and (width == len(cells) or any(is_usual(cell, "label") for cell in cells))
            for line in lines[:ROWS_ABOVE_HEADER]
        )
        return named, share if width > 1 else 0

    text = "".join(lines)
    best = max((each for each in _DELIMITERS if each in text), key=merit, default=",")
    named, share = merit(best)
    if not named and lines and is_usual(lines[0], "text"):
        return "\t"  # One column, so its commas and semicolons are only punctuation.
    return best if named or share else ","


def _width_and_share(lines: list[str], dialect: Dialect) -> tuple[int, float]:
    """How many cells most rows have, and the share of the rows that have that many."""
    rows = csv.reader(lines, **dialect)
    widths = [len(row) for row in rows if any(map(str.strip, row))]
    return (width := usual_width(widths) or 1), widths.count(width) / max(len(widths), 1)


def _quotes_in(lines: list[str], width: int) -> Quotes:
    """Whether tabbed cells are quoted, as by spreadsheets. In most corpora a quote is text."""
    rows = [line.rstrip("\n").split("\t") for line in lines if '"' in line]
    if any(len(row) != width for row in rows):
        return "special"
    well_quoted = all(_WELL_QUOTED.fullmatch(cell) for row in rows for cell in row)
    return "in doubt" if well_quoted else "plain"
