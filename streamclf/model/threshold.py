"""The confidence threshold above which answers are right often enough to need no review.

Two recent histories are kept by confidence: how much of the traffic has that confidence, and how
much more or less often than claimed such answers proved right. The threshold is the lowest at which
a lower confidence bound on the precision of the traffic above it meets the target. Accuracy is
weighed by traffic, so it does not matter that doubtful answers are labelled far more often.

Repeats and templates are easy, and could make up for any mistakes on the rest. So the target must
also be met without them.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streamclf.kernels.jit import Doubles, Ints, leaf

_BINS = 200
_BINS_A_BAND = 10
"""Labels are scarcer than documents, so they are pooled over bands of bins."""
_BANDS = _BINS // _BINS_A_BAND
_EVERY = 16
_KEPT = 1 - _EVERY / 1000
"""Each history fades once in `_EVERY` of its events, and so remembers about a thousand."""
_SLOWEST_FADING = 0.2
_COVERAGE_KEPT = 1 - 1 / 100
_KEPT_THROUGH_A_CHANGE = 0.25
_PRIOR_TRAFFIC = 0.02
_PRIOR_LABELS, _PRIOR_ERRORS = 12.0, 5.0
_PRIOR_SHORTFALL = 0.025
"""Until its labels say otherwise, a band is taken to be this much less accurate than it claims."""
_DEVIATIONS = 0.55
"""How many standard errors the expected precision must lie above the target."""
_MADE_UP_WITHIN, _MOST_MADE_UP = 1500, 0.5
"""Errors are made up for over about so many answers, out of this share of the allowed ones."""
ANSWERS, LABELS, _FIRST = range(3)
_OWED, _JUDGE = 2, 3
_NO_TEACHER, _TEACHER, _PEOPLE = range(3)
"""Whose labels judge a model that has learned from a teacher."""


class Histories(NamedTuple):
    """Each array has a line for all documents, and a line for those that are no repeats."""

    traffic: Doubles
    labels: Doubles
    surplus: Doubles
    """For each band, the right answers beyond those that their confidences promised."""
    counts: Ints
    """The answers seen, the labels seen, and the first bin that passes."""
    confident: Doubles
    """Of the answers that passed: the recent ones, their labels, and the errors to make up for.
    Then comes the judge."""

    @classmethod
    def empty(cls) -> Self:
        labels, surplus = np.zeros((2, 2, _BANDS))
        return cls(
            np.zeros((2, _BINS)), labels, surplus, np.zeros((2, 3), np.int64), np.zeros((1, 4))
        )

    @property
    def threshold(self) -> float:
        return int(self.counts[:, _FIRST].max()) / _BINS

    def choose_threshold(self, target: float) -> None:
        for line, counts in enumerate(self.counts):
            counts[_FIRST] = _first_to_pass(self, line, float(target))


@leaf
def passes(histories: Histories, confidence: float) -> bool:
    return bool(_bin(confidence) >= max(histories.counts[0, _FIRST], histories.counts[1, _FIRST]))


@leaf
def expected_accuracy(histories: Histories, confidence: float) -> float:
    """A confidence, corrected by the recent labels of answers like it."""
    excess = _excess(histories, 0, _bin(confidence) // _BINS_A_BAND, _modesty(histories, 0))
    return min(max(confidence + excess, 0.0), 1.0)


@leaf
def labelled_share(histories: Histories) -> float:
    """The share of the confident answers that have been getting labels."""
    answers, labels = histories.confident[0, ANSWERS], histories.confident[0, LABELS]
    return float(min(1.0, (labels + 1) / (answers + 1)))


@leaf
def count_confident(histories: Histories, documents: float, labelled: bool) -> None:
    """Count a confident answer that stands for so many documents of the traffic."""
    confident, kept = histories.confident[0], _COVERAGE_KEPT if documents else 1.0
    confident[ANSWERS] = kept * confident[ANSWERS] + documents
    confident[LABELS] = kept * confident[LABELS] + labelled
    confident[_OWED] *= max(0.0, 1 - documents / _MADE_UP_WITHIN)


@leaf
def note_judge(histories: Histories, by_teacher: bool, is_evidence: bool) -> None:
    """Follow who judges the answers, from the teacher's first label on."""
    if by_teacher or (is_evidence and histories.confident[0, _JUDGE] != _NO_TEACHER):
        histories.confident[0, _JUDGE] = _TEACHER if by_teacher and is_evidence else _PEOPLE


@leaf
def is_judged_by_teacher(histories: Histories) -> bool:
    """Whether the evidence is a teacher's labels, a share of which are its own mistakes."""
    return bool(histories.confident[0, _JUDGE] == _TEACHER)


