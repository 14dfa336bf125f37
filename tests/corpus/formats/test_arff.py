import pytest

from streamclf.errors import StreamclfError
from tests.corpus.samples import EXPECTED, ROWS, gist, read

HEADER = """% Tickets
@RELATION 'support tickets'

@attribute 'what was said' STRING
@attribute opened date "yyyy-MM-dd"
@attribute channel {web, mail}
@attribute team {shipping, 'billing'}

@DATA
"""


def test_the_string_is_the_text_and_the_last_nominal_is_the_class(save):
    rows = [f"{text!r}, 2024-03-01, web, {label}\n" for text, label in ROWS]
    assert gist(read(save("tickets", HEADER + "".join(rows)))) == EXPECTED


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (r"'It\'s 5\% of \"a\", {b}',?,mail,'billing',", ('It\'s 5% of "a", {b}', ("billing",))),
        ('"late"\t?\tweb\tshipping, {0.5} % weighed', ("late", ("shipping",))),
        ("'?',?,web,?", ("?", None)),
        ("{0 'late, again', 3 billing}", ("late, again", ("billing",))),
        ("{0 late}", ("late", ("shipping",))),
        ("'never closed,?,web,billing", "bad_row"),
        ("'too few',billing", "bad_row"),
        ("{9 late}", "bad_row"),
    ],
)
def test_each_row_is_read_or_rejected_alone(save, row, expected):
    found = read(save("a.arff", f"{HEADER}{row}\n% A remark\n'next',?,web,billing\n"))
    assert gist(found) == [expected, ("next", ("billing",))]


def test_flags_name_other_attributes(save):
    path = save("a.arff", HEADER + "'late',2024-03-01,web,shipping\n")
    [found] = read(path, label_field="channel", feature_fields=("team",))
    assert (found.labels, found.fields) == (("web",), (("team", "shipping"),))


def test_a_file_of_word_counts_is_refused(save):
    content = "@relation r\n@attribute late numeric\n@attribute class {a,b}\n@data\n1,a\n"
    with pytest.raises(StreamclfError, match="ARFF with no string attribute"):
        read(save("a.arff", content))
