"""Finds a text's words and hashes them, with no branch for each character or word.

The text is first outlined in bytes, where an ASCII character stands for itself and any other
character for its kind. Masks of 64 such bytes give the edges of the words. Most words are short and
ASCII, so their last 16 bytes give their hashes, which are worked out for many words side by side.
"""

from typing import NamedTuple, Self

import numpy as np

from streamclf.kernels.byte_lanes import MASK_WIDTH, between, eight_bytes
from streamclf.kernels.jit import Bytes, Hashes, Indices, kernel, leaf
from streamclf.kernels.scanning import append_places
from streamclf.text.characters import LETTER, SYMBOL, UNSPACED

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_NOT_ASCII, _NOT_ASCII_BITS = 0x80, np.uint64(0x8080808080808080)
_A, _Z = b"az"
_ONE, _BYTE = np.uint64(1), np.uint64(0xFF)


class Words(NamedTuple):
    """Buffers for the words of a text."""

    starts: Indices
    stops: Indices
    hashes: Hashes
    ends: Hashes
    """Each word's last eight bytes."""
    outline: Bytes
    symbols: Bytes
    """The ASCII characters that are words by themselves."""

    @classmethod
    def with_room(cls, characters: int, kinds: Bytes) -> Self:
        room = characters + MASK_WIDTH
        symbols = np.flatnonzero(kinds[:_NOT_ASCII] == SYMBOL).astype(np.uint8)
        edges, hashes = np.empty((2, room), np.uint32), np.empty((2, room), np.uint64)
        return cls(edges[0], edges[1], hashes[0], hashes[1], np.zeros(room, np.uint8), symbols)


@kernel
def find_words(characters: Indices, start: int, stop: int, kinds: Bytes, words: Words) -> int:
    """Write down the words of `characters[start:stop]`, and return how many there are.

    At least 16 characters must come before the start.
    """
    starts, stops, hashes, ends, outline, symbols = words
    _outline(characters[start:stop], kinds, outline[start:])
    count = stopped = 0
    last_letter = last_single = np.uint64(0)
    for at in range(start, stop + 1, MASK_WIDTH):
        letters = between(outline, at, _A, _Z) | between(outline, at, 0x30, 0x39)
        letters |= between(outline, at, _NOT_ASCII + LETTER, _NOT_ASCII + LETTER)
        singles = between(outline, at, _NOT_ASCII + UNSPACED, _NOT_ASCII + SYMBOL)
        for symbol in symbols:
            singles |= between(outline, at, symbol, symbol)
        after_letter, after_single = letters << _ONE | last_letter, singles << _ONE | last_single
        count = append_places(letters & ~after_letter | singles, at, starts, count)
        stopped = append_places(after_letter & ~letters | after_single, at, stops, stopped)
        last_letter, last_single = letters >> np.uint64(63), singles >> np.uint64(63)
    _hash(characters, outline, starts[:count], stops, hashes, ends)
    return count


@leaf
def _outline(characters: Indices, kinds: Bytes, outline: Bytes) -> None:
    """Write a byte for each character, followed by gaps."""
    every_bit = np.uint32(0)
    for at in range(len(characters)):
        outline[at] = characters[at]
        every_bit = np.uint32(every_bit | characters[at])
    for at in range(len(characters) if every_bit >= _NOT_ASCII else 0):
        kind = _NOT_ASCII + kinds[characters[at]]
        outline[at] = characters[at] if characters[at] < _NOT_ASCII else kind
    outline[len(characters) : len(characters) + MASK_WIDTH] = 0


@leaf
def _hash(
    characters: Indices,
    outline: Bytes,
    starts: Indices,
    stops: Indices,
    hashes: Hashes,
    ends: Hashes,
) -> None:
    """Hash the words. Leading zeros change no hash, so all short words take the same steps."""
    for word in range(len(starts)):
        hashes[word] = eight_bytes(outline, stops[word] - 16)
        ends[word] = eight_bytes(outline, stops[word] - 8)
    for word in range(len(starts)):
        length = int(np.int64(stops[word]) - np.int64(starts[word]))
        first, last = _last_bytes(hashes[word], length - 8), _last_bytes(ends[word], length)
        hashes[word] = _with_bytes(_with_bytes(np.uint64(0), first), last)
        ends[word] = (first | last) & _NOT_ASCII_BITS | first >> np.uint64(56)
    for word in range(len(starts)):
        if ends[word]:  # The word is long, or not ASCII.
            total = np.uint64(0)
            for at in range(np.uint64(starts[word]), np.uint64(stops[word])):
                total = rotated(total) + characters[at] * MULTIPLIER
            hashes[word] = total


@leaf
def _last_bytes(eight: np.uint64, count: int) -> np.uint64:
    half = np.uint64(4 * min(max(count, 0), 8))  # One shift cannot be by all 64 bits.
    return eight & (_ONE << half << half) - _ONE


@leaf
def _with_bytes(total: np.uint64, eight: np.uint64) -> np.uint64:
    """Add eight bytes to a hash, without a loop, which would block vectorizing over words."""
    total = _with_two(_with_two(total, eight >> np.uint64(48)), eight >> np.uint64(32))
    return _with_two(_with_two(total, eight >> np.uint64(16)), eight)


@leaf
def _with_two(total: np.uint64, last_two: np.uint64) -> np.uint64:
    total = rotated(total) + (last_two >> np.uint64(8) & _BYTE) * MULTIPLIER
    return rotated(total) + (last_two & _BYTE) * MULTIPLIER


@leaf
def rotated(term: np.uint64) -> np.uint64:
    return term << np.uint64(23) | term >> np.uint64(41)
