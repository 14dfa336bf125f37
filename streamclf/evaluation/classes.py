"""Precision, recall and confusions by class, for single-label and multi-label data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product

from msgspec import Struct

from streamclf.evaluation.figures import Breakdown, ClassFigures, Confusion, ratio
from streamclf.records import Labels

Pair = tuple[Labels, Labels | None]
"""The truth, and the answer that was served."""

MAX_CLASSES = 30_000
MAX_CONFUSIONS = 20_000
CONFUSIONS_SHOWN = 20
CONFUSIONS_A_CLASS = 6
MAX_PAIRED = 10
"""Of one document's missed and spurious classes, so many are paired up as confusions."""


class ClassCounts(Struct):
    support: int = 0
    predicted: int = 0
    hits: int = 0

    def weighted(self, part: "ClassCounts | None", weight: float) -> tuple[float, float, float]:
        """The three counts, with a part of them counting `weight` times."""
        part, extra = part or ClassCounts(), weight - 1
        return (
            self.support + extra * part.support,
            self.predicted + extra * part.predicted,
            self.hits + extra * part.hits,
        )


class ClassCounter(Struct):
    """Counts by class and by confused pair. A full table ignores new keys."""

    scored: int = 0
    classes: dict[str, ClassCounts] = {}
    confusions: dict[tuple[str | None, str | None], int] = {}

    def add(self, pairs: Mapping[Pair, int]) -> None:
        """Take in how often each pair came."""
        for (truth, served), count in pairs.items():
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

    def breakdown(self, part: "ClassCounter | None" = None, weight: float = 1.0) -> Breakdown:
        """The labels in `part`, which are among these too, count `weight` times in the ratios."""
        of_part = part.classes if part else {}
        classes, all_hits, decisions = [], 0.0, 0.0
        for name, counts in self.classes.items():
            support, predicted, hits = counts.weighted(of_part.get(name), weight)
            shares = ratio(hits, predicted), ratio(hits, support), 2 * hits / (support + predicted)
            classes.append(ClassFigures(name, counts.support, counts.predicted, *shares))
            all_hits, decisions = all_hits + hits, decisions + support + predicted
        classes.sort(key=lambda each: (-each.support, each.name))
        return Breakdown(
            self.scored,
            micro_f1=ratio(2 * all_hits, decisions),
            macro_f1=ratio(sum(each.f1 for each in classes), len(classes)),
            classes=classes,
            confusions=self._commonest_confusions(),
        )

    def _commonest_confusions(self) -> list[Confusion]:
        missed: Counter[str | None] = Counter()
        spurious: Counter[str | None] = Counter()
        found: list[Confusion] = []
        for (truth, served), count in Counter(self.confusions).most_common():
            missed[truth] += 1
            spurious[served] += 1
            rank = min(missed[truth], spurious[served])
            if rank <= CONFUSIONS_A_CLASS or len(found) < CONFUSIONS_SHOWN:
                found.append(Confusion(truth, served, count))
        return found

    def _counts(self, name: str) -> ClassCounts:
        counts = self.classes.get(name)
        if counts is None:
            counts = ClassCounts()
            if len(self.classes) < MAX_CLASSES:
                self.classes[name] = counts
        return counts

    def _confuse(self, truth: Labels, served: Labels, count: int) -> None:
        for pair in confused_pairs(truth, served):
            if pair in self.confusions or len(self.confusions) < MAX_CONFUSIONS:
                self.confusions[pair] = self.confusions.get(pair, 0) + count


def confused_pairs(truth: Labels, served: Labels) -> Iterable[tuple[str | None, str | None]]:
    """Each missed class with each spurious one. None stands in where there is none of either."""
    if len(truth) == len(served) == 1:
        return () if truth == served else [(truth[0], served[0])]
    missed: list[str | None] = [name for name in truth if name not in served]
    spurious: list[str | None] = [name for name in served if name not in truth]
    if not missed and not spurious:
        return ()
    return product(missed[:MAX_PAIRED] or [None], spurious[:MAX_PAIRED] or [None])
