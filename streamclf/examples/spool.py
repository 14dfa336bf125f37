"""Writes to the store, and a spool that holds them back until something needs them there."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from tempfile import TemporaryFile
from typing import IO

import msgspec
from msgspec import Struct

from streamclf.errors import StateError
from streamclf.examples.entries import LABELLED, Entry, Labelling
from streamclf.records import Document

_IN_MEMORY = 16 << 20
"""Bytes. As with the store's cache, a small replay needs no temporary directory."""
_MOST_IDS = 1 << 19
"""They are kept in memory, at about 100 bytes each."""
_MOST_WAITING = 32 << 20
"""Bytes."""


class Changes(Struct, array_like=True, tag=0):
    """The arguments of `Store.write`."""

    added: list[Entry]
    died: list[tuple[int, int]]


class NewExamples(Struct, array_like=True, tag=1):
    """Labelled documents whose ids were not known, under consecutive numbers."""

    first: int
    documents: list[Document]
    labelled_at: list[float]
    arrivals: list[float]
    sizes: list[int]
    died: tuple[()] = ()

    @property
    def added(self) -> list[Entry]:
        columns = count(self.first), self.documents, self.labelled_at, self.arrivals, self.sizes
        return [
            Entry(
                *(its.id, its.text, its.fields),
                history=(Labelling(its.labels or (), its.labelled_by, time, number),),
                attached=its.labels,
                number=number,
                document=number,
                place=number,
                turn=number,
                arrival=arrival,
                size=size,
                taught_at=number,
            )
            for number, its, time, arrival, size in zip(*columns, strict=False)
        ]


Write = Changes | NewExamples
_decode = msgspec.msgpack.Decoder(Write).decode


class Spool:
    """Writes in front of a store that is not saved: the first in memory, the rest in a file.

    Most replays never look back at an example, and indexing one takes longer than learning it.
    """

    def __init__(self) -> None:
        self.ids: set[str] = set()
        """Those on which the store may be out of date."""
        self.waiting: dict[str, Entry] = {}
        """The newest entry of those of them that wait for a label or a document."""
        self._first: list[Write] = []
        self._size = self._waiting_size = 0
        self._file: IO[bytes] | None = None
        self._lengths: list[int] = []
        self._buffer, self._encoder = bytearray(), msgspec.msgpack.Encoder()
        self._lock = threading.Lock()

    @property
    def is_full(self) -> bool:
        return len(self.ids) >= _MOST_IDS or self._waiting_size > _MOST_WAITING

    def add_examples(self, examples: NewExamples) -> None:
        with self._lock:
            self._add(examples, sum(examples.sizes))
            self.ids.update([document.id for document in examples.documents])

    def add_changes(self, changes: Changes, newest: Mapping[str, Entry | None]) -> None:
        """`newest` has the entry that each of their ids is left with."""
        with self._lock:
            self._add(changes, sum([entry.size for entry in changes.added]))
            self.ids.update(newest)
            for id, entry in newest.items():
                if earlier := self.waiting.pop(id, None):
                    self._waiting_size -= earlier.size
                if entry and entry.kind != LABELLED:
                    self.waiting[id] = entry
                    self._waiting_size += entry.size

    def drain(self, take: Callable[[Write], None]) -> None:
        with self._lock:
            for write in self._first:
                take(write)
            if self._file:
                self._file.seek(0)
                for length in self._lengths:
                    take(_decode(self._file.read(length)))
            self.close()

    def close(self) -> None:
        """Drop what it holds."""
        file, self._file, self._lengths = self._file, None, []
        self.ids, self.waiting, self._first = set(), {}, []
        self._size = self._waiting_size = 0
        if file:
            with suppress(OSError):  # After a failed write, it would try to flush again.
                file.close()

    def _add(self, write: Write, size: int) -> None:
        self._size += size
        if self._size <= _IN_MEMORY:
            self._first.append(write)
            return
        self._encoder.encode_into(write, self._buffer)
        try:
            self._file = self._file or TemporaryFile()  # noqa: SIM115
            self._file.write(self._buffer)
            self._file.flush()
        except OSError as error:
            raise StateError(
                f"Cannot keep documents in the temporary directory: {error.strerror}. "
                "Make room there, or lower --keep-examples."
            ) from error
        self._lengths.append(len(self._buffer))
