"""Prefetch, population count, SIMD multiply-add and dot product, as LLVM intrinsics."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

LANES = 8

_READ, _KEEP_CLOSE, _DATA = (ir.IntType(32)(flag) for flag in (0, 3, 1))
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_DOT_LANES = 64


def _address(context: Any, builder: Any, kinds: Any, values: Any, to: Any) -> Any:
    """A pointer to an item, given a flat array and an index."""
    data = context.make_array(kinds[0])(context, builder, values[0]).data
    offset = context.cast(builder, values[1], kinds[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), to)


def _prefetch(_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature.args, arguments, ir.IntType(8).as_pointer())
        operands = [address, _READ, _KEEP_CLOSE, _DATA]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), operands)

    return types.void(array, index), generate


def _add_lanes(_context: Any, sums: Any, at: Any, factor: Any, addends: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, pointer = signature.args, _VECTOR.as_pointer()
        target = _address(context, builder, kinds[:2], arguments[:2], pointer)
        source = _address(context, builder, kinds[3:], arguments[3:], pointer)
        factors = _VECTOR(None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        products = builder.fmul(factors, builder.load(source, align=4))
        builder.store(builder.fadd(builder.load(target, align=4), products), target, align=4)

    return types.void(sums, at, types.float32, addends, start), generate


def _dot(_context: Any, matrix: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(ir.FloatType(), _DOT_LANES)
        rows, other = (
            context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 2)
        )
        width = other.nitems
        first = builder.mul(width, context.cast(builder, arguments[1], row, types.intp))
        before, loop, body, after = builder.block, *(builder.append_basic_block() for _ in range(3))
        builder.branch(loop)
        builder.position_at_end(loop)
        column, total = builder.phi(width.type), builder.phi(kind)
        column.add_incoming(width.type(0), before)
        total.add_incoming(kind(None), before)
        builder.cbranch(builder.icmp_signed("<", column, width), body, after)
        builder.position_at_end(body)
        factors = (
            builder.load(builder.bitcast(builder.gep(data, [at]), kind.as_pointer()), align=4)
            for data, at in ((rows.data, builder.add(first, column)), (other.data, column))
        )
        total.add_incoming(builder.fadd(total, builder.fmul(*factors)), body)
        column.add_incoming(builder.add(column, width.type(_DOT_LANES)), body)
        builder.branch(loop)
        builder.position_at_end(after)
        while half := total.type.count // 2:
            mask = ir.VectorType(ir.IntType(32), half)
            halves = (
                builder.shuffle_vector(total, total, mask(list(range(start, start + half))))
                for start in (0, half)
            )
            total = builder.fadd(*halves)
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float32(matrix, row, vector), generate


def _popcount(_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


dot = cast(Callable[[NDArray[Any], Any, NDArray[Any]], np.float32], intrinsic(_dot))
"""`dot(matrix, row, vector)` is `matrix[row] @ vector`, for contiguous single-precision arrays
whose width is a multiple of 64. The sum has a fixed order, so all processors give one result."""

popcount = cast(Callable[[Any], int], intrinsic(_popcount))
"""The number of bits that are set in a 64-bit word."""

prefetch = cast(Callable[[NDArray[Any], Any], None], intrinsic(_prefetch))
"""`prefetch(array, index)` starts to load an item. A prefetch never changes a result or faults.

A loop that branches on what it loads waits for memory at every step. Asking for all of a row's
addresses first lets those waits overlap.
"""

add_lanes = cast(Callable[[NDArray[Any], Any, Any, NDArray[Any], Any], None], intrinsic(_add_lanes))
"""`add_lanes(sums, at, factor, addends, start)` is one step for
`sums[at : at + LANES] += factor * addends[start : start + LANES]`."""
