"""The sums of products of dot_general and convolution.

The standard makes each a `reduce` of the products, and leaves its order and its accumulation type to the backend.
docs/companions.md says what qreduce picks.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...dialect.types import F32, F64, I32, I64, SCALAR_TYPES, TYPE_OF_DTYPE, UI64, Array, ScalarType
from ...spec.arithmetic import Elementwise, arithmetic
from ...spec.companions.contraction import Contraction
from ...spec.conversion import convert, widen
from ...spec.op import Op
from ...spec.schedules import Schedule
from ..context import Context
from ..formulas import Term
from .blas import multiply_blocks, working_bytes
from .compiled_products import compiled_sums
from .factors import empty_sums, factors_of
from .pointwise import computed
from .primitives import Deferring
from .tiling import Box, boxes, each

# Adds a batch of matrix products to a total, in place.
Accumulate: TypeAlias = Callable[[Array, Array, Array], None]

LONGEST_FOLD = 64
_CACHED = 1 << 16  # elements that are worked on at a time
_FEW_SUMS = 256
_FEW_PRODUCTS = 1 << 17  # take less time than it takes to cut them into blocks


def contraction(op: Contraction, operands: Sequence[Array], frame: Context) -> list[Array]:
    """All that is done to a quantized operand before the sums takes one pass, and so does all that follows them."""
    if op.rhs.element.kind != "quantized" or not math.prod(op.static_result_shape):
        return op.evaluate(operands, frame)

    def expressed(_: Op, function: Elementwise, terms: Sequence[Term]) -> Any:
        factors = [computed(term, frame) for term in terms]
        frame.memory.hold(factors)
        return function(*factors)

    return [computed(op.decomposition(Deferring(expressed), frame, *operands), frame)]


def sum_of_products(op: Contraction, lhs: Array, rhs: Array, frame: Context) -> Array:
    """With a `product_schedule`, floats are summed in that order, and in the narrowest type that a backend may pick."""
    factor, result, schedule = TYPE_OF_DTYPE[lhs.dtype], op.result.element.expressed, frame.options.product_schedule
    if factor.kind not in ("float", "complex"):
        return _sum_of_integers(op, lhs, rhs, frame)
    summed, accumulate = float_summation(factor, result, op.accumulation_type, 0 if schedule else op.terms)
    if accumulate is add_matmul:
        return _by_blas(op, lhs, rhs, summed, summed, op.terms, frame)
    if not schedule and (total := compiled_sums(op, lhs, rhs, summed, frame)) is not None:
        return convert(total, summed, result)
    lhs, rhs = _converted(op, lhs, rhs, summed, frame)
    total = _in_schedule(op, lhs, rhs, summed, schedule) if schedule else sums(op, lhs, rhs, accumulate)
    return convert(total, summed, result)


def _sum_of_integers(op: Contraction, lhs: Array, rhs: Array, frame: Context) -> Array:
    """They wrap, so that their order does not matter. BLAS has only floats, but those hold small integers."""
    factor, result = TYPE_OF_DTYPE[lhs.dtype], op.result.element.expressed
    summed, largest = UI64 if factor.kind == "unsigned" else I64, _magnitude(lhs, factor) * _magnitude(rhs, factor)
    has_blas = op.terms * largest <= 1 << 53
    narrow = I32 if result.is_integer and result.bits <= 32 else summed
    is_long = has_blas and op.terms > LONGEST_FOLD
    if not is_long and (total := compiled_sums(op, lhs, rhs, narrow, frame)) is not None:
        return convert(total, narrow, result)
    if has_blas and largest <= 1 << 16:  # it is twice as quick in f32
        return _by_blas(op, lhs, rhs, F32, summed, (1 << 24) // max(largest, 1), frame)
    if has_blas:
        return _by_blas(op, lhs, rhs, F64, summed, op.terms, frame)
    return convert(sums(op, *_converted(op, lhs, rhs, summed, frame), add_matmul), summed, result)


def _converted(op: Contraction, lhs: Array, rhs: Array, type: ScalarType, frame: Context) -> tuple[Array, Array]:
    """Both factors whole. There must be room for a rearranged copy too, and for the sums and their terms."""
    frame.memory.reserve_working_space(2 * (math.prod(op.sums_shape) + lhs.size + rhs.size) * type.dtype.itemsize)
    return convert(lhs, TYPE_OF_DTYPE[lhs.dtype], type), convert(rhs, TYPE_OF_DTYPE[rhs.dtype], type)


def _by_blas(
    op: Contraction, lhs: Array, rhs: Array, read: ScalarType, summed: ScalarType, most: int, frame: Context
) -> Array:
    """BLAS computes in the type `read`, up to `most` terms at a time."""
    result, wide = op.result.element.expressed, F64 if summed.is_integer else summed
    is_small = math.prod(op.sums_shape) * op.terms <= _FEW_PRODUCTS
    if is_small or (factors := factors_of(op, lhs, rhs, frame.memory)) is None:
        total = sums(op, *_converted(op, lhs, rhs, wide, frame), add_matmul)
        return convert(total.astype(summed.dtype, copy=False), summed, result)

    def finish(total: Array, place: Array) -> None:
        if result is F32 and summed is F64:
            np.add(total, 0.0, out=place, casting="same_kind")  # a sum starts from +0
        else:
            place[...] = convert(total.astype(summed.dtype) if summed.is_integer else total + 0.0, summed, result)

    size = math.prod(op.sums_shape) * result.dtype.itemsize
    frame.memory.reserve_working_space(size + working_bytes(factors, wide))
    multiply_blocks(factors, out := empty_sums(op, result.dtype), finish, read, wide, most)
    return op.arranged(out)


def sums(op: Contraction, lhs: Array, rhs: Array, accumulate: Accumulate) -> Array:
    """In the type of the operands."""
    total = np.zeros(op.sums_shape, lhs.dtype)
    for left, right in op.factors(lhs, rhs):
        accumulate(total, left, right)
    return op.arranged(total)


def _in_schedule(op: Contraction, lhs: Array, rhs: Array, type: ScalarType, schedule: Schedule) -> Array:
    multiply = arithmetic("multiply", type)
    # Every schedule asks for its leaves in index order.
    products = (multiply(a[:, :, k, None], b[:, None, k]) for a, b in op.factors(lhs, rhs) for k in range(b.shape[1]))
    zeros = np.zeros(op.sums_shape, type.dtype)
    return op.arranged(schedule.fold(op.terms, lambda _: next(products), zeros, arithmetic("add", type)))


def add_matmul(total: Array, left: Array, right: Array) -> None:
    total += np.matmul(left, right)


def add_in_order(type: ScalarType) -> Accumulate:
    """A left fold, in which each product and each sum is rounded to the type."""
    multiply = arithmetic("multiply", type)

    def accumulate(total: Array, left: Array, right: Array) -> None:
        groups, rows, columns = total.shape
        left, right = np.moveaxis(left, 2, 0)[..., None], np.ascontiguousarray(np.moveaxis(right, 1, 0))[:, :, None]
        if total.size <= _FEW_SUMS:
            step = _CACHED // total.size
            for k in range(0, len(left), step):
                terms = np.concatenate([total[None], multiply(left[k : k + step], right[k : k + step])])
                total[...] = np.add.accumulate(terms, dtype=total.dtype)[-1]
            return

        def add(part: Box) -> None:
            block = total[part]
            for one, other in zip(left[:, *part], right[:, part[0]], strict=True):
                block += multiply(one, other)

        each(add, boxes([groups, rows], _CACHED // columns), total.size * len(left))

    return accumulate


def float_summation(
    operand: ScalarType, result: ScalarType, asked: ScalarType | None, terms: int
) -> tuple[ScalarType, Accumulate]:
    """The type to accumulate in, and how. `asked` is the accumulation type of the op's algorithm."""
    part = asked or (F64 if F64 in (operand.part, result.part) else F32)
    is_long = asked is None and part is F32 and terms > LONGEST_FOLD
    part = F64 if is_long else part
    type = SCALAR_TYPES[f"complex<{F64 if part is F64 else F32}>"] if operand.kind == "complex" else part
    return type, add_matmul if is_long else add_in_order(type)


def _magnitude(integers: Array, type: ScalarType) -> int:
    values: Any = widen(integers, type)
    return max(-type.min, type.max) if type.bits <= 8 else max(-int(values.min(initial=0)), int(values.max(initial=0)))
