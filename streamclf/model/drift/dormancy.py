"""Tells a class that has stopped coming from a class whose documents now have other labels."""

from collections import Counter
from collections.abc import Mapping

from streamclf.model.drift.renaming import Pairs

_MOST_OVERRULED, _HARDLY_OVERRULED = 0.3, 0.15
_STRAY_MISTAKES = 2


def dormant_classes(
    shares: Mapping[str, float], pairs: Pairs, most: float = _MOST_OVERRULED
) -> list[str]:
    """Return the classes whose documents have stopped coming.

    `shares` has each class's earlier share, and `pairs` the old model's (answer, truth) since a
    change. If a class's documents still came, the old model would have chosen the class about as
    often as before, and been overruled.
    """
    tests = [(answer or (), truth) for answer, truth in pairs if truth is not None]
    overruled = Counter(name for answer, truth in tests for name in answer if name not in truth)
    return [
        name
        for name, share in shares.items()
        if overruled[name] <= max(_STRAY_MISTAKES, most * share * len(tests))
    ]


def unchanged_classes(shares: Mapping[str, float], pairs: Pairs) -> list[str]:
    """The classes in which the old model is overruled so seldom that their examples still hold."""
    return dormant_classes(shares, pairs, _HARDLY_OVERRULED)
