"""Steps that scans of bytes share: masks of 64 bytes, and hashes of 32 bytes at a time."""

import numpy as np

from streamclf.kernels.byte_lanes import DOT_WIDTH, MASK_WIDTH, dot_bytes, lowest_bit
from streamclf.kernels.intrinsics import popcount
from streamclf.kernels.jit import Bytes, Hashes, Indices, leaf

_ONE, _ALL = np.uint64(1), np.uint64(2**64 - 1)


def powers_of(base: int) -> Hashes:
    """The table that `polynomial` takes."""
    falling = [base**power % 2**64 for power in range(DOT_WIDTH, -1, -1)]
    return np.array(falling + [0] * DOT_WIDTH, np.uint64)


@leaf
def polynomial(content: Bytes, start: int, stop: int, powers: Hashes) -> np.uint64:
    """The number that has `content[start:stop]` as its digits. At least 32 bytes must follow."""
    total = np.uint64(0)
    while start < stop:
        missing = np.uint64(max(DOT_WIDTH - (stop - start), 0))
        total = total * powers[missing] + dot_bytes(content, start, powers, missing + _ONE)
        start += DOT_WIDTH
    return total


@leaf
def first_bits(count: int) -> np.uint64:
    """Return a mask of the lowest `count` bits, for a count of at least 1."""
    return _ALL >> np.uint64(max(MASK_WIDTH - count, 0))


@leaf
def append_places(mask: np.uint64, first: int, places: Indices, count: int) -> int:
    """Append the places of a mask's bits, eight at a time, and return the new count."""
    stop = count + popcount(mask)
    while count < stop:
        for lane in range(8):
            places[np.uint64(count + lane)] = first + lowest_bit(mask)
            mask &= mask - _ONE
        count += 8
    return stop
