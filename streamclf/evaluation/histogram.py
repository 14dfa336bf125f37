"""Counts of values in fixed buckets."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Self

from msgspec import Struct


class Histogram(Struct, frozen=True):
    """`counts[i]` values lie in `(bounds[i - 1], bounds[i]]`. The last count has no upper bound."""

    bounds: tuple[float, ...]
    counts: tuple[int, ...]
    total: float = 0.0

    @classmethod
    def over(cls, *bounds: float) -> Self:
        return cls(bounds, (0,) * (len(bounds) + 1))

    def plus(self, values: Sequence[float]) -> Self:
        ordered = sorted(values)
        cuts = [0, *(bisect_right(ordered, bound) for bound in self.bounds), len(ordered)]
        buckets = zip(self.counts, pairwise(cuts), strict=True)
        counts = tuple(count + stop - start for count, (start, stop) in buckets)
        # Added one by one: the rounding of `sum` would depend on where batches end.
        return type(self)(self.bounds, counts, reduce(add, values, self.total))
