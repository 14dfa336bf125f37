import pytest

from streamclf.errors import StreamclfError
from streamclf.records import Document, Label
from tests.corpus.samples import EXPECTED, ROWS, gist, read, table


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
        (("note", "label", "remark"), "--text-field"),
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
