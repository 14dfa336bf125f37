"""A client for Confluent's Schema Registry API, which Apicurio, Karapace and Redpanda also serve.

Only the registry's own word that it lacks a schema counts as that. Any other failure is an outage.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from streamclf.errors import SettingsError
from streamclf_connectors.kafka.endpoint import Answer, Endpoint, tls_context
from streamclf_connectors.kafka.errors import EndpointError, RefusedError
from streamclf_connectors.kafka.settings import RegistrySettings

_NO_SUCH_SUBJECT, _NO_SUCH_VERSION, _NO_SUCH_SCHEMA = 40401, 40402, 40403
_ABSENT = (_NO_SUCH_SUBJECT, _NO_SUCH_VERSION, _NO_SUCH_SCHEMA)
_REFUSALS = (401, 403, 409, 422)
_BLIP = 2.0
"""Seconds for which a request is repeated before the registry counts as lost."""


class _Reference(Struct, frozen=True):
    name: str
    subject: str
    version: int


class _Stored(Struct, frozen=True, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class Schema(Struct, frozen=True):
    kind: str
    """AVRO, PROTOBUF or JSON."""
    text: str
    references: list[tuple[str, str]]
    """The name and text of each schema that it needs, after those that this one needs itself."""


class Registry:
    def __init__(self, settings: RegistrySettings, key_password: str | None = None) -> None:
        flag, url = "--schema-registry", settings.schema_registry or ""
        certificate = settings.schema_registry_certfile, settings.schema_registry_keyfile
        tls = tls_context(flag, settings.schema_registry_cafile, *certificate, key_password)
        self._endpoint = endpoint = Endpoint("The Schema Registry", flag, url, tls)
        user = settings.schema_registry_username or endpoint.user
        password = settings.schema_registry_password or endpoint.password
        if settings.schema_registry_token:
            endpoint.authorization = f"Bearer {settings.schema_registry_token.strip()}"
        elif user:
            endpoint.sign_in(user, password)
        elif password:
            raise SettingsError(f"{flag}-password needs {flag}-username.")
        self.name = endpoint.name
        self._known_id: int | None = None
        self._failed: Callable[[], object] | None = self._greet

    def check(self) -> None:
        """Raise unless it answers. It is asked only at first, and again what it last failed at."""
        if self._failed:
            self._failed()
            self._failed = None

    def schema(self, id: int) -> Schema | None:
        """None if the registry has none with this id."""
        with self._retried_by_check(lambda: self.schema(id)):
            if (stored := self._stored(f"/schemas/ids/{id}")) is None:
                if self._known_id and not self._stored(f"/schemas/ids/{self._known_id}"):
                    raise self._endpoint.failure(f"has lost its schema {self._known_id}")
                return None
            self._known_id, kind = id, stored.schema_type or "AVRO"
            needed: dict[_Reference, str] = {}
            if kind != "JSON":
                self._add_references(stored, needed, set())
            return Schema(kind, stored.schema, [(each.name, needed[each]) for each in needed])

    def register(self, subject: str, schema: dict[str, Any]) -> int:
        """The id of an Avro schema. One that is already there needs no right to write."""
        body = msgspec.json.encode({"schema": msgspec.json.encode(schema).decode()})
        path = f"/subjects/{quote(subject, safe='')}"
        with self._retried_by_check(lambda: self._ask(path, body)):
            found = self._ask(path, body) or self._ask(f"{path}/versions", body) or {}
            if not isinstance(id := found.get("id"), int):
                raise self._endpoint.failure(f"gave no id for the subject {subject}")
            return id

    @contextmanager
    def _retried_by_check(self, again: Callable[[], object]) -> Iterator[None]:
        try:
            yield
        except EndpointError:
            self._failed = again
            raise

    def _greet(self) -> None:
        answer = self._endpoint.request("/subjects", "limit=1")
        if answer.status not in (200, 403):  # Listing subjects is a right that is not needed.
            self._raise("/subjects", answer)

    def _add_references(
        self, stored: _Stored, needed: dict[_Reference, str], seen: set[_Reference]
    ) -> None:
        for each in stored.references or ():
            if each not in seen:
                seen.add(each)
                path = f"/subjects/{quote(each.subject, safe='')}/versions/{each.version}"
                if (found := self._stored(path, "deleted=true")) is None:
                    raise self._endpoint.failure(f"has lost {path}, which a schema refers to")
                self._add_references(found, needed, seen)
                needed[each] = found.schema

    def _stored(self, path: str, query: str = "") -> _Stored | None:
        try:
            if (found := self._ask(path, query=query)) is None:
                return None
            if found.get("schemaType") == "PROTOBUF":  # As a descriptor, where that can be had.
                found = self._ask(path, query=f"{query}&format=serialized".lstrip("&"), usual=found)
            return msgspec.convert(found, _Stored)
        except msgspec.ValidationError:
            raise self._endpoint.failure(f"gave no schema for {path}") from None

    def _ask(
        self,
        path: str,
        body: bytes | None = None,
        query: str = "",
        usual: dict[str, Any] | None = None,
    ) -> dict[str, Any] | None:
        """None if there is no such thing. `usual` is the result if the query is not understood."""
        kind = "application/vnd.schemaregistry.v1+json" if body else ""
        deadline = time.monotonic() + _BLIP
        while True:
            try:
                answer = self._endpoint.request(path, query, body, kind)
                if answer.status == 200:
                    return answer.body
                if answer.status == 404 and answer.body.get("error_code") in _ABSENT:
                    return None
                if usual and answer.status in (400, 422, 501):
                    return usual
                self._raise(path, answer)
            except EndpointError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(_BLIP / 8)

    def _raise(self, path: str, answer: Answer) -> None:
        if answer.status not in _REFUSALS:
            raise self._endpoint.failure(f"answered HTTP {answer.status} for {path}")
        advice = (
            "Check --schema-registry-username and --schema-registry-password, and their rights."
            if answer.status in (401, 403)
            else "That subject holds a schema that is not compatible with that of predictions."
        )
        raise RefusedError(f"{self.name} refused {path} (HTTP {answer.status}). {advice}")
