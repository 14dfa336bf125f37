"""The machine code through which Python enters a kernel: it checks the arguments and unboxes them.

numba works out the type of every argument at every call, and allocates a reference count for each
array. For a few rows that takes longer than the kernel does. An entry point here only confirms that
the arguments are of the types that it was compiled for, and borrows the arrays.

It is called as `entry(otherwise, expected, *arguments)`. If a type differs, it returns
`otherwise(*arguments)`.
"""

# mypy: allow-untyped-calls

from collections.abc import Iterator
from functools import partial, reduce
from itertools import count
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.callwrapper import PyCallWrapper
from numba.core.pythonapi import NativeValue, PythonAPI
from numba.np.arrayobj import populate_array

_OBJECT, _INT, _SIZE = cgutils.voidptr_t, cgutils.int32_t, cgutils.intp_t
_ARRAY = ir.LiteralStructType(
    [_OBJECT, _INT, _SIZE.as_pointer(), _SIZE.as_pointer(), _OBJECT, _OBJECT, _INT]
)
"""What follows an array's object header: `PyArrayObject_fields` in numpy's C interface."""
_DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(7)
_C_ORDER, _F_ORDER, _WRITEABLE = 0x1, 0x2, 0x400
_EQUAL = 2
"""`Py_EQ`."""
_OTHERWISE, _EXPECTED, _ARGUMENTS = range(3)
"""Places in what an entry point is called with."""


def expected_of(value: object) -> Iterator[object]:
    """The classes and dtypes in an argument, in the order in which an entry point checks them."""
    yield type(value)
    if isinstance(value, np.ndarray):
        yield value.dtype
    elif isinstance(value, tuple):
        for item in value:
            yield from expected_of(item)
    elif not isinstance(value, int | float | np.number | np.bool_):
        raise TypeError(f"A kernel takes numbers, arrays and tuples, not {type(value).__name__}.")


def add_entry_point(
    context: Any, library: Any, function: Any, env: Any, call_helper: Any, release_gil: bool
) -> None:
    """Takes the place of numba's `create_cpython_wrapper`."""
    module = context.create_module("entry")
    signature = context.call_conv.get_function_type(function.restype, function.argtypes)
    callee = ir.Function(module, signature, function.llvm_func_name)
    _EntryPoint(context, module, callee, function, env, call_helper, release_gil).build()
    library.add_ir_module(module)


class _EntryPoint(PyCallWrapper):
    def build_wrapper(self, api: Any, builder: Any, closure: Any, args: Any, kws: Any) -> None:
        kinds, checks = self.fndesc.argtypes, _Checks(api, args)
        checks.check_length(args, _ARGUMENTS + len(kinds))
        arguments = [_item(builder, args, _ARGUMENTS + place) for place in range(len(kinds))]
        for argument, kind in zip(arguments, kinds, strict=True):
            checks.check(argument, kind)
        api.unpack_tuple = partial(_unpack, builder, arguments)
        # An array that is returned may be a view of an argument, and must then keep that alive.
        if not self.context.data_model_manager[self.fndesc.restype].contains_nrt_meminfo():
            api.to_native_value = partial(_borrowed, api)
        super().build_wrapper(api, builder, closure, args, kws)


def _unpack(builder: Any, arguments: list[ir.Value], *parameters: Any) -> ir.Value:
    """Takes the place of `PyArg_UnpackTuple`, whose last parameters receive the arguments."""
    for argument, place in zip(arguments[::-1], parameters[::-1], strict=False):
        builder.store(argument, place)
    return _INT(1)


class _Checks:
    """Emits code that passes the call on unless values have their numba types."""

    def __init__(self, api: Any, call: ir.Value) -> None:
        """`call` is the tuple that the entry point was called with."""
        self._builder = builder = api.builder
        expected = _item(builder, call, _EXPECTED)
        self._expected = (_item(builder, expected, place) for place in count())
        self._is_array = _define_is_array(builder.module)
        self._refuse = builder.append_basic_block("refuse")
        with builder.goto_block(self._refuse):
            builder.ret(_pass_on(api, call))

    def check(self, value: ir.Value, kind: Any) -> None:
        builder = self._builder
        if isinstance(kind, types.Array):
            order = {"C": _C_ORDER, "F": _F_ORDER, "A": 0}[kind.layout]
            mask = _WRITEABLE | _C_ORDER | (0 if kind.layout == "C" else _F_ORDER)
            numbers = map(_INT, (kind.ndim, mask, order | _WRITEABLE * kind.mutable))
            objects = value, next(self._expected), next(self._expected)
            self._require(builder.call(self._is_array, [*objects, *numbers]))
            return
        self._require(builder.icmp_unsigned("==", _class(builder, value), next(self._expected)))
        if isinstance(kind, types.BaseTuple):
            self.check_length(value, len(kind))
            for item, its_kind in _items(builder, value, kind):
                self.check(item, its_kind)

    def check_length(self, value: ir.Value, length: int) -> None:
        self._require(self._builder.icmp_signed("==", _length(self._builder, value), _SIZE(length)))

    def _require(self, condition: ir.Value) -> None:
        passed = self._builder.append_basic_block()
        self._builder.cbranch(condition, passed, self._refuse)
        self._builder.position_at_end(passed)


