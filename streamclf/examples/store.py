"""The store of examples, waiting documents and early labels.

Rows are versioned: each has the sequence numbers at which it was added and at which it died. So the
database can be rolled back to any checkpoint, and a rebuild can read an earlier version while the
stream goes on. Dead rows are deleted once no checkpoint or rebuild needs them.

The columns `number`, `place` and `turn` hold an entry's sequence, training order and expiry order.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from xxhash import xxh32_intdigest as checksum

from streamclf.errors import StateError
from streamclf.examples.database import PAUSE, Database, damaged, insert
from streamclf.examples.entries import Entry
from streamclf.kernels.jit import Ints
from streamclf.records import NOBODY, OWNER_PREFIX, Fields, Labels

NEVER = 1 << 62
"""A number that no entry reaches."""

_ROWS_AT_ONCE = 512
_BYTES_AT_ONCE = 2 << 20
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
_START_OF_AN_OWNER = _encode(NOBODY)[: 1 + len(OWNER_PREFIX)]
"""The length and the prefix, which every owner's hash has."""


class Queued(NamedTuple):
    """What expiry needs to know of an entry."""

    sequence: int
    expiry_order: int
    arrival: float
    size: int
    document: int | None


class Garbage(NamedTuple):
    """The entries that nothing needs: those that died or expired before these numbers."""

    died: int
    waiting: int
    examples: int


