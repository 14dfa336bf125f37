"""A record's key as a document's id."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from streamclf.messages import MAX_ID_LENGTH, UnreadableError, parse_message
from streamclf.messages.values import KEY_SEPARATOR, as_text, joined_key
from streamclf_connectors.kafka.client.types import KafkaRecord
from streamclf_connectors.kafka.reading.change_feeds import is_of_source, table_in
from streamclf_connectors.kafka.schemas.readers import Readers, reader_of


def id_in_key(record: KafkaRecord, readers: Readers) -> str:
    """Bytes that are not UTF-8 are escaped, so that different keys stay different ids."""
    text = _text(record.key or b"")
    if readers:
        with suppress(UnreadableError):
            if (key := _by_schema(record, readers)) is not None:
                text = _joined(_columns(key))
    return text if len(text) <= MAX_ID_LENGTH else ""


def ids_to_erase(
    record: KafkaRecord, readers: Readers, id_fields: Sequence[str], id_from_key: bool
) -> list[str]:
    """The ids that the document of this key may have.

    Raises UnreadableError if the key holds only a part of an id of several fields.
    """
    if not (whole := id_in_key(record, readers)):
        return []
    try:
        key = _by_schema(record, readers)
        columns = _columns(parse_message(record.key or b"") if key is None else key)
    except UnreadableError:
        key, columns = None, {"": whole}
    as_it_is = [whole] if key is None or id_from_key else []
    if named := _by_fields(columns, id_fields, record.topic):
        return list(dict.fromkeys([*as_it_is, named]))
    joined = _joined(columns)
    # The delete event before a tombstone has the fields under `source`, and erases by them.
    of_row = [each for each in id_fields if not is_of_source(each)]
    if joined.count(KEY_SEPARATOR) + 1 < len(of_row) and not id_from_key:
        raise UnreadableError(
            "no_id",
            f"It is a tombstone whose key has only a part of the id, {' and '.join(id_fields)}. "
            "Unless a delete event before it had them all, its document is not erased.",
        )
    return list(dict.fromkeys(filter(None, [*as_it_is, joined])))


def _by_fields(columns: dict[str, str], id_fields: Sequence[str], topic: str) -> str:
    """The id, if the key and its topic give each of its fields. A column is matched by name."""
    tables = {each: table for each in id_fields if (table := table_in(each, topic, columns))}
    others = [each for each in id_fields if each not in tables]
    values = [columns.get(each.rpartition(".")[2], "") for each in others]
    if len(others) == len(columns) == 1 and KEY_SEPARATOR not in columns.get("", ""):
        values = list(columns.values())
    found = tables | dict(zip(others, values, strict=True))
    parts = [found[each] for each in id_fields]
    return _joined(dict(zip(id_fields, parts, strict=True))) if parts and all(parts) else ""


def _by_schema(record: KafkaRecord, readers: Readers) -> object:
    """The key as its Avro or Protobuf schema reads it, or None if it has no such schema."""
    if (found := reader_of(record, "key", readers)) is None:
        return None
    reader, payload = found
    content = reader.to_json(payload)
    try:
        return msgspec.json.decode(content)
    except ValueError:  # The schema is "bytes".
        return _text(content)


def _columns(key: object) -> dict[str, str]:
    """A key that is an object, as a table's primary key is, stands for its fields' values."""
    if isinstance(key, dict) and key.keys() == {"schema", "payload"}:  # From Kafka Connect.
        key = key["payload"]
    fields = key if isinstance(key, dict) else {"": key}
    return {name: as_text(value, "id") for name, value in fields.items()}


def _joined(columns: dict[str, str]) -> str:
    parts = list(columns.values())
    return parts[0] if len(parts) == 1 else joined_key(parts)


def _text(key: bytes) -> str:
    return key.decode(errors="backslashreplace")
