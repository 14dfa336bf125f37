"""Runs of new examples as columns, and a spool that holds them until the store is asked for one."""

import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from tempfile import TemporaryFile
from typing import IO

import msgspec
from msgspec import Struct

from streamclf.errors import StateError
from streamclf.feedback.entries import Entry, Labelling
from streamclf.records import Document

_IN_MEMORY = 16 << 20
"""Bytes. As with the store's cache, a small replay needs no temporary directory."""


class NewExamples(Struct, array_like=True):
    """Labelled documents whose ids were not known, under consecutive numbers."""

    first: int
    documents: list[Document]
    labelled_at: list[float]
    arrivals: list[float]
    sizes: list[int]

    def entries(self) -> list[Entry]:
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


class Spool:
    """New examples in front of a store that is not saved: the first in memory, the rest in a file.

    Most replays never look back at an example, and indexing one takes longer than learning it.
    """

    def __init__(self) -> None:
        self.ids: set[str] = set()
        self._first: list[NewExamples] = []
        self._size = 0
        self._file: IO[bytes] | None = None
        self._lengths: list[int] = []
        self._buffer, self._encoder = bytearray(), msgspec.msgpack.Encoder()
        self._lock = threading.Lock()

    def add(self, examples: NewExamples) -> None:
        with self._lock:
            self._size += sum(examples.sizes)
            if self._size <= _IN_MEMORY:
                self._first.append(examples)
            else:
                self._write(examples)
            self.ids.update([document.id for document in examples.documents])

    def drain(self, take: Callable[[NewExamples], None]) -> None:
        with self._lock:
            for examples in self._first:
                take(examples)
            if self._file:
                self._file.seek(0)
                for length in self._lengths:
                    take(msgspec.msgpack.decode(self._file.read(length), type=NewExamples))
            self.close()

    def close(self) -> None:
        """Drop what it holds."""
        file, self._file, self._lengths = self._file, None, []
        self.ids, self._first, self._size = set(), [], 0
        if file:
            with suppress(OSError):  # After a failed write, it would try to flush again.
                file.close()

    def _write(self, examples: NewExamples) -> None:
        self._encoder.encode_into(examples, self._buffer)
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
