"""Reads the whole store beside the stream, from the newest entry back, in short steps.

There is no index, so `forget` has nothing more to erase. Each step is a few short queries on the
store's own connection, so no reader is ever in the way of emptying the write-ahead log. SQLite does
the filtering, for which it needs no GIL, and returns few rows, for each of which it needs the GIL.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from streamclf.feedback.entries import Entry
from streamclf.feedback.store import NEVER
from streamclf.state import State

_ROWS_A_STEP, _BYTES_A_STEP = 2048, 1 << 20
_ROWS_DECODED, _PAUSE_AFTER_DECODING = 256, 0.001
"""Decoding holds the GIL, so it leaves half of the time to the stream and to other requests."""
_MOST_LOADED = 32
_PAUSE = 0.0002
"""Seconds after each step. Locks are not fair, and the stream may be waiting for the connection."""
_LIVE_DOCUMENTS = (
    "entries.number >= ? AND entries.number < ? AND died IS NULL AND document NOT NULL"
)

_decode_entries = msgspec.msgpack.Decoder(list[Entry]).decode


class Condition(NamedTuple):
    """SQL on the tables `entries` and `documents`, and its arguments."""

    sql: str
    arguments: Sequence[object] = ()


def any_of(sql: str, values: Sequence[object]) -> Condition:
    return Condition(f"({' OR '.join([sql] * len(values))})", values)


def mentions(names: Sequence[str]) -> Condition:
    """True of every entry that has one of these names as a class, a labeller or a reason."""
    return any_of("instr(data, ?)", list(map(msgspec.msgpack.encode, names)))


class StoreScan:
    """Make it in a turn with the state. Any thread may then use it, while the stream goes on.

    A step reads the entries just before a number, and returns the number to go on from, or 0.
    """

    def __init__(self, state: State) -> None:
        self._ledger, self._store = state.ledger, state.ledger.store
        self._all = self._store.database.all
        self.renamed = dict(state.ledger.marks.renamed)
        self.end, clock = state.ledger.marks.end, state.ledger.marks.clock
        self.clock_offset = time.time() - clock.now if clock.skew is None else -clock.skew
        """What turns an entry's arrival into seconds since the epoch."""

    def with_ids(self, ids: Sequence[str]) -> list[Entry]:
        """The live documents with these ids, in the same order."""
        found = filter(None, map(self._store.newest_of(ids, NEVER).get, ids))
        return [each for each in found if each.text is not None and self._ledger.is_alive(each)]

    def matching(self, before: int, conditions: Sequence[Condition]) -> tuple[list[Entry], int]:
        """The documents of one step that meet the conditions, newest first."""
        first = self._start_of_step(before, _ROWS_A_STEP)
        # A left join on a key is left out by SQLite unless a condition reads the text.
        rows = self._all(
            f"""SELECT entries.number, id FROM entries
            LEFT JOIN documents ON documents.number = document WHERE {_LIVE_DOCUMENTS}
            AND {" AND ".join(["NOT displaced", *(each.sql for each in conditions)])}
            ORDER BY entries.number DESC LIMIT {_MOST_LOADED}""",
            first,
            before,
            *(argument for each in conditions for argument in each.arguments),
        )
        entries = self.with_ids([id for _, id in rows]) if rows else []
        time.sleep(_PAUSE)
        return entries, rows[-1][0] if len(rows) == _MOST_LOADED else first

    def without_texts(self, before: int) -> tuple[list[Entry], int]:
        """Every document of one step, with an empty text."""
        first = self._start_of_step(before, _ROWS_DECODED)
        query = f"SELECT count(*), group_concat(hex(data), '') FROM entries WHERE {_LIVE_DOCUMENTS}"
        [(count, joined)] = self._all(query, first, before)
        # The rows are MessagePack, so the header of an array makes them one list.
        entries = _decode_entries(bytes.fromhex(f"dd{count:08x}{joined or ''}"))
        time.sleep(_PAUSE_AFTER_DECODING)
        return list(filter(self._ledger.is_alive, entries)), first

    def _start_of_step(self, before: int, count: int) -> int:
        query = """SELECT min(number), count(*), total(size) FROM
            (SELECT number, size FROM entries WHERE number < ? ORDER BY number DESC LIMIT ?)"""
        while True:
            [(first, found, size)] = self._all(query, before, count)
            if size <= _BYTES_A_STEP or found == 1:
                return int(first) if found == count else 0
            count = max(1, int(0.9 * found * _BYTES_A_STEP / size))


def newest_waiting(state: State, condition: Condition, count: int) -> list[Entry]:
    """The first few that meet the condition among the latest waiting documents, newest first."""
    query = f"""SELECT number FROM (SELECT number, turn, document, data FROM entries
        WHERE example = 0 AND turn >= ? AND died IS NULL ORDER BY turn DESC LIMIT {_ROWS_A_STEP})
        WHERE document NOT NULL AND {condition.sql} ORDER BY turn DESC LIMIT {count}"""
    store = state.ledger.store
    rows = store.database.all(query, state.ledger.marks.first_waiting, *condition.arguments)
    return store.numbered([number for (number,) in rows]) if rows else []
