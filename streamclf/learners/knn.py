"""k nearest neighbours (Cover and Hart, 1967) by cosine, over a sliding window of examples.

An inverted index lists, for each term, the examples that have the term, oldest first. A query reads
the lists of its own terms, and so never meets an unrelated example. Two limits keep the search
fast: a document is known by its heaviest `terms` only, and each list is read from its newest end to
a `depth`. A correction takes the old example out, and a rehearsed example comes back in if it has
left the window.
"""

from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from streamclf.kernels.arena import Arena, append
from streamclf.kernels.arrays import padded, with_room
from streamclf.kernels.byte_lanes import MASK_WIDTH, between
from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import Flags, Floats, Hashes, Indices, Ints, kernel, leaf
from streamclf.kernels.sparse_table import Table
from streamclf.kernels.top_k import Room, heaviest, ranked, room_to_select
from streamclf.learners.base import Count, Learner, LearnerSettings, Neighbours, Targets, violations
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.vectors import Vectors, longest_row, row_of

_NEARLY_WRONG = 0.5
"""An edited window keeps an example unless its class led by more than this share of the votes."""
_ONE, _STEP, _CACHE_LINE, _AHEAD = map(np.uint64, (1, 8, 16, 48))
"""Distances in a term's list, in cells."""


class NearestNeighboursSettings(LearnerSettings, frozen=True):
    k: Count = 10
    window: Count = 5000
    votes: Literal["similarity", "majority"] = "similarity"
    edited: bool = False
    """Keep only the examples that the learner got wrong or nearly wrong."""
    terms: Count = 56
    depth: Count = 200


class _Parameters(NamedTuple):
    k: int
    window: int
    by_similarity: bool
    edited: bool
    terms: int
    depth: int


class _Examples(NamedTuple):
    """The stored examples, oldest first. Examples that left the window are removed in bulk."""

    truth: Flags
    fingerprints: Hashes
    withdrawn: Flags


class _Scratch(NamedTuple):
    """Buffers that successive searches reuse."""

    sums: Floats
    """Each example's similarity. Zero from the oldest example on, between searches."""
    shared: Floats
    selection: Room


class NearestNeighbours(Learner[NearestNeighboursSettings]):
    Settings = NearestNeighboursSettings
    multi_label = True
    rehearses = True
    finds_neighbours = True
    prior_weight = 0.25

    def __init__(self, settings: NearestNeighboursSettings) -> None:
        super().__init__(settings)
        k, window, by_similarity = settings.k, settings.window, settings.votes == "similarity"
        self._rule = _Parameters(
            k, window, by_similarity, settings.edited, settings.terms, settings.depth
        )
        self._index = Table()
        self._examples = _Examples(np.zeros((0, 0), "?"), np.zeros(0, "u8"), np.zeros(0, "?"))
        self._ids: list[str] = []

    def predict_then_learn(self, block: Block, targets: Targets, scores: Floats) -> None:
        if len(self._ids) >= 2 * self.settings.window:
            self.restore(self.snapshot(scoring_only=False))
        vectors, count = self.vectors(block), len(self._ids)
        self._index.reserve(block.terms, len(vectors.terms), 1)
        truth, fingerprints, withdrawn = self._examples
        room, classes = count + len(scores), scores.shape[1]
        if len(truth) < room or truth.shape[1] < classes:
            self._examples = _Examples(
                with_room(padded(truth, classes, axis=1), room),
                with_room(fingerprints, room),
                with_room(withdrawn, room),
            )
        stored = np.zeros(len(scores), np.bool_)
        _predict_then_learn(
            self._index.arena,
            self._examples,
            count,
            self._rule,
            vectors,
            block.fingerprints,
            block.corrects,
            targets,
            scores,
            stored,
        )
        self._ids += compress(block.ids, stored.tolist())

    def neighbours(self, block: Block, most: int) -> Neighbours:
        self._index.reserve(block.terms, 0, 1)
        places, index = np.full((len(block), most), -1), self._index.arena
        _list_nearest(
            index, self._examples, len(self._ids), self._rule, self.vectors(block), places
        )
        return Neighbours(places, self._ids, self._examples.truth)

    def keep(self, kept: Flags) -> None:
        self._index.keep(kept)

    @property
    def nbytes(self) -> int:
        return 0  # The window bounds the memory, however many terms there are.

    def snapshot(self, scoring_only: bool) -> Snapshot:
        """Save only the examples that are in the window."""
        oldest, count = max(0, len(self._ids) - self.settings.window), len(self._ids)
        lengths, keys, weights, _ = self._index.cells(first_key=oldest)
        examples = self._examples._asdict().items()
        return {
            "index": {"lengths": lengths, "keys": keys, "weights": weights},
            "examples": {name: column[oldest:count].copy() for name, column in examples},
            "ids": self._ids[oldest:],
        }

    def restore(self, snapshot: Snapshot) -> None:
        self._index.restore(snapshot["index"])
        self._examples = _Examples(**snapshot["examples"])
        self._ids = snapshot["ids"]


