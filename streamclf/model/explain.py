"""Explains predictions by their deciding terms and their nearest examples.

Each distinct term of a block is scored alone, once, which gives a table of term by class. A term's
part in an answer is its weight in the document times its line of that table. The method needs
nothing from a learner but scores, and is exact for linear learners.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamclf.kernels.jit import Doubles, Floats, Indices, kernel
from streamclf.kernels.top_k import heaviest, room_to_select
from streamclf.learners.base import DenseLearner
from streamclf.model.ensemble import Ensemble
from streamclf.model.features import Features
from streamclf.records import Labels
from streamclf.text.block import Block
from streamclf.text.packing import pack_normalized
from streamclf.text.vectors import Vectors, longest_row, row_of

_SHOWN = 5
_HEAVIEST = 128
"""So many of a document's terms are candidates for its reasons."""
_COMMONEST = 4000
_TYPICAL_WEIGHT = 0.2
_MOST_SCORES = 1 << 18
"""Terms times classes that are scored together."""


class Reasons(NamedTuple):
    """The reasons for some answers, with an item for each answer in each list."""

    terms: list[dict[str, float]]
    neighbours: list[list[str]]
    neighbour_labels: list[list[Labels]]


def deciding_terms(
    block: Block,
    answers: Sequence[str | None],
    probabilities: Doubles,
    ensemble: Ensemble,
    features: Features,
) -> list[dict[str, float]]:
    """For each unlabelled row, the terms that favour its answer over the likeliest other class.

    With multi-label data the classes do not compete, so a term need only favour the answer.
    """
    if not ensemble.classes:
        return [{} for _ in answers]
    terms, values = np.zeros((len(block), _HEAVIEST), "u4"), np.zeros((len(block), _HEAVIEST), "f4")
    readable = block.rich.values * features.vocabulary.readable(block.rich.terms)
    _copy_heaviest(block.rich._replace(values=readable), terms, values)
    distinct, lines = np.unique(terms[values > 0], return_inverse=True)
    if not len(distinct):
        return [{} for _ in answers]
    column_of = {name: column for column, name in enumerate(ensemble.classes)}
    columns = np.array([column_of.get(name or "", -1) for name in answers])
    rivals = None
    if not ensemble.multi_label and len(column_of) > 1:
        others = np.where(np.arange(len(column_of)) == columns[:, None], -1, probabilities)
        rivals = others.argmax(axis=1)

    rows, leads, first = np.nonzero(values > 0)[0], np.empty(len(lines)), 0
    # The learners that find neighbours are slow to ask, and their reasons are the neighbours.
    for table in _term_scores(ensemble, features, distinct, embed=True, skip_neighbours=True):
        cells = np.flatnonzero((lines >= first) & (lines < first + len(table)))
        own, its_rows = lines[cells] - first, rows[cells]
        against = 0 if rivals is None else table[own, rivals[its_rows]]
        leads[cells], first = table[own, columns[its_rows]] - against, first + len(table)
    parts = np.zeros(terms.shape)
    parts[values > 0] = leads * values[values > 0] * (columns[rows] >= 0) / _TYPICAL_WEIGHT
    order = np.argsort(-parts, axis=1, kind="stable")[:, :_SHOWN]
    terms, parts = np.take_along_axis(terms, order, 1), np.take_along_axis(parts, order, 1).round(3)
    names = {term: features.vocabulary.name(term) for term in np.unique(terms[parts > 0]).tolist()}
    return [
        {names[term]: part for term, part in zip(*row, strict=True) if part > 0}
        for row in zip(terms.tolist(), parts.tolist(), strict=True)
    ]


def nearest_examples(
    block: Block, ensemble: Ensemble
) -> tuple[list[list[str]], list[list[Labels]]]:
    """Each unlabelled row's neighbours and their labels, from the first learner that finds any."""
    ids: list[list[str]] = [[] for _ in block.ids]
    labels: list[list[Labels]] = [[] for _ in block.ids]
    lacking = np.ones(len(block), np.bool_)
    for learner in ensemble.members.values():
        if not lacking.any():
            break
        asked = block if lacking.all() else block.rows(lacking)
        if not (found := learner.neighbours(asked, _SHOWN)):
            continue
        places, rows = found.places, np.flatnonzero(lacking)
        examples = np.unique(places[places >= 0])
        labels_of: dict[int, Labels] = dict.fromkeys(examples.tolist(), ())
        lines, columns = found.truth[examples].nonzero()
        for example, column in zip(examples[lines].tolist(), columns.tolist(), strict=True):
            labels_of[example] = tuple(sorted((*labels_of[example], ensemble.classes[column])))
        for row, nearest in zip(rows.tolist(), places.tolist(), strict=True):
            ids[row] = [found.ids[example] for example in nearest if example >= 0]
            labels[row] = [labels_of[example] for example in nearest if example >= 0]
        lacking[rows] = places[:, 0] < 0
    return ids, labels


def strongest_terms(ensemble: Ensemble, features: Features, count: int) -> dict[str, list[str]]:
    """Return, for each class, the common terms that favour the class most."""
    # Dense learners are too slow to ask about all the candidates that a rare class needs.
    dense = all(isinstance(each, DenseLearner) for each in ensemble.members.values())
    vocabulary, affordable = features.vocabulary, 2_000_000 // (1 + len(ensemble.classes))
    terms = vocabulary.commonest(_COMMONEST if dense else max(_COMMONEST, affordable))
    none = np.empty((0, len(ensemble.classes)))
    table = np.concatenate([none, *_term_scores(ensemble, features, terms, embed=dense)])
    if table.shape[1] > 1:
        table -= table.mean(axis=1, keepdims=True)
    order = np.argsort(-table, axis=0, kind="stable")[:count]
    return {
        name: list(map(vocabulary.name, terms[lines[table[lines, column] > 0]]))
        for column, (name, lines) in enumerate(zip(ensemble.classes, order.T, strict=True))
    }


def _term_scores(
    ensemble: Ensemble,
    features: Features,
    terms: Indices,
    embed: bool,
    skip_neighbours: bool = False,
) -> Iterator[Doubles]:
    """Term by class: what the term alone, at a typical weight, adds to the class's score.

    The table comes in parts, which bounds the memory. Without `embed`, dense learners add nothing.
    """
    step = max(_HEAVIEST, _MOST_SCORES // (1 + len(ensemble.classes)))
    for start in range(0, len(terms), step):
        part = terms[start : start + step]
        starts = np.concatenate([[0], np.arange(len(part) + 1)])  # The first row is empty.
        alone = Vectors(starts, part, np.full(len(part), _TYPICAL_WEIGHT, np.float32))
        embeddings = np.zeros((len(part) + 1, features.encoders.width), np.int8)
        if embed:
            names = pack_normalized(features.vocabulary.spellings(part))
            unit = features.encoders.encode((), names, np.zeros(len(part), np.bool_))
            embeddings[1:] = np.rint(unit * np.float32(_TYPICAL_WEIGHT))
        block = Block.of_vectors(alone, alone, embeddings, len(features.vocabulary))
        scores = ensemble.raw_scores(block, skip_neighbours)
        yield scores[1:] - scores[0]


@kernel
def _copy_heaviest(vectors: Vectors, terms: Indices, values: Floats) -> None:
    """Fill each row of `terms` and `values` with that row's heaviest terms."""
    room = room_to_select(longest_row(vectors))
    for row in range(len(terms)):
        own_terms, own_values = row_of(vectors, row)
        for place, at in enumerate(heaviest(own_values, terms.shape[1], room)):
            terms[row, place], values[row, place] = own_terms[at], own_values[at]
