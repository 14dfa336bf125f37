"""What is kept of a document's Kafka record, to publish the document again after its review."""

import msgspec
from msgspec import Struct

from streamclf.records import Document
from streamclf_connectors.kafka.client.types import Headers
from streamclf_connectors.kafka.decoding import Decoded, origin_of


class Envelope(Struct, array_like=True, gc=False):
    """A document as it came. States save envelopes, so add fields only at the end."""

    origin: str
    key: bytes | None
    headers: Headers
    message: bytes
    """The record's value, as JSON if it was Avro or Protobuf."""


_pack = msgspec.msgpack.Encoder().encode
unpack_envelope = msgspec.msgpack.Decoder(Envelope).decode


def envelope_at(batch: Decoded, index: int) -> Envelope:
    source = batch.sources[index]
    return Envelope(origin_of(source), source.key, source.headers, batch.messages[index])


def packed_envelopes(batch: Decoded) -> list[bytes]:
    """An envelope for each document of the batch, and empty bytes for each other record."""
    return [
        _pack(envelope_at(batch, index)) if isinstance(record, Document) else b""
        for index, record in enumerate(batch.records)
    ]
