"""The largest item and the sum of a row of scores.

In a plain loop each step waits for the one before, so these keep four partial results. The order of
the additions is fixed, and all processors give one result.
"""

import numpy as np

from streamclf.kernels.jit import Doubles, Floats, leaf

_LANES = 4


@leaf
def largest(values: Floats | Doubles) -> float:
    """The largest value, or minus infinity for none."""
    a = b = c = d = -np.inf
    whole = len(values) - len(values) % _LANES
    for at in range(0, whole, _LANES):
        a, b = max(a, values[at]), max(b, values[at + 1])
        c, d = max(c, values[at + 2]), max(d, values[at + 3])
    for at in range(whole, len(values)):
        a = max(a, values[at])
    return float(max(max(a, b), max(c, d)))


@leaf
def first_largest(values: Floats | Doubles) -> int:
    """The place of the first value that no other exceeds, or -1 for none."""
    best, first = largest(values), len(values)
    for at in range(len(values)):
        first = min(first, at if values[at] == best else len(values))
    return first if first < len(values) else min(len(values) - 1, 0)


@leaf
def sum_and_squares(values: Doubles) -> tuple[float, float]:
    """The sum of the values, and that of their squares."""
    a = b = c = d = aa = bb = cc = dd = 0.0
    whole = len(values) - len(values) % _LANES
    for at in range(0, whole, _LANES):
        w, x, y, z = values[at], values[at + 1], values[at + 2], values[at + 3]
        a, b, c, d = a + w, b + x, c + y, d + z
        aa, bb, cc, dd = aa + w * w, bb + x * x, cc + y * y, dd + z * z
    for at in range(whole, len(values)):
        a, aa = a + values[at], aa + values[at] * values[at]
    return a + b + (c + d), aa + bb + (cc + dd)


@leaf
def inner(one: Doubles, other: Doubles) -> float:
    """The dot product, over the length of `one`."""
    a = b = c = d = 0.0
    whole = len(one) - len(one) % _LANES
    for at in range(0, whole, _LANES):
        a, b = a + one[at] * other[at], b + one[at + 1] * other[at + 1]
        c, d = c + one[at + 2] * other[at + 2], d + one[at + 3] * other[at + 3]
    for at in range(whole, len(one)):
        a += one[at] * other[at]
    return a + b + (c + d)
