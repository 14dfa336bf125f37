"""A replacement for kafka-python 3.0's record batch class, for three kinds that brokers serve.

The client raises on an emptied transaction marker and on a header key that is not UTF-8, and it
decompresses a batch whole, though one megabyte can hold gigabytes. It has no setting for these.
"""

import gzip
import io
from collections.abc import Callable, Iterator
from typing import Any

import lz4.frame
import zstandard
from kafka.errors import CorruptRecordError
from kafka.record import memory_records
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint

LARGEST_RECORD = 64_000_000
"""Bytes. A compressed record that unpacks to more is not kept in memory."""

_CHUNK = 1 << 16
_RECORD_HEAD = 32
"""Bytes that hold a record's length, attributes, timestamp and offset."""
_DECOMPRESSORS: dict[int, Callable[[io.BytesIO], Any]] = {
    # Snappy is left to the client: it packs 21 bytes into one at most.
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    DefaultRecordBatch.CODEC_ZSTD: lambda packed: zstandard.ZstdDecompressor().stream_reader(
        packed, read_across_frames=True
    ),
}


class OversizedValue(bytes):
    """The empty value that stands in for a record over LARGEST_RECORD."""


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return _LenientBytes(found) if isinstance(index, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _RecordBatch(DefaultRecordBatch):  # type: ignore[misc]
    _buffer: bytearray
    _pos: int

    @property
    def is_control_batch(self) -> bool:
        """Compaction can empty a transaction's marker, which then has nothing to say."""
        return bool(self.attributes & self.CONTROL_MASK and self.records_count)

    def __iter__(self) -> Any:
        if decompressor := _DECOMPRESSORS.get(self.compression_type):
            return self._stream_records(decompressor(io.BytesIO(self._buffer[self._pos :])))
        return DefaultRecordBatch.__iter__(self)

    def _read_msg(self) -> Any:
        """A header's key need not be UTF-8."""
        try:
            return DefaultRecordBatch._read_msg(self)
        except UnicodeDecodeError:
            self._buffer = _LenientBytes(self._buffer)
            return DefaultRecordBatch._read_msg(self)

    def _stream_records(self, stream: Any) -> Iterator[DefaultRecord]:
        """Decompress no further than the next record needs."""
        self._buffer, self._pos = bytearray(), 0
        try:
            for _ in range(self.records_count):
                self._fill(stream, _RECORD_HEAD)
                length, body = decode_varint(self._buffer, self._pos)
                if length > LARGEST_RECORD:
                    yield self._skip_record(stream, length, body)
                else:
                    self._fill(stream, body - self._pos + length)
                    yield self._read_msg()
        except (ValueError, IndexError, EOFError, OSError, zstandard.ZstdError) as error:
            raise CorruptRecordError(f"the batch at offset {self.base_offset}: {error}") from None

    def _fill(self, stream: Any, size: int) -> None:
        if (missing := self._pos + size - len(self._buffer)) > 0:
            self._buffer = self._buffer[self._pos :] + stream.read(max(missing, _CHUNK))
            self._pos = 0

    def _skip_record(self, stream: Any, length: int, body: int) -> DefaultRecord:
        time_delta, after_time = decode_varint(self._buffer, body + 1)
        offset = self.base_offset + decode_varint(self._buffer, after_time)[0]
        appended = self.timestamp_type == self.LOG_APPEND_TIME
        timestamp = self.max_timestamp if appended else self.first_timestamp + time_delta
        stream.seek(body + length - len(self._buffer), io.SEEK_CUR)
        self._buffer, self._pos = bytearray(), 0
        return DefaultRecord(
            length, offset, timestamp, self.timestamp_type, None, OversizedValue(), []
        )


def replace_batch_class() -> None:
    memory_records.DefaultRecordBatch = _RecordBatch
