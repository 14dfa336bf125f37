"""Decodes Kafka records into documents, labels and rejections."""

from msgspec import Struct

from streamclf.messages import MAX_ID_LENGTH, Decoder, MessageSettings
from streamclf.records import Edit, Record, Rejected
from streamclf_connectors.kafka.client.batches import LARGEST_RECORD, OversizedValue
from streamclf_connectors.kafka.client.types import KafkaRecord


def origin_of(record: KafkaRecord) -> str:
    return f"{record.topic}/{record.partition}/{record.offset}"


class RecordDecoder:
    def __init__(self, decoder: Decoder, id_from_key: bool, forget_on_tombstone: bool) -> None:
        self._decoder = decoder
        self._id_from_key, self._forget_on_tombstone = id_from_key, forget_on_tombstone

    def decode(self, record: KafkaRecord, is_label: bool) -> Record:
        origin = origin_of(record)
        if record.value is None:
            if self._forget_on_tombstone and (id := _id_in(record.key)):
                return Edit("forget", (id,), yes=True)
            return Rejected("tombstone", "Its value is null.", origin)
        if type(record.value) is OversizedValue:
            return Rejected("too_large", f"It unpacks to over {LARGEST_RECORD:,} bytes.", origin)
        key = _id_in(record.key) if self._id_from_key else ""
        if is_label:
            return self._decoder.label(record.value, origin, key)
        return self._decoder.document(record.value, origin, key or origin)


class Decoding(Struct, frozen=True):
    """The settings that decide how a record is decoded."""

    messages: MessageSettings
    multi_label: bool
    id_from_key: bool
    forget_on_tombstone: bool = False

    def decoder(self) -> RecordDecoder:
        decoder = Decoder(self.messages, self.multi_label)
        return RecordDecoder(decoder, self.id_from_key, self.forget_on_tombstone)


def _id_in(key: bytes | None) -> str:
    """Bytes that are not UTF-8 are escaped, so that different keys stay different ids."""
    text = (key or b"").decode(errors="backslashreplace")
    return text if len(text) <= MAX_ID_LENGTH else ""
