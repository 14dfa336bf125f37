"""Ranks stored documents by how much a person's label is worth: margin sampling.

A waiting document is worth most when its two likeliest classes are closest. A past label is worth
a second look when the model prefers another. The store is scored a part at a time, round and
round, so a ranking follows the model at a bounded cost for each document that is served.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from streamclf.feedback.entries import EARLY, LABELLED, WAITING, Entry
from streamclf.records import Document, Labels
from streamclf.state import State

ListName = Literal["waiting", "doubted"]

_DUE_AT_FIRST, _FEWEST_DUE, _MOST_DUE = 3000, 128, 768
_SERVED_A_ROUND = 100
_MOST_CANDIDATES = 2048
_SHORTLIST = 16


class Candidate(NamedTuple):
    id: str
    number: int
    """That of its entry, which changes when it is labelled or replaced."""
    margin: float
    """Lower is more useful. For a past label it is negative: the model prefers another."""
    likeliest: str | None
    audited: bool


class Ranking:
    """The most useful waiting documents, or else the most doubted labels, found so far."""

    def __init__(self, name: ListName) -> None:
        self._examples = name == "doubted"
        self._candidates: dict[str, Candidate] = {}
        self._turn = 0
        self._scanned = 0
        """Entries scored since a candidate was last taken."""

    def size(self, state: State) -> int:
        """How many entries there are to look through."""
        counts = state.ledger.marks.counts
        return counts[LABELLED] if self._examples else counts[WAITING] + counts[EARLY]

    def is_searching(self, state: State) -> bool:
        """Whether some have not been scored since a candidate was last taken."""
        return self._scanned < self.size(state)

    def due(self, state: State) -> int:
        """How many entries to `scan` before the next `take`, if there is time."""
        size = self.size(state)
        if not self._candidates and self.is_searching(state):
            return min(size, _DUE_AT_FIRST)
        return min(size, _MOST_DUE, max(_FEWEST_DUE, size // _SERVED_A_ROUND))

    def scan(self, state: State, count: int) -> None:
        """Score the next entries of the store, and after its last go on with its first."""
        marks, store = state.ledger.marks, state.ledger.store
        first = marks.first_example if self._examples else marks.first_waiting
        rows = list(islice(store.queue(self._examples, max(self._turn, first)), count))
        rows += islice(store.queue(self._examples, first), count - len(rows))
        self._turn = rows[-1].turn + 1 if rows else 0
        sizes = sorted({(row.number, row.size) for row in rows if row.document is not None})
        for entries in store.in_parts(np.array(sizes, np.int64)):
            self._score(state, entries)
        self._scanned += len(set(rows))
        if len(self._candidates) > 2 * _MOST_CANDIDATES:
            self._prune()

    def take(self, state: State, cost: Callable[[Candidate], float]) -> Candidate | None:
        """The candidate of least cost, by fresh scores. One of infinite cost is never taken."""
        while shortlist := self._cheapest(cost):
            for each in shortlist:
                del self._candidates[each.id]
            entries = filter(None, (live_entry(state, each.id) for each in shortlist))
            best = min(self._score(state, list(entries)), key=cost, default=None)
            if best and cost(best) < math.inf:
                self._scanned = 0
                return best
        return None

    def fits(self, entry: Entry) -> bool:
        """Whether it belongs in this list. A label that was confirmed or corrected does not."""
        if self._examples:
            return entry.kind == LABELLED and len(entry.history) == 1 and not entry.displaced
        return entry.kind == WAITING

    def _cheapest(self, cost: Callable[[Candidate], float]) -> list[Candidate]:
        found = heapq.nsmallest(_SHORTLIST, self._candidates.values(), cost)
        return [each for each in found if cost(each) < math.inf]

    def _score(self, state: State, entries: Sequence[Entry]) -> list[Candidate]:
        if not (entries := list(filter(self.fits, entries))):
            return []
        documents = [Document(each.id, each.text or "", None, each.fields) for each in entries]
        audited = state.gate.audited([each.id for each in entries]).tolist()
        multi_label, found = state.model.settings.multi_label, []
        for entry, chances, is_audited in zip(
            entries, state.model.probabilities(documents), audited, strict=True
        ):
            likeliest = max(chances, key=chances.__getitem__, default=None)
            if entry.labels is None:
                margin = _margin(chances, multi_label)
                found.append(Candidate(entry.id, entry.number, margin, likeliest, is_audited))
            elif (margin := _margin_of_labels(entry.labels, chances, multi_label)) < 0:
                found.append(Candidate(entry.id, entry.number, margin, likeliest, False))
            else:
                self._candidates.pop(entry.id, None)
        self._candidates.update((each.id, each) for each in found)
        return found

    def _prune(self) -> None:
        found = self._candidates.values()
        audited = islice((each for each in found if each.audited), _MOST_CANDIDATES // 4)
        useful = heapq.nsmallest(_MOST_CANDIDATES, found, lambda each: each.margin)
        self._candidates = {each.id: each for each in [*audited, *useful]}


def live_entry(state: State, id: str) -> Entry | None:
    """The id's entry, if it has a text and has not expired. The ledger's cache is left alone."""
    entry = state.ledger.store.newest(id)
    return entry if entry and entry.text is not None and state.ledger.is_alive(entry) else None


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
