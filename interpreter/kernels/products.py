"""The sums of products of dot_general and convolution.

The standard makes each a `reduce` of the products, and leaves its order and its accumulation type to the backend.
docs/companions.md says what qreduce picks.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ...dialect.types import F32, F64, I64, SCALAR_TYPES, UI64, Array, ScalarType
from ...spec.arithmetic import arithmetic
from ...spec.companions.contraction import Contraction
from ...spec.conversion import convert, widen
from ...spec.schedules import Schedule

# Adds a batch of matrix products to a total, in place. All three arrays have one dtype.
Accumulate: TypeAlias = Callable[[Array, Array, Array], None]

LONGEST_FOLD = 64
_CACHED = 1 << 16  # elements that are worked on at a time
_FEW_SUMS = 256


def sum_of_products(op: Contraction, lhs: Array, rhs: Array, schedule: Schedule | None = None) -> Array:
    """With a schedule, floats are summed in that order, and in the narrowest type that a backend may pick."""
    left, right, result = (tensor.element.expressed for tensor in (op.lhs, op.rhs, op.result))
    accumulate: Accumulate = add_matmul
    if left.kind in ("float", "complex"):
        summed, accumulate = float_summation(left, result, op.accumulation_type, 0 if schedule else op.terms)
        wide = summed
    else:  # integers wrap, so that their order does not matter
        summed, schedule = UI64 if left.kind == "unsigned" else I64, None
        wide = F64 if are_exact_in_f64(lhs, rhs, left, op.terms) else summed
    lhs, rhs = convert(lhs, left, wide), convert(rhs, right, wide)
    total = _in_schedule(op, lhs, rhs, wide, schedule) if schedule else sums(op, lhs, rhs, accumulate)
    return convert(total.astype(summed.dtype, copy=False), summed, result)


def sums(op: Contraction, lhs: Array, rhs: Array, accumulate: Accumulate) -> Array:
    """In the dtype of the operands."""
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
        row_step, group_step = max(_CACHED // columns, 1), max(_CACHED // (rows * columns), 1)
        for g in range(0, groups, group_step):
            for r in range(0, rows, row_step):
                some_groups, some_rows = slice(g, g + group_step), slice(r, r + row_step)
                block = total[some_groups, some_rows]
                for one, other in zip(left[:, some_groups, some_rows], right[:, some_groups], strict=True):
                    block += multiply(one, other)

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
    return 1 << type.bits if type.bits <= 16 else max(-int(values.min(initial=0)), int(values.max(initial=0)))
