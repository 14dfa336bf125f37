"""Text normalization, and the kind of each character for the tokenizer."""

import re
import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

GAP = 0
"""White space or punctuation, which ends a word."""
LETTER = 1
"""Part of a word: a letter, a digit or a combining mark."""
UNSPACED = 2
"""A character of a script without spaces. Each character is a word, and so is each pair."""
SYMBOL = 3
"""An emoji, a currency sign or the like: a word by itself."""

_SOUTHEAST_ASIAN_BLOCKS = [
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
]
_UNSPACED_BLOCKS = [
    *_SOUTHEAST_ASIAN_BLOCKS,
    (0x3005, 0x30FF),  # Iteration marks, hiragana, katakana
    (0x3400, 0x9FFF),  # Han
    (0xF900, 0xFAFF),
]
_MARKS = b"?!#@/:%"
_IDEOGRAPHIC_PUNCTUATION = slice(0x3003, 0x3100)
"""Brackets and the like. The ideographic comma and full stop, just before them, stay gaps."""
_HAN_PLANES = slice(0x20000, 0x40000)
_INVISIBLE = (
    "\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff"
    "\U000e0000-\U000e01ef"
)
"""Soft hyphens, zero-width spaces, joiners, direction marks, variation selectors and tags."""
_STRAIGHT_QUOTES = dict.fromkeys("‘’‚‛´", "'") | dict.fromkeys("“”„‟", '"')
_TYPOGRAPHY = re.compile(f"[{_INVISIBLE}{''.join(_STRAIGHT_QUOTES)}]")
_WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]")
_COMPOSING = re.compile("[\u1160-\u11ff\U00016d67]")
"""Letters that join the previous letter: Hangul vowels and finals, and Kirat Rai's e."""
MOST_NORMALIZED = 4_000_000
"""The most characters that normalizing may make of a text."""
_MOST_GROWTH, _SHORT = 18, 2000
_PILE_OF_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){200})")
"""Sorting combining marks takes quadratic time, so a run of them is folded a piece at a time."""


def fold(text: str) -> str:
    """Give one spelling to what differs only in case, width or composition."""
    if len(text) <= _SHORT:
        return unicodedata.normalize("NFKC", text).casefold()
    pieces = _PILE_OF_MARKS.split(text)
    return "".join([unicodedata.normalize("NFKC", piece) for piece in pieces]).casefold()


def canonical(text: str) -> str:
    """Give one spelling to texts that look alike: composed, with plain quotes and spaces."""
    if text.isascii():
        return text
    text = _TYPOGRAPHY.sub(lambda found: _STRAIGHT_QUOTES.get(found[0], ""), text)
    pieces = _PILE_OF_MARKS.split(_WIDE_SPACE.sub(" ", text))
    return "".join([unicodedata.normalize("NFC", piece) for piece in pieces])


def within_bound(text: str) -> str:
    """As much of the text's start as cannot fold to more than `MOST_NORMALIZED` characters."""
    if len(text) * _MOST_GROWTH <= MOST_NORMALIZED:
        return text
    growth = max(len(fold(character)) for character in set(text[:MOST_NORMALIZED]))
    return text[: MOST_NORMALIZED // growth]


def normalize(text: str) -> str:
    """Fold a text, straighten its quotes, and drop invisible characters and outer spaces.

    Lines of plain ASCII keep their case, since a kernel lowers it many times faster.
    """
    if not text.isascii():
        lines = [
            line if line.isascii() else fold(_TYPOGRAPHY.sub(_plain_form, line))
            for line in within_bound(text).split("\n")
        ]
        text = "\n".join(lines)
    return text.strip()


def fixed_form(character: str) -> str | None:
    """Return a character's normal form, or None if the form may depend on its neighbours."""
    plain = _TYPOGRAPHY.sub(_plain_form, character)
    first = unicodedata.normalize("NFKD", plain)[:1]
    composes = first and (unicodedata.category(first)[0] == "M" or _COMPOSING.match(first))
    return None if composes or character == "\N{ZERO WIDTH SPACE}" else fold(plain)


def _plain_form(match: re.Match[str]) -> str:
    if match[0] == "\N{ZERO WIDTH SPACE}" and match.start():
        before = ord(match.string[match.start() - 1])
        if any(first <= before <= last for first, last in _SOUTHEAST_ASIAN_BLOCKS):
            return match[0]  # These scripts use the character to mark where a word ends.
    return _STRAIGHT_QUOTES.get(match[0], "")


@cache
def character_kinds(punctuation: bool) -> NDArray[np.uint8]:
    """The kind of every code point. With `punctuation`, the marks that say most are terms."""
    if punctuation:
        kinds = character_kinds(False).copy()
        kinds[list(_MARKS)] = SYMBOL
        kinds[_IDEOGRAPHIC_PUNCTUATION][kinds[_IDEOGRAPHIC_PUNCTUATION] == GAP] = UNSPACED
        return kinds
    below_han = map(chr, range(_HAN_PLANES.start))
    categories = np.array(list(map(unicodedata.category, below_han)), "U2")
    major = categories.astype("U1")
    kinds = np.full(0x110000, GAP, np.uint8)
    kinds[np.flatnonzero(np.isin(major, ["L", "M", "N"]))] = LETTER
    # Unassigned code points count too: they are mostly emoji newer than this Python.
    kinds[np.flatnonzero(np.isin(categories, ["Sc", "So", "Cn"]))] = SYMBOL
    kinds[_HAN_PLANES] = UNSPACED
    for first, last in _UNSPACED_BLOCKS:
        block = kinds[first : last + 1]
        block[block == LETTER] = UNSPACED
    return kinds
