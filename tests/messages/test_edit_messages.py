import json

import pytest

from streamclf.messages import Decoder, MessageSettings, encode
from streamclf.records import Document, Edit, Label

DECODER = Decoder(MessageSettings(), multi_label=False)


def both_ways(message):
    """As the labels topic reads it, which must be as a file does."""
    raw = message if isinstance(message, bytes) else json.dumps(message).encode()
    record = DECODER.label(raw, "origin")
    assert DECODER.line(raw, "origin", "default") == record
    return record


def test_a_retract_or_forget_message_is_an_edit_of_one_id():
    retraction = {"id": 17, "retract": True, "label": "a", "labelled_by": "ann"}
    assert both_ways(retraction) == Edit("undo", ("17",), yes=True, sent_by="ann")
    assert both_ways({"id": "t", "forget": True}) == Edit("forget", ("t",), yes=True)
    assert both_ways({"id": "t", "forget": False, "label": "a"}) == Label("t", ("a",))


def test_an_edit_is_read_back_as_it_was_written():
    edit = Edit("undo", ("1", "2"), "bob", "spam", since=1.5, dry_run=True, request="token")
    assert both_ways(encode(edit, False)) == edit


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"retract": True}, "no_id"),
        ({"id": "t", "label": None}, "no_label"),
        ({"edit": "undo"}, "bad_edit"),
        ({"edit": {"action": "undo"}}, "bad_edit"),
        ({"edit": {"action": "undo", "by": "bob", "snice": 5}}, "bad_edit"),
        ({"edit": {"action": "rename", "name": "a"}}, "bad_edit"),
        ({"edit": {"action": "rename", "name": "a", "new_name": "b" * 251}}, "bad_edit"),
        ({"edit": {"action": "retire", "name": "a", "request": "b" * 251}}, "bad_edit"),
    ],
)
def test_an_edit_that_is_not_whole_is_rejected(message, reason):
    assert both_ways(message).reason == reason


@pytest.mark.parametrize(("given", "read"), [(" ann ", "ann"), (7, "7"), ("", None), ({}, None)])
def test_a_document_keeps_its_labeller(given, read):
    raw = json.dumps({"id": "t", "text": "x", "label": "a", "labelled_by": given}).encode()
    assert DECODER.document(raw, "", "") == Document("t", "x", ("a",), labelled_by=read)
