"""Cuts text into content-defined chunks, and hashes the chunks.

A chunk ends with a line or a sentence, and at one in eight of the other places between words,
chosen by the preceding eight bytes. White space affects neither the cuts nor the hashes, so a
passage gives the same chunks at any position and indentation.
"""

from typing import NamedTuple

import numpy as np

from streamclf.kernels.byte_lanes import MASK_WIDTH, between, compress, eight_bytes, lowest_bit
from streamclf.kernels.intrinsics import popcount
from streamclf.kernels.jit import Bytes, Hashes, Ints, kernel, leaf
from streamclf.kernels.scanning import first_bits, polynomial, powers_of

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_POWERS = powers_of(33)
_SPACE, _NEWLINE, _FULL_STOP, _FIRST_OF_THREE_BYTES = ord(" "), ord("\n"), ord("."), 0xE0
_ONE, _EIGHTH = np.uint64(1), np.uint64(2**61)


class Chunks(NamedTuple):
    """Buffers for the chunks of a text."""

    cuts: Ints
    """Chunk `c` is the text from `cuts[c]` up to `cuts[c + 1]`."""
    hashes: Hashes
    visible: Bytes
    """Eight zeros, and then the text without its white space."""
    visible_cuts: Ints


@kernel
def room_for_chunks(length: int) -> Chunks:
    room = length + 8 + MASK_WIDTH
    cuts, visible_cuts = np.empty(room, np.int64), np.empty(room, np.int64)
    return Chunks(cuts, np.empty(room, np.uint64), np.zeros(room, np.uint8), visible_cuts)


@leaf
def cut(content: Bytes, start: int, stop: int, chunks: Chunks) -> int:
    """Cut `content[start:stop]`, which 64 bytes follow, and return the number of chunks."""
    cuts, hashes, visible, visible_cuts = chunks
    length = 8
    for at in range(start, stop, MASK_WIDTH):
        is_visible = between(content, at, _SPACE + 1, 0xFF) & first_bits(stop - at)
        compress(content, at, is_visible, visible, length)
        length += popcount(is_visible)

    count, before = _ONE, 8
    cuts[0], visible_cuts[0] = start, 8
    for at in range(start, stop, MASK_WIDTH):
        is_visible = between(content, at, _SPACE + 1, 0xFF)
        ends = _ends(content, at, first_bits(stop - at), is_visible, visible, before)
        while ends:
            cuts[count] = at + lowest_bit(ends)
            visible_cuts[count] = before + popcount(is_visible & ~ends & ends - _ONE)
            count += np.uint64(visible_cuts[count] > visible_cuts[count - _ONE])  # None is blank.
            ends &= ends - _ONE
        before += popcount(is_visible)
    cuts[count], visible_cuts[count] = stop, length

    for chunk in range(np.int64(count)):
        digits = polynomial(visible, visible_cuts[chunk], visible_cuts[chunk + 1], _POWERS)
        hashes[chunk] = digits * _MULTIPLIER
    return int(np.int64(count)) if stop > start else 0


@leaf
def _ends(
    content: Bytes, at: int, in_text: np.uint64, is_visible: np.uint64, visible: Bytes, before: int
) -> np.uint64:
    """Return the mask of places where a chunk may end. `before` counts earlier visible bytes."""
    ends, spaces = between(content, at, _NEWLINE, _NEWLINE), between(content, at, _SPACE, _SPACE)
    gaps = (spaces | between(content, at, _FIRST_OF_THREE_BYTES, 0xFF)) & in_text
    gaps &= ~((spaces | ends) << _ONE)  # A run's first byte decides for the run.
    while gaps:
        gap = gaps & -gaps
        latest = eight_bytes(visible, before - 8 + popcount(is_visible & gap - _ONE))
        chosen = (latest * _MULTIPLIER < _EIGHTH) | (np.uint8(latest) == _FULL_STOP)
        ends |= gap * np.uint64(chosen)
        gaps ^= gap
    return ends & in_text
