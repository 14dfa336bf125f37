"""Parquet. Rows have the shapes that JSON has, and so are read as JSON."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from streamclf_connectors.corpus.batching import Chunk
from streamclf_connectors.corpus.context import ReadContext
from streamclf_connectors.corpus.file import File, FileError
from streamclf_connectors.corpus.formats.json_files import read_messages
from streamclf_connectors.corpus.schema.columns import check_width

_ROWS_AT_ONCE = 256


def read_parquet(file: File, context: ReadContext) -> Iterator[Chunk]:
    return read_messages(file, context, _rows(file, context))


def _rows(file: File, context: ReadContext) -> Iterator[bytes]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise FileError("Parquet needs the extra 'parquet': pip install pyarrow.") from None
    encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode
    try:
        table = pyarrow.parquet.ParquetFile(file.seekable(), buffer_size=1 << 20, pre_buffer=False)
        check_width(len(table.schema_arrow))
        schema = pyarrow.schema(map(_times_as_text, table.schema_arrow))
        features = _hugging_face_features(table.schema_arrow.metadata or {})
        for name in (*context.messages.class_columns, *context.messages.feature_fields):
            features.pop(name, None)  # There, the number is what counts.
        for batch in table.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            for row in batch.cast(schema, safe=False).to_pylist(maps_as_pydicts="lossy"):
                row |= {name: _named(row[name], features[name]) for name in features.keys() & row}
                yield encode({name: _decoded(value) for name, value in row.items()})
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise FileError(f"It is cut short or damaged: {error}") from None


def _hugging_face_features(metadata: dict[bytes, bytes]) -> dict[str, Any]:
    """The descriptions of the columns that hold a ClassLabel, at any depth."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {name: each for name, each in features.items() if "ClassLabel" in str(each)}
    except (LookupError, TypeError, ValueError, AttributeError):
        return {}


def _named(value: Any, feature: Any) -> Any:
    """The value with each ClassLabel's number as its name. Negative numbers mean no label."""
    if isinstance(feature, list) and feature:
        feature = {"feature": feature[0]}
    if not isinstance(feature, dict):
        return value
    if isinstance(value, list):
        return [_named(item, feature.get("feature", feature)) for item in value]
    if isinstance(value, dict):
        fields = feature.get("feature", feature)
        return {name: _named(item, fields.get(name)) for name, item in value.items()}
    if type(value) is int and isinstance(names := feature.get("names"), list):
        return None if value < 0 else names[value] if value < len(names) else value
    return value


def _times_as_text(field: Any) -> Any:
    """Return the field with times as text, since Python's times lack nanoseconds and range."""
    import pyarrow as pa

    kind = field.type
    if pa.types.is_temporal(kind):
        kind = pa.string()
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_times_as_text, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(_times_as_text(kind.key_field), _times_as_text(kind.item_field))
    elif hasattr(kind, "value_field"):
        kind = pa.large_list(_times_as_text(kind.value_field))
    return field.with_type(kind)


def _decoded(value: object) -> object:
    """Decode the bytes in which older writers store text. Escaping keeps other ids distinct."""
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else value
