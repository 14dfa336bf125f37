import csv
import sys

import pytest

from streamclf.errors import StreamclfError
from streamclf.records import Document, Label
from tests.corpus.samples import EXPECTED, HEADER, ROWS, gist, parquet, read, table, workbook


def test_quotes_in_tab_separated_text_are_plain_characters(save):
    texts = ['"Win a prize', "See you soon", 'He is 6 foot 2"', '"Yes"', 'Say "hi" to all']
    rows = "".join(f"ham\t{text}\n" for text in texts)
    assert gist(read(save("sms", rows))) == [(text, ("ham",)) for text in texts]


def test_two_bare_quotes_far_down_a_file_do_not_swallow_the_rows_between(save):
    texts = ["See you soon"] * 3000 + ['"Win a prize', "Hello", 'He is 6 foot 2"']
    found = read(save("sms", "".join(f"ham\t{text}\n" for text in texts)))
    assert [record.text for record in found] == texts


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (b'"never closed,a', "quote"),
        (b"commas, but no quotes,a", "3 cell(s)"),
        (b"cut short", "1 cell(s)"),
        (b"x" * 300 + b",a", "--max-document-bytes"),
        (b"caf\xe9,a", "--encoding"),
        (b"Total,", "totals"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_row_is_rejected_with_its_line_and_spoils_no_other(save, row, words):
    content = table([HEADER, *ROWS[:4]]).encode() + row + b"\n" + table(ROWS).encode()
    found = read(save("a.csv", content), max_document_bytes=200, encoding="utf-8")
    rejected = found.pop(4)
    assert (rejected.origin, rejected.raw[:200]) == ("a.csv:7", row[:200])
    assert words in rejected.cause
    assert gist(found) == EXPECTED[:4] + EXPECTED


def test_a_cell_may_be_as_long_as_a_document(save):
    text = "word, " * 200_000 + "end"
    assert read(save("a.csv", table([HEADER, (text, "a"), *ROWS])))[0].text == text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", table([("text",), *((text,) for text, _ in ROWS[:3])])),
        ("a.csv", table([(text,) for text, _ in ROWS[:3]])),
        ("a.csv", table([("text", "class", "category"), *((*row, "x") for row in ROWS[:3])])),
        ("a.txt", "".join(f"{text}\n" for text, _ in ROWS[:3])),
        ("a.txt", table([row[::-1] for row in ROWS[:3]], delimiter="\t")),
    ],
)
def test_documents_to_classify_need_no_labels(save, name, content):
    assert gist(read(save(name, content), labels=False)) == [(text, None) for text, _ in ROWS[:3]]


@pytest.mark.parametrize(("module", "extra"), [("openpyxl", "xlsx"), ("pyarrow", "parquet")])
def test_a_missing_extra_is_named(save, monkeypatch, module, extra):
    path = save("data", workbook(data=ROWS) if extra == "xlsx" else parquet())
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(StreamclfError, match=f"extra '{extra}'"):
        read(path)


def test_in_a_table_of_one_column_punctuation_parts_nothing(save):
    path = save("a.csv", 'text\nOne; two\nThree, four; five\n"Six, seven"\n')
    texts = [record.text for record in read(path, labels=False)]
    assert texts == ["One; two", "Three, four; five", "Six, seven"]


@pytest.mark.parametrize(
    "dialect",
    [
        {"quotechar": "'", "delimiter": ";"},
        {"quotechar": "'", "quoting": csv.QUOTE_ALL},
        {"quotechar": "'", "doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL},
        {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL},
    ],
    ids=str,
)
def test_other_ways_of_quoting_give_the_same_rows(save, dialect):
    rows = [*ROWS, ("It's late; it's lost, again", "shipping")]
    found = read(save("a.csv", table([HEADER, *rows], **dialect)))
    assert gist(found) == [(text, (label,)) for text, label in rows]


def test_apostrophes_and_backslashes_in_plain_csv_are_text(save):
    texts = ["'Tis late", "'Quoted'", "'Again'", "the boys'", "C:\\new, or C:\\", *"abcd"]
    found = read(save("a.csv", table([HEADER, *((text, "a") for text in texts)])))
    assert [each.text for each in found] == texts


def test_columns_of_one_name_are_joined(save):
    rows = [
        ("Comment", "Labels", "Labels", "Comment", "Watcher", "Watcher"),
        ("One", "a", "b", "Two", "ann", "bob"),
        ("", "", "b", "Three", "", ""),
        ("Four", "", "", "", "", ""),
    ]
    found = read(save("a.csv", table(rows)), multi_label=True, feature_fields=("Watcher",))
    assert gist(found) == [("One\nTwo", ("a", "b")), ("Three", ("b",)), ("Four", None)]
    assert found[0].fields == (("Watcher", "ann"), ("Watcher", "bob"))


def test_label_columns_that_pandas_has_numbered_are_joined_in_multi_label_data(save):
    path = save("a.csv", "text,Labels,Labels.1,Labels.2,text.1\nOne,a,b,c,x\nTwo,,,b,y\n")
    assert gist(read(path, multi_label=True)) == [("One", ("a", "b", "c")), ("Two", ("b",))]
    assert gist(read(path)) == [("One", ("a",)), ("Two", None)]


def test_several_columns_make_one_key(save):
    documents = save("a.csv", "Source,ID,text\nweb,1,Hi\nmail,1,Ho\n")
    labels = save("b.csv", "Source,ID,label\nmail,1,a\n")
    assert read(documents, labels, id_field=("source", "id")) == [
        Document("web/1", "Hi"),
        Document("mail/1", "Ho"),
        Label("mail/1", ("a",)),
    ]


def test_backslash_escapes_stand_for_their_characters(save):
    row = r'"Hi\nit says \"no\"\tin C:\\new or D:\Docs \u00e9\ud83d\ude00",'
    found = read(save("a.csv", f"text,label\n{row}a\n{row}\\N\n"))
    text = 'Hi\nit says "no"\tin C:\\new or D:\\Docs é😀'
    assert gist(found) == [(text, ("a",)), (text, None)]


def test_a_backslash_is_only_text_in_a_table_that_doubles_its_quotes(save):
    rows = [("text", "label"), (r'Open "C:\new\table"', "a"), (r"print('\n')", "b")]
    assert [each.text for each in read(save("a.csv", table(rows)))] == [rows[1][0], rows[2][0]]
