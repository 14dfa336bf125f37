"""Messages to documents and labels, and back."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from streamclf.messages.parsing import (
    Message,
    UnreadableError,
    nested_value,
    parse_message,
    too_large,
)
from streamclf.messages.settings import MessageSettings
from streamclf.messages.values import (
    MAX_ID_LENGTH,
    MAX_LABEL_LENGTH,
    as_text,
    class_named,
    feature_values,
    standard_time,
)
from streamclf.records import Document, Fields, Label, Labels, Record, Rejected


class Decoder:
    """Turns bytes into a record or a rejection, and never raises."""

    def __init__(
        self,
        settings: MessageSettings,
        multi_label: bool,
        read_time: Callable[[object], float | None] = standard_time,
        expected: Iterable[str] = (),
    ) -> None:
        """Knowing which fields are `expected` makes decoding faster, and changes no result."""
        self._text_fields = settings.text_fields or ("text",)
        self._label_fields = (
            (settings.label_field,)
            if settings.label_field
            else (("labels", "label") if multi_label else ("label", "labels"))
        )
        self._id_field = settings.id_field or "id"
        self._time_field = settings.time_field or "time"
        self._feature_fields = settings.feature_fields
        names = (*self._text_fields, *self._label_fields, self._id_field, self._time_field)
        self._nested_fields = [name for name in (*names, *self._feature_fields) if "." in name]
        self._max_bytes = settings.max_document_bytes
        self._multi_label = multi_label
        self._read_time = read_time
        self._class_named = lru_cache(4096, typed=True)(partial(class_named, settings.label_map))
        self._decode_usual = _usual_decoder(settings, expected)

    def document(self, raw: bytes, origin: str, default_id: str) -> Document | Rejected:
        """Read a message of the documents topic."""
        if usual := self._usual([raw], [default_id]):
            return usual[0]
        try:
            return self._document(self._parse(raw), default_id)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def label(self, raw: bytes, origin: str, key_id: str = "") -> Label | Rejected:
        """Read a message of the labels topic. `key_id` stands in for an id that it lacks."""
        try:
            message = self._parse(raw)
            if key_id and not self._id(message):
                message[self._id_field] = key_id
            return self._label(message, origin)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def line(self, raw: bytes, origin: str, default_id: str) -> Record:
        """Read a line of a file, where a label is told from a document by having no text."""
        if usual := self._usual([raw], [default_id]):
            return usual[0]
        try:
            return self._record(self._parse(raw), default_id)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def lines(
        self, raws: Sequence[bytes], origins: Sequence[str], default_ids: Sequence[str]
    ) -> Sequence[Record]:
        return self._usual(raws, default_ids) or list(map(self.line, raws, origins, default_ids))

    def row(self, message: Message, raw: bytes, origin: str, default_id: str) -> Record:
        """Read what the reader of some other format has made of these bytes."""
        try:
            self._check_size(raw)
            return self._record(self._unnested(message), default_id)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def _usual(self, raws: Sequence[bytes], default_ids: Sequence[str]) -> list[Document] | None:
        """A short cut where all have the commonest shape. What follows gives the same, slowly."""
        if not self._decode_usual or max(map(len, raws), default=0) > self._max_bytes:
            return None
        class_named, read_time = self._class_named, self._read_time
        messages = map(self._decode_usual, raws)
        try:
            return [
                Document(
                    str(message.id) or default_id,
                    message.text,
                    class_named(message.label),
                    (),
                    None if message.time is None else read_time(message.time),
                )
                for message, default_id in zip(messages, default_ids, strict=True)
            ]
        except (ValueError, UnreadableError):
            return None

    def _parse(self, raw: bytes) -> Message:
        self._check_size(raw)
        return self._unnested(parse_message(raw))

    def _check_size(self, raw: bytes) -> None:
        if len(raw) > self._max_bytes:
            raise too_large(self._max_bytes)

    def _unnested(self, message: Message) -> Message:
        for name in self._nested_fields:
            if name not in message and (value := nested_value(message, name)) is not None:
                message[name] = value
        return message

    def _record(self, message: Message, default_id: str) -> Document | Label:
        if message.keys().isdisjoint(self._text_fields) and not message.keys().isdisjoint(
            self._label_fields
        ):
            return self._label(message, default_id)
        return self._document(message, default_id)

    def _document(self, message: Message, default_id: str) -> Document:
        text = self._text(message)
        if text is None:
            raise self._no_text(message)
        time = message.get(self._time_field)
        return Document(
            self._id(message) or default_id,
            text,
            self._labels(message),
            self._fields(message) if self._feature_fields else (),
            None if time is None else self._read_time(time),
        )

    def _label(self, message: Message, default_id: str) -> Label:
        label_id, labels, text = self._id(message), self._labels(message), self._text(message)
        if labels is None:
            raise UnreadableError(
                "no_label", f"It has no label in {self._label_fields[0]!r} (--label-field)."
            )
        if text is None and not label_id:
            raise UnreadableError(
                "no_id",
                f"It has a label, but no id in {self._id_field!r} (--id-field) "
                f"and no text in {self._text_fields[0]!r} (--text-field).",
            )
        time = message.get(self._time_field)
        return Label(
            label_id or default_id,
            labels,
            text,
            self._fields(message),
            None if time is None else self._read_time(time),
            self._classes(message.get("predicted")),
        )

    def _no_text(self, message: Message) -> UnreadableError:
        wanted = " or ".join(map(repr, self._text_fields))
        fields = reprlib.repr(list(message))
        return UnreadableError(
            "no_text", f"It has no text in {wanted} (--text-field). Its fields are {fields}."
        )

    def _text(self, message: Message) -> str | None:
        text = None
        for name in self._text_fields:
            part = message.get(name)
            if isinstance(part, str):
                text = f"{text}\n{part}" if text and part else text or part
            elif part is not None:
                raise UnreadableError("bad_text", f"{name!r} is {reprlib.repr(part)}, not text.")
        return text

    def _id(self, message: Message) -> str:
        value = message.get(self._id_field)
        name = value if isinstance(value, str) else as_text(value, "id")
        if len(name) > MAX_ID_LENGTH:
            raise UnreadableError("bad_id", f"Its id is over {MAX_ID_LENGTH} characters long.")
        return name

    def _labels(self, message: Message) -> Labels | None:
        for name in self._label_fields:
            if (value := message.get(name)) is not None:
                return self._class_named(value) if isinstance(value, str) else self._classes(value)
        return None

    def _classes(self, value: object) -> Labels | None:
        if not isinstance(value, list):
            return self._class_named(as_text(value, "label"))
        classes = {
            name for item in value for name in self._class_named(as_text(item, "label")) or ()
        }
        if self._multi_label:
            return tuple(sorted(classes))
        if len(classes) > 1:
            raise UnreadableError(
                "bad_label", f"It has {len(classes)} labels, which needs --multi-label."
            )
        return tuple(classes) or None

    def _fields(self, message: Message) -> Fields:
        return tuple(
            (name, value)
            for name in self._feature_fields
            for value in feature_values(message.get(name), name)
        )


def _usual_decoder(
    settings: MessageSettings, expected: Iterable[str]
) -> Callable[[bytes], Any] | None:
    """Decodes a flat object with one text and at most one label, if the settings allow."""
    names = {
        "text": (settings.text_fields or ["text"])[0],
        "label": settings.label_field or "label",
        "id": settings.id_field or "id",
        "time": settings.time_field or "time",
    }
    distinct = {name for name in names.values() if name.isidentifier()}
    if len(distinct) < len(names) or len(settings.text_fields) > 1 or settings.feature_fields:
        return None
    small = Annotated[int, Meta(ge=0, le=2**62)]
    fields: list[Any] = [
        ("text", str),
        ("label", Annotated[str, Meta(max_length=MAX_LABEL_LENGTH)] | small | None, None),
        ("id", Annotated[str, Meta(max_length=MAX_ID_LENGTH)] | small, ""),
        ("time", str | small | float | None, None),
    ]
    # A field that was merely skipped could be nested past the limit, so all must be declared.
    for name in filter(str.isidentifier, set(expected) - distinct - {"labels"}):
        names[f"other_{name}"] = name
        fields.append((f"other_{name}", str | float | bool | None, None))
    shape = msgspec.defstruct("Usual", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(shape).decode


def encode(record: Document | Label, multi_label: bool) -> bytes:
    """The message that a decoder with the default field names reads back as this record."""
    message: Message = {"id": record.id}
    if record.text is not None:
        message["text"] = record.text
    if record.labels is not None:
        message |= {"labels": record.labels} if multi_label else {"label": record.labels[0]}
    if isinstance(record, Label) and record.predicted is not None:
        message["predicted"] = record.predicted if multi_label else record.predicted[0]
    if record.time is not None:
        message["time"] = record.time
    for field in dict(record.fields):
        values = [value for name, value in record.fields if name == field]
        message.setdefault(field, values if len(values) > 1 else values[0])
    return msgspec.json.encode(message)