@leaf
def count(
    histories: Histories, target: float, confidence: float, facts: tuple[bool, bool, bool, bool]
) -> None:
    """Count an answer. `facts` says whether it is traffic, tested, right and a repeat."""
    (traffic, labels, surplus, counts, _), place = histories, _bin(confidence)
    is_traffic, tested, right, repeat = facts
    for line in range(1 if repeat else 2):
        due = False
        if is_traffic:
            traffic[line, place] += 1
            counts[line, ANSWERS] += 1
            if counts[line, ANSWERS] % _EVERY == 0:
                for other in range(_BINS):
                    traffic[line, other] *= _KEPT
                due = True
        if tested:
            labels[line, place // _BINS_A_BAND] += 1
            surplus[line, place // _BINS_A_BAND] += right - (place + 0.5) / _BINS
            counts[line, LABELS] += 1
            if counts[line, LABELS] % _EVERY == 0:
                _fade_labels(histories, line)
                due = True
        if due:
            counts[line, _FIRST] = _first_to_pass(histories, line, target)


@leaf
def after_a_change(histories: Histories, missed: float) -> None:
    """Thin out the evidence, and aim higher until the errors that went unmarked are made up for."""
    histories.confident[0, _OWED] += missed
    for line in range(2):
        for band in range(_BANDS):
            histories.labels[line, band] *= _KEPT_THROUGH_A_CHANGE
            histories.surplus[line, band] *= _KEPT_THROUGH_A_CHANGE


@leaf
def _bin(confidence: float) -> int:
    return max(0, min(int(confidence * _BINS), _BINS - 1))


@leaf
def _fade_labels(histories: Histories, line: int) -> None:
    """Audits fade more slowly, or the many labels of doubtful answers would crowd them out."""
    pace = max(labelled_share(histories), _SLOWEST_FADING)
    for band in range(_BANDS):
        audited = band * _BINS_A_BAND >= min(histories.counts[line, _FIRST], _BINS - _BINS_A_BAND)
        kept = 1 - (1 - _KEPT) * (pace if audited else 1.0)
        histories.labels[line, band] *= kept
        histories.surplus[line, band] *= kept


@leaf
def _excess(histories: Histories, line: int, band: int, modesty: float) -> float:
    """How much more often than they claim the answers in a band are right."""
    prior = modesty * _admitted_error(band) - _PRIOR_SHORTFALL
    surplus = histories.surplus[line, band] + _PRIOR_LABELS * prior
    return float(surplus / (histories.labels[line, band] + _PRIOR_LABELS))


@leaf
def _modesty(histories: Histories, line: int) -> float:
    """The share of the errors that the likelier answers admit to and do not make.

    It is high where the model learns from noisy labels, and is judged by right ones.
    """
    admitted, surplus = _PRIOR_ERRORS, 0.0
    for band in range(_BANDS // 2, _BANDS):
        admitted += histories.labels[line, band] * _admitted_error(band)
        surplus += histories.surplus[line, band]
    return max(surplus / admitted, 0.0)


@leaf
def _admitted_error(band: int) -> float:
    return 1 - (band + 0.5) / _BANDS


@leaf
def _part_of_top_errors(traffic: Doubles, place: int) -> float:
    """How much of the top band's unexpected errors falls on one of its bins, against the mean.

    A model is sure of what a teacher says consistently, so most of its traffic is in that band.
    Were the errors spread evenly, all of the band would pass or none. They are taken to grow as
    the square root of the error that a bin admits to.
    """
    total = weighted = 0.0
    for other in range(_BINS - _BINS_A_BAND, _BINS):
        total += traffic[other] + _PRIOR_TRAFFIC
        weighted += (traffic[other] + _PRIOR_TRAFFIC) * math.sqrt(_BINS - other - 0.5)
    return math.sqrt(_BINS - place - 0.5) * total / weighted


@leaf
def _first_to_pass(histories: Histories, line: int, target: float) -> int:
    traffic, labels = histories.traffic[line], histories.labels[line]
    # The errors among labelled answers are known, so only the others call for a margin.
    deviations = _DEVIATIONS * math.sqrt(1 - labelled_share(histories))
    # However well the rest do, an answer that is more likely wrong than right is worth a look.
    lowest = math.ceil(min(target, 0.5) * _BINS)
    target += min(histories.confident[0, _OWED] / _MADE_UP_WITHIN, (1 - target) * _MOST_MADE_UP)
    first, total, right = _BINS, 0.0, 0.0
    in_band = wrong_in_band = variance_above = 0.0
    modesty = _modesty(histories, line)
    for place in range(_BINS - 1, lowest - 1, -1):
        band, share = place // _BINS_A_BAND, traffic[place] + _PRIOR_TRAFFIC
        evidence = labels[band] + _PRIOR_LABELS
        excess = _excess(histories, line, band, modesty)
        if band == _BANDS - 1 and excess < 0 and histories.confident[0, _JUDGE] == _PEOPLE:
            excess *= _part_of_top_errors(traffic, place)
        accuracy = (place + 0.5) / _BINS + excess
        total += share
        right += share * accuracy
        in_band += share
        wrong_in_band += share * (1 - accuracy)
        variance = variance_above + max(wrong_in_band * (in_band - wrong_in_band), 0) / evidence
        if right - deviations * math.sqrt(variance) >= target * total:
            first = place
        if place % _BINS_A_BAND == 0:
            in_band, wrong_in_band, variance_above = 0.0, 0.0, variance
    return first
