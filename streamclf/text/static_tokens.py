"""Cuts text into the tokens of the static vectors' table, by longest match.

Longest match classifies as well as the table's own byte-pair tokenizer, and is much faster. A
word's tokens begin with the space before the word, and no token runs into the next word, so tokens
are cached by word.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from streamclf.kernels.arrays import aligned_zeros
from streamclf.kernels.byte_lanes import MASK_WIDTH, between
from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import Bytes, Hashes, Indices, Ints, Records, kernel, leaf
from streamclf.kernels.scanning import append_places, first_bits, polynomial, powers_of
from streamclf.text.packing import CAPITAL_A, CAPITAL_Z, PackedText, read_text

_FIRST_BYTE, _FIRST_PIECE = 3, 259
"""Tokens are three special ones, one for each byte, and then the pieces of words."""
_MOST_TOKENS, _MOST_CHARACTERS = 128, 2048
_SPACE = ord(" ")
_SLOT_BITS = 17
_TOKEN_MASK = np.uint64(0xFFFF)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_POWERS = powers_of(int(_MULTIPLIER))
_CACHE_BITS, _MOST_CACHED = 17, 11
_AHEAD = 16
"""The prefetch distance, in words."""
_WORD = np.dtype([("hash", "u8"), ("count", "u2"), ("tokens", "u2", _MOST_CACHED)], align=True)


class Tokenizer(NamedTuple):
    """The tables and buffers that a thread needs in order to tokenize."""

    prefixes: Hashes
    cache: Records
    """The latest word for each hash slot."""
    characters: Indices
    character_bytes: Bytes
    """A view of `characters` as bytes."""
    visible: Bytes
    """For each character, whether it is not white space."""
    edges: Indices
    """The start and the stop of each word in turn."""
    hashes: Hashes
    tokens: Ints

    @classmethod
    def of(cls, prefixes: Hashes) -> Self:
        characters = np.zeros(_MOST_CHARACTERS + MASK_WIDTH + 1, np.uint32)
        return cls(
            prefixes,
            aligned_zeros(1 << _CACHE_BITS, _WORD),
            characters,
            characters.view(np.uint8),
            np.zeros(len(characters), np.uint8),
            np.zeros(2 * _MOST_TOKENS + 2 * MASK_WIDTH, np.uint32),
            np.zeros(_MOST_TOKENS + MASK_WIDTH, np.uint64),
            np.zeros(_MOST_TOKENS + _MOST_CACHED, np.int64),
        )


def prefix_table(numbers: Mapping[str, int]) -> Hashes:
    """A hash table of the tokens' prefixes, given each token's number.

    A slot holds the top of a prefix's hash, and its token, or 0 if it is only a prefix.
    """
    pieces = sorted(numbers, key=numbers.__getitem__)[_FIRST_PIECE:]
    letters = "".join(pieces).replace("\N{LOWER ONE EIGHTH BLOCK}", " ").encode("utf-32-le")
    prefixes = np.zeros(1 << _SLOT_BITS, np.uint64)
    _index(np.frombuffer(letters, np.uint32), np.cumsum(list(map(len, pieces))), prefixes)
    return prefixes


@kernel
def _index(letters: Indices, stops: Ints, prefixes: Hashes) -> None:
    start = 0
    for piece, stop in enumerate(stops):
        prefix = slot = np.uint64(0)
        for at in range(start, stop):
            if CAPITAL_A <= letters[at] <= CAPITAL_Z:  # Text is read in lower case.
                break
            prefix = _extended(prefix, letters[at])
            slot = _slot(prefixes, prefix)
            prefixes[slot] |= prefix & ~_TOKEN_MASK
        else:
            prefixes[slot] |= np.uint64(_FIRST_PIECE + piece)
        start = stop


@leaf
def tokenize(texts: PackedText, row: int, tokenizer: Tokenizer) -> int:
    """Write down the first tokens of a row's text, and return their number."""
    prefixes, cache, characters, character_bytes, visible, edges, hashes, tokens = tokenizer
    length = 1 + read_text(texts, row, characters[1 : 1 + _MOST_CHARACTERS])
    words, count = _split(characters[:length], visible, edges), 0
    for ahead in range(words + _AHEAD):
        if ahead < words:
            start, stop = 4 * edges[2 * ahead], 4 * edges[2 * ahead + 1]
            hashes[ahead] = polynomial(character_bytes, start, stop, _POWERS) * _MULTIPLIER
            prefetch(cache, hashes[ahead] >> np.uint64(64 - _CACHE_BITS))
        word = ahead - _AHEAD
        if word < 0:
            continue
        cached, first = cache[hashes[word] >> np.uint64(64 - _CACHE_BITS)], count
        if cached["hash"] == hashes[word] and 0 < cached["count"] <= _MOST_TOKENS - count:
            for token in range(_MOST_CACHED):
                tokens[np.uint64(count + token)] = cached["tokens"][token]
            count += cached["count"]
        else:
            space = edges[2 * word] - 1
            characters[space] = _SPACE
            count = _match(prefixes, characters[space : edges[2 * word + 1]], tokens, count)
            if count < _MOST_TOKENS and count - first <= _MOST_CACHED:
                cached["hash"], cached["count"] = hashes[word], count - first
                for token in range(_MOST_CACHED):
                    cached["tokens"][token] = tokens[np.uint64(first + token)]
        if count >= _MOST_TOKENS:
            break
    return count


