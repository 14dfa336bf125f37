"""Parses bytes into a JSON object, or gives the reason that the bytes hold no object."""

import io
import json
import re
import reprlib
from collections.abc import Iterable
from functools import cache
from itertools import repeat
from typing import Any, cast

import msgspec

from streamclf.records import Reason, Rejected

MAX_NESTING = 100

Message = dict[str, Any]
"""A JSON object, or a table's row under the names of its columns."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_SCHEMA_REGISTRY_PREFIX = 5
_SHALLOW = 5
_decode_json = msgspec.json.Decoder().decode
_skip_json = msgspec.json.Decoder(msgspec.Raw).decode


class UnreadableError(Exception):
    """A record cannot be used. The record is rejected, and the stream goes on."""

    def __init__(self, reason: Reason, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason

    def rejected(self, origin: str, raw: bytes = b"") -> Rejected:
        return Rejected(self.reason, str(self), origin, raw)


class SchemaError(Exception):
    """An Avro or Protobuf schema cannot be used."""


def too_large(limit: int) -> UnreadableError:
    return UnreadableError("too_large", f"It is over {limit:,} bytes (--max-document-bytes).")


def parse_message(raw: bytes) -> Message:
    """Return the JSON object in these bytes, or raise UnreadableError."""
    try:
        try:
            message = _decode_json(raw)
        except ValueError:
            message = _parse_irregular(raw)
    except RecursionError:
        raise _too_deep() from None
    if not isinstance(message, dict):
        raise UnreadableError("not_object", f"It is {reprlib.repr(message)}, not a JSON object.")
    for value in message.values():
        if type(value) is not str:
            _check_nesting(value, MAX_NESTING - 1)
    return message


def parse_regular(raws: Iterable[bytes]) -> list[Message]:
    """Parse many messages. Raise ValueError unless all are strict, shallow JSON objects."""
    return list(map(_shallow_decoder().decode, raws))


def parse_lines(block: bytes) -> list[Message]:
    """Parse lines as `parse_regular` does, but faster. No line may be blank."""
    messages, lines = _shallow_decoder().decode_lines(block), io.BytesIO(block).readlines()
    # The parser takes any white space between objects, and line feeds within one. But no object
    # holds "}" and "{" with only a line's end between, so such lines hold one or more each.
    if not (
        len(messages) == len(lines)
        and all(map(bytes.startswith, lines, repeat(b"{")))
        and all(map(bytes.endswith, lines, repeat((b"}\n", b"}\r\n", b"}"))))
    ):
        raise ValueError("The lines are not one object each.")
    return messages


@cache
def _shallow_decoder() -> msgspec.json.Decoder[Message]:
    """Return a decoder whose type limits the nesting, so that no value needs a second look."""
    scalar = value = cast(Any, str | int | float | bool | None)
    for _ in range(_SHALLOW):
        value = scalar | list[value] | dict[str, value]  # type: ignore[valid-type]
    return msgspec.json.Decoder(dict[str, value])  # type: ignore[valid-type]


def strict_json(raw: bytes) -> bytes:
    """Return a readable message as JSON that any parser takes."""
    try:
        _skip_json(raw)
    except ValueError:
        return msgspec.json.encode(parse_message(raw))
    return raw


def _parse_irregular(raw: bytes) -> object:
    """Parse the near-JSON of real producers: a Schema Registry prefix, NaN, half an emoji."""
    framed = raw.startswith(b"\0")
    try:
        text = raw[_SCHEMA_REGISTRY_PREFIX if framed else 0 :].decode("utf-8-sig")
        value = json.loads(text, parse_constant=lambda _: None)
    except ValueError as error:
        if framed:
            raise UnreadableError(
                "binary_format",
                f"It is Avro or Protobuf with the schema {int.from_bytes(raw[1:5])}, which takes "
                "a --schema-registry that has that schema.",
            ) from None
        if isinstance(error, UnicodeError):
            raise UnreadableError(
                "not_utf8", f"It is not UTF-8 ({error}), nor Avro or Protobuf with a schema's id."
            ) from None
        raise UnreadableError("not_json", f"It is not JSON: {error}.") from None
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def well_formed(text: str) -> str:
    """The text without the lone surrogates that UTF-8 cannot hold."""
    return _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text)


def _check_nesting(value: object, room: int) -> None:
    # The parser's own limit moves with the caller's stack, and recovery must reject the same.
    if isinstance(value, dict | list):
        if not room:
            raise _too_deep()
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, room - 1)


def _too_deep() -> UnreadableError:
    return UnreadableError("too_deep", f"It is nested more than {MAX_NESTING} levels deep.")


def nested_value(message: Message, path: str) -> object:
    """The value at a path such as `ticket.comments.0.body`, or None."""
    value: object = message
    for step in path.split("."):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value
