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
        self._waiting_size, self._file = 0, SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self.lengths: list[int] = []

    @property
    def is_full(self) -> bool:
        return len(self.ids) >= _MOST_IDS or self._waiting_size > _MOST_WAITING

    def add(self, changes: Changes, newest: Mapping[str, Entry | None]) -> None:
        """`newest` has the entry that each changed id is left with."""
        try:
            self.lengths.append(self._file.write(msgspec.msgpack.encode(changes)))
            self._file.flush()
        except OSError as error:
            raise StateError(
                f"Cannot keep documents in the temporary directory: {error.strerror}. "
                "Make room there, or lower --keep-examples."
            ) from error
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
        for length in self.lengths:
            store.write(*msgspec.msgpack.decode(self._file.read(length), type=Changes))
        self.close()

    def close(self) -> None:
        with suppress(OSError):  # After a failed write, the file would try to flush again.
            self._file.close()
