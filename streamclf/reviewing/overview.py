"""Counts the kept documents: what waits, who has labelled, and each class's examples."""

import time
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from streamclf.examples.entries import Entry
from streamclf.reviewing.documents import labeller, review_reason, stored_answer
from streamclf.reviewing.scan import StoreScan

_HOUR, _DAY = 3600, 24 * 3600
_AGES = _HOUR, _DAY, 3 * _DAY


class Counts(Struct):
    """The counts of a part of the store. Those of several parts add up, place by place."""

    waiting: dict[str, list[int]]
    """By reason, `unmarked` or `unanswered`: under an hour old, a day, three days, and older."""
    labellers: dict[str, list[int]]
    """The documents labelled, those in the last day, and those that another then changed."""
    classes: dict[str, list[int]]
    """The examples, and the documents that wait for review with that answer."""


class Overview:
    """Counts the store's documents, a step at a time."""

    def __init__(self, scan: StoreScan) -> None:
        self._scan, self._now = scan, time.time()
        self.counts = Counts(_rows(len(_AGES) + 1), _rows(3), _rows(2))

    def steps(self, before: int) -> Iterator[int]:
        """Add to the counts. After each short step, yield the number before which to go on."""
        for entries, rest in self._scan.without_texts(before):
            for entry in entries:
                if entry.history:
                    self._count_example(entry)
                else:
                    self._count_waiting(entry)
            yield rest

    def _count_example(self, entry: Entry) -> None:
        present = entry.history[-1].labels
        for name in present:
            self.counts.classes[name][0] += 1
        for by, last in {labeller(each): each for each in entry.history}.items():
            row = self.counts.labellers[by]
            row[0] += 1
            row[1] += last.time >= self._now - _DAY
            row[2] += last.labels != present

    def _count_waiting(self, entry: Entry) -> None:
        served, reason = stored_answer(entry), review_reason(entry)
        age = self._now - self._scan.clock_offset - entry.arrival
        group = reason or ("unmarked" if served else "unanswered")
        self.counts.waiting[group][bisect(_AGES, age)] += 1
        if served and reason:
            for name in served.chosen or ():
                self.counts.classes[self._scan.renamed.get(name, name)][1] += 1


def _rows(width: int) -> dict[str, list[int]]:
    return defaultdict(lambda: [0] * width)
