"""Messages to documents and labels, and back."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from streamclf.messages.labels import MAX_LABEL_LENGTH, LabelReader
from streamclf.messages.parsing import (
    Message,
    UnreadableError,
    nested_value,
    parse_message,
    too_large,
)
from streamclf.messages.settings import MessageSettings
from streamclf.messages.values import (
    KEY_SEPARATOR,
    MAX_ID_LENGTH,
    as_text,
    feature_values,
    joined_key,
    standard_time,
)
from streamclf.records import Document, Edit, Fields, Label, Labels, Record, Rejected

# Prodigy keeps the label that it proposed, and puts the annotator's verdict beside it.
_VERDICT = "answer"
_TURNED_DOWN = ("reject", "ignore")
_MAX_LABELLER_LENGTH = 250


class Decoder:
    """Turns bytes into a record or a rejection, and never raises."""

    def __init__(
        self,
        settings: MessageSettings,
        multi_label: bool,
        read_time: Callable[[object], float | None] = standard_time,
        expected: Iterable[str] = (),
        sample: Sequence[Message] = (),
        cells: bool = False,
    ) -> None:
        """Knowing which fields are `expected` makes decoding faster, and changes no result.

        `sample` holds a file's first messages and `cells` says that it is a table: see LabelReader.
        """
        self._text_fields = settings.text_fields or ("text",)
        self._class_columns = settings.class_columns
        self._joins_labels = len(settings.label_fields) > 1
        self._label_fields = (
            settings.class_columns
            or settings.label_fields
            or (("labels", "label") if multi_label else ("label", "labels"))
        )
        self._id_fields = settings.id_fields or ("id",)
        self._time_field = settings.time_field or "time"
        self._labeller_field = settings.labelled_by_field or "labelled_by"
        self._feature_fields = settings.feature_fields
        self._nested_fields = [name for name in settings.names() if "." in name]
        self._reads_verdict = _VERDICT not in settings.names()
        self._max_bytes = settings.max_document_bytes
        self._read_time = read_time
        values = [message.get(name) for message in sample for name in self._label_fields]
        self._label_reader = LabelReader(
            multi_label, settings.label_map, settings.label_separator, values, cells
        )
        self._decode_usual = _usual_decoder(settings, expected)

    def document(self, raw: bytes, origin: str, default_id: str) -> Document | Rejected:
        """Read a message of the documents topic."""
        if usual := self._usual([raw], [default_id]):
            return usual[0]
        try:
            return self._document(self._parse(raw), default_id)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def label(self, raw: bytes, origin: str, key_id: str = "") -> Label | Edit | Rejected:
        """Read a message of the labels topic. `key_id` stands in for an id that it lacks."""
        try:
            message = self._parse(raw)
            return self._edit(message, key_id) or self._label(message, origin, key_id)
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
        """The fast path, for messages that all have the commonest shape. None if they do not."""
        if not self._decode_usual or max(map(len, raws), default=0) > self._max_bytes:
            return None
        read_label, read_time = self._label_reader.read_short, self._read_time
        messages = map(self._decode_usual, raws)
        try:
            return [
                Document(
                    str(message.id) or default_id,
                    message.text,
                    None if message.verdict in _TURNED_DOWN else read_label(message.label),
                    (),
                    None if message.time is None else read_time(message.time),
                    None if message.by is None else message.by.strip() or None,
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

    def _record(self, message: Message, default_id: str) -> Document | Label | Edit:
        if all(message.get(name) is None for name in self._text_fields):
            if edit := self._edit(message):
                return edit
            fields = message.keys()
            if fields.isdisjoint(self._text_fields) and not fields.isdisjoint(self._label_fields):
                return self._label(message, default_id)
        return self._document(message, default_id)

    def _edit(self, message: Message, key_id: str = "") -> Edit | None:
        if message.get("forget") is True or message.get("retract") is True:
            if not (id := self._id(message) or self._whole_key(message) or key_id):
                key = " and ".join(map(repr, self._id_fields))
                raise UnreadableError("no_id", f"It is an edit with no id in {key} (--id-field).")
            if message.get("forget") is True:
                return Edit("forget", (id,), yes=True)
            return Edit("undo", (id,), yes=True, sent_by=self._labeller(message))
        if message.keys() != {"edit"}:
            return None
        try:
            return msgspec.convert(message["edit"], Edit)
        except ValueError as error:
            raise UnreadableError("bad_edit", f"Its edit cannot be read: {error}") from None

    def _labeller(self, message: Message) -> str | None:
        """A value that is no name, such as an object, does not cost the message its label."""
        value = message.get(self._labeller_field)
        name = "" if isinstance(value, dict | list) else as_text(value, "field")
        return name[:_MAX_LABELLER_LENGTH].strip() or None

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
            self._labeller(message),
        )

    def _label(self, message: Message, default_id: str, key_id: str = "") -> Label:
        label_id = self._id(message) or self._whole_key(message) or key_id
        labels, text = self._labels(message), self._text(message)
        if self._is_turned_down(message):
            raise UnreadableError("no_label", f"Its {_VERDICT} is {message[_VERDICT]!r}.")
        if labels is None:
            raise UnreadableError(
                "no_label", f"It has no label in {self._label_fields[0]!r} (--label-field)."
            )
        if text is None and not label_id:
            key = " and ".join(map(repr, self._id_fields))
            raise UnreadableError(
                "no_id",
                f"It has a label, but no id in {key} (--id-field) "
                f"and no text in {self._text_fields[0]!r} (--text-field).",
            )
        time = message.get(self._time_field)
        return Label(
            label_id or default_id,
            labels,
            text,
            self._fields(message),
            None if time is None else self._read_time(time),
            self._label_reader.read(message.get("predicted")),
            self._labeller(message),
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
        """Empty if there is none, or if a key lacks a part and so would not be unique."""
        parts = [as_text(message.get(name), "id") for name in self._id_fields]
        name = parts[0] if len(parts) == 1 else joined_key(parts) if all(parts) else ""
        if len(name) > MAX_ID_LENGTH:
            raise UnreadableError("bad_id", f"Its id is over {MAX_ID_LENGTH} characters long.")
        return name

    def _whole_key(self, message: Message) -> str:
        """A label may give a key of several fields in one piece, as its prediction did."""
        key = message.get("id")
        if len(self._id_fields) == 1 or not isinstance(key, str) or len(key) > MAX_ID_LENGTH:
            return ""
        return key if key.count(KEY_SEPARATOR) == len(self._id_fields) - 1 else ""

    def _labels(self, message: Message) -> Labels | None:
        if self._is_turned_down(message):
            return None
        values = tuple(
            value for name in self._label_fields if (value := message.get(name)) is not None
        )
        if not values:
            return None
        if self._class_columns:
            return self._label_reader.read(
                {name: message.get(name) for name in self._class_columns}
            )
        return self._label_reader.read(values if self._joins_labels else values[0])

    def _is_turned_down(self, message: Message) -> bool:
        return self._reads_verdict and message.get(_VERDICT) in _TURNED_DOWN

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
        "label": (settings.label_fields or ["label"])[0],
        "id": (settings.id_fields or ["id"])[0],
        "time": settings.time_field or "time",
        "verdict": _VERDICT,
        "by": settings.labelled_by_field or "labelled_by",
    }
    joins = max(map(len, (settings.text_fields, settings.label_fields, settings.id_fields))) > 1
    distinct = {name for name in names.values() if name.isidentifier()}
    if len(distinct) < len(names) or joins or settings.feature_fields or settings.class_columns:
        return None
    small = Annotated[int, Meta(ge=0, le=2**62)]
    fields: list[Any] = [
        ("text", str),
        ("label", Annotated[str, Meta(max_length=MAX_LABEL_LENGTH)] | small | None, None),
        ("id", Annotated[str, Meta(max_length=MAX_ID_LENGTH)] | small, ""),
        ("time", str | small | float | None, None),
        ("verdict", str | float | bool | None, None),
        ("by", Annotated[str, Meta(max_length=_MAX_LABELLER_LENGTH)] | None, None),
    ]
    # A field that was merely skipped could be nested past the limit, so all must be declared.
    for name in filter(str.isidentifier, set(expected) - distinct - {"labels"}):
        names[f"other_{name}"] = name
        fields.append((f"other_{name}", str | float | bool | None, None))
    shape = msgspec.defstruct("Usual", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(shape).decode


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
    for field in dict(record.fields):
        values = [value for name, value in record.fields if name == field]
        message.setdefault(field, values if len(values) > 1 else values[0])
    return msgspec.json.encode(message)
