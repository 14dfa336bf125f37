"""What is known about each id, for as long as the retention and the size cap allow."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct, field

from streamclf.compiled import Flags, Records
from streamclf.feedback.entries import WAITING, Entry
from streamclf.feedback.index import Index, id_hashes
from streamclf.feedback.log import Log, Mark, encode

ALLOWANCE = 256
"""Bytes charged for an entry's row and served answer, which is unknown when the entry is made."""

_ROWS_AT_ONCE = 1024


class Bookmarks(Struct):
    """All that a checkpoint holds of the ledger. Its size does not depend on the entries."""

    erased: Mark = Mark()
    start: Mark = Mark()
    end: Mark = Mark()
    start_load: int = 0
    end_load: int = 0
    counts: list[int] = field(default_factory=lambda: [0, 0, 0])
    """How many ids there are of each kind."""
    now: float = 0.0
    skew: float | None = 0.0
    """What turns the source's clock into `now`. None until a new source has shown its clock."""
    assumed: int = 0
    """Entries before this number are never assumed correct."""
    adopted: int = 0
    """Entries before this number were learned by another model, so cannot be taken back."""


class Ledger:
    """A log in which the newest entry of an id is the truth, and old entries die at the front.

    Work goes in steps: `fetch` the ids, `get` and `put` in memory, then `commit`. Whether an entry
    is alive is decided afresh at each `get`, so the edges of a step never show in a result.
    """

    def __init__(self, directory: Path | None, marks: Bookmarks) -> None:
        self.marks = marks = copy.deepcopy(marks)
        self.retention = self.max_bytes = math.inf
        self.log = Log(directory, marks.end)
        self._index = Index()
        self._at_hand: dict[str, Entry] = {}
        self._added: list[Entry] = []
        self._encoded: list[bytes] = []
        self._expired = [0, 0, 0]
        try:
            for first, rows in self.log.checked(marks.start):
                self._index.put(rows["key"].copy(), first, marks.start.number)
        except BaseException:
            self.log.close()
            raise

    def fetch(self, ids: Sequence[str]) -> bool:
        """Returns whether they are all new, and all different."""
        numbers = self._index.get(id_hashes(ids))
        for number in numbers[numbers >= self.marks.start.number].tolist():
            entry = self.log.entry(number)
            self._at_hand.setdefault(entry.id, entry)
        return not self._at_hand and len(set(ids)) == len(ids)

    def fetch_overdue(self, wait: float, until: float) -> tuple[list[Entry], float]:
        """The next unlabelled documents that will have waited `wait` by `until`, oldest first.

        Each is handed out once. Also returns when the one after them is due, if that is by `until`.
        """
        first = max(self.marks.assumed, self.marks.start.number)
        rows = self.log.rows(first, _ROWS_AT_ONCE + 1)
        due = rows["arrival"] + wait
        count = min(int(np.count_nonzero(due <= until)), _ROWS_AT_ONCE)
        waiting = self._newest(rows[:count], first) & (rows["kind"][:count] == WAITING)
        entries = [self.log.entry(first + place) for place in waiting.nonzero()[0].tolist()]
        self.marks.assumed = first + count
        more = count < len(rows) and due[count] <= until
        overdue = [self._at_hand.setdefault(entry.id, entry) for entry in entries]
        return overdue, float(due[count]) if more else math.inf

    def get(self, id: str) -> Entry | None:
        entry = self._at_hand.get(id)
        return entry if entry is not None and self._alive(entry) else None

    def put(self, entry: Entry) -> None:
        marks = self.marks
        if (replaced := self._at_hand.get(entry.id)) is not None:
            marks.counts[replaced.kind] -= 1
            self._expired[replaced.kind] += not self._alive(replaced)
        self._at_hand[entry.id] = entry
        self._add(entry)

    def put_new(self, entries: Sequence[Entry], arrivals: Sequence[float]) -> None:
        """For ids that have no entry, and that will not be asked for before the commit."""
        for entry, self.marks.now in zip(entries, arrivals, strict=True):
            self._add(entry)

    def commit(self) -> list[int]:
        """Write the step's entries, and return how many ids of each kind it let expire."""
        if added := self._added:
            # Served answers were filled in after their entries were put.
            encoded = [
                encode(entry) if entry.served else as_put
                for entry, as_put in zip(added, self._encoded, strict=True)
            ]
            keys = self.log.append(added, encoded)
            self._index.put(keys, added[0].number, self.marks.start.number)
            self.marks.end = self.log.end
        self._at_hand, self._added, self._encoded = {}, [], []
        self._sweep()
        expired, self._expired = self._expired, [0, 0, 0]
        return expired

    def erase(self, saved: Bookmarks) -> None:
        """Destroy the entries that had died by the time of a checkpoint that is now safe."""
        self.log.erase(saved.erased, saved.start)
        self.marks.erased = saved.start

    def _add(self, entry: Entry) -> None:
        marks = self.marks
        entry.number = marks.end.number + len(self._added)
        entry.arrival, entry.load = marks.now, marks.end_load
        encoded = encode(entry)
        marks.counts[entry.kind] += 1
        marks.end_load += len(encoded) + ALLOWANCE
        self._added.append(entry)
        self._encoded.append(encoded)

    def _alive(self, entry: Entry) -> bool:
        marks = self.marks
        return (
            entry.arrival >= marks.now - self.retention
            and entry.load >= marks.end_load - self.max_bytes
        )

    def _sweep(self) -> None:
        marks = self.marks
        while len(rows := self.log.rows(marks.start.number, _ROWS_AT_ONCE)):
            dead = rows[
                (rows["arrival"] < marks.now - self.retention)
                | (rows["load"] < marks.end_load - self.max_bytes)
            ]
            kinds = dead["kind"][self._newest(dead, marks.start.number)]
            for kind, count in enumerate(np.bincount(kinds).tolist()):
                marks.counts[kind] -= count
                self._expired[kind] += count
            marks.start = Mark(
                marks.start.number + len(dead), marks.start.address + int(dead["size"].sum())
            )
            if len(dead) < len(rows):
                marks.start_load = int(rows["load"][len(dead)])
                return
        marks.start_load = marks.end_load

    def _newest(self, rows: Records, first: int) -> Flags:
        return np.asarray(self._index.get(rows["key"].copy()) == first + np.arange(len(rows)))
