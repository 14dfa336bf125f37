"""The kernels' own `log` and `exp`, against the standard library's."""

import math

import numpy as np
import pytest

from streamclf.kernels.math import exp, log


def test_log_is_right_to_single_precision():
    numbers = np.float32([*np.geomspace(1e-37, 1e38, 2000), *np.linspace(0.5, 2, 2000)])
    assert list(map(log, numbers)) == pytest.approx(list(map(math.log, numbers)), rel=4e-7, abs=0)


def test_exp_is_right_to_single_precision():
    numbers = np.linspace(-87, 87, 4000, dtype=np.float32)
    assert list(map(exp, numbers)) == pytest.approx(list(map(math.exp, numbers)), rel=4e-7, abs=0)


def test_a_weight_that_has_learned_nothing_is_exactly_nothing():
    assert (log(np.float32(1)), exp(np.float32(0))) == (0, 1)


def test_exp_stays_finite_and_above_zero():
    assert 0 < exp(np.float32(-np.inf)) < 1e-37 < 1e37 < exp(np.float32(np.inf)) < math.inf
