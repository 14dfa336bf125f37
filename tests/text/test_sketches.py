import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamclf.text.sketches import SAMPLE, SKETCHES, sketch

MULTIPLIERS = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


@given(st.sets(st.integers(0, 2**64 - 1), max_size=100))
def test_a_sketch_is_of_the_words_with_the_lowest_ranks(hashes):
    known, sketches = np.array([*hashes], np.uint64), np.zeros(SKETCHES, np.uint64)
    sketch(np.uint64(1), known, np.empty(len(known) + 32, np.uint64), sketches)
    for found, multiplier in zip(sketches[1:].tolist(), MULTIPLIERS[1:], strict=True):
        ranks = sorted(each * multiplier % 2**64 for each in hashes) + [2**64 - 1] * SAMPLE
        assert found == sum(ranks[:SAMPLE]) * MULTIPLIERS[0] % 2**64
