"""Lets expiry and `forget` reach the teacher's file, whether or not a teacher is running."""

import sqlite3
from contextlib import closing
from pathlib import Path

from streamclf.errors import StateError
from streamclf.examples.store import Store

TEACHER_FILE = "teacher.db"
"""`teaching/notebook.py` writes this file."""

_ROWS_AT_ONCE = 1024


def drop_stale_answers(directory: Path, store: Store, end: int) -> None:
    """Overwrite the answers about those documents before number `end` that the store lacks."""
    if not (path := directory / TEACHER_FILE).exists():
        return
    query = "SELECT document FROM answers WHERE document > ? AND document < ? ORDER BY 1 LIMIT ?"
    try:
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA secure_delete = ON")
            noted = [-1]
            while noted := [n for (n,) in db.execute(query, [noted[-1], end, _ROWS_AT_ONCE])]:
                kept = f"SELECT number FROM documents WHERE number IN ({','.join(map(str, noted))})"
                stale = set(zip(noted)) - set(store.database.all(kept))
                with db:
                    db.executemany("DELETE FROM answers WHERE document = ?", stale)
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error as error:
        raise unusable(path, error) from error


def unusable(path: Path, error: Exception) -> StateError:
    return StateError(
        f"Cannot use {path}: {error}. Deleting it loses only the teacher's record and the "
        "count of its requests."
    )
