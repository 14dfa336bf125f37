"""Excel workbooks."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import chain, islice
from typing import Any

from streamclf_connectors.corpus.batching import Chunk
from streamclf_connectors.corpus.context import SAMPLE_SIZE, ReadContext
from streamclf_connectors.corpus.file import MAX_UNPACKED_BYTES, File, FileError
from streamclf_connectors.corpus.formats.tables import Row, read_table
from streamclf_connectors.corpus.schema.columns import is_usual
from streamclf_connectors.corpus.schema.header import ROWS_ABOVE_HEADER

_Rows = Iterator[tuple[int, list[str]]]

_MAX_ROWS = 1_048_576
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})["']""")


def read_workbook(file: File, context: ReadContext) -> Iterator[Chunk]:
    sheet = _choose_sheet(_sheets(file, context), context.settings.sheet)
    context.log_once(file, f"Reading the sheet {sheet.title!r}.")
    merged = _merged_cells(sheet)
    sample = list(islice(_filled_down(_rows(sheet), merged), SAMPLE_SIZE))
    # A sheet leaves out the empty cells at the end of a row, so no row is too short or too long.
    width = max((len(cells) for _, cells in sample), default=0)

    def padded(number: int, cells: list[str]) -> Row:
        return number, (cells + [""] * width)[:width], "\t".join(cells).encode()

    rows = (padded(*row) for row in _filled_down(_rows(sheet), merged))
    return read_table(file, context, [padded(*row) for row in sample], rows)


def _sheets(file: File, context: ReadContext) -> list[Any]:
    try:
        import openpyxl
    except ImportError:
        raise FileError("Workbooks need the extra 'xlsx': pip install openpyxl.") from None
    stream = file.seekable()
    limit = min(context.settings.max_member_bytes, MAX_UNPACKED_BYTES)
    if any(part.file_size > limit for part in zipfile.ZipFile(stream).infolist()):
        raise FileError(f"It unpacks to over {limit:,} bytes. Save it as CSV.")
    warnings.filterwarnings("ignore", module="openpyxl")  # About styles, which are not read.
    try:
        return list(openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets)
    except Exception as error:  # The library has no error of its own for a bad file.
        raise _not_a_workbook(error) from None


def _choose_sheet(sheets: list[Any], wanted: str | None) -> Any:
    if wanted:
        found = [sheet for sheet in sheets if sheet.title.casefold() == wanted.casefold()]
    else:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        tops = {sheet: dict(islice(_rows(sheet), ROWS_ABOVE_HEADER)).values() for sheet in visible}
        named = [each for each in tops if any(is_usual(c, "text") for c in chain(*tops[each]))]
        found = named or [sheet for sheet in tops if tops[sheet]] or sheets[:1]
    if len(found) != 1:
        titles = ", ".join(repr(sheet.title) for sheet in sheets)
        raise FileError(f"Its sheets are {titles}. Name the one to read with --sheet.")
    return found[0]


def _rows(sheet: Any) -> _Rows:
    sheet.reset_dimensions()  # Some programs write a size that leaves rows out.
    try:
        for number, values in enumerate(islice(sheet.iter_rows(values_only=True), _MAX_ROWS), 1):
            cells = [_text(value) for value in values]
            if any(cells):
                yield number, cells
    except Exception as error:
        raise _not_a_workbook(error) from None


def _merged_cells(sheet: Any) -> dict[int, dict[int, int]]:
    """Return merged ranges' last rows, by first row and column, without loading the sheet."""
    from openpyxl.utils import column_index_from_string

    merged: dict[int, dict[int, int]] = defaultdict(dict)
    with sheet._get_source() as xml:
        block = b""
        while more := xml.read(1 << 20):
            block = block[-100:] + more
            for column, first, last in _MERGED.findall(block):
                merged[int(first)][column_index_from_string(column.decode()) - 1] = int(last)
    return merged


def _filled_down(rows: _Rows, merged: dict[int, dict[int, int]]) -> _Rows:
    above: list[tuple[int, int, str]] = []
    for number, cells in rows:
        above = [each for each in above if each[0] >= number]
        for _, column, value in above:
            cells += [""] * (column + 1 - len(cells))
            cells[column] = value
        starting = merged.get(number, {}).items()
        above += [(last, column, cells[column]) for column, last in starting if column < len(cells)]
        yield number, cells


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, date):
        return value.isoformat()
    # Excel spells the carriage return of a line break in a cell like this.
    text = "" if value is None else str(value).replace("_x000D_", "")
    return text.lower() if isinstance(value, bool) else text


def _not_a_workbook(error: Exception) -> FileError:
    return FileError(f"It is damaged, or not an xlsx workbook ({error}). Save it as xlsx or CSV.")
