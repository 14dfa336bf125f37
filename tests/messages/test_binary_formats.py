"""Avro and Protobuf values as JSON."""

import base64
import io
import json
from contextlib import suppress

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from hypothesis import given
from hypothesis import strategies as st

from streamclf.messages import SchemaError, UnreadableError
from streamclf.messages.avro import AvroReader, AvroWriter, container_values
from streamclf.messages.protobuf import ProtobufReader


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": k, "type": v} for k, v in fields.items()],
    }


ROW = record("shop.Row", body="string", until={"type": "long", "logicalType": "timestamp-micros"})
ENVELOPE = record("Envelope", before=["null", "shop.Row"], after=["null", "shop.Row"])
PROTO = """syntax = "proto3";
import "google/protobuf/timestamp.proto";
import "shared/team.proto";
message Outer {
  message Ticket {
    string the_text = 1; int64 time = 2; Team team = 3; optional string label = 4;
    google.protobuf.Timestamp seen = 5; map<string, int32> counts = 6; repeated string tags = 7;
  }
}"""
TEAM = "shared/team.proto", 'syntax = "proto3"; enum Team { NONE = 0; BILLING = 1; }'


@pytest.fixture(scope="module")
def readers():
    return AvroReader(json.dumps(ENVELOPE), [json.dumps(ROW)]), ProtobufReader(PROTO, [TEAM])


def test_avro_follows_references_and_keeps_a_time_that_python_cannot_hold(readers):
    row = {"body": "hi", "until": 2**63 - 1}
    value = AvroWriter(record("Row", body="string", until="long")).write(row)
    assert json.loads(readers[0].to_json(b"\0\2" + value)) == {"before": None, "after": row}
    union = AvroReader(json.dumps(["null", "shop.Row"]), [json.dumps(ROW)])
    assert json.loads(union.to_json(b"\2" + value)) == row


def test_avro_that_would_take_the_stack_or_the_memory_is_refused():
    chain = AvroReader(json.dumps(record("Link", next=["null", "Link"])))
    assert chain.to_json(b"\2\0") == b'{"next":{"next":null}}'
    with pytest.raises(UnreadableError, match="too deep"):
        chain.to_json(b"\2" * 500_000 + b"\0")
    endless = AvroReader(json.dumps({"type": "array", "items": record("Nothing", a="null")}))
    with pytest.raises(UnreadableError, match="items that hold nothing"):
        endless.to_json(AvroWriter("long").write(2**60) + b"\0")
    assert endless.to_json(b"\4\0") == b"[null,null]"


def decimal(**parameters):
    return {"type": "bytes", "logicalType": "decimal", **parameters}


DATE = {"type": "int", "logicalType": "date"}


@pytest.mark.parametrize(
    ("field", "stored", "read"),
    [
        ({"type": "string", "default": None}, b"\2a", "a"),
        ({"type": ["null", "int"], "default": "none", "aliases": "old"}, b"\0", None),
        ({"type": decimal(precision=4, scale=2)}, b"\2\xff", -0.01),
        ({"type": decimal(precision=2, scale=5)}, b"\2\1", "AQ=="),
        ({"type": decimal(scale="2")}, b"\2\1", "AQ=="),
        ({"type": DATE}, b"\2", "1970-01-02"),
        ({"type": DATE}, b"\xfe\xff\xff\xff\x0f", 2**31 - 1),
        ({"type": {"type": "array", "items": record("Empty")}}, b"\2\0", [None]),
        ({"type": {"type": "fixed", "name": "None", "size": 0}}, b"", {}),
        ({"type": ["null", {"type": "Row"}]}, b"\0", None),
        ({"type": "string"}, b"\2\xff", "\ufffd"),
    ],
)
def test_a_field_that_java_reads_costs_no_avro_record_or_file_its_text(field, stored, read):
    schema = record("Row", text="string")
    schema["fields"].insert(0, {"name": "odd", **field})
    text, value = json.dumps(schema).encode(), stored + b"\4hi"
    assert json.loads(AvroReader(text).to_json(value)) == {"odd": read, "text": "hi"}

    metadata = AvroWriter({"type": "map", "values": "bytes"}).write({"avro.schema": text})
    block = b"\2" + AvroWriter("bytes").write(value)
    file = io.BytesIO(b"Obj\1" + metadata + bytes(16) + block + bytes(16))
    assert list(map(json.loads, container_values(file))) == [{"odd": read, "text": "hi"}]


def test_a_name_may_be_that_of_a_type_with_no_namespace():
    schema = record("shop.Ticket", sender=record("Sender", team="Team"), team="Team")
    reader = AvroReader(json.dumps(schema), [json.dumps(record("Team", id="int"))])
    assert reader.to_json(b"\2\4") == b'{"sender":{"team":{"id":1}},"team":{"id":2}}'


def test_padding_after_an_avro_value_is_passed_over_and_nothing_else_is():
    reader = AvroReader(json.dumps(record("Row", text="string")))
    assert reader.to_json(b"\4hi\0\0") == b'{"text":"hi"}'
    with pytest.raises(UnreadableError, match="longer than its Avro schema"):
        reader.to_json(b"\4hi\4ho")


def test_protobuf_is_read_with_karapaces_indices_and_a_time_past_9999(readers):
    teams = ProtobufReader('syntax = "proto3"; message A {} message B { string b = 1; }')
    assert teams.to_json(b"\1\1\x0a\2hi") == teams.to_json(b"\2\2\x0a\2hi") == b'{"b":"hi"}'
    late = b"\4\0\0\x2a\x07\x08\x80\x80\x80\x80\x80\x20"
    assert json.loads(readers[1].to_json(late))["seen"] == {"seconds": 2**40, "nanos": 0}


def test_protobuf_text_is_compiled_with_its_imports(readers):
    value = b"\4\0\0" + b"\x0a\x02hi\x10\x05\x18\x01\x2a\x02\x08\x3c\x32\x05\x0a\x01a\x10\x02"
    assert json.loads(readers[1].to_json(value)) == {
        **{"the_text": "hi", "time": 5, "team": "BILLING", "label": None},
        **{"seen": "1970-01-01T00:01:00Z", "counts": {"a": 2}, "tags": []},
    }
    with pytest.raises(SchemaError, match=r"team\.proto"):
        ProtobufReader(PROTO)


def test_a_protobuf_type_that_the_registry_leaves_out_is_read_as_bytes():
    field = {"name": "due", "number": 1, "label": 1, "type": 11, "type_name": ".google.type.Date"}
    imports = ["google/type/date.proto", "confluent/meta.proto"]
    file = FileDescriptorProto(dependency=imports, message_type=[{"name": "T", "field": [field]}])
    reader = ProtobufReader(base64.b64encode(file.SerializeToString()).decode())
    assert reader.to_json(b"\0\x0a\x02\x08\x01") == b'{"due":"CAE="}'


@given(st.sampled_from([b"", b"\0\2", b"\4\0\0"]), st.binary())
def test_any_bytes_give_json_or_a_rejection(readers, start, rest):
    for reader in readers:
        with suppress(UnreadableError):
            assert isinstance(json.loads(reader.to_json(start + rest)), dict)
