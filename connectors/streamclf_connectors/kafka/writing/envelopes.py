"""What is kept of a document's Kafka record, to publish the document again after its review."""

import msgspec
from msgspec import Struct

from streamclf.messages import strict_json
from streamclf.messages.masking import Masker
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


def masked_headers(headers: Headers, masker: Masker) -> Headers:
    return [(name, value and masker.raw(value)) for name, value in headers]


def packed_envelopes(batch: Decoded, masker: Masker) -> list[bytes]:
    """An envelope for each document of the batch, and empty bytes for each other record."""
    return [
        _pack(_masked(envelope_at(batch, index), masker)) if isinstance(record, Document) else b""
        for index, record in enumerate(batch.records)
    ]


def _masked(envelope: Envelope, masker: Masker) -> Envelope:
    """The key stays, as an id does: it decides the partition."""
    if masker:
        envelope.headers = masked_headers(envelope.headers, masker)
        envelope.message = masker.raw(strict_json(envelope.message))
    return envelope
