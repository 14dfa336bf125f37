"""The decorator that turns a plain annotated loop into machine code."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from streamclf import processor

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]
Indices = NDArray[np.uint32]
"""Unsigned, so that a kernel that indexes with them has no negative case to test for."""
Hashes = NDArray[np.uint64]
Records = NDArray[Any]

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL.

    `fastmath` stays off, because it makes results differ between processors.
    """
    return _compiled(function)


def leaf(function: Function) -> Function:
    """A kernel for inner loops, where counting references to arrays would cost more than the work.

    It makes no array and returns none, and neither does any kernel that it calls.
    """
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: Function, **options: Any) -> Function:
    # numba's cache notices edits to a kernel's own file only. Its key includes the qualified
    # name, so a digest there makes it notice edits to the files that it draws on, too.
    sources = sorted(_sources(function) - {function.__code__.co_filename})
    function.__qualname__ += "_" + xxh3_64_hexdigest(b"".join(map(_read, sources)))
    decorate = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return cast(Function, decorate(function))


def _sources(function: Callable[..., Any]) -> set[str]:
    """The files of a function, of the kernels that its module imports, and so on."""
    imported = {
        value.__module__: value.py_func
        for value in function.__globals__.values()
        if is_jitted(value) and value.__module__ != function.__module__
    }
    own = {function.__code__.co_filename, processor.__file__, __file__}
    return own.union(*map(_sources, imported.values()))


@cache
def _read(path: str) -> bytes:
    return Path(path).read_bytes()


class _FirstCompilation(event.Listener):
    """Explains the pause, once."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].__module__.startswith("streamclf"):
            self.told = True
            log.info("Compiling kernels. They are cached, so later runs start at once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())  # type: ignore[no-untyped-call]
