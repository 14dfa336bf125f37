import json
import re

import pytest

from streamclf.errors import StreamclfError
from tests.corpus.samples import (
    HEADER,
    ROWS,
    gist,
    json_lines,
    read,
    table,
)

PICKS = [("a",), ("b",), ("a", "c"), (), ("c",)]


def test_labels_that_look_alike_are_pointed_out_once(save, caplog):
    read(save("a.csv", table([HEADER, *ROWS, ("Hi", "Billing"), ("Ho", "Billing")])))
    assert caplog.text.count("--label-map Billing=billing") == 1


@pytest.mark.parametrize(
    "cell", ["a|b", "b; a", "a, b", '["a", "b"]', "['a', 'b']", "['a' 'b']", "[a, b]", "{a,b}"]
)
def test_multi_label_data_share_a_cell(save, cell):
    path = save("a.csv", table([("text", "tags"), ("x", cell), ("y", "[]"), ("z", "")]))
    assert [each.labels for each in read(path, multi_label=True)] == [("a", "b"), (), None]


def test_one_separator_holds_for_a_whole_column(save):
    path = save("a.csv", table([HEADER, ("x", "food, drink|travel"), ("y", "food, drink")]))
    assert read(path, multi_label=True)[1].labels == ("food, drink",)
    assert read(path, multi_label=True, label_separator=",")[1].labels == ("drink", "food")


def test_multi_label_data_can_have_a_column_each(save):
    rows = [("text", "Rude", "Spam"), ("x", 1, 1), ("y", 0, 0), ("z", 0, "maybe")]
    found = read(save("a.csv", table(rows)), multi_label=True, class_columns=("rude", "spam"))
    assert gist(found) == [("x", ("rude", "spam")), ("y", ()), "bad_label"]


def test_multi_label_data_in_one_json_string_are_pointed_out(save, caplog):
    read(save("a.jsonl", json_lines([{"text": "Hi", "labels": "a,b"}])), multi_label=True)
    assert "--label-separator" in caplog.text


def labelled(save, values, name="a.jsonl"):
    """A file with these labels, in JSON Lines or as a data frame would write them to CSV."""
    rows = [(f"Text number {number}", value) for number, value in enumerate(values)]
    if name.endswith("csv"):
        return save(name, table([HEADER, *rows]))
    return save(name, json_lines(dict(zip(HEADER, row, strict=True)) for row in rows))


def labels_of(*paths, **options):
    return [each.labels for each in read(*paths, **options)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize(
    "spell",
    [
        lambda pick: {name: int(name in pick) for name in "abc"},
        lambda pick: {name: name in pick for name in "abc"},
        lambda pick: {name: 0.9 if name in pick else 0.02 for name in "abc"},
        lambda pick: pick[0] if len(pick) == 1 else json.dumps({"choices": pick}),
        lambda pick: {"choices": list(pick)},
    ],
)
def test_maps_of_classes_are_read_in_any_format(save, name, spell):
    assert labels_of(labelled(save, map(spell, PICKS), name), multi_label=True) == PICKS


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([[1, 1, 0], [0, 0, 1], [0, 0, 0]], [("0", "1"), ("2",), ()]),
        ([[1.0, 0.0], [0.0, 1.0]], [("0",), ("1",)]),
        ([[1, 0], [0, 1], [1, 1]], [("0",), ("1",), ("0", "1")]),
        (["1 0 1", "(0, 1, 0)", "array([0, 0, 1], dtype=int8)"], [("0", "2"), ("1",), ("2",)]),
        (["[1 0 1]", "[0. 1. 0.]"], [("0", "2"), ("1",)]),
        ([[0], [1], [0, 1], [1, 0]], [("0",), ("1",), ("0", "1"), ("0", "1")]),
    ],
)
def test_multi_hot_vectors_are_told_from_lists_of_class_numbers(save, name, values, expected):
    assert labels_of(labelled(save, values, name), multi_label=True) == expected


def test_class_columns_reach_into_json(save):
    path = labelled(save, [{"a": 1, "b": 0}, {"a": 0, "b": 1}, None])
    found = labels_of(path, class_columns=("label.a", "label.b"), label_map=("label.a=a",))
    assert found == [("a",), ("label.b",), None]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("separator", ["#", "+", " ", "::"])
