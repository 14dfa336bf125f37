import pytest

from streamclf.errors import StreamclfError
from tests.corpus.samples import EXPECTED, ROWS, gist, read, table


def test_fasttext_labels_are_taken_out_of_the_text(save):
    path = save(
        "train.txt", "__label__a Hi there\n__label__b , Ho\n\nHm\n__label__b Ha __label__a\n"
    )
    single = [("Hi there", ("a",)), ("Ho", ("b",)), ("Hm", None)]
    assert gist(read(path)) == [*single, "bad_label"]
    assert gist(read(path, multi_label=True)) == [*single, ("Ha", ("a", "b"))]


@pytest.mark.parametrize("delimiter", ["\t", " "])
def test_a_text_that_a_csv_writer_quoted_is_one_document(save, delimiter):
    rows = [*ROWS, ('Three\n\nparagraphs\n\nin "all"', "billing")]
    path = save("a.tsv", table([(f"__label__{b}", a) for a, b in rows], delimiter=delimiter))
    assert gist(read(path)) == [(text, (label,)) for text, label in rows]


def test_a_quote_that_never_closes_swallows_no_line(save):
    path = save("a.txt", '__label__a "Win\nNo label\n__label__b Six foot 2"\n')
    assert gist(read(path)) == [('"Win', ("a",)), ("No label", None), ('Six foot 2"', ("b",))]


def test_labels_that_run_into_the_text_name_the_flag_that_parts_them(save):
    path = save("a.txt", table([(f"__label__{label}", f"So {text}") for text, label in ROWS]))
    with pytest.raises(StreamclfError, match=r"past a comma.*--delimiter ','"):
        read(path)
    assert gist(read(path, delimiter=",")) == [(f"So {text}", labels) for text, labels in EXPECTED]
