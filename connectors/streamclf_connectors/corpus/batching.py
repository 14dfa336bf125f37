"""Groups a corpus's records into chunks, so that few steps touch each record."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice
from typing import NamedTuple, Self, TypeVar

from streamclf.messages import Decoder, Message, UnreadableError
from streamclf.records import Record
from streamclf_connectors.corpus.context import Located

Item = TypeVar("Item", bound=tuple[object, object, bytes])
Parsed = tuple[Message | UnreadableError, str, bytes]
"""A message that a format's reader has parsed, or the error in its place, its origin and bytes."""

_BATCH_RECORDS = 4096
_BATCH_BYTES = 4_000_000
_CHUNK_RECORDS = 256
_CHUNK_BYTES = 1 << 18
_MOST_READ_AHEAD = 1024
"""The most records that are read ahead from a pipe."""
_IDLE_SECONDS = 1.0


class Chunk(NamedTuple):
    """Consecutive records."""

    records: Sequence[Record]
    size: int
    """The number of bytes that the records were read from."""
    located: Callable[[], Iterable[Located]]
    """Gives the records with their origins and bytes, which are seldom needed."""

    @classmethod
    def of(cls, located: Sequence[Located]) -> Self:
        size = sum([len(raw) for _, _, raw in located])
        return cls([record for record, _, _ in located], size, lambda: located)

    @classmethod
    def of_columns(
        cls, records: Sequence[Record], origins: Sequence[str], raws: Sequence[bytes]
    ) -> Self:
        return cls(records, sum(map(len, raws)), partial(zip, records, origins, raws))

    @classmethod
    def joined(cls, chunks: Sequence["Chunk"]) -> Self:
        records: list[Record] = []
        for chunk in chunks:
            records += chunk.records
        return cls(records, sum(chunk.size for chunk in chunks), partial(one_by_one, chunks))


def one_by_one(chunks: Iterable[Chunk]) -> Iterator[Located]:
    return chain.from_iterable(chunk.located() for chunk in chunks)


def in_chunks(located: Iterable[Located], live: bool) -> Iterator[Chunk]:
    return map(Chunk.of, in_groups(located, live))


def in_groups(items: Iterable[Item], live: bool) -> Iterator[list[Item]]:
    """Group items, each of which ends with its bytes. With `live`, none waits for the next."""
    held, size = [], 0
    for item in items:
        held.append(item)
        size += len(item[2])
        if live or size >= _CHUNK_BYTES or len(held) == _CHUNK_RECORDS:
            yield held
            held, size = [], 0
    if held:
        yield held


def decoded(
    parsed: Iterable[Parsed], decoder: Decoder, default_ids: Iterator[str], live: bool
) -> Iterator[Chunk]:
    """Turn messages into records, and errors into rejections. Only a message takes an id."""
    for group in in_groups(parsed, live):
        for kind, run in groupby(group, lambda item: type(item[0])):
            messages, origins, raws = zip(*run, strict=True)
            records: Sequence[Record]
            if kind is UnreadableError:
                records = list(map(UnreadableError.rejected, messages, origins, raws))
            else:
                records = decoder.rows(messages, raws, origins, [*islice(default_ids, len(raws))])
            yield Chunk.of_columns(records, origins, raws)


def full_batches(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    held, count, size = [], 0, 0
    for chunk in chunks:
        held.append(chunk)
        count, size = count + len(chunk.records), size + chunk.size
        if size >= _BATCH_BYTES or count >= _BATCH_RECORDS:
            yield Chunk.joined(held)
            held, count, size = [], 0, 0
    if count:
        yield Chunk.joined(held)


def prompt_batches(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Batches that do not wait to be full, since a pipe's writer may be waiting for an answer."""
    ready: queue.Queue[Located | BaseException | None] = queue.Queue(_MOST_READ_AHEAD)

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
