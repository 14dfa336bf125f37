import json

import pytest

from streamclf.errors import StreamclfError
from streamclf.records import Document, Label
from tests.corpus.samples import EXPECTED, MESSAGES, ROWS, gist, json_lines, read


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"oops", "not_json"),
        (b'{"text": "cut sho', "not_json"),
        (b"[1, 2]", "not_object"),
        (b'{"text": "\x81\xff"}', "not_utf8"),
        (b'{"text": "%s"}' % (b"x" * 2_000_000), "too_large"),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.parametrize("before", [0, 6])
def test_a_bad_line_is_rejected_with_its_number(save, line, reason, before):
    content = json_lines(MESSAGES[:before]).encode() + b"\n" + line + b"\n" + json_lines().encode()
    found = read(save("a.jsonl", content), max_document_bytes=1000)
    rejected = found.pop(before)
    assert (rejected.reason, rejected.origin) == (reason, f"a.jsonl:{before + 2}")
    assert gist(found) == EXPECTED[:before] + EXPECTED


def test_label_lines_stand_among_documents(save):
    lines = [{"id": 1, "body": "Hi", "category": "web"}, {"id": 1, "label": "a"}]
    assert read(save("a.jsonl", json_lines(lines))) == [Document("1", "Hi"), Label("1", ("a",))]


def test_a_field_that_no_line_has_is_an_error(save):
    with pytest.raises(StreamclfError, match=r"'text'.*'label'.*--feature-field"):
        read(save("a.jsonl", json_lines()), feature_fields=("sender",))


def test_a_field_spelled_two_ways_is_not_half_read(save):
    with pytest.raises(StreamclfError, match="'label' or 'Label'"):
        read(save("a.jsonl", json_lines([*MESSAGES, {"text": "Hi", "Label": "a"}])))


def test_files_without_ids_never_share_one(save):
    paths = [save(f"{folder}/a.jsonl", json_lines()) for folder in ("may", "june")]
    assert [record.id for record in read(*paths)[5:7]] == ["may/a.jsonl#6", "june/a.jsonl#1"]


def test_an_id_does_not_depend_on_where_its_file_lies(save, tmp_path):
    path = save("may/a.jsonl", "\n" + json_lines())
    assert read(path)[0].id == read(tmp_path / "may/../may/a.jsonl")[0].id == "a.jsonl#1"


def test_an_array_is_read_across_buffers_and_its_items_are_judged_alone(save):
    items = [{"text": "é" * 3000, "label": number % 7} for number in range(500)]
    found = read(save("a.json", json.dumps([*items, 7])))
    assert gist(found) == [("é" * 3000, (str(n % 7),)) for n in range(500)] + ["not_object"]
    assert found[-1].origin == "a.json#501"


@pytest.mark.parametrize("cut", [2, 20])
def test_an_array_that_is_cut_short_is_an_error(save, cut):
    with pytest.raises(StreamclfError, match=r"a\.json: It is cut short.*Line 2\d"):
        read(save("a.json", json.dumps(MESSAGES, indent=1)[:-cut]))


TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
BY_CLASS = {name: [text for text, label in ROWS if label == name] for name in set(LABELS)}
INTENTS = [{"tag": name, "patterns": each, "responses": ["Ok"]} for name, each in BY_CLASS.items()]


@pytest.mark.parametrize(
    "layout",
    [
        {"data": {"synonyms": [{"value": "a"}], "examples": MESSAGES}, "version": 2},
        {"train": ROWS},
        ROWS,
        [("label", "text"), *(row[::-1] for row in ROWS)],
        {"text": TEXTS, "label": LABELS},
        {"texts": TEXTS, "labels": LABELS},
        {"text": dict(enumerate(TEXTS)), "label": dict(enumerate(LABELS))},
        {"columns": ["text", "label"], "index": list(range(6)), "data": ROWS},
        dict(enumerate(MESSAGES)),
        BY_CLASS,
        {"intents": INTENTS},
        INTENTS,
    ],
    ids=lambda layout: json.dumps(layout)[:30],
)
def test_records_are_found_in_the_usual_layouts(save, layout):
    assert sorted(gist(read(save("a.json", json.dumps(layout))))) == sorted(EXPECTED)


def test_one_of_several_splits_is_named_with_sheet(save):
    path = save("a.json", json.dumps({"train": ROWS, "test": ROWS[:2]}))
    with pytest.raises(StreamclfError, match=r"'train', 'test'.*--sheet"):
        read(path)
    assert gist(read(path, sheet="train")) == EXPECTED


def test_columns_of_different_lengths_are_refused(save):
    with pytest.raises(StreamclfError, match=r"object of lists.*JSON Lines"):
        read(save("a.json", json.dumps({"text": TEXTS, "label": LABELS[1:]})))
