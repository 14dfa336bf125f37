"""Finds a reader for each schema that a batch's records name, live and again in recovery."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest

from streamclf.errors import SettingsError
from streamclf.messages import SchemaError
from streamclf_connectors.kafka.client.types import KafkaRecord
from streamclf_connectors.kafka.schemas.registry import Registry, Schema
from streamclf_connectors.kafka.settings import ConnectionSettings, RegistrySettings

log = logging.getLogger(__name__)

PREFIX = 5
"""A zero byte and a schema's id, in four bytes, come before a value in Confluent's wire format."""

_REPLICATION = 5.0
"""Seconds that a new schema may take to reach the node of the registry that answers us."""
_MOST_ABSENT = 1000


class SchemaReader(NamedTuple):
    fingerprint: str
    to_json: Callable[[bytes], bytes]
    """Takes what follows the prefix. Raises UnreadableError."""


Readers = Mapping[int, SchemaReader]
"""By the id of an Avro or Protobuf schema. A value with any other id is read as JSON."""


def schema_id(data: bytes | None) -> int | None:
    return int.from_bytes(data[1:PREFIX]) if data and not data[0] and len(data) >= PREFIX else None


def fingerprints(readers: Readers) -> dict[str, str]:
    """What the journal keeps of them."""
    return {str(id): reader.fingerprint for id, reader in readers.items()}


class SchemaReaders:
    """Each schema is fetched once in the life of the process."""

    def __init__(self, registry: Registry | None) -> None:
        self.registry = registry
        self._readers: dict[int, SchemaReader | None] = {}
        self._absent: set[int] = set()

    def check(self) -> None:
        """Raises EndpointError during an outage of the registry."""
        if self.registry:
            self.registry.check()

    def for_records(self, records: Sequence[KafkaRecord], keyed: Sequence[KafkaRecord]) -> Readers:
        """For the values of the records, and the keys of those that are `keyed`."""
        if self.registry is None:
            return {}
        prefixes = {each.value[:PREFIX] for each in records if each.value}
        prefixes |= {each.key[:PREFIX] for each in keyed if each.key}
        ids = sorted(id for id in map(schema_id, prefixes) if id is not None and 0 < id < 1 << 31)
        if absent := [id for id in ids if not self._fetch(id) and id not in self._absent]:
            age = time.time() - max(each.timestamp for each in records) / 1000
            time.sleep(min(max(_REPLICATION - age, 0), _REPLICATION))
            self._note_absent([id for id in absent if not self._fetch(id)])
        return {id: reader for id in ids if (reader := self._readers.get(id))}

    def as_journalled(self, used: Mapping[str, str], gap: Callable[[str], None]) -> Readers:
        """The readers that a batch was first read with, and no others."""
        found = {}
        for name, fingerprint in used.items():
            id = int(name)
            if self.registry is None:
                raise SettingsError(
                    "The records since the last checkpoint were read with a Schema Registry, and "
                    "recovery has to read them again. Give --schema-registry."
                )
            self._fetch(id)
            if reader := self._readers.get(id):
                found[id] = reader
            if reader is None or reader.fingerprint != fingerprint:
                gap(
                    f"{self.registry.name} no longer has the schema {id} as it was, and recovery "
                    "needs it for records that the last checkpoint has not learned from."
                )
        return found

    def _fetch(self, id: int) -> bool:
        """Whether the registry has the schema."""
        assert self.registry
        if id not in self._readers and (schema := self.registry.schema(id)):
            try:
                self._readers[id] = _reader_of(schema)
            except SchemaError as error:
                log.error(
                    "The schema %d cannot be used, so its records are rejected: %s", id, error
                )
                self._readers[id] = None
        return id in self._readers

    def _note_absent(self, ids: list[int]) -> None:
        if ids and not self._absent and self.registry:
            log.warning("%s has no schema %d, which a record names.", self.registry.name, ids[0])
        self._absent = {*ids, *(self._absent if len(self._absent) < _MOST_ABSENT else ())}


def schema_readers(settings: RegistrySettings, kafka: ConnectionSettings) -> SchemaReaders:
    """The registry's client key, if it has a password, has that of the brokers'."""
    return SchemaReaders(
        Registry(settings, kafka.ssl_password) if settings.schema_registry else None
    )


def _reader_of(schema: Schema) -> SchemaReader | None:
    fingerprint = xxh3_64_hexdigest(msgspec.json.encode([schema.text, schema.references]))
    if schema.kind == "AVRO":
        from streamclf.messages.avro import AvroReader

        references = [text for _, text in schema.references]
        return SchemaReader(fingerprint, AvroReader(schema.text, references).to_json)
    if schema.kind == "PROTOBUF":
        from streamclf.messages.protobuf import ProtobufReader

        return SchemaReader(fingerprint, ProtobufReader(schema.text, schema.references).to_json)
    return None
