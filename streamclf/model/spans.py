"""Splits a batch of documents at fixed counts of learned examples.

Whatever the model does not do row by row, it does at such cuts. They fall at the same examples
however the stream was batched, so the edges of a batch never show in a result.
"""

from bisect import bisect_left

Span = tuple[int, int, bool]
"""A start, a stop, and whether the last row brings the examples to a multiple of the interval."""


def spans(counts: list[int], interval: int, longest: int) -> list[Span]:
    """`counts` has the examples learned before each row, and last, those after the final row."""
    found, start, rows = [], 0, len(counts) - 1
    while start < rows:
        goal = (counts[start] // interval + 1) * interval
        stop = min(bisect_left(counts, goal, start), start + longest, rows)
        found.append((start, stop, counts[stop] == goal))
        start = stop
    return found