@kernel
def _predict_then_learn(
    index: Arena,
    examples: _Examples,
    count: int,
    rule: _Parameters,
    vectors: Vectors,
    fingerprints: Hashes,
    corrects: Flags,
    targets: Targets,
    scores: Floats,
    stored: Flags,
) -> None:
    """Score and then learn each row. `stored` gets the rows that were kept as examples."""
    scratch = _scratch(count + len(scores), longest_row(vectors))
    for row in range(len(scores)):
        terms, values = row_of(vectors, row)
        oldest = max(0, count - rule.window)
        if targets.rehearsed[row]:
            stored[row] = not _holds(examples.fingerprints[oldest:count], fingerprints[row])
        else:
            nearest, similarities = _nearest(index, examples, count, rule, terms, values, scratch)
            votes = _vote(examples, nearest, similarities, rule, targets.multi_label, scores[row])
            if corrects[row]:
                _withdraw(examples, oldest, count, fingerprints[row], targets, row)
            margin = _NEARLY_WRONG * votes / (2 if targets.multi_label else 1)
            easy = rule.edited and not len(violations(scores[row], targets, row, margin))
            stored[row] = targets.learn[row] and not easy
        if stored[row]:
            for at in heaviest(values, rule.terms, scratch.selection):
                index.weights[append(index, terms[at], count)] = values[at]
            for label in range(scores.shape[1]):
                examples.truth[count, label] = targets.truth[row, label]
            examples.fingerprints[count] = fingerprints[row]
            count += 1


@kernel
def _list_nearest(
    index: Arena, examples: _Examples, count: int, rule: _Parameters, vectors: Vectors, out: Ints
) -> None:
    scratch = _scratch(count, longest_row(vectors))
    for row in range(len(out)):
        terms, values = row_of(vectors, row)
        nearest, _ = _nearest(index, examples, count, rule, terms, values, scratch)
        for rank, example in enumerate(nearest[: out.shape[1]]):
            out[row, rank] = example


@kernel
def _scratch(examples: int, terms: int) -> _Scratch:
    sums, shared = np.zeros(examples, np.float32), np.empty(terms, np.float32)
    return _Scratch(sums, shared, room_to_select(max(examples, terms)))


@leaf
def _vote(
    examples: _Examples,
    nearest: Ints,
    similarities: Floats,
    rule: _Parameters,
    multi_label: bool,
    scores: Floats,
) -> float:
    """Add up the neighbours' votes by class, and return their total."""
    votes = np.float32(0)
    for place, example in enumerate(nearest):
        vote = similarities[place] if rule.by_similarity else np.float32(1)
        votes += vote
        for label in range(len(scores)):
            scores[label] += vote * examples.truth[example, label]
    if multi_label:  # A class needs more than half of the votes.
        for label in range(len(scores)):
            scores[label] -= votes / 2
    return float(votes)


@leaf
def _holds(fingerprints: Hashes, wanted: np.uint64) -> bool:
    found = 0
    for at in range(len(fingerprints)):
        found += fingerprints[at] == wanted
    return found > 0


