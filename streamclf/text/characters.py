"""What each character is to the tokenizer."""

import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

GAP = 0
"""White space and punctuation: it ends a word."""
LETTER = 1
"""Part of a word: a letter, a digit or a combining mark."""
UNSPACED = 2
"""From a script that is written without spaces. It is a word, and so is each pair."""
SYMBOL = 3
"""An emoji, a currency sign or the like: a word by itself."""
INVISIBLE = 4
"""A joiner, soft hyphen or variation selector: read as if it were not there."""

_UNSPACED_BLOCKS = [
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x30FF),  # Iteration marks, hiragana, katakana
    (0x3400, 0x9FFF),  # Han
    (0xF900, 0xFAFF),
]
_HAN_PLANES = slice(0x20000, 0x40000)
_ZERO_WIDTH_SPACE = 0x200B
_VARIATION_SELECTORS = slice(0xFE00, 0xFE10)


def fold(text: str) -> str:
    """Give one spelling to what differs only in case, width or composition."""
    return unicodedata.normalize("NFKC", text).casefold()


def fold_beyond_ascii(text: str) -> str:
    """Leave the lines that are plain ASCII, which a kernel can fold many times faster."""
    return "\n".join([line if line.isascii() else fold(line) for line in text.split("\n")])


@cache
def character_kinds() -> NDArray[np.uint8]:
    """The kind of every code point."""
    below_han = map(chr, range(_HAN_PLANES.start))
    categories = np.array(list(map(unicodedata.category, below_han)), "U2")
    major = categories.astype("U1")
    kinds = np.full(0x110000, GAP, np.uint8)
    kinds[np.flatnonzero(np.isin(major, ["L", "M", "N"]))] = LETTER
    # Unassigned code points count too: they are mostly emoji newer than this Python.
    kinds[np.flatnonzero(np.isin(categories, ["Sc", "So", "Cn"]))] = SYMBOL
    kinds[np.flatnonzero(categories == "Cf")] = INVISIBLE
    kinds[_VARIATION_SELECTORS] = INVISIBLE
    kinds[_ZERO_WIDTH_SPACE] = GAP
    kinds[_HAN_PLANES] = UNSPACED
    for first, last in _UNSPACED_BLOCKS:
        block = kinds[first : last + 1]
        block[block == LETTER] = UNSPACED
    return kinds
