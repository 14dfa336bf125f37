"""Batches of Kafka records, decoded without a broker."""

import json

import msgspec

from streamclf.messages import MessageSettings
from streamclf.messages.avro import AvroReader
from streamclf.records import Edit, Label
from streamclf_connectors.kafka.client.types import KafkaRecord
from streamclf_connectors.kafka.decoding import Decoding, decode
from streamclf_connectors.kafka.schemas.readers import SchemaReader
from streamclf_connectors.kafka.settings import LabelFieldSettings

RELEASED = b"""{"messages": {"text_fields": ["after.body"], "label_field": [],
"id_field": ["after.id"], "time_field": null, "feature_fields": [], "class_columns": [],
"label_separator": null, "label_map": [], "max_document_bytes": 16000000,
"labelled_by_field": null}, "multi_label": false, "id_from_key": false,
"forget_on_tombstone": true}"""
"""As a journal of the release before labels had a shape of their own holds it."""


def records(topic, *values, key=None, headers=()):
    """A dictionary is sent as JSON."""
    values = [json.dumps(each).encode() if isinstance(each, dict) else each for each in values]
    return [KafkaRecord(topic, 0, at, 0, 1, key, v, headers, 0) for at, v in enumerate(values)]


def test_a_released_journal_entry_is_decoded_as_it_was_then():
    then = msgspec.json.decode(RELEASED, type=Decoding)
    now = msgspec.structs.replace(then, labels=LabelFieldSettings())
    batch = records("labels", {"id": "7", "label": "a"}, None, key=b'{"id":7}')
    label, erasure = decode(batch, then, {}, ["labels"]).records
    assert (label.reason, erasure.ids) == ("no_id", ('{"id":7}',))
    label, erasure = decode(batch, now, {}, ["labels"]).records
    assert (label, erasure.ids) == (Label("7", ("a",)), ('{"id":7}', "7"))


def test_the_defaults_that_journals_leave_out_are_as_released():
    saved = json.loads(RELEASED)["messages"] | {"text_fields": [], "id_field": []}
    assert msgspec.convert(saved, MessageSettings) == msgspec.convert({}, MessageSettings)


def test_a_key_with_a_schema_names_the_document_to_erase():
    schema = {"type": "record", "name": "Key", "fields": [{"name": "id", "type": "int"}]}
    readers = {"3 documents-key": SchemaReader([""], AvroReader(json.dumps(schema)).to_json)}
    decoding = Decoding(MessageSettings(), False, False, True, LabelFieldSettings())
    batch = records("documents", None, key=b"\0\0\0\0\3\x22")
    assert decode(batch, decoding, readers).records == [Edit("forget", ("17",), yes=True)]


def test_a_learner_and_its_scorers_together_count_and_reject_each_record_once():
    labels = LabelFieldSettings(labels_where=("op=u",), labels_in_documents=True)
    decoding = Decoding(MessageSettings(where=("op=c",)), False, False, labels=labels)
    batch = records("documents", {"op": "c"}, {"op": "u"}, {"op": "d"}, None)
    batch += records("labels", {"op": "d"}, {"op": "u"})

    def tally(duty, sources):
        decoded = decode(sources, decoding, {}, ["labels"], duty)
        return [each.origin for each in decoded.records] + ["left out"] * decoded.filtered

    shared = tally("documents", batch[:4]) + tally("labels", batch)
    assert sorted(shared) == sorted(tally("both", batch))
    assert len(shared) == 6
