"""Keeps a transformer's vector beside each example's text, so that a rebuild need not encode it.

The vectors are only a cache: the model checks each one, and encodes again what does not fit. A
trigger deletes a vector with its text, so whatever erases a document erases both.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from streamclf.examples.database import Database
from streamclf.kernels.jit import Bytes

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS vectors (document INTEGER PRIMARY KEY, vector BLOB)",
    """CREATE TRIGGER IF NOT EXISTS erase_vector AFTER DELETE ON documents
    BEGIN DELETE FROM vectors WHERE document = old.number; END""",
)
_ROWS_AT_ONCE = 512


@contextmanager
def stored_vectors(
    database: Database, documents: Mapping[int, int], rows: int, width: int
) -> Iterator[Bytes]:
    """Yield a line of `width` bytes for each row, and then store the lines that were changed.

    `documents` gives the number of the text in each row that is an example. By the end, those texts
    must be in the database.
    """
    found, vectors = read_vectors(database, [*documents.values()]), [bytes(width)] * rows
    for row, document in documents.items():
        if len(vector := found.get(document, b"")) == width:
            vectors[row] = vector
    before = np.frombuffer(b"".join(vectors), np.uint8).reshape(rows, width)
    yield (lines := before.copy())
    changed = np.flatnonzero((lines != before).any(axis=1)).tolist()
    write_vectors(database, {documents[row]: lines[row].tobytes() for row in changed})


def read_vectors(database: Database, documents: list[int]) -> dict[int, bytes]:
    found: dict[int, bytes] = {}
    for start in range(0, len(documents) if _has_vectors(database) else 0, _ROWS_AT_ONCE):
        part = documents[start : start + _ROWS_AT_ONCE]
        query = f"SELECT document, vector FROM vectors WHERE document IN ({'?,' * len(part)} NULL)"
        found |= database.all(query, *part)
    return found


def write_vectors(database: Database, vectors: Mapping[int, bytes]) -> None:
    """Store these vectors, by the number of their text. One whose text is gone is left out."""
    if vectors:
        with database.writing() as db:
            for statement in _SCHEMA:
                db.execute(statement)
            query = "REPLACE INTO vectors SELECT number, ?2 FROM documents WHERE number = ?1"
            db.executemany(query, sorted(vectors.items()))


def drop_vectors(database: Database) -> None:
    if _has_vectors(database):
        with database.writing() as db:
            db.execute("DELETE FROM vectors")


def _has_vectors(database: Database) -> bool:
    """The table is made at the first vector, and so a store of any release can have it."""
    return bool(database.all("SELECT 1 FROM sqlite_master WHERE name = 'vectors'"))
