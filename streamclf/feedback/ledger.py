"""Stores the latest entry of each id, within the retention and the size cap."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from streamclf.feedback.clock import Clock
from streamclf.feedback.entries import LABELLED, WAITING, Entry, Served
from streamclf.feedback.index import ABSENT, Index
from streamclf.feedback.log import Log, Mark
from streamclf.kernels.hashing import id_hashes
from streamclf.kernels.jit import Flags, Ints, Records

ALLOWANCE = 300
"""Bytes charged for an entry besides its id, text and fields."""

_ROWS_AT_ONCE = 1024
_MOST_IN_MEMORY = 32 << 20
"""Bytes of entries, read or made, after which a commit is due."""
_AFTER_EVICTION = 15 / 16
_MOST_WAITING = 7 / 8
"""Shares of the size cap. Their difference is what one pass over the log is sure to free."""


class LedgerState(Struct):
    """The ledger's positions and counters, which a checkpoint saves."""

    erased: Mark = Mark()
    start: Mark = Mark()
    end: Mark = Mark()
    start_load: int = 0
    end_load: int = 0
    counts: list[int] = field(default_factory=lambda: [0, 0, 0])
    """How many ids there are of each kind."""
    clock: Clock = field(default_factory=Clock)
    assumed: int = 0
    """Entries before this number are never assumed correct."""
    last_label: int = 0
    """A person's label has come since the entries before this number were made."""
    adopted: int = 0
    """Entries before this number were learned by another model, so cannot be taken back."""


