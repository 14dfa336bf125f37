"""Groups a corpus's records, so that few steps between a file and a batch touch each of them."""

import queue
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self

from streamclf.records import Record
from streamclf_connectors.corpus.context import Located

_BATCH_RECORDS = 1024
_BATCH_BYTES = 2_000_000
_IDLE_SECONDS = 1.0


class Chunk(NamedTuple):
    """Consecutive `Located` records, by columns."""

    records: Sequence[Record]
    origins: Sequence[str]
    raws: Sequence[bytes]

    @classmethod
    def of(cls, located: Sequence[Located]) -> Self:
        return cls(*map(list, zip(*located, strict=True))) if located else cls([], [], [])


def one_by_one(chunks: Iterable[Chunk]) -> Iterator[Located]:
    return chain.from_iterable(zip(*chunk, strict=True) for chunk in chunks)


def in_chunks(located: Iterable[Located], live: bool) -> Iterator[Chunk]:
    """If the input is `live`, no record waits for the next."""
    held, size = [], 0
    for item in located:
        held.append(item)
        size += len(item[2])
        if live or size >= _BATCH_BYTES or len(held) == _BATCH_RECORDS:
            yield Chunk.of(held)
            held, size = [], 0
    if held:
        yield Chunk.of(held)


def full_batches(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    records: list[Record] = []
    origins: list[str] = []
    raws: list[bytes] = []
    size, most = 0, _BATCH_RECORDS
    for chunk in chunks:
        records += chunk.records
        origins += chunk.origins
        raws += chunk.raws
        size += sum(map(len, chunk.raws))
        while size >= _BATCH_BYTES or len(records) >= most:
            yield Chunk(records[:most], origins[:most], raws[:most])
            del records[:most], origins[:most], raws[:most]
            size = sum(map(len, raws))
    if records:
        yield Chunk(records, origins, raws)


def prompt_batches(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Batches that do not wait to be full, since a pipe's writer may be waiting for an answer."""
    ready: queue.Queue[Located | BaseException | None] = queue.Queue(_BATCH_RECORDS)

    def read() -> None:
        try:
            for item in one_by_one(chunks):
                ready.put(item)
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    threading.Thread(target=read, name="pipe", daemon=True).start()
    while True:
        try:
            items = [ready.get(timeout=_IDLE_SECONDS)]
        except queue.Empty:
            yield Chunk.of([])  # So that the figures on the live page catch up.
            continue
        items += [ready.get() for _ in range(ready.qsize())]
        if batch := [item for item in items if isinstance(item, tuple)]:
            yield Chunk.of(batch)
        if isinstance(items[-1], BaseException):
            raise items[-1]
        if items[-1] is None:
            return
