"""Parses a message, and tells a document, a label or an edit from a message to reject."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import compress, islice

import msgspec

from streamclf.messages.fields import FieldReader, TimeReader, are_texts, column
from streamclf.messages.labels import MAX_LABEL_LENGTH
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
from streamclf.messages.values import MAX_ID_LENGTH, standard_time
from streamclf.messages.where import Where
from streamclf.records import Document, Edit, Label, Record, Rejected, owner_hash

_SPECIAL_FIELDS = frozenset(["forget", "retract", "edit", "decoded"])
"""A message with one of these fields may be an edit, or a label that was decoded already."""


class Decoder:
    """Turns bytes into a record or a rejection, and never raises."""

    def __init__(
        self,
        settings: MessageSettings,
        multi_label: bool,
        read_time: TimeReader | None = standard_time,
        sample: Sequence[Message] = (),
        cells: bool = False,
        plain_labels: bool = True,
        implied: Callable[[Message], Message] | None = None,
    ) -> None:
        """`sample` holds a file's first messages and `cells` says that the file is a table: see
        LabelReader.

        Without `read_time`, times are not read.
        With `plain_labels`, a label may have the default field names, whatever the settings say.
        `implied` gives the fields that a message has by its shape or by the place of its file.
        """
        self._fields = FieldReader(settings, multi_label, read_time, sample, cells)
        names = *settings.names(), *settings.metadata_fields
        self._nested_fields = [name for name in names if "." in name]
        self._implied = implied
        self._max_bytes = settings.max_document_bytes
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
            return self._fields.document(message, default_id)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def label(self, raw: bytes, origin: str, key_id: str = "") -> Label | Edit | Rejected:
        """Read a message of the labels topic. `key_id` stands in for a missing id."""
        try:
            message = self._parse(raw)
            if self._plain_labels and message.get("decoded") is True:
                return self._decoded_label(message)
            reader = self._plain_reader(message) or self
            reader._where.check(message)
            return reader._fields.edit(message, key_id) or reader._fields.label(
                message, origin, key_id
            )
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
        """Read many messages as `document` does, but faster."""

        def read_others(_: list[Message], places: list[int], ids: list[str]) -> list[Record]:
            return [self.document(raws[at], origins[at], ids[at]) for at in places]

        with suppress(ValueError, UnreadableError):
            self._check_size(max(raws, key=len))
            return self._by_columns(
                self._all_unnested(parse_regular(raws)), default_ids, read_others
            )
        return list(map(self.document, raws, origins, default_ids))

    def labels(
        self, raws: Sequence[bytes], origins: Sequence[str], key_ids: Sequence[str]
    ) -> Sequence[Record]:
        """Read many messages as `label` does, but faster."""
        with suppress(ValueError, UnreadableError):
            self._check_size(max(raws, key=len))
            messages = self._all_unnested(parse_regular(raws))
            if labels := self._labels_at_one_go(messages, may_have_text=True):
                return labels
        return list(map(self.label, raws, origins, key_ids))

    def block(self, block: bytes, default_ids: Iterable[str]) -> Sequence[Record]:
        """Read lines as `line` does, but faster. Empty if any is blank, irregular or rejected."""
        with suppress(ValueError, UnreadableError):
            self._check_size(block)
            return self._regular_lines(parse_lines(block), default_ids)
        return []

    def lines(
        self, raws: Sequence[bytes], origins: Sequence[str], default_ids: Sequence[str]
    ) -> Sequence[Record]:
        """Read many messages as `line` does, but faster."""
        with suppress(ValueError, UnreadableError):
            self._check_size(max(raws, key=len))
            return self._regular_lines(parse_regular(raws), default_ids)
        return list(map(self.line, raws, origins, default_ids))

    def row(self, message: Message, raw: bytes, origin: str, default_id: str) -> Record:
        """Read a message that another format's reader has parsed from the bytes `raw`."""
        try:
            self._check_size(raw)
            return self._record(self._unnested(message), default_id)
        except UnreadableError as error:
            return error.rejected(origin, raw)

    def rows(
        self,
        messages: Sequence[Message],
        raws: Sequence[bytes],
        origins: Sequence[str],
        default_ids: Sequence[str],
    ) -> Sequence[Record]:
        """Read many messages as `row` does, but faster."""

        def read_others(_: list[Message], places: list[int], ids: list[str]) -> list[Record]:
            return [self.row(messages[at], raws[at], origins[at], ids[at]) for at in places]

        with suppress(ValueError, UnreadableError):
            self._check_size(max(raws, key=len))
            return self._by_columns(self._all_unnested([*messages]), default_ids, read_others)
        return list(map(self.row, messages, raws, origins, default_ids))

    def _regular_lines(
        self, messages: list[Message], default_ids: Iterable[str]
    ) -> Sequence[Record]:
        def read_others(
            messages: list[Message], places: list[int], ids: list[str]
        ) -> Sequence[Record]:
            labels = self._labels_at_one_go([messages[at] for at in places], may_have_text=False)
            return labels or [self._record(messages[at], ids[at]) for at in places]

        return self._by_columns(self._all_unnested(messages), default_ids, read_others)

    def _by_columns(
        self,
        messages: list[Message],
        default_ids: Iterable[str],
        read_others: Callable[[list[Message], list[int], list[str]], Sequence[Record]],
    ) -> Sequence[Record]:
        """Read the documents together.

        `read_others` gets all the messages, the places of the messages that are left, and all
        default ids.
        """
        texts = column(messages, self._fields.text_fields[0])
        if not self._where.fields and are_texts(texts):
            return self._fields.documents(messages, texts, default_ids)
        chosen = [
            type(text) is str and self._where.unmet(message) is None
            for text, message in zip(texts, messages, strict=True)
        ]
        ids = list(islice(default_ids, len(messages)))
        columns = list(compress(messages, chosen)), list(compress(texts, chosen))
        documents = iter(self._fields.documents(*columns, compress(ids, chosen)))
        left = [at for at, is_chosen in enumerate(chosen) if not is_chosen]
        others = iter(read_others(messages, left, ids))
        return [next(documents) if is_chosen else next(others) for is_chosen in chosen]

    def _labels_at_one_go(self, messages: list[Message], may_have_text: bool) -> list[Label] | None:
        """Read labels together, or return None unless all have ids in the named fields."""
        present = set().union(*messages)
        if self._where.fields or not present.isdisjoint(_SPECIAL_FIELDS):
            return None
        if not (may_have_text or present.isdisjoint(self._fields.text_fields)):
            return None
        return self._fields.labels(messages, present)

    def _decoded_label(self, message: Message) -> Label:
        """Rebuild a label that was decoded once already, so that no flag applies twice."""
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
        label.owner = label.owner and owner_hash(label.owner)
        return label

    def _plain_reader(self, message: Message) -> "Decoder | None":
        """Return the decoder for the default field names, if the message needs that decoder."""
        if self._fields.owner_to_forget(message):
            return self._plain
        is_edit = message.get("forget") is True or message.get("retract") is True
        has_label = "label" in message or "labels" in message
        if not (("id" in message and (has_label or is_edit)) or message.keys() == {"edit"}):
            return None
        is_own = (
            all(name in message for name in self._fields.id_fields)
            and (is_edit or any(name in message for name in self._fields.label_fields))
            and (not self._where.fields or self._where.concerns(message))
        )
        return None if is_own else self._plain

    def _parse(self, raw: bytes) -> Message:
        self._check_size(raw)
        return self._unnested(parse_message(raw))

    def _check_size(self, raw: bytes) -> None:
        if len(raw) > self._max_bytes:
            raise too_large(self._max_bytes)

    def _all_unnested(self, messages: list[Message]) -> list[Message]:
        if self._nested_fields or self._implied:
            return list(map(self._unnested, messages))
        return messages

    def _unnested(self, message: Message) -> Message:
        if self._implied:
            message = self._implied(message) | message
        for name in self._nested_fields:
            if name not in message and (value := nested_value(message, name)) is not None:
                message[name] = value
        return message

    def _record(self, message: Message, default_id: str) -> Document | Label | Edit:
        if all(message.get(name) is None for name in self._fields.text_fields):
            if self._where.concerns(message):  # A file's late labels need not have those fields.
                self._where.check(message)
            fields = message.keys()
            lacks_text = fields.isdisjoint(self._fields.text_fields)
            reader = (lacks_text and "text" not in fields and self._plain_reader(message)) or self
            if edit := reader._fields.edit(message):
                return edit
            if lacks_text and not fields.isdisjoint(reader._fields.label_fields):
                return reader._fields.label(message, default_id)
        self._where.check(message)
        return self._fields.document(message, default_id)
