"""The labels of the latest examples, and statistics that compare predictions with them."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import repeat
from operator import is_not, ne
from typing import NamedTuple

import numpy as np

from streamclf.kernels.jit import Doubles, Flags
from streamclf.records import Labels
from streamclf.text.block import Block

History = list[Labels | None]
"""An answer to each of the latest examples, the newest last. Some records reach further back."""


_UNSURE = 0.15
_FIRST = 24
"""The examples that a model meets before a change has shaken its confidence."""


class Agreement(NamedTuple):
    """How far answers agree with labels."""

    chance: float
    """The share on which answers and labels would agree if they were independent."""
    kappa: float
    """Cohen's kappa: 0 at chance, and 1 if every answer is right."""
    deviations: float
    """The same excess over chance, in standard deviations."""


class RecentLabels:
    """The labels that candidates are scored against."""

    def __init__(self, labels: History, fingerprints: list[int], confidences: list[float]) -> None:
        self.labels = labels
        """Each example's labels, or None for no fair test, such as a correction."""
        self.fingerprints = fingerprints
        self.confidences = confidences
        """The leader's confidence in each example, before learning the example."""

    def add(self, block: Block, fair: Flags, confidences: Doubles) -> None:
        """Record a block's examples. A correction mends the label of the earlier example."""
        numbers = fair.tolist(), block.fingerprints.tolist(), confidences.tolist()
        for labels, wrong, is_fair, fingerprint, confidence in zip(
            block.labels, block.retracted, *numbers, strict=True
        ):
            if labels is None:
                continue
            if wrong is not None:
                self._mend(fingerprint, wrong, labels)
            self.labels.append(labels if is_fair else None)
            self.fingerprints.append(fingerprint)
            self.confidences.append(confidence)

    def _mend(self, fingerprint: int, wrong: Labels, right: Labels) -> None:
        for at in reversed(range(len(self.labels))):
            if (self.fingerprints[at], self.labels[at]) == (fingerprint, wrong):
                self.labels[at] = right
                return

    def keep_latest(self, count: int) -> None:
        del self.labels[:-count], self.fingerprints[:-count], self.confidences[:-count]

    def tests(self, count: int) -> Flags:
        """Which of the latest examples are tests."""
        return _flags(map(is_not, self.labels[-count:], repeat(None)))

    def holding(self, tests: int) -> int:
        """Return how many latest examples hold `tests` tests, or all examples if too few do."""
        places = self.tests(len(self.labels)).nonzero()[0]
        return len(self.labels) - int(places[-tests] if tests <= len(places) else 0)

    def error(self, answers: History, count: int) -> float:
        mistakes = self.mistakes(answers, count)
        return float(mistakes.sum() / max(1, self.tests(len(mistakes)).sum()))

    def agreement(self, answers: History, count: int, fitted: bool) -> Agreement:
        """Compare answers with labels, less `fitted` names that would be right once on noise."""
        pairs = [pair for pair in self.beside(answers, count) if pair[1] is not None]
        given, true = Counter(answer for answer, _ in pairs), Counter(truth for _, truth in pairs)
        right, tests = [answer for answer, truth in pairs if answer == truth], max(1, len(pairs))
        chance = sum(given[labels] * true[labels] for labels in true) / tests**2
        beyond = len(right) - (max(0, len(set(right)) - 1) if fitted else 0) - chance * tests
        room = max(1.0, (1 - chance) * tests)
        return Agreement(chance, beyond / room, beyond / math.sqrt(max(1.0, chance * room)))

    def are_hard_cases(self, count: int) -> bool:
        """Whether the latest examples look picked for being mistakes, as complaints are.

        A change of labels leaves the model as confident as before, at first. The model's own
        mistakes are less confident, by an amount that follows from its confidences being
        calibrated.
        """
        doubts = 1 - np.array(self.confidences)
        before, since = doubts[:-count], doubts[-count:][:_FIRST]
        if not before.any():
            return False
        of_mistakes = (before**2).sum() / before.sum()
        return bool(np.median(since) > max(_UNSURE, (before.mean() + of_mistakes) / 2))

    def beside(self, answers: History, count: int) -> list[tuple[Labels | None, Labels | None]]:
        """Up to `count` of the latest answers, each with its truth."""
        count = min(count, len(answers))
        return list(zip(answers[-count:], self.labels[-count:], strict=True))

    def mistakes(self, answers: History, count: int) -> Flags:
        count = min(count, len(answers))
        return _flags(map(ne, answers[-count:], self.labels[-count:])) & self.tests(count)

    def results(self, answers: History, count: int) -> tuple[Flags, Doubles]:
        """For each of the latest tests: whether it failed, and the leader's confidence."""
        mistakes = self.mistakes(answers, count)
        tests = self.tests(len(mistakes))
        return mistakes[tests], np.array(self.confidences[-len(mistakes) :])[tests]

    def lead(self, ours: History, theirs: History, count: int) -> float:
        """Return McNemar's statistic, from the examples on which the two histories differ."""
        count = min(count, len(ours), len(theirs))
        we, they = self.mistakes(ours, count), self.mistakes(theirs, count)
        return float((they.sum() - we.sum()) / np.sqrt(max(1, (we != they).sum())))


def _flags(values: Iterable[bool]) -> Flags:
    return np.frombuffer(bytes(values), np.bool_)
