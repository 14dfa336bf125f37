import pytest

from streamclf.records import Document
from tests.corpus.samples import HEADER, read, table


def test_a_missing_label_is_none_however_it_is_exported(save, caplog):
    labels = ["", "NULL", r"\N", "NaN", "#N/A", "0", "NA"]
    found = read(save("a.csv", table([HEADER, *(("Some text", label) for label in labels)])))
    assert [record.labels for record in found] == [None] * 5 + [("0",), ("NA",)]
    assert "--label-map NA=" in caplog.text


@pytest.mark.parametrize(
    "amounts",
    [("1300.25", "12.5"), ("1,300.25", "$12.5"), ("1.300,25", "12,5"), ("1\xa0300,25 €", "12,50")],
)
def test_numbers_are_features_in_any_spelling(save, amounts):
    rows = [(*HEADER, "Amount"), *(("x", "a", amount) for amount in (*amounts, ""))]
    found = read(save("a.csv", table(rows, delimiter=";")), feature_fields=("amount",))
    assert [each.fields for each in found] == [(("amount", 1300.25),), (("amount", 12.5),), ()]


def test_whole_numbers_lose_their_point_but_versions_keep_it(save):
    path = save("a.csv", "id,text,label,version\n7.0,Hi,1.0,1.0\n8.0,Ho,,1.1\n")
    assert read(path)[0] == Document("7", "Hi", ("1",))
    assert read(path, label_field="version")[0].labels == ("1.0",)
