"""A client for Confluent's Schema Registry API, which Apicurio, Karapace and Redpanda also serve.

A schema counts as missing only if the registry says so. Any other failure is an outage.
"""

import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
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
_NOT_OFFERED = (400, 404, 406, 422, 500, 501)
"""Answers to a request for a descriptor that are no outage. Karapace's, with references, is 500."""
_DESCRIPTOR = "format=serialized"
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
    subject: str | None = None


class Schema(Struct, frozen=True):
    kind: str
    """AVRO, PROTOBUF or JSON."""
    text: str
    references: list[tuple[str, str]]
    """The name and text of each referenced schema, in order of dependency."""


class _NoDescriptorError(Exception):
    """The registry gives a Protobuf schema only as stored, and not as a descriptor."""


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
        for header, value in settings.schema_registry_headers.items():
            if not re.fullmatch(r"[\w-]+:[ -~]*", f"{header}:{value}", re.ASCII):
                raise SettingsError(f"{flag}-header takes NAME=VALUE, in printable ASCII.")
        endpoint.headers = settings.schema_registry_headers
        self.name = endpoint.name
        self._known: tuple[str, str] | None = None
        """The path and query of a schema that the registry has given."""
        self._subjects_read: set[str] = set()
        self._failed: Callable[[], object] | None = self._greet

    def check(self) -> None:
        """Raise unless the registry answers. Only a first or a failed request is made again."""
        if self._failed:
            self._failed()
            self._failed = None

    def schema(self, id: str, subject: str = "") -> list[Schema]:
        """Return the forms of an id's or a GUID's schema: as stored, and as a Protobuf descriptor.

        The list is empty if the registry lacks the schema, and has no descriptor if the registry
        cannot make one.
        """
        path = f"/schemas/{'ids' if id.isdecimal() else 'guids'}/{id}"
        with self._retried_by_check(lambda: self.schema(id, subject)):
            # With other strategies for naming subjects, the id is not under the topic's own.
            for query in dict.fromkeys([subject and f"subject={quote(subject, safe='')}", ""]):
                if stored := self._stored(path, query):
                    break
            else:
                if self._known and not self._stored(*self._known):
                    raise self._endpoint.failure(f"has lost {self._known[0]}")
                return []
            self._known = path, query
            self._subjects_read.add(subject)
            forms = [self._with_references(stored, self._stored)]
            if stored.schema_type == "PROTOBUF":
                with suppress(_NoDescriptorError):
                    descriptor = self._descriptor(path, query)
                    forms.append(self._with_references(descriptor, self._descriptor))
            return forms

    def check_right_to(self, subject: str) -> None:
        """Raise if a schema that seems absent may only be hidden, as Karapace does."""
        if not (subject and self._endpoint.authorization) or subject in self._subjects_read:
            return
        path = f"/subjects/{quote(subject, safe='')}/versions"
        if self._endpoint.request(path).status in (401, 403) or (
            self._known is None and self._endpoint.request("/subjects", "limit=1").content == b"[]"
        ):
            raise RefusedError(
                f"{self.name} does not show this user the schema of a record, nor the subject "
                f"{subject}. Grant the right to read that subject, or check --schema-registry."
            )

    def register(self, subject: str, schema: dict[str, Any]) -> int:
        """Return an Avro schema's id. A schema that is already there needs no right to write."""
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

    def _with_references(
        self, stored: _Stored, fetch: Callable[[str, str], _Stored | None]
    ) -> Schema:
        needed: dict[_Reference, str] = {}
        seen: set[_Reference] = set()

        def add_those_of(parent: _Stored, parent_subject: str) -> None:
            for each in parent.references or ():
                if each not in seen:
                    seen.add(each)
                    subject = _in_context_of(parent_subject, each.subject)
                    path = f"/subjects/{quote(subject, safe='')}/versions/{each.version}"
                    if (found := fetch(path, "deleted=true")) is None:
                        raise self._endpoint.failure(f"has lost {path}, which a schema refers to")
                    add_those_of(found, subject)
                    needed[each] = found.schema

        if (kind := stored.schema_type or "AVRO") != "JSON":
            add_those_of(stored, stored.subject or "")
        return Schema(kind, stored.schema, [(each.name, needed[each]) for each in needed])

    def _stored(self, path: str, query: str = "") -> _Stored | None:
        try:
            return msgspec.convert(self._ask(path, query=query), _Stored | None)
        except msgspec.ValidationError:
            raise self._endpoint.failure(f"gave no schema for {path}") from None

    def _descriptor(self, path: str, query: str) -> _Stored:
        query = f"{query}&{_DESCRIPTOR}".lstrip("&")
        try:
            return msgspec.convert(self._ask(path, query=query, absent=_NOT_OFFERED), _Stored)
        except msgspec.ValidationError:
            raise _NoDescriptorError from None

    def _ask(
        self, path: str, body: bytes | None = None, query: str = "", absent: Collection[int] = ()
    ) -> dict[str, Any] | None:
        """Return the answer, or None for "not found". `absent` has more statuses that mean so."""
        kind = "application/vnd.schemaregistry.v1+json" if body else ""
        deadline = time.monotonic() + _BLIP
        while True:
            try:
                answer = self._endpoint.request(path, query, body, kind)
                if answer.status == 200:
                    return answer.body
                if answer.status in absent or _says_absent(path, answer):
                    return None
                self._raise(path, answer)
            except EndpointError as error:
                if time.monotonic() + error.retry_after > deadline:
                    raise
                time.sleep(max(error.retry_after, _BLIP / 8))

    def _raise(self, path: str, answer: Answer) -> None:
        if answer.status not in _REFUSALS:
            raise self._endpoint.failure(f"answered HTTP {answer.status} for {path}")
        advice = (
            "Check --schema-registry-username and --schema-registry-password, and their rights."
            if answer.status in (401, 403)
            else "That subject holds a schema that is not compatible with that of predictions."
        )
        raise RefusedError(f"{self.name} refused {path} (HTTP {answer.status}). {advice}")


def _says_absent(path: str, answer: Answer) -> bool:
    """Whether the answer means "not found". Registries without GUIDs have no code for that."""
    return answer.status == 404 and (answer.body.get("error_code") in _ABSENT or "/guids/" in path)


def _in_context_of(parent: str, subject: str) -> str:
    """Qualify a reference that has no context, such as `:.shop:`, with its parent's context."""
    context = re.match(r":\.[^:]*:", parent)
    return context[0] + subject if context and not subject.startswith(":") else subject
