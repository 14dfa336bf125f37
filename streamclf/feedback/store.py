"""The SQLite database of examples, waiting documents and early labels.

Rows are versioned: each has the number at which it was added, and the number at which it died. So
the database can be rolled back to any checkpoint, and a rebuild can read it as it once was while
the stream goes on. Dead rows are deleted once neither needs them.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from xxhash import xxh32_intdigest as checksum

from streamclf.errors import StateError
from streamclf.feedback.entries import Entry
from streamclf.feedback.unused_space import zero_unused_space
from streamclf.kernels.jit import Ints
from streamclf.records import Fields, Labels

NEVER = 1 << 62
"""A number that no entry reaches."""

_PAGE_BYTES = 8192
_PAGES_AT_ONCE = 1024
_ROWS_AT_ONCE = 512
_ROWS_A_STATEMENT = 256, 64, 16, 4, 1
"""Few sizes, so that the statements stay compiled."""
_BYTES_AT_ONCE = 2 << 20
_PAUSE = 0.001
"""Seconds between the parts of a long job. Locks are not fair, and the stream may be waiting."""
_LARGEST_VERIFIED = 128 << 20
"""A larger database would delay a start, so its rows are verified only as they are read."""

_SCHEMA = """
BEGIN;
CREATE TABLE documents (number INTEGER PRIMARY KEY, checksum INTEGER, content BLOB);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY, died INTEGER, id TEXT, document INTEGER, example INTEGER,
    displaced INTEGER, place INTEGER, turn INTEGER, arrival REAL, size INTEGER, labelled_at REAL,
    checksum INTEGER, data BLOB
);
CREATE INDEX by_id ON entries (id);
CREATE INDEX by_turn ON entries (example, turn);
CREATE INDEX by_death ON entries (died) WHERE died IS NOT NULL;
CREATE TABLE checkpoints (oldest INTEGER, newest INTEGER);
INSERT INTO checkpoints VALUES (0, 0);
COMMIT;
"""
_WITH_TEXT = """SELECT entries.checksum, data, documents.checksum, content
    FROM entries LEFT JOIN documents ON documents.number = document"""

_time = attrgetter("time")
_encode = msgspec.msgpack.Encoder().encode
_encode_into = msgspec.msgpack.Encoder().encode_into
_decode_entry = msgspec.msgpack.Decoder(Entry).decode
_decode_content = msgspec.msgpack.Decoder(tuple[str, Fields]).decode


class Queued(NamedTuple):
    """What expiry needs to know of an entry."""

    number: int
    turn: int
    arrival: float
    size: int
    document: int | None


class Garbage(NamedTuple):
    """The entries that nothing needs: those that died, or whose turn came, before these numbers."""

    died: int
    waiting: int
    examples: int


class Store:
    """The queries and transactions on the database. Any thread may call its methods."""

    def __init__(self, path: Path | None) -> None:
        """With no path the file has no name, so even a kill leaves nothing behind."""
        self._path, self._lock, self._shared = path, threading.RLock(), False
        # It stays open, since closing any handle of a file drops the process's locks on it.
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600) if path else None
        self._next_page = self._zeroed_before = 0
        with self._using():
            self._db = sqlite3.connect(path or "", timeout=30, check_same_thread=False)
            self._db.executescript(f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA cache_size = -16000")
            self._db.execute(f"PRAGMA secure_delete = {path is not None}")
            if not self._all("SELECT 1 FROM sqlite_master"):
                self._db.executescript(_SCHEMA)

    @property
    def is_temporary(self) -> bool:
        return self._path is None

    def share(self) -> None:
        """From now on commit each write, and let other processes read meanwhile."""
        with self._using():
            self._db.executescript(
                """PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                PRAGMA wal_autocheckpoint = 512; PRAGMA busy_timeout = 20"""
            )
            self._shared = True

    def hold_still(self) -> None:
        """Read the database as it is now, whatever another process goes on to write."""
        self._all("BEGIN")

    def close(self) -> None:
        """What was not committed is dropped."""
        with self._lock:
            self._db.close()
            if self._file is not None:
                os.close(self._file)
                self._file = None

    def write(self, added: Sequence[Entry], died: Iterable[tuple[int, int]]) -> None:
        """`died` pairs the number at which an entry died with its own."""
        documents = [_document_row(entry) for entry in added if entry.document == entry.number]
        entries = list(map(_row, added))
        with self._using():
            self._insert("documents", "(?, ?, ?)", documents)
            self._insert("entries", f"(?, NULL, {_slots(11)})", entries)
            self._db.executemany("UPDATE entries SET died = ? WHERE number = ?", died)
            if self._shared:
                self._db.commit()

    def size(self) -> int:
        """The bytes of the pages that are in use."""
        pages, free = (self._all(f"PRAGMA {each}_count")[0][0] for each in ("page", "freelist"))
        return int(pages - free) * _PAGE_BYTES

    def newest_of(self, ids: Sequence[str], most_bytes: int) -> dict[str, Entry | None]:
        """As `newest`, for those of the ids that have an entry. Past so many bytes, it is None."""
        found: dict[str, Entry | None] = {}
        if not self._all("SELECT 1 FROM entries LIMIT 1"):
            return found
        query = """SELECT id, max(number), size FROM entries
            WHERE id IN ({}) AND died IS NULL AND NOT displaced GROUP BY id"""
        for start in range(0, len(ids), _ROWS_AT_ONCE):
            part, numbers = ids[start : start + _ROWS_AT_ONCE], []
            for id, number, size in self._all(query.format(_slots(len(part))), *part):
                found.setdefault(id)
                if (most_bytes := most_bytes - size) >= 0:
                    numbers.append(number)
            if numbers:
                found |= {entry.id: entry for entry in self._with_numbers(numbers)}
        return found

    def newest(self, id: str) -> Entry | None:
        """The entry that a label for this id belongs to, even if it has expired."""
        condition = "id = ? AND died IS NULL AND NOT displaced ORDER BY entries.number DESC LIMIT 1"
        return next(iter(self._with_text(condition, id)), None)

    def with_id(self, id: str) -> list[Entry]:
        return self._with_text("id = ? AND died IS NULL", id)

    def numbered(self, numbers: Sequence[int]) -> list[Entry]:
        """The entries with these numbers, in the same order."""
        found = self._with_numbers(numbers)
        if len(found) < len(numbers):
            raise self._damaged("a row is missing")
        return list(map({entry.number: entry for entry in found}.__getitem__, numbers))

    def queue(self, examples: bool, turn: int) -> Iterator[Queued]:
        """The live examples, or else the other live entries, in their turn from this one on."""
        query = """SELECT number, turn, arrival, size, document FROM entries
            WHERE example = ? AND turn >= ? AND died IS NULL ORDER BY turn LIMIT ?"""
        count = 2
        while rows := self._all(query, examples, turn, count):
            yield from map(Queued._make, rows)
            turn, count = rows[-1][1] + 1, min(4 * count, _ROWS_AT_ONCE)

    def labelled(self, end: int, name: str | None, since: float | None) -> Iterator[Entry]:
        """The live entries before `end` that have labels, with their texts left empty.

        It leaves out only those that mention no such class or labeller, or have no label so late.
        """
        query = """SELECT checksum, data FROM entries WHERE number >= ? AND number < ?
            AND died IS NULL AND labelled_at >= ? AND instr(data, ?)"""
        wanted = _encode(name) if name is not None else b""
        for first, stop in self._ranges(0, end):
            for row in self._all(query, first, stop, -np.inf if since is None else since, wanted):
                yield _decode_entry(self._verified(*row))

    def latest_labels(self, count: int) -> list[Labels]:
        query = """SELECT checksum, data FROM entries WHERE example = 1 AND died IS NULL
            ORDER BY turn DESC LIMIT ?"""
        return [_decode_entry(self._verified(*row)).labels or () for row in self._all(query, count)]

    def examples(self, end: int, first_turn: int, expired: int, first_place: int) -> Ints:
        """The number and size of each example that was live at `end`, in the order of learning.

        Those whose turn is before `expired` come first, in their turn.
        """
        query = """SELECT number, size, CASE WHEN turn < ?3 THEN turn - ?3 ELSE place END
            FROM entries WHERE number >= ?1 AND number < ?2 AND +example AND +turn >= ?4
            AND place >= ?5 AND (died IS NULL OR died >= ?6)"""
        arguments = expired, first_turn, first_place, end
        parts = [self._table(3, query, *span, *arguments) for span in self._ranges(first_turn, end)]
        rows = np.concatenate([np.zeros((0, 3), np.int64), *parts])
        return np.asarray(rows[rows[:, 2].argsort(), :2])

    def examples_added(self, first: int, end: int) -> Ints:
        """The number and size of each example in a range of numbers, dead or alive."""
        query = "SELECT number, size FROM entries WHERE number >= ? AND number < ? AND +example"
        return self._table(2, f"{query} ORDER BY number", first, end)

    def in_parts(self, rows: Ints) -> Iterator[list[Entry]]:
        """The entries for some numbers and sizes, a bounded part at a time."""
        while len(rows):
            count = max(1, int((rows[:_ROWS_AT_ONCE, 1].cumsum() <= _BYTES_AT_ONCE).sum()))
            yield self.numbered(rows[:count, 0].tolist())
            rows = rows[count:]

    def commit(self, end: int) -> None:
        """Commit what a checkpoint with this many entries needs. `sync` then makes it durable."""
        with self._using():
            self._db.execute("UPDATE checkpoints SET newest = ?1 WHERE newest < ?1", [end])
            self._db.commit()

    def sync(self) -> None:
        if self._shared:  # Commits to the write-ahead log do not wait for the disk.
            with suppress(FileNotFoundError), Path(f"{self._path}-wal").open("rb") as log:
                os.fsync(log.fileno())

    def verify(self, end: int) -> None:
        """Raise unless the database is sound, and goes with a checkpoint of this many entries."""
        [(oldest, newest)] = self._all("SELECT oldest, newest FROM checkpoints")
        size = self._path.stat().st_size if self._path else 0
        # A full disk can leave half a page, which the write-ahead log still has whole.
        log = Path(f"{self._path}-wal")
        cut_short = size % _PAGE_BYTES and not (log.exists() and log.stat().st_size)
        if not oldest <= end <= newest or cut_short:
            raise self._damaged("it is cut short, or from another checkpoint")
        if size <= _LARGEST_VERIFIED:
            if self._all("PRAGMA quick_check(1)") != [("ok",)]:
                raise self._damaged("its structure is broken")
            with self._using():
                query = "SELECT checksum, data FROM entries UNION ALL "
                for row in self._db.execute(f"{query} SELECT checksum, content FROM documents"):
                    self._verified(*row)

    def roll_back(self, end: int) -> None:
        """Undo all that was done from this number on."""
        with self._using():
            self._db.rollback()
            self._db.execute("DELETE FROM entries WHERE number >= ?", [end])
            self._db.execute("DELETE FROM documents WHERE number >= ?", [end])
            self._db.execute("UPDATE entries SET died = NULL WHERE died >= ?", [end])
            self._db.commit()
            self._empty_log()

    def release(self, garbage: Garbage, first: int) -> None:
        """Delete the garbage that was added from this number on, which no checkpoint needs."""
        self._delete("died >= ?1 AND died < ?2 AND +number >= ?1", first, garbage.died)
        for examples, turn in enumerate([garbage.waiting, garbage.examples]):
            self._delete("example = ? AND turn >= ? AND turn < ?", examples, first, turn)

    def erase(self, garbage: Garbage, end: int, last_forget: int = -1) -> None:
        """Delete and overwrite the garbage of a checkpoint that is safely on disk.

        Stray copies are looked for in the next part of the file, or after a forget in all of it.
        """
        with self._using():
            self._db.execute("UPDATE checkpoints SET oldest = ?1 WHERE oldest < ?1", [end])
            self._db.commit()
        self.release(garbage, 0)
        if self._file is None:
            return
        if whole := last_forget >= self._zeroed_before:
            self._next_page = 0
        while (done := self._zero_next_part(self._file)) and whole and self._next_page:
            time.sleep(_PAUSE)
        os.fsync(self._file)
        if done and whole:
            self._zeroed_before = garbage.died

    def _insert(self, table: str, slots: str, rows: Sequence[tuple[object, ...]]) -> None:
        """Many rows a statement, since each statement gives up the GIL and must wait for it."""
        start = 0
        for count in _ROWS_A_STATEMENT:
            while len(rows) - start >= count:
                values = list(chain.from_iterable(rows[start : start + count]))
                self._db.execute(f"INSERT INTO {table} VALUES {','.join([slots] * count)}", values)
                start += count

    def _zero_next_part(self, file: int) -> bool:
        with self._using():
            self._db.commit()
            if not self._empty_log():
                return False
            more = zero_unused_space(file, _PAGE_BYTES, self._next_page, _PAGES_AT_ONCE)
            self._next_page = self._next_page + _PAGES_AT_ONCE if more else 0
            self._db.execute("PRAGMA shrink_memory")  # Cached pages would bring the copies back.
        return True

    def _delete(self, condition: str, *arguments: object) -> None:
        query = f"SELECT number, document, id FROM entries WHERE {condition} LIMIT {_ROWS_AT_ONCE}"
        while rows := self._all(query, *arguments):
            with self._using():
                self._db.executemany("DELETE FROM entries WHERE number = ?", [r[:1] for r in rows])
                self._db.executemany(
                    """DELETE FROM documents WHERE number = ?1 AND NOT EXISTS
                    (SELECT 1 FROM entries WHERE id = ?2 AND number >= ?1 AND document = ?1)""",
                    [row[1:] for row in rows],
                )
                if self._shared:
                    self._db.commit()
            time.sleep(_PAUSE)

    def _empty_log(self) -> bool:
        """The write-ahead log holds old pages. While a reader needs them, it stays as it is."""
        return not self._all("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]

    def _ranges(self, first: int, end: int) -> Iterator[tuple[int, int]]:
        """Ranges of numbers, each short enough that a query of it holds nobody up."""
        query = "SELECT min(number) FROM entries WHERE number >= ?"
        while (start := self._all(query, first)[0][0]) is not None and start < end:
            yield start, (first := min(start + 4 * _ROWS_AT_ONCE, end))

    def _with_numbers(self, numbers: Sequence[int]) -> list[Entry]:
        return self._with_text(f"entries.number IN ({_slots(len(numbers))})", *numbers)

    def _with_text(self, condition: str, *arguments: object) -> list[Entry]:
        entries, rows = [], self._all(f"{_WITH_TEXT} WHERE {condition}", *arguments)
        for of_data, data, of_content, content in rows:
            entries.append(entry := _decode_entry(self._verified(of_data, data)))
            if entry.document is not None:
                entry.text, entry.fields = _decode_content(self._verified(of_content, content))
        return entries

    def _verified(self, expected: int, content: bytes) -> bytes:
        if not isinstance(content, bytes) or checksum(content) != expected:
            raise self._damaged("a checksum is wrong")
        return content

    def _table(self, columns: int, query: str, *arguments: object) -> Ints:
        values = chain.from_iterable(self._all(query, *arguments))
        return np.fromiter(values, np.int64).reshape(-1, columns)

    def _all(self, query: str, *arguments: object) -> list[Any]:
        with self._using():
            return self._db.execute(query, arguments).fetchall()

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                with suppress(sqlite3.Error, AttributeError):
                    self._db.rollback()
                raise self._explained(error) from error

    def _explained(self, error: sqlite3.DatabaseError) -> StateError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return StateError(f"Another streamclf is using {self._path}. Try again when it ends.")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return self._damaged(str(error))
        return StateError(
            f"Cannot keep documents in {self._path or 'the temporary directory'}: {error}. "
            "Make room there, or lower --max-waiting or --keep-examples."
        )

    def _damaged(self, cause: str) -> StateError:
        return damaged(self._path, cause)


def damaged(path: Path | None, cause: str) -> StateError:
    return StateError(
        f"The documents in {path} are damaged ({cause}). Restore the state from a backup, or "
        "start a new one that takes over its model with --adopt-model."
    )


def _document_row(entry: Entry) -> tuple[object, ...]:
    _encode_into((entry.text, entry.fields), content := bytearray())
    return entry.number, checksum(content), content


def _row(entry: Entry) -> tuple[object, ...]:
    _encode_into(replace(entry, text=entry.text and "", fields=()), data := bytearray())
    history, document = entry.history, entry.document
    labelled_at = history[0].time if len(history) == 1 else max(map(_time, history), default=None)
    example, displaced = 1 if history and document is not None else 0, 1 if entry.displaced else 0
    # sqlite3 binds an int, a float, a str or a bytearray several times faster than other types.
    return (
        entry.number, entry.id, document, example, displaced, entry.place, entry.turn,
        entry.arrival, entry.size, labelled_at, checksum(data), data,
    )  # fmt: skip


def _slots(count: int) -> str:
    return ",".join("?" * count)
