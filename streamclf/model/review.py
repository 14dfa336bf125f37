"""Decides which answers a person should look at, so that the rest are right often enough.

The gate keeps two recent histories by confidence: how much of the traffic has that confidence,
and how much more or less often than claimed such answers proved right. The threshold is the lowest
at which the traffic above it is expected to meet the target. Accuracy is weighed by traffic, not by
the number of labels, so it does not matter that doubtful answers are labelled far more often. An
audit sample of the confident ones keeps their accuracy known.

Repeats and templates are easy, and could make up for any mistakes on the rest. So the target must
also be met without them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from streamclf.kernels.codes import Codes
from streamclf.kernels.hashing import id_hashes
from streamclf.kernels.jit import Doubles, Flags, Ints, leaf
from streamclf.model.class_precision import ClassPrecision
from streamclf.model.predictions import Answers
from streamclf.records import Answer
from streamclf.settings import ReviewSettings

Chosen = tuple[Codes[Answer], Ints]
"""What codes stand for, and the code of each answer's classes."""

_BINS = 200
_BINS_A_BAND = 10
"""Labels are scarcer than documents, so they are pooled over bands of bins."""
_EVERY = 16
_KEPT = 1 - _EVERY / 1000
"""Each history fades once in `_EVERY` of its events, and so remembers about a thousand."""
_PRIOR_TRAFFIC = 0.02
_PRIOR_LABELS = 12.0
_PRIOR_SHORTFALL = 0.025
"""Until its labels say otherwise, a band is taken to be this much less accurate than it claims."""


class ReviewGateState(Struct, frozen=True):
    """Each history has that of all documents, and then that of those that are no repeats."""

    settings: ReviewSettings
    traffic: list[float]
    labels: list[float]
    surplus: list[float]
    counts: list[int]
    by_class: dict[str, bytes] = {}


class Evidence(NamedTuple):
    """What the gate learns from, for each of some answers."""

    traffic: Flags
    """It counts as part of the traffic."""
    tested: Flags
    """It has a label that is a fair test of it."""
    right: Flags
    repeats: Flags


class _Histories(NamedTuple):
    """Each has a line for all documents, and a line for those that are no repeats."""

    traffic: Doubles
    labels: Doubles
    surplus: Doubles
    """For each band, the right answers beyond those that their confidences promised."""
    counts: Ints
    """The answers seen, the labels seen, and the first bin that passes."""


class ReviewGate:
    """Keeps the confidence threshold under which answers are marked for review."""

    def __init__(self, settings: ReviewSettings) -> None:
        self._settings = settings
        labels, surplus = np.zeros((2, 2, _BINS // _BINS_A_BAND))
        counts = np.zeros((2, 3), np.int64)
        self._histories = _Histories(np.zeros((2, _BINS)), labels, surplus, counts)
        self._by_class = ClassPrecision({})
        self._choose()

    @property
    def settings(self) -> ReviewSettings:
        return self._settings

    @property
    def threshold(self) -> float:
        """The least confidence that needs no review. At 1, every answer needs it."""
        return int(self._histories.counts[:, 2].max()) / _BINS

    def aim(self, settings: ReviewSettings) -> None:
        if settings != self._settings:
            self._settings = settings
            self._choose()

    def audited(self, ids: Sequence[str]) -> Flags:
        """Which are in the audit sample. It goes by the id alone, so every replica agrees."""
        return id_hashes(ids) / 2.0**64 < self._settings.audit_share

    def update(
        self, confidences: Doubles, evidence: Evidence, chosen: Chosen | None = None
    ) -> Flags:
        """Whether each answer passes the threshold of its moment, learning from each in turn."""
        target, by_class = self._settings.target_precision, self._settings.class_precision
        passed = np.empty(len(confidences), np.bool_)
        _update(self._histories, float(target), confidences, evidence, passed)
        if chosen:
            rows = self._by_class.rows(by_class, *chosen)
            self._by_class.update(by_class, rows, confidences, evidence[:3], passed)
        return passed

    def confident(self, answers: Answers) -> Flags:
        """Which answers need no review, by the present thresholds."""
        none = np.zeros(len(answers.ids), np.bool_)
        by_class = self._settings.class_precision
        chosen = (answers.label_sets, answers.choices[-1]) if by_class else None
        return self.update(answers.confidences, Evidence(*[none] * 4), chosen) & ~answers.unsure

    def labels(self) -> list[tuple[float, float, float]]:
        """The recent labels by confidence: each level, its labels, and the errors in them."""
        return self._by_class.labels()

    def state(self) -> ReviewGateState:
        *histories, counts = self._histories
        traffic, labels, surplus = (history.ravel().tolist() for history in histories)
        return ReviewGateState(
            self._settings,
            traffic,
            labels,
            surplus,
            counts.ravel().tolist(),
            self._by_class.state(),
        )

    @classmethod
    def restore(cls, state: ReviewGateState) -> Self:
        gate = cls(state.settings)
        gate._by_class = ClassPrecision(state.by_class)
        # The first formats have only the first line, which then stands for both.
        for name, history in gate._histories._asdict().items():
            history[:] = np.reshape(getattr(state, name), (-1, history.shape[1]))
        return gate

    def _choose(self) -> None:
        for line, counts in enumerate(self._histories.counts):
            counts[2] = _first_to_pass(
                self._histories, line, float(self._settings.target_precision)
            )


@leaf
def _update(
    histories: _Histories, target: float, confidences: Doubles, evidence: Evidence, passed: Flags
) -> None:
    traffic, labels, surplus, counts = histories
    for row, confidence in enumerate(confidences):
        place = max(0, min(int(confidence * _BINS), _BINS - 1))
        passed[row] = place >= max(counts[0, 2], counts[1, 2])
        for line in range(1 if evidence.repeats[row] else 2):
            due = False
            if evidence.traffic[row]:
                traffic[line, place] += 1
                counts[line, 0] += 1
                if counts[line, 0] % _EVERY == 0:
                    _fade(traffic[line])
                    due = True
            if evidence.tested[row]:
                labels[line, place // _BINS_A_BAND] += 1
                surplus[line, place // _BINS_A_BAND] += evidence.right[row] - (place + 0.5) / _BINS
                counts[line, 1] += 1
                if counts[line, 1] % _EVERY == 0:
                    _fade(labels[line])
                    _fade(surplus[line])
                    due = True
            if due:
                counts[line, 2] = _first_to_pass(histories, line, target)


@leaf
def _fade(history: Doubles) -> None:
    for place in range(len(history)):
        history[place] *= _KEPT


@leaf
def _first_to_pass(histories: _Histories, line: int, target: float) -> int:
    traffic, labels = histories.traffic[line], histories.labels[line]
    surplus = histories.surplus[line]
    # However well the rest do, an answer that is more likely wrong than right is worth a look.
    lowest = math.ceil(min(target, 0.5) * _BINS)
    first, total, right = _BINS, 0.0, 0.0
    for place in range(_BINS - 1, lowest - 1, -1):
        band, share = place // _BINS_A_BAND, traffic[place] + _PRIOR_TRAFFIC
        excess = (surplus[band] - _PRIOR_LABELS * _PRIOR_SHORTFALL) / (labels[band] + _PRIOR_LABELS)
        total += share
        right += share * ((place + 0.5) / _BINS + excess)
        if right >= target * total:
            first = place
    return first
