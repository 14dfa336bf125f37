"""What every format's reader is given, and how it gets the decoder that fits its file."""

import logging
from dataclasses import dataclass, field

from streamclf.messages import Decoder, MessageSettings, UnreadableError, standard_time
from streamclf.records import Record
from streamclf_connectors.corpus.columns import Columns
from streamclf_connectors.corpus.dates import Calendar
from streamclf_connectors.corpus.file import File
from streamclf_connectors.corpus.settings import ReadSettings

log = logging.getLogger(__name__)

Entry = tuple[Record, str, bytes]
"""A record, where it stood, and its bytes: what it takes to reject it further down the line."""

SAMPLE_SIZE = 2000
"""The most records that are looked at to choose columns."""

_MOST_EXPECTED = 100


def rejection(error: UnreadableError, origin: str, raw: bytes = b"") -> Entry:
    return error.rejected(origin, raw), origin, raw


@dataclass
class Reading:
    messages: MessageSettings
    settings: ReadSettings
    multi_label: bool
    needs_time: bool
    """Whether times decide anything. If not, a strange one is no reason to stop."""
    keeps_time: bool
    paths: int
    label_field: str = "label"
    """The latest file's."""
    _said: set[str] = field(default_factory=set)

    @property
    def limit(self) -> int:
        return self.messages.max_document_bytes

    @property
    def named(self) -> list[str]:
        """Every field that the user has named."""
        asked = self.messages
        single = filter(None, [asked.label_field, asked.id_field, asked.time_field])
        return [*asked.text_fields, *asked.feature_fields, *self.settings.class_columns, *single]

    def say(self, file: File, note: str, level: int = logging.INFO) -> None:
        """Tell the user of a choice once, however many files it holds for."""
        if note not in self._said:
            self._said.add(note)
            log.log(level, "%s: %s", file.name, note)

    def warn(self, file: File, note: str) -> None:
        self.say(file, note, logging.WARNING)

    def decoder(self, fields: MessageSettings, columns: Columns | None = None) -> Decoder:
        self.label_field = fields.label_field or "label"
        read_time = standard_time if self.keeps_time else lambda _: None
        if self.needs_time and columns:
            times = columns.values(fields.time_field or "time")
            read_time = Calendar(times, self.settings.date_order).read
        # Labels that will be dropped should not get their document rejected for being several.
        multi_label = self.multi_label or not self.settings.labels
        return Decoder(
            fields, multi_label, read_time, columns.names[:_MOST_EXPECTED] if columns else ()
        )
