import csv
import io
import random

import pytest

from streamclf_connectors.corpus.formats import delimited_rows
from streamclf_connectors.corpus.formats.delimited_rows import RowParser

USUAL = {"delimiter": ",", "skipinitialspace": True, "escapechar": None, "quotechar": '"'}
DIALECTS = [
    (USUAL, "special"),
    (USUAL | {"delimiter": "|"}, "special"),
    (USUAL | {"delimiter": " ", "skipinitialspace": False}, "special"),
    (USUAL | {"quotechar": "'"}, "special"),
    (USUAL | {"escapechar": "\\"}, "special"),
    *((USUAL | {"delimiter": "\t"}, quotes) for quotes in ("special", "plain", "in doubt")),
]


def parsed(blocks, dialect=USUAL, width=2, quotes="special"):
    rows = RowParser(blocks, dialect, width, quotes, 10_000).rows()
    return [
        (number, cells if type(cells) is list else str(cells), raw) for number, cells, raw in rows
    ]


@pytest.mark.parametrize(("dialect", "quotes"), DIALECTS, ids=str)
def test_a_block_gives_the_rows_that_its_lines_give_one_by_one(dialect, quotes):
    draw, delimiter = random.Random(0), dialect["delimiter"]
    parts = ["a", "a", "é", " ", "\n", '"', '""', "'", "\\", "\0", delimiter]

    def cell():
        text = "".join(draw.choices(parts, k=draw.randrange(4)))
        return draw.choice([text, "b", ' "{}"'.format(text.replace('"', '""')), f'"{text}"'])

    for attempt in range(600):
        width = draw.randint(1, 3)
        rows = [delimiter.join(cell() for _ in range(width)) for _ in range(8)]
        rows[4] += "\udce9" * (attempt % 50 == 0)
        text = "\n".join(rows) + draw.choice(["", "\n"])
        lines = io.StringIO(text).readlines()
        halves = "".join(lines[:5]), "".join(lines[5:])
        assert parsed(halves, dialect, width, quotes) == parsed(lines, dialect, width, quotes)


def test_regular_rows_after_a_blocks_first_do_not_reach_the_csv_module(monkeypatch):
    seen, reader = [], csv.reader

    def noting(lines, **dialect):
        return reader((seen.append(line) or line for line in lines), **dialect)

    monkeypatch.setattr(delimited_rows.csv, "reader", noting)
    rows = parsed(['id,text\n1,"a ""b""\nc"\n2,5" disk\n3,d\n'])
    assert [row[:2] for row in rows[1:]] == [
        (2, ["1", 'a "b"\nc']),
        (4, ["2", '5" disk']),
        (5, ["3", "d"]),
    ]
    assert seen == ["id,text\n", '2,5" disk\n']
