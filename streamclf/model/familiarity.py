"""Tells how familiar each document is: a repeat of a recent example, or mostly unknown words."""

import numpy as np
from msgspec import Struct

from streamclf.kernels.jit import Doubles, Flags, Floats, Hashes, leaf
from streamclf.records import Snapshot

_BUCKETS = 1 << 16
"""A bucket holds 16 bits of its latest four sketches. The table covers about 80,000 examples."""
_TAG = np.uint64(0xFFFF)
_LEAST_COVERAGE = 1 / 3
"""A document is unfamiliar if its coverage is under this share of the examples' mean."""
_MEMORY = 1000


class Familiar(Struct, frozen=True):
    """For each row, whether the row is a repeat, and whether its words are mostly unknown."""

    repeats: Flags
    """The row has an example's text, or nearly, as when both come from a template."""
    unfamiliar: Flags
    novelty: Doubles
    """From 0 at the usual coverage or more, to 1 where no word is known."""


class Familiarity:
    """A hash table of the examples' sketches, and their mean coverage."""

    def __init__(self) -> None:
        self._seen = np.zeros(_BUCKETS, np.uint64)
        self._usual = np.zeros(2)
        """The examples' mean coverage, and the number of examples in that mean."""

    def check(self, sketches: Hashes, coverage: Floats, learn: Flags) -> Familiar:
        """Compare each row with the earlier examples, and then count the row if labelled."""
        rows = len(learn)
        out = np.zeros(rows, np.bool_), np.empty(rows, np.bool_), np.empty(rows)
        _check(self._seen, self._usual, sketches, coverage, learn, *out)
        return Familiar(*out)

    def snapshot(self) -> Snapshot:
        used = np.flatnonzero(self._seen).astype(np.uint16)
        return {"buckets": used, "seen": self._seen[used], "usual": self._usual.copy()}

    def restore(self, snapshot: Snapshot) -> None:
        self._seen[snapshot["buckets"]], self._usual = snapshot["seen"], snapshot["usual"]


@leaf
def _check(
    seen: Hashes,
    usual: Doubles,
    sketches: Hashes,
    coverage: Floats,
    learn: Flags,
    repeats: Flags,
    unfamiliar: Flags,
    novelty: Doubles,
) -> None:
    for row in range(len(learn)):
        novelty[row] = max(0.0, 1 - coverage[row] / usual[0]) ** 2 if usual[0] else 1.0
        unfamiliar[row] = coverage[row] <= _LEAST_COVERAGE * usual[0]
        for sketch in sketches[row]:
            repeats[row] |= _was_seen(seen, sketch)
        if learn[row]:
            for sketch in sketches[row]:
                if not _was_seen(seen, sketch):
                    bucket, tag = _bucket_and_tag(sketch)
                    seen[bucket] = seen[bucket] << np.uint64(16) | tag
            usual[1] = min(usual[1] + 1, _MEMORY)
            usual[0] += (coverage[row] - usual[0]) / usual[1]


@leaf
def _was_seen(seen: Hashes, sketch: np.uint64) -> bool:
    bucket, tag = _bucket_and_tag(sketch)
    found = False
    for shift in range(0, 64, 16):
        found |= seen[bucket] >> np.uint64(shift) & _TAG == tag
    return found


@leaf
def _bucket_and_tag(sketch: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return a sketch's bucket and tag. A tag is never zero, which marks an empty place."""
    return sketch >> np.uint64(48), sketch >> np.uint64(32) & _TAG | np.uint64(1)
