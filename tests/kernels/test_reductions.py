import numpy as np
import pytest

from streamclf.kernels.reductions import first_largest, inner, largest, sum_and_squares


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 7, 8, 9, 150])
def test_the_reductions_agree_with_numpy(size):
    draw = np.random.default_rng(size)
    for _ in range(50):
        values, others = draw.integers(-9, 3, size) / 3, draw.normal(size=size + 2)
        for typed in values, values.astype(np.float32):
            assert largest(typed) == typed.max()
            assert first_largest(typed) == typed.argmax()
        assert sum_and_squares(values) == pytest.approx((values.sum(), values @ values))
        assert inner(values, others) == pytest.approx(values @ others[:size])


def test_nothing_has_no_largest_value():
    assert (largest(np.zeros(0)), first_largest(np.zeros(0))) == (-np.inf, -1)
