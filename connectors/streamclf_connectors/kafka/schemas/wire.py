"""Finds which schema a record's key or value names: in a prefix, or in a header.

Confluent's header holds what its prefix would, but may give a GUID in place of an id.
"""

from functools import lru_cache
from typing import Literal
from uuid import UUID

from streamclf_connectors.kafka.client.types import KafkaRecord

Part = Literal["key", "value"]

_ID_BYTES, _GUID_BYTES = 5, 17
"""The lengths of an id and a GUID, with the byte that says which of the two follows."""
_CONFLUENT = {"key": "__key_schema_id", "value": "__value_schema_id"}
_APICURIO_IDS = ("globalId", "contentId", "contentHash", "artifactId")
_HEADERS = {
    part: (own, *(f"apicurio.{part}.{each}" for each in _APICURIO_IDS))
    for part, own in _CONFLUENT.items()
}


def framed(record: KafkaRecord, part: Part) -> tuple[str, bytes] | None:
    """The name of the schema that this part was written with, and the part's payload.

    A name is a GUID, or an id and a subject: two contexts of one registry may share an id.
    """
    if (data := getattr(record, part)) is None:
        return None
    if record.headers and (header := schema_header(record, part)):
        if header != _CONFLUENT[part]:
            return None
        data = (dict(record.headers)[header] or b"") + data
        if data[:1] == b"\1" and len(data) >= _GUID_BYTES:
            return str(UUID(bytes=data[1:_GUID_BYTES])), data[_GUID_BYTES:]
    if data[:1] == b"\0" and (name := _name(data[:_ID_BYTES], record.topic, part)):
        return name, data[_ID_BYTES:]
    return None


def schema_header(record: KafkaRecord, part: Part) -> str | None:
    """The header that names this part's schema.

    A program that rewrites a record often passes its headers on. So JSON needs no schema, and a
    value with Confluent's prefix needs no header of Apicurio's.
    """
    data = getattr(record, part) or b""
    if data.startswith(b'{"') and data.endswith(b"}"):
        return None
    known = _HEADERS[part][:1] if data.startswith(b"\0\0") else _HEADERS[part]
    return next((name for name, _ in record.headers if name in known), None)


def why_unread(header: str) -> str:
    """Why a value whose schema is named by this header could not be read."""
    if header in _CONFLUENT.values():
        return f"Its header {header} names a schema, which takes a --schema-registry that has it."
    return (
        f"Its schema is named by Apicurio's header {header}, which is not read. Give its producer "
        "apicurio.registry.headers.enabled=false, use-id=contentId, and before version 3 "
        "as-confluent=true."
    )


def describes(header: str, part: Part) -> bool:
    """Whether the header says how that part is encoded, and so is untrue of any other record."""
    return header == _CONFLUENT[part] or header.startswith(f"apicurio.{part}.")


def id_and_subject(name: str) -> tuple[str, str]:
    """A GUID has no subject, and neither has a name in the journal of release 0.3.0 or earlier."""
    id, _, subject = name.partition(" ")
    return id, subject


@lru_cache(1024)
def _name(prefix: bytes, topic: str, part: Part) -> str | None:
    id = int.from_bytes(prefix)
    return f"{id} {topic}-{part}" if len(prefix) == _ID_BYTES and 0 < id < 1 << 31 else None
