"""Turns Avro values into JSON, to be read like any other message."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import IO, Any

import msgspec

from streamclf.errors import StreamclfError
from streamclf.messages.parsing import SchemaError, UnreadableError

try:
    import fastavro
    from fastavro import _read_py
except ImportError:
    raise StreamclfError("Avro needs the extra 'avro': pip install fastavro.") from None

_ENCODED_AS = ("type", "name", "namespace", "fields", "items", "values", "symbols", "size")
"""The keys of a schema that decide the bytes. Java reads values however wrong the rest is."""
_MOST_EMPTY_ITEMS = 10_000
_EPOCH = date(1970, 1, 1).toordinal()
_CONTAINER_HEADER: dict[str, Any] = {
    "type": "record",
    "name": "Header",
    "fields": [
        {"name": "magic", "type": {"type": "fixed", "name": "Magic", "size": 4}},
        {"name": "metadata", "type": {"type": "map", "values": "bytes"}},
        {"name": "sync", "type": {"type": "fixed", "name": "Sync", "size": 16}},
    ],
}
_encode = msgspec.json.Encoder(decimal_format="number").encode


class AvroReader:
    """Reads values by the schema that they were written with."""

    def __init__(self, schema: str, references: Sequence[str] = ()) -> None:
        """`references` define the names that the schema uses, in order of dependency."""
        named: dict[str, Any] = {}
        self._empty_items = 0
        try:
            for text in (*references, schema):
                self._schema = _parsed(json.loads(text, object_hook=_stored), named)
            self._is_bytes = self._schema == "bytes"
            # Only a record carries the named types along, so any other schema is put in one.
            self._is_record = isinstance(self._schema, dict) and self._schema["type"] == "record"
            if not self._is_record:
                self._schema = _parsed(_record_of(self._schema), named)
            # The compiled reader would overflow the stack on a deep value of a recursive type.
            recursive = _Sizes(named, self._count_empty_item).is_recursive(self._schema)
        except Exception as error:  # fastavro has no one class for a malformed schema.
            raise SchemaError(f"{type(error).__name__}: {error}") from None
        self._read: Any = (_read_py if recursive else fastavro).schemaless_reader

    def to_json(self, value: bytes) -> bytes:
        """Decode a value. With the schema "bytes", Confluent's serializers write no length."""
        if self._is_bytes:
            return value
        stream = io.BytesIO(value)
        message = self.next_json(stream)
        # A buffer's padding is harmless. Anything else is the sign of a wrong schema.
        if stream.read().strip(b"\0"):
            raise UnreadableError("binary_format", "It is longer than its Avro schema allows.")
        return message

    def next_json(self, stream: IO[bytes]) -> bytes:
        self._empty_items = 0
        try:
            value = self._read(stream, self._schema, handle_unicode_errors="replace")
            if self._is_record:
                return _encode(value)
            return bytes(value["value"]) if self._is_bytes else _encode(value["value"])
        except RecursionError:
            raise UnreadableError("too_deep", "It is nested too deep to be read.") from None
        except (ValueError, LookupError, EOFError, ArithmeticError, TypeError) as error:
            cause = f"It does not fit its Avro schema ({type(error).__name__})."
            raise UnreadableError("binary_format", cause) from None

    def _count_empty_item(self) -> None:
        self._empty_items += 1
        if self._empty_items > _MOST_EMPTY_ITEMS:
            cause = f"Its arrays have over {_MOST_EMPTY_ITEMS:,} items that hold nothing."
            raise UnreadableError("too_large", cause)


class AvroWriter:
    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = fastavro.parse_schema(schema)

    def write(self, value: object) -> bytes:
        stream = io.BytesIO()
        fastavro.schemaless_writer(stream, self._schema, value)
        return stream.getvalue()


def container_values(file: IO[bytes]) -> Iterator[bytes]:
    """Each value of an object container file, as JSON."""
    header: Any = fastavro.schemaless_reader(file, _CONTAINER_HEADER)
    reader = AvroReader(header["metadata"]["avro.schema"].decode())
    # fastavro only unpacks the blocks, and is not shown a schema that it might refuse.
    header["metadata"]["avro.schema"] = b'"null"'
    rewritten: Any = _Rewritten(AvroWriter(_CONTAINER_HEADER).write(header), file)
    blocks: Any = fastavro.block_reader(rewritten)
    for block in blocks:
        for _ in range(block.num_records):
            yield reader.next_json(block.bytes_)


