"""Reads the whole store beside the stream, from the newest entry back, in short steps.

There is no index, so `forget` has nothing more to erase. Each step is a few short queries on the
store's own connection, so no reader is ever in the way of emptying the write-ahead log. SQLite does
the filtering, for which it needs no GIL, and returns few rows, for each of which it needs the GIL.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import msgspec

from streamclf.examples.entries import WAITING, Entry
from streamclf.examples.store import NEVER
from streamclf.task.task import Task

FIRST_COUNT = 8

_TURN_SECONDS = 0.008
_ROWS_A_STEP, _BYTES_A_STEP = 4096, 2 << 20
_ROWS_DECODED, _PAUSE_AFTER_DECODING = 256, 0.001
"""Decoding holds the GIL, so it leaves half of the time to the stream and to other requests."""
_MOST_LOADED = 32
_LATEST_WAITING = 1024
_PAUSE = 0.0002
"""Seconds after each step. Locks are not fair, and the stream may be waiting for the connection."""
_LIVE_DOCUMENTS = (
    "entries.number >= ? AND entries.number < ? AND died IS NULL AND document NOT NULL"
)

_decode_entries = msgspec.msgpack.Decoder(list[Entry]).decode

Step = tuple[list[Entry], int]
"""Some entries, and the number before which to go on. That is 0 at the end."""


class Condition(NamedTuple):
    """SQL on the tables `entries` and `documents`, and its arguments."""

    sql: str
    arguments: Sequence[object] = ()


UNLABELLED, EXAMPLES = Condition("NOT example"), Condition("example")


def next_count(count: int, seconds: float) -> int:
    """How many documents to score in the next turn with the task, after so many took so long."""
    return max(FIRST_COUNT, min(4 * count, int(count * _TURN_SECONDS / max(seconds, 1e-6))))


def any_of(sql: str, values: Sequence[object]) -> Condition:
    return Condition(f"({' OR '.join([sql] * len(values))})", values)


def mentions(names: Sequence[str]) -> Condition:
    """True of every entry that has one of these names as a class, a labeller or a reason."""
    return any_of("instr(data, ?)", list(map(msgspec.msgpack.encode, names)))


class StoreScan:
    """A reader of the store. Made in a turn with the task, it then works on any thread."""

    def __init__(self, task: Task) -> None:
        self._ledger, self._store = task.ledger, task.ledger.store
        self._all = self._store.database.all
        self.waiting = task.ledger.cursors.counts[WAITING]
        self.renamed = dict(task.classes.renamed)
        self.end, clock = task.ledger.cursors.end, task.ledger.clock
        self.clock_offset = time.time() - clock.now if clock.skew is None else -clock.skew
        """What turns an entry's arrival into seconds since the epoch."""

    def with_ids(self, ids: Sequence[str]) -> list[Entry]:
        """The live documents with these ids, in the same order."""
        found = filter(None, map(self._store.newest_of(ids, NEVER).get, ids))
        return [each for each in found if each.text is not None and self._ledger.is_alive(each)]

    def matching(self, before: int, conditions: Sequence[Condition]) -> Iterator[Step]:
        """The documents that meet the conditions, newest first."""
        # SQLite reads upwards the fastest, and leaves the join out unless a condition needs it.
        query = f"""SELECT group_concat(entries.number) FROM entries
            LEFT JOIN documents ON documents.number = document WHERE {_LIVE_DOCUMENTS}
            AND {" AND ".join(["NOT displaced", *(each.sql for each in conditions)])}"""
        arguments = [argument for each in conditions for argument in each.arguments]
        for first, stop in self._ranges(before, _ROWS_A_STEP):
            [(joined,)] = self._all(query, first, stop, *arguments)
            numbers = sorted(map(int, joined.split(",")), reverse=True) if joined else []
            for start in range(0, len(numbers), _MOST_LOADED):
                part = numbers[start : start + _MOST_LOADED]
                ids = f"SELECT id FROM entries WHERE number IN ({','.join(map(str, part))})"
                rows = self._all(f"{ids} ORDER BY number DESC")
                yield self.with_ids([id for (id,) in rows]), part[-1]
                time.sleep(_PAUSE)
            yield [], first
            time.sleep(_PAUSE)

    def newest_first(self, *conditions: Condition) -> Iterator[Entry]:
        """As `matching`, through the whole store."""
        return chain.from_iterable(entries for entries, _ in self.matching(self.end, conditions))

    def without_texts(self, before: int) -> Iterator[Step]:
        """Every document, with an empty text."""
        query = f"SELECT count(*), group_concat(hex(data), '') FROM entries WHERE {_LIVE_DOCUMENTS}"
        for first, stop in self._ranges(before, _ROWS_DECODED):
            [(count, joined)] = self._all(query, first, stop)
            # The rows are MessagePack, so the header of an array makes them one list.
            entries = _decode_entries(bytes.fromhex(f"dd{count:08x}{joined or ''}"))
            yield list(filter(self._ledger.is_alive, entries)), first
            time.sleep(_PAUSE_AFTER_DECODING)

    def _ranges(self, stop: int, longest: int) -> Iterator[tuple[int, int]]:
        """Ranges of numbers down to 0, each with a bounded number of rows and of bytes."""
        query = """SELECT total(size), (SELECT max(number) FROM entries WHERE number < ?1)
            FROM entries WHERE number >= ?1 AND number < ?2"""
        length = longest
        while stop:
            first = max(0, stop - length)
            [(size, previous)] = self._all(query, first, stop)
            if size <= _BYTES_A_STEP or length == 1:
                first = 0 if previous is None else previous + 1  # Past any deleted rows.
                yield first, stop
                stop = first
            length = max(1, min(longest, int(0.9 * length * _BYTES_A_STEP / max(size, 1))))


def newest_waiting(task: Task, condition: Condition, count: int) -> list[Entry]:
    """The first few that meet the condition among the latest waiting documents, newest first."""
    query = f"""SELECT number FROM (SELECT number, turn, document, data FROM entries
        WHERE example = 0 AND turn >= ? AND died IS NULL ORDER BY turn DESC LIMIT {_LATEST_WAITING})
        WHERE document NOT NULL AND {condition.sql} ORDER BY turn DESC LIMIT {count}"""
    store = task.ledger.store
    rows = store.database.all(query, task.ledger.cursors.first_waiting, *condition.arguments)
    return store.numbered([number for (number,) in rows]) if rows else []


def entries_between(
    task: Task, first: int, stop: int, condition: Condition, most: int
) -> tuple[list[Entry], int]:
    """The documents, with empty texts, that meet the condition in a range of numbers.

    Also returns the number at which the reading stopped, after `most` entries or fewer.
    """
    query = task.ledger.store.database.all
    [(start,)] = query("SELECT min(number) FROM entries WHERE number >= ?", first)
    stop = stop if start is None else min(stop, start + most)
    rows = query(
        f"SELECT data FROM entries WHERE {_LIVE_DOCUMENTS} AND {condition.sql} ORDER BY number",
        *(first, stop, *condition.arguments),
    )
    return [msgspec.msgpack.decode(data, type=Entry) for (data,) in rows], stop
