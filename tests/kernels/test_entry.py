"""Whatever a kernel was called with before, it reads each argument as the type that it has."""

import gc
import sys
import weakref
from typing import NamedTuple

import numpy as np
import pytest

from streamclf.kernels.jit import kernel


class Line(NamedTuple):
    values: np.ndarray
    scale: float


class Reversed(NamedTuple):
    scale: float
    values: np.ndarray


def weighted_sum(line):
    total = 0.0
    for place, value in enumerate(line.values.flat):
        total += place * value * line.scale
    return total


GRID = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(
    "other",
    [
        Line(GRID.astype(np.float32), 2.0),
        Line(GRID.astype(np.int64), 2.0),
        Line(GRID.ravel(), 2.0),
        Line(GRID.T, 2.0),
        Line(GRID[:, ::2], 2.0),
        Line(GRID, 3),
        Line(GRID, np.float32(3)),
        Reversed(3.0, GRID),
    ],
    ids=["size", "kind", "ndim", "order", "strides", "int", "scalar", "tuple"],
)
def test_an_argument_of_another_type_gets_code_of_its_own(other):
    compiled = kernel(weighted_sum)
    for line in [Line(GRID, 2.0), other] * 2:
        assert compiled(line) == weighted_sum(line)
    assert len(compiled.signatures) == 2


def test_records_are_told_apart_by_their_fields_and_not_by_identity():
    first = kernel(lambda records: records[0]["a"])
    for fields in ["ab", "ba", "ab"]:
        records = np.array([(1, 2)], [(name, "i4") for name in fields])
        assert first(records) == records[0]["a"]
    assert len(first.signatures) == 2


def test_a_tuple_of_another_length_is_not_read_as_the_first_was():
    last = kernel(lambda numbers: numbers[-1])
    assert [last((1, 2)), last((1, 2, 3)), last((1,))] == [2, 3, 1]


@kernel
def clear(values):
    values[0] = 0


def test_what_a_kernel_cannot_take_is_refused_after_a_good_call():
    clear(np.ones(1))
    with pytest.raises(Exception, match="readonly"):
        clear(np.frombuffer(bytes(8)))
    with pytest.raises(Exception, match="Unsupported array dtype"):
        clear(np.ones(1, np.dtype(float).newbyteorder()))
    with pytest.raises(TypeError, match="not list"):
        clear([1.0])
    with pytest.raises(TypeError):
        clear(np.ones(1), 1)


def test_an_integer_that_is_too_large_is_refused_inside_a_tuple_too():
    first = kernel(lambda numbers: numbers[0])
    assert first((1, 2.0)) == 1
    with pytest.raises(OverflowError):
        first((1 << 70, 2.0))


def test_a_call_leaves_no_reference_behind():
    values = np.ones(1)
    before = sys.getrefcount(values)
    clear(values)
    assert sys.getrefcount(values) == before


def test_a_view_that_is_returned_keeps_its_array_alive():
    values = np.arange(3.0)
    alive, rest = weakref.ref(values), kernel(lambda values: values[1:])(values)
    del values
    gc.collect()
    assert alive() is not None
    assert rest.tolist() == [1, 2]
