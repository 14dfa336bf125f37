"""Top-k selection, in loops that compile to SIMD instructions.

Floats that are not below zero order as their bits do, and comparing the bits is faster.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamclf.kernels.byte_lanes import MASK_WIDTH, between, lowest_bit
from streamclf.kernels.intrinsics import popcount
from streamclf.kernels.jit import Bytes, Floats, Ints, kernel, leaf

Bits = NDArray[np.int32]

LEFT_OUT = 255
_FEWEST_COLUMNS = 256
_STRIDE = 64
"""SIMD loops take a multiple of this with nothing left over."""


class Room(NamedTuple):
    """Buffers for selecting. The places that a selection returns stay valid until the next."""

    bits: Bits
    places: Ints


@kernel
def room_to_select(values: int) -> Room:
    """Allocate the buffers to select among `values` values."""
    size = max(values + _STRIDE, _FEWEST_COLUMNS)
    return Room(np.empty(size, np.int32), np.empty(size, np.int64))


@kernel
def heaviest(values: Floats, most: int, room: Room) -> Ints:
    """The places of the largest values above zero, in order of place; of equals, the first."""
    own, bits = values.view(np.int32), room.bits[: len(values) + -len(values) % _STRIDE]
    bits[-_STRIDE:] = 0
    for at in range(len(own)):
        bits[at] = own[at]
    bar = _bar(bits, most)
    ties = most - _count_from(bits, np.int32(bar + 1))
    places, found = room.places, np.uint64(0)
    for at, value in enumerate(own):
        tied = (value == bar) & (ties > 0)
        places[found] = at
        found += np.uint64((value > bar) | tied)
        ties -= tied
    return places[:found]


@kernel
def ranked(values: Floats, most: int, room: Room) -> Ints:
    """The places of the largest values above zero, largest first; of equals, the last.

    The values are laid out in columns, and only the columns with the highest peaks are searched.
    """
    bits, columns = values.view(np.int32), max(_FEWEST_COLUMNS, min(4 * most, len(values)))
    peaks = room.bits[:columns]
    peaks[:] = 0
    for start in range(0, len(bits), columns):
        _raise(peaks, bits[start : start + columns])
    bar, places, found = _bar(peaks, most), room.places, 0
    for column in range(columns):
        if peaks[column] >= bar:
            for at in range(np.uint64(column), np.uint64(len(bits)), np.uint64(columns)):
                if bits[at] >= bar:
                    _insert(places, found, int(np.int64(at)), bits)
                    found = min(found + 1, most)
    return places[:found]


@kernel
def smallest(values: Bytes, most: int, room: Room) -> Ints:
    """The places of the smallest values under `LEFT_OUT`, in order of place; of equals, the last.

    The number of values is a multiple of 64.
    """
    bar = 0
    for bit in range(7, -1, -1):
        bar |= (_count_below(values, bar | 1 << bit) < most) << bit
    bar = min(bar, LEFT_OUT - 1)
    reaching = _count_below(values, bar + 1)
    places, found = room.places, np.uint64(0)
    for at in range(0, len(values), MASK_WIDTH):
        mask = between(values, at, 0, bar)
        while True:
            places[found] = at + lowest_bit(mask)
            found += np.uint64(mask != 0)
            mask &= mask - np.uint64(1)
            if not mask:
                break
    spare_ties, found = reaching - most, np.uint64(0)
    for place in places[:reaching]:
        spare = (values[np.uint64(place)] == bar) & (spare_ties > 0)
        places[found] = place
        found += np.uint64(not spare)
        spare_ties -= spare
    return places[:found]


@kernel
def ranked_magnitude(values: Floats, rank: int) -> np.float32:
    """`sorted(abs(values))[rank]`, by radix selection: first its upper 16 bits, then the rest."""
    counts, found = np.empty(1 << 16, np.uint32), np.zeros(1, np.int32)
    for shift in (16, 0):
        counts[:], known = 0, found[0]
        for bits in values.view(np.int32):
            rest = np.uint32(bits & 0x7FFFFFFF ^ known) >> shift
            if rest < len(counts):
                counts[rest] += 1
        digit = 0
        while rank >= counts[digit]:
            rank, digit = rank - counts[digit], digit + 1
        found[0] |= digit << shift
    return np.float32(found.view(np.float32)[0])


@leaf
def _count_below(values: Bytes, bar: int) -> int:
    count = 0
    for at in range(0, len(values), MASK_WIDTH):
        count += popcount(between(values, at, 0, bar - 1))
    return count


@leaf
def _raise(peaks: Bits, line: Bits) -> None:
    for column in range(len(line)):
        peaks[column] = max(peaks[column], line[column])


@leaf
def _insert(places: Ints, count: int, new: int, bits: Bits) -> None:
    while count and (bits[places[count - 1]], places[count - 1]) < (bits[new], new):
        places[count] = places[count - 1]
        count -= 1
    places[count] = new


@leaf
def _bar(bits: Bits, most: int) -> np.int32:
    """Return a positive threshold that only the `most` largest values, and their ties, reach."""
    bar, reaching = np.int32(0), _count_from(bits, np.int32(1))
    for bit in range(30, -1, -1):
        if reaching <= most:
            break
        higher = np.int32(bar | 1 << bit)
        count = _count_from(bits, higher)
        bar, reaching = (higher, count) if count >= most else (bar, reaching)
    return max(bar, np.int32(1))


@leaf
def _count_from(bits: Bits, bar: np.int32) -> np.int32:
    count = np.int32(0)
    for at in range(len(bits)):
        count = np.int32(count + (bits[at] >= bar))
    return count
