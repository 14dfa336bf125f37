"""Picking the largest values, against sorting them."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamclf.kernels.top_k import (
    LEFT_OUT,
    heaviest,
    ranked,
    ranked_magnitude,
    room_to_select,
    smallest,
)


@st.composite
def values_with_ties(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    choices = [0, *random.random(draw(st.sampled_from([0, 1, 5, 1000]))) ** 8]
    return random.choice(choices, draw(st.integers(0, 700))).astype(np.float32)


@given(values_with_ties(), st.integers(1, 100))
def test_the_heaviest_are_in_order_of_place_and_the_first_of_equals_win(values, most):
    best = sorted(values.nonzero()[0], key=lambda at: (-values[at], at))[:most]
    assert heaviest(values, most, room_to_select(len(values))).tolist() == sorted(best)


@given(values_with_ties(), st.integers(1, 100))
def test_the_ranked_are_in_order_of_value_and_the_last_of_equals_win(values, most):
    best = sorted(values.nonzero()[0], key=lambda at: (-values[at], -at))[:most]
    assert ranked(values, most, room_to_select(len(values))).tolist() == best


@given(values_with_ties(), st.integers(1, 100))
def test_the_smallest_are_in_order_of_place_and_the_last_of_equals_win(fractions, most):
    values = (LEFT_OUT - np.ceil(255 * fractions[: len(fractions) // 64 * 64])).astype(np.uint8)
    best = sorted((values < LEFT_OUT).nonzero()[0], key=lambda at: (values[at], -at))[:most]
    assert smallest(values, most, room_to_select(len(values))).tolist() == sorted(best)


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=1), values_with_ties(), st.data())
def test_the_magnitude_at_a_rank_is_that_of_a_sort_whatever_the_signs(odd, tied, data):
    values = np.concatenate([np.float32(odd), tied, -tied, np.nextafter(tied, np.float32(1))])
    rank = data.draw(st.integers(0, len(values) - 1))
    assert ranked_magnitude(values, rank) == np.sort(np.abs(values))[rank]
