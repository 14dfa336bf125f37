"""Discounts examples that come in a run of one class too long for chance to explain.

Such an example is no fair test of a model that has just learned the previous examples. The
example's weight is `min(1, 100 × share ^ run)`, where `run` counts the preceding examples of the
same class, and `share` is that class's share of the examples before the run. Where long runs have
become the rule, a short run is probably the start of a long run, so the factor of 100 is dropped.

With multi-label data, a run is of equal lists, and the share is that of the rarest class in the
list.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from streamclf.kernels.arrays import padded
from streamclf.kernels.jit import Doubles, Flags, Ints, leaf
from streamclf.learners.base import Targets
from streamclf.records import Snapshot

REHEARSALS = 3
"""The number of earlier examples that follow each example in a long run."""

_FAIR = 0.5
"""An example that weighs at least this much counts as a test of the model."""
_ODDS = 100.0
_SHARE_MEMORY = 2000
_GROUPED, _GROUPED_MEMORY = 0.3, 64
"""Long runs are the rule when they hold this share of about this many latest examples."""
_CHANCE, _SHARE, _IN_LONG_RUNS = range(3)


class Discounts(Struct, frozen=True):
    """How much each row counts as a test of the model."""

    weights: Doubles
    """Each row's weight. A row without labels weighs 0."""
    fair: Flags
    """The row weighs enough to be a test, and is no correction."""
    rehearsals: Ints


class _Counts(NamedTuple):
    """The state of `Runs`, as arrays for its kernel."""

    shares: Doubles
    """Each class's share of the recent examples. Place 0 is for examples with no class."""
    latest: Flags
    """The classes of the latest example, in the same places."""
    run: Doubles
    """The present run's probability and its share, and the share of examples in long runs."""
    examples: Ints


class Runs:
    """Follows the class shares and the present run of equal labels."""

    def __init__(self) -> None:
        self._counts = _Counts(np.zeros(1), np.zeros(1, "?"), np.zeros(3), np.zeros(1, "i8"))

    @property
    def shares(self) -> list[float]:
        """Each class's share of the recent examples."""
        return list(self._counts.shares[1:].tolist())

    def discount(self, targets: Targets, corrects: Flags) -> Discounts:
        """Weigh each row by the earlier examples, and then count the row."""
        shares, latest, run, examples = self._counts
        if len(shares) < (size := targets.truth.shape[1] + 1):
            self._counts = _Counts(padded(shares, size), padded(latest, size), run, examples)
        rows = len(corrects)
        out = np.zeros(rows), np.zeros(rows, np.bool_), np.zeros(rows, np.int64)
        _discount(self._counts, targets.learn, targets.truth, corrects, out)
        return Discounts(*out)

    def snapshot(self) -> Snapshot:
        return {name: array.copy() for name, array in self._counts._asdict().items()}

    def restore(self, snapshot: Snapshot) -> None:
        self._counts = _Counts(**snapshot)


@leaf
def _discount(
    counts: _Counts, learn: Flags, truths: Flags, corrects: Flags, out: tuple[Doubles, Flags, Ints]
) -> None:
    (shares, latest, run, examples), (weights, fair, rehearsals) = counts, out
    for row, truth in enumerate(truths):
        if not learn[row]:
            continue
        examples[0] += 1
        pace, classless = 1 / min(examples[0] + 1, _SHARE_MEMORY), True
        for belongs in truth:
            classless &= not belongs
        same, share = True, 1.0
        for place in range(len(truth) + 1):
            present = truth[place - 1] if place else classless
            same, latest[place] = same and latest[place] == present, present
            share = min(share, shares[place]) if present else share
            shares[place] += pace * (present - shares[place])
        if same:
            run[_CHANCE] *= run[_SHARE] if run[_CHANCE] > 1e-30 else 0
        else:
            run[_CHANCE], run[_SHARE] = 1, share
        odds = 1 if run[_IN_LONG_RUNS] > _GROUPED else _ODDS
        weights[row], in_long_run = min(1, odds * run[_CHANCE]), _ODDS * run[_CHANCE] < _FAIR
        fair[row] = weights[row] >= _FAIR and not corrects[row]
        rehearsals[row] = REHEARSALS * in_long_run
        run[_IN_LONG_RUNS] += (in_long_run - run[_IN_LONG_RUNS]) / _GROUPED_MEMORY
