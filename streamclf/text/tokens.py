"""The tokenizer: splits a document into terms and counts them.

A term is known by a 64-bit hash of its characters. The whole text gives words, and one term for its
length. The text's start also gives subwords: word pairs and character 4-grams. Subwords help a
short message and drown a long text's words, so the longer a text is, the shorter the part that
gives subwords.

No processor can guess whether a term has come before, so the loops here do not branch on repeats.
The loops write at every step, and move on only when what they wrote is to be kept.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import Bytes, Floats, Hashes, Indices, Records, kernel, leaf
from streamclf.text.characters import UNSPACED, character_kinds
from streamclf.text.packing import PackedText, read_piece, read_text, size_of
from streamclf.text.words import MULTIPLIER, Words, find_words, rotated

WORD, PAIR, GRAM, FIELD, LENGTH = range(5)

MOST_TERMS = 1 << 14
"""The most distinct terms read from a document. Later new terms are ignored."""

TOKEN = np.dtype(
    [("hash", "u8")]
    + [(name, "u4") for name in ("start", "stop", "kind", "count", "term", "frequency")],
    align=True,
)
"""A distinct term of a document. The vocabulary fills in the last two fields."""

_LENGTHS = np.array(
    [f"({2**power - 1} to {2 ** (power + 1) - 2} characters)" for power in range(32)]
)
_LENGTH_NAMES = _LENGTHS.view(np.uint32).reshape(len(_LENGTHS), -1)
_GRAM_LENGTH = 4
_SHORT_TEXT = 300
_ONE = np.uint64(1)


class Scratch(NamedTuple):
    """Buffers for tokenizing a document. The next document reuses them, so they stay in cache."""

    characters: Indices
    """The folded fields, length and text, as code points. Tokens point into this array."""
    kinds: Bytes
    words: Words
    tokens: Records
    """The document's tokens. Place 0 stands for no token."""
    places: NDArray[np.uint16]
    """A hash table of places in `tokens`."""
    weights: Floats
    hashes: Hashes
    """Two lines of hashes. Later steps use these and the weights, which have room to spare."""

    @classmethod
    def with_room(cls, characters: int, punctuation: bool) -> Self:
        room = characters + _LENGTH_NAMES.shape[1]
        return cls(
            np.empty(room, np.uint32),
            character_kinds(punctuation),
            Words.with_room(room, character_kinds(punctuation)),
            np.zeros(MOST_TERMS + 2, TOKEN),
            np.empty(4 * MOST_TERMS, np.uint16),
            np.empty(MOST_TERMS, np.float32),
            np.empty((2, 2 * MOST_TERMS), np.uint64),
        )

    @property
    def room(self) -> int:
        """The characters that a document may have."""
        return len(self.characters) - int(_LENGTH_NAMES.shape[1])


class _TokenCounts(NamedTuple):
    tokens: Records
    places: NDArray[np.uint16]
    vocabulary: Records
    """The vocabulary's hash table, which is only prefetched."""


