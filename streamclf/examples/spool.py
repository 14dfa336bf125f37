"""Holds back the writes to a temporary store until something reads the store.

Most replays never look back at an example, and indexing an example takes longer than learning it.
"""

from collections.abc import Mapping
from contextlib import suppress
from tempfile import SpooledTemporaryFile

import msgspec

from streamclf.errors import StateError
from streamclf.examples.entries import LABELLED, Entry
from streamclf.examples.store import Store

_IN_MEMORY = 16 << 20
"""Bytes. As with the store's cache, a small replay needs no temporary directory."""
_MOST_IDS = 1 << 19
"""The ids are kept in memory, at about 100 bytes each."""
_MOST_WAITING = 32 << 20
"""Bytes."""

Changes = tuple[list[Entry], list[tuple[int, int]]]
"""The arguments of `Store.write`."""


class Spool:
    """A queue of writes: in memory at first, and then in a file."""

    def __init__(self) -> None:
        self.ids: set[str] = set()
        """The ids on which the store may be out of date."""
        self.waiting: dict[str, Entry] = {}
        """The newest entry of each such id that waits for a label or a document."""
        self._size = self._waiting_size = 0
        self._writes: list[Changes | int] = []
        """Each write, or its length in the file."""
        self._file = SpooledTemporaryFile()  # noqa: SIM115 - Not on disk until it is needed.

    def __bool__(self) -> bool:
        return bool(self._writes)

    @property
    def is_full(self) -> bool:
        return len(self.ids) >= _MOST_IDS or self._waiting_size > _MOST_WAITING

    def add(self, changes: Changes, newest: Mapping[str, Entry | None]) -> None:
        """`newest` has the entry that each changed id is left with."""
        self._size += sum([entry.size for entry in changes[0]])
        self._writes.append(changes if self._size <= _IN_MEMORY else self._put_in_file(changes))
        self.ids.update(newest)
        for id in self.waiting.keys() & newest.keys():
            self._waiting_size -= self.waiting.pop(id).size
        for id, entry in newest.items():
            if entry and entry.kind != LABELLED:
                self.waiting[id] = entry
                self._waiting_size += entry.size

    def drain(self, store: Store) -> None:
        """Write everything to the store, and close the spool."""
        self._file.seek(0)
        for write in self._writes:
            if isinstance(write, int):
                write = msgspec.msgpack.decode(self._file.read(write), type=Changes)
            store.write(*write)
        self.close()

    def close(self) -> None:
        with suppress(OSError):  # After a failed write, the file would try to flush again.
            self._file.close()

    def _put_in_file(self, changes: Changes) -> int:
        try:
            self._file.rollover()
            length = self._file.write(msgspec.msgpack.encode(changes))
            self._file.flush()
        except OSError as error:
            raise StateError(
                f"Cannot keep documents in the temporary directory: {error.strerror}. "
                "Make room there, or lower --keep-examples."
            ) from error
        return length
