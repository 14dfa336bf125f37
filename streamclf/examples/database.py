"""The SQLite file behind the store: its connection, its write-ahead log and its failures."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from streamclf.errors import StateError
from streamclf.examples.unused_space import zero_unused_space

PAUSE = 0.001
"""Seconds between the parts of a long job. Locks are not fair, and the stream may be waiting."""

_PAGE_BYTES = 8192
_PAGES_AT_ONCE = 1024
_ROWS_A_STATEMENT = 256, 64, 16, 4, 1
"""Few sizes, so that the statements stay compiled."""


class Database:
    """A SQLite connection that any thread may use."""

    def __init__(self, path: Path | None, schema: str) -> None:
        """With no path the file has no name, so even a kill leaves nothing behind."""
        self.path, self._lock, self._shared = path, threading.RLock(), False
        # It stays open, since closing any handle of a file drops the process's locks on it.
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600) if path else None
        self._next_page = 0
        try:
            self._connection = sqlite3.connect(path or "", timeout=30, check_same_thread=False)
        except sqlite3.DatabaseError as error:
            raise _explained(path, error) from error
        with self.using() as db:
            db.executescript(f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA cache_size = -16000")
            db.execute(f"PRAGMA secure_delete = {path is not None}")
            if not self.all("SELECT 1 FROM sqlite_master"):
                db.executescript(schema)

    @contextmanager
    def using(self) -> Iterator[sqlite3.Connection]:
        """The connection, for this thread alone. A failure rolls back, and raises StateError."""
        with self._lock:
            try:
                yield self._connection
            except sqlite3.DatabaseError as error:
                with suppress(sqlite3.Error):
                    self._connection.rollback()
                raise _explained(self.path, error) from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """As `using`. A shared database then commits."""
        with self.using() as db:
            yield db
            if self._shared:
                db.commit()

    def all(self, query: str, *arguments: object) -> list[Any]:
        with self.using() as db:
            return db.execute(query, arguments).fetchall()

    def share(self) -> None:
        """From now on commit each write, and let other processes read meanwhile."""
        with self.using() as db:
            db.executescript(
                """PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                PRAGMA wal_autocheckpoint = 512; PRAGMA busy_timeout = 20"""
            )
            self._shared = True

    def hold_still(self) -> None:
        """Read the database as it is now, whatever another process goes on to write."""
        self.all("BEGIN")
        self.all("SELECT 1 FROM sqlite_master")  # The first read is what takes the snapshot.

    def size(self) -> int:
        """The bytes of the pages that are in use."""
        pages, free = (self.all(f"PRAGMA {each}_count")[0][0] for each in ("page", "freelist"))
        return int(pages - free) * _PAGE_BYTES

    def file_size(self) -> int:
        return self.path.stat().st_size if self.path else 0

    def is_cut_short(self) -> bool:
        """A full disk can leave half a page, which is no loss while the log has it whole."""
        log = Path(f"{self.path}-wal")
        return bool(self.file_size() % _PAGE_BYTES) and not (log.exists() and log.stat().st_size)

    def sync(self) -> None:
        """Make what was committed durable."""
        if self._shared:  # Commits to the write-ahead log do not wait for the disk.
            with suppress(FileNotFoundError), Path(f"{self.path}-wal").open("rb") as log:
                os.fsync(log.fileno())

    def empty_log(self) -> bool:
        """The write-ahead log holds old pages. While a reader needs them, it stays as it is."""
        return not self.all("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]

    def zero_stray_copies(self, whole: bool) -> bool:
        """Overwrite what moved rows left behind, in the next part of the file or in all of it.

        Returns False if a reader was in the way.
        """
        if self._file is None:
            return True
        if whole:
            self._next_page = 0
        while (done := self._zero_next_part(self._file)) and whole and self._next_page:
            time.sleep(PAUSE)
        os.fsync(self._file)
        return done

    def close(self) -> None:
        """What was not committed is dropped."""
        with self._lock:
            self._connection.close()
            if self._file is not None:
                os.close(self._file)
                self._file = None

    def _zero_next_part(self, file: int) -> bool:
        with self.using() as db:
            db.commit()
            if not self.empty_log():
                return False
            more = zero_unused_space(file, _PAGE_BYTES, self._next_page, _PAGES_AT_ONCE)
            self._next_page = self._next_page + _PAGES_AT_ONCE if more else 0
            db.execute("PRAGMA shrink_memory")  # Cached pages would bring the copies back.
        return True


def insert(
    db: sqlite3.Connection, table: str, slots: str, rows: Sequence[Sequence[object]]
) -> None:
    """Many rows a statement, since each statement gives up the GIL and must wait for it."""
    start, most = 0, db.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // slots.count("?")
    for count in _ROWS_A_STATEMENT:
        while count <= min(len(rows) - start, most):
            values = list(chain.from_iterable(rows[start : start + count]))
            db.execute(f"INSERT INTO {table} VALUES {','.join([slots] * count)}", values)
            start += count


def damaged(path: Path | None, cause: str) -> StateError:
    return StateError(
        f"The documents in {path} are damaged ({cause}). Restore the state from a backup, or "
        "start a new one that takes over its model with --adopt-model."
    )


def _explained(path: Path | None, error: sqlite3.DatabaseError) -> StateError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return StateError(f"Another streamclf is using {path}. Try again when it ends.")
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
        return damaged(path, str(error))
    return StateError(
        f"Cannot keep documents in {path or 'the temporary directory'}: {error}. "
        "Make room there, or lower --max-waiting or --keep-examples."
    )
