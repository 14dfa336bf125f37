"""Replacements for parts of numba that do needless work, in force only while a kernel compiles.

None of them changes what a kernel computes.
"""

# mypy: allow-untyped-calls

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from numba.core import base
from numba.core.cpu import CPUContext
from numba.core.runtime.context import NRTContext
from numba.core.targetconfig import ConfigStack
from numba.core.types.functions import BaseFunction
from numba.np import arrayobj

_resolve_call = BaseFunction.get_call_type
_resolved: dict[object, tuple[Any, Any]] = {}


def _resolve_call_once(function: Any, context: Any, args: Any, kws: Any) -> Any:
    """Type inference asks again at each of its rounds, and in each kernel, what `a[i]` is."""
    if kws:
        return _resolve_call(function, context, args, kws)
    flags = ConfigStack.top_or_none()
    key = function, tuple(args), flags and flags.nrt
    if key not in _resolved:
        signature = _resolve_call(function, context, args, kws)
        _resolved[key] = signature, function.get_impl_key(signature)
    signature, implementation = _resolved[key]
    function._impl_keys[signature.args] = implementation
    return signature


def _reference_counts(runtime: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """Those in a value. No code is emitted to read the members that have none."""
    models = runtime._context.data_model_manager
    model = models[kind]
    found = [(kind, model.get_nrt_meminfo(builder, value))] if model.has_nrt_meminfo() else []
    for its_kind, read in model.traverse(builder):
        if models[its_kind].contains_nrt_meminfo():
            found += _reference_counts(runtime, builder, its_kind, read(value))
    return found


_PATCHES = [
    (BaseFunction, "get_call_type", _resolve_call_once),
    (NRTContext, "get_meminfos", _reference_counts),
    (CPUContext, "create_cfunc_wrapper", lambda *_: None),  # No kernel is called from C.
    (arrayobj, "make_array", cache(arrayobj.make_array)),  # It defines a class at each call.
    (base, "_has_loc", cache(base._has_loc)),
]


@contextmanager
def patched(*more: tuple[object, str, object]) -> Iterator[None]:
    """Apply the patches, and `more` of the form (owner, name, value). Hold numba's lock."""
    with ExitStack() as undo:
        for owner, name, value in (*_PATCHES, *more):
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield
