"""Messages to documents and labels, and back."""

import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, islice, repeat
from typing import Any

import msgspec

from streamclf.messages.labels import MAX_LABEL_LENGTH, LabelReader
from streamclf.messages.parsing import (
    Message,
    UnreadableError,
    nested_value,
    parse_lines,
    parse_message,
    parse_regular,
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
from streamclf.messages.where import Where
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
        read_time: Callable[[object], float | None] | None = standard_time,
        sample: Sequence[Message] = (),
        cells: bool = False,
        plain_labels: bool = True,
    ) -> None:
        """`sample` holds a file's first messages and `cells` says it is a table: see LabelReader.

        Without `read_time`, times are not read.
        With `plain_labels`, a label may have the default field names, whatever the settings say.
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
        self._where = Where(settings.where)
        self._multi_label, self._plain_labels = multi_label, plain_labels
        plain = settings.for_plain_labels()
        differs = plain_labels and plain != settings
        self._plain = Decoder(plain, multi_label, read_time) if differs else None

    def document(self, raw: bytes, origin: str, default_id: str) -> Document | Rejected:
        """Read a message of the documents topic."""
        try:
            message = self._parse(raw)
            self._where.check(message)
            return self._document(message, default_id)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def label(self, raw: bytes, origin: str, key_id: str = "") -> Label | Edit | Rejected:
        """Read a message of the labels topic. `key_id` stands in for an id that it lacks."""
        try:
            message = self._parse(raw)
            if self._plain_labels and message.get("decoded") is True:
                return self._decoded_label(message)
            reader = self._plain_reader(message) or self
            reader._where.check(message)
            return reader._edit(message, key_id) or reader._label(message, origin, key_id)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def line(self, raw: bytes, origin: str, default_id: str) -> Record:
        """Read a line of a file, where a label is told from a document by having no text."""
        try:
            return self._record(self._parse(raw), default_id)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def documents(
        self, raws: Sequence[bytes], origins: Sequence[str], default_ids: Sequence[str]
    ) -> Sequence[Record]:
        """As `document` for each, but faster."""
        with suppress(ValueError, UnreadableError):
            self._check_size(max(raws, key=len))
            return self._by_columns(
                parse_regular(raws),
                default_ids,
                lambda at, _, id: self.document(raws[at], origins[at], id),
            )
        return list(map(self.document, raws, origins, default_ids))

    def block(self, block: bytes, default_ids: Iterable[str]) -> Sequence[Record]:
        """As `line` for each line, but faster. Empty if any is blank, irregular or rejected."""
        with suppress(ValueError, UnreadableError):
            self._check_size(block)
            return self._by_columns(
                parse_lines(block), default_ids, lambda _, message, id: self._record(message, id)
            )
        return []

    def row(self, message: Message, raw: bytes, origin: str, default_id: str) -> Record:
        """Read what the reader of some other format has made of these bytes."""
        try:
            self._check_size(raw)
            return self._record(self._unnested(message), default_id)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def _by_columns(
        self,
        messages: list[Message],
        default_ids: Iterable[str],
        read_other: Callable[[int, Message, str], Record],
    ) -> Sequence[Record]:
        """Read the documents together. `read_other` gets each other message, with its index."""
        if self._nested_fields:
            messages = list(map(self._unnested, messages))
        texts = _column(messages, self._text_fields[0])
        if not self._where.fields and _are_texts(texts):
            return self._documents(messages, texts, default_ids)
        chosen = [
            type(text) is str and self._where.unmet(message) is None
            for text, message in zip(texts, messages, strict=True)
        ]
        ids = list(islice(default_ids, len(messages)))
        columns = list(compress(messages, chosen)), list(compress(texts, chosen))
        found = iter(self._documents(*columns, compress(ids, chosen)))
        return [
            next(found) if is_chosen else read_other(at, messages[at], ids[at])
            for at, is_chosen in enumerate(chosen)
        ]

    def _documents(
        self, messages: Sequence[Message], texts: list[str], default_ids: Iterable[str]
    ) -> list[Document]:
        """As `_document` for each. A column of plain texts needs no look at each of its values."""
        present = set().union(*messages)
        if len(self._text_fields) > 1:
            texts = list(map(self._required_text, messages))
        ids = _column(messages, self._id_fields[0])
        if present.isdisjoint(self._id_fields):
            ids = list(islice(default_ids, len(messages)))
        elif len(self._id_fields) > 1 or not (_are_texts(ids, MAX_ID_LENGTH) and all(ids)):
            ids = [self._id(each) or id for each, id in zip(messages, default_ids, strict=False)]
        nothing, has_times = repeat(None), self._read_time and self._time_field in present
        return list(
            map(
                Document,
                ids,
                texts,
                self._labels_of(messages, present),
                map(self._fields, messages) if self._feature_fields else repeat(()),
                map(self._time, messages) if has_times else nothing,
                map(self._labeller, messages) if self._labeller_field in present else nothing,
            )
        )

    def _labels_of(self, messages: Sequence[Message], present: set[str]) -> Iterator[Labels | None]:
        if not (names := present.intersection(self._label_fields)):
            return repeat(None)
        if len(names) == 1 and not (
            self._joins_labels or self._class_columns or _VERDICT in present
        ):
            values = _column(messages, *names)
            if _are_texts(values, MAX_LABEL_LENGTH):
                return map(self._label_reader.read_short, values)
        return map(self._labels, messages)

    def _decoded_label(self, message: Message) -> Label:
        """A label that was read once already, so that no flag may apply to it again."""
        try:
            label = msgspec.convert(message, Label)
        except ValueError as error:
            raise UnreadableError("bad_label", f"It is no decoded label: {error}") from None
        for names in (label.labels, label.labels if label.predicted is None else label.predicted):
            fits = all(0 < len(name) <= MAX_LABEL_LENGTH for name in names)
            if not (
                fits
                and names == tuple(sorted(set(names)))
                and (self._multi_label or len(names) == 1)
            ):
                raise UnreadableError("bad_label", f"Its labels are {reprlib.repr(names)}.")
        if not 0 < len(label.id) <= MAX_ID_LENGTH:
            raise UnreadableError("bad_id", f"Its id has not 1 to {MAX_ID_LENGTH} characters.")
        return label

    def _plain_reader(self, message: Message) -> "Decoder | None":
        """The decoder for the default field names, if this is a label or an edit that needs it."""
        is_edit = message.get("forget") is True or message.get("retract") is True
        has_label = "label" in message or "labels" in message
        if not (("id" in message and (has_label or is_edit)) or message.keys() == {"edit"}):
            return None
        is_own = (
            all(name in message for name in self._id_fields)
            and (is_edit or any(name in message for name in self._label_fields))
            and (not self._where.fields or self._where.concerns(message))
        )
        return None if is_own else self._plain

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
            if self._where.concerns(message):  # A file's late labels need not have those fields.
                self._where.check(message)
            fields = message.keys()
            lacks_text = fields.isdisjoint(self._text_fields)
            reader = (lacks_text and "text" not in fields and self._plain_reader(message)) or self
            if edit := reader._edit(message):
                return edit
            if lacks_text and not fields.isdisjoint(reader._label_fields):
                return reader._label(message, default_id)
        self._where.check(message)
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
        text = self._required_text(message)
        return Document(
            self._id(message) or default_id,
            text,
            self._labels(message),
            self._fields(message) if self._feature_fields else (),
            self._time(message),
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
        return Label(
            label_id or default_id,
            labels,
            text,
            self._fields(message),
            self._time(message),
            self._label_reader.read(message.get("predicted")),
            self._labeller(message),
        )

    def _time(self, message: Message) -> float | None:
        time = message.get(self._time_field)
        return self._read_time(time) if self._read_time and time is not None else None

    def _required_text(self, message: Message) -> str:
        if (text := self._text(message)) is not None:
            return text
        wanted = " or ".join(map(repr, self._text_fields))
        fields = reprlib.repr(list(message))
        raise UnreadableError(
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


def _column(messages: Sequence[Message], name: str) -> list[Any]:
    return list(map(dict.get, messages, repeat(name)))


def _are_texts(values: Sequence[Any], longest: int | None = None) -> bool:
    return set(map(type, values)) == {str} and (not longest or max(map(len, values)) <= longest)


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
