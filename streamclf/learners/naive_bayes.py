"""Multinomial naive Bayes (McCallum and Nigam, 1998).

A class's score is `log P(class) + Σ value × log P(term | class)`, where `P(term | class)` is the
term's smoothed share of all that the class has counted. Terms that no class has counted are left
out. A correction moves a document's counts from the wrong class to the right class. Under tf-idf a
correction moves the weights that the document has now, which are near the weights that the document
was learned with.

Each cell keeps `log(1 + count / smoothing)` beside its count. That value is zero for a class that
never saw the term, so scoring reads only the cells that exist, and takes no logarithm per term.
"""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from streamclf.kernels.arena import Arena, add_scores, locate, room_to_locate, terms_held
from streamclf.kernels.arrays import padded
from streamclf.kernels.jit import Doubles, Flags, Floats, Indices, Ints, kernel, leaf
from streamclf.kernels.math import log
from streamclf.learners.base import LearnerSettings, Positive, TableLearner, Targets
from streamclf.records import Snapshot
from streamclf.text.vectors import Vectors, longest_row, row_of

_FADES_PER_HALF_LIFE = 4
"""Fading visits every cell, so counts fade in a few steps and not at each example."""
_FEWEST_DOCUMENTS = 1e-3
"""Keeps the prior finite for a class whose documents all faded or were taken back."""


class NaiveBayesSettings(LearnerSettings, frozen=True):
    subwords: bool = True
    smoothing: Positive = 0.006
    half_life: Annotated[int, Meta(ge=0, le=10**12)] = 1_000_000
    """The examples after which a count is worth half. With 0, nothing is forgotten, and after some
    tens of millions of examples the commonest terms' counts are too large to grow."""


class _Parameters(NamedTuple):
    smoothing: float
    fade_every: int
    share: float
    """What is left of a count after each fading."""


class _Totals(NamedTuple):
    documents: Doubles
    counts: Doubles
    examples: Ints


class NaiveBayes(TableLearner[NaiveBayesSettings]):
    Settings = NaiveBayesSettings
    noted = True
    cheap = True
    prior_weight = 3.0

    def __init__(self, settings: NaiveBayesSettings) -> None:
        super().__init__(settings)
        self._totals = _Totals(np.zeros(0), np.zeros(0), np.zeros(1, np.int64))
        half_life = settings.half_life
        every = max(1, half_life // _FADES_PER_HALF_LIFE)
        share = 0.5 ** (every / half_life) if half_life else 1.0
        self._rule = _Parameters(settings.smoothing, every, share)

    def _run_kernel(self, vectors: Vectors, targets: Targets, scores: Floats) -> None:
        (documents, counts, examples), classes = self._totals, scores.shape[1]
        if len(documents) < classes:
            self._totals = _Totals(padded(documents, classes), padded(counts, classes), examples)
        rule = self._rule
        if rule.share < 1 and examples.item() % rule.fade_every + len(scores) >= rule.fade_every:
            self.table.snapshots.before_changing_all()
        _predict_then_learn(self.table.arena, self._totals, rule, vectors, targets, scores)

    def keep(self, kept: Flags) -> None:
        dropped, counts = self.table.keep(kept), self._totals.counts
        counts -= np.bincount(dropped.keys, dropped.notes, len(counts))

    def _recount(self) -> None:
        entries = self.table.cells()
        self._totals.counts[:] = np.bincount(entries.keys, entries.notes, len(self._totals.counts))

    def snapshot(self, scoring_only: bool) -> Snapshot:
        totals = {name: array.copy() for name, array in self._totals._asdict().items()}
        return super().snapshot(scoring_only) | {"totals": totals}

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self._totals = _Totals(**snapshot["totals"])


@kernel
def _predict_then_learn(
    table: Arena,
    totals: _Totals,
    rule: _Parameters,
    vectors: Vectors,
    targets: Targets,
    scores: Floats,
) -> None:
    smoothing, fade_every, share = rule
    room = room_to_locate(longest_row(vectors))
    counts = np.empty(longest_row(vectors), np.float32)
    for row in range(len(scores)):
        terms, values = row_of(vectors, row)
        add_scores(table, terms, values, scores[row])
        _add_rest(table, totals, terms, values, smoothing, scores[row, : targets.known[row]])
        if not targets.learn[row]:
            continue
        for label in range(scores.shape[1]):
            change = int(targets.truth[row, label]) - int(targets.retracted[row, label])
            if change:
                cells = locate(table, terms, label, room)
                _count(table, totals, cells, values, label, change, smoothing, counts)
        totals.examples[0] += 1
        if share < 1 and totals.examples[0] % fade_every == 0:
            _fade(table, totals, share, smoothing)


@leaf
def _add_rest(
    table: Arena, totals: _Totals, terms: Indices, values: Floats, smoothing: float, scores: Floats
) -> None:
    """Add each class's prior, and the score of the counted terms as if unseen in the class."""
    length, held = 0.0, terms_held(table)
    for at, term in enumerate(terms):
        length += values[at] * np.float32(table.runs[term]["length"] > 0)
    for label in range(len(scores)):
        prior = log(max(totals.documents[label], _FEWEST_DOCUMENTS))
        whole = log(max(1.0, totals.counts[label] / smoothing + held))
        scores[label] += prior - length * whole


@leaf
def _count(
    table: Arena,
    totals: _Totals,
    cells: Indices,
    values: Floats,
    label: int,
    change: int,
    smoothing: float,
    counts: Floats,
) -> None:
    """Change a class's counts. `counts` is a buffer in which the logarithms are vectorized."""
    totals.documents[label] = max(0.0, totals.documents[label] + change)
    total = totals.counts[label]
    for at, cell in enumerate(cells):
        step = max(np.float32(change) * values[at], -table.notes[cell])
        counts[at] = table.notes[cell] = table.notes[cell] + step
        total += step
    totals.counts[label] = total
    for at in range(len(cells)):
        counts[at] = _weight(counts[at], smoothing)
    for at, cell in enumerate(cells):
        table.weights[cell] = counts[at]


@leaf
def _weight(count: np.float32, smoothing: float) -> np.float32:
    return log(np.float32(1) + count / np.float32(smoothing))


@leaf
def _fade(table: Arena, totals: _Totals, share: float, smoothing: float) -> None:
    for label in range(len(totals.counts)):
        totals.documents[label] *= share
        totals.counts[label] *= share
    for run in table.runs:
        for cell in range(run["start"], run["start"] + run["length"]):
            table.notes[cell] *= share
            table.weights[cell] = _weight(table.notes[cell], smoothing)
