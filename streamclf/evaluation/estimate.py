"""Estimates how many answers are wrong, given labels for only some of them.

A cell holds the unmarked or the marked answers in one bin of the log-odds of confidence. Within a
bin, the labelled answers are taken for a random sample, which holds when labels follow the review
flag and its audit sample. Labelled answers count as they are. Unlabelled answers get the error rate
of a logistic regression on the log-odds (Platt, 1999), so that a bin with few labels borrows from
its neighbours.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

_WIDTH = 0.2
_LOG_ODDS = _WIDTH * (np.arange(-15, 55) + 0.5)
"""The middle of each bin."""
_EDGES = (1 / (1 + np.exp(_WIDTH / 2 - _LOG_ODDS[1:]))).round(6)
THRESHOLDS: list[float] = [0.0, *_EDGES.tolist()]
"""The lowest confidence in each bin."""
UNMARKED, MARKED = range(2)

_KNEE = 1.5
"""Beyond these log-odds, a confidence of 0.82, the curve has a second slope."""
_FEATURES = np.array(
    [(1.0, -min(x, _KNEE), -max(x - _KNEE, 0), latest) for latest in (0, 1) for x in _LOG_ODDS]
)
_PRIOR = np.array([0.0, 0.95, 0.7, 0.0])
"""The intercept, both slopes, and the latest labels' shift. High confidences tend to overstate."""
_PRIOR_PRECISION = 1 / np.array([0.3, 0.15, 0.1, 0.4]) ** 2
_PRIOR_HESSIAN = np.diag(_PRIOR_PRECISION)
_PRODUCTS = _FEATURES.T[:, None] * _FEATURES.T
_NEWTON_STEPS = 25


def bins_of(confidences: ArrayLike) -> bytes:
    return np.asarray(_EDGES.searchsorted(confidences, "right"), np.uint8).tobytes()


def count_cells(bins: bytes, reviews: bytes, weights: bytes | None = None) -> Array:
    """Count answers by bin, in a row for unmarked answers and a row for marked answers."""
    cells = np.frombuffer(bins, np.uint8) + len(_LOG_ODDS) * (np.frombuffer(reviews, np.uint8) > 0)
    counted = None if weights is None else np.frombuffer(weights, np.uint8)
    return np.bincount(cells, counted, 2 * len(_LOG_ODDS)).astype(float).reshape(2, -1)


def error_rates(earlier: Array, latest: Array) -> Array:
    """Each bin's present error rate. Both arguments have a row of labels and a row of errors."""
    labels, errors = np.concatenate([earlier, latest], axis=1)
    weights, log_odds = _PRIOR.copy(), _FEATURES @ _PRIOR
    for _ in range(_NEWTON_STEPS):
        rates = 1 / (1 + np.exp(-log_odds))
        expected = labels * rates
        gradient = (errors - expected) @ _FEATURES - _PRIOR_PRECISION * (weights - _PRIOR)
        hessian = _PRODUCTS @ (expected * (1 - rates)) + _PRIOR_HESSIAN
        step = np.linalg.solve(hessian, gradient)
        # Far from the optimum, a full step can overshoot it.
        size = np.abs(_FEATURES @ step).max()
        weights += step / max(1.0, size / 2)
        log_odds = _FEATURES @ weights
        if size < 0.01:
            break
    return np.asarray(1 / (1 + np.exp(-log_odds[len(_LOG_ODDS) :])))


def expected_errors(
    documents: Array, labelled: Array, rates: Array, doomed: Array
) -> tuple[Array, Array, Array]:
    """By cell: all the errors, the documents with no label, and the errors among those.

    `doomed` counts the documents with no label that are wrong, whatever their bin's rate.
    """
    labels, errors = labelled
    # Late labels can outnumber the documents that came in the same period.
    known = errors * np.minimum(1, documents / np.maximum(labels, 1))
    unlabelled = np.maximum(documents - labels, 0)
    unknown = unlabelled * rates + np.minimum(doomed, unlabelled) * (1 - rates)
    return known + unknown, unlabelled, unknown
