import json

import pytest

from tests.corpus.samples import EXPECTED, MESSAGES, gist, json_lines, read, table


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", table()),
        ("a.jsonl", json_lines()),
        ("a.json", json.dumps(MESSAGES, ensure_ascii=False)),
    ],
)
def test_a_damaged_byte_in_utf8_costs_only_its_record(save, name, content):
    found = read(save(name, content.encode().replace(b"No sign", b"No s\xefgn")))
    assert gist(found) == [*EXPECTED[:4], "not_utf8", EXPECTED[5]]


def test_a_damaged_byte_in_a_file_of_text_costs_only_itself(save):
    save("data/a/1.txt", "Gebühren für März, ".encode() + b"caf\xe9")
    assert gist(read("data")) == [("Gebühren für März, café", ("a",))]