def _pass_on(api: Any, call: ir.Value) -> ir.Value:
    """Emit `otherwise(*arguments)`."""
    builder, signature = api.builder, ir.FunctionType(_OBJECT, [_OBJECT, _SIZE, _SIZE])
    get_slice = ir.Function(builder.module, signature, "PyTuple_GetSlice")
    arguments = builder.call(get_slice, [call, _SIZE(_ARGUMENTS), _length(builder, call)])
    with builder.if_then(cgutils.is_null(builder, arguments)):
        builder.ret(arguments)
    result = api.call(_item(builder, call, _OTHERWISE), arguments)
    api.decref(arguments)
    return result


def _define_is_array(module: ir.Module) -> ir.Function:
    """A function that tests an object's class, dtype, dimensions and flags."""
    signature = ir.FunctionType(cgutils.bool_t, [_OBJECT] * 3 + [_INT] * 3)
    function = ir.Function(module, signature, "is_array")
    function.linkage = "internal"
    function.attributes.add("noinline")
    value, array_class, dtype, ndim, mask, flags = function.args
    builder = ir.IRBuilder(function.append_basic_block())
    with builder.if_then(builder.icmp_unsigned("!=", _class(builder, value), array_class)):
        builder.ret(cgutils.false_bit)
    its_ndim, its_dtype, its_flags = (_field(builder, value, at) for at in (_NDIM, _DTYPE, _FLAGS))
    fits = builder.and_(
        builder.icmp_signed("==", its_ndim, ndim),
        builder.icmp_signed("==", builder.and_(its_flags, mask), flags),
    )
    with builder.if_then(builder.icmp_unsigned("==", its_dtype, dtype)):
        builder.ret(fits)
    compare = ir.Function(
        module, ir.FunctionType(_INT, [_OBJECT, _OBJECT, _INT]), "PyObject_RichCompareBool"
    )
    equal = builder.call(compare, [its_dtype, dtype, _INT(_EQUAL)])
    builder.ret(builder.and_(fits, builder.icmp_signed("==", equal, _INT(1))))
    return function


def _borrowed(api: Any, kind: Any, value: ir.Value) -> NativeValue:
    """Unbox a checked value. Its arrays get no reference count: the caller holds them."""
    context, builder = api.context, api.builder
    if isinstance(kind, types.BaseTuple):
        items = [_borrowed(api, its, item) for item, its in _items(builder, value, kind)]
        failed = reduce(builder.or_, [item.is_error for item in items], cgutils.false_bit)
        return NativeValue(context.make_tuple(builder, kind, [it.value for it in items]), failed)
    if not isinstance(kind, types.Array):
        native: NativeValue = PythonAPI.to_native_value(api, kind, value)
        return native
    shape, strides = (
        [builder.load(builder.gep(sizes, [_INT(axis)])) for axis in range(kind.ndim)]
        for sizes in (_field(builder, value, _SHAPE), _field(builder, value, _STRIDES))
    )
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(_field(builder, value, _DATA), array.data.type)
    itemsize = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    populate_array(array, data, shape, strides, itemsize, meminfo=None)
    return NativeValue(array._getvalue())


def _class(builder: Any, value: ir.Value) -> ir.Value:
    return builder.load(_at(builder, value, object.__basicsize__ - tuple.__itemsize__, _OBJECT))


def _length(builder: Any, value: ir.Value) -> ir.Value:
    """That of a tuple."""
    return builder.load(_at(builder, value, object.__basicsize__, _SIZE))


def _item(builder: Any, value: ir.Value, place: int) -> ir.Value:
    """An item of a tuple."""
    offset = tuple.__basicsize__ + place * tuple.__itemsize__
    return builder.load(_at(builder, value, offset, _OBJECT))


def _items(builder: Any, value: ir.Value, kind: Any) -> list[tuple[ir.Value, Any]]:
    """A tuple's items, each with its numba type."""
    return [(_item(builder, value, place), its) for place, its in enumerate(kind)]


def _field(builder: Any, array: ir.Value, field: int) -> ir.Value:
    fields = _at(builder, array, object.__basicsize__, _ARRAY)
    return builder.load(cgutils.gep_inbounds(builder, fields, 0, field))


def _at(builder: Any, value: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
    """A pointer to what lies so many bytes into an object."""
    return builder.bitcast(builder.gep(value, [_INT(offset)]), kind.as_pointer())
