import io
import json
from datetime import datetime

import pyarrow
import pyarrow.parquet
import pytest

from streamclf.records import Document
from tests.corpus.samples import (
    gist,
    parquet,
    read,
)


def test_parquet_has_lists_nesting_times_and_old_style_text(save):
    row = {"post": {"n": 2}, "text": b"caf\xc3\xa9", "labels": [2, 1], "time": datetime(1970, 1, 2)}
    found = read(save("a.parquet", parquet([row])), multi_label=True, feature_fields=("post.n",))
    assert found == [Document("a.parquet#1", "café", ("1", "2"), (("post.n", 2.0),), 86_400)]


def saved(save, **columns):
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": ["Hi", "Ho"], **columns}), out)
    return save("a.parquet", out.getvalue())


NANOSECONDS = pyarrow.timestamp("ns", "Europe/Paris")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pyarrow.duration("ns"), 1),
        (pyarrow.time64("ns"), 1),
        (pyarrow.timestamp("ms"), 10**15),
        (pyarrow.list_(NANOSECONDS), [1]),
        (pyarrow.list_(pyarrow.duration("ns"), 1), [1]),
        (pyarrow.struct([("at", pyarrow.list_(NANOSECONDS))]), {"at": [1]}),
        (pyarrow.map_(pyarrow.string(), NANOSECONDS), [("at", 1)]),
    ],
    ids=str,
)
def test_an_unused_column_of_times_costs_nothing(save, kind, value):
    path = saved(save, unused=pyarrow.array([value, None], kind))
    assert gist(read(path)) == [("Hi", None), ("Ho", None)]


def test_a_time_keeps_its_zone(save):
    path = saved(save, time=pyarrow.array([86_400 * 10**9 + 1, None], NANOSECONDS))
    assert [each.time for each in read(path)] == [86_400, None]


def test_binary_ids_stay_distinct(save):
    ids = pyarrow.array([b"\xfe" * 16, b"\xff" * 16], pyarrow.binary(16))
    assert len({each.id for each in read(saved(save, id=ids))}) == 2


def test_a_map_of_classes_is_read_as_in_json(save):
    kind = pyarrow.map_(pyarrow.string(), pyarrow.int8())
    path = saved(save, cats=pyarrow.array([[("a", 1), ("b", 0)], [("a", 0), ("b", 1)]], kind))
    assert gist(read(path)) == [("Hi", ("a",)), ("Ho", ("b",))]


def from_hugging_face(rows, **features):
    described = {"info": {"features": {"text": {"dtype": "string", "_type": "Value"}} | features}}
    table = pyarrow.Table.from_pylist(rows, metadata={"huggingface": json.dumps(described)})
    pyarrow.parquet.write_table(table, out := io.BytesIO())
    return out.getvalue()


def class_label(*names):
    return {"names": names, "_type": "ClassLabel"}


def test_splits_that_number_their_classes_differently_agree_by_name(save):
    rows = [{"text": "x", "label": number} for number in (0, 1, -1)]
    train = save("train.parquet", from_hugging_face(rows, label=class_label("a", "b")))
    test = save("test.parquet", from_hugging_face(rows, label=class_label("b", "a")))
    labels = [each.labels for each in read(train, test)]
    assert labels == [("a",), ("b",), None, ("b",), ("a",), None]


@pytest.mark.parametrize(
    "listed", [lambda item: [item], lambda item: {"feature": item, "_type": "Sequence"}]
)
def test_a_list_of_class_labels_is_no_multi_hot_vector(save, listed):
    rows = [{"text": "x", "labels": numbers} for numbers in ([0, 1], [1, 0], [])]
    path = save("a.parquet", from_hugging_face(rows, labels=listed(class_label("a", "b"))))
    assert [each.labels for each in read(path, multi_label=True)] == [("a", "b"), ("a", "b"), ()]


def test_a_class_column_is_read_by_its_number(save):
    content = from_hugging_face([{"text": "x", "rude": 1}], rude=class_label("absent", "present"))
    assert read(save("a.parquet", content), class_columns=("rude",))[0].labels == ("rude",)
