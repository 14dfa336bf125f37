"""Arrays that grow as terms and classes appear."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = TypeVar("Array", bound=NDArray[Any])

_SPARE = 4
_AMPLE = 1 << 24
"""Up to this many items, blank room is reserved even more freely, to save copying."""
_CACHE_LINE = 64


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that begin on a cache line, so that rows straddle no more lines than they must."""
    return _aligned(np.zeros, shape, np.dtype(dtype))


def _aligned(
    allocate: Callable[[int, str], NDArray[Any]], shape: int | tuple[int, ...], dtype: np.dtype[Any]
) -> NDArray[Any]:
    raw = allocate(int(np.prod(shape)) * dtype.itemsize + _CACHE_LINE, "u1")
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)


def padded(array: Array, size: int, axis: int = 0) -> Array:
    """Return the array, with zeros added if it is shorter than `size` along the axis."""
    if array.shape[axis] >= size:
        return array
    larger = aligned_zeros((*array.shape[:axis], size, *array.shape[axis + 1 :]), array.dtype)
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
    larger = _aligned(np.empty, max(_SPARE * size, min(_SPARE**2 * size, _AMPLE)), array.dtype)
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)
    return cast(Array, larger)
