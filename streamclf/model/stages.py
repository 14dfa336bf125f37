"""Divides an ensemble into stages, from the cheapest learners to those that read a transformer.

Each stage has a combiner over its own learners and those of the stages before it. The first stage
that is confident of a document answers it, whether or not the document has a label.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from streamclf.kernels.jit import Doubles, Floats
from streamclf.learners.base import Learner, Targets
from streamclf.learners.dense_centroid import DenseCentroid
from streamclf.learners.dense_knn import DenseNeighbours
from streamclf.model.combiner import Combined, Combiner
from streamclf.text.block import Block

_TRANSFORMER = 4
"""The factor on the first weight of a learner that reads the transformer."""
_SPARES_LEARNERS, _SPARES_TRANSFORMER = 0.96, 0.8
"""The confidences from which a stage answers. More is risked where more time is saved.

Fewer learners rank sure answers less well, so a lower first figure costs users who aim at 99%.
"""


class Stage(NamedTuple):
    """Learners are known by their places in the ensemble."""

    name: str
    """The key of the combiner in a snapshot."""
    asked: list[int]
    """The learners that no earlier stage has."""
    heard: list[int]
    """The learners that the combiner weighs."""
    combiner: Combiner
    confident: float
    encodes: bool
    nearest: DenseNeighbours | None
    """The learner whose cosines tell novelty, if this stage asks it."""
    centroid: int | None
    """In a stage before that one, the learner whose scores tell novelty instead."""

    def combine(self, scores: Floats, targets: Targets, block: Block, weights: Doubles) -> Combined:
        """Run the combiner on its learners' part of the whole ensemble's `scores`."""
        heard = scores if len(self.heard) == len(scores) else scores.take(self.heard, axis=0)
        return self.combiner.predict_then_learn(heard, targets, block, weights)


def plan_stages(
    learners: Sequence[Learner[Any]],
    light: int,
    cheap_first: bool,
    multi_label: bool,
    one_shot_factor: float = 1,
) -> list[Stage]:
    """The first `light` learners do without a transformer. The last stage hears every learner.

    Multi-label data gets no cheap stage, since a whole list of classes is seldom so sure. Nor does
    an ensemble whose cheap learners would be blind to a novelty that another learner can tell.
    """
    priors = [
        each.prior_weight
        * (one_shot_factor if each.one_shot else 1)
        * (1 if place < light else _TRANSFORMER)
        for place, each in enumerate(learners)
    ]
    everyone, usual = [*range(len(learners))], [*range(light or len(learners))]
    cheap = [place for place in range(light) if learners[place].cheap]
    nearest = next((e for e in learners[: len(usual)] if isinstance(e, DenseNeighbours)), None)
    centroid = next((at for at in cheap if isinstance(learners[at], DenseCentroid)), None)
    stages: list[Stage] = []

    def add(name: str, heard: list[int], confident: float) -> None:
        asked = [place for place in heard if not stages or place not in stages[-1].heard]
        combiner = Combiner([priors[place] for place in heard], multi_label)
        novelty = (
            nearest if heard == usual else None,
            centroid if nearest and len(heard) < light else None,
        )
        stages.append(Stage(name, asked, heard, combiner, confident, heard[-1] >= light, *novelty))

    is_blind = nearest and centroid is None
    if cheap_first and 1 < len(cheap) < light and not (multi_label or is_blind):
        add("cheap_stage", cheap, _SPARES_LEARNERS)
    if usual != everyone:
        add("first_stage", usual, _SPARES_TRANSFORMER)
    add("combiner", everyone, math.inf)
    return stages
