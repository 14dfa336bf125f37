"""Writes a record as a message."""

import msgspec

from streamclf.messages.fields import OWNER_HASH
from streamclf.messages.parsing import Message
from streamclf.records import Document, Edit, Label


def encode(record: Document | Label | Edit, multi_label: bool) -> bytes:
    """The message that a decoder with the default field names reads back as this record."""
    if isinstance(record, Edit):
        return msgspec.json.encode({"edit": record})
    message: Message = {"id": record.id}
    if record.text is not None:
        message["text"] = record.text
    if record.labels is not None:
        message |= {"labels": record.labels} if multi_label else {"label": record.labels[0]}
    if isinstance(record, Label) and record.predicted is not None:
        message["predicted"] = record.predicted if multi_label else record.predicted[0]
    if record.time is not None:
        message["time"] = record.time
    if record.labelled_by is not None:
        message["labelled_by"] = record.labelled_by
    if record.owner is not None:
        message[OWNER_HASH] = record.owner
    for pairs in (record.metadata, record.fields):
        for field in dict(pairs):
            values = [value for name, value in pairs if name == field]
            message.setdefault(field, values if len(values) > 1 else values[0])
    return msgspec.json.encode(message)
