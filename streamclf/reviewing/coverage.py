"""Measures how much of the traffic a label would cover that no label covers yet.

This is facility location on the graph of nearest documents, with each document weighed by the
model's doubt about it. A document counts only for its neighbours, so an outlier covers nothing.
"""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from streamclf.examples.entries import WAITING
from streamclf.grouping.space import Space, opening
from streamclf.reviewing.scan import EXAMPLES, UNLABELLED, Condition, StoreScan
from streamclf.task.task import Task

_YOUNG = 1000
"""The examples over which coverage gives way to margins."""
_MOST_SURVEYED = 5000
_STALE = 0.25
"""A survey is repeated once the waiting documents have grown by this share."""


def weight_of_coverage(task: Task) -> float:
    """What one document's worth of coverage counts for, against a margin."""
    return max(0.0, _YOUNG / (task.model.version + 1) - 1)


class Coverage:
    """A survey of the waiting documents and the examples, which keeps their ids and no text.

    It may be made on any thread. Call its methods only in a turn with the task.
    """

    def __init__(self, scan: StoreScan) -> None:
        self._end = self._surveyed_end = scan.end
        self._waiting = scan.waiting
        # Multiplicative hashing spreads the sample over an archive that is sorted by subject.
        share = _MOST_SURVEYED / max(scan.waiting, _MOST_SURVEYED)
        sampled = Condition("document % 65536 * 40503 % 65536 < ?", [65536 * share])
        waiting = islice(scan.newest_first(UNLABELLED, sampled), _MOST_SURVEYED)
        texts = {each.id: opening(each.text or "") for each in waiting}
        unlabelled, examples = len(texts), islice(scan.newest_first(EXAMPLES), _YOUNG)
        texts |= {each.id: opening(each.text or "") for each in examples}
        self._rows = {id: row for row, id in enumerate(texts)}
        graph = Space([*texts.values()]).points.graph() if texts else csr_array((0, 0))
        self._covers = graph.T.tocsr()
        """Row `r` has the documents that have `r` among their nearest, and their similarities."""
        self._sources = np.repeat(np.arange(len(texts)), np.diff(self._covers.indptr))
        self._covered = np.zeros(len(texts), np.float32)
        self._doubts = np.full(len(texts), np.nan)
        for id in islice(texts, unlabelled, None):
            self.cover(id)

    def is_current(self, task: Task) -> bool:
        """Entries come from labels too, and those need no new survey."""
        cursors = task.ledger.cursors
        labelled = max(0, self._waiting - cursors.counts[WAITING])
        return cursors.end - self._surveyed_end - labelled <= _STALE * self._waiting

    def note_margins(self, margins: Iterable[tuple[str, float]]) -> None:
        for id, margin in margins:
            if (row := self._rows.get(id)) is not None:
                self._doubts[row] = 1 - margin

    def cover(self, id: str) -> None:
        """Count a document as labelled."""
        if (row := self._rows.get(id)) is not None:
            cells = slice(*self._covers.indptr[row : row + 2])
            np.maximum.at(self._covered, self._covers.indices[cells], self._covers.data[cells])

    def gains(self, task: Task) -> dict[str, float]:
        """By id, the doubtful traffic that a label would bring nearer to an example."""
        store, end = task.ledger.store, task.ledger.cursors.end
        for entries in store.in_parts(store.examples_added(self._end, end)):
            for entry in entries:
                self.cover(entry.id)
        self._end, targets = end, self._covers.indices
        known = self._doubts[np.isfinite(self._doubts)]
        doubts = np.nan_to_num(self._doubts, nan=known.mean() if len(known) else 1)
        gains = (self._covers.data - self._covered[targets]).clip(0) * doubts[targets]
        gains = np.bincount(self._sources, gains * (targets != self._sources), len(doubts))
        return dict(zip(self._rows, gains.tolist(), strict=True))
