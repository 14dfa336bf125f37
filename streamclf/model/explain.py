"""Explains predictions by scoring one term at a time.

The method needs nothing from a learner but scores. For linear learners, it gives each term's exact
part.
"""

from collections.abc import Sequence

import numpy as np

from streamclf.kernels.jit import Doubles, Floats, Indices
from streamclf.learners.base import DenseLearner
from streamclf.model.ensemble import Ensemble
from streamclf.model.features import Features
from streamclf.records import Document
from streamclf.text.block import Block
from streamclf.text.packing import pack
from streamclf.text.vectors import Vectors

_SHOWN = 5
_CANDIDATES = 4000
_TYPICAL_WEIGHT = 0.2


def explain_row(
    block: Block, classes: Sequence[str], ensemble: Ensemble, features: Features
) -> tuple[dict[str, dict[str, float]], list[str]]:
    """For a block of one unlabelled row, return the terms for each class, and the neighbours."""
    if not (known := [name for name in classes if name in ensemble.classes]):
        return {}, []
    vocabulary = features.vocabulary
    readable = vocabulary.readable(block.rich.terms)
    terms = block.rich.terms[readable]
    contributions = _contributions(ensemble, features, terms, block.rich.values[readable], True)
    strongest = {}
    for name in known:
        towards = contributions[:, ensemble.classes.index(name)]
        strongest[name] = {
            vocabulary.name(terms[at]): round(float(towards[at]), 3)
            for at in _strongest(towards, _SHOWN)
        }
    neighbours = (learner.neighbours(block) for learner in ensemble.members.values())
    return strongest, next(filter(None, neighbours), [])[:_SHOWN]


def strongest_terms(ensemble: Ensemble, features: Features, count: int) -> dict[str, list[str]]:
    """Return, for each class, the common terms that favour the class most."""
    # Dense learners are too slow to ask about all the candidates that a rare class needs.
    dense = all(isinstance(each, DenseLearner) for each in ensemble.members.values())
    vocabulary, affordable = features.vocabulary, 2_000_000 // (1 + len(ensemble.classes))
    terms = vocabulary.commonest(_CANDIDATES if dense else max(_CANDIDATES, affordable))
    values = np.full(len(terms), _TYPICAL_WEIGHT, np.float32)
    contributions = _contributions(ensemble, features, terms, values, dense)
    return {
        name: [vocabulary.name(terms[at]) for at in _strongest(contributions[:, column], count)]
        for column, name in enumerate(ensemble.classes)
    }


def _contributions(
    ensemble: Ensemble, features: Features, terms: Indices, values: Floats, embed: bool
) -> Doubles:
    """Term by class: how much more the term alone does for that class than for the others."""
    starts = np.concatenate([[0], np.arange(len(terms) + 1)])  # The first row is empty.
    alone = Vectors(starts, terms, values)
    embeddings = np.zeros((len(terms) + 1, features.encoders.width), np.int8)
    if embed:
        names = [Document("", features.vocabulary.name(term)) for term in terms]
        unit = features.encoders.encode(names, pack(names), np.zeros(len(names), np.bool_))
        embeddings[1:] = np.rint(unit * values[:, None].clip(0, 1))
    block = Block.of_vectors(alone, alone, embeddings, len(features.vocabulary))
    raw_scores = ensemble.raw_scores(block)
    contributions: Doubles = raw_scores[1:] - raw_scores[0]
    return (
        contributions - contributions.mean(axis=1, keepdims=True)
        if contributions.shape[1] > 1
        else contributions
    )


def _strongest(contributions: Doubles, count: int) -> list[int]:
    return [
        at
        for at in np.argsort(-contributions, kind="stable")[:count].tolist()
        if contributions[at] > 0
    ]
