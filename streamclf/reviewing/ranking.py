"""Ranks stored documents by how much a person's label is worth: margin sampling.

A waiting document is worth most when its two likeliest classes are closest. A past label is worth
a second look when the model prefers another. The store is scored a part at a time, round and
round, so a ranking follows the model at a bounded cost for each document that is served.

Two kinds of waiting document have a lane of their own, so that the others cannot crowd them out.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from streamclf.examples.entries import EARLY, LABELLED, WAITING, Entry
from streamclf.examples.labellers import TEACHER
from streamclf.records import Document, Labels, ReviewReason
from streamclf.reviewing.documents import live_entry, reason_to_ask, successors
from streamclf.reviewing.scan import mentions, newest_waiting
from streamclf.task.task import Task

ListName = Literal["waiting", "doubted"]

_DUE_AT_FIRST, _FEWEST_DUE, _MOST_DUE = 3000, 128, 768
_SERVED_A_ROUND = 100
_SHORTLIST = 16
_COST_IF_UNMARKED = 1.0
"""Added to the margin of a document that was answered without review."""

Cost = tuple[float, float]
NOT_FREE: Cost = math.inf, math.inf


class Lane(IntEnum):
    """The kinds of waiting document, which take turns in the queue."""

    EVIDENCE = 0
    """Answers that are checked for the review threshold. The newest come first: a choice by
    margins would be no fair sample."""
    RETIRED = 1
    """Documents whose class is gone, from which the classes in its place must be learned."""
    OTHERS = 2


_LANES: dict[ReviewReason | None, Lane] = {
    "audit": Lane.EVIDENCE,
    "check": Lane.EVIDENCE,
    "retired": Lane.RETIRED,
}
_MOST_CANDIDATES = {Lane.EVIDENCE: 256, Lane.RETIRED: 512, Lane.OTHERS: 2048}


class Candidate(NamedTuple):
    """A ranked document."""

    id: str
    sequence: int
    """The entry's sequence number, which changes when the document is labelled or replaced."""
    lane: Lane
    rank: float
    """Lower comes first in its lane. Outside the evidence, it rests on the margin."""
    likeliest: str | None


