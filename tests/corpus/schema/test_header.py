import pytest

from tests.corpus.samples import EXPECTED, ROWS, gist, read, table


def test_a_first_row_can_be_declared_a_header_or_not(save):
    rows = [("Hi there", "greeting"), *ROWS]
    assert len(read(save("a.csv", table(rows)), header=False)) == len(rows)
    assert gist(read(save("b.csv", table([("Why?", "Who?"), *ROWS])), header=True)) == EXPECTED


@pytest.mark.parametrize("first", ["mail", "Email Text"])
@pytest.mark.parametrize("options", [{}, {"label_field": "billing"}])
def test_a_column_may_be_named_after_one_of_its_classes(save, first, options):
    rows = [*ROWS, (f"Your {first} came twice", "billing")]
    found = read(save("a.csv", table([(first, "billing"), *rows])), **options)
    assert gist(found) == [(text, (label,)) for text, label in rows]


def test_a_short_first_document_among_others_like_it_is_no_header(save):
    rows = [("Thanks", "billing"), *ROWS, ("Refund", "billing")]
    assert len(read(save("a.csv", table(rows)))) == len(rows)
