"""Turns Protobuf messages into JSON, to be read like any other message."""

import binascii
import importlib
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from streamclf.errors import StreamclfError
from streamclf.messages.parsing import SchemaError, UnreadableError

try:
    import grpc_tools  # noqa: F401
    from google.protobuf import descriptor_pool, json_format, message_factory
    from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
    from google.protobuf.message import DecodeError
except ImportError:
    raise StreamclfError("Protobuf needs the extra 'protobuf': pip install grpcio-tools.") from None

_WELL_KNOWN = (
    *("any", "descriptor", "duration", "empty", "field_mask", "source_context", "struct"),
    *("timestamp", "type", "api", "wrappers"),
)
_WITH_OWN_JSON = {
    f"google/protobuf/{name}.proto" for name in ("duration", "struct", "timestamp", "wrappers")
}
_MAP_ENTRY = re.compile(r"\boption\s+map_entry\b")
_STANDS_FOR_MAP_ENTRY = "no_standard_descriptor_accessor"
"""An option that protoc passes on, in place of the map entry option that protoc refuses."""


class ProtobufReader:
    """Reads messages by the file that declares their type."""

    def __init__(self, schema: str, references: Sequence[tuple[str, str]] = ()) -> None:
        """A schema is a .proto file's text, or its descriptor in base64.

        `references` are the name and schema of each import, in order of dependency.
        """
        files = {each.name: each for each in map(_well_known, _WELL_KNOWN)}
        for name, text in (*references, ("streamclf-schema.proto", schema)):
            if name not in files:
                file = files[name] = _descriptor(text, files.values())
                file.name = name
                _drop_missing_imports(file, files.keys())
        pool = descriptor_pool.DescriptorPool()
        try:
            for file in files.values():
                pool.Add(_repaired(file))
        except TypeError as error:
            raise SchemaError(str(error)) from None
        self._file, self._declared = pool.FindFileByName(file.name), file.message_type
        self._classes: dict[tuple[int, ...], Any] = {}

    def to_json(self, value: bytes) -> bytes:
        """Decode a value that starts with its type's place in the file, in Confluent's format."""
        try:
            places, start = _places(value)
            message = self._class_at(places).FromString(value[start:])
            return msgspec.json.encode(_plain(message))
        except (DecodeError, ValueError, IndexError) as error:
            cause = f"It does not fit its Protobuf schema ({type(error).__name__})."
            raise UnreadableError("binary_format", cause) from None

    def _class_at(self, places: tuple[int, ...]) -> Any:
        if places not in self._classes:
            declared = self._declared[places[0]]
            kind = self._file.message_types_by_name[declared.name]
            for place in places[1:]:
                declared = declared.nested_type[place]
                kind = kind.nested_types_by_name[declared.name]
            self._classes[places] = message_factory.GetMessageClass(kind)
        return self._classes[places]


