"""Decodes a batch of Kafka records into documents, labels and rejections."""

import logging
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import compress
from typing import Literal, NamedTuple

from msgspec import Struct

from streamclf.messages import Decoder, MessageSettings, UnreadableError
from streamclf.messages.values import KEY_SEPARATOR
from streamclf.records import Edit, Record, Rejected
from streamclf_connectors.kafka.client.batches import LARGEST_RECORD, OversizedValue
from streamclf_connectors.kafka.client.types import KafkaRecord
from streamclf_connectors.kafka.reading.change_feeds import (
    UNAVAILABLE,
    deleted_id,
    without_unavailable,
)
from streamclf_connectors.kafka.reading.keys import id_in_key, ids_to_erase
from streamclf_connectors.kafka.schemas.readers import Readers, reader_of
from streamclf_connectors.kafka.schemas.wire import schema_header, why_unread
from streamclf_connectors.kafka.settings import LabelFieldSettings

log = logging.getLogger(__name__)

_NOT_PARSED = ("binary_format", "not_utf8", "not_json", "not_object")

Duty = Literal["documents", "labels", "both"]
"""Which records a process rejects or counts as left out. A learner and its scorers divide them."""


def origin_of(record: KafkaRecord) -> str:
    return f"{record.topic}/{record.partition}/{record.offset}"


class Decoding(Struct, frozen=True):
    """The settings that decide how a record is decoded."""

    messages: MessageSettings
    multi_label: bool
    id_from_key: bool
    forget_on_tombstone: bool = False
    labels: LabelFieldSettings | None = None
    """None in older journals, where a label had the documents' fields and a key was only text."""
    has_registry: bool = False

    def keyed(self, records: Sequence[KafkaRecord]) -> Sequence[KafkaRecord]:
        """Those of the records whose keys are read."""
        if self.id_from_key:
            return records
        return [each for each in records if each.value is None] if self.forget_on_tombstone else ()


class Decoded(NamedTuple):
    """A batch's records, without those that were left out."""

    records: Sequence[Record]
    sources: Sequence[KafkaRecord]
    """The Kafka record of each."""
    messages: Sequence[bytes]
    """The value of each, as JSON if it was Avro or Protobuf."""
    filtered: int = 0


def decode(
    sources: Sequence[KafkaRecord],
    decoding: Decoding,
    readers: Readers,
    label_topics: Collection[str] = (),
    duty: Duty = "both",
) -> Decoded:
    """The result depends on the arguments alone, so that recovery gives the same."""
    return _decoder(decoding).decode(sources, readers, label_topics, duty)


