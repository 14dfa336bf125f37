"""The decorators that turn a plain annotated loop into machine code."""

import inspect
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic, is_jitted
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]
Indices = NDArray[np.uint32]
"""Unsigned, so that indexing in a kernel has no negative case to test for."""
Hashes = NDArray[np.uint64]
Records = NDArray[Any]

Function = TypeVar("Function", bound=Callable[..., Any])

TESTED_NUMBA = "0.68."
"""The releases that `compiler.py` is tested with. Any other release gets plain `njit`."""

_IS_TESTED = numba.__version__.startswith(TESTED_NUMBA)
_COMPILER_FILES = __file__, str(Path(__file__).with_name("compiler.py"))
_INTRINSIC = type(intrinsic(lambda _context: None))


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL.

    `fastmath` stays off, because it makes results differ between processors.
    """
    return _compiled(function)


def leaf(function: Function) -> Function:
    """A kernel for inner loops, where counting references to arrays would cost more than the work.

    Neither a leaf nor any kernel that it calls may make or return an array.
    """
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: Function, **tuning: Any) -> Function:
    # numba's cache notices edits to a kernel's own file only. Its key includes the qualified
    # name, so a digest there makes it notice edits to the code and constants that it imports, too.
    inputs = {*map(_digest, _COMPILER_FILES), *_dependencies(function.__globals__, set())}
    inputs.add(numba.__version__.encode())  # So that two versions can share a cache.
    function.__qualname__ += "_" + xxh3_64_hexdigest(b"".join(sorted(inputs)))
    dispatcher: Callable[..., Any] = numba.njit
    if _IS_TESTED:
        from streamclf.kernels.compiler import Kernel

        dispatcher = partial(Kernel, **tuning)
    dispatcher = partial(dispatcher, function, nogil=True, error_model="numpy")
    try:
        return cast(Function, dispatcher(cache=True))
    except RuntimeError:  # No cache directory is writable.
        return cast(Function, dispatcher(cache=False))


def _dependencies(namespace: dict[str, Any], seen: set[str]) -> Iterator[bytes]:
    """Yield a module's constants, and the source and constants of the modules that it uses."""
    module = namespace["__name__"]
    seen.add(module)
    for name, value in namespace.items():
        if is_jitted(value) or isinstance(value, _INTRINSIC):
            imported = inspect.unwrap(value).__globals__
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
    """Return the bytes of a value that numba would freeze into machine code, or else b""."""
    if isinstance(value, np.ndarray):
        return xxh3_64_hexdigest(value.tobytes()).encode()
    if isinstance(value, tuple):
        return b",".join(map(_constant, value))
    if isinstance(value, int | float | str | bytes | np.generic | np.dtype):
        return repr(value).encode()
    return b""


@cache
def _digest(path: str) -> bytes:
    return xxh3_64_hexdigest(Path(path).read_bytes()).encode()
