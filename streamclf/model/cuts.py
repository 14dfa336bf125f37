"""Splits a batch of documents at fixed counts of learned examples.

Whatever the model does not do row by row, it does at such cuts. They fall at the same examples
however the stream was batched, so the edges of a batch never show in a result.
"""

from bisect import bisect_left
from collections.abc import Iterator


def multiples(versions: list[int], interval: int) -> Iterator[int]:
    """Each place just after a row that brings the examples to a multiple of the interval.

    `versions` has the examples learned before each row, and last, those after the final row.
    """
    for goal in range(versions[0] - versions[0] % interval + interval, versions[-1] + 1, interval):
        yield bisect_left(versions, goal)
