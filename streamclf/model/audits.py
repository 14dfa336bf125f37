"""The share of each class's confident answers that is audited, from a few percent up to all.

An audit that contradicts a confident answer may be the only sign that the target has changed. So
each predicted class has a CUSUM test (Page, 1954), of "right as often as its confidence claims"
against "right half as often". Suspicion brings more audits of the class, which soon confirm or
clear it. Wrong labels raise suspicion too, and more review is the safe answer to those as well.
"""

import numpy as np

from streamclf.kernels.jit import Doubles, leaf
from streamclf.model.doubt import log_likelihood_ratio

SUSPICION, CONFIRMED = range(2)
"""The columns of the table of classes."""
ASKED, ANSWERED = range(2)
"""The counters: audits that were asked for, on average, and labels of confident answers."""

_SUSPECT, _ALL_AUDITED, _CONFIRMED, _CEILING = 1.0, 4.0, 14.0, 16.0
"""Log likelihood ratios. A confident mistake adds up to 2.8, and a right answer takes off 0.7."""
_SUSPECT_SHARE = 0.3
_CREDIT_IF_CONFIRMED = 0.5
"""A class that has failed must be right more often to prove itself than to stay clear."""
_FIRST_SHARE, _HALVED_AFTER = 0.1, 50
"""The usual share begins at the first figure, and has halved after so many audits."""


def no_audits() -> Doubles:
    return np.zeros(2)


@leaf
def usual_share(counters: Doubles, least: float) -> float:
    """Audits that nobody answers count too, or slow reviewers would be flooded."""
    audits = max(counters[ASKED], counters[ANSWERED])
    return float(max(least, _FIRST_SHARE * _HALVED_AFTER / (_HALVED_AFTER + audits)))


@leaf
def raised_share(own: Doubles) -> float:
    """The share that a class's suspicion calls for, or 0."""
    if own[SUSPICION] >= _ALL_AUDITED:
        return 1.0
    return _SUSPECT_SHARE if own[SUSPICION] >= _SUSPECT else 0.0


@leaf
def observe(own: Doubles, confidence: float, right: bool) -> None:
    """Take in the label of one of a class's answers."""
    step = log_likelihood_ratio(confidence, right)
    step *= _CREDIT_IF_CONFIRMED if right and own[CONFIRMED] else 1.0
    own[SUSPICION] = min(max(own[SUSPICION] + step, 0.0), _CEILING)
    own[CONFIRMED] = own[SUSPICION] >= (_SUSPECT if own[CONFIRMED] else _CONFIRMED)