@leaf
def _split(characters: Indices, visible: Bytes, edges: Indices) -> int:
    """Write down the edges of enough words, and return how many. The first character is a space.

    White space at the end is an empty word, unless there is no other.
    """
    for at in range(len(characters)):
        visible[at] = characters[at] > _SPACE
    count, last = 0, np.uint64(0)
    for at in range(0, len(characters), MASK_WIDTH):
        inside = between(visible, at, 1, 1)
        changes = (inside ^ (inside << np.uint64(1) | last)) & first_bits(len(characters) - at)
        count, last = append_places(changes, at, edges, count), inside >> np.uint64(63)
        if count >= 2 * _MOST_TOKENS:
            return _MOST_TOKENS
    edges[count] = edges[count + 1] = len(characters)
    return count // 2 + (count > 0)


@leaf
def _match(prefixes: Hashes, characters: Indices, tokens: Ints, count: int) -> int:
    """Append the longest token at each step, and return the new count."""
    start = 0
    while start < len(characters) and count < _MOST_TOKENS:
        prefix, token, stop = np.uint64(0), 0, start + 1
        for at in range(start, len(characters)):
            prefix = _extended(prefix, characters[np.uint64(at)])
            entry = prefixes[_slot(prefixes, prefix)]
            if entry == 0:
                break
            if entry & _TOKEN_MASK:
                token, stop = int(np.int64(entry & _TOKEN_MASK)), at + 1
        if token:
            tokens[count] = token
            count += 1
        else:
            count += _byte_tokens(int(np.int64(characters[start])), tokens[count:])
        start = stop
    return count


@leaf
def _byte_tokens(character: int, tokens: Ints) -> int:
    """Spell a character that the table lacks in UTF-8, and return the number of bytes."""
    count = 1 + (character > 0x7F) + (character > 0x7FF) + (character > 0xFFFF)
    for at in range(count - 1, 0, -1):
        tokens[at] = _FIRST_BYTE + (0x80 | character & 0x3F)
        character >>= 6
    tokens[0] = _FIRST_BYTE + (character | (0xF00 >> count & 0xFF) * (count > 1))
    return count


@leaf
def _extended(prefix: np.uint64, letter: np.uint32) -> np.uint64:
    return (prefix + np.uint64(letter) + np.uint64(1)) * _MULTIPLIER ^ prefix >> np.uint64(32)


@leaf
def _slot(prefixes: Hashes, prefix: np.uint64) -> np.uint64:
    """Return the slot that holds this prefix, or the free slot where the prefix belongs."""
    slot = prefix >> np.uint64(64 - _SLOT_BITS)
    while prefixes[slot] and prefixes[slot] ^ prefix > _TOKEN_MASK:
        slot = slot + np.uint64(1) & np.uint64(len(prefixes) - 1)
    return slot
