"""Why the model answers as it does, found by showing it one term at a time.

That asks nothing of a learner but scores. For the linear ones, it gives each term's exact part.
"""

import numpy as np

from streamclf.block import Block
from streamclf.compiled import Doubles, Floats, Indices
from streamclf.ensemble import Ensemble
from streamclf.records import Prediction
from streamclf.text.vectors import Vectors
from streamclf.text.vocabulary import Vocabulary

_SHOWN = 5
_CANDIDATES = 4000
_TYPICAL_WEIGHT = 0.2


def explain(
    prediction: Prediction, block: Block, ensemble: Ensemble, vocabulary: Vocabulary
) -> None:
    """Add reasons to the prediction for a block of one unlabelled row."""
    prediction.terms, prediction.neighbours = {}, []
    if prediction.label is None:
        return
    readable = vocabulary.readable(block.rich.terms)
    terms = block.rich.terms[readable]
    pushes = _pushes(ensemble, terms, block.rich.values[readable], block.terms)
    towards = pushes[:, ensemble.classes.index(prediction.label)]
    for at in _strongest(towards, _SHOWN):
        prediction.terms[vocabulary.name(terms[at])] = round(float(towards[at]), 3)
    for learner in ensemble.members.values():
        prediction.neighbours = prediction.neighbours or learner.neighbours(block)[:_SHOWN]


def strongest_terms(ensemble: Ensemble, vocabulary: Vocabulary, count: int) -> dict[str, list[str]]:
    """For each class, the common terms that speak for it most."""
    terms = vocabulary.commonest(max(_CANDIDATES, 2_000_000 // (1 + len(ensemble.classes))))
    values = np.full(len(terms), _TYPICAL_WEIGHT, np.float32)
    pushes = _pushes(ensemble, terms, values, len(vocabulary))
    return {
        name: [vocabulary.name(terms[at]) for at in _strongest(pushes[:, column], count)]
        for column, name in enumerate(ensemble.classes)
    }


def _pushes(ensemble: Ensemble, terms: Indices, values: Floats, size: int) -> Doubles:
    """Term by class: how much more the term alone does for that class than for the others."""
    starts = np.concatenate([[0], np.arange(len(terms) + 1)])  # The first row is empty.
    alone = Vectors(starts, terms, values)
    leanings = ensemble.leanings(Block.of_vectors(alone, alone, size))
    pushes: Doubles = leanings[1:] - leanings[0]
    return pushes - pushes.mean(axis=1, keepdims=True) if pushes.shape[1] > 1 else pushes


def _strongest(pushes: Doubles, count: int) -> list[int]:
    return [at for at in np.argsort(-pushes, kind="stable")[:count].tolist() if pushes[at] > 0]
