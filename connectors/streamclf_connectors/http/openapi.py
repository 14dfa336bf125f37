"""The API's description in OpenAPI 3.1."""

from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response

from streamclf.records import Edit
from streamclf_connectors.http.limits import MOST_MESSAGES
from streamclf_connectors.http.settings import Role

Scalar = str | float | bool
Endpoint = Callable[[Request], Awaitable[Response]]

_ERRORS = {
    "400": "The body cannot be used. None of it was kept or learned.",
    "401": "The token is missing or wrong.",
    "403": "The token's role does not allow this. None of it was kept or learned.",
    "408": "The body was too slow to arrive.",
    "409": "The state has changed, so that a label does not fit.",
    "413": "The body, its list or a document is too large.",
    "415": "The body is compressed.",
    "429": "Too many connections, or too many large requests at once.",
    "503": "The service cannot take this now. Send it again.",
}
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A request with the same key and body is applied only once.",
    "schema": {"type": "string"},
}


class DocumentMessage(Struct):
    """A document, under the default names of its fields."""

    text: str
    id: Scalar | None = None
    label: Scalar | None = None
    labels: list[Scalar] | None = None
    labelled_by: str | None = None


class LabelMessage(Struct):
    """A label with an id or a text; `retract` or `forget` with an id or an owner; or an `edit`."""

    id: Scalar | None = None
    label: Scalar | None = None
    labels: list[Scalar] | None = None
    text: str | None = None
    labelled_by: str | None = None
    retract: bool = False
    forget: bool = False
    owner: Scalar | None = None
    edit: Edit | None = None


class Error(Struct):
    error: str


class Operation(NamedTuple):
    """A POST of JSON, a GET of JSON if it takes none, or with no types a GET of a page."""

    path: str
    endpoint: Endpoint
    summary: str
    takes: Any = None
    gives: Any = None
    role: Role = "review"
    """The least role that may ask."""

    @property
    def method(self) -> str:
        return "POST" if self.takes else "GET"

    @property
    def route(self) -> str:
        """The path as Starlette takes it. An id may have slashes."""
        return self.path.replace("{id}", "{id:path}")


def one_or_many(kind: Any) -> Any:
    return kind | Annotated[list[kind], Meta(max_length=MOST_MESSAGES)]


def description(command: str, operations: Sequence[Operation]) -> dict[str, object]:
    kinds = [Error, *(kind for each in operations for kind in (each.takes, each.gives))]
    schemas, components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    error, *bodies = ({"application/json": {"schema": schema}} for schema in schemas)
    errors = {code: {"description": cause, "content": error} for code, cause in _ERRORS.items()}
    paths: dict[str, object] = {}
    for each, takes, gives in zip(operations, bodies[::2], bodies[1::2], strict=True):
        details: dict[str, object] = {"summary": each.summary, "x-role": each.role}
        if each.takes:
            details["requestBody"] = {"required": True, "content": takes}
            details["responses"] = {"200": {"description": "Done.", "content": gives}, **errors}
        elif each.gives:
            details["parameters"] = [_ID]
            details["responses"] = {
                "200": {"description": "Found.", "content": gives},
                "404": {"description": "No kept document has this id.", "content": error},
                **{code: errors[code] for code in ("401", "403", "429", "503")},
            }
        else:
            page = {"description": "The page.", "content": {"text/html": {}}}
            details["responses"] = {"200": page, "401": page, "403": errors["403"]}
        if each.path == "/labels":
            details["parameters"] = [_KEY]
        paths[each.path] = {each.method.lower(): details}
    return {
        "openapi": "3.1.0",
        "info": {"title": f"streamclf {command}", "version": version("streamclf")},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
