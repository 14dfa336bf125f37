"""What Debezium's change events mean beyond their fields: absent columns, and deleted rows."""

import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from streamclf.messages import MessageSettings, UnreadableError, parse_message
from streamclf.messages.parsing import Message, nested_value
from streamclf.messages.values import as_text, joined_key
from streamclf.records import Document, Label, Record, Rejected

_UNAVAILABLE = "__debezium_unavailable_value"
"""An update has this for a long column that it left unchanged, since Postgres does not log it."""
UNAVAILABLE = _UNAVAILABLE.encode()

_AFTER = re.compile(r"^(payload\.)?after\.")
_SOURCE = re.compile(r"(payload\.)?source\.")
_TABLE = re.compile(r"(payload\.)?source\.(table|collection)|__(source_)?(table|collection)")


def without_unavailable(
    record: Record, raw: bytes, settings: MessageSettings, origin: str
) -> Record:
    """The record without the values that its message marks as unavailable.

    A text that lacks a column is no text. The label beside it goes to the stored document.
    """
    if not isinstance(record, Document | Label):
        return record
    fields = tuple(each for each in record.fields if each[1] != _UNAVAILABLE)
    labels = None if _UNAVAILABLE in (record.labels or ()) else record.labels
    has_text = _UNAVAILABLE not in (record.text, *_values(parse_message(raw), settings.text_fields))
    if isinstance(record, Document) and has_text:
        return replace(record, fields=fields, labels=labels)
    if labels is None or (not has_text and record.id == origin):
        return Rejected("filtered", f"It has {_UNAVAILABLE} for its text or label.", origin)
    if isinstance(record, Label):
        return replace(record, fields=fields, text=record.text if has_text else None)
    return Label(record.id, labels, time=record.time, labelled_by=record.labelled_by)


def deleted_id(raw: bytes, id_fields: Sequence[str]) -> str:
    """If this is a delete event, the id of several fields that its row had."""
    if b'"d"' not in raw:
        return ""
    try:
        message = parse_message(raw)
        if "d" not in _values(message, ["op", "payload.op"]):
            return ""
        before = [_AFTER.sub(r"\1before.", each) for each in id_fields]
        parts = [as_text(each, "id") for each in _values(message, before)]
    except UnreadableError:
        return ""
    return joined_key(parts) if all(parts) else ""


def is_of_source(field: str) -> bool:
    """Whether the field says where a change comes from, and is no column."""
    return bool(_SOURCE.match(field))


def table_in(field: str, topic: str, key: Mapping[str, str]) -> str:
    """The field's value, if the field names the table: Debezium ends a topic's name with that.

    Where it routes several tables to one topic, it adds their own topics' names to the keys.
    """
    topic = key.get("__dbz__physicalTableIdentifier", topic)
    return topic.rpartition(".")[2] if _TABLE.fullmatch(field) else ""


def _values(message: Message, names: Iterable[str]) -> list[object]:
    return [message[name] if name in message else nested_value(message, name) for name in names]
