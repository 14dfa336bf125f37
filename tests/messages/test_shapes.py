"""--where, and labels whose shape is not the documents'."""

import json

import pytest

from streamclf.errors import SettingsError
from streamclf.messages import Decoder, MessageSettings, Where
from streamclf.records import Document, Edit, Label


@pytest.mark.parametrize(
    ("conditions", "message", "passes"),
    [
        (["op=c"], {"op": "c"}, True),
        (["op=c"], {"op": "u"}, False),
        (["op=c"], {}, False),
        (["op!=d"], {}, True),
        (["op=c", "op=r"], {"op": "r"}, True),
        (["op!=u", "op!=d"], {"op": "d"}, False),
        (["op=c", "a.b=1"], {"op": "c", "a": {"b": 1.0}}, True),
        (["op=c", "a.b=1"], {"op": "c", "a": None}, False),
        (["after!="], {"after": {"id": 1}}, True),
        (["after!=null"], {"after": None}, False),
        (["open = true"], {"open": True}, True),
        (["tags=vip"], {"tags": ["new", "vip"]}, True),
        (["url=a!=b"], {"url": "a!=b"}, True),
    ],
)
def test_where_compares_fields_as_text(conditions, message, passes):
    assert (Where(conditions).unmet(message) is None) == passes


@pytest.mark.parametrize("condition", ["op", "=c", "op==c"])
def test_a_malformed_condition_is_refused(condition):
    with pytest.raises(SettingsError, match="FIELD=VALUE"):
        MessageSettings(where=(condition,))


@pytest.mark.parametrize(
    "flags",
    [
        {"id_field": "payload.after.id", "text_fields": ("payload.after.body",)},
        {"label_field": "team"},
        {"class_columns": ("a", "b")},
        {"id_field": "ticket", "label_field": "team", "where": ("op=c",)},
        {"where": ("op=c",)},
    ],
)
def test_plain_labels_and_edits_are_read_whatever_the_field_flags(flags):
    decoder = Decoder(MessageSettings(**flags), False)
    plain = {
        b'{"id": "7", "label": "a", "note": 1}': Label("7", ("a",)),
        b'{"id": "7", "forget": true}': Edit("forget", ("7",), yes=True),
        b'{"edit": {"action": "retire", "name": "a"}}': Edit("retire", name="a"),
    }
    for raw, record in plain.items():
        assert decoder.label(raw, "o", "key") == decoder.line(raw, "o", "d") == record


def test_an_envelope_with_an_id_and_a_label_of_its_own_is_not_taken_for_a_plain_label():
    decoder = Decoder(MessageSettings(id_field="data.id", label_field="data.team"), False)
    raw = b'{"id": "event-1", "label": "x", "data": {"id": 7, "team": "a"}}'
    assert decoder.label(raw, "o") == Label("7", ("a",))


def test_a_decoded_label_is_checked_but_not_mapped_again():
    decoder = Decoder(MessageSettings(label_map=("a=b",)), False)

    def read(labels):
        return decoder.label(
            json.dumps({"id": "7", "labels": labels, "decoded": True}).encode(), ""
        )

    assert read(["a"]) == Label("7", ("a",))
    assert {read(labels).reason for labels in ([], ["a", "b"], [""], "a")} == {"bad_label"}


def test_a_batch_with_extra_and_nested_fields_is_read_by_columns(monkeypatch):
    decoder = Decoder(MessageSettings(("after.body",), id_field="after.id"), False)
    monkeypatch.setattr(decoder, "document", None)
    raws = [b'{"after": {"id": 7, "body": "hi"}, "source": {"tags": [1, {"a": null}]}}'] * 2
    assert decoder.documents(raws, "oo", "dd") == [Document("7", "hi")] * 2
