"""Bernoulli naive Bayes (McCallum and Nigam, 1998): absent terms count as well as present ones.

A class has a term with the probability `p = (count + smoothing) / (documents + 2 × smoothing)`. The
class's score is `log P(class)`, plus `log p` for each term of the vocabulary that is present and
`log(1 - p)` for each term that is absent. A correction moves a document's counts to the right
class.

The vocabulary is never scanned. Each class keeps the score of an empty document, and each present
term adds its log odds to that score. Terms with the same count have the same `p`, so the empty
score follows from a short tally of how many terms have each count.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta

from streamclf.kernels.arena import Arena, locate, room_to_locate, terms_held
from streamclf.kernels.arrays import padded
from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import Doubles, Floats, Indices, Ints, Records, kernel
from streamclf.learners.base import LearnerSettings, TableLearner, Targets
from streamclf.records import Snapshot
from streamclf.text.vectors import Vectors, longest_row, row_of

_GROUP = np.dtype([("count", "u4"), ("terms", "u4")], align=True)
_FEWEST_DOCUMENTS = 1e-3
"""Keeps the prior finite for a class whose documents were all taken back."""
_MOST_DOCUMENTS = 1 << 24
"""A cell can count no further, so a class with this many documents learns no more."""
_HUGE = 1e200


class BernoulliSettings(LearnerSettings, frozen=True):
    subwords: bool = True
    smoothing: Annotated[float, Meta(ge=1e-9, le=1e6)] = 0.003


class _Classes(NamedTuple):
    documents: Ints
    tallies: Records
    """For each class, how many terms have each count above zero, in order of count."""
    groups: Ints
    """The length of each tally."""
    absences: Doubles
    """What the counted terms take off the score of an empty document."""

    def with_room(self, size: int) -> Self:
        tallies, longest = padded(self.tallies, size), int(self.groups.max(initial=0))
        if not _has_room(tallies, longest):
            tallies = padded(tallies, 4 * longest + 64, axis=1)
        documents, groups = padded(self.documents, size), padded(self.groups, size)
        return type(self)(documents, tallies, groups, padded(self.absences, size))


class BernoulliNaiveBayes(TableLearner[BernoulliSettings]):
    """Bernoulli naive Bayes, on a table whose weights are counts of documents."""

    Settings = BernoulliSettings
    full_rows = False

    def __init__(self, settings: BernoulliSettings) -> None:
        super().__init__(settings)
        self._classes = _Classes(
            np.zeros(0, np.int64), np.zeros((0, 0), _GROUP), np.zeros(0, np.int64), np.zeros(0)
        )

    def _run_kernel(self, vectors: Vectors, targets: Targets, scores: Floats) -> None:
        row, smoothing = 0, self.settings.smoothing
        while row < len(scores):
            self._classes = self._classes.with_room(scores.shape[1])
            row = _predict_then_learn(
                self.table.arena, self._classes, vectors, targets, smoothing, row, scores
            )

    def _recount(self) -> None:
        self._tally_afresh(self._classes.documents)

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return super().snapshot(scoring_only) | {"documents": self._classes.documents.copy()}

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self._tally_afresh(snapshot["documents"])

    def _tally_afresh(self, documents: Ints) -> None:
        entries = self.table.cells()
        pairs = entries.keys.astype(np.int64) << 32 | entries.weights.astype(np.int64)
        pairs, terms = np.unique(pairs[entries.weights > 0], return_counts=True)
        groups = np.bincount(pairs >> 32, minlength=len(documents))
        tallies = np.zeros((len(documents), groups.max(initial=0)), _GROUP)
        used = np.arange(tallies.shape[1]) < groups[:, None]
        tallies["count"][used], tallies["terms"][used] = pairs & 0xFFFFFFFF, terms
        self._classes = _Classes(documents, tallies, groups, np.zeros(len(documents)))
        for label in range(len(documents)):
            _sum_absences(self._classes, label, self.settings.smoothing)


@kernel
def _predict_then_learn(
    table: Arena,
    classes: _Classes,
    vectors: Vectors,
    targets: Targets,
    smoothing: float,
    first: int,
    scores: Floats,
) -> int:
    """Run from the `first` row until a tally needs more room, and return the next row."""
    room = room_to_locate(longest_row(vectors))
    for row in range(first, len(scores)):
        terms, _ = row_of(vectors, row)
        _score(table, classes, terms, smoothing, scores[row])
        if not targets.learn[row]:
            continue
        cramped = False
        for label in range(scores.shape[1]):
            change = int(targets.truth[row, label]) - int(targets.retracted[row, label])
            if change and 0 <= classes.documents[label] + change <= _MOST_DOCUMENTS:
                _count(table, classes, locate(table, terms, label, room), label, change)
                _sum_absences(classes, label, smoothing)
                cramped |= not _has_room(classes.tallies, classes.groups[label])
        if cramped:
            return row + 1
    return len(scores)


@kernel
def _score(table: Arena, classes: _Classes, terms: Indices, smoothing: float, out: Floats) -> None:
    """Score as if no class had counted any term, and then correct for each cell."""
    # Multiplying, with a logarithm now and then, is much faster than adding logarithms.
    odds, log_odds, present = np.ones(len(out)), np.zeros(len(out)), 0
    for term in terms:
        prefetch(table.keys, table.runs[term]["start"])
        prefetch(table.weights, table.runs[term]["start"])
    for term in terms:
        run = table.runs[term]
        present += run["length"] > 0
        for cell in range(np.uint64(run["start"]), np.uint64(run["start"] + run["length"])):
            label, count = table.keys[cell], table.weights[cell]
            absence = _absence(count, classes.documents[label], smoothing)
            odds[label] *= (count + smoothing) / (smoothing * absence)
            if odds[label] > _HUGE:
                log_odds[label] += np.log(odds[label])
                odds[label] = 1
    absent = terms_held(table) - present
    for label in range(len(out)):
        documents = classes.documents[label]
        chance = smoothing / (documents + 2 * smoothing)
        uncounted = present * np.log(chance) + absent * np.log1p(-chance)
        counted = classes.absences[label] + log_odds[label] + np.log(odds[label])
        out[label] = np.log(max(documents, _FEWEST_DOCUMENTS)) + uncounted + counted


@kernel
def _count(table: Arena, classes: _Classes, cells: Indices, label: int, change: int) -> None:
    classes.documents[label] += change
    tally, groups = classes.tallies[label], classes.groups[label]
    for cell in cells:
        before = int(table.weights[cell])
        after = max(0, before + change)
        table.weights[cell] = after
        for count, terms_gained in ((before, -1), (after, 1)):
            groups = _tally(tally, groups, count, terms_gained)
    classes.groups[label] = groups


@kernel
def _absence(count: float, documents: int, smoothing: float) -> float:
    """Return `1 - p` for a term with this count, relative to `1 - p` for a count of zero."""
    return (max(0.0, documents - count) + smoothing) / (documents + smoothing)


@kernel
def _sum_absences(classes: _Classes, label: int, smoothing: float) -> None:
    total, documents = 0.0, classes.documents[label]
    for group in classes.tallies[label, : classes.groups[label]]:
        total += group["terms"] * np.log(_absence(float(group["count"]), documents, smoothing))
    classes.absences[label] = total


@kernel
def _tally(tally: Records, groups: int, count: int, change: int) -> int:
    """Note that one term more, or one less, has this count. Returns the tally's new length."""
    if count == 0:
        return groups
    at, stop = 0, min(groups, count)
    while at < stop:
        middle = (at + stop) // 2
        at, stop = (middle + 1, stop) if tally[middle]["count"] < count else (at, middle)
    if at == groups or tally[at]["count"] != count:
        for place in range(groups, at, -1):
            tally[place] = tally[place - 1]
        tally[at]["count"], tally[at]["terms"] = count, 1
        return groups + 1
    tally[at]["terms"] += change
    if tally[at]["terms"]:
        return groups
    for place in range(at + 1, groups):
        tally[place - 1] = tally[place]
    return groups - 1


@kernel
def _has_room(tallies: Records, groups: int) -> bool:
    """Whether the tallies can take a document, which may split each group and add another."""
    return bool(2 * groups + 1 <= tallies.shape[1])
