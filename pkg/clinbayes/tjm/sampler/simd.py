"""SIMD vectors of sixteen float32 lanes, which a kernel treats as one number.

The assignment update scores a row under a few dozen components, in loops too short for the compiler
to vectorize by itself. Every operation here is exactly rounded and has a fixed order, so all
processors give the same bits, whatever vector instructions they have.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from clinbayes._core.jit import jit, jit_inline
from clinbayes._core.special import compute_exp_series

WIDTH = 16
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_intrinsic: Any = intrinsic  # its results are called without their first parameter
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_ROUNDING_OFFSET = 1.5 * 2**_MANTISSA_BITS  # a float32 this large has no fractional bits
_MIN_EXPONENT = -80.0  # keeps products clear of subnormal numbers, which are slow


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Float32Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, _FLOATS)


_VECTOR = _VectorType()


def _shuffle(builder: Any, x: Any, order: Any) -> Any:
    """Pick lanes by position; position WIDTH is a zero."""
    return builder.shuffle_vector(x, _FLOATS([0.0] * WIDTH), _INTEGERS(list(order)))


def _repeat_integer(value: int) -> Any:
    return _INTEGERS([value] * WIDTH)


def _create_operation(emit: Callable[..., Any], result: Any = _VECTOR) -> Any:
    """Make a kernel function from code that emits instructions. A scalar fills every lane."""

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        operands = []
        for value, value_type in zip(
            cgutils.unpack_tuple(builder, packed[0]), signature.args[0], strict=True
        ):
            if value_type != _VECTOR:
                scalar = context.cast(builder, value, value_type, types.float32)
                first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
                value = _shuffle(builder, first, [0] * WIDTH)
            operands.append(value)
        return emit(builder, *operands)

    def signature(typing_context: Any, *operands: Any) -> Any:
        return result(types.StarArgTuple.from_types(operands)), generate

    return intrinsic(signature)


def _overload_operator(symbol: Any, instruction: str) -> None:
    apply = _create_operation(lambda builder, x, y: getattr(builder, instruction)(x, y))
    overload(symbol)(lambda x, y: (lambda x, y: apply(x, y)) if _VECTOR in (x, y) else None)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul"}.items():
    _overload_operator(getattr(operator, _name), _instruction)
    _overload_operator(getattr(operator, f"i{_name}"), _instruction)


def _get_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value_type = signature.args[0]
    matrix = context.make_array(value_type)(context, builder, arguments[0])
    row, start = (
        context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2)
    )
    # Under NUMBA_BOUNDSCHECK the last lane is checked like any other element.
    for column in (builder.add(start, start.type(WIDTH - 1)), start):
        pointer = cgutils.get_item_pointer(
            context,
            builder,
            value_type,
            matrix,
            [row, column],
            boundscheck=context.enable_boundscheck,
        )
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@_intrinsic
def load(typing_context: Any, matrix: Any, row: Any, start: Any) -> Any:
    """matrix[row, start : start + WIDTH] of a C-ordered float32 matrix."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(
            _get_address(context, builder, signature, arguments), align=4, typ=_FLOATS
        )

    return _VECTOR(types.float32[:, ::1], row, start), generate


@_intrinsic
def store(typing_context: Any, matrix: Any, row: Any, start: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _get_address(context, builder, signature, arguments), align=4)

    return types.void(types.float32[:, ::1], row, start, _VECTOR), generate


def _maximum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _reduce_maximum(builder: Any, x: Any) -> Any:
    for distance in (8, 4, 2, 1):
        x = _maximum(builder, x, _shuffle(builder, x, [lane ^ distance for lane in range(WIDTH)]))
    return x


def _cumulative_sum(builder: Any, x: Any) -> Any:
    for distance in (1, 2, 4, 8):
        x = builder.fadd(x, _shuffle(builder, x, [WIDTH] * distance + [*range(WIDTH - distance)]))
    return x


def _count_at_most(builder: Any, x: Any, limit: Any) -> Any:
    flags = builder.bitcast(builder.fcmp_ordered("<=", x, limit), ir.IntType(WIDTH))
    return builder.zext(builder.ctpop(flags), ir.IntType(64))


def _emit_integer_exp2(builder: Any, x: Any) -> Any:
    biased = builder.add(builder.fptosi(x, _INTEGERS), _repeat_integer(_EXPONENT_BIAS))
    return builder.bitcast(builder.shl(biased, _repeat_integer(_MANTISSA_BITS)), _FLOATS)


broadcast = _create_operation(lambda builder, x: x)
maximum = _create_operation(_maximum)
reduce_maximum = _create_operation(_reduce_maximum)  # in every lane
broadcast_last = _create_operation(
    lambda builder, x: _shuffle(builder, x, [WIDTH - 1] * WIDTH)
)  # in every lane
cumulative_sum = _create_operation(_cumulative_sum)
count_at_most = _create_operation(_count_at_most, types.int64)
_integer_exp2 = _create_operation(_emit_integer_exp2)
where_positive = _create_operation(
    lambda builder, x, yes, no: builder.select(
        builder.fcmp_ordered(">", x, _FLOATS([0.0] * WIDTH)), yes, no
    )
)


@jit
def exp2(x: Any) -> Any:
    """2 ** x to float32 precision, for a vector of x <= 0."""
    x = maximum(x, _MIN_EXPONENT)
    exponent = (x + _ROUNDING_OFFSET) - _ROUNDING_OFFSET
    r = (x - exponent) * math.log(2.0)
    return compute_exp_series(r) * _integer_exp2(exponent)


@jit_inline
def pad_to_width(count: int) -> int:
    """The smallest multiple of WIDTH that is at least `count`."""
    return -(-count // WIDTH) * WIDTH


@jit
def allocate_aligned(row_count: int, column_count: int) -> np.ndarray:
    """A float32 matrix of zeros that starts on a cache line, so that no load straddles two."""
    buffer = np.zeros(row_count * column_count + WIDTH, np.float32)
    start = (WIDTH - np.int64(buffer.ctypes.data) // buffer.itemsize % WIDTH) % WIDTH
    return buffer[start : start + row_count * column_count].reshape(row_count, column_count)
