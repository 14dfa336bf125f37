"""Summaries of a document's tokens, for comparing the document with earlier examples."""

import numpy as np
from numpy.typing import NDArray

from streamclf.kernels.jit import Hashes, Records, leaf
from streamclf.text.tfidf import idf
from streamclf.text.tokens import FIELD, WORD

SKETCHES = 3
SAMPLE = 8
"""The words that one MinHash sketch is made of."""
KEYWORDS, KEYWORD_BITS, NO_KEYWORD = 32, 14, 0

Keywords = NDArray[np.uint16]
"""For each row, short hashes of its first words that are known and not common, and then padding."""

_COMMON = 0.2
"""A word is common if more than this share of the examples have the word."""
_MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)
_NONE = np.uint64(2**64 - 1)
_WORDS_AND_FIELDS = 1 << WORD | 1 << FIELD
_STRIDE = 32
"""Ranks are padded to a multiple of this, which SIMD loops take with nothing left over."""


@leaf
def summarize(
    tokens: Records, documents: int, known: Hashes
) -> tuple[float, float, np.uint64, int]:
    """Return the share of words and fields never learned, the coverage, and a fingerprint.

    The coverage is the known terms' share of the total idf, so common words add little. The known
    terms' hashes are written to `known`, and their number is returned last.
    """
    read = found = fingerprint = np.uint64(0)
    known_weight, rarest = np.float32(0), idf(documents, 0)
    for token in tokens:
        counts = np.uint64(_WORDS_AND_FIELDS >> token["kind"] & 1)
        is_known = counts & np.uint64(token["frequency"] != 0)
        known[found] = token["hash"]
        read += counts
        found += is_known
        fingerprint += token["hash"] if counts else np.uint64(0)
        known_weight += np.float32(np.int64(is_known)) * idf(documents, token["frequency"])
    if not found:
        return 1.0, 0.0, fingerprint, 0
    coverage = known_weight / (known_weight + (read - found) * rarest)
    return float((read - found) / read), float(coverage), fingerprint, int(np.int64(found))


@leaf
def find_keywords(tokens: Records, documents: int, keywords: Keywords) -> None:
    found, most = 0, int(_COMMON * documents) + 5
    keywords[:] = NO_KEYWORD
    for token in tokens:
        is_telling = (token["frequency"] > 0) & (token["frequency"] <= most)
        wanted = _WORDS_AND_FIELDS >> token["kind"] & is_telling
        keywords[found] = wanted * max(np.int64(token["hash"] >> np.uint64(64 - KEYWORD_BITS)), 1)
        found += wanted
        if found == KEYWORDS:
            return


@leaf
def sketch(fingerprint: np.uint64, known: Hashes, room: Hashes, sketches: Hashes) -> None:
    """Fill in hashes, of which two near-duplicates probably share at least one.

    The first hash covers all the words. Each other hash is a bottom-k MinHash (Broder, 1997) of the
    known words alone, so the numbers and names in a template's blanks make no difference.
    """
    sketches[0] = fingerprint * _MULTIPLIERS[0]
    ranks = room[: (len(known) // _STRIDE + 1) * _STRIDE]
    ranks[-_STRIDE:] = _NONE
    for which in range(1, SKETCHES):
        multiplier = _MULTIPLIERS[which]
        for at in range(len(known)):
            ranks[at] = known[at] * multiplier
        total = floor = np.uint64(0)
        for _ in range(SAMPLE):
            least = _least_from(ranks, floor)
            total, floor = total + least, least + np.uint64(least != _NONE)
        sketches[which] = total * _MULTIPLIERS[0]


@leaf
def _least_from(ranks: Hashes, floor: np.uint64) -> np.uint64:
    """Return the lowest rank at or above the floor. Lower ranks wrap round to the top."""
    least = _NONE
    for at in range(len(ranks)):
        least = min(least, ranks[at] - floor)
    return least + floor