class Ranking:
    """The most useful waiting documents, or else the most doubted labels, found so far."""

    def __init__(self, name: ListName) -> None:
        self._examples = name == "doubted"
        self._candidates: dict[str, Candidate] = {}
        self._turn = 0
        self._scanned = 0
        """Entries scored since a candidate was last taken."""

    def size(self, task: Task) -> int:
        """How many entries there are to look through."""
        counts = task.ledger.cursors.counts
        return counts[LABELLED] if self._examples else counts[WAITING] + counts[EARLY]

    def is_searching(self, task: Task) -> bool:
        """Whether some have not been scored since a candidate was last taken."""
        return self._scanned < self.size(task)

    def due(self, task: Task) -> int:
        """How many entries to `scan` before the next `take`, if there is time."""
        size = self.size(task)
        if not self._candidates and self.is_searching(task):
            return min(size, _DUE_AT_FIRST)
        return min(size, _MOST_DUE, max(_FEWEST_DUE, size // _SERVED_A_ROUND))

    def scan(self, task: Task, count: int) -> None:
        """Score the next entries of the store, and after its last go on with its first."""
        cursors, store = task.ledger.cursors, task.ledger.store
        first = cursors.first_example if self._examples else cursors.first_waiting
        rows = list(islice(store.queue(self._examples, max(self._turn, first)), count))
        rows += islice(store.queue(self._examples, first), count - len(rows))
        self._turn = rows[-1].expiry_order + 1 if rows else 0
        sizes = sorted({(row.sequence, row.size) for row in rows if row.document is not None})
        for entries in store.in_parts(np.array(sizes, np.int64)):
            self._score(task, entries)
        self._scanned += len(set(rows))
        if len(self._candidates) > 1.5 * sum(_MOST_CANDIDATES.values()):
            self._prune()

    def take(self, task: Task, cost: Callable[[Candidate], Cost]) -> Candidate | None:
        """The free candidate of least cost, by fresh scores."""
        self._notice_newest(task)
        while shortlist := self._cheapest(cost):
            for each in shortlist:
                del self._candidates[each.id]
            entries = filter(None, (live_entry(task, each.id) for each in shortlist))
            best = min(self._score(task, list(entries)), key=cost, default=None)
            if best and cost(best) < NOT_FREE:
                self._scanned = 0
                return best
        return None

    def fits(self, entry: Entry) -> bool:
        """Whether it belongs in this list. A label that was confirmed or corrected does not."""
        if self._examples:
            return entry.kind == LABELLED and len(entry.history) == 1 and not entry.displaced
        return entry.kind == WAITING

    def _notice_newest(self, task: Task) -> None:
        """A round of a large store takes long, and the first two lanes must not wait for it."""
        for lane in () if self._examples else (Lane.EVIDENCE, Lane.RETIRED):
            reasons = [reason for reason, its in _LANES.items() if reason and its is lane]
            newest = newest_waiting(task, mentions(reasons), _SHORTLIST)
            self._score(task, [each for each in newest if each.id not in self._candidates])

    def _cheapest(self, cost: Callable[[Candidate], Cost]) -> list[Candidate]:
        found = heapq.nsmallest(_SHORTLIST, self._candidates.values(), cost)
        return [each for each in found if cost(each) < NOT_FREE]

    def _score(self, task: Task, entries: Sequence[Entry]) -> list[Candidate]:
        if not (entries := list(filter(self.fits, entries))):
            return []
        documents = [Document(each.id, each.text or "", None, each.fields) for each in entries]
        multi_label, found = task.model.settings.multi_label, []
        for entry, chances in zip(entries, task.model.probabilities(documents), strict=True):
            likeliest = max(chances, key=chances.__getitem__, default=None)
            if entry.labels is None:
                found.append(_waiting(task, entry, chances, likeliest))
                continue
            margin = _margin_of_labels(entry.labels, chances, multi_label)
            # Nobody has seen a teacher's label, so it is listed even if the model agrees.
            if margin < 0 or entry.history[-1].by == TEACHER:
                found.append(Candidate(entry.id, entry.sequence, Lane.OTHERS, margin, likeliest))
            else:
                self._candidates.pop(entry.id, None)
        self._candidates.update((each.id, each) for each in found)
        return found

    def _prune(self) -> None:
        ranked = sorted(self._candidates.values(), key=lambda each: each.rank)
        self._candidates = {
            each.id: each
            for lane in Lane
            for each in islice((c for c in ranked if c.lane is lane), _MOST_CANDIDATES[lane])
        }


def _waiting(
    task: Task, entry: Entry, chances: dict[str, float], likeliest: str | None
) -> Candidate:
    reason = reason_to_ask(task, entry)
    if (lane := _LANES.get(reason, Lane.OTHERS)) is Lane.EVIDENCE:
        return Candidate(entry.id, entry.sequence, lane, -entry.expiry_order, None)
    parts = {name: chances[name] for name in successors(task, entry) if name in chances}
    if total := sum(parts.values()):  # What is open is which of them it belongs to.
        margin = _margin({name: chance / total for name, chance in parts.items()}, False)
    else:
        margin = _margin(chances, task.model.settings.multi_label)
    unmarked = reason is None and entry.served is not None
    return Candidate(
        entry.id, entry.sequence, lane, margin + _COST_IF_UNMARKED * unmarked, likeliest
    )


def _margin(chances: dict[str, float], multi_label: bool) -> float:
    """How far the answer is from becoming another, from 0 to 1."""
    if multi_label:
        return min((abs(2 * chance - 1) for chance in chances.values()), default=0)
    first, second, *_ = *heapq.nlargest(2, chances.values()), 0, 0
    return first - second


def _margin_of_labels(labels: Labels, chances: dict[str, float], multi_label: bool) -> float:
    """By how much the model prefers these labels to any others, from -1 to 1."""
    if multi_label:
        signed = ((2 * p - 1) * (1 if name in labels else -1) for name, p in chances.items())
        return min(signed, default=0)
    other = max((chance for name, chance in chances.items() if name != labels[0]), default=0)
    return chances.get(labels[0], 0) - other
