"""Precision, recall and confusions by class, for single-label and multi-label data."""

import heapq
from collections import Counter
from collections.abc import Iterable
from itertools import product

from msgspec import Struct

from streamclf.evaluation.figures import Breakdown, ClassFigures, Confusion, ratio
from streamclf.records import Labels

Pair = tuple[Labels, Labels | None]
"""The truth, and the answer that was served."""

MAX_CLASSES = 30_000
MAX_CONFUSIONS = 20_000
CONFUSIONS_SHOWN = 20
MAX_PAIRED = 10
"""Of one document's missed and spurious classes, so many are paired up as confusions."""


class ClassCounts(Struct):
    support: int = 0
    predicted: int = 0
    hits: int = 0

    def figures(self, name: str) -> ClassFigures:
        return ClassFigures(
            name,
            self.support,
            self.predicted,
            precision=ratio(self.hits, self.predicted),
            recall=ratio(self.hits, self.support),
            f1=2 * self.hits / (self.support + self.predicted),
        )


class ClassCounter(Struct):
    """Counts by class and by confused pair. A full table ignores new keys."""

    scored: int = 0
    classes: dict[str, ClassCounts] = {}
    confusions: dict[tuple[str | None, str | None], int] = {}

    def add(self, pairs: Iterable[Pair]) -> None:
        for (truth, served), count in Counter(pairs).items():
            self.scored += count
            served = served or ()
            for name in truth:
                counts = self._counts(name)
                counts.support += count
                counts.hits += count * (name in served)
            for name in served:
                self._counts(name).predicted += count
            if truth != served:
                self._confuse(truth, served, count)

    def breakdown(self) -> Breakdown:
        classes = [counts.figures(name) for name, counts in self.classes.items()]
        classes.sort(key=lambda each: (-each.support, each.name))
        hits = sum(counts.hits for counts in self.classes.values())
        commonest = heapq.nlargest(CONFUSIONS_SHOWN, self.confusions, self.confusions.__getitem__)
        return Breakdown(
            self.scored,
            micro_f1=ratio(2 * hits, sum(each.support + each.predicted for each in classes)),
            macro_f1=ratio(sum(each.f1 for each in classes), len(classes)),
            classes=classes,
            confusions=[Confusion(*pair, self.confusions[pair]) for pair in commonest],
        )

    def _counts(self, name: str) -> ClassCounts:
        counts = self.classes.get(name)
        if counts is None:
            counts = ClassCounts()
            if len(self.classes) < MAX_CLASSES:
                self.classes[name] = counts
        return counts

    def _confuse(self, truth: Labels, served: Labels, count: int) -> None:
        missed: list[str | None] = [name for name in truth if name not in served]
        spurious: list[str | None] = [name for name in served if name not in truth]
        for pair in product(missed[:MAX_PAIRED] or [None], spurious[:MAX_PAIRED] or [None]):
            if pair in self.confusions or len(self.confusions) < MAX_CONFUSIONS:
                self.confusions[pair] = self.confusions.get(pair, 0) + count
