"""Tickets as Confluent's own serializers write them, by a first schema or an extended one."""

import json
import uuid

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

FIRST = ("id", "text", "label")
EXTENDED = ("channel", "text", "id", "label")


def serializer(registry, topic, kind, names=FIRST):
    client = SchemaRegistryClient({"url": registry})
    context = SerializationContext(topic, MessageField.VALUE)
    write = {"avro": _avro, "json": _json, "protobuf": _protobuf}[kind](client, topic, names)
    return lambda ticket: write({k: v for k, v in ticket.items() if k in names}, context)


def _avro(client, topic, names):
    fields = [{"name": name, "type": ["null", "string"], "default": None} for name in names]
    schema = {"type": "record", "name": "Ticket", "doc": topic, "fields": fields}
    return AvroSerializer(client, json.dumps(schema))


def _json(client, _topic, names):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Ticket"}
    schema |= {"type": "object", "properties": {name: {"type": "string"} for name in names}}
    return JSONSerializer(json.dumps(schema), client)


def _protobuf(client, _topic, names):
    """The ticket is not the file's first type, and has a field of an imported one."""
    pool, shared = descriptor_pool.DescriptorPool(), f"{uuid.uuid4().hex}.proto"
    pool.Add(FileDescriptorProto(name=shared, syntax="proto3", message_type=[{"name": "Sender"}]))
    fields = [
        Field(name=name, number=EXTENDED.index(name) + 1, type=Field.TYPE_STRING, label=1)
        for name in names
    ]
    fields.append(Field(name="sender", number=9, type_name=".Sender", type=11, label=1))
    types = [{"name": "Other"}, {"name": "Ticket", "field": fields}]
    pool.Add(
        FileDescriptorProto(
            name="t.proto", syntax="proto3", dependency=[shared], message_type=types
        )
    )
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("Ticket"))
    write = ProtobufSerializer(kind, client)
    return lambda ticket, context: write(kind(**ticket, sender={}), context)
