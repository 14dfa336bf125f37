"""The teacher's file in a state directory: its requests, and its answers beside people's labels.

The file holds no text and no id. Recovery does not need it: labels go in as anyone's do.
"""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh32_intdigest

from streamclf.examples.entries import Entry
from streamclf.records import Labels
from streamclf.state.teacher_file import TEACHER_FILE, unusable
from streamclf.teaching.figures import Confusion, TrackRecord
from streamclf.teaching.prompt import Prompt
from streamclf.teaching.settings import LONGEST_PERIOD, Budget

_CONFUSIONS_SHOWN = 10
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
BEGIN;
CREATE TABLE IF NOT EXISTS requests (number INTEGER PRIMARY KEY, time REAL);
CREATE INDEX IF NOT EXISTS by_time ON requests (time);
CREATE TABLE IF NOT EXISTS answers (
    document INTEGER PRIMARY KEY, checksum INTEGER, model TEXT, prompt INTEGER, said TEXT,
    labels TEXT, delivered INTEGER, truth TEXT
);
CREATE INDEX IF NOT EXISTS checked ON answers (said, truth) WHERE truth IS NOT NULL;
COMMIT;
"""


class Noted(NamedTuple):
    """An earlier answer about a document."""

    labels: Labels | None
    """None if the answer was unusable."""
    delivered: bool
    is_current: bool
    """The classes and their descriptions were as they are now."""


class Notebook:
    """Each change is written at once, so that a kill loses neither a request nor an answer."""

    def __init__(self, directory: Path, model: str, budget: Budget) -> None:
        path, self._model, self._budget = directory / TEACHER_FILE, model, budget
        self._has_answered = False
        try:
            path.touch(mode=0o600)
            self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._db.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            raise unusable(path, error) from error

    def close(self) -> None:
        self._db.close()

    def budget_left(self) -> int:
        query = """SELECT (SELECT max(number) FROM requests) - number + 1 FROM requests
            WHERE time > ? ORDER BY time, number LIMIT 1"""
        row = self._db.execute(query, [time.time() - self._budget.seconds]).fetchone()
        return max(0, self._budget.requests - (int(row[0]) if row else 0))

    def spend(self) -> None:
        """Count a request that is about to be made. The times never fall, unlike the clock."""
        now, latest = time.time(), "SELECT coalesce(max(time), 0) FROM requests"
        self._db.execute(f"INSERT INTO requests (time) VALUES (max(?, ({latest})))", [now])
        self._db.execute("DELETE FROM requests WHERE time < ?", [now - LONGEST_PERIOD])

    def noted(self, entry: Entry, prompt: Prompt) -> Noted | None:
        query = """SELECT labels, delivered, prompt = ? FROM answers
            WHERE model = ? AND document = ? AND checksum = ?"""
        row = self._db.execute(query, [prompt.checksum, self._model, *_key(entry)]).fetchone()
        return Noted(_labels(row[0]) if row[0] else None, *map(bool, row[1:])) if row else None

    def note(
        self, entry: Entry, prompt: Prompt, said: Labels | None, labels: Labels | None
    ) -> None:
        """Keep what the teacher said, and the label that was made of it.

        A model's first answer drops those of any other model, whose habits are not its own.
        """
        if not self._has_answered:
            self._db.execute("DELETE FROM answers WHERE model != ?", [self._model])
            self._has_answered = True
        row = *_key(entry), self._model, prompt.checksum, _text(said), _text(labels)
        self._db.execute("REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, 0, NULL)", row)

    def note_deliveries(self, documents: Iterable[int | None]) -> None:
        self._db.executemany("UPDATE answers SET delivered = 1 WHERE document = ?", zip(documents))

    def note_truths(self, truths: Iterable[tuple[int, Labels | None]]) -> None:
        """Set the label that a person has given each of these documents, if any."""
        query = "UPDATE answers SET truth = ?2 WHERE document = ?1 AND truth IS NOT ?2"
        self._db.executemany(query, ((document, _text(truth)) for document, truth in truths))

    def checks(self) -> Counter[tuple[Labels, Labels]]:
        return _checks(self._db)

    def track_record(self, renamed: dict[str, str]) -> TrackRecord:
        return _track_record(self._db, renamed)


def read_track_record(directory: Path, renamed: dict[str, str]) -> TrackRecord | None:
    """The record in a state that a service may hold, or None if it has had no teacher."""
    if not (path := directory / TEACHER_FILE).exists():
        return None
    try:
        with closing(sqlite3.connect(path)) as db:
            return _track_record(db, renamed)
    except sqlite3.Error as error:
        raise unusable(path, error) from error


def _checks(db: sqlite3.Connection) -> Counter[tuple[Labels, Labels]]:
    """How often each answer of the teacher has met each label of a person."""
    query = """SELECT said, truth, count(*) FROM answers
        WHERE truth IS NOT NULL AND said IS NOT NULL GROUP BY said, truth"""
    return Counter({(_labels(said), _labels(truth)): n for said, truth, n in db.execute(query)})


def _track_record(db: sqlite3.Connection, renamed: dict[str, str]) -> TrackRecord:
    def shown(labels: Labels) -> str:
        return ", ".join(sorted({renamed.get(name, name) for name in labels}))

    checks = _checks(db)
    wrong: Counter[tuple[str, str]] = Counter()
    for (said, truth), count in checks.items():
        if shown(said) != shown(truth):
            wrong[shown(said), shown(truth)] += count
    [(answers, mended)] = db.execute("SELECT count(said), total(said != labels) FROM answers")
    confusions = [Confusion(*pair, count) for pair, count in wrong.most_common(_CONFUSIONS_SHOWN)]
    return TrackRecord(answers, int(mended), checks.total(), wrong.total(), confusions)


def _key(entry: Entry) -> tuple[int | None, int]:
    """After a crash, another document may get the number of one that was never acknowledged."""
    return entry.document, xxh32_intdigest(entry.id.encode())


def _text(labels: Labels | None) -> str | None:
    return None if labels is None else json.dumps(labels)


def _labels(text: str) -> Labels:
    return tuple(json.loads(text))