def test_labels_that_are_others_joined_name_the_separator(save, name, separator):
    picks = [("a",), ("b",), ("a", "b"), ("c",), ("b", "c")]
    path = labelled(save, map(separator.join, picks), name)
    with pytest.raises(StreamclfError, match=f"joined by '{re.escape(separator)}'.*--label-sep"):
        read(path, multi_label=True)
    assert labels_of(path, multi_label=True, label_separator=separator) == picks
    assert len(set(labels_of(path, multi_label=True, check_labels=False))) == 5


@pytest.mark.parametrize(
    "names",
    [
        ["C", "C#", "C++", "F#"],
        ["credit", "card", "credit card"],
        [half / 2 for half in range(11)],
        [f"intent {number}" for number in range(77)],
    ],
)
def test_real_classes_pass_the_check(save, names):
    assert len(set(labels_of(labelled(save, names)))) == len(names)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([number % 40 / 41 for number in range(1000)], "fractions.*scores"),
        ([f"T-{number}" for number in range(120)], "120 have three examples or fewer"),
        ([-1] * 50, "--label-map=-1="),
    ],
)
def test_scores_ids_and_placeholders_are_not_classes(save, values, words):
    with pytest.raises(StreamclfError, match=words):
        read(labelled(save, values))


def test_a_lone_class_and_many_rare_ones_are_pointed_out(save, caplog):
    read(labelled(save, ["spam"] * 30))
    assert "Every label in 'label' is 'spam'" in caplog.text
    read(labelled(save, [f"c{number % 40}" for number in range(80)]))
    assert "40 have three examples or fewer" in caplog.text


def test_a_split_filled_with_minus_one_is_told_from_negative_sentiment(save):
    minus = labelled(save, [-1] * 30, "test.jsonl")
    train = labelled(save, [0, 1] * 15, "train.jsonl")
    with pytest.raises(StreamclfError, match=r"test\.jsonl: Every label is '-1'"):
        read(train, minus)
    assert set(labels_of(train, minus, label_map=("-1=",))) == {("0",), ("1",), None}
    sentiment = {("-1",), ("0",), ("1",)}
    assert set(labels_of(labelled(save, [-1, 0, 1] * 10), minus)) == sentiment
    others = [labelled(save, [label] * 30, f"{label}.jsonl") for label in (0, 1)]
    assert set(labels_of(minus, *others)) == sentiment


def test_a_broken_vector_is_rejected_and_makes_no_class(save):
    path = labelled(save, [[1, 0, 0], [0, 1, 1]] * 5 + [[1, "n/a", 0]])
    assert read(path, multi_label=True)[-1].reason == "bad_label"


@pytest.mark.parametrize(
    "labels",
    [
        [{"id": 7, "name": "bug", "color": "d73a4a"}, {"id": 8, "name": "ui", "default": False}],
        {"nodes": [{"name": "bug"}, {"name": "ui"}]},
        "[{'name': 'bug', 'default': True}, {'name': 'ui'}]",
    ],
)
def test_objects_with_a_name_are_labels(save, labels):
    path = save("a.jsonl", json_lines([{"text": "x", "labels": labels}]))
    assert read(path, multi_label=True)[0].labels == ("bug", "ui")


def test_one_object_with_a_name_is_told_from_a_map_with_a_class_called_name(save):
    labels = [{"id": "3", "name": "Bug"}, {"name": "yes", "address": "no"}, {"name": 1}]
    path = save("a.jsonl", json_lines([{"text": "x", "label": each} for each in labels]))
    assert [each.labels for each in read(path)] == [("Bug",), ("name",), ("name",)]


def test_the_rarer_spelling_is_the_one_to_rename_though_it_comes_first(save, caplog):
    rows = [("text", "label"), ("x", "REFUND"), *[("y", "other")] * 500, *[("z", "refund")] * 9]
    read(save("a.csv", table(rows)))
    assert "--label-map REFUND=refund " in caplog.text
    assert "refund=REFUND" not in caplog.text
