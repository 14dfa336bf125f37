"""An incremental decision tree on the presence of terms (Quinlan, 1986; Utgoff, 1989).

A leaf answers with each class's share of the examples that reached the leaf. The latest examples
are kept in a window. Each time that a leaf has a tenth more examples, the leaf looks among them for
the term with the highest information gain, and splits if the gain is more than chance would give.
The two new leaves inherit the examples, so they answer well at once and may split in turn.

Early splits rest on few examples. So a branch looks again each time that its examples have
doubled, and grows anew if another term now gains far more than its own.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta

from streamclf.kernels.arrays import padded, with_room
from streamclf.kernels.jit import Doubles, Flags, Floats, Indices, Ints, kernel
from streamclf.learners.base import Count, Learner, LearnerSettings, NonNegative, Targets
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.vectors import Vectors, row_of

_LEAF, _FREE = -1, -2
_LEAF_GROWTH, _BRANCH_GROWTH, _FEWEST_NEW = 0.1, 1.0, 4
_FAR_MORE = 1.5
_SAMPLE = 2000
"""A node looks at no more examples than this, which keeps the pause short."""
_CLASS_BITS = 16
_ROUNDING = 1e-6


class TreeSettings(LearnerSettings, frozen=True):
    leaves: Annotated[int, Meta(ge=1, le=100_000)] = 1000
    window: Count = 20_000
    caution: NonNegative = 1.0
    """Scales the gain that a split needs."""


class _Nodes(NamedTuple):
    """The tree as arrays: the root, and then pairs of siblings."""

    terms: Ints
    """The term that a branch tests. Otherwise `_LEAF` or `_FREE`."""
    children: Ints
    """A branch's child for documents without the term. The next node is for documents with it."""
    patience: Ints
    """The number of examples that a node waits for before looking for a split."""
    counts: Ints
    """Leaf by class."""


class _Window(NamedTuple):
    """The latest examples, oldest first. Example `e` has `terms[starts[e]:starts[e + 1]]`."""

    starts: Ints
    terms: Indices
    labels: Ints
    leaves: Ints

    def between(self, first: int, stop: int) -> Self:
        starts, labels, leaves = self.starts[first : stop + 1], self.labels, self.leaves
        terms = self.terms[starts[0] : starts[-1]].copy()
        return type(self)(
            starts - starts[0], terms, labels[first:stop].copy(), leaves[first:stop].copy()
        )


