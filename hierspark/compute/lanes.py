"""`Lanes`: sixteen float32 numbers that numba computes with as one.

Siblings train on the same rows, so a solver that holds a sibling in each lane reads a feature's
sixteen weights as one cache line and updates them with one instruction. numba does not find this
by itself; LLVM splits the vectors to suit any processor. For use inside kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any

from hierspark.compute.jit import NEEDS_NUMBA
from hierspark.errors import HiersparkError

try:
    from llvmlite import ir
    from numba import extending, types
    from numba.core import cgutils
    from numba.extending import lower_builtin, models, register_model, type_callable
except ImportError as error:
    raise HiersparkError(NEEDS_NUMBA) from error

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
intrinsic: Callable[[Any], Any] = extending.intrinsic  # callers omit the first parameter
Lanes = Any  # for annotations: the type exists only in compiled code


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _as_vector(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    if numba_type == _LANES:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of row ``arguments[1]`` in the contiguous float32 array ``arguments[0]``, WIDTH wide."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(
        builder.gep(data, [builder.mul(row, row.type(WIDTH))]), _VECTOR.as_pointer()
    )


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """``array[row]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(array, row), emit


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """``array[row] = value``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, row, value), emit


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start to bring ``array[row]``, of any contiguous array, into the processor's cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        fields = context.make_array(signature.args[0])(context, builder, arguments[0])
        at = context.cast(builder, arguments[1], signature.args[1], types.intp)
        start = builder.bitcast(fields.data, cgutils.voidptr_t)
        address = builder.gep(start, [builder.mul(at, builder.extract_value(fields.strides, 0))])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read_as_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, *to_read_as_data])

    return types.void(array, row), emit


@intrinsic
def any_positive(_: Any, value: Any) -> Any:
    """Whether some lane is above zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        positive = builder.fcmp_ordered(">", arguments[0], _VECTOR(None))
        return cgutils.is_not_null(builder, builder.bitcast(positive, ir.IntType(WIDTH)))

    return types.boolean(value), emit


def _define(function: Any, operation: Callable[[Any, Any, Any], Any]) -> None:
    """Give `function` a meaning for two operands, each lanes or one number for all lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(signature.args, arguments, strict=True)
        return operation(builder, *(_as_vector(context, builder, *each) for each in operands))

    type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for pair in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
        lower_builtin(function, *pair)(emit)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger in each lane."""


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller in each lane."""


def flip(a: Lanes, b: Lanes) -> Lanes:
    """−a in the lanes where b is negative, and a in the others."""


for _symbols, _operation in (
    ((operator.add, operator.iadd), ir.IRBuilder.fadd),
    ((operator.sub, operator.isub), ir.IRBuilder.fsub),
    ((operator.mul, operator.imul), ir.IRBuilder.fmul),
    ((operator.truediv,), ir.IRBuilder.fdiv),
    ((maximum,), lambda ops, a, b: ops.select(ops.fcmp_ordered(">", a, b), a, b)),
    ((minimum,), lambda ops, a, b: ops.select(ops.fcmp_ordered("<", a, b), a, b)),
    (
        (flip,),
        lambda ops, a, b: ops.select(ops.fcmp_ordered("<", b, _VECTOR(None)), ops.fneg(a), a),
    ),
):
    for _symbol in _symbols:
        _define(_symbol, _operation)
