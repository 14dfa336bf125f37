"""Review thresholds for single classes, each aimed at that class's own precision.

For each predicted class it counts recent answers, labels and errors by the log-odds of confidence.
Above a threshold, the expected error is what a cautious curve gives for the traffic there, scaled
by how the labels there compare with that curve. So a class with few labels starts strict.
"""

import math
from collections.abc import Mapping

import numpy as np

from streamclf.kernels.codes import Codes
from streamclf.kernels.jit import Doubles, Flags, Floats, Ints, leaf
from streamclf.records import Answer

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
_NO_TARGET = -1.0


class ClassPrecision:
    """Counts are kept for every class, so a saved model can be given a target later."""

    def __init__(self, saved: Mapping[str, bytes]) -> None:
        self._rows = {name: row for row, name in enumerate(saved)}
        self._counts = np.frombuffer(b"".join(saved.values()), "<f4").reshape(-1, 3, _BINS).copy()

    def rows(self, targets: Mapping[str, float], label_sets: Codes[Answer], chosen: Ints) -> Ints:
        """The row that counts each answer, or -1. A list goes to its class of highest target."""
        rows, answers = np.empty(len(label_sets), np.int64), list(label_sets)
        for code in dict.fromkeys(chosen.tolist()):
            if labels := answers[code]:
                name = max(labels, key=lambda name: targets.get(name, _NO_TARGET))
                rows[code] = self._rows.setdefault(name, len(self._rows))
            else:
                rows[code] = -1
        if new := len(self._rows) - len(self._counts):
            self._counts = np.pad(self._counts, ((0, new), (0, 0), (0, 0)))
        return rows[chosen]

    def update(
        self,
        targets: Mapping[str, float],
        rows: Ints,
        confidences: Doubles,
        evidence: tuple[Flags, Flags, Flags],
        passed: Flags,
    ) -> None:
        """Change `passed` for the classes with a target. `evidence` is as for the review gate."""
        aims = np.full(len(self._rows), _NO_TARGET)
        for name in targets.keys() & self._rows.keys():
            aims[self._rows[name]] = targets[name]
        _update(self._counts, aims, rows, confidences, evidence, passed)

    def labels(self) -> list[tuple[float, float, float]]:
        """Over all classes, for each confidence above 0.5: the labels, and the errors in them."""
        _, labels, errors = self._counts.sum(axis=0, dtype=float).tolist()
        return list(zip((1 / (1 + np.exp(-_LOG_ODDS))).tolist(), labels, errors, strict=True))[1:]

    def state(self) -> dict[str, bytes]:
        return {name: self._counts[row].astype("<f4").tobytes() for name, row in self._rows.items()}


@leaf
def _update(
    counts: Floats,
    targets: Doubles,
    classes: Ints,
    confidences: Doubles,
    evidence: tuple[Flags, Flags, Flags],
    passed: Flags,
) -> None:
    traffic, tested, right = evidence
    for row, confidence in enumerate(confidences):
        if classes[row] < 0:
            continue
        own, target = counts[classes[row]], targets[classes[row]]
        log_odds = math.log(max(confidence, 1e-9) / max(1 - confidence, 1e-9))
        place = max(0, min(math.floor(log_odds * _BINS_A_UNIT) + 1, _BINS - 1))
        if target != _NO_TARGET:
            passed[row] = place >= _first_to_pass(own, target)
        if traffic[row]:
            own[_TRAFFIC, place] += 1
            _fade(own, _TRAFFIC, _TRAFFIC)
        if tested[row]:
            own[_LABELS, place] += 1
            own[_ERRORS, place] += not right[row]
            _fade(own, _LABELS, _ERRORS)


@leaf
def _fade(own: Floats, first: int, last: int) -> None:
    total = np.float32(0)
    for count in own[first]:
        total += count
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
