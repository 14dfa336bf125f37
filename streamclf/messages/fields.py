"""Makes a record of a parsed message's fields, one message at a time or a column at a time."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, repeat
from typing import Any, cast

import msgspec

from streamclf.messages.labels import MAX_LABEL_LENGTH, LabelReader
from streamclf.messages.parsing import Message, UnreadableError
from streamclf.messages.settings import MessageSettings
from streamclf.messages.values import (
    KEY_SEPARATOR,
    MAX_ID_LENGTH,
    as_text,
    feature_values,
    joined_key,
    metadata_values,
)
from streamclf.records import NOBODY, Document, Edit, Fields, Label, Labels, Metadata, owner_hash

TimeReader = Callable[[object], float | None]

# Prodigy keeps the label that it proposed, and puts the annotator's verdict beside it.
_VERDICT = "answer"
_TURNED_DOWN = ("reject", "ignore")
_MAX_LABELLER_LENGTH = 250
OWNER_HASH = "owner_hash"
"""The field in which `feed` and `labels export` pass a document's owner on."""


class FieldReader:
    """Reads the fields that the settings name, and raises UnreadableError for a bad field."""

    def __init__(
        self,
        settings: MessageSettings,
        multi_label: bool,
        read_time: TimeReader | None,
        sample: Sequence[Message],
        cells: bool,
    ) -> None:
        self.text_fields = settings.text_fields or ("text",)
        self._class_columns = settings.class_columns
        self._joins_labels = len(settings.label_fields) > 1
        self.label_fields = (
            settings.class_columns
            or settings.label_fields
            or (("labels", "label") if multi_label else ("label", "labels"))
        )
        self.id_fields = settings.id_fields or ("id",)
        self._time_field = settings.time_field or "time"
        self._labeller_field = settings.labelled_by_field or "labelled_by"
        self._owner_field = settings.owner_field
        self._feature_fields = settings.feature_fields
        self._metadata_fields = settings.metadata_fields
        self._reads_verdict = _VERDICT not in settings.names()
        self._read_time = read_time
        values = [message.get(name) for message in sample for name in self.label_fields]
        self._label_reader = LabelReader(
            multi_label, settings.label_map, settings.label_separator, values, cells
        )

    def document(self, message: Message, default_id: str) -> Document:
        text = self._required_text(message)
        return Document(
            self._id(message) or default_id,
            text,
            self._labels(message),
            self._fields(message) if self._feature_fields else (),
            self._time(message),
            self._labeller(message),
            self._metadata(message) if self._metadata_fields else (),
            self._owner(message, missing=NOBODY),
        )

    def label(self, message: Message, default_id: str, key_id: str = "") -> Label:
        label_id = self._id(message) or self._whole_key(message) or key_id
        labels, text = self._labels(message), self._text(message)
        if self._is_turned_down(message):
            raise UnreadableError("no_label", f"Its {_VERDICT} is {message[_VERDICT]!r}.")
        if labels is None:
            raise UnreadableError(
                "no_label", f"It has no label in {self.label_fields[0]!r} (--label-field)."
            )
        if text is None and not label_id:
            key = " and ".join(map(repr, self.id_fields))
            raise UnreadableError(
                "no_id",
                f"It has a label, but no id in {key} (--id-field) "
                f"and no text in {self.text_fields[0]!r} (--text-field).",
            )
        return Label(
            label_id or default_id,
            labels,
            text,
            self._fields(message),
            self._time(message),
            self._label_reader.read(message.get("predicted")),
            self._labeller(message),
            metadata=self._metadata(message),
            owner=self._owner(message),
        )

    def edit(self, message: Message, key_id: str = "") -> Edit | None:
        if field := self.owner_to_forget(message):
            if (owner := owner_hash(as_text(message[field], "id"))) == NOBODY:
                raise UnreadableError("bad_edit", f"Its {field!r} is empty.")
            return Edit("forget", owner=owner, yes=True)
        if message.get("forget") is True or message.get("retract") is True:
            if not (id := self._id(message) or self._whole_key(message) or key_id):
                key = " and ".join(map(repr, self.id_fields))
                raise UnreadableError("no_id", f"It is an edit with no id in {key} (--id-field).")
            if message.get("forget") is True:
                return Edit("forget", (id,), yes=True)
            return Edit(
                "undo",
                (id,),
                yes=True,
                sent_by=self._labeller(message),
                sent_at=self._time(message),
            )
        if message.keys() != {"edit"}:
            return None
        try:
            return msgspec.convert(message["edit"], Edit)
        except ValueError as error:
            raise UnreadableError("bad_edit", f"Its edit cannot be read: {error}") from None

    def owner_to_forget(self, message: Message) -> str | None:
        """The owner's field, if the message is a `forget` that holds nothing else to go by."""
        if message.get("forget") is not True:
            return None
        rest = message.keys() - {"forget", "time", "labelled_by"}
        names = {"owner", self._owner_field}.difference(self.id_fields)
        return rest.pop() if len(rest) == 1 and rest <= names else None

    def documents(
        self, messages: Sequence[Message], texts: list[str], default_ids: Iterable[str]
    ) -> list[Document]:
        """Read many messages as `document` does. `texts` is the first text field's column."""
        present = set().union(*messages)
        if len(self.text_fields) > 1:
            texts = list(map(self._required_text, messages))
        if present.isdisjoint(self.id_fields):
            ids = list(islice(default_ids, len(messages)))
        elif not all(ids := self._ids_of(messages)):
            ids = [own or default for own, default in zip(ids, default_ids, strict=False)]
        labels = self._labels_of(messages, present)
        rest = *self._rest_of(messages, present), self._owners_of(messages, present, NOBODY)
        return list(map(Document, ids, texts, labels, *rest))

    def labels(self, messages: Sequence[Message], present: set[str]) -> list[Label] | None:
        """Read many messages as `label` does, or return None unless all have ids and labels.

        `present` has every field that occurs in the messages.
        """
        ids, labels = self._ids_of(messages), list(self._labels_of(messages, present))
        if not all(ids) or None in labels:
            return None
        texts = repeat(None) if present.isdisjoint(self.text_fields) else map(self._text, messages)
        served = map(self._label_reader.read, column(messages, "predicted"))
        predicted = served if "predicted" in present else repeat(None)
        fields, times, by, metadata = self._rest_of(messages, present)
        rest = texts, fields, times, predicted, by, repeat(None), metadata
        owners = self._owners_of(messages, present, None)
        return list(map(Label, ids, cast(list[Labels], labels), *rest, owners))

    def _ids_of(self, messages: Sequence[Message]) -> list[str]:
        ids = column(messages, self.id_fields[0])
        if len(self.id_fields) == 1 and are_texts(ids, MAX_ID_LENGTH):
            return ids
        return list(map(self._id, messages))

    def _labels_of(self, messages: Sequence[Message], present: set[str]) -> Iterable[Labels | None]:
        if not (names := present.intersection(self.label_fields)):
            return repeat(None, len(messages))
        if len(names) == 1 and not (
            self._joins_labels or self._class_columns or _VERDICT in present
        ):
            values = column(messages, *names)
            if are_texts(values, MAX_LABEL_LENGTH):
                return map(self._label_reader.read_short, values)
        return map(self._labels, messages)

    def _rest_of(
        self, messages: Sequence[Message], present: set[str]
    ) -> tuple[Iterable[Fields], Iterable[float | None], Iterable[str | None], Iterable[Metadata]]:
        """The columns of features, times, labellers and metadata."""
        has_times = self._read_time and self._time_field in present
        return (
            map(self._fields, messages) if self._feature_fields else repeat(()),
            map(self._time, messages) if has_times else repeat(None),
            map(self._labeller, messages) if self._labeller_field in present else repeat(None),
            map(self._metadata, messages) if self._metadata_fields else repeat(()),
        )

    def _owners_of(
        self, messages: Sequence[Message], present: set[str], missing: str | None
    ) -> Iterable[str | None]:
        if self._owner_field or OWNER_HASH in present:
            return map(self._owner, messages, repeat(missing))
        return repeat(None)

    def _owner(self, message: Message, missing: str | None = None) -> str | None:
        """`missing` is for a message without the --owner-field. An object or a list is unknown."""
        if self._owner_field in message:
            value = message[self._owner_field]
        elif not (value := message.get(OWNER_HASH)):
            return missing if self._owner_field else None
        return (
            owner_hash(as_text(value, "id"))
            if isinstance(value, str | int | float | None)
            else None
        )

    def _labeller(self, message: Message) -> str | None:
        """Return the labeller's name, or None for a value such as an object, which is no name."""
        value = message.get(self._labeller_field)
        name = "" if isinstance(value, dict | list) else as_text(value, "field")
        return name[:_MAX_LABELLER_LENGTH].strip() or None

    def _time(self, message: Message) -> float | None:
        time = message.get(self._time_field)
        return self._read_time(time) if self._read_time and time is not None else None

    def _required_text(self, message: Message) -> str:
        if (text := self._text(message)) is not None:
            return text
        wanted = " or ".join(map(repr, self.text_fields))
        fields = reprlib.repr(list(message))
        raise UnreadableError(
            "no_text", f"It has no text in {wanted} (--text-field). Its fields are {fields}."
        )

    def _text(self, message: Message) -> str | None:
        text = None
        for name in self.text_fields:
            part = message.get(name)
            if isinstance(part, str):
                text = f"{text}\n{part}" if text and part else text or part
            elif part is not None:
                raise UnreadableError("bad_text", f"{name!r} is {reprlib.repr(part)}, not text.")
        return text

    def _id(self, message: Message) -> str:
        """Return the id, or "" if the id is missing or lacks a part and so is not unique."""
        parts = [as_text(message.get(name), "id") for name in self.id_fields]
        name = parts[0] if len(parts) == 1 else joined_key(parts) if all(parts) else ""
        if len(name) > MAX_ID_LENGTH:
            raise UnreadableError("bad_id", f"Its id is over {MAX_ID_LENGTH} characters long.")
        return name

    def _whole_key(self, message: Message) -> str:
        """Return a key of several fields that a label gives in one piece, as predictions do."""
        key = message.get("id")
        if len(self.id_fields) == 1 or not isinstance(key, str) or len(key) > MAX_ID_LENGTH:
            return ""
        return key if key.count(KEY_SEPARATOR) == len(self.id_fields) - 1 else ""

    def _labels(self, message: Message) -> Labels | None:
        if self._is_turned_down(message):
            return None
        values = tuple(
            value for name in self.label_fields if (value := message.get(name)) is not None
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

    def _metadata(self, message: Message) -> Metadata:
        return tuple(
            (name, value)
            for name in self._metadata_fields
            for value in metadata_values(message.get(name))
        )


def column(messages: Sequence[Message], name: str) -> list[Any]:
    return list(map(dict.get, messages, repeat(name)))


def are_texts(values: Sequence[Any], longest: int | None = None) -> bool:
    return set(map(type, values)) == {str} and (not longest or max(map(len, values)) <= longest)
