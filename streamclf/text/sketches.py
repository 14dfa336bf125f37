"""Summaries of a document's tokens, by which it is compared with the examples before it."""

import numpy as np

from streamclf.kernels.jit import Hashes, Records, leaf
from streamclf.text.tfidf import idf
from streamclf.text.tokens import FIELD, WORD

SKETCHES = 3
SAMPLE = 8
"""The words that one MinHash sketch is made of."""

_MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)
_NONE = np.uint64(2**64 - 1)


@leaf
def summarize(tokens: Records, documents: int) -> tuple[float, float, np.uint64]:
    """Of the words and fields: the share never learned, the coverage, and a fingerprint.

    The coverage is the known ones' share of the total idf, so common words add little to it.
    """
    read = unknown = fingerprint = np.uint64(0)
    known_weight = np.float32(0)
    for token in tokens:
        counts = np.uint64((token["kind"] == WORD) | (token["kind"] == FIELD))
        is_new = np.uint64(token["frequency"] == 0)
        read += counts
        unknown += counts & is_new
        fingerprint += counts * token["hash"]
        known_weight += np.float32(counts & ~is_new) * idf(documents, token["frequency"])
    if unknown == read:
        return 1.0, 0.0, fingerprint
    coverage = known_weight / (known_weight + unknown * idf(documents, 0))
    return float(unknown / read), float(coverage), fingerprint


@leaf
def sketch(tokens: Records, fingerprint: np.uint64, least: Hashes, sketches: Hashes) -> None:
    """Fill in hashes of which two near-duplicates probably share one. `least` is scratch space.

    The first is of all the words. Each other is a bottom-k MinHash (Broder, 1997) of the known
    words alone, so the numbers and names in a template's blanks make no difference.
    """
    sketches[0] = fingerprint * _MULTIPLIERS[0]
    for which in range(1, SKETCHES):
        least[:] = _NONE
        for token in tokens:
            known = ((token["kind"] == WORD) | (token["kind"] == FIELD)) & (token["frequency"] > 0)
            rank = token["hash"] * _MULTIPLIERS[which] | np.uint64(known) - np.uint64(1)
            place = SAMPLE - 1
            if rank < least[place]:
                while place and rank < least[place - 1]:
                    least[place] = least[place - 1]
                    place -= 1
                least[place] = rank
        total = np.uint64(0)
        for rank in least:
            total += rank
        sketches[which] = total * _MULTIPLIERS[0]