def _places(value: bytes) -> tuple[tuple[int, ...], int]:
    """The indices that lead to the value's type, and the offset after the indices.

    Confluent writes the count and each index in zigzag, which doubles a number. Karapace's REST
    proxy does not, and its count of 1 would be negative in zigzag.
    """
    count, start = _varint(value, 0)
    factor = 1 if count == 1 else 2
    places = []
    for _ in range(count // factor):
        place, start = _varint(value, start)
        places.append(place)
    if any(each % factor for each in (count, *places)):
        raise ValueError
    return tuple(each // factor for each in places) or (0,), start


def _varint(value: bytes, start: int) -> tuple[int, int]:
    """Return the number at `start`, and the offset after the number."""
    number = 0
    for length, byte in enumerate(value[start : start + 5], 1):
        number |= (byte & 0x7F) << 7 * (length - 1)
        if byte < 0x80:
            return number, start + length
    raise ValueError


def _plain(message: Any) -> Any:
    """Return plain values. Unlike in Protobuf's JSON, a 64-bit number stays a number."""
    if message.DESCRIPTOR.file.name in _WITH_OWN_JSON:
        with suppress(json_format.Error, ValueError):  # A time past 9999, say, keeps its fields.
            return json_format.MessageToDict(message)
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value, kind = getattr(message, field.name), field.message_type
        if kind and kind.GetOptions().map_entry:
            of_values = kind.fields_by_name["value"]
            fields[field.name] = {str(key): _item(of_values, value[key]) for key in sorted(value)}
        elif field.is_repeated:
            fields[field.name] = [_item(field, each) for each in value]
        elif field.has_presence and not message.HasField(field.name):
            fields[field.name] = None
        else:
            fields[field.name] = _item(field, value)
    return fields


def _item(field: Any, value: Any) -> Any:
    if field.message_type:
        return _plain(value)
    known = field.enum_type and field.enum_type.values_by_number.get(value)
    return known.name if known else value


def _well_known(name: str) -> Any:
    module = importlib.import_module(f"google.protobuf.{name}_pb2")
    return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)


def _descriptor(schema: str, imports: Iterable[Any]) -> Any:
    with suppress(ValueError, DecodeError):
        return FileDescriptorProto.FromString(binascii.a2b_base64(schema, strict_mode=True))
    with TemporaryDirectory() as folder:
        text = _MAP_ENTRY.sub(f"option {_STANDS_FOR_MAP_ENTRY}", schema)
        Path(folder, "schema.proto").write_text(text, "utf-8")
        Path(folder, "imports").write_bytes(FileDescriptorSet(file=imports).SerializeToString())
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_in=imports"]
        done = subprocess.run(
            [*protoc, "-ocompiled", "schema.proto"],
            cwd=folder,
            capture_output=True,
            errors="replace",
        )
        if done.returncode:
            if fault := re.search(r"^schema\.proto(?!.*warning:).*", done.stderr, re.MULTILINE):
                raise SchemaError(fault[0])
            raise StreamclfError(f"protoc failed with code {done.returncode}. {done.stderr}")
        return FileDescriptorSet.FromString(Path(folder, "compiled").read_bytes()).file[0]


def _drop_missing_imports(file: Any, known: Iterable[str]) -> None:
    """Drop imports that registries omit, such as Google's date. Their types become bytes."""
    missing = set(file.dependency).difference(known)
    packages = tuple(".".join(PurePosixPath(name).parent.parts) + "." for name in missing)
    for name in missing:
        file.dependency.remove(name)
        del file.public_dependency[:], file.weak_dependency[:]  # They are indices of the imports.
    for message in _messages(file):
        for field in message.field:
            if field.type_name.lstrip(".").startswith(packages):
                field.type = field.TYPE_INT32 if field.type == field.TYPE_ENUM else field.TYPE_BYTES
                field.ClearField("type_name")


def _repaired(file: Any) -> Any:
    """Return the descriptor that protoc would have made from the producer's own file."""
    for message in _messages(file):
        if getattr(message.options, _STANDS_FOR_MAP_ENTRY) and message.name.endswith("Entry"):
            message.options.map_entry = True
        for field in message.field:  # Karapace takes `optional` and `map<>` over as they stand.
            if field.proto3_optional and file.syntax != "proto3":
                field.proto3_optional = False
            elif field.proto3_optional and not field.HasField("oneof_index"):
                field.oneof_index = len(message.oneof_decl)
                message.oneof_decl.add(name=f"_{field.name}")
            elif types := re.fullmatch(r"map<\s*(\w+)\s*,\s*([\w.]+)\s*>", field.type_name):
                field.label, field.type_name = field.LABEL_REPEATED, f"Map{field.number}Entry"
                entry = message.nested_type.add(name=field.type_name, options={"map_entry": True})
                for number, name in enumerate(("key", "value"), 1):
                    scalar = getattr(field, f"TYPE_{types[number].upper()}", None)
                    is_scalar = scalar and types[number].islower()
                    kind = {"type": scalar} if is_scalar else {"type_name": types[number]}
                    entry.field.add(name=name, number=number, label=field.LABEL_OPTIONAL, **kind)
    return file


def _messages(file: Any) -> Iterator[Any]:
    declared = list(file.message_type)
    for message in declared:
        declared += message.nested_type
        yield message