@kernel
def tokenize(
    packed: PackedText, row: int, subwords: int, scratch: Scratch, vocabulary: Records
) -> tuple[Records, int]:
    """A document's tokens, with its fields and its length first, and where its text starts.

    Subwords come from at most `subwords` characters. Meanwhile the tokens' slots in the
    `vocabulary`'s hash table start to load.
    """
    characters, size, slots = scratch.characters, size_of(packed, row), 1024
    while slots < min(len(scratch.places), 2 * size + 16 * min(size, subwords)):
        slots *= 2
    tally, used, start = _TokenCounts(scratch.tokens, scratch.places[:slots], vocabulary), _ONE, 0
    tally.places[:] = 0
    for piece in range(packed.firsts[row], packed.firsts[row + 1]):
        stop = start + read_piece(packed.fields, piece, characters[start:])
        used, start = _count_whole(tally, used, characters, start, stop, FIELD), stop

    name, start = start, start + _LENGTH_NAMES.shape[1]
    length = read_text(packed, row, characters[start:])
    used = _count_whole(tally, used, characters, name, _name(length, characters, name), LENGTH)

    lead = start + min(length, subwords * _SHORT_TEXT // max(length, _SHORT_TEXT))
    count = find_words(characters, start, start + length, scratch.kinds, scratch.words)
    paired = min(count, lead - start) if packed.texts.spans[row]["ascii"] else count
    used = _count_words(tally, used, characters, scratch.kinds, scratch.words, count, paired, lead)
    for gram in range(start, lead - _GRAM_LENGTH + 1):
        if scratch.kinds[characters[gram]] != UNSPACED:
            used = _count_whole(tally, used, characters, gram, gram + _GRAM_LENGTH, GRAM)
    return scratch.tokens[1:used], start


@leaf
def _name(length: int, characters: Indices, at: int) -> int:
    """Write out the term for a text's length, and return the place after the term."""
    power = 0
    while length + 1 >> power + 1:
        power += 1
    for letter in _LENGTH_NAMES[power]:
        characters[at] = letter
        at += letter != 0
    return at


@leaf
def _count_words(
    tally: _TokenCounts,
    used: np.uint64,
    characters: Indices,
    kinds: Bytes,
    words: Words,
    count: int,
    paired: int,
    lead: int,
) -> np.uint64:
    """Count each word, and its pair with the previous word where the pair is a term too.

    Only the first `paired` words can have such a pair.
    """
    starts, stops, hashes = words.starts, words.stops, words.hashes
    for word in range(np.uint64(paired)):
        start, stop = starts[word], stops[word]
        used = _count(tally, used, _mix(hashes[word], WORD), start, stop, WORD)
        unspaced = kinds[characters[start]] == UNSPACED
        if word and (unspaced or stop <= lead):
            before = starts[word - _ONE]
            joined = unspaced and before + 1 == start and kinds[characters[before]] == UNSPACED
            if joined or stop <= lead:
                pair = _mix(_mix(hashes[word - _ONE], PAIR), hashes[word])
                used = _count(tally, used, pair, before, stop, WORD if joined else PAIR)
    for word in range(np.uint64(paired), np.uint64(count)):
        used = _count(tally, used, _mix(hashes[word], WORD), starts[word], stops[word], WORD)
    return used


@leaf
def _count_whole(
    tally: _TokenCounts, used: np.uint64, characters: Indices, start: int, stop: int, kind: int
) -> np.uint64:
    term = _mix(np.uint64(0), 0x110000 + kind)  # No character can stand in for the kind.
    for at in range(np.uint64(start), np.uint64(stop)):
        term = _mix(term, characters[at])
    return _count(tally, used, term, start, stop, kind)


@leaf
def _count(
    tally: _TokenCounts, used: np.uint64, term: np.uint64, start: int, stop: int, kind: int
) -> np.uint64:
    """Count one occurrence, and return the first place that is still free."""
    tokens, places, vocabulary = tally
    prefetch(vocabulary, home_slot(term, len(vocabulary)))
    mask = np.uint64(len(places) - 1)
    slot = (term >> np.uint64(40)) & mask
    tokens[0]["hash"] = term  # So a free slot ends the search, as the term's own does.
    while tokens[places[slot]]["hash"] != term:
        slot = (slot + _ONE) & mask
    token = tokens[used]
    token["hash"], token["start"], token["stop"] = term, start, stop
    token["kind"], token["count"] = kind, 0
    new = np.uint64((places[slot] == 0) & (used <= MOST_TERMS))
    place = used if new else np.uint64(places[slot])
    places[slot] = place
    tokens[place]["count"] += 1
    return used + new


@leaf
def home_slot(term: np.uint64, size: int) -> np.uint64:
    """Pick a slot by the hash's top bits, so that a larger table fills in the same order."""
    return ((term >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32)


@leaf
def _mix(term: np.uint64, more: int | np.integer) -> np.uint64:
    return (rotated(term) ^ np.uint64(more)) * MULTIPLIER
