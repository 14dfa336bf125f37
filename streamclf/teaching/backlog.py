"""Chooses the documents that the teacher is asked about."""

from collections.abc import Callable
from typing import Protocol, get_args

from streamclf.examples.entries import WAITING, Entry
from streamclf.records import ReviewReason
from streamclf.reviewing.documents import live_entry, review_reason
from streamclf.reviewing.ranking import NOT_FREE, Candidate, Cost, Ranking
from streamclf.reviewing.scan import Condition, entries_between, mentions
from streamclf.task.task import Task

_ALWAYS: tuple[ReviewReason, ...] = ("unsure", "novel")
_UNATTENDED = tuple(reason for reason in get_args(ReviewReason) if reason != "rule")
_ENTRIES_A_STEP, _READ_AHEAD = 128, 4096

IsOpen = Callable[[Entry], bool]
"""Whether the teacher has yet to deal with a document."""


class Backlog(Protocol):
    """Call its methods only in a turn with the task."""

    includes_undone: bool
    """Whether a label that was undone may be asked for again, once the classes have changed."""

    def take(self, task: Task, count: int, is_open: IsOpen) -> list[Entry]:
        """The next waiting documents, after a short search. None is given twice."""

    def is_searching(self, task: Task) -> bool:
        """Whether another `take` may find more, even if nothing new arrives."""


class Marked:
    """A service's documents that are marked for review, the newest first.

    So what a spent budget or an outage leaves behind does not hold up today's documents.
    """

    includes_undone = False

    def __init__(self) -> None:
        self._unread: list[tuple[int, int]] = []
        """Ranges of the entries' numbers, the oldest first."""
        self._found: list[Entry] = []
        """The ids and versions of marked documents, the newest first."""
        self._end, self._reasons = 0, _ALWAYS

    def take(self, task: Task, count: int, is_open: IsOpen) -> list[Entry]:
        attended = task.ledger.labellers.attendance.are_people_labelling(task.ledger.clock.now)
        reasons = _ALWAYS if attended else _UNATTENDED
        if len(reasons) > len(self._reasons):  # What was left for people is the teacher's now.
            self._unread, self._found, self._end = [], [], 0
        self._reasons = reasons
        # A learner must read ahead, to judge documents before the labels change its model.
        if len(self._found) < _READ_AHEAD:
            found = filter(is_open, self._read(task))
            self._found += (Entry(each.id, "", document=each.document) for each in found)
            self._found.sort(key=lambda each: each.document or 0, reverse=True)
        taken, self._found = self._found[:count], self._found[count:]
        return taken

    def is_searching(self, task: Task) -> bool:
        return bool(self._found or self._unread) or self._end < task.ledger.cursors.end

    def _read(self, task: Task) -> list[Entry]:
        cursors = task.ledger.cursors
        if self._end < cursors.end:
            self._unread.append((max(self._end, cursors.first_waiting), cursors.end))
            self._end = cursors.end
        if not self._unread:
            return []
        first, stop = self._unread.pop()
        if first < (start := max(first, stop - _ENTRIES_A_STEP)):
            self._unread.append((first, start))
        marked = Condition("1") if task.rules.learn_only else mentions(self._reasons)
        waiting = Condition(f"NOT example AND {marked.sql}", marked.arguments)
        entries = entries_between(task, start, stop, waiting, _ENTRIES_A_STEP)[0]
        if task.rules.learn_only:  # A learner has no served answers, so it answers for itself.
            entries = task.ledger.store.numbered([each.sequence for each in entries])
            documents = [each.to_document() for each in entries]
            reasons = (
                [each.review_reason for each in task.scorer.answer(documents)] if entries else []
            )
        else:
            reasons = list(map(review_reason, entries))
        return [each for each, why in zip(entries, reasons, strict=True) if why in self._reasons]


class MostUseful:
    """All of an archive's waiting documents, in the order of what a label is worth."""

    includes_undone = True

    def __init__(self) -> None:
        self._ranking = Ranking("waiting")
        self._taken: set[str] = set()
        self._is_searching = True

    def take(self, task: Task, count: int, is_open: IsOpen) -> list[Entry]:
        def cost(each: Candidate) -> Cost:
            return NOT_FREE if each.id in self._taken else (-each.lane, each.rank)

        found: list[Entry] = []
        self._ranking.scan(task, self._ranking.due(task))
        while len(found) < count and (best := self._ranking.take(task, cost)):
            self._taken.add(best.id)
            if (entry := live_entry(task, best.id)) and entry.kind == WAITING and is_open(entry):
                found.append(entry)
        self._is_searching = len(found) == count or self._ranking.is_searching(task)
        return found

    def is_searching(self, task: Task) -> bool:
        return self._is_searching
