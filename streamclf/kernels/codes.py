"""Dictionary encoding, so that a column of classes can be an array of integers."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np

from streamclf.kernels.jit import Ints

Value = TypeVar("Value", bound=Hashable)


class Codes(dict[Value, int]):
    """Numbers values from 0, in the order in which they are first looked up."""

    def __missing__(self, value: Value) -> int:
        code = self[value] = len(self)
        return code

    def encode(self, values: Iterable[Value]) -> Ints:
        return np.fromiter(map(self.__getitem__, values), np.int64)

    def decode(self, codes: Ints) -> list[Value]:
        values: list[Value] = np.fromiter(self, object, len(self))[codes].tolist()
        return values
