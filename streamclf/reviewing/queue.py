"""Hands each reviewer the next document, and no two reviewers the same one."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from streamclf.examples.entries import Entry
from streamclf.reviewing.documents import live_entry
from streamclf.reviewing.ranking import NOT_FREE, Candidate, Cost, Lane, ListName, Ranking
from streamclf.reviewing.scan import StoreScan
from streamclf.task.task import Task

LEASE_SECONDS = 300.0

_RECENT = 4
_COST_OF_A_REPEAT = 0.1
"""Added to a margin for each of a session's recent documents that had the same likeliest class."""
_MOST_SESSIONS, _MOST_SKIPPED, _MOST_ANSWERED = 1000, 1000, 10_000


@dataclass
class _Session:
    """One open page."""

    held: str | None = None
    until: float = 0.0
    lane: int = 0
    """The lane whose turn it is. An empty one passes its turn on."""
    recent: deque[str | None] = field(default_factory=lambda: deque(maxlen=_RECENT))


class ReviewQueue:
    """The reviewers' leases and skips, in memory. Call its methods only in a turn with the task."""

    def __init__(self, clock: Callable[[], float] = time.monotonic, surveys: bool = True) -> None:
        """`surveys` is as for a `Ranking`."""
        self.lists: dict[ListName, Ranking] = {
            name: Ranking(name, surveys) for name in ("waiting", "doubted")
        }
        self._clock = clock
        self._sessions: dict[str, _Session] = {}
        self._skipped: dict[str, dict[str, None]] = {}
        """The ids that each reviewer has skipped."""
        self._answered: dict[str, int] = {}
        """The entry's number for each id whose label may not have reached the store yet."""
        self._withdrawn: dict[str, tuple[str, float, float]] = {}
        """Likewise for each id's latest undo: whose labels, since when and until when."""

    def next(self, task: Task, session: str, reviewer: str, name: ListName) -> Entry | None:
        """The document that the session holds, or else the best one that is free."""
        own, ranking, taken = (
            self._session(session),
            self.lists[name],
            self._held_by_others(session),
        )
        held = self.entry(task, own.held) if own.held and own.held not in taken else None
        if held and ranking.fits(held):
            self.hold(session, held.id)
            return held
        skipped = self._skipped.get(reviewer, {})
        recent = Counter(filter(None, own.recent))

        def cost(each: Candidate) -> Cost:
            if each.id in taken or each.id in skipped:
                return NOT_FREE
            if self._answered.get(each.id) == each.sequence:
                return NOT_FREE
            repeats = recent[each.likeliest or ""]
            return (each.lane - own.lane) % len(Lane), each.rank + _COST_OF_A_REPEAT * repeats

        own.held = None
        if (best := ranking.take(task, cost)) is None:
            return None
        own.lane = best.lane + 1
        own.recent.append(best.likeliest)
        self.hold(session, best.id)
        return live_entry(task, best.id)

    def entry(self, task: Task, id: str) -> Entry | None:
        """The id's live entry, without the labels that an undo on its way is going to remove."""
        if (entry := live_entry(task, id)) is None or id not in self._withdrawn:
            return entry
        by, since, until = self._withdrawn[id]
        kept = (each for each in entry.history if each.by != by or not since <= each.time < until)
        return replace(entry, history=tuple(kept))

    def hold(self, session: str, id: str) -> bool:
        """Lease a document to the session in place of any other, unless another session has it."""
        if id in self._held_by_others(session):
            return False
        own = self._session(session)
        own.held, own.until = id, self._clock() + LEASE_SECONDS
        self._answered.pop(id, None)
        return True

    def release(self, session: str) -> None:
        self._session(session).held = None

    def skip(self, session: str, reviewer: str, id: str) -> None:
        """Leave it to the other reviewers."""
        self.release(session)
        _remember(self._skipped, reviewer, self._skipped.get(reviewer, {}), _MOST_SESSIONS)
        _remember(self._skipped[reviewer], id, None, _MOST_SKIPPED)

    def skipped(self, task: Task, reviewer: str, name: ListName) -> int:
        """How many of the documents that the reviewer skipped are still in the list."""
        entries = StoreScan(task).with_ids([*self._skipped.get(reviewer, ())])
        return sum(map(self.lists[name].fits, entries))

    def restore_skipped(self, reviewer: str) -> None:
        self._skipped.pop(reviewer, None)

    def answered(self, session: str, entry: Entry) -> None:
        """A label for this entry is on its way, so it is not to be served again."""
        self.release(session)
        _remember(self._answered, entry.id, entry.sequence, _MOST_ANSWERED)
        for skipped in self._skipped.values():
            skipped.pop(entry.id, None)

    def is_answered(self, entry: Entry) -> bool:
        return self._answered.get(entry.id) == entry.sequence

    def withdrawn(self, ids: Iterable[str], reviewer: str, since: float, until: float) -> None:
        """An undo of the reviewer's labels between these times is on its way."""
        for id in ids:
            _remember(self._withdrawn, id, (reviewer, since, until), _MOST_ANSWERED)
            self._answered.pop(id, None)

    def _session(self, session: str) -> _Session:
        found = self._sessions.get(session) or _Session()
        _remember(self._sessions, session, found, _MOST_SESSIONS)
        return found

    def _held_by_others(self, session: str) -> set[str | None]:
        now, sessions = self._clock(), self._sessions.items()
        return {each.held for key, each in sessions if key != session and each.until > now}


def _remember(recent: dict[str, Any], key: str, value: object, most: int) -> None:
    """Make this the newest item, and drop the oldest if there are too many."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]
