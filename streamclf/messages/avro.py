"""Avro values as JSON, so that they are read as any other message is."""

import io
import json
from collections.abc import Iterator, Sequence
from typing import IO, Any

import msgspec

from streamclf.errors import StreamclfError
from streamclf.messages.parsing import SchemaError, UnreadableError

try:
    import fastavro
    from fastavro import _read_py
except ImportError:
    raise StreamclfError("Avro needs the extra 'avro': pip install fastavro.") from None

_CONVERTED = ("decimal", "date")
"""Other logical types stay as they are stored, since Python's times have less range."""
_encode = msgspec.json.Encoder(decimal_format="number").encode


class AvroReader:
    """Reads values by the schema that they were written with."""

    def __init__(self, schema: str, references: Sequence[str] = ()) -> None:
        """`references` define the names that it uses, each after those that it needs itself."""
        named: dict[str, Any] = {}
        try:
            for text in (*references, schema):
                self._schema = fastavro.parse_schema(json.loads(text, object_hook=_stored), named)
            # Only a record carries the named types along, so any other schema is put in one.
            self._is_record = isinstance(self._schema, dict) and self._schema["type"] == "record"
            if not self._is_record:
                self._schema = fastavro.parse_schema(_record_of(self._schema), named)
            # The compiled reader would overflow the stack on a deep value of a recursive type.
            recursive = _Sizes(named).is_recursive(self._schema)
        except Exception as error:  # fastavro has no one class for a malformed schema.
            raise SchemaError(str(error)) from None
        self._read: Any = (_read_py if recursive else fastavro).schemaless_reader

    def to_json(self, value: bytes) -> bytes:
        stream = io.BytesIO(value)
        message = self.next_json(stream)
        if stream.tell() != len(value):
            raise UnreadableError("binary_format", "It is longer than its Avro schema allows.")
        return message

    def next_json(self, stream: IO[bytes]) -> bytes:
        try:
            value = self._read(stream, self._schema)
            return _encode(value if self._is_record else value["value"])
        except RecursionError:
            raise UnreadableError("too_deep", "It is nested too deep to be read.") from None
        except (ValueError, LookupError, EOFError, ArithmeticError, TypeError) as error:
            cause = f"It does not fit its Avro schema ({type(error).__name__})."
            raise UnreadableError("binary_format", cause) from None


class AvroWriter:
    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = fastavro.parse_schema(schema)

    def write(self, value: object) -> bytes:
        stream = io.BytesIO()
        fastavro.schemaless_writer(stream, self._schema, value)
        return stream.getvalue()


def container_values(file: IO[bytes]) -> Iterator[bytes]:
    """Each value of an object container file, as JSON."""
    blocks: Any = fastavro.block_reader(file)
    reader = AvroReader(blocks.metadata["avro.schema"])
    for block in blocks:
        for _ in range(block.num_records):
            yield reader.next_json(block.bytes_)


def _stored(schema: dict[str, Any]) -> dict[str, Any]:
    if schema.get("logicalType") not in _CONVERTED:
        schema.pop("logicalType", None)
    return schema


def _record_of(schema: Any) -> dict[str, Any]:
    return {
        "type": "record",
        "name": "streamclf.Value",
        "fields": [{"name": "value", "type": schema}],
    }


class _Sizes:
    """Finds the types whose values can be far larger than their bytes."""

    def __init__(self, named: dict[str, Any]) -> None:
        self._named, self._open, self._closed = named, set[str](), set[str]()

    def is_recursive(self, schema: Any) -> bool:
        """Raises ValueError for an array whose items take no bytes, and so may be any number."""
        if isinstance(schema, list):
            return True in [self.is_recursive(each) for each in schema]
        if isinstance(schema, str):
            return schema in self._named and self.is_recursive(self._named[schema])
        if schema["type"] == "array" and self._is_empty(schema["items"]):
            raise ValueError("it has an array of items that hold nothing")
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
        return bool(schema["type"] == "null" or schema.get("size") == 0)
