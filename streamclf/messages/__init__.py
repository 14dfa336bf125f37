"""Turns JSON messages into records, and back, in the same way for files and topics."""

from streamclf.messages.decoder import Decoder
from streamclf.messages.encoder import encode
from streamclf.messages.labels import MAX_LABEL_LENGTH, LabelReader
from streamclf.messages.parsing import (
    MAX_NESTING,
    Message,
    SchemaError,
    UnreadableError,
    nested_value,
    parse_message,
    strict_json,
    too_large,
    well_formed,
)
from streamclf.messages.settings import MessageSettings
from streamclf.messages.values import MAX_ID_LENGTH, standard_time
from streamclf.messages.where import Where

__all__ = [
    "MAX_ID_LENGTH",
    "MAX_LABEL_LENGTH",
    "MAX_NESTING",
    "Decoder",
    "LabelReader",
    "Message",
    "MessageSettings",
    "SchemaError",
    "UnreadableError",
    "Where",
    "encode",
    "nested_value",
    "parse_message",
    "standard_time",
    "strict_json",
    "too_large",
    "well_formed",
]
