"""A SIMD vector type for numba: `Lanes` holds sixteen float32 numbers, one in each lane.

Sibling nodes train on the same rows. A solver that keeps one sibling in each lane reads a
feature's sixteen weights as one cache line, and updates them with one instruction. numba does not
vectorise such code by itself. LLVM splits the vectors to suit any processor.

Everything here works only inside compiled code. Lanes support ``+ - * /``, `maximum`, `minimum`
and `flip`; either operand may be a number, which then applies to all lanes. Each ``@intrinsic``
returns its signature and a function that emits its LLVM instructions.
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
_ZEROS = _VECTOR(None)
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
    """Return lanes unchanged, or repeat a number in every lane."""
    if numba_type == _LANES:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Point at row ``arguments[1]`` of ``arguments[0]``, a contiguous float32 array WIDTH wide."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(
        builder.gep(data, [builder.mul(row, row.type(WIDTH))]), _VECTOR.as_pointer()
    )


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Read ``array[row]`` as lanes. The array is contiguous float32, of shape (n, WIDTH)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(array, row), emit


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Write lanes to ``array[row]``. The array is contiguous float32, of shape (n, WIDTH)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, row, value), emit


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start to bring ``array[row]``, of any contiguous array, into the processor's cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        fields = context.make_array(signature.args[0])(context, builder, arguments[0])
        index = context.cast(builder, arguments[1], signature.args[1], types.intp)
        start = builder.bitcast(fields.data, cgutils.voidptr_t)
        address = builder.gep(start, [builder.mul(index, builder.extract_value(fields.strides, 0))])
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        hints = map(cgutils.int32_t, (0, 3, 1))  # for reading, keep in all caches, data
        builder.call(function, [address, *hints])

    return types.void(array, row), emit


@intrinsic
def any_positive(_: Any, value: Any) -> Any:
    """Return whether any lane is above zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        positive = builder.fcmp_ordered(">", arguments[0], _ZEROS)
        return cgutils.is_not_null(builder, builder.bitcast(positive, ir.IntType(WIDTH)))

    return types.boolean(value), emit


def _define(operation: Callable[[Any, Any, Any], Any], *functions: Any) -> None:
    """Implement binary `functions` for lanes, given the LLVM `operation` on two vectors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(signature.args, arguments, strict=True)
        return operation(builder, *(_as_vector(context, builder, *operand) for operand in operands))

    def result_type(a: Any, b: Any) -> Any:
        return _LANES if _LANES in (a, b) else None

    for function in functions:
        type_callable(function)(lambda _: result_type)
        for pair in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
            lower_builtin(function, *pair)(emit)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """Return the larger value in each lane."""


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """Return the smaller value in each lane."""


def flip(a: Lanes, b: Lanes) -> Lanes:
    """Return −a in the lanes where b is negative, and a in the others."""


_define(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define(ir.IRBuilder.fsub, operator.sub, operator.isub)
_define(ir.IRBuilder.fmul, operator.mul, operator.imul)
_define(ir.IRBuilder.fdiv, operator.truediv)
_define(lambda ops, a, b: ops.select(ops.fcmp_ordered(">", a, b), a, b), maximum)
_define(lambda ops, a, b: ops.select(ops.fcmp_ordered("<", a, b), a, b), minimum)
_define(lambda ops, a, b: ops.select(ops.fcmp_ordered("<", b, _ZEROS), ops.fneg(a), a), flip)
