"""Debezium's unchanged columns and deleted rows."""

import pytest

from streamclf.messages import MessageSettings
from streamclf.records import Document, Label
from streamclf_connectors.kafka.decoding import Decoding, decode
from streamclf_connectors.kafka.settings import LabelFieldSettings
from tests.kafka.deployment import LIGHT
from tests.kafka.test_decoding import records

UNAVAILABLE = "__debezium_unavailable_value"
FIELDS = {"id_field": "after.id", "text_fields": ("after.title", "after.body")}
INLINE = Decoding(
    MessageSettings(**FIELDS, label_field="after.team", feature_fields=("after.tags",)),
    multi_label=False,
    id_from_key=False,
    labels=LabelFieldSettings(),
)
APART = Decoding(
    MessageSettings(**FIELDS, where=("op=c",)),
    multi_label=False,
    id_from_key=False,
    labels=LabelFieldSettings(labels_label_fields=("after.team",), labels_in_documents=True),
)


def update(**columns):
    return {"op": "u", "after": {"id": 17, "title": "Twice", "body": UNAVAILABLE} | columns}


@pytest.mark.parametrize("decoding", [INLINE, APART])
@pytest.mark.parametrize("topic", ["documents", "labels"])
def test_an_unavailable_column_is_no_text_and_the_label_beside_it_counts(decoding, topic):
    batch = records(topic, update(team="billing"), update(body="text", team=UNAVAILABLE))
    first, *others = decode(batch, decoding, {}, ["labels"]).records
    assert first == Label("17", ("billing",))
    assert others in ([], [Document("17", "Twice\ntext")])


def test_an_update_with_neither_text_nor_label_is_left_out():
    decoded = decode(records("documents", update(), update(id=None, team="billing")), INLINE, {})
    assert (decoded.records, decoded.filtered) == ([], 2)


def test_a_text_that_quotes_the_placeholder_stays_and_a_feature_that_is_one_goes():
    body = f"Why do I get\n{UNAVAILABLE}"
    [document] = decode(records("t", update(body=body, tags=[UNAVAILABLE])), INLINE, {}).records
    assert document == Document("17", f"Twice\n{body}")


def erased(id_fields, key, *values, duty="both"):
    messages = MessageSettings(id_field=tuple(id_fields.split()), where=("op=c",))
    decoding = Decoding(messages, False, False, True, LabelFieldSettings())
    return decode(records("shop.public.tickets", *values, key=key), decoding, {}, (), duty).records


@pytest.mark.parametrize(
    ("id_fields", "key", "id"),
    [
        ("source.table after.id", b'{"id": 17}', "tickets/17"),
        ("source.table after.id", b"17", "tickets/17"),
        ("source.table after.id", b"notes/17", "notes/17"),
        ("payload.source.table payload.after.id", b'{"schema":{},"payload":{"id":1}}', "tickets/1"),
        ("__table id", b'{"id": 1, "__dbz__physicalTableIdentifier": "shop.old"}', "old/1"),
        ("after.shop after.id", b'{"id": 1, "shop": 2}', "2/1"),
        ("tenant number", b'{"a": 1, "b": 2}', "1/2"),
        ("after.id", b'{"id": 17, "created": 2026}', "17"),
    ],
)
def test_a_tombstone_erases_the_id_that_its_row_was_given(id_fields, key, id):
    [edit] = erased(id_fields, key, None)
    assert set(edit.ids) - {key.decode()} <= {id} <= set(edit.ids)


def test_a_delete_event_gives_the_part_of_an_id_that_the_key_lacks():
    event = {"op": "d", "before": {"id": 17}, "after": None, "source": {"table": "notes"}}
    edit, tombstone = erased("source.table after.id", b'{"id": 17}', event, None)
    assert (edit.ids, tombstone.reason) == (("notes/17",), "tombstone")


@pytest.mark.parametrize("duty", ["both", "labels"])
def test_a_tombstone_that_can_name_no_document_is_rejected_with_the_cause(duty):
    [rejected] = erased("tenant id", b'{"id": 17}', None, duty=duty)
    assert rejected.reason == "no_id"
    assert "not erased" in rejected.cause


def test_a_deleted_row_leaves_the_state_and_its_namesake_in_another_table_stays(deployment):
    deployment.create("tickets", "notes")
    flags = ["--id-field", "source.table", "--id-field", "after.id", "--text-field", "after.body"]
    for table, word in {"tickets": "zanzibar", "notes": "timbuktu"}.items():
        event = {"op": "c", "after": {"id": 17, "body": word}, "source": {"table": table}}
        deployment.send(table, [event], key=b'{"id":17}')
        flags += "--documents-topic", deployment.topic(table)
    service = deployment.run(*LIGHT, *flags, "--where=op=c", "--forget-on-tombstone", forked=True)
    service.reaches("documents_total", 2)
    event = {"op": "d", "before": {"id": 17}, "after": None, "source": {"table": "tickets"}}
    deployment.send("tickets", [event, None], key=b'{"id":17}')
    service.reaches("forgotten_documents_total", 1).stop()
    saved = b"".join(each.read_bytes() for each in deployment.state.rglob("*") if each.is_file())
    assert (b"zanzibar" in saved, b"timbuktu" in saved) == (False, True)
