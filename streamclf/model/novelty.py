"""Measures a document's novelty, from its cosine to its class's nearest example or centroid.

What counts as near differs between streams. So, as in conformal prediction, a cosine is ranked
among the cosines that recent examples had before they were learned. Novelty is 0.5 where one
example in 20 was as far from the others, and nears 1 where no example was.
"""

import numpy as np

from streamclf.kernels.jit import Doubles, Flags, Floats, Ints, leaf
from streamclf.records import Snapshot
from streamclf.text.block import Block

_BINS = 256
_KEPT = 1 - 1 / 1000
"""The ranks are among about the last thousand examples."""
_MIDPOINT = 0.05
UNUSUAL, OUTLYING, ALIEN = 0.11, 0.32, 0.91
"""The novelties that 30% of the examples reach, 10%, and one in 200."""


class Novelty:
    """The distribution of the recent examples' cosines."""

    def __init__(self, offset: float = 0.0) -> None:
        """`offset` is added to what `check` is given, to make cosines of it."""
        self._offset = offset
        self._at_most = np.zeros(_BINS)
        """For each bin, the faded count of the examples in or below the bin."""

    def check(self, cosines: Floats, best: Ints, block: Block) -> Doubles:
        """Return each row's novelty among the earlier examples, and then count a new example.

        `cosines` is row by class, and `best` has each row's likeliest class, or -1.
        """
        novelty = np.empty(len(best))
        kinds = block.learn, block.repeats, block.corrects
        _check(self._at_most, cosines, self._offset, best, kinds, novelty)
        return novelty

    def snapshot(self) -> Snapshot:
        return {"at_most": self._at_most.copy()}

    def restore(self, snapshot: Snapshot) -> None:
        self._at_most = snapshot["at_most"]


@leaf
def _check(
    at_most: Doubles,
    cosines: Floats,
    offset: float,
    best: Ints,
    kinds: tuple[Flags, Flags, Flags],
    novelty: Doubles,
) -> None:
    learn, repeats, corrects = kinds
    for row in range(len(best)):
        label = best[row]
        if label < 0:
            novelty[row] = 1
            continue
        place = min(max(int((cosines[row, label] + offset) * _BINS), 0), _BINS - 1)
        rank = (at_most[place] + 0.5) / (at_most[-1] + 1)  # The row itself counts as half a row.
        odds = _MIDPOINT * (1 - rank)
        novelty[row] = odds / (odds + (1 - _MIDPOINT) * rank)
        counted = learn[row] and not (repeats[row] or corrects[row])
        for other in range(_BINS if counted else 0):
            at_most[other] = at_most[other] * _KEPT + (other >= place)
