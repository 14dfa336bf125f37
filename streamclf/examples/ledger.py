"""Keeps the entries of each id in the store, within the retention and the size caps."""

import copy
import math
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from streamclf.examples.catalogue import Catalogue
from streamclf.examples.clock import Clock
from streamclf.examples.entries import EARLY, LABELLED, WAITING, Entry, Served
from streamclf.examples.labellers import Labellers
from streamclf.examples.schedule import Schedule
from streamclf.examples.spool import Spool
from streamclf.examples.store import Garbage, Store
from streamclf.kernels.jit import Ints

ALLOWANCE = 300
"""Bytes charged for an entry besides its id, text and fields."""

_MOST_IN_MEMORY = 32 << 20
"""Bytes of entries, read or made, after which a commit is due."""
_MOST_EVICTED = 1 << 20
"""Bytes freed beyond the need at an eviction, so that the next record does not bring another."""


class Limits(NamedTuple):
    """How long entries are kept, in seconds, and how many bytes of them."""

    retention: float = math.inf
    max_waiting: float = math.inf
    max_examples: float | None = None
    """With None, examples expire like other entries, and share `max_waiting` with them."""


class Cursors(Struct):
    """Positions in the sequence of entries, and the entries' totals. Only `Ledger` changes them."""

    end: int = 0
    """The sequence number of the next entry."""
    first_waiting: int = 0
    first_example: int = 0
    """Entries whose expiry order is below these have expired."""
    first_unlearned: int = 0
    """Examples whose expiry order is below this have also been taught to the base model."""
    counts: list[int] = field(default_factory=lambda: [0, 0, 0])
    sizes: list[int] = field(default_factory=lambda: [0, 0, 0])
    """How many entries there are of each kind, and their bytes."""
    assumed: int = 0
    """Earlier entries are never assumed correct."""
    last_label: int = 0
    """A person's label has come since the earlier entries were made."""
    base_model_end: int = 0
    """Earlier labels are left to the base model: a rebuild does not learn them."""
    adoption_sequence: int = 0
    """Earlier labels were learned by another model, so cannot be taken back."""
    resendable_from: int = 0
    """The adopted model may lack the labels from here on, so they can be sent again."""
    last_forget: int = -1
    """The sequence number at which a document was last forgotten."""


class LedgerState(Struct):
    """What a checkpoint saves beside the store. Each part has one writer."""

    cursors: Cursors = field(default_factory=Cursors)
    clock: Clock = field(default_factory=Clock)
    classes: Catalogue = field(default_factory=Catalogue)
    labellers: Labellers = field(default_factory=Labellers)
    schedule: Schedule = field(default_factory=Schedule)
    keeps_examples: bool = True
    """Whether examples outlive the retention when no setting says."""

    def erased_before(self) -> int:
        """The sequence number before which this checkpoint holds no forgotten document."""
        clean = self.schedule.clean_before if self.schedule.is_erasing else self.cursors.end
        return min(clean, self.garbage().died)

    def garbage(self) -> Garbage:
        needed = self.schedule.plan or self.cursors
        return Garbage(needed.end, self.cursors.first_waiting, needed.first_unlearned)


