"""Reads and writes the records inside Kafka's record batches, in place of kafka-python 3.0.

The client spends several times as long on each record. The client also refuses a header whose key
is not UTF-8 or whose value is null, and decompresses a batch whole, though a megabyte can hold
gigabytes.
"""

import gzip
import io
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import lz4.frame
import zstandard
from kafka.codec import snappy_decode
from kafka.errors import CorruptRecordError, KafkaError
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint, encode_varint

from streamclf_connectors.kafka.client.types import Headers, KafkaRecord, OutgoingRecord

LARGEST_RECORD = 64_000_000
"""The most bytes that a compressed record may unpack to and still be kept in memory."""
BATCH_HEADER: int = DefaultRecordBatch.HEADER_STRUCT.size

_CHUNK = 1 << 16
_RECORD_HEAD = 32
"""Bytes that hold a record's length, attributes, timestamp and offset."""
_DECOMPRESSORS: dict[int, Callable[[io.BytesIO], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    DefaultRecordBatch.CODEC_ZSTD: lambda packed: zstandard.ZstdDecompressor().stream_reader(
        packed, read_across_frames=True
    ),
    # Whole, since it packs 21 bytes into one at most.
    DefaultRecordBatch.CODEC_SNAPPY: lambda packed: io.BytesIO(snappy_decode(packed.read())),
}


class OversizedValue(bytes):
    """The empty value that stands in for a record over LARGEST_RECORD."""


def records_in(batch: Any, topic: str, partition: int) -> Iterator[KafkaRecord]:
    """Yield the records of a batch, decompressing only as far as the next record needs."""
    try:
        yield from (_unpack if batch.magic >= 2 else _unpack_old)(batch, topic, partition)
    except (MemoryError, KafkaError):
        raise
    except Exception as error:  # Each codec has errors of its own.
        where = f"offset {batch.base_offset} of {topic}/{partition}"
        raise CorruptRecordError(f"the batch at {where}: {error}") from None


def _unpack_old(batch: Any, topic: str, partition: int) -> Iterator[KafkaRecord]:
    """Yield the records of a batch that was written before Kafka 0.11."""
    for old in batch:
        time = -1 if old.timestamp is None else old.timestamp
        yield KafkaRecord(
            topic, partition, old.offset, -1, time, old.key, old.value, (), old.size_in_bytes
        )


def _unpack(batch: Any, topic: str, partition: int) -> Iterator[KafkaRecord]:
    data, stream = bytes(memoryview(batch._buffer)[BATCH_HEADER:]), None
    if batch.compression_type:
        data, stream = b"", _DECOMPRESSORS[batch.compression_type](io.BytesIO(data))
    base_offset, epoch, base_time = batch.base_offset, batch.leader_epoch, batch.first_timestamp
    append_time = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    at = 0
    for _ in range(batch.records_count):
        if stream and len(data) - at < _RECORD_HEAD:
            data, at = data[at:] + stream.read(_CHUNK), 0
        size, at = decode_varint(data, at)
        end = at + size
        time_delta, at = decode_varint(data, at + 1)
        offset_delta, at = decode_varint(data, at)
        time = base_time + time_delta if append_time is None else append_time
        offset = base_offset + offset_delta
        if stream and end > len(data):
            missing = end - len(data)
            if size > LARGEST_RECORD:
                stream.seek(missing, io.SEEK_CUR)
                data, at = b"", 0
                yield KafkaRecord(
                    topic, partition, offset, epoch, time, None, OversizedValue(), (), size
                )
                continue
            data, at, end = data[at:] + stream.read(max(missing, _CHUNK)), 0, end - at
        key, at = _bytes_at(data, at)
        value, at = _bytes_at(data, at)
        headers, at = _headers_at(data, at) if data[at] else ((), at + 1)
        if at != end:
            raise ValueError(f"the record at offset {offset} is not as long as it says")
        yield KafkaRecord(topic, partition, offset, epoch, time, key, value, headers, size)


def _bytes_at(data: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = decode_varint(data, at)
    return (None, at) if length < 0 else (data[at : at + length], at + length)


def _headers_at(data: bytes, at: int) -> tuple[Headers, int]:
    count, at = decode_varint(data, at)
    headers = []
    for _ in range(count):
        name, at = _bytes_at(data, at)
        value, at = _bytes_at(data, at)
        headers.append(((name or b"").decode(errors="replace"), value))
    return headers, at


def packed(records: Iterable[OutgoingRecord], room: int) -> Iterator[list[bytes]]:
    """Yield each batch's encoded records. A batch of several takes at most `room` bytes."""
    batch: list[bytes] = []
    size = BATCH_HEADER
    for record in records:
        encoded = _encoded(record, len(batch))
        if batch and size + len(encoded) > room:
            yield batch
            batch, size, encoded = [], BATCH_HEADER, _encoded(record, 0)
        batch.append(encoded)
        size += len(encoded)
    if batch:
        yield batch


def _encoded(record: OutgoingRecord, offset_delta: int) -> bytes:
    """Encode a record, with no attributes and with its batch's timestamp."""
    value, headers = record.value, record.headers
    parts = [
        b"\0\0",
        _varint(offset_delta),
        _sized(record.key),
        _varint(len(value)),
        value,
        _varint(len(headers)),
    ]
    for name, content in headers:
        parts += _sized(name.encode()), _sized(content)
    body = b"".join(parts)
    return _varint(len(body)) + body


def _sized(content: bytes | None) -> bytes:
    return _varint(-1) if content is None else _varint(len(content)) + content


@lru_cache(1 << 14)
def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)
