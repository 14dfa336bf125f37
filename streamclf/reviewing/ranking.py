"""Ranks stored documents by how much a label is worth: coverage at first, and then margins.

To a young model, a waiting document is worth most when it stands for many others. Later it is worth
most when its two likeliest classes are closest, unless it is an outlier. A past label is worth a
second look when the model prefers another. The store is scored a part at a time, round and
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
from streamclf.reviewing.coverage import Coverage, weight_of_coverage
from streamclf.reviewing.documents import live_entry, reason_to_ask, successors
from streamclf.reviewing.scan import StoreScan, mentions, newest_waiting
from streamclf.task.task import Task

ListName = Literal["waiting", "doubted"]

_DUE_AT_FIRST, _FEWEST_DUE, _MOST_DUE = 3000, 128, 768
_SERVED_A_ROUND = 100
_SHORTLIST = 16
_COST_IF_UNMARKED = 1.0
"""Added to the margin of a document that was answered without review."""
_CLOSE, _COST_IF_ALIEN = 0.4, 0.8
"""An outlier's flat scores look like a close call, so novelty raises a margin up to this."""

Cost = tuple[float, float]
NOT_FREE: Cost = math.inf, math.inf


class Lane(IntEnum):
    """The kinds of waiting document, which take turns in the queue."""

    EVIDENCE = 0
    """Answers that are checked for the review threshold. The newest come first: a choice by
    margins would be no fair sample."""
    RETIRED = 1
    """Documents whose class is gone, from which the classes in its place must be learned,
    and those that a rule sent, which would otherwise wait behind every doubtful answer."""
    OTHERS = 2


_LANES: dict[ReviewReason | None, Lane] = {
    "audit": Lane.EVIDENCE,
    "check": Lane.EVIDENCE,
    "retired": Lane.RETIRED,
    "rule": Lane.RETIRED,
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

    def __init__(self, name: ListName, surveys: bool = True) -> None:
        """Unless the ranking `surveys`, its caller makes the coverage, which is slow."""
        self._examples, self._surveys = name == "doubted", surveys
        self._coverage: Coverage | None = None
        self._candidates: dict[str, Candidate] = {}
        self._dropped: set[str] = set()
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

    def needs_survey(self, task: Task) -> bool:
        """Whether the order rests on a coverage, and that is missing or out of date."""
        is_current = self._coverage and self._coverage.is_current(task)
        return bool(weight_of_coverage(task)) and not (self._examples or is_current)

    def follow(self, coverage: Coverage) -> None:
        """Rank by a new coverage. The candidates are scored afresh, for their margins."""
        self._coverage, self._candidates, self._scanned = coverage, {}, 0

    def scan(self, task: Task, count: int) -> None:
        """Score the next entries of the store, and after its last go on with its first."""
        if self._surveys and self.needs_survey(task):
            self.follow(Coverage(StoreScan(task)))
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
            self._prune(self._covering(task))

    def take(self, task: Task, cost_of: Callable[[Candidate], Cost]) -> Candidate | None:
        """The free candidate of least cost, by fresh scores."""
        self._notice_newest(task)
        covering = self._covering(task)

        def cost(each: Candidate) -> Cost:
            return cost_of(covering(each))

        while shortlist := self._cheapest(cost):
            for each in shortlist:
                del self._candidates[each.id]
            entries = filter(None, (live_entry(task, each.id) for each in shortlist))
            best = min(self._score(task, list(entries)), key=cost, default=None)
            if best and cost(best) < NOT_FREE:
                self._scanned = 0
                if self._coverage:
                    self._coverage.cover(best.id)
                return best
        return None

    def drop(self, id: str) -> None:
        """Leave a document out from now on."""
        self._dropped.add(id)
        self._candidates.pop(id, None)

    def fits(self, entry: Entry) -> bool:
        """Whether it belongs in this list. A label that was confirmed or corrected does not."""
        if self._examples:
            return entry.kind == LABELLED and len(entry.history) == 1 and not entry.displaced
        return entry.kind == WAITING and entry.id not in self._dropped

    def _covering(self, task: Task) -> Callable[[Candidate], Candidate]:
        """A function that lowers a marked document's rank by the traffic that it would cover."""
        if not (weight := weight_of_coverage(task)):
            self._coverage = None
        gains = self._coverage.gains(task) if self._coverage else {}

        def covering(each: Candidate) -> Candidate:
            if not gains or each.lane is not Lane.OTHERS or each.rank > _COST_IF_UNMARKED:
                return each
            rank = each.rank - weight * gains.get(each.id, 0)
            return Candidate(each.id, each.sequence, each.lane, rank, each.likeliest)

        return covering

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
        documents = [each.to_document() for each in entries]
        multi_label, found = task.model.settings.multi_label, []
        scores = task.model.probabilities(documents)
        margins = [_margin(chances, multi_label) for chances in scores]
        if self._coverage:
            self._coverage.note_margins(zip((each.id for each in entries), margins, strict=True))
        if not self._examples:
            margins = _without_outliers(task, documents, margins)
        for entry, chances, margin in zip(entries, scores, margins, strict=True):
            likeliest = max(chances, key=chances.__getitem__, default=None)
            if entry.labels is None:
                found.append(_waiting(task, entry, chances, margin, likeliest))
                continue
            margin = _margin_of_labels(entry.labels, chances, multi_label)
            # Nobody has seen a teacher's label, so it is listed even if the model agrees.
            if margin < 0 or entry.history[-1].by == TEACHER:
                found.append(Candidate(entry.id, entry.sequence, Lane.OTHERS, margin, likeliest))
            else:
                self._candidates.pop(entry.id, None)
        self._candidates.update((each.id, each) for each in found)
        return found

    def _prune(self, covering: Callable[[Candidate], Candidate]) -> None:
        ranked = sorted(self._candidates.values(), key=lambda each: covering(each).rank)
        self._candidates = {
            each.id: each
            for lane in Lane
            for each in islice((c for c in ranked if c.lane is lane), _MOST_CANDIDATES[lane])
        }


def _without_outliers(task: Task, documents: list[Document], margins: list[float]) -> list[float]:
    """The margins, with each close one widened as far as its novelty is over a half."""
    widened = np.array(margins, np.float64)
    if len(close := np.flatnonzero(widened < _CLOSE)):
        novelty = task.scorer.answers([documents[row] for row in close]).novelty
        widened[close] += (_COST_IF_ALIEN - widened[close]) * (2 * novelty - 1).clip(0)
    return list(widened.tolist())


def _waiting(
    task: Task, entry: Entry, chances: dict[str, float], margin: float, likeliest: str | None
) -> Candidate:
    reason = reason_to_ask(task, entry)
    if (lane := _LANES.get(reason, Lane.OTHERS)) is Lane.EVIDENCE:
        return Candidate(entry.id, entry.sequence, lane, -entry.expiry_order, None)
    parts = {name: chances[name] for name in successors(task, entry) if name in chances}
    if total := sum(parts.values()):  # What is open is which of them it belongs to.
        margin = _margin({name: chance / total for name, chance in parts.items()}, False)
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