class Ledger:
    """The live entries, by id.

    Work goes in steps: `get` and `put` in memory, then `commit`. Whether an entry is alive is
    decided afresh at each `get`, so the edges of a step never show in a result.
    """

    def __init__(self, store: Store, saved: LedgerState, multi_label: bool = False) -> None:
        self.state = state = copy.deepcopy(saved)
        self.cursors, self.clock, self.classes = state.cursors, state.clock, state.classes
        self.labellers, self.schedule = state.labellers, state.schedule
        self.limits, self.multi_label = Limits(), multi_label
        self.vector_bytes = 0
        """The bytes that each example is charged for its stored vector."""
        self._store, self._spool = store, Spool()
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
        self.flush()
        return self._store

    def flush(self) -> None:
        """Pass what was committed from the spool on to the store."""
        if self._spool:
            self._spool.drain(self._store)
            self._spool = Spool()

    @property
    def waiting_bytes(self) -> int:
        """The bytes that count towards the cap on waiting entries."""
        waiting, early, _ = self.cursors.sizes
        return waiting + early + (self._example_bytes() if self.limits.max_examples is None else 0)

    @property
    def must_commit(self) -> bool:
        """Whether to `commit` and `make_room` before anything more is put."""
        _, max_waiting, max_examples = self.limits
        waiting, early, examples = self.cursors.sizes
        if self.vector_bytes:
            examples = self._example_bytes()
        if self._in_memory > _MOST_IN_MEMORY:
            return True
        if max_examples is None:
            return waiting + early + examples > max_waiting
        return waiting + early > max_waiting or examples > max_examples

    def look_up(self, ids: Sequence[str]) -> None:
        """Find ids at one go, so that `get` is quick."""
        waiting = self._spool.waiting
        found = {id: waiting[id] for id in ids if id in waiting} if waiting else {}
        others = [id for id in ids if id not in found] if found else ids
        store = self._store if self._spool.ids.isdisjoint(others) else self.store
        self._found = store.newest_of(others, _MOST_IN_MEMORY // 2) | found
        self._absent = set(ids).difference(self._found)

    def get(self, id: str) -> Entry | None:
        entry = self._newest(id)
        return entry if entry and self.is_alive(entry) else None

    def is_alive(self, entry: Entry, time: float | None = None) -> bool:
        cursors, example = self.cursors, entry.kind == LABELLED
        time = self.clock.confirmed if time is None else time
        first = cursors.first_example if example else cursors.first_waiting
        return entry.expiry_order >= first and entry.arrival >= time - self._retention(example)

    def put(self, entry: Entry, known: Entry | None = None) -> None:
        """Store an entry in place of the id's `known` one. The retention starts now.

        An example stays in the store when another document takes its id.
        """
        cursors = self.cursors
        if known is not None:
            self._count_out(known)
        number = entry.expiry_order = cursors.end
        entry.arrival = self.clock.now
        if entry.document is None:
            entry.document, entry.training_order = None if entry.text is None else number, number
            size = len(text) if (text := entry.text or "").isascii() else len(text.encode())
            size += len(entry.id) + (len(str(entry.fields)) if entry.fields else 0)
            size += len(entry.envelope) + (len(str(entry.metadata)) if entry.metadata else 0)
            entry.size, self._in_memory = size + ALLOWANCE, self._in_memory + size
        elif known and entry.history and entry.history[-1].sequence >= cursors.base_model_end:
            keeps_order = known.history and known.training_order >= cursors.base_model_end
            entry.training_order = known.training_order if keeps_order else number
        self._count_in(entry)
        if known is not None and known.kind == LABELLED and known.document != entry.document:
            self._count_in(replace(known, displaced=True))

    def amend(self, known: Entry, entry: Entry) -> None:
        """Store a changed copy of an entry, which expires when the original would have."""
        self._count_out(known)
        self._count_in(entry)

    def remove(self, known: Entry) -> None:
        """Remove an entry that is alive, or an expired example that is still stored."""
        if known.kind == LABELLED and known.expiry_order < self.cursors.first_example:
            self._died.append((self.cursors.end, known.sequence))
        else:
            self._count_out(known)
        self.cursors.end += 1

    def renew(self, ids: Sequence[str], alive_at: float) -> None:
        """Stamp with the present time those of the ids' entries that were alive at that time."""
        for entry in filter(None, map(self._newest, ids)):
            if self.is_alive(entry, alive_at):
                passed = entry.passed or entry.sequence < self.cursors.assumed
                self.put(replace(entry, passed=passed), entry)

    def note_label(self) -> int:
        """Record that a person's label has come. Returns the sequence number at the one before."""
        previous, self.cursors.last_label = self.cursors.last_label, self.cursors.end
        return previous

    def note_erasure(self, ids: Container[str], removed_any: bool) -> None:
        self.cursors.end += not removed_any  # Every erasure has a sequence number.
        self.cursors.last_forget = self.cursors.end - 1
        self.clock.forget(ids)

    def change_source(self) -> None:
        """Go on under another source's clock, and assume no earlier answer correct."""
        self.clock.change_source()
        self.cursors.assumed = self.cursors.end

    def leave_to_base(self, end: int, resendable_from: int = 0) -> None:
        """Record that an adopted model stands for the labels before `end`."""
        self.cursors.base_model_end = self.cursors.adoption_sequence = end
        self.cursors.resendable_from = resendable_from

    def drop_expired(self, before: int) -> None:
        """Allow the examples before this expiry order to be deleted: the base model has them."""
        self.cursors.first_unlearned = before

    def holds_uncommitted(self, until: float) -> bool:
        return any(entry.arrival <= until for entry in self._added[:1])

    def overdue(self, until: float) -> Iterator[Entry]:
        """The committed documents that have waited since `until`, oldest first, each only once."""
        cursors = self.cursors
        for row in self.store.queue(False, max(cursors.assumed, cursors.first_waiting)):
            if row.arrival > until:
                return
            cursors.assumed = row.expiry_order + 1
            # The caller may have committed and made room since the rows were read.
            if row.document is not None and row.expiry_order >= cursors.first_waiting:
                entry = self.get(self.store.numbered([row.sequence])[0].id)
                if entry and entry.sequence == row.sequence and not entry.passed:
                    yield entry

    def examples(self, first_in_order: int = 0) -> Ints:
        """The number and size of each committed example, in order, for `Store.in_parts`."""
        return self.store.examples(self.cursors.end, self.cursors.first_example, 0, first_in_order)

    def commit(self, served: Mapping[int, Served]) -> list[int]:
        """Write the step's entries with its answers. Returns how many of each kind expired."""
        self.write(served)
        for examples in (False, True):
            if (retention := self._retention(examples)) < math.inf:
                self._expire(examples, before=self.clock.confirmed - retention)
        expired, self._expired = self._expired, [0, 0, 0]
        return expired

    def write(self, served: Mapping[int, Served]) -> None:
        """Store the step's entries. Only an answer that is marked for review keeps its envelope."""
        died = {sequence for _, sequence in self._died}
        for entry in self._added:
            if isinstance(entry.served, int):
                entry.served = served[entry.served]
                if entry.envelope and entry.served.reason is None:
                    freed = entry.drop_envelope()
                    self.cursors.sizes[WAITING] -= 0 if entry.sequence in died else freed
        if self._added or self._died:
            # With a retention every commit reads the store, and so does a rebuild's own thread.
            is_read = self.limits.retention < math.inf or self.schedule.plan
            if self._store.is_temporary and not (is_read or self._spool.is_full):
                self._spool.add((self._added, self._died), self._cached)
            else:
                self.store.write(self._added, self._died)
        self._absent.difference_update(self._cached)
        for id in self._found.keys() & self._cached.keys():
            del self._found[id]
        self._cached, self._added, self._died, self._in_memory = {}, [], [], 0

    def make_room(self) -> int:
        """After a commit, get under the size caps. Returns how many waiting entries that cost."""
        counts, sizes, (_, cap, max_examples) = self.cursors.counts, self.cursors.sizes, self.limits
        before = counts[WAITING] + counts[EARLY]
        if (over := sizes[WAITING] + sizes[EARLY] - cap) > 0:
            self._expire(False, size=over + min(cap / 16, _MOST_EVICTED))
        if max_examples is None:
            over = self.waiting_bytes - cap
        else:
            over, cap = self._example_bytes() - max_examples, max_examples
        if over > 0:
            self._expire(True, size=over + min(cap / 16, _MOST_EVICTED))
        return before - counts[WAITING] - counts[EARLY]

    def release(self, saved: LedgerState) -> None:
        """Free the disk of what came and went since the last checkpoint, once that is much."""
        cap = min(self.limits.max_waiting, self.limits.max_examples or math.inf)
        if self._freed > min(cap / 16, 16 * _MOST_EVICTED):
            self._freed = 0
            self._store.release(self.state.garbage(), saved.cursors.end)

    def close(self) -> None:
        self._spool.close()
        self._store.close()

    def _example_bytes(self) -> int:
        return self.cursors.sizes[LABELLED] + self.cursors.counts[LABELLED] * self.vector_bytes

    def _retention(self, examples: bool) -> float:
        outlive = examples and self.limits.max_examples is not None
        return math.inf if outlive else self.limits.retention

    def _newest(self, id: str) -> Entry | None:
        if id not in self._cached:
            if id in self._absent:
                return None
            if not (entry := self._found.get(id) or self._spool.waiting.get(id)):
                entry = (self.store if id in self._spool.ids else self._store).newest(id)
            self._cached[id] = entry
            self._in_memory += len(entry.text or "") if entry else 0
        return self._cached[id]

    def _count_in(self, entry: Entry) -> None:
        cursors, kind = self.cursors, entry.kind
        entry.sequence = cursors.end
        cursors.end += 1
        cursors.counts[kind] += 1
        cursors.sizes[kind] += entry.size
        self._added.append(entry)
        if not entry.displaced:
            self._cached[entry.id] = entry

    def _count_out(self, entry: Entry) -> None:
        self.cursors.counts[entry.kind] -= 1
        self.cursors.sizes[entry.kind] -= entry.size
        self._freed += entry.size
        self._died.append((self.cursors.end, entry.sequence))
        if not entry.displaced:
            self._cached[entry.id] = None

    def _expire(self, examples: bool, before: float = -math.inf, size: float = 0) -> None:
        """Drop the oldest entries: all that arrived before a time, and at least so many bytes."""
        cursors = self.cursors
        first = cursors.first_example if examples else cursors.first_waiting
        for row in self.store.queue(examples, first):
            if row.arrival >= before and size <= 0:
                first = row.expiry_order
                break
            kind = LABELLED if examples else EARLY if row.document is None else WAITING
            cursors.counts[kind] -= 1
            cursors.sizes[kind] -= row.size
            self._expired[kind] += 1
            self._freed += row.size
            size -= row.size + examples * self.vector_bytes
        else:
            first = cursors.end
        if examples:
            cursors.first_example = first
        else:
            cursors.first_waiting = first
