"""Arrays that grow as terms and classes appear."""

import ctypes
import mmap
import platform
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = TypeVar("Array", bound=NDArray[Any])

_SPARE = 4
_AMPLE = 128 << 20
"""Bytes of address space that a large array reserves at once, to save copying."""
_CACHE_LINE, _LARGE, _HUGE_PAGE = 64, 1 << 20, 2 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def return_freed_memory() -> None:
    """Have malloc give large blocks back to the system, for the rest of the process's life.

    Left alone, glibc learns to keep blocks of up to 32 MB, in a separate heap for each thread.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _HUGE_PAGE)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 4 * _HUGE_PAGE)


def trim_heaps() -> None:
    """Return the free pages between small blocks to the system, in a few milliseconds."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Allocate zeros that begin on a cache line, so that rows straddle few lines.

    A large array gets its own memory map. The map takes memory only where written, and returns that
    memory to the system when freed, which the heap would not.
    """
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size < _LARGE:
        raw = np.zeros(size + _CACHE_LINE, np.uint8)
        return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)
    pages = mmap.mmap(-1, size + -size % _HUGE_PAGE, access=mmap.ACCESS_COPY)
    if size >= _HUGE_PAGE:
        with suppress(AttributeError, OSError):  # Not every system has huge pages.
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(shape, dtype, pages)


def copied(array: Array) -> Array:
    """Copy an array. A large copy returns its memory to the system when freed."""
    copy = aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return cast(Array, copy)


def padded(array: Array, size: int, axis: int = 0) -> Array:
    """Return the array, padded with zeros to at least `size` along the axis."""
    if array.shape[axis] >= size:
        return array
    larger = aligned_zeros((*array.shape[:axis], size, *array.shape[axis + 1 :]), array.dtype)
    whole_items = f"V{array.itemsize}"  # Field by field, records copy ten times slower.
    larger.view(whole_items)[tuple(map(slice, array.shape))] = array.view(whole_items)
    return cast(Array, larger)


def with_room(array: Array, size: int, used: int | None = None) -> Array:
    """Like `padded`, with plenty to spare. Only the items in use are copied."""
    return array if len(array) >= size else padded(cast(Array, array[:used]), _SPARE * size)


def with_ample_room(array: Array, size: int, used: int) -> Array:
    """Like `with_room`, for a flat array that is filled from the front and may grow far."""
    if len(array) >= size:
        return array
    room = _SPARE * size
    if room * array.itemsize >= _LARGE:
        room = max(room, _AMPLE // array.itemsize)
    return padded(cast(Array, array[:used]), room)