@kernel
def _nearest(
    index: Arena,
    examples: _Examples,
    count: int,
    rule: _Parameters,
    terms: Indices,
    values: Floats,
    scratch: _Scratch,
) -> tuple[Ints, Floats]:
    """The nearest examples and their similarities, nearest first; of equals, the newest."""
    oldest, sums, shared = max(0, count - rule.window), scratch.sums, scratch.shared[: len(terms)]
    _share(index, oldest, terms, values, shared)
    places = heaviest(shared, rule.terms, scratch.selection)
    for at in places:
        _fetch_list(index, terms[at])
    for at in places:
        _add_list(index, terms[at], values[at], oldest, rule.depth, sums)
    window = sums[oldest:count]
    _clear(window, examples.withdrawn[oldest:count])
    nearest = ranked(window, rule.k, scratch.selection)
    similarities = np.empty(len(nearest), np.float32)
    for at, example in enumerate(nearest):
        nearest[at], similarities[at] = oldest + example, window[example]
    window[:] = 0
    return nearest, similarities


@leaf
def _clear(sums: Floats, withdrawn: Flags) -> None:
    """Zero the sums of withdrawn examples, which are few and so are sought 64 at a time."""
    whole = len(sums) - len(sums) % MASK_WIDTH
    for start in range(0, len(sums), MASK_WIDTH):
        if start == whole or between(withdrawn, start, 1, 1):
            for example in range(start, min(start + MASK_WIDTH, len(sums))):
                sums[example] *= np.float32(not withdrawn[example])


@leaf
def _share(index: Arena, oldest: int, terms: Indices, values: Floats, shared: Floats) -> None:
    """Copy the values, with zero for each term that no example in the window has."""
    runs, keys = index.runs, index.keys
    for term in terms:
        prefetch(runs, term)
    for term in terms:
        prefetch(keys, _newest(index, term))
    for at, term in enumerate(terms):
        in_window = (runs[term]["length"] > 0) & (keys[_newest(index, term)] >= oldest)
        shared[at] = values[at] * np.float32(in_window)


@leaf
def _newest(index: Arena, term: int) -> np.uint64:
    """Return the last cell of a term's list, or the arena's first cell for an empty list."""
    run = index.runs[term]
    return np.uint64(run["start"]) + np.uint64(run["length"]) - np.uint64(run["length"] > 0)


@leaf
def _fetch_list(index: Arena, term: int) -> None:
    newest = _newest(index, term)
    prefetch(index.weights, newest)
    prefetch(index.weights, newest - _CACHE_LINE)
    prefetch(index.keys, newest - _CACHE_LINE)


@leaf
def _add_list(
    index: Arena, term: int, value: np.float32, oldest: int, depth: int, sums: Floats
) -> None:
    """Add a term's list to the sums. A few examples before `oldest` may be added to as well."""
    run, keys, weights = index.runs[term], index.keys, index.weights
    cell = np.uint64(run["start"]) + np.uint64(run["length"])
    first = cell - min(np.uint64(run["length"]), np.uint64(depth))
    while cell >= first + _STEP and keys[cell - _ONE] >= oldest:
        prefetch(keys, cell - _AHEAD)
        prefetch(weights, cell - _AHEAD)
        for _ in range(_STEP):
            cell -= _ONE
            sums[keys[cell]] += value * weights[cell]
    while cell > first and keys[cell - _ONE] >= oldest:
        cell -= _ONE
        sums[keys[cell]] += value * weights[cell]


@leaf
def _withdraw(
    examples: _Examples, oldest: int, count: int, fingerprint: np.uint64, targets: Targets, row: int
) -> None:
    """Take out the newest example that has this row's terms and its retracted classes."""
    for example in range(count - 1, oldest - 1, -1):
        if examples.fingerprints[example] == fingerprint and not examples.withdrawn[example]:
            for label, retracted in enumerate(targets.retracted[row]):
                if examples.truth[example, label] != retracted:
                    break
            else:
                examples.withdrawn[example] = True
                return