class Store:
    """The queries and transactions on the database. Any thread may call its methods."""

    def __init__(self, path: Path | None) -> None:
        """With no path, the store is temporary."""
        self.database = Database(path, _SCHEMA)
        self._all = self.database.all
        self.zeroed_before = 0
        """No copy is left of a row that was forgotten before this number."""

    @property
    def is_temporary(self) -> bool:
        return self.database.path is None

    def close(self) -> None:
        self.database.close()

    def write(self, added: Sequence[Entry], died: Iterable[tuple[int, int]]) -> None:
        """`died` pairs the number at which an entry died with its own."""
        documents = [_document_row(entry) for entry in added if entry.document == entry.sequence]
        entries = list(map(_row, added))
        with self.database.writing() as db:
            insert(db, "documents", "(?, ?, ?)", documents)
            insert(db, "entries", f"(?, NULL, {_slots(11)})", entries)
            db.executemany("UPDATE entries SET died = ? WHERE number = ?", died)

    def newest_of(self, ids: Sequence[str], most_bytes: int) -> dict[str, Entry | None]:
        """The `newest` entry of each id that has any, or None once `most_bytes` are loaded."""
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
        return list(map({entry.sequence: entry for entry in found}.__getitem__, numbers))

    def queue(self, examples: bool, turn: int) -> Iterator[Queued]:
        """The live examples, or else the other live entries, in expiry order from `turn` on."""
        query = """SELECT number, turn, arrival, size, document FROM entries
            WHERE example = ? AND turn >= ? AND died IS NULL ORDER BY turn LIMIT ?"""
        count = 2
        while rows := self._all(query, examples, turn, count):
            yield from map(Queued._make, rows)
            turn, count = rows[-1][1] + 1, min(4 * count, _ROWS_AT_ONCE)

    def labelled(self, end: int, name: str | None, since: float | None) -> Iterator[Entry]:
        """The live entries before `end` that have labels, with their texts left empty.

        Entries are left out if they do not mention `name`, or have no label from `since` on.
        """
        query = """SELECT checksum, data FROM entries WHERE number >= ? AND number < ?
            AND died IS NULL AND labelled_at >= ? AND instr(data, ?)"""
        wanted = _encode(name) if name is not None else b""
        for first, stop in self._ranges(0, end):
            for row in self._all(query, first, stop, -np.inf if since is None else since, wanted):
                yield _decode_entry(self._verified(*row))

    def owned_by(self, owner: str, end: int) -> Iterator[Entry]:
        """The entries of an owner that have not died, with their texts left empty."""
        query = """SELECT checksum, data FROM entries WHERE number >= ? AND number < ?
            AND died IS NULL AND instr(data, ?)"""
        for span in self._ranges(0, end):
            rows = self._all(query, *span, _encode(owner))
            entries = (_decode_entry(self._verified(*row)) for row in rows)
            yield from (entry for entry in entries if entry.owner == owner)

    def count_of_unknown_owner(self, end: int, first_waiting: int, first_example: int) -> int:
        """How many documents from these expiry orders on were stored with no owner field."""
        query = """SELECT count(*) FROM entries WHERE number >= ? AND number < ? AND died IS NULL
            AND document IS NOT NULL AND turn >= iif(example, ?, ?) AND NOT instr(data, ?)"""
        arguments = first_example, first_waiting, _START_OF_AN_OWNER
        return sum(self._all(query, *span, *arguments)[0][0] for span in self._ranges(0, end))

    def latest_labels(self, count: int) -> list[Labels]:
        query = """SELECT checksum, data FROM entries WHERE example = 1 AND died IS NULL
            ORDER BY turn DESC LIMIT ?"""
        return [_decode_entry(self._verified(*row)).labels or () for row in self._all(query, count)]

    def examples(self, end: int, first_turn: int, expired: int, first_in_order: int) -> Ints:
        """The number and size of each example that was live at `end`, in the order of learning.

        Examples whose expiry order is below `expired` come first, in that order.
        """
        query = """SELECT number, size, CASE WHEN turn < ?3 THEN turn - ?3 ELSE place END
            FROM entries WHERE number >= ?1 AND number < ?2 AND +example AND +turn >= ?4
            AND place >= ?5 AND (died IS NULL OR died >= ?6)"""
        arguments = expired, first_turn, first_in_order, end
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
        """Commit what a checkpoint with this many entries needs. It is not yet durable."""
        with self.database.using() as db:
            db.execute("UPDATE checkpoints SET newest = ?1 WHERE newest < ?1", [end])
            db.commit()

    def verify(self, end: int) -> None:
        """Raise unless the database is sound, and goes with a checkpoint of this many entries."""
        [(oldest, newest)] = self._all("SELECT oldest, newest FROM checkpoints")
        if not oldest <= end <= newest or self.database.is_cut_short():
            raise self._damaged("it is cut short, or from another checkpoint")
        if self.database.file_size() <= _LARGEST_VERIFIED:
            if self._all("PRAGMA quick_check(1)") != [("ok",)]:
                raise self._damaged("its structure is broken")
            with self.database.using() as db:
                query = "SELECT checksum, data FROM entries UNION ALL "
                for row in db.execute(f"{query} SELECT checksum, content FROM documents"):
                    self._verified(*row)

    def roll_back(self, end: int) -> None:
        """Undo all that was done from this number on."""
        with self.database.using() as db:
            db.rollback()
            db.execute("DELETE FROM entries WHERE number >= ?", [end])
            db.execute("DELETE FROM documents WHERE number >= ?", [end])
            db.execute("UPDATE entries SET died = NULL WHERE died >= ?", [end])
            db.commit()
            self.database.empty_log()

    def release(self, garbage: Garbage, first: int) -> None:
        """Delete the garbage that was added from this number on, which no checkpoint needs."""
        self._delete("died >= ?1 AND died < ?2 AND +number >= ?1", first, garbage.died)
        for examples, turn in enumerate([garbage.waiting, garbage.examples]):
            self._delete("example = ? AND turn >= ? AND turn < ?", examples, first, turn)

    def erase(self, garbage: Garbage, end: int, last_forget: int = -1) -> None:
        """Delete and overwrite the garbage of a checkpoint that is safely on disk.

        Stray copies are looked for in the next part of the file, or after a forget in all of it.
        """
        with self.database.using() as db:
            db.execute("UPDATE checkpoints SET oldest = ?1 WHERE oldest < ?1", [end])
            db.commit()
        self.release(garbage, 0)
        whole = last_forget >= self.zeroed_before
        if self.database.zero_stray_copies(whole) and whole:
            self.zeroed_before = garbage.died

    def _delete(self, condition: str, *arguments: object) -> None:
        query = f"SELECT number, document, id FROM entries WHERE {condition} LIMIT {_ROWS_AT_ONCE}"
        while rows := self._all(query, *arguments):
            with self.database.writing() as db:
                db.executemany("DELETE FROM entries WHERE number = ?", [r[:1] for r in rows])
                db.executemany(
                    """DELETE FROM documents WHERE number = ?1 AND NOT EXISTS
                    (SELECT 1 FROM entries WHERE id = ?2 AND number >= ?1 AND document = ?1)""",
                    [row[1:] for row in rows],
                )
            time.sleep(PAUSE)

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

    def _damaged(self, cause: str) -> StateError:
        return damaged(self.database.path, cause)


def _document_row(entry: Entry) -> tuple[object, ...]:
    _encode_into((entry.text, entry.fields), content := bytearray())
    return entry.sequence, checksum(content), content


def _row(entry: Entry) -> tuple[object, ...]:
    _encode_into(replace(entry, text=entry.text and "", fields=()), data := bytearray())
    history, document = entry.history, entry.document
    labelled_at = history[0].time if len(history) == 1 else max(map(_time, history), default=None)
    example, displaced = 1 if history and document is not None else 0, 1 if entry.displaced else 0
    # sqlite3 binds an int, a float, a str or a bytearray several times faster than other types.
    return (
        entry.sequence, entry.id, document, example, displaced, entry.training_order,
        entry.expiry_order, entry.arrival, entry.size, labelled_at, checksum(data), data,
    )  # fmt: skip


def _slots(count: int) -> str:
    return ",".join("?" * count)
