import io
from datetime import datetime

import openpyxl
import pytest

from streamclf.errors import StreamclfError
from streamclf.records import Document
from tests.corpus.samples import (
    EXPECTED,
    HEADER,
    ROWS,
    gist,
    read,
    workbook,
)


def test_a_workbook_s_values_read_as_they_would_in_json(save):
    rows = [("id", *HEADER, "date"), (1.0, 42, True, datetime(1970, 1, 2)), (2, "a_x000D_\nb", 0)]
    assert read(save("a.xlsx", workbook(data=rows))) == [
        Document("1", "42", ("true",), (), 86_400),
        Document("2", "a\nb", ("0",)),
    ]


def test_one_of_several_sheets_must_be_named(save):
    path = save("a.xlsx", workbook(May=[HEADER, ROWS[0]], June=[HEADER, *ROWS]))
    with pytest.raises(StreamclfError, match=r"'May', 'June'.*--sheet"):
        read(path)
    assert gist(read(path, sheet="june")) == EXPECTED


def test_merged_cells_are_filled_down_and_empty_ones_are_not(save):
    rows = [("Tickets",), HEADER, ("One", "a"), ("Two",), ("Three",), ("Four",), ("Five", "b")]
    book, out = openpyxl.load_workbook(io.BytesIO(workbook(data=rows))), io.BytesIO()
    book["data"].merge_cells("A1:B1")
    book["data"].merge_cells("B3:B5")
    book.save(out)
    found = read(save("a.xlsx", out.getvalue()))
    assert [each.labels for each in found] == [("a",), ("a",), ("a",), None, ("b",)]
