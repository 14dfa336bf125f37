"""Finds classes that have changed names, from a model's mistakes."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, product

import numpy as np

from streamclf.records import Labels

Pairs = Iterable[tuple[Labels | None, Labels | None]]


def best_renaming(pairs: Pairs) -> tuple[dict[str, str], int]:
    """From (answer, truth) pairs, return a permutation of names and the mistakes mended."""
    from scipy.optimize import linear_sum_assignment  # Imported late: most runs see no drift.

    confusions: Counter[tuple[str, str]] = Counter()
    for (answer, truth), count in Counter(pairs).items():
        wrong, missed = set(answer or ()) - set(truth or ()), set(truth or ()) - set(answer or ())
        right = ((name, name) for name in answer or () if name not in wrong)
        for confusion in chain(right, product(wrong, missed)):
            confusions[confusion] += count
    places = {name: at for at, name in enumerate(sorted(set().union(*confusions)))}
    counts = np.zeros((len(places), len(places)))
    for (old, new), count in confusions.items():
        counts[places[old], places[new]] = count
    # Of equally good permutations, the one that leaves most names as they are.
    olds, news = linear_sum_assignment(
        counts + np.eye(len(places)) / (len(places) + 1), maximize=True
    )
    names = list(places)
    renaming = {names[old]: names[new] for old, new in zip(olds, news, strict=True) if old != new}
    return renaming, int(counts[olds, news].sum() - counts.trace())
