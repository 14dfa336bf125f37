import tracemalloc
from contextlib import suppress

import pytest
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.errors import CorruptRecordError
from kafka.protocol.consumer import IsolationLevel
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatch as Batch
from kafka.record.memory_records import MemoryRecordsBuilder

from streamclf_connectors.kafka.client.batches import (
    LARGEST_RECORD,
    OversizedValue,
    packed,
    records_in,
)
from streamclf_connectors.kafka.client.consumer import FetchedRecords
from streamclf_connectors.kafka.client.producer import _ReadyBatch
from streamclf_connectors.kafka.client.types import OutgoingRecord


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
    fetched = FetchedRecords(
        5,
        TopicPartition("documents", 0),
        MemoryRecords(emptied_marker(5)),
        isolation_level=IsolationLevel.READ_COMMITTED,
    )
    assert (fetched.take(), fetched.next_fetch_offset) == ([], 6)


STREAMED = pytest.mark.parametrize("codec", [Batch.CODEC_GZIP, Batch.CODEC_LZ4, Batch.CODEC_ZSTD])


def unpacked(codec, values):
    builder = MemoryRecordsBuilder(2, codec, batch_size=1 << 30)
    for number, value in enumerate(values):
        builder.append(1000 + number, b"key", value, [("header", b"%d" % number)])
    builder.close()
    return records_in(MemoryRecords(bytes(builder.buffer())).next_batch(), "topic", 0)


@pytest.mark.parametrize("codec", range(5))
@given(sizes=st.lists(st.none() | st.integers(0, 300) | st.integers(65_400, 65_600), min_size=1))
def test_a_batch_gives_the_records_that_went_in(codec, sizes):
    values = [None if size is None else b"x" * size for size in sizes]
    assert [
        (r.offset, r.timestamp, r.key, r.value, r.headers) for r in unpacked(codec, values)
    ] == [
        (number, 1000 + number, b"key", value, [("header", b"%d" % number)])
        for number, value in enumerate(values)
    ]


@STREAMED
def test_a_batch_is_unpacked_a_record_at_a_time_and_an_oversized_one_is_passed_over(codec):
    large = b"x" * 900_000
    batch = unpacked(codec, [*[large] * 20, b"x" * LARGEST_RECORD, b"last"])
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


@pytest.mark.parametrize("codec", range(1, 5))
@given(at=st.integers(0, 40), junk=st.binary(min_size=8, max_size=8))
def test_a_batch_that_no_codec_can_unpack_is_a_corrupt_record(codec, at, junk):
    builder = MemoryRecordsBuilder(2, codec, batch_size=10_000)
    builder.append(0, None, b"some words, " * 50)
    builder.close()
    data, start = bytearray(builder.buffer()), Batch.HEADER_STRUCT.size

    def read():
        return list(records_in(Batch(bytes(data)), "topic", 0))

    data[start + at : start + at + 8] = junk
    with suppress(CorruptRecordError):
        read()
    data[start:] = b"\x7f" * 40
    with pytest.raises(CorruptRecordError, match="offset 0 of topic/0"):
        read()


MAYBE_BYTES = st.none() | st.binary()
OUTGOING = st.builds(
    OutgoingRecord,
    st.just("topic"),
    st.binary(max_size=200),
    MAYBE_BYTES,
    st.lists(st.tuples(st.text(), MAYBE_BYTES), max_size=2),
)


@given(st.lists(OUTGOING), st.sampled_from([Batch.CODEC_NONE, Batch.CODEC_ZSTD]))
def test_the_client_reads_the_batches_that_are_written_and_they_keep_to_their_size(records, codec):
    found = []
    for encoded in packed(records, room=200):
        builder = _ReadyBatch(TopicPartition("topic", 0), encoded, codec).records
        assert builder.size_in_bytes() <= 200 or len(encoded) == 1
        builder.close()
        [batch] = MemoryRecords(bytes(builder.buffer()))
        assert batch.validate_crc()
        read = list(batch)
        assert [each.offset for each in read] == list(range(batch.last_offset + 1))
        found += [OutgoingRecord("topic", each.value, each.key, each.headers) for each in read]
    assert found == records


@pytest.mark.parametrize("magic", [0, 1])
def test_a_batch_in_a_format_from_before_headers_is_read(magic):
    builder = MemoryRecordsBuilder(magic, 0, batch_size=1000)
    builder.append(5, b"key", b"value")
    builder.close()
    batches = MemoryRecords(bytes(builder.buffer()))
    [record] = FetchedRecords(0, TopicPartition("topic", 0), batches).take()
    assert (record.timestamp, record.key, record.value) == (5 if magic else -1, b"key", b"value")
