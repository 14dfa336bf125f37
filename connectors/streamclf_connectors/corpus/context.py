"""The settings and shared state that every format's reader is given."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from streamclf.messages import (
    Decoder,
    Message,
    MessageSettings,
    UnreadableError,
    Where,
    standard_time,
)
from streamclf.records import Record
from streamclf_connectors.corpus.file import HEAD_BYTES, File
from streamclf_connectors.corpus.schema.columns import Columns
from streamclf_connectors.corpus.schema.dates import DateParser
from streamclf_connectors.corpus.settings import ReadSettings

T = TypeVar("T")

log = logging.getLogger(__name__)

Located = tuple[Record, str, bytes]
"""A record with its origin and its bytes, which a later rejection needs."""

SAMPLE_SIZE = 2000
"""The most records that are looked at to choose columns."""


def sampled(items: Iterator[T], size_of: Callable[[T], int]) -> tuple[list[T], Iterator[T]]:
    """The first items, from which columns are chosen, and the rest."""
    sample, size = [], 0
    for item in items:
        sample.append(item)
        size += size_of(item)
        if size > HEAD_BYTES or len(sample) == SAMPLE_SIZE:
            break
    return sample, items


def rejection(error: UnreadableError, origin: str, raw: bytes = b"") -> Located:
    return error.rejected(origin, raw), origin, raw


@dataclass
class ReadContext:
    messages: MessageSettings
    settings: ReadSettings
    multi_label: bool
    needs_time: bool
    """Whether times decide anything. If not, an unreadable time is no reason to stop."""
    keeps_time: bool
    """Whether records get their times, which are slow to parse."""
    paths: Sequence[str]
    model_text_fields: Sequence[str]
    """The text fields that the model learned from, which are read wherever a file has them."""
    mask: Sequence[str] = ()
    """The kinds to mask, as --mask names them."""
    label_field: str = "label"
    """The field that the latest file's labels came from."""
    text_fields: Sequence[str] = ()
    """The fields that the latest file's texts came from."""
    live: bool = False
    """Whether the input is a pipe, whose writer may be waiting for an answer."""
    _logged: set[str] = field(default_factory=set)

    @property
    def limit(self) -> int:
        return self.messages.max_document_bytes

    @cached_property
    def named(self) -> list[str]:
        return self.messages.names()

    @cached_property
    def where(self) -> Where:
        return Where(self.messages.where)

    def text_fields_among(self, *available: str) -> tuple[str, ...]:
        """The text fields for a format whose fields are fixed. Empty means the whole text."""
        learned = tuple(self.model_text_fields)
        return self.messages.text_fields or (learned if set(learned) <= set(available) else ())

    def log_once(self, file: File, note: str, level: int = logging.INFO) -> None:
        """Tell the user of a choice once, however many files the choice applies to."""
        if note not in self._logged:
            self._logged.add(note)
            log.log(level, "%s: %s", file.name, note)

    def warn(self, file: File, note: str) -> None:
        self.log_once(file, note, logging.WARNING)

    def decoder(
        self,
        fields: MessageSettings,
        columns: Columns | None = None,
        cells: bool = False,
        implied: Callable[[Message], Message] | None = None,
    ) -> Decoder:
        """Return a file's decoder. With `cells`, values are text that may hold several labels."""
        self.label_field = ", ".join(fields.label_fields) or "label"
        self.text_fields = fields.text_fields or self.text_fields
        read_time = standard_time if self.keeps_time else None
        if self.needs_time and columns:
            times = columns.values(fields.time_field or "time")
            read_time = DateParser(times, self.settings.date_order).read
        # Labels that will be dropped should not get their document rejected for being several.
        multi_label = self.multi_label or not self.settings.labels
        sample = columns.sample if columns else ()
        return Decoder(fields, multi_label, read_time, sample, cells, implied=implied)
