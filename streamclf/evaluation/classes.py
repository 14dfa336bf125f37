"""Precision, recall and confusions by class, for single-label and multi-label data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product

from msgspec import Struct

from streamclf.evaluation.figures import Breakdown, ClassFigures, Confusion, ratio
from streamclf.records import Labels

Pair = tuple[Labels, Labels | None]
"""The truth, and the answer that was served."""

CLASS_WINDOWS = 5
"""The windows that recent figures by class cover, since a class has few labels in a window."""
MAX_CLASSES = 30_000
MAX_CONFUSIONS = 20_000
CONFUSIONS_SHOWN = 20
CONFUSIONS_A_CLASS = 6
MAX_PAIRED = 10
"""The most missed and spurious classes of a document that are paired up as confusions."""
_FEWEST_LABELS = 10


class ClassCounts(Struct):
    support: int = 0
    predicted: int = 0
    hits: int = 0
    answered: int = 0
    """All the answers that named the class, whether or not they got a label."""


class ClassCounter(Struct):
    """Counts by class and by confused pair. A full table ignores new keys."""

    scored: int = 0
    errors: int = 0
    answered: int = 0
    classes: dict[str, ClassCounts] = {}
    confusions: dict[tuple[str | None, str | None], int] = {}

    def add(self, pairs: Mapping[Pair, int]) -> None:
        """Add the counts of (truth, answer) pairs."""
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
                self.errors += count
                self._confuse(truth, served, count)

    def add_answers(self, answers: Mapping[Labels | None, int]) -> None:
        """Add the counts of served answers."""
        for served, count in answers.items():
            self.answered += count
            for name in served or ():
                self._counts(name).answered += count

    def breakdown(self, unlabelled_error: float | None = None) -> Breakdown:
        """Return the figures over all answers, given the estimated error of unlabelled answers.

        Unlabelled mistakes are taken to fall on the classes as the labelled mistakes do.
        """
        unseen_errors = (unlabelled_error or 0) * max(0, self.answered - self.scored)
        unseen_per_seen = unseen_errors / max(1, self.errors)
        missed_as = Counter(truth for truth, _ in self.confusions)
        given_to = Counter(served for _, served in self.confusions)
        classes, all_hits, decisions, summed_f1 = [], 0.0, 0.0, 0.0
        for name, counts in sorted(self.classes.items()) if self.scored else ():
            spurious, missed = counts.predicted - counts.hits, counts.support - counts.hits
            unlabelled = max(0, counts.answered - counts.predicted)
            hits = counts.hits + max(0, unlabelled - unseen_per_seen * spurious)
            predicted = counts.predicted + unlabelled
            support = hits + (1 + unseen_per_seen) * missed
            f1 = 2 * hits / (support + predicted)
            known = counts.support + spurious >= min(_FEWEST_LABELS, unlabelled)
            precision, recall = (
                ratio(hits, each) if known else None for each in (predicted, support)
            )
            shown = precision, recall, f1 if known else None
            confused = missed_as[name], given_to[name]
            classes.append(ClassFigures(name, counts.support, counts.predicted, *shown, *confused))
            all_hits, decisions = all_hits + hits, decisions + support + predicted
            summed_f1 += f1
        classes.sort(key=lambda each: (-each.support, each.name))
        return Breakdown(
            self.scored,
            micro_f1=ratio(2 * all_hits, decisions),
            macro_f1=ratio(summed_f1, len(classes)),
            classes=classes,
            confusions=self._commonest_confusions(),
            confusion_count=len(self.confusions),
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
    """Pair each missed class with each spurious class. None stands in for an empty side."""
    if len(truth) == len(served) == 1:
        return () if truth == served else [(truth[0], served[0])]
    missed: list[str | None] = [name for name in truth if name not in served]
    spurious: list[str | None] = [name for name in served if name not in truth]
    if not missed and not spurious:
        return ()
    return product(missed[:MAX_PAIRED] or [None], spurious[:MAX_PAIRED] or [None])
