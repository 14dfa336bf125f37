"""Keeps the entries of each id in the store, within the retention and the size caps."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from streamclf.examples.clock import Clock
from streamclf.examples.entries import EARLY, LABELLED, WAITING, Entry, Served
from streamclf.examples.labellers import Attendance, LabellerCounts
from streamclf.examples.schedule import Schedule
from streamclf.examples.spool import Changes, NewExamples, Spool, Write
from streamclf.examples.store import Garbage, Store
from streamclf.kernels.jit import Ints
from streamclf.kernels.threads import Background
from streamclf.records import Document, Labels

ALLOWANCE = 300
"""Bytes charged for an entry besides its id, text and fields."""

_MOST_IN_MEMORY = 32 << 20
"""Bytes of entries, read or made, after which a commit is due."""
_MOST_EVICTED = 1 << 20
"""Bytes freed beyond the need at an eviction, so that the next record does not bring another."""
_WORTH_A_THREAD = 1 << 16
"""Bytes of new examples."""


class Limits(NamedTuple):
    """How long entries are kept, in seconds, and how many bytes of them."""

    retention: float = math.inf
    max_waiting: float = math.inf
    max_examples: float | None = None
    """With None, examples expire like other entries, and have what those leave of their cap."""


class LedgerState(Struct):
    """The ledger's positions and counters, which a checkpoint saves."""

    end: int = 0
    """The number of the next entry."""
    first_waiting: int = 0
    first_example: int = 0
    """Entries whose turn is before these have expired."""
    first_unlearned: int = 0
    """Examples whose turn is before this have also been taught to the base model."""
    counts: list[int] = field(default_factory=lambda: [0, 0, 0])
    sizes: list[int] = field(default_factory=lambda: [0, 0, 0])
    """How many entries there are of each kind, and their bytes."""
    clock: Clock = field(default_factory=Clock)
    assumed: int = 0
    """Entries before this number are never assumed correct."""
    last_label: int = 0
    """A person's label has come since the entries before this number were made."""
    last_label_time: float = 0.0
    inherited: int = 0
    """Labels before this number are left to the base model: a rebuild does not learn them."""
    adopted: int = 0
    """Labels before this number were learned by another model, so cannot be taken back."""
    lacking: int = 0
    """The adopted model may lack the labels from this number on, so they can be sent again."""
    last_forget: int = -1
    """The number at which a document was last forgotten."""
    keeps_examples: bool = True
    """Whether examples outlive the retention when no setting says."""
    base_changes: int = 0
    """How often the base model has changed other than by learning."""
    renamed: dict[str, str] = {}
    described: dict[str, str] = {}
    """The classes that --classes has listed, under their present names, with descriptions."""
    retired: list[str] = []
    """The classes that were retired or split, and that no label has named since."""
    split: dict[str, tuple[str, ...]] = {}
    """The classes that were split, and so can no longer be given, with their parts."""
    parts: list[str] = []
    """The classes that splits have made. They are allowed even if --classes lacks them."""
    labellers: dict[str, LabellerCounts] = {}
    attendance: Attendance = field(default_factory=Attendance)
    schedule: Schedule = field(default_factory=Schedule)

    def erased_before(self) -> int:
        """The entry number before which a checkpoint of this holds no forgotten document."""
        clean = self.schedule.clean_before if self.schedule.is_erasing else self.end
        return min(clean, self.garbage().died)

    def garbage(self) -> Garbage:
        if plan := self.schedule.plan:
            return Garbage(plan.end, self.first_waiting, plan.first_unlearned)
        return Garbage(self.end, self.first_waiting, self.first_unlearned)


