"""Arrays that grow as terms and classes appear."""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])

_SPARE = 4
_CACHE_LINE = 64


def aligned_zeros(size: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Zeros that begin on a cache line, so that no aligned group of them straddles two."""
    raw = np.zeros(size * dtype.itemsize + _CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % _CACHE_LINE :][: size * dtype.itemsize].view(dtype)


def padded(array: Array, size: int, axis: int = 0) -> Array:
    """Return the array, with zeros added if it is shorter than `size` along the axis."""
    if array.shape[axis] >= size:
        return array
    larger = np.zeros((*array.shape[:axis], size, *array.shape[axis + 1 :]), array.dtype)
    whole_items = f"V{array.itemsize}"  # Field by field, records copy ten times slower.
    larger.view(whole_items)[tuple(map(slice, array.shape))] = array.view(whole_items)
    return cast(Array, larger)


def with_room(array: Array, size: int, used: int | None = None) -> Array:
    """Like `padded`, with plenty to spare. Only the items in use are copied."""
    return array if len(array) >= size else padded(cast(Array, array[:used]), _SPARE * size)


def with_blank_room(array: Array, size: int, used: int) -> Array:
    """Like `with_room`, but what follows the items in use is not cleared.

    Room that is never written to so takes no time and no memory.
    """
    if len(array) >= size:
        return array
    larger = np.empty(_SPARE * size, array.dtype)
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)
    return cast(Array, larger)
