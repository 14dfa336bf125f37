"""A model as Kafka records: its file, compressed and split into chunks keyed 0, 1, 2 and so on.

Every chunk carries the same manifest in a header.
"""

import io
import time
from collections.abc import Iterable, Sequence

import msgspec
import zstandard
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from streamclf.errors import StateError
from streamclf.records import Snapshot
from streamclf.state.formats import MODEL
from streamclf.state.models import read_model
from streamclf.task.scorer import Scorer
from streamclf_connectors.kafka.client.types import KafkaRecord, OutgoingRecord
from streamclf_connectors.kafka.decoding import Decoding, origin_of

FORMAT = 1
"""Of the chunks. The model file inside has a version of its own."""
FIRST_KEY = b"0"

_HEADER = "manifest"
_FRAMING = 500
"""More than the bytes that Kafka puts around a record."""
_LEVEL = 1
"""Hashes and weights hardly compress, so a higher level or byte shuffling gains under a tenth."""


class _Versioned(Struct, frozen=True):
    format: int


class Manifest(_Versioned, frozen=True):
    published_at: float
    decoding: Decoding
    """How the learner reads documents, so that scorers read them the same."""
    size: int
    checksum: str


def split_model(
    snapshot: Snapshot, decoding: Decoding, topic: str, largest_message: int
) -> list[OutgoingRecord]:
    file = io.BytesIO()
    MODEL.write(snapshot, file)
    packed = zstandard.compress(file.getbuffer(), _LEVEL)
    manifest = Manifest(FORMAT, time.time(), decoding, len(packed), xxh3_128_hexdigest(packed))
    header = msgspec.json.encode(manifest)
    room = max(largest_message - len(header) - _FRAMING, _FRAMING)
    return [
        OutgoingRecord(
            topic, packed[at : at + room], b"%d" % number, [(_HEADER, header)], partition=0
        )
        for number, at in enumerate(range(0, len(packed), room))
    ]


def by_model(records: Iterable[KafkaRecord]) -> list[list[KafkaRecord]]:
    """Runs of chunks that follow each other. Any other record starts a run."""
    runs: list[list[KafkaRecord]] = []
    for record in records:
        if runs and (record.key, record.headers) == (b"%d" % len(runs[-1]), runs[-1][0].headers):
            runs[-1].append(record)
        else:
            runs.append([record])
    return runs


def assemble(chunks: Sequence[KafkaRecord]) -> tuple[Scorer, Manifest]:
    """Raises StateError unless these are the whole of a model that this release can read."""
    name = f"The model at {origin_of(chunks[0])}"
    header = dict(chunks[0].headers).get(_HEADER) or b""
    try:
        if (found := msgspec.json.decode(header, type=_Versioned).format) > FORMAT:
            raise StateError(
                f"{name} is from a newer streamclf, in format {found}, and this one reads up to "
                f"format {FORMAT}. Upgrade streamclf."
            )
        manifest = msgspec.json.decode(header, type=Manifest)
        packed = b"".join(chunk.value or b"" for chunk in chunks)
        if len(packed) != manifest.size:
            raise StateError(f"{name} is torn: it has {len(packed):,} of {manifest.size:,} bytes.")
        if xxh3_128_hexdigest(packed) != manifest.checksum:
            raise StateError(f"{name} is damaged: its checksum is wrong.")
        file = io.BytesIO(zstandard.decompress(packed))
    except (msgspec.DecodeError, UnicodeDecodeError, zstandard.ZstdError) as error:
        raise StateError(f"{name} is damaged, or is no model ({error}).") from None
    return read_model(file, name), manifest
