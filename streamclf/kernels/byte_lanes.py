"""LLVM intrinsics that work on many bytes at once. A mask has a bit for each of 64 bytes.

The intrinsics are portable: on a processor without the instructions, LLVM emulates them. Each
intrinsic reads or writes its full width, so arrays need room past their contents.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamclf.kernels.jit import Bytes, Hashes

MASK_WIDTH, DOT_WIDTH = 64, 32
QUERIES = 8

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_BYTES = ir.VectorType(_BYTE, MASK_WIDTH)
_BITS = ir.VectorType(ir.IntType(1), MASK_WIDTH)


def _pointer(context: Any, builder: Any, to: Any, kind: Any, array: Any, at: Any) -> Any:
    """A pointer to a vector of the array's items, checked under `NUMBA_BOUNDSCHECK`."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for item in (at, builder.add(at, at.type(to.count - 1))):
            with builder.if_then(builder.icmp_unsigned(">=", item, array.nitems)):
                context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.bitcast(builder.gep(array.data, [at]), to.as_pointer())


def _load(context: Any, builder: Any, to: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.load(_pointer(context, builder, to, kind, array, at), align=1)


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), operands)


def _between(_context: Any, array: Any, at: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = ir.VectorType(ir.IntType(32), MASK_WIDTH)(None)
        lows, highs = (
            builder.shuffle_vector(
                builder.insert_element(_BYTES(None), bound, _WORD(0)), _BYTES(None), first
            )
            for bound in arguments[2:]
        )
        above = builder.sub(_load(context, builder, _BYTES, array, *arguments[:2]), lows)
        return builder.bitcast(builder.icmp_unsigned("<=", above, builder.sub(highs, lows)), _WORD)

    return types.uint64(array, types.intp, types.uint8, types.uint8), generate


def _compress(_context: Any, array: Any, at: Any, mask: Any, target: Any, to: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        loaded = _load(context, builder, _BYTES, array, *arguments[:2])
        operands = loaded, builder.bitcast(arguments[2], _BITS), _BYTES(ir.Undefined)
        kept = _call(builder, "llvm.experimental.vector.compress.v64i8", _BYTES, *operands)
        builder.store(kept, _pointer(context, builder, _BYTES, target, *arguments[3:]), align=1)

    return types.void(array, types.intp, types.uint64, target, types.intp), generate


def _dot_bytes(_context: Any, array: Any, at: Any, weights: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow, wide = (ir.VectorType(item, DOT_WIDTH) for item in (_BYTE, _WORD))
        values = builder.zext(_load(context, builder, narrow, array, *arguments[:2]), wide)
        products = builder.mul(values, _load(context, builder, wide, weights, *arguments[2:]))
        return _call(builder, f"llvm.vector.reduce.add.v{DOT_WIDTH}i64", _WORD, products)

    return types.uint64(array, types.intp, weights, types.intp), generate


def _dot_queries(_context: Any, array: Any, at: Any, queries: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, start, lines, count = arguments
        whole = ir.IntType(32)
        wide, half = ir.VectorType(whole, DOT_WIDTH), ir.VectorType(whole, DOT_WIDTH // 2)

        def widened(kind: Any, source: Any, place: Any) -> Any:
            narrow = ir.VectorType(ir.IntType(kind.dtype.bitwidth), DOT_WIDTH)
            return builder.sext(_load(context, builder, narrow, kind, source, place), wide)

        before, loop, after = builder.block, *map(builder.append_basic_block, ("loop", "after"))
        builder.branch(loop)
        builder.position_at_end(loop)
        step, sums = builder.phi(_WORD), [builder.phi(half) for _ in range(QUERIES)]
        own, added = widened(array, values, builder.add(start, step)), []
        for line, total in enumerate(sums):
            place = builder.add(builder.mul(count, _WORD(line)), step)
            products = builder.mul(own, widened(queries, lines, place))
            # Adding neighbouring products is one instruction with the multiplication.
            evens, odds = (
                builder.shuffle_vector(products, products, half([*range(first, DOT_WIDTH, 2)]))
                for first in (0, 1)
            )
            added.append(builder.add(total, builder.add(evens, odds)))
        onward = builder.add(step, _WORD(DOT_WIDTH))
        for phi, later in zip([step, *sums], [onward, *added], strict=True):
            phi.add_incoming(phi.type(None), before)
            phi.add_incoming(later, builder.block)
        builder.cbranch(builder.icmp_signed("<", onward, count), loop, after)
        builder.position_at_end(after)
        name = f"llvm.vector.reduce.add.v{half.count}i32"
        totals = [_call(builder, name, whole, total) for total in added]
        return context.make_tuple(builder, signature.return_type, totals)

    dots = types.UniTuple(types.int32, QUERIES)  # type: ignore[no-untyped-call]
    return dots(array, types.intp, queries, types.intp), generate


def _eight_bytes(_context: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = _load(context, builder, ir.VectorType(_BYTE, 8), array, *arguments)
        return builder.bswap(builder.bitcast(loaded, _WORD))

    return types.uint64(array, types.intp), generate


def _lowest_bit(_context: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


between = cast(Callable[[NDArray[Any], Any, Any, Any], np.uint64], intrinsic(_between))
"""`between(array, at, low, high)` is the mask of `low <= array[at : at + 64] <= high`."""

compress = cast(Callable[[Bytes, Any, np.uint64, Bytes, Any], None], intrinsic(_compress))
"""`compress(array, at, mask, target, to)` copies `array[at : at + 64][mask]` to `target[to:]`.
The rest of 64 bytes there is scribbled on."""

dot_bytes = cast(Callable[[Bytes, Any, Hashes, Any], np.uint64], intrinsic(_dot_bytes))
"""`dot_bytes(array, at, weights, start)` is `array[at : at + 32] @ weights[start : start + 32]`."""

dot_queries = cast(Callable[[Any, Any, Any, Any], tuple[np.int32, ...]], intrinsic(_dot_queries))
"""`dot_queries(array, at, queries, width)` is `queries @ array.flat[at : at + width]`, for 8 lines
of 16-bit integers and an array of 8-bit ones. The width is a positive multiple of 32."""

eight_bytes = cast(Callable[[Bytes, Any], np.uint64], intrinsic(_eight_bytes))
"""`eight_bytes(array, at)` is `array[at : at + 8]` as one big-endian number."""

lowest_bit = cast(Callable[[np.uint64], int], intrinsic(_lowest_bit))
"""The place of a mask's lowest bit that is set, or 64 if none is."""
