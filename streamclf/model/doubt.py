"""Notices when labels contradict the model far more often than its confidence allows.

This is a CUSUM test (Page, 1954) between two accounts of the latest labels: that each answer is
right as often as its confidence says, and that each answer is right half as often. Whether the
labels or the model are at fault cannot be told, so the response suits both: the combiner stops
learning for a while, the learners rehearse, and if the evidence is strong, answers go to review.
"""

import numpy as np

from streamclf.kernels.jit import Doubles, leaf

_SUSPECT = 4.0
"""The log likelihood ratio at which a label is half believed."""
_IN_DOUBT = 14.0
"""The ratio at which answers go to review: five confident mistakes in a row."""
_CEILING = 24.0
"""The highest ratio, which bounds the number of good labels needed to end the doubt."""
_MOST_CONFIDENT = 0.97
_PATIENCE = 512
"""Labels that contradict the model for longer than this are a lasting change, and no burst."""
_RATIO, _AGE = range(2)


def no_doubt() -> Doubles:
    """Return a test's first state: the log likelihood ratio, and the labels since that was 0."""
    return np.zeros(2)


@leaf
def log_likelihood_ratio(confidence: float, right: bool) -> float:
    """A label's evidence that the answer is right half as often as its confidence claims."""
    confidence = min(confidence, _MOST_CONFIDENT)
    return float(np.log(0.5 if right else (1 - confidence / 2) / (1 - confidence)))


@leaf
def observe(doubt: Doubles, confidence: float, right: bool) -> None:
    step = log_likelihood_ratio(confidence, right)
    doubt[_RATIO] = min(max(doubt[_RATIO] + step, 0.0), _CEILING)
    doubt[_AGE] = doubt[_AGE] + 1 if doubt[_RATIO] else 0


@leaf
def trust(doubt: Doubles) -> float:
    """How far the next label should be believed, from 0 to 1."""
    return 1.0 if doubt[_AGE] > _PATIENCE else float(1 / (1 + np.exp(doubt[_RATIO] - _SUSPECT)))


@leaf
def is_in_doubt(doubt: Doubles) -> bool:
    return bool(doubt[_RATIO] >= _IN_DOUBT)
