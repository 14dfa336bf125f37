"""Decodes a batch of Kafka records into documents, labels and rejections."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from streamclf.messages import (
    MAX_ID_LENGTH,
    Decoder,
    MessageSettings,
    UnreadableError,
    parse_message,
)
from streamclf.messages.values import as_text, joined_key
from streamclf.records import Edit, Record, Rejected
from streamclf_connectors.kafka.client.batches import LARGEST_RECORD, OversizedValue
from streamclf_connectors.kafka.client.types import KafkaRecord
from streamclf_connectors.kafka.schemas.readers import PREFIX, Readers, schema_id
from streamclf_connectors.kafka.settings import LabelFieldSettings

log = logging.getLogger(__name__)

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
        self._labels = Decoder(
            labels.over(decoding.messages) if labels else decoding.messages,
            decoding.multi_label,
            plain_labels=labels is not None,
        )
        self._has_left_out = False

    def decode(
        self,
        sources: Sequence[KafkaRecord],
        readers: Readers,
        label_topics: Collection[str],
        duty: Duty,
    ) -> Decoded:
        origins = list(map(origin_of, sources))
        messages = [each.value or b"" for each in sources]
        settled = self._without_values(sources, origins, readers) if not all(messages) else {}
        if readers:
            settled |= _to_json(messages, origins, readers)
        keys = [""] * len(sources)
        if self._decoding.id_from_key:
            keys = [_id_in(each.key, readers) for each in sources]

        is_label = [each.topic in label_topics for each in sources]
        if places := [at for at in compress(range(len(sources)), is_label) if at not in settled]:
            names = [origins[at] for at in places], [keys[at] for at in places]
            labels = self._labels.labels([messages[at] for at in places], *names)
            settled.update(zip(places, labels, strict=True))
        records = self._documents_among(settled, messages, origins, keys)
        decoded = Decoded(records, sources, messages)
        if Rejected not in set(map(type, records)):
            return decoded
        if self._labels_in_documents:
            for at, record in enumerate(records):
                if _is_filtered(record) and not is_label[at]:
                    records[at] = self._labels.label(messages[at], origins[at], keys[at])
                    is_label[at] = True
        return self._without_left_out(decoded, is_label, duty)

    def _without_values(
        self, sources: Sequence[KafkaRecord], origins: list[str], readers: Readers
    ) -> dict[int, Record]:
        found: dict[int, Record] = {}
        for at, source in enumerate(sources):
            if source.value is None:
                skipped = Rejected("tombstone", "Its value is null.", origins[at])
                found[at] = self._erasure(source.key, readers) or skipped
            elif type(source.value) is OversizedValue:
                cause = f"It unpacks to over {LARGEST_RECORD:,} bytes."
                found[at] = Rejected("too_large", cause, origins[at])
        return found

    def _erasure(self, key: bytes | None, readers: Readers) -> Edit | None:
        if not (self._decoding.forget_on_tombstone and (id := _id_in(key, readers))):
            return None
        ids = [id]
        if self._decoding.labels:
            with suppress(UnreadableError):
                ids.append(_id_of(parse_message(key or b"")))
        return Edit("forget", tuple(dict.fromkeys(filter(None, ids))), yes=True)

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


def _is_filtered(record: Record) -> bool:
    return isinstance(record, Rejected) and record.reason == "filtered"


def _to_json(values: list[bytes], origins: list[str], readers: Readers) -> dict[int, Record]:
    """Replace each Avro or Protobuf value by its JSON. Returns the rejections, by index."""
    by_prefix = {b"\0" + id.to_bytes(4): reader.to_json for id, reader in readers.items()}
    rejected: dict[int, Record] = {}
    for at, value in enumerate(values):
        if to_json := by_prefix.get(value[:PREFIX]):
            try:
                values[at] = to_json(value[PREFIX:])
            except UnreadableError as error:
                rejected[at] = error.rejected(origins[at], value)
    return rejected


def _id_in(key: bytes | None, readers: Readers) -> str:
    """Bytes that are not UTF-8 are escaped, so that different keys stay different ids."""
    text = (key or b"").decode(errors="backslashreplace")
    if key and readers and (reader := readers.get(schema_id(key) or 0)):
        with suppress(UnreadableError):
            text = _id_of(msgspec.json.decode(reader.to_json(key[PREFIX:])))
    return text if len(text) <= MAX_ID_LENGTH else ""


def _id_of(key: object) -> str:
    """A key that is an object, as a table's primary key is, stands for its fields' values."""
    if isinstance(key, dict) and key.keys() == {"schema", "payload"}:  # From Kafka Connect.
        key = key["payload"]
    parts = [as_text(each, "id") for each in (key.values() if isinstance(key, dict) else [key])]
    return parts[0] if len(parts) == 1 else joined_key(parts)
