"""The share of each class's confident answers that is audited, from a few percent up to all.

An audit that contradicts a confident answer may be the only sign that the target has changed. So
each predicted class has a CUSUM test (Page, 1954), of "right as often as its confidence claims"
against "right half as often". Suspicion brings more audits of the class, which soon confirm or
clear it. Wrong labels raise suspicion too, and more review is the safe answer to those as well.
"""

import numpy as np

from streamclf.kernels.jit import Doubles, Flags, leaf
from streamclf.model.doubt import log_likelihood_ratio

COLUMNS = 5
SUSPICION, CONFIRMED, LAST_ANSWERED, _CREDIT, _CREDIT_IS_OLD = range(COLUMNS)
"""The columns of the table of classes. `LAST_ANSWERED` is by the count of all answers."""
ASKED, ANSWERED, ANSWERS = range(3)
"""The counters: audits that were asked for, on average; labels of confident answers; answers."""

_SUSPECT, _ALL_AUDITED, _ALL_IF_PLENTY, _CONFIRMED, _CEILING = 1.0, 4.0, 10.0, 14.0, 16.0
"""Log likelihood ratios. A confident mistake adds up to 2.8, and a right answer takes off 0.7."""
_SUSPECT_SHARE, _PLENTY = 0.3, 0.5
_CREDIT_IF_CONFIRMED = 0.75
"""A class that has failed must be right more often to prove itself than to stay clear."""
_DORMANT_AFTER = 1000
_FIRST_SHARE, _HALVED_AFTER = 0.15, 30
"""The usual share begins at the first figure, and has halved after so many audits."""


def no_audits() -> Doubles:
    return np.zeros(3)


def under_check(classes: Doubles, counters: Doubles) -> Flags:
    """Which classes have clearly failed, and are still being answered."""
    recent = counters[ANSWERS] - classes[:, LAST_ANSWERED] < _DORMANT_AFTER
    return np.asarray(recent & (classes[:, CONFIRMED] > 0))


@leaf
def is_plenty(labelled_share: float) -> bool:
    """Whether so many of the confident answers get labels that audits add little."""
    return labelled_share > _PLENTY


@leaf
def usual_share(counters: Doubles, least: float) -> float:
    """Audits that nobody answers count too, or slow reviewers would be flooded."""
    audits = max(counters[ASKED], counters[ANSWERED])
    return float(max(least, _FIRST_SHARE * _HALVED_AFTER / (_HALVED_AFTER + audits)))


@leaf
def raised_share(own: Doubles, plenty: bool) -> float:
    """The share that a class's suspicion calls for, or 0.

    Where many confident answers get labels anyway, those soon settle a mild suspicion.
    """
    settles_itself = plenty and not own[CONFIRMED]
    if own[SUSPICION] >= (_ALL_IF_PLENTY if settles_itself else _ALL_AUDITED):
        return 1.0
    return _SUSPECT_SHARE if own[SUSPICION] >= _SUSPECT and not settles_itself else 0.0


@leaf
def observe(own: Doubles, confidence: float, right: bool, in_run: bool) -> bool:
    """Take in the label of one of a class's answers. Returns whether the class has just failed."""
    had_failed = own[CONFIRMED]
    step = log_likelihood_ratio(confidence, right)
    step *= _CREDIT_IF_CONFIRMED if right and own[CONFIRMED] else 1.0
    step = _against_credit(own, step) if in_run else step
    own[SUSPICION] = min(max(own[SUSPICION] + step, 0.0), _CEILING)
    own[CONFIRMED] = own[SUSPICION] >= (_SUSPECT if own[CONFIRMED] else _CONFIRMED)
    return bool(own[CONFIRMED] > had_failed)


@leaf
def _against_credit(own: Doubles, step: float) -> float:
    """What is left of a step, once a class's latest run of right answers has offset its mistakes.

    Labels that come sorted by class bring all of a class's mistakes together, which is no change.
    """
    if step < 0:
        earlier = 0.0 if own[_CREDIT_IS_OLD] else own[_CREDIT]
        own[_CREDIT], own[_CREDIT_IS_OLD] = earlier - min(step + own[SUSPICION], 0.0), False
        return step
    offset = min(step, own[_CREDIT])
    own[_CREDIT], own[_CREDIT_IS_OLD] = own[_CREDIT] - offset, True
    return float(step - offset)


@leaf
def errors_missed(usual: float) -> float:
    """About how many wrong answers pass before a first is audited, and then before two more are."""
    return 1 / usual + 2 / _SUSPECT_SHARE
