"""The sums of products of dot_general and convolution.

The standard makes each a `reduce` of the products, and leaves its order and its accumulation type to the backend.
docs/companions.md says what qreduce picks.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ...dialect.types import F32, F64, I32, I64, SCALAR_TYPES, TYPE_OF_DTYPE, UI64, Array, ScalarType
from ...spec.arithmetic import Elementwise, arithmetic
from ...spec.companions.contraction import Contraction
from ...spec.companions.convolution import Convolution
from ...spec.conversion import convert, widen
from ...spec.op import Op
from ...spec.schedules import Schedule
from ..context import Context
from ..formulas import Term
from .compiled_products import compiled_sums
from .pointwise import computed
from .primitives import Deferring
from .tiling import Box, boxes, each

# Adds a batch of matrix products to a total, in place.
Accumulate: TypeAlias = Callable[[Array, Array, Array], None]

LONGEST_FOLD = 64
_CACHED = 1 << 16  # elements that are worked on at a time
_FEW_SUMS = 256
_PANEL = 1 << 19  # elements of a factor that are converted at a time
_THIN = 16
_WORKING_SPACE = "its working space"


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
    accumulate: Accumulate = add_matmul
    if factor.kind in ("float", "complex"):
        summed, accumulate = float_summation(factor, result, op.accumulation_type, 0 if schedule else op.terms)
        wide, has_blas = summed, accumulate is add_matmul
    else:  # integers wrap, so that their order does not matter
        summed, schedule = UI64 if factor.kind == "unsigned" else I64, None
        largest = _magnitude(lhs, factor) * _magnitude(rhs, factor)
        wide = F64 if op.terms * largest <= 1 << 53 else summed
        has_blas = wide is F64 and op.terms > LONGEST_FOLD
        if largest <= 1 << 16:
            accumulate = partial(_add_whole_matmul, (1 << 24) // max(largest, 1))
    sums_size = math.prod(op.sums_shape) * wide.dtype.itemsize
    if not has_blas and not schedule:
        narrow = I32 if summed.is_integer and result.is_integer and result.bits <= 32 else summed
        if (total := compiled_sums(op, lhs, rhs, narrow, frame)) is not None:
            return convert(total, narrow, result)
    if schedule or (accumulate is not add_matmul and factor.kind in ("float", "complex")):
        frame.memory.reserve(2 * sums_size + (lhs.size + rhs.size) * wide.dtype.itemsize, _WORKING_SPACE)
        lhs, rhs = convert(lhs, factor, wide), convert(rhs, factor, wide)
    elif isinstance(op, Convolution):  # each element of lhs is read once for each element of the window
        read = F32 if isinstance(accumulate, partial) else wide
        frame.memory.reserve(2 * sums_size + 3 * lhs.size * read.dtype.itemsize, _WORKING_SPACE)
        lhs = convert(lhs, factor, read)
    else:
        frame.memory.reserve(2 * sums_size, _WORKING_SPACE)
    total = _in_schedule(op, lhs, rhs, wide, schedule) if schedule else sums(op, lhs, rhs, accumulate, wide)
    return convert(total.astype(summed.dtype, copy=False), summed, result)


def sums(op: Contraction, lhs: Array, rhs: Array, accumulate: Accumulate, type: ScalarType | None = None) -> Array:
    """Without a type, in that of the operands."""
    total = np.zeros(op.sums_shape, type.dtype if type else lhs.dtype)
    for left, right in op.factors(lhs, rhs):
        accumulate(total, left, right)
    return op.arranged(total)


def _in_schedule(op: Contraction, lhs: Array, rhs: Array, type: ScalarType, schedule: Schedule) -> Array:
    multiply = arithmetic("multiply", type)
    # Every schedule asks for its leaves in index order.
    products = (multiply(a[:, :, k, None], b[:, None, k]) for a, b in op.factors(lhs, rhs) for k in range(b.shape[1]))
    zeros = np.zeros(op.sums_shape, type.dtype)
    return op.arranged(schedule.fold(op.terms, lambda _: next(products), zeros, arithmetic("add", type)))


def add_matmul(total: Array, left: Array, right: Array, type: ScalarType | None = None) -> None:
    """BLAS gets the factors in a type, by default the total's. A model's weights are converted a panel at a time."""
    (groups, rows, columns), depth = total.shape, max(left.shape[2], 1)
    wide = type or TYPE_OF_DTYPE[total.dtype]
    # A thin product waits for the conversion, which is quickest in cache and on all cores.
    is_thin = min(rows, columns) <= _THIN and max(left.size, right.size) > _PANEL
    lines = max(_PANEL // 8 // depth, _THIN) if is_thin else max(_PANEL // depth, 256)

    def add(part: tuple[Box, Box]) -> None:
        (some_groups, some_rows), (some_columns,) = part
        factors = left[some_groups, some_rows], right[some_groups, :, some_columns]
        total[some_groups, some_rows, some_columns] += np.matmul(
            *[convert(x, TYPE_OF_DTYPE[x.dtype], wide) for x in factors]
        )

    together = max(lines // max(rows, columns), 1) * rows if max(rows, columns) <= lines else min(rows, lines)
    parts = list(itertools.product(boxes([groups, rows], together), boxes([columns], lines)))
    each(add, parts, left.size + right.size if is_thin else 0)


def _add_whole_matmul(most: int, total: Array, left: Array, right: Array) -> None:
    """f32 holds every sum of `most` products of these integers, and BLAS is twice as quick in it."""
    for (terms,) in boxes(left.shape[2:], most):
        add_matmul(total, left[:, :, terms], right[:, terms], F32)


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


def are_exact_in_f64(lhs: Array, rhs: Array, type: ScalarType, terms: int) -> bool:
    """BLAS has only floats, but f64 holds every integer up to 2^53."""
    return terms * _magnitude(lhs, type) * _magnitude(rhs, type) <= 1 << 53


def _magnitude(integers: Array, type: ScalarType) -> int:
    values: Any = widen(integers, type)
    return max(-type.min, type.max) if type.bits <= 8 else max(-int(values.min(initial=0)), int(values.max(initial=0)))
