"""What the registries do that cannot be run here, by mocks that follow their source."""

import base64
import json
import time
import uuid
from email.utils import formatdate

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from xxhash import xxh3_64_hexdigest

from streamclf.errors import SettingsError
from streamclf.messages import MessageSettings
from streamclf.records import Document
from streamclf_connectors.kafka.decoding import Decoding, decode
from streamclf_connectors.kafka.errors import EndpointError, RefusedError
from streamclf_connectors.kafka.schemas.readers import SchemaReaders, fingerprints
from streamclf_connectors.kafka.schemas.registry import Registry
from streamclf_connectors.kafka.settings import RegistrySettings
from tests.kafka.deployment import LIGHT
from tests.kafka.loopback import SECRET, MockRegistry
from tests.kafka.test_decoding import records

SEVEN = b"\0\0\0\0\7"
PLAIN = Decoding(MessageSettings(), multi_label=False, id_from_key=True)
GUID = uuid.UUID(int=5)


@pytest.fixture
def mock():
    with MockRegistry() as server:
        yield server


def client(mock):
    return SchemaReaders(Registry(RegistrySettings(mock.url_with_secret)))


def read(mock, batch):
    return decode(batch, PLAIN, client(mock).for_records(batch, batch))


def avro(*names, **more):
    fields = [{"name": name, "type": "string"} for name in names]
    return {"schema": json.dumps({"type": "record", "name": "Row", "fields": fields}), **more}


def test_an_id_that_two_contexts_share_is_read_by_each_topics_own_live_and_in_recovery(mock):
    reference = {"name": "Row", "subject": "row", "version": 1}
    mock.answers |= {
        "/schemas/ids/7": avro("text", "label"),
        "/schemas/ids/7?subject=eu-value": {
            "schema": '"Row"',
            "subject": ":.eu:eu-value",
            "references": [reference],
        },
        "/subjects/row/versions/1": avro("text", "label"),
        "/subjects/:.eu:row/versions/1": avro("label", "text"),
    }
    batch = records("us", SEVEN + b"\4hi\2a") + records("eu", SEVEN + b"\2a\4hi")
    live = client(mock).for_records(batch, ())
    for readers in (live, client(mock).as_journalled(fingerprints(live), pytest.fail)):
        found = decode(batch, PLAIN, readers).records
        assert [(each.text, each.labels) for each in found] == [("hi", ("a",))] * 2


def test_an_id_that_is_not_under_the_topics_subject_is_still_found(mock):
    mock.answers["/schemas/ids/7"] = avro("text")
    mock.answers["/schemas/ids/7?subject=t-value"] = 404, b'{"error_code": 40401}'
    assert read(mock, records("t", SEVEN + b"\4hi")).records[0].text == "hi"


PROTO = 'syntax = "proto3"; message T { optional string text = 1; map<string, int32> n = 2; }'
WITH_ENTRY = """syntax = "proto3"; message T { optional string text = 1; repeated NEntry n = 2;
  message NEntry { option map_entry = true; string key = 1; int32 value = 2; } }"""
BY_KARAPACE = FileDescriptorProto(
    syntax="proto3",
    message_type=[
        {
            "name": "T",
            "field": [
                {"name": "text", "number": 1, "label": 1, "type": 9, "proto3_optional": True},
                {"name": "n", "number": 2, "label": 1, "type_name": "map<string, int32>"},
            ],
        }
    ],
).SerializeToString()
PROTOBUF_VALUE = SEVEN + b"\0\x0a\2hi\x12\5\x0a\1a\x10\2"


def protobuf(schema):
    return {"schemaType": "PROTOBUF", "schema": schema}


@pytest.mark.parametrize(
    ("text", "serialized"),
    [
        (PROTO, (500, b'{"error_code": 50001}')),
        (PROTO, (200, BY_KARAPACE)),
        (PROTO, protobuf(BY_KARAPACE.decode(errors="replace"))),
        ('import "confluent/meta.proto";', protobuf(base64.b64encode(BY_KARAPACE).decode())),
        (WITH_ENTRY, protobuf(WITH_ENTRY)),
    ],
    ids=["fails", "raw body", "raw bytes", "karapace", "map_entry"],
)
def test_protobuf_is_read_whatever_the_registry_makes_of_a_descriptor(mock, text, serialized):
    mock.answers["/schemas/ids/7"] = protobuf(text)
    mock.answers["/schemas/ids/7?subject=t-value&format=serialized"] = serialized
    [message] = read(mock, records("t", PROTOBUF_VALUE)).messages
    assert json.loads(message) == {"text": "hi", "n": {"a": 2}}