class Tree(Learner[TreeSettings]):
    Settings = TreeSettings
    truncates = False

    def __init__(self, settings: TreeSettings) -> None:
        super().__init__(settings)
        size = 2 * settings.leaves - 1
        terms, patience = np.full(size, _FREE), np.full(size, _FEWEST_NEW)
        self._nodes = _Nodes(terms, np.zeros_like(terms), patience, np.zeros((size, 0), np.int64))
        self._nodes.terms[0] = _LEAF
        self._window = _Window(np.zeros(1, "i8"), np.zeros(0, "u4"), *np.zeros((2, 0), "i8"))
        self._examples = 0
        self._present: Flags = np.zeros(0, np.bool_)
        """Scratch space, by term."""

    def predict_then_learn(self, block: Block, targets: Targets, scores: Floats) -> None:
        vectors, most, row = self.vectors(block), self.settings.window, 0
        self._present = with_room(self._present, block.terms)
        self._nodes = self._nodes._replace(counts=padded(self._nodes.counts, scores.shape[1], 1))
        while row < len(block):
            self._reserve(len(block), len(vectors.terms))
            grown = self._nodes, self._window, self._examples, most
            row, self._examples, due = _predict_then_learn(
                *grown, self._present, vectors, targets, row, scores
            )
            if self._examples > most:
                self._hold(self._window.between(1 + most // 8, self._examples))
            waiting = [due] if due >= 0 else []
            while waiting:
                waiting += self._look(waiting.pop())

    def keep(self, kept: Flags) -> None:
        """Forget terms. A branch that loses its term becomes a leaf, and soon splits anew."""
        terms = self._nodes.terms
        for node in self._below(0):
            if terms[node] >= 0 and not kept[terms[node]]:
                self._cut_back(node)
        terms[terms >= 0] = np.cumsum(kept)[terms[terms >= 0]] - 1
        window = self._window.between(0, self._examples)
        rows = Vectors(window.starts, window.terms, np.zeros(len(window.terms), "f4")).keeping(kept)
        self._hold(window._replace(starts=rows.starts, terms=rows.terms))

    @property
    def nbytes(self) -> int:
        return int(self._window.starts[self._examples]) * self._window.terms.itemsize

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return {
            "nodes": {name: part.copy() for name, part in self._nodes._asdict().items()},
            "window": self._window.between(0, 0 if scoring_only else self._examples)._asdict(),
        }

    def restore(self, snapshot: Snapshot) -> None:
        self._nodes = _Nodes(**snapshot["nodes"])
        self._hold(_Window(**snapshot["window"]))

    def describe(self, term_name: Callable[[int], str], classes: Sequence[str]) -> list[str]:
        """Return the rules, as nested conditions. The first condition that holds applies."""
        terms, children, _, counts = self._nodes
        lines, waiting = [], [(0, "", "always")] if counts.any() else []
        while waiting:
            node, indent, condition = waiting.pop()
            if terms[node] == _LEAF:
                best, total = counts[node].argmax(), counts[node].sum()
                scored = f"{classes[best]} ({counts[node, best]} of {total})"
                lines.append(f"{indent}{condition}: {scored}")
                continue
            if condition not in ("always", "else"):
                lines.append(f"{indent}{condition}:")
                indent += "  "
            question = f'{"elif" if condition == "else" else "if"} "{term_name(terms[node])}"'
            waiting += [(children[node], indent, "else"), (children[node] + 1, indent, question)]
        return lines

    def _look(self, node: int) -> list[int]:
        """Split the node if a term gains enough, and return the new leaves."""
        terms, children, patience, counts = self._nodes
        examples = self._examples_at(self._below(node))
        growth = _LEAF_GROWTH if terms[node] == _LEAF else _BRANCH_GROWTH
        patience[node] = max(_FEWEST_NEW, growth * len(examples))
        if terms[node] == _LEAF and _FREE not in terms:
            return []
        term = self._better_term(examples[-_SAMPLE:], terms[node])
        if term is None:
            return []
        self._cut_back(node)
        counts[node] = 0
        child = int(np.argmax(terms == _FREE))
        terms[node], children[node], terms[child : child + 2] = term, child, _LEAF
        patience[node] = max(_FEWEST_NEW, _BRANCH_GROWTH * len(examples))
        _hand_down(self._nodes, self._window, examples, node)
        return [child, child + 1]

    def _better_term(self, examples: Ints, current: int) -> int | None:
        totals = np.bincount(self._window.labels[examples])
        if (classes := np.count_nonzero(totals)) < 2:
            return None
        terms, gains = _gains(np.sort(_occurrences(self._window, examples)), totals)
        # What the best of so many terms that say nothing about the class may be expected to gain.
        chance = np.log(1 + len(terms)) + (classes - 1) / 2
        needed = max(self.settings.caution * chance, _FAR_MORE * gains[terms == current].sum())
        return int(terms[gains.argmax()]) if gains.max(initial=0) > needed + _ROUNDING else None

    def _cut_back(self, node: int) -> None:
        terms, _, patience, counts = self._nodes
        below = self._below(node)
        self._window.leaves[self._examples_at(below)] = node
        total = counts[below].sum(axis=0)
        terms[below], counts[below] = _FREE, 0
        terms[node], counts[node], patience[node] = _LEAF, total, _FEWEST_NEW

    def _below(self, node: int) -> list[int]:
        """Return the node and its descendants, parents first."""
        nodes = [node]
        for parent in nodes:
            if self._nodes.terms[parent] >= 0:
                nodes += [self._nodes.children[parent], self._nodes.children[parent] + 1]
        return nodes

    def _examples_at(self, nodes: list[int]) -> Ints:
        wanted = np.zeros(len(self._nodes.terms), np.bool_)
        wanted[nodes] = True
        return np.flatnonzero(wanted[self._window.leaves[: self._examples]])

    def _hold(self, window: _Window) -> None:
        self._window, self._examples = window, len(window.labels)

    def _reserve(self, rows: int, cells: int) -> None:
        starts, terms, labels, leaves = self._window
        size, terms = self._examples + rows + 1, with_room(terms, starts[self._examples] + cells)
        self._window = _Window(
            with_room(starts, size), terms, with_room(labels, size), with_room(leaves, size)
        )


@kernel
def _predict_then_learn(
    nodes: _Nodes,
    window: _Window,
    examples: int,
    most: int,
    present: Flags,
    vectors: Vectors,
    targets: Targets,
    first: int,
    scores: Floats,
) -> tuple[int, int, int]:
    """Run from the `first` row until a node is due to look for a split, or the window is full.

    Returns the next row, the number of examples, and the node that is due or -1.
    """
    for row in range(first, len(scores)):
        terms, _ = row_of(vectors, row)
        leaf, due = _descend(nodes, present, terms, targets.learn[row])
        total = max(1, nodes.counts[leaf].sum())
        for label in range(scores.shape[1]):
            scores[row, label] = nodes.counts[leaf, label] / total
        if targets.learn[row]:
            actual, start = np.argmax(targets.truth[row]), window.starts[examples]
            nodes.counts[leaf, actual] += 1
            for at, term in enumerate(terms):
                window.terms[start + at] = term
            window.labels[examples], window.leaves[examples] = actual, leaf
            examples += 1
            window.starts[examples] = start + len(terms)
            if due >= 0 or examples > most:
                return row + 1, examples, due
    return len(scores), examples, -1


@kernel
def _descend(nodes: _Nodes, present: Flags, terms: Indices, learn: bool) -> tuple[int, int]:
    """Returns the leaf, and the first node on the way whose patience has run out or -1."""
    for term in terms:
        present[term] = True
    node, due = 0, -1
    while True:
        nodes.patience[node] -= learn
        if due < 0 and nodes.patience[node] <= 0:
            due = node
        if nodes.terms[node] == _LEAF:
            break
        node = nodes.children[node] + present[nodes.terms[node]]
    for term in terms:
        present[term] = False
    return node, due


@kernel
def _occurrences(window: _Window, examples: Ints) -> Ints:
    """Each term of each example, packed with the example's class so that both sort as one."""
    size = 0
    for example in examples:
        size += window.starts[example + 1] - window.starts[example]
    packed = np.empty(size, np.int64)
    for example in examples:
        for term in window.terms[window.starts[example] : window.starts[example + 1]]:
            size -= 1
            packed[size] = np.int64(term) << _CLASS_BITS | window.labels[example]
    return packed


@kernel
def _gains(occurrences: Ints, totals: Ints) -> tuple[Ints, Doubles]:
    """The terms that recur, and the information that each gains, in nats over all the examples."""
    examples = totals.sum()
    n_log_n = np.zeros(examples + 1)
    for count in range(1, examples + 1):
        n_log_n[count] = count * np.log(count)

    def entropy(part: int, whole: int) -> float:
        return float(n_log_n[whole] - n_log_n[part] - n_log_n[whole - part])

    terms, gains = np.empty(len(occurrences), np.int64), np.empty(len(occurrences))
    at = found = 0
    while at < len(occurrences):
        term, term_start, within_classes = occurrences[at] >> _CLASS_BITS, at, 0.0
        while at < len(occurrences) and occurrences[at] >> _CLASS_BITS == term:
            start, label = at, occurrences[at] - (term << _CLASS_BITS)
            while at < len(occurrences) and occurrences[at] == occurrences[start]:
                at += 1
            within_classes += entropy(at - start, totals[label])
        if at - term_start > 1:
            terms[found], gains[found] = term, entropy(at - term_start, examples) - within_classes
            found += 1
    return terms[:found], gains[:found]


@kernel
def _hand_down(nodes: _Nodes, window: _Window, examples: Ints, branch: int) -> None:
    for example in examples:
        leaf = nodes.children[branch]
        for term in window.terms[window.starts[example] : window.starts[example + 1]]:
            leaf += term == nodes.terms[branch]
        window.leaves[example] = leaf
        nodes.counts[leaf, window.labels[example]] += 1
