"""Chooses classes by expected cost, where missing one class costs more than missing another.

This is the Bayes decision rule (Elkan, 2001). The rule changes the answers, and never what is
learned.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamclf.kernels.jit import Doubles, Flags
from streamclf.model.scores import Scores
from streamclf.records import Labels
from streamclf.settings import ReviewSettings

_WEIGHT_OF_A_VOTE = 10


class Decision(NamedTuple):
    """The answer for a row whose classes the costs change."""

    row: int
    chosen: Labels
    best: str | None
    confidence: float
    scores: dict[str, float]
    """The probabilities of the chosen classes."""


def decide(
    scored: Scores, settings: ReviewSettings, multi_label: bool
) -> tuple[list[Decision], Flags]:
    """The answers that the costs change, and the rows to review in case a costly class is missed.

    A row is reviewed where the extra cost of such a miss, times its probability, is more than the
    error that the target precision allows. A rare class seldom reaches that bar, so a tenth of the
    bar is enough if one of the learners chose the class.
    """
    costs = np.array([settings.miss_cost.get(name, 1.0) for name in scored.classes])
    if not (costs != 1).any():
        return [], np.zeros(len(scored.known), np.bool_)
    known = np.arange(len(costs)) < scored.known[:, None]
    probabilities = np.where(known, scored.combined.probabilities[:, : len(costs)], 0.0)
    weighted = probabilities * costs
    if multi_label:
        usual, taken = probabilities > 0.5, weighted > 1 - probabilities
    else:
        columns = np.arange(len(costs))
        usual, taken = (columns == each.argmax(1)[:, None] for each in (probabilities, weighted))
    risks = (weighted - probabilities) * ~taken
    by_learner = list(map(scored.choices.line, range(len(scored.choices.places) - 1)))
    for column in (costs > 1).nonzero()[0]:
        name = scored.classes[column]
        votes = [[name in (labels or ()) for labels in answers] for answers in by_learner]
        risks[np.any(votes, axis=0), column] *= _WEIGHT_OF_A_VOTE
    decisions = _decisions(scored, probabilities, usual, taken, multi_label)
    return list(decisions), risks.max(axis=1) > 1 - settings.target_precision


def _decisions(
    scored: Scores, probabilities: Doubles, usual: Flags, taken: Flags, multi_label: bool
) -> Iterator[Decision]:
    for row in (usual != taken).any(axis=1).nonzero()[0].tolist():
        chances = probabilities[row]
        scores = {
            scored.classes[at]: round(float(chances[at]), 6) for at in taken[row].nonzero()[0]
        }
        best = max(scores, key=scores.__getitem__, default=None)
        if multi_label:
            # Each class that changes sides scales the chance of the whole list by its odds.
            changed = chances[usual[row] != taken[row]]
            odds = np.minimum(changed, 1 - changed) / np.maximum(changed, 1 - changed)
            confidence = round(float(scored.combined.confidences[row] * odds.prod()), 6)
        else:
            [confidence] = scores.values()
        yield Decision(row, tuple(sorted(scores)), best, confidence, scores)