class Ledger:
    """An indexed log of entries. An id's newest entry counts, and the oldest expire first.

    Work goes in steps: `get` and `put` in memory, then `commit`. Whether an entry is alive is
    decided afresh at each `get`, so the edges of a step never show in a result.
    """

    def __init__(self, directory: Path | None, marks: LedgerState) -> None:
        self.marks = marks = copy.deepcopy(marks)
        self.retention = self.max_bytes = math.inf
        self.log = Log(directory, marks.end)
        self._index = Index()
        self._numbers: dict[str, int] = {}
        self._cached: dict[str, Entry] = {}
        self._in_memory = 0
        self._added: list[Entry] = []
        self._expired = [0, 0, 0]
        try:
            for first, rows in self.log.checked(marks.start):
                self._index.put(rows["key"].copy(), first, marks.start.number)
        except BaseException:
            self.log.close()
            raise

    @property
    def next_number(self) -> int:
        return self.marks.end.number + len(self._added)

    @property
    def must_commit(self) -> bool:
        """Whether to `commit` and `make_room` before anything more is put."""
        marks = self.marks
        return (
            self._in_memory > _MOST_IN_MEMORY or marks.end_load - marks.start_load > self.max_bytes
        )

    def look_up(self, ids: Sequence[str]) -> bool:
        """Find ids at one go, so that `get` is quick. Returns whether all are new and different."""
        numbers = self._index.get(id_hashes(ids))
        self._numbers = dict(zip(ids, numbers.tolist(), strict=True))
        return len(self._numbers) == len(ids) and not (numbers >= self.marks.start.number).any()

    def get(self, id: str) -> Entry | None:
        entry = self._newest_entry(id)
        return entry if entry and self._alive(entry, self.marks.clock.confirmed) else None

    def put(self, entry: Entry) -> None:
        if (replaced := self._newest_entry(entry.id)) is not None:
            self.marks.counts[replaced.kind] -= 1
            self._expired[replaced.kind] += not self._alive(replaced, self.marks.clock.confirmed)
        self.put_new(entry)

    def put_new(self, entry: Entry) -> None:
        """For an id that has no entry, or whose entry has been taken out of the counts."""
        marks = self.marks
        entry.number = marks.end.number + len(self._added)
        entry.arrival, entry.load = marks.clock.now, marks.end_load
        size = len(f"{entry.id}{entry.text}{entry.fields}".encode())
        marks.counts[entry.kind] += 1
        marks.end_load += size + ALLOWANCE
        self._in_memory += size
        self._cached[entry.id] = entry
        self._added.append(entry)

    def put_again(self, entry: Entry, since: float | None = None) -> None:
        """Supersede an entry with a copy. Its retention runs from `since`, or else from now."""
        marks = self.marks
        marks.counts[entry.kind] -= 1
        passed = entry.passed or entry.number < marks.assumed
        self.put_new(replace(entry, since=since, inherited=self.inherited(entry), passed=passed))

    def renew(self, ids: Sequence[str], alive_at: float) -> None:
        """Stamp with the present time those of the ids' entries that were alive at that time."""
        for entry in filter(None, map(self._newest_entry, ids)):
            if self._alive(entry, alive_at):
                self.put_again(entry)

    def inherited(self, entry: Entry) -> bool:
        """Whether another model learned its labels, so that they cannot be taken back."""
        return entry.inherited or entry.number < self.marks.adopted

    def holds_uncommitted(self, until: float) -> bool:
        return bool(self._added) and self._added[0].arrival <= until

    def overdue(self, until: float) -> Iterator[Entry]:
        """The committed documents that have waited since `until`, oldest first, each only once."""
        marks = self.marks
        while True:
            first = max(marks.assumed, marks.start.number)
            rows = self.log.rows(first, _ROWS_AT_ONCE)
            rows = rows[rows["arrival"] <= until]
            if not len(rows):
                return
            waiting = self._newest(rows, first) & (rows["kind"] == WAITING)
            for number in (first + waiting.nonzero()[0]).tolist():
                marks.assumed = number + 1
                # The caller may have committed and made room since the rows were read.
                entry = self.get(self.log.entry(number).id)
                if entry and entry.number == number and not entry.passed:
                    yield entry
            marks.assumed = first + len(rows)

    def examples_since(self, first: int) -> list[int]:
        """The numbers of the committed entries that have each document's final labels."""
        final = {}
        for number in range(first, self.marks.end.number):
            if (entry := self.log.entry(number)).kind == LABELLED:
                final[hash((entry.id, entry.text, entry.fields))] = number
        return list(final.values())

    def commit(self, served: Mapping[int, Served]) -> list[int]:
        """Write the step's entries with its answers. Returns how many of each kind expired."""
        for entry in self._added:
            if isinstance(entry.served, int):
                entry.served = served[entry.served]
        self._write()
        cutoff = self.marks.clock.confirmed - self.retention
        while len(rows := self.log.rows(self.marks.start.number, _ROWS_AT_ONCE)):
            self._drop(dead := rows[rows["arrival"] < cutoff])
            if len(dead) < len(rows):
                break
        expired, self._expired = self._expired, [0, 0, 0]
        return expired

    def make_room(self) -> int:
        """After a commit, get under the size cap. Returns how many waiting entries that cost.

        Entries leave at the front. One that still waits for its label or its document is stored
        again at the back, unless such entries alone nearly fill the cap.
        """
        marks, evicted = self.marks, 0
        if marks.end_load - marks.start_load <= self.max_bytes:
            return 0
        too_many = self._waiting_load() - _MOST_WAITING * self.max_bytes
        while (over := marks.end_load - marks.start_load - _AFTER_EVICTION * self.max_bytes) > 0:
            first = marks.start.number
            rows, charges, waiting = self._charged_rows(first)
            taken = 0
            while taken < len(rows) and over > 0 and self._in_memory <= _MOST_IN_MEMORY:
                entry = self.log.entry(first + taken) if waiting[taken] and too_many <= 0 else None
                if entry and self._alive(entry, marks.clock.confirmed):
                    self.put_again(entry, entry.first_arrival)
                else:
                    over -= charges[taken]
                    if waiting[taken] and too_many > 0:
                        too_many -= charges[taken]
                        evicted += 1
                taken += 1
            self._write()
            self._drop(rows[:taken])
        return evicted

    def erase(self, saved: LedgerState) -> None:
        """Destroy the entries that had died by the time of a checkpoint that is now safe."""
        self.log.erase(saved.erased, saved.start)
        self.marks.erased = saved.start

    def _newest_entry(self, id: str) -> Entry | None:
        """Even one past its retention, for as long as it is counted."""
        if (entry := self._cached.get(id)) is not None:
            return entry
        if (number := self._numbers.get(id)) is None:
            number = int(self._index.get(id_hashes([id]))[0])
        if number == ABSENT or number < self.marks.start.number:
            return None
        entry = self.log.entry(number)
        self._cached.setdefault(entry.id, entry)
        self._in_memory += len(entry.text or "")
        return entry if entry.id == id else None

    def _alive(self, entry: Entry, time: float) -> bool:
        return entry.first_arrival >= time - self.retention

    def _write(self) -> None:
        if added := self._added:
            keys = self.log.append(added)
            self._index.put(keys, added[0].number, self.marks.start.number)
            self.marks.end = self.log.end
            self._numbers |= {each.id: each.number for each in added if each.id in self._numbers}
        self._cached, self._added, self._in_memory = {}, [], 0

    def _drop(self, rows: Records) -> None:
        """Drop rows from the front."""
        marks = self.marks
        if not len(rows):
            return
        kinds = rows["kind"][self._newest(rows, marks.start.number)]
        for kind, count in enumerate(np.bincount(kinds).tolist()):
            marks.counts[kind] -= count
            self._expired[kind] += count
        marks.start = Mark(
            marks.start.number + len(rows), marks.start.address + int(rows["size"].sum())
        )
        marks.start_load = self._load_before(marks.start.number)

    def _waiting_load(self) -> int:
        firsts = range(self.marks.start.number, self.marks.end.number, _ROWS_AT_ONCE)
        runs = map(self._charged_rows, firsts)
        return sum(int(charges[waiting].sum()) for _, charges, waiting in runs)

    def _charged_rows(self, first: int) -> tuple[Records, Ints, Flags]:
        """Some rows, the bytes charged for each, and which are of entries that still wait."""
        rows = self.log.rows(first, _ROWS_AT_ONCE)
        charges = np.diff(rows["load"], append=self._load_before(first + len(rows)))
        return rows, charges, self._newest(rows, first) & (rows["kind"] != LABELLED)

    def _load_before(self, number: int) -> int:
        rows = self.log.rows(number, 1)
        return int(rows["load"][0]) if len(rows) else self.marks.end_load

    def _newest(self, rows: Records, first: int) -> Flags:
        return np.asarray(self._index.get(rows["key"].copy()) == first + np.arange(len(rows)))
