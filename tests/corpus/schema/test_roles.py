import pytest

from streamclf.errors import StreamclfError
from streamclf.records import Document, Label
from tests.corpus.samples import EXPECTED, ROWS, gist, json_lines, parquet, read, table


def test_the_choice_of_columns_is_told(save, caplog):
    [first, *_] = read(save("a.csv", table([("ID", "Review", "CLASS"), (7, "Fine", "good")])))
    assert first == Document("7", "Fine", ("good",))
    assert "text from 'Review', label from 'CLASS', id from 'ID'" in caplog.text


@pytest.mark.parametrize(
    ("header", "flag"),
    [
        (("content", "label", "body"), "--text-field"),
        (("text", "class", "category"), "--label-field"),
        (("text", "team", "queue"), "--label-field"),
    ],
)
def test_doubt_about_columns_lists_them_with_the_flag(save, header, flag):
    with pytest.raises(StreamclfError, match=flag) as raised:
        read(save("a.csv", table([header, *((*row, "x") for row in ROWS)])))
    assert all(name in str(raised.value) for name in header)


def test_columns_are_named_in_any_case_or_by_number(save):
    path = save("a.csv", table([("Note", "Team", "Queue"), *((*row, "x") for row in ROWS)]))
    assert gist(read(path, text_fields=("note",), label_field="2")) == EXPECTED
    with pytest.raises(StreamclfError, match=r"no column 'taem'.*--label-field"):
        read(path, text_fields=("note",), label_field="taem")


def test_labels_can_come_in_a_table_of_their_own(save):
    documents = save("documents.csv", table([("id", "text"), (1, "Hello")]))
    labels = save("labels.csv", table([("id", "label"), (1, "a")]))
    assert read(documents, labels) == [Document("1", "Hello"), Label("1", ("a",))]
    with pytest.raises(StreamclfError, match="--text-field"):
        read(labels)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_the_one_column_with_sentences_is_the_text(save, name):
    rows = [
        {"url": f"https://example.com/a/b/{at}", "comments": text, "city": "Rome", "label": label}
        for at, (text, label) in enumerate(ROWS)
    ]
    as_table = table([rows[0], *(row.values() for row in rows)])
    content = {"a.csv": as_table, "a.jsonl": json_lines(rows), "a.parquet": parquet(rows)}[name]
    assert gist(read(save(name, content))) == EXPECTED


def test_two_columns_with_sentences_are_a_question(save):
    path = save("a.csv", table([("note", "label", "remark"), *((*row, row[0]) for row in ROWS)]))
    with pytest.raises(StreamclfError, match=r"'note'.*'remark'.*--text-field"):
        read(path)


def test_the_remarks_beside_late_labels_are_no_text(save):
    documents = save("a.csv", table([("id", "comments", "label"), (1, "Where is my parcel", "")]))
    more = save("b.csv", table([("id", "comments", "label"), (2, "Where is my refund", "b")]))
    labels = save("c.csv", table([("id", "label", "why"), (1, "a", "It asks about a parcel")]))
    assert read(documents, more, labels) == [
        Document("1", "Where is my parcel"),
        Document("2", "Where is my refund", ("b",)),
        Label("1", ("a",)),
    ]
