"""Finds a reader for each schema that a batch's records name, live and again in recovery."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest

from streamclf.errors import SettingsError
from streamclf.messages import SchemaError, UnreadableError
from streamclf_connectors.kafka.client.types import KafkaRecord
from streamclf_connectors.kafka.schemas.registry import Registry, Schema
from streamclf_connectors.kafka.schemas.wire import Part, framed, id_and_subject
from streamclf_connectors.kafka.settings import ConnectionSettings, RegistrySettings

log = logging.getLogger(__name__)

_REPLICATION = 5.0
"""The seconds that a new schema may take to reach the registry's answering node."""
_MOST_ABSENT = 1000


class SchemaReader(NamedTuple):
    fingerprints: Sequence[str]
    """A hash of each form in which the registry gave the schema. The journal keeps the first."""
    to_json: Callable[[bytes], bytes]
    """Turns a value into JSON, or raises UnreadableError."""


Readers = Mapping[str, SchemaReader]
"""Readers by the name of an Avro or Protobuf schema. Any other value is read as JSON."""


def reader_of(
    record: KafkaRecord, part: Part, readers: Readers
) -> tuple[SchemaReader, bytes] | None:
    """Return the reader of a key or a value, and the bytes for the reader."""
    if not (found := framed(record, part)):
        return None
    name, payload = found
    reader = readers.get(name) or readers.get(id_and_subject(name)[0])
    return (reader, payload) if reader else None


def fingerprints(readers: Readers) -> dict[str, str]:
    """Return the readers' fingerprints, as the journal keeps them."""
    return {name: reader.fingerprints[0] for name, reader in readers.items()}


class SchemaReaders:
    """A cache of readers, which fetches each schema once in the life of the process."""

    def __init__(self, registry: Registry | None) -> None:
        self.registry = registry
        self._readers: dict[str, SchemaReader | None] = {}
        self._absent: set[str] = set()

    def check(self) -> None:
        """Raises EndpointError during an outage of the registry."""
        if self.registry:
            self.registry.check()

    def for_records(self, records: Sequence[KafkaRecord], keyed: Sequence[KafkaRecord]) -> Readers:
        """Return the readers for the records' values, and for the keys of `keyed` records."""
        if self.registry is None:
            return {}
        named = {found[0] for each in records if (found := framed(each, "value"))}
        names = sorted(named.union(found[0] for each in keyed if (found := framed(each, "key"))))
        if absent := [name for name in names if not self._fetch(name) and name not in self._absent]:
            age = time.time() - max(each.timestamp for each in records) / 1000
            time.sleep(min(max(_REPLICATION - age, 0), _REPLICATION))
            self._note_absent([name for name in absent if not self._fetch(name)])
        return {name: reader for name in names if (reader := self._readers.get(name))}

    def as_journalled(self, used: Mapping[str, str], gap: Callable[[str], None]) -> Readers:
        """The readers that a batch was first read with, and no others."""
        found = {}
        for name, fingerprint in used.items():
            if self.registry is None:
                raise SettingsError(
                    "The records since the last checkpoint were read with a Schema Registry, and "
                    "recovery has to read them again. Give --schema-registry."
                )
            self._fetch(name)
            if reader := self._readers.get(name):
                found[name] = reader
            if reader is None or fingerprint not in reader.fingerprints:
                gap(
                    f"{self.registry.name} no longer has the schema {id_and_subject(name)[0]} as "
                    "it was, and recovery needs it for records that the last checkpoint has not "
                    "learned from."
                )
        return found

    def _fetch(self, name: str) -> bool:
        """Fetch a schema, and return whether the registry has the schema."""
        assert self.registry
        id, subject = id_and_subject(name)
        if name not in self._readers and (forms := self.registry.schema(id, subject)):
            self._readers[name] = None if forms[0].kind == "JSON" else _reader_for(id, forms)
        return name in self._readers

    def _note_absent(self, names: list[str]) -> None:
        assert self.registry
        for subject in {id_and_subject(name)[1] for name in names}:
            self.registry.check_right_to(subject)
        if names and not self._absent:
            id, _ = id_and_subject(names[0])
            log.warning("%s has no schema %s, which a record names.", self.registry.name, id)
        self._absent = {*names, *(self._absent if len(self._absent) < _MOST_ABSENT else ())}


def schema_readers(settings: RegistrySettings, kafka: ConnectionSettings) -> SchemaReaders:
    """Build the readers. The registry's client key has the same password as the brokers'."""
    return SchemaReaders(
        Registry(settings, kafka.ssl_password) if settings.schema_registry else None
    )


def _reader_for(id: str, forms: Sequence[Schema]) -> SchemaReader:
    """Return a reader for the last usable form, or else a reader that rejects with the cause."""
    prints = [xxh3_64_hexdigest(msgspec.json.encode([one.text, one.references])) for one in forms]
    for schema in reversed(forms):
        try:
            return SchemaReader(prints, _converter(schema))
        except SchemaError as error:
            cause = f"Its schema {id} cannot be used: {error}"
    log.error("Records are rejected. %s", cause)

    def reject(_: bytes) -> bytes:
        raise UnreadableError("binary_format", cause)

    return SchemaReader(prints, reject)


def _converter(schema: Schema) -> Callable[[bytes], bytes]:
    if schema.kind == "AVRO":
        from streamclf.messages.avro import AvroReader

        return AvroReader(schema.text, [text for _, text in schema.references]).to_json
    if schema.kind == "PROTOBUF":
        from streamclf.messages.protobuf import ProtobufReader

        return ProtobufReader(schema.text, schema.references).to_json
    raise SchemaError(f"its type is {schema.kind}, not Avro, Protobuf or JSON.")
