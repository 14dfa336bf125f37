"""The decorator that turns a plain annotated loop into machine code."""

import logging
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numba.core import event
from numba.core.extending import _Intrinsic, is_jitted
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from streamclf.kernels import compiler, entry, patches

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
    # name, so a digest there makes it notice edits to the code and constants that it imports, too.
    shared = map(_digest, (__file__, compiler.__file__, entry.__file__, patches.__file__))
    inputs = sorted({*shared, *_dependencies(function.__globals__, set())})
    function.__qualname__ += "_" + xxh3_64_hexdigest(b"".join(inputs))
    options |= {"nogil": True, "error_model": "numpy"}
    compiled = compiler.Kernel(function, **options)
    try:
        compiled.enable_caching()
    except RuntimeError:  # No cache directory is writable.
        first_compilation.cached = False
    return cast(Function, compiled)


def _dependencies(namespace: dict[str, Any], seen: set[str]) -> Iterator[bytes]:
    """A module's constants, and the source and constants of the modules that it draws on."""
    module = namespace["__name__"]
    seen.add(module)
    for name, value in namespace.items():
        if is_jitted(value):
            imported = value.py_func.__globals__
        elif isinstance(value, _Intrinsic):
            imported = vars(sys.modules[value.__module__])
        elif isinstance(value, ModuleType) and value.__name__.startswith("streamclf."):
            imported = vars(value)
        else:
            if not name.startswith("__") and (content := _constant(value)):
                yield f"{module}.{name}=".encode() + content
            continue
        if imported["__name__"] not in seen:
            yield _digest(imported["__file__"])
            yield from _dependencies(imported, seen)


def _constant(value: object) -> bytes:
    """The content of a value that numba would freeze into machine code. Empty for any other."""
    if isinstance(value, np.ndarray):
        return xxh3_64_hexdigest(value.tobytes()).encode()
    if isinstance(value, tuple):
        return b",".join(map(_constant, value))
    if isinstance(value, int | float | str | bytes | np.generic | np.dtype):
        return repr(value).encode()
    return b""


@cache
def _digest(path: str) -> bytes:
    """A digest of the file."""
    return xxh3_64_hexdigest(Path(path).read_bytes()).encode()


class _FirstCompilation(event.Listener):
    """Logs once that kernels are being compiled."""

    told = False
    cached = True
    on_cache_miss: Callable[[], None] | None = None
    """Called then too, if what is compiled can be cached."""

    def foresee(self, needed: Callable[..., Any]) -> None:
        """Begin at once if a kernel that is sure to be needed is not in the cache."""
        if not self.told and self.cached and not cast(compiler.Kernel, needed).is_cached:
            self._begin()

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].__module__.startswith("streamclf"):
            self._begin()

    def on_end(self, ended: Any) -> None:
        pass

    def _begin(self) -> None:
        self.told = True
        if self.cached:
            log.info("Compiling kernels. They are cached, so later runs start at once.")
            if self.on_cache_miss:
                self.on_cache_miss()
        else:
            log.warning(
                "Compiling kernels, with nowhere to cache them. Set NUMBA_CACHE_DIR to a "
                "writable directory, and later runs will start at once."
            )


first_compilation = _FirstCompilation()
event.register("numba:compile", first_compilation)  # type: ignore[no-untyped-call]