class Ledger:
    """The live entries, by id.

    Work goes in steps: `get` and `put` in memory, then `commit`. Whether an entry is alive is
    decided afresh at each `get`, so the edges of a step never show in a result.
    """

    def __init__(self, store: Store, marks: LedgerState, multi_label: bool = False) -> None:
        self.marks, self.limits = copy.deepcopy(marks), Limits()
        self._store, self._spool = store, Spool()
        self._writing = Background("examples")
        """Stores a step of new examples while the model learns them."""
        self.multi_label = multi_label
        self._absent: set[str] = set()
        self._found: dict[str, Entry | None] = {}
        """These two hold what `look_up` learned of the ids that have not been used since."""
        self._cached: dict[str, Entry | None] = {}
        self._added: list[Entry] = []
        self._died: list[tuple[int, int]] = []
        self._in_memory = self._freed = 0
        self._expired = [0, 0, 0]

    @property
    def store(self) -> Store:
        """The store, with all that was committed in it."""
        self._writing.finish()
        self._spool.drain(partial(_write_to, self._store))
        return self._store

    @property
    def waiting_bytes(self) -> int:
        """The bytes that count towards the cap on waiting entries."""
        waiting, early, examples = self.marks.sizes
        return waiting + early + (examples if self.limits.max_examples is None else 0)

    @property
    def must_commit(self) -> bool:
        """Whether to `commit` and `make_room` before anything more is put."""
        return self._in_memory > _MOST_IN_MEMORY or self._is_over_a_cap(0)

    def look_up(self, ids: Sequence[str]) -> bool:
        """Find ids at one go, so that `get` is quick. Returns whether all are new and different."""
        self._writing.finish()
        waiting = self._spool.waiting
        found = {id: waiting[id] for id in ids if id in waiting} if waiting else {}
        others = [id for id in ids if id not in found] if found else ids
        store = self._store if self._spool.ids.isdisjoint(others) else self.store
        self._found = store.newest_of(others, _MOST_IN_MEMORY // 2) | found
        self._absent = set(ids)
        self._absent.difference_update(self._found)
        return len(self._absent) == len(ids)

    def get(self, id: str) -> Entry | None:
        entry = self._newest(id)
        return entry if entry and self.is_alive(entry) else None

    def is_alive(self, entry: Entry, time: float | None = None) -> bool:
        marks, example = self.marks, entry.kind == LABELLED
        time = marks.clock.confirmed if time is None else time
        first = marks.first_example if example else marks.first_waiting
        return entry.turn >= first and entry.arrival >= time - self._retention(example)

    def put(self, entry: Entry, known: Entry | None = None) -> None:
        """Store an entry in place of the id's `known` one. Its retention starts now.

        An example stays in the store when another document takes its id.
        """
        marks = self.marks
        if known is not None:
            self._count_out(known)
        number = entry.turn = marks.end
        entry.arrival = marks.clock.now
        if entry.document is None:
            entry.document, entry.place = None if entry.text is None else number, number
            [entry.size] = _sizes([entry])
            self._in_memory += entry.size - ALLOWANCE
        elif known and entry.history and entry.history[-1].number >= marks.inherited:
            entry.place = (
                known.place if known.history and known.place >= marks.inherited else number
            )
        self._count_in(entry)
        if known is not None and known.kind == LABELLED and known.document != entry.document:
            self._count_in(replace(known, displaced=True))

    def put_examples(
        self, documents: list[Document], labelled_at: Sequence[float], arrivals: list[float]
    ) -> bool:
        """Store labelled documents with new ids as a whole step, unless they would pass a cap."""
        marks, sizes = self.marks, _sizes(documents)
        if self._is_over_a_cap(size := sum(sizes)):
            return False
        examples = NewExamples(marks.end, list(documents), list(labelled_at), arrivals, sizes)
        keep = self._spool.add_examples if self._may_spool() else partial(_write_to, self._store)
        if size < _WORTH_A_THREAD:
            keep(examples)
        else:
            self._writing.start(keep, examples)
        marks.end += len(documents)
        marks.counts[LABELLED] += len(documents)
        marks.sizes[LABELLED] += size
        self._absent, self._cached = set(), {}
        return True

    def amend(self, known: Entry, entry: Entry) -> None:
        """Store a changed copy of an entry, which expires when the original would have."""
        self._count_out(known)
        self._count_in(entry)

    def remove(self, known: Entry) -> None:
        """Remove an entry that is alive, or an expired example that is still stored."""
        if known.kind == LABELLED and known.turn < self.marks.first_example:
            self._died.append((self.marks.end, known.number))
        else:
            self._count_out(known)
        self.marks.end += 1

    def renew(self, ids: Sequence[str], alive_at: float) -> None:
        """Stamp with the present time those of the ids' entries that were alive at that time."""
        for entry in filter(None, map(self._newest, ids)):
            if self.is_alive(entry, alive_at):
                passed = entry.passed or entry.number < self.marks.assumed
                self.put(replace(entry, passed=passed), entry)

    def present_names(self, labels: Labels) -> Labels:
        """The labels as their classes are called now."""
        renamed = self.marks.renamed
        return tuple(sorted({renamed.get(name, name) for name in labels})) if renamed else labels

    def holds_uncommitted(self, until: float) -> bool:
        return any(entry.arrival <= until for entry in self._added[:1])

    def overdue(self, until: float) -> Iterator[Entry]:
        """The committed documents that have waited since `until`, oldest first, each only once."""
        marks = self.marks
        for row in self.store.queue(False, max(marks.assumed, marks.first_waiting)):
            if row.arrival > until:
                return
            marks.assumed = row.turn + 1
            # The caller may have committed and made room since the rows were read.
            if row.document is not None and row.turn >= marks.first_waiting:
                entry = self.get(self.store.numbered([row.number])[0].id)
                if entry and entry.number == row.number and not entry.passed:
                    yield entry

    def waiting(self, after: int, count: int) -> list[Entry]:
        """The committed documents that have no label, oldest first, after this turn."""
        rows = self.store.queue(False, max(after + 1, self.marks.first_waiting))
        numbers = (row.number for row in rows if row.document is not None)
        return self._store.numbered(list(islice(numbers, count)))

    def examples(self, first_place: int = 0) -> Ints:
        """The number and size of each committed example, in order, for `Store.in_parts`."""
        return self.store.examples(self.marks.end, self.marks.first_example, 0, first_place)

    def commit(self, served: Mapping[int, Served]) -> list[int]:
        """Write the step's entries with its answers. Returns how many of each kind expired."""
        self.write(served)
        for examples in (False, True):
            if (retention := self._retention(examples)) < math.inf:
                self._expire(examples, before=self.marks.clock.confirmed - retention)
        expired, self._expired = self._expired, [0, 0, 0]
        return expired

    def write(self, served: Mapping[int, Served]) -> None:
        self._writing.finish()
        for entry in self._added:
            if isinstance(entry.served, int):
                entry.served = served[entry.served]
        if self._added or self._died:
            changes = Changes(self._added, self._died)
            # With a retention, every commit looks in the store for what has expired.
            if self.limits.retention == math.inf and self._may_spool():
                self._spool.add_changes(changes, self._cached)
            else:
                _write_to(self.store, changes)
        self._absent.difference_update(self._cached)
        for id in self._found.keys() & self._cached.keys():
            del self._found[id]
        self._cached, self._added, self._died, self._in_memory = {}, [], [], 0

    def make_room(self) -> int:
        """After a commit, get under the size caps. Returns how many waiting entries that cost."""
        counts, sizes, (_, cap, max_examples) = self.marks.counts, self.marks.sizes, self.limits
        before = counts[WAITING] + counts[EARLY]
        if (over := sizes[WAITING] + sizes[EARLY] - cap) > 0:
            self._expire(False, size=over + min(cap / 16, _MOST_EVICTED))
        if max_examples is None:
            over = sum(sizes) - cap
        else:
            over, cap = sizes[LABELLED] - max_examples, max_examples
        if over > 0:
            self._expire(True, size=over + min(cap / 16, _MOST_EVICTED))
        return before - counts[WAITING] - counts[EARLY]

    def release(self, saved: LedgerState) -> None:
        """Free the disk of what came and went since the last checkpoint, once that is much."""
        cap = min(self.limits.max_waiting, self.limits.max_examples or math.inf)
        if self._freed > min(cap / 16, 16 * _MOST_EVICTED):
            self._freed = 0
            self._store.release(self.marks.garbage(), saved.end)

    def close(self) -> None:
        self._writing.close()
        self._spool.close()
        self._store.close()

    def _may_spool(self) -> bool:
        """A rebuild reads the store by itself, as the stream goes on."""
        return self._store.is_temporary and not (self.marks.schedule.plan or self._spool.is_full)

    def _is_over_a_cap(self, more_examples: int) -> bool:
        """Whether it is, or would be with so many more bytes of examples."""
        _, max_waiting, max_examples = self.limits
        waiting, early, examples = self.marks.sizes
        if max_examples is None:
            return waiting + early + examples + more_examples > max_waiting
        return waiting + early > max_waiting or examples + more_examples > max_examples

    def _retention(self, examples: bool) -> float:
        outlive = examples and self.limits.max_examples is not None
        return math.inf if outlive else self.limits.retention

    def _newest(self, id: str) -> Entry | None:
        if id not in self._cached:
            if id in self._absent:
                return None
            if not (entry := self._found.get(id) or self._spool.waiting.get(id)):
                self._writing.finish()
                entry = (self.store if id in self._spool.ids else self._store).newest(id)
            self._cached[id] = entry
            self._in_memory += len(entry.text or "") if entry else 0
        return self._cached[id]

    def _count_in(self, entry: Entry) -> None:
        marks, kind = self.marks, entry.kind
        entry.number = marks.end
        marks.end += 1
        marks.counts[kind] += 1
        marks.sizes[kind] += entry.size
        self._added.append(entry)
        if not entry.displaced:
            self._cached[entry.id] = entry

    def _count_out(self, entry: Entry) -> None:
        self.marks.counts[entry.kind] -= 1
        self.marks.sizes[entry.kind] -= entry.size
        self._freed += entry.size
        self._died.append((self.marks.end, entry.number))
        if not entry.displaced:
            self._cached[entry.id] = None

    def _expire(self, examples: bool, before: float = -math.inf, size: float = 0) -> None:
        """Drop the oldest entries: all that arrived before a time, and at least so many bytes."""
        marks = self.marks
        first = marks.first_example if examples else marks.first_waiting
        for row in self.store.queue(examples, first):
            if row.arrival >= before and size <= 0:
                first = row.turn
                break
            kind = LABELLED if examples else EARLY if row.document is None else WAITING
            marks.counts[kind] -= 1
            marks.sizes[kind] -= row.size
            self._expired[kind] += 1
            self._freed += row.size
            size -= row.size
        else:
            first = marks.end
        if examples:
            marks.first_example = first
        else:
            marks.first_waiting = first


def _write_to(store: Store, write: Write) -> None:
    store.write(write.added, write.died)


def _sizes(entries: Sequence[Entry] | Sequence[Document]) -> list[int]:
    """The bytes that each is charged."""
    return [
        (len(text) if (text := each.text or "").isascii() else len(text.encode()))
        + (len(str(each.fields)) if each.fields else 0)
        + len(each.id)
        + ALLOWANCE
        for each in entries
    ]