class _Rewritten(io.BytesIO):
    """A stream that gives a new header, and then the rest of a file."""

    def __init__(self, header: bytes, rest: IO[bytes]) -> None:
        super().__init__(header)
        self._rest = rest

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size) or self._rest.read(-1 if size is None else size)


def _parsed(schema: Any, named: dict[str, Any]) -> Any:
    """Parse a schema. As in Java, a name may refer to a type with no namespace."""
    try:
        return fastavro.parse_schema(schema, named)
    except fastavro.schema.UnknownType as unknown:
        if unknown.name in named or (bare := unknown.name.rpartition(".")[2]) not in named:
            raise
        named[unknown.name] = named[bare]
        return _parsed(schema, named)


def _stored(schema: dict[str, Any]) -> Any:
    """One object of a schema, with only what reading needs.

    Dates and decimals are converted. Other logical types stay as they are stored, since Python's
    times have less range.
    """
    kept = {key: schema[key] for key in _ENCODED_AS if key in schema}
    kind, logical = schema.get("type"), schema.get("logicalType")
    precision, scale = schema.get("precision"), schema.get("scale", 0)
    if kind == "fixed" and schema.get("size") == 0:
        return kept | {"type": "record", "fields": []}
    if logical == "date":
        return kept | {"logicalType": "streamclf-date"}
    if logical == "decimal" and type(precision) is type(scale) is int and 0 <= scale <= precision:
        return kept | {"logicalType": "streamclf-decimal", "scale": scale}
    return kind if kept.keys() == {"type"} else kept


def _date(days: int, *_: object) -> date | int:
    """Convert days to a date. A day outside the years 1 to 9999 stays a number."""
    return date.fromordinal(_EPOCH + days) if 0 < _EPOCH + days <= date.max.toordinal() else days


def _decimal(stored: bytes, schema: dict[str, Any], *_: object) -> Decimal | bytes:
    try:
        return Decimal(f"{int.from_bytes(stored, signed=True)}e-{schema['scale']}")
    except (ValueError, ArithmeticError):  # It has thousands of digits.
        return stored


def _empty_item(_: None, schema: dict[str, Any], *__: object) -> None:
    schema["count"]()


_LOGICAL_READERS: dict[str, Any] = fastavro.read.LOGICAL_READERS
_LOGICAL_READERS.update(
    {
        "int-streamclf-date": _date,
        "bytes-streamclf-decimal": _decimal,
        "fixed-streamclf-decimal": _decimal,
        "null-streamclf-empty": _empty_item,
    }
)


def _record_of(schema: Any) -> dict[str, Any]:
    return {
        "type": "record",
        "name": "streamclf.Value",
        "fields": [{"name": "value", "type": schema}],
    }


class _Sizes:
    """Finds the types whose values can be far larger than their bytes."""

    def __init__(self, named: dict[str, Any], count_empty_item: Callable[[], None]) -> None:
        self._counted = {
            "type": "null",
            "logicalType": "streamclf-empty",
            "count": count_empty_item,
        }
        self._named, self._open, self._closed = named, set[str](), set[str]()

    def is_recursive(self, schema: Any) -> bool:
        """Whether a type contains itself. Items that take no bytes are set up to be counted."""
        if isinstance(schema, list):
            return True in [self.is_recursive(each) for each in schema]
        if isinstance(schema, str):
            return schema in self._named and self.is_recursive(self._named[schema])
        if schema["type"] == "array" and self._is_empty(schema["items"]):
            schema["items"] = self._counted
        if "fields" not in schema:
            return self.is_recursive(schema.get("items") or schema.get("values") or [])
        if (name := schema["name"]) in self._open:
            return name not in self._closed
        self._open.add(name)
        found = self.is_recursive([field["type"] for field in schema["fields"]])
        self._closed.add(name)
        return found

    def _is_empty(self, schema: Any) -> bool:
        if isinstance(schema, str):
            return schema == "null" or self._is_empty(self._named.get(schema, []))
        if isinstance(schema, list):
            return False
        if "fields" in schema:
            return all(self._is_empty(field["type"]) for field in schema["fields"])
        return bool(schema["type"] == "null")