def test_a_released_journal_names_a_protobuf_schema_by_its_id_and_its_descriptor(mock):
    descriptor = base64.b64encode(BY_KARAPACE).decode()
    mock.answers["/schemas/ids/7"] = protobuf(PROTO)
    mock.answers["/schemas/ids/7?format=serialized"] = protobuf(descriptor)
    journalled = {"7": xxh3_64_hexdigest(f'["{descriptor}",[]]'.encode())}
    readers = client(mock).as_journalled(journalled, pytest.fail)
    assert decode(records("t", PROTOBUF_VALUE), PLAIN, readers).records[0].text == "hi"


def test_the_schema_bytes_holds_the_message_or_the_key_itself(mock):
    mock.answers["/schemas/ids/7"] = {"schema": '"bytes"'}
    batch = records("t", SEVEN + b'{"text": "hi"}', key=SEVEN + b"t-1")
    assert read(mock, batch).records == [Document("t-1", "hi")]


def test_a_schema_that_cannot_be_used_is_named_as_the_cause(mock):
    mock.answers["/schemas/ids/7"] = {"schema": '{"type": "array", "items": "Missing"}'}
    [rejected] = read(mock, records("t", SEVEN + b"\0")).records
    assert "Its schema 7 cannot be used" in rejected.cause
    assert "Missing" in rejected.cause


@pytest.mark.parametrize(
    ("header", "path"),
    [(SEVEN, "/schemas/ids/7"), (b"\1" + GUID.bytes, f"/schemas/guids/{GUID}")],
)
def test_a_schema_in_confluents_header_is_fetched_once_and_json_needs_none(mock, header, path):
    mock.answers[path] = avro("before", "text")
    values = [b"\0\x08%04d" % number for number in range(50)]
    batch = records("t", *values, {"text": "JSON"}, headers=[("__value_schema_id", header)])
    texts = [each.text for each in read(mock, batch).records]
    assert texts == [*(f"{number:04}" for number in range(50)), "JSON"]
    assert len(mock.requests) == 1


def test_apicurios_header_is_refused_by_name_with_no_request_and_one_line_of_log(mock, caplog):
    values = [b"\0\x08%04d" % number for number in range(50)]
    batch = records("t", *values, headers=[("apicurio.value.globalId", (7).to_bytes(8))])
    [cause] = {each.cause for each in read(mock, batch).records}
    assert "apicurio.value.globalId" in cause
    assert (mock.requests, caplog.text.count(cause)) == ([], 1)


@pytest.mark.parametrize("as_date", [False, True])
def test_a_registry_that_asks_for_a_wait_gets_no_request_meanwhile(mock, as_date):
    mock.failure = 429, b""
    mock.answer_headers["Retry-After"] = (
        formatdate(time.time() + 30, usegmt=True) if as_date else 30
    )
    readers = client(mock)
    for ask in (lambda: readers.for_records(records("t", SEVEN), ()), readers.check):
        with pytest.raises(EndpointError, match="asks for a wait") as error:
            ask()
        assert 20 < error.value.retry_after <= 30
    assert len(mock.requests) == 1


def test_a_service_sends_its_headers_waits_as_told_and_can_be_stopped_meanwhile(deployment, mock):
    flags = "--schema-registry", mock.url, "--schema-registry-token", SECRET
    flags += "--schema-registry-header", "target-sr-cluster=lsrc-1"
    flags += "--schema-registry-header", "Confluent-Identity-Pool-Id=pool-2"
    service = deployment.run(*LIGHT, *flags, forked=True).ready()
    mock.failure, mock.answer_headers["Retry-After"] = (429, b""), 3000
    deployment.send("documents", [SEVEN + b"\4hi"])
    service.says("asks for a wait of 3000 s")
    time.sleep(1.5)
    assert (service.get("/readyz")[0], service.get("/healthz")[0]) == (503, 200)
    assert service.stop().count("Trying again") == 1
    sent = [
        (r.headers["target-sr-cluster"], r.headers["Confluent-Identity-Pool-Id"])
        for r in mock.requests
    ]
    assert sent == [("lsrc-1", "pool-2")] * 2


def test_a_header_that_cannot_be_sent_is_refused_and_not_shown(mock):
    with pytest.raises(SettingsError, match="printable ASCII") as refusal:
        Registry(RegistrySettings(mock.url, schema_registry_headers={"Key": "horse\n"}))
    assert "horse" not in str(refusal.value)


@pytest.mark.parametrize("sign", [{"/subjects/t-value/versions": (403, b"")}, {"/subjects": []}])
def test_a_schema_that_is_hidden_for_lack_of_a_right_stops_the_service(mock, sign):
    batch = records("t", SEVEN + b"\4hi")
    assert read(mock, batch).records[0].reason == "binary_format"
    mock.answers |= sign
    with pytest.raises(RefusedError, match="Grant the right to read"):
        read(mock, batch)
