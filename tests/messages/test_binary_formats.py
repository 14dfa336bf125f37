"""Avro and Protobuf values as JSON."""

import base64
import json
from contextlib import suppress

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from hypothesis import given
from hypothesis import strategies as st

from streamclf.messages import SchemaError, UnreadableError
from streamclf.messages.avro import AvroReader, AvroWriter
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
    with pytest.raises(SchemaError):
        AvroReader(json.dumps({"type": "array", "items": record("Nothing", a="null")}))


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