class _BatchDecoder:
    def __init__(self, decoding: Decoding) -> None:
        self._decoding, labels = decoding, decoding.labels
        self._labels_in_documents = bool(labels and labels.labels_in_documents)
        self._documents = Decoder(decoding.messages, decoding.multi_label)
        self._label_settings = labels.over(decoding.messages) if labels else decoding.messages
        self._labels = Decoder(
            self._label_settings, decoding.multi_label, plain_labels=labels is not None
        )
        self._has_left_out = False
        self._unread_headers: set[str] = set()

    def decode(
        self,
        sources: Sequence[KafkaRecord],
        readers: Readers,
        label_topics: Collection[str],
        duty: Duty,
    ) -> Decoded:
        origins = list(map(origin_of, sources))
        messages = [each.value or b"" for each in sources]
        settled = _to_json(sources, messages, readers) if readers else {}
        if not all(messages):
            settled |= self._without_values(sources, readers)
        keys = [""] * len(sources)
        if self._decoding.id_from_key:
            keys = [id_in_key(each, readers) for each in sources]

        is_label = [each.topic in label_topics for each in sources]
        if places := [at for at in compress(range(len(sources)), is_label) if at not in settled]:
            names = [origins[at] for at in places], [keys[at] for at in places]
            labels = self._labels.labels([messages[at] for at in places], *names)
            settled.update(zip(places, labels, strict=True))
        records = self._documents_among(settled, messages, origins, keys)
        if self._decoding.forget_on_tombstone and len(self._decoding.messages.id_fields) > 1:
            self._erase_deleted_rows(records, sources, messages, is_label)
        for at in _rejected_among(records):
            if self._labels_in_documents and _is_filtered(records[at]) and not is_label[at]:
                records[at] = self._labels.label(messages[at], origins[at], keys[at])
                is_label[at] = True
            elif sources[at].headers:
                records[at] = self._with_header_as_cause(records[at], sources[at], readers)
        for at in [at for at, message in enumerate(messages) if UNAVAILABLE in message]:
            settings = self._label_settings if is_label[at] else self._decoding.messages
            records[at] = without_unavailable(records[at], messages[at], settings, origins[at])
        decoded = Decoded(records, sources, messages)
        if _rejected_among(records):
            return self._without_left_out(decoded, is_label, duty)
        return decoded

    def _without_values(
        self, sources: Sequence[KafkaRecord], readers: Readers
    ) -> dict[int, Record]:
        found: dict[int, Record] = {}
        for at, source in enumerate(sources):
            if source.value is None:
                found[at] = self._tombstone(source, readers)
            elif type(source.value) is OversizedValue:
                cause = f"It unpacks to over {LARGEST_RECORD:,} bytes."
                found[at] = Rejected("too_large", cause, origin_of(source))
        return found

    def _tombstone(self, source: KafkaRecord, readers: Readers) -> Edit | Rejected:
        decoding, ids = self._decoding, []
        if decoding.forget_on_tombstone and decoding.labels is None:
            ids = list(filter(None, [id_in_key(source, readers)]))
        elif decoding.forget_on_tombstone:
            try:
                fields = decoding.messages.id_fields
                ids = ids_to_erase(source, readers, fields, decoding.id_from_key)
            except UnreadableError as error:
                return error.rejected(origin_of(source))
        return Edit("forget", tuple(ids), yes=True) if ids else _skipped(source)

    def _erase_deleted_rows(
        self,
        records: list[Record],
        sources: Sequence[KafkaRecord],
        messages: list[bytes],
        is_label: list[bool],
    ) -> None:
        """A delete event has more of an id than its tombstone's key, and so erases in its place."""
        erased, fields = set(), self._decoding.messages.id_fields
        for at, source in enumerate(sources):
            row, record = (source.topic, source.key), records[at]
            if source.value is None and row in erased:
                records[at] = _skipped(source)
            elif not isinstance(record, Rejected) or is_label[at]:
                continue
            elif source.value is None:
                # Scorers erase nothing, so a failure to erase is the learner's to report.
                is_label[at] = record.reason != "tombstone"
            elif id := deleted_id(messages[at], fields):
                records[at] = Edit("forget", (id,), yes=True)
                # A 0 may only stand in for a column that Postgres did not log.
                if "0" not in id.split(KEY_SEPARATOR):
                    erased.add(row)

    def _with_header_as_cause(
        self, record: Record, source: KafkaRecord, readers: Readers
    ) -> Record:
        """A value that is no JSON and has no reader may name its schema in a header."""
        if not (isinstance(record, Rejected) and record.reason in _NOT_PARSED):
            return record
        if not (header := schema_header(source, "value")) or reader_of(source, "value", readers):
            return record
        cause = why_unread(header)
        if header not in self._unread_headers:
            self._unread_headers.add(header)
            log.error("Rejected %s, as any like it will be. %s", record.origin, cause)
        return Rejected("binary_format", cause, record.origin, record.raw)

    def _documents_among(
        self, settled: dict[int, Record], messages: list[bytes], origins: list[str], keys: list[str]
    ) -> list[Record]:
        """The settled records in their places, and the others read as documents."""
        ids = (
            [key or origin for key, origin in zip(keys, origins, strict=True)]
            if any(keys)
            else origins
        )
        if not settled:
            return list(self._documents.documents(messages, origins, ids))
        unread = [at not in settled for at in range(len(messages))]
        origins, ids = list(compress(origins, unread)), list(compress(ids, unread))
        documents = iter(self._documents.documents(list(compress(messages, unread)), origins, ids))
        return [settled.get(at) or next(documents) for at in range(len(messages))]

    def _without_left_out(self, decoded: Decoded, is_label: list[bool], duty: Duty) -> Decoded:
        kept, filtered = [], 0
        for record, of_labels in zip(decoded.records, is_label, strict=True):
            is_ours = duty in ("both", "labels" if of_labels else "documents")
            if isinstance(record, Rejected):
                filtered += is_ours and self._leaves_out(record)
                kept.append(is_ours and not _is_filtered(record))
            else:
                kept.append(True)
        records, sources, messages, _ = decoded
        return Decoded(
            list(compress(records, kept)),
            list(compress(sources, kept)),
            list(compress(messages, kept)),
            filtered,
        )

    def _leaves_out(self, record: Rejected) -> bool:
        """The first is logged, since a mistyped field leaves out everything."""
        if _is_filtered(record) and not self._has_left_out:
            log.info("Left out %s. %s Any others are only counted.", record.origin, record.cause)
            self._has_left_out = True
        return _is_filtered(record)


_decoder = lru_cache(4)(_BatchDecoder)


def _skipped(tombstone: KafkaRecord) -> Rejected:
    return Rejected("tombstone", "Its value is null.", origin_of(tombstone))


def _is_filtered(record: Record) -> bool:
    return isinstance(record, Rejected) and record.reason == "filtered"


def _rejected_among(records: Sequence[Record]) -> list[int]:
    """The indices of rejections. Most batches have none, which is found without a loop."""
    if Rejected not in set(map(type, records)):
        return []
    return [at for at, record in enumerate(records) if type(record) is Rejected]


def _to_json(
    sources: Sequence[KafkaRecord], messages: list[bytes], readers: Readers
) -> dict[int, Record]:
    """Replace each Avro or Protobuf message by its JSON. Returns the rejections, by index."""
    rejected: dict[int, Record] = {}
    for at, source in enumerate(sources):
        if found := reader_of(source, "value", readers):
            reader, payload = found
            try:
                messages[at] = reader.to_json(payload)
            except UnreadableError as error:
                rejected[at] = error.rejected(origin_of(source), messages[at])
    return rejected
