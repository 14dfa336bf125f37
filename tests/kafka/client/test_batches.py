import tracemalloc

import pytest
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.protocol.consumer import IsolationLevel
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatch as Batch
from kafka.record.memory_records import MemoryRecordsBuilder

from streamclf_connectors.kafka.client.batches import (
    LARGEST_RECORD,
    OversizedValue,
    replace_batch_class,
)


def emptied_marker(offset):
    """What compaction leaves of a producer's last transaction marker: a header and no record."""

    def header(checksum):
        length = Batch.HEADER_STRUCT.size - Batch.AFTER_LEN_OFFSET
        attributes = Batch.TRANSACTIONAL_MASK | Batch.CONTROL_MASK
        return Batch.HEADER_STRUCT.pack(
            offset, length, 0, 2, checksum, attributes, 0, -1, 0, 7, 0, -1, 0
        )

    return header(crc32c(header(0)[Batch.ATTRIBUTES_OFFSET :]))


def test_a_marker_that_compaction_has_emptied_is_stepped_over():
    replace_batch_class()
    fetched = Fetcher.PartitionRecords(
        5,
        TopicPartition("documents", 0),
        MemoryRecords(emptied_marker(5)),
        isolation_level=IsolationLevel.READ_COMMITTED,
    )
    assert (fetched.take(), fetched.next_fetch_offset) == ([], 6)


STREAMED = pytest.mark.parametrize("codec", [Batch.CODEC_GZIP, Batch.CODEC_LZ4, Batch.CODEC_ZSTD])


def packed(codec, values):
    replace_batch_class()
    builder = MemoryRecordsBuilder(2, codec, batch_size=1 << 30)
    for number, value in enumerate(values):
        builder.append(1000 + number, b"key", value, [("header", b"%d" % number)])
    builder.close()
    return MemoryRecords(bytes(builder.buffer())).next_batch()


@STREAMED
@given(sizes=st.lists(st.none() | st.integers(0, 300) | st.integers(65_400, 65_600), min_size=1))
def test_a_compressed_batch_gives_the_records_that_went_in(codec, sizes):
    values = [None if size is None else b"x" * size for size in sizes]
    assert [(r.offset, r.timestamp, r.key, r.value, r.headers) for r in packed(codec, values)] == [
        (number, 1000 + number, b"key", value, [("header", b"%d" % number)])
        for number, value in enumerate(values)
    ]


@STREAMED
def test_a_batch_is_unpacked_a_record_at_a_time_and_an_oversized_one_is_passed_over(codec):
    large = b"x" * 900_000
    batch = packed(codec, [*[large] * 20, b"x" * LARGEST_RECORD, b"last"])
    tracemalloc.start()
    seen = [(r.offset, r.timestamp, type(r.value), len(r.value)) for r in batch]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert seen[19:] == [
        (19, 1019, bytes, 900_000),
        (20, 1020, OversizedValue, 0),
        (21, 1021, bytes, 4),
    ]
    assert peak < 10 * len(large)
