"""`log` and `exp` in single precision, as plain arithmetic.

A loop that calls these functions is compiled to work on many numbers at once, which a call into the
C library would prevent. Both functions are right to within a few units in the last place.
"""

import math

import numpy as np

from streamclf.kernels.jit import leaf

_LOG_SERIES = tuple(np.float32(2 / power) for power in (1, 3, 5, 7))
_EXP_SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(8))
_LOG_2 = np.float32(math.log(2))
_LOG_2_HEAD = np.float32(355 / 512)
_LOG_2_TAIL = np.float32(math.log(2) - 355 / 512)
"""The head has so few digits that its multiples are exact."""
_ROOT_HALF = np.float32(math.sqrt(0.5)).view(np.int32)
_FRACTION_BITS, _BIAS = 23, 127
_LARGEST_EXPONENT = np.float32(87)
_ONE = np.float32(1)


@leaf
def log(number: float | np.floating) -> np.float32:
    """The natural logarithm of a positive number, split as a power of two and a factor near 1."""
    bits = np.float32(number).view(np.int32)
    power = np.int32(bits - _ROOT_HALF) >> _FRACTION_BITS
    factor = np.int32(bits - (power << _FRACTION_BITS)).view(np.float32)
    ratio = (factor - _ONE) / (factor + _ONE)
    return np.float32(np.int32(power)) * _LOG_2 + ratio * _cubic(_LOG_SERIES, ratio * ratio)


@leaf
def exp(number: float | np.floating) -> np.float32:
    """The exponential. Arguments beyond ±87, which would overflow, count as ±87."""
    exponent = min(max(np.float32(number), -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    power = np.rint(exponent * (_ONE / _LOG_2))
    rest = exponent - power * _LOG_2_HEAD - power * _LOG_2_TAIL
    scale = np.int32(np.int32(power) + _BIAS << _FRACTION_BITS).view(np.float32)
    low, high = _cubic(_EXP_SERIES[:4], rest), _cubic(_EXP_SERIES[4:], rest)
    return np.float32(scale * (low + (rest * rest) * (rest * rest) * high))


@leaf
def _cubic(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    a, b, c, d = coefficients
    return a + x * (b + x * (c + x * d))
