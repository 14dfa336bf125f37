"""The ways in which real labels come: in runs, sorted, and in bursts of wrong ones.

A corpus is shuffled. Its last quarter is the test, and is never labelled. The first 70% of the
remainder is the base, and what follows is the rest. A pattern is what is taught after the base.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Self

from msgspec.structs import replace

from streamclf.records import Document, Labels

BURST = 300
_RUN, _QUEUE, _NIGHT = 500, 20, 1000


@dataclass(frozen=True)
class Split:
    base: list[Document]
    rest: list[Document]
    test: list[Document]

    @classmethod
    def of(cls, documents: Sequence[Document], seed: int = 0) -> Self:
        shuffled = random.Random(seed).sample(documents, len(documents))
        taught = len(shuffled) * 3 // 4
        base = taught * 7 // 10
        return cls(shuffled[:base], shuffled[base:taught], shuffled[taught:])

    @cached_property
    def classes(self) -> list[Labels | None]:
        """The commonest first."""
        return [labels for labels, _ in Counter(each.labels for each in self.base).most_common()]


def by_class(documents: Sequence[Document]) -> list[Document]:
    return sorted(documents, key=attrgetter("labels"))


def one_run(split: Split) -> list[Document]:
    """Correct labels of the second commonest class, which in a spam filter is spam."""
    return [each for each in split.rest if each.labels == split.classes[1]][:_RUN]


def queues(split: Split) -> list[Document]:
    waiting = defaultdict(list)
    for each in split.rest:
        waiting[each.labels].append(each)
    runs = [its[at : at + _QUEUE] for its in waiting.values() for at in range(0, len(its), _QUEUE)]
    random.Random(0).shuffle(runs)
    return [each for run in runs for each in run]


def nightly(split: Split) -> list[Document]:
    nights = (split.rest[at : at + _NIGHT] for at in range(0, len(split.rest), _NIGHT))
    return [each for night in nights for each in by_class(night)]


def bulk_edit(split: Split, count: int) -> list[Document]:
    """Documents of every class, all given the second commonest."""
    labels = split.classes[1]
    return [replace(each, labels=labels) for each in split.rest[:count]]


def random_labels(split: Split) -> list[Document]:
    chance, classes = random.Random(0), split.classes
    return [replace(each, labels=chance.choice(classes)) for each in split.rest[:BURST]]


def shifted_labels(split: Split) -> list[Document]:
    """Each document has the label of the next, as when a spreadsheet's column slips."""
    pairs = zip(split.rest[:BURST], split.rest[1:], strict=False)
    return [replace(each, labels=following.labels) for each, following in pairs]


AFTER_THE_BASE: dict[str, Callable[[Split], list[Document]]] = {
    "base": lambda split: [],
    "mixed": lambda split: split.rest,
    "one run": one_run,
    "queues": queues,
    "nightly": nightly,
    "60 wrong": lambda split: bulk_edit(split, 60),
    "300 wrong": lambda split: bulk_edit(split, BURST),
    "random noise": random_labels,
    "shifted noise": shifted_labels,
}


def patterns(split: Split) -> dict[str, list[Document]]:
    """All that each pattern teaches, in order."""
    taught = {name: split.base + more(split) for name, more in AFTER_THE_BASE.items()}
    return taught | {"sorted": by_class(split.base + split.rest)}
