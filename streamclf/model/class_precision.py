"""Review thresholds for single classes, each aimed at that class's own precision.

For each predicted class it counts recent answers, labels and errors by the log-odds of confidence.
Above a threshold, the expected error is what a cautious curve gives for the traffic there, scaled
by how the labels there compare with that curve. So a class with few labels starts strict.
Counts are kept for every class, so a saved model can be given a target later.
"""

import math
from collections.abc import Iterable

import numpy as np

from streamclf.kernels.jit import Floats, leaf

NO_TARGET = -1.0

_BINS = 32
_BINS_A_UNIT = 3
"""The first bin holds every confidence under 0.5, and the others a third of a log-odds each."""
_TRAFFIC, _LABELS, _ERRORS = range(3)
_LOG_ODDS = (np.arange(_BINS) - 0.5) / _BINS_A_UNIT
_PRIOR_ERROR = 1 / (1 + np.exp(0.75 * _LOG_ODDS))
_PRIOR_TRAFFIC = 0.02
_PRIOR_EXPECTED, _PRIOR_FOUND = 3.0, 4.0
"""As if the labels had held four errors where the curve expects three."""
_REMEMBERED = 2000
_KEPT = 0.9


def from_bytes(saved: Iterable[bytes]) -> Floats:
    """The counts of some classes, each as `to_bytes` gave them."""
    return np.frombuffer(b"".join(saved), "<f4").reshape(-1, 3, _BINS).copy()


def to_bytes(own: Floats) -> bytes:
    return own.astype("<f4").tobytes()


def labels_by_confidence(counts: Floats) -> list[tuple[float, float, float]]:
    """Over all classes, for each confidence above 0.5: the labels, and the errors in them."""
    _, labels, errors = counts.sum(axis=0, dtype=float).tolist()
    return list(zip((1 / (1 + np.exp(-_LOG_ODDS))).tolist(), labels, errors, strict=True))[1:]


@leaf
def passes(own: Floats, target: float, confidence: float) -> bool:
    return _bin(confidence) >= _first_to_pass(own, target)


@leaf
def count(own: Floats, confidence: float, traffic: bool, tested: bool, right: bool) -> None:
    place = _bin(confidence)
    if traffic:
        own[_TRAFFIC, place] += 1
        _fade(own, _TRAFFIC, _TRAFFIC)
    if tested:
        own[_LABELS, place] += 1
        own[_ERRORS, place] += not right
        _fade(own, _LABELS, _ERRORS)


@leaf
def _bin(confidence: float) -> int:
    log_odds = math.log(max(confidence, 1e-9) / max(1 - confidence, 1e-9))
    return max(0, min(math.floor(log_odds * _BINS_A_UNIT) + 1, _BINS - 1))


@leaf
def _fade(own: Floats, first: int, last: int) -> None:
    total = np.float32(0)
    for amount in own[first]:
        total += amount
    if total > _REMEMBERED:
        for line in range(first, last + 1):
            for place in range(_BINS):
                own[line, place] *= _KEPT


@leaf
def _first_to_pass(own: Floats, target: float) -> int:
    first, total, wrong = _BINS, 0.0, 0.0
    expected, found = _PRIOR_EXPECTED, _PRIOR_FOUND
    for place in range(_BINS - 1, 0 if target >= 0.5 else -1, -1):
        share = own[_TRAFFIC, place] + _PRIOR_TRAFFIC
        total += share
        wrong += share * _PRIOR_ERROR[place]
        expected += own[_LABELS, place] * _PRIOR_ERROR[place]
        found += own[_ERRORS, place]
        if wrong * found / expected <= (1 - target) * total:
            first = place
    return first
