"""Bounds on a dot or a convolution, from those of its operands. They cost three matrix products in f64."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...dialect.types import F32, F64, I64, Array, QuantizedType, ScalarType
from ...spec import fixed_point
from ...spec.arithmetic import float_info
from ...spec.companions.contraction import Contraction
from ...spec.primitives import COMPUTING
from ...spec.quantization import quantized_dimension
from .accuracy import flushable
from .assumptions import Assumptions, DotPrecision
from .bounds import F64_ROUNDOFF, Bounds, anything, integer_bounds, rounded_outward
from .intervals import digits
from .transfer import as_expressed, as_stored

_SCALINGS = 6  # roundings for a scale that is taken out of the sum, as kernels and compilers do

Contracted = Callable[[Array, Array], Array]  # the sums of products, in f64


class _Sums(NamedTuple):
    """The exact sums are within `radius` of `center`. All are NaN where a term may not be finite."""

    center: Array
    radius: Array
    magnitude: Array  # the most that the terms' magnitudes add up to


def contraction_bounds(
    op: Contraction, lhs: Bounds, rhs: Bounds, assumptions: Assumptions, contracted: Contracted | None = None
) -> Bounds:
    """The op is running, and its result has elements. `contracted` is for an op that has this one do its sums."""
    contracted = contracted or partial(_contracted, op)
    elements = op.lhs.element, op.rhs.element, op.result.element
    kinds, type = {element.expressed.kind for element in elements[:2]}, elements[2].expressed
    if all(map(fixed_point.is_fixed_point, elements)):
        return _in_fixed_point(op, lhs, rhs, [element for element in elements if isinstance(element, QuantizedType)])
    if is_on_integers(op) and type.is_integer:
        return _as_integers(_sums(contracted, (lhs.low, lhs.high), (rhs.low, rhs.high)), type)
    if type.kind != "float" or "complex" in kinds or (precision := assumptions.dot_precision(op)) is None:
        return anything(elements[2].storage)
    factors = [
        _as_rounded(as_expressed(operand, element), element.expressed, bits, converted)
        for operand, element, bits, converted in zip(
            (lhs, rhs), elements, precision.operand_bits, precision.operand_types, strict=False
        )
    ]
    return as_stored(_as_floats(_sums(contracted, *factors), op.terms, precision, type), elements[2])


def is_on_integers(op: Contraction) -> bool:
    """Whether its operands are integers that the result's type holds, so that no backend has a choice."""
    elements = op.lhs.element, op.rhs.element, op.result.element
    kinds = {element.kind for element in elements}
    is_narrowed = elements[2].bits < max(elements[0].bits, elements[1].bits)
    return len(kinds) == 1 and kinds <= {"signed", "unsigned", "boolean"} and not is_narrowed


def _contracted(op: Contraction, left: Array, right: Array) -> Array:
    total = np.zeros(op.sums_shape)
    for one, other in op.factors(left, right):
        total += np.matmul(one, other)
    return op.arranged(total)


def _sums(contracted: Contracted, lhs: Sequence[Array], rhs: Sequence[Array]) -> _Sums:
    """Each factor is given by its two ends."""
    (left, left_most), (right, right_most) = _centered(*lhs), _centered(*rhs)
    center, magnitude = contracted(left, right), contracted(left_most, right_most)
    if lhs[0] is lhs[1] and rhs[0] is rhs[1]:
        return _Sums(center, np.zeros(()), magnitude)
    return _Sums(center, magnitude - contracted(np.abs(left, out=left), np.abs(right, out=right)), magnitude)


def _centered(low: Array, high: Array) -> tuple[Array, Array]:
    """The middle and the greatest magnitude."""
    center = np.array(low, np.float64)
    most = np.abs(center)
    if high is not low:
        other = np.array(high, np.float64)
        center += other
        center /= 2
        if low.dtype == np.float64:  # half of a subnormal number is rounded too coarsely
            center[np.abs(center) < np.finfo(np.float64).smallest_normal] = 0
        most = np.maximum(most, np.abs(other, out=other))
    return center, most


def _as_rounded(operand: Bounds, type: ScalarType, bits: int, converted: ScalarType | None) -> tuple[Array, Array]:
    """The ends of an operand that may be rounded either way, or cut off, or left as it is."""
    wide = F32 if digits(type) <= digits(F32) else F64
    operand = flushable(operand, type)
    ends = [np.asarray(end, wide.dtype) for end in (operand.low, operand.high)]
    if operand.low is operand.high:
        ends[1] = ends[0]
    if converted is not None:
        ends = [
            rounded_outward(end, converted, side).astype(np.float64) for end, side in zip(ends, (-1, 1), strict=True)
        ]
    if bits < digits(type):
        ends = [_to_bits_outward(end, bits, side) for end, side in zip(ends, (-1, 1), strict=True)]
    return (np.where(operand.nan, np.nan, ends[0]) if np.any(operand.nan) else ends[0]), ends[1]


def _to_bits_outward(values: Array, bits: int, direction: int) -> Array:
    """The next number with a significand of so many bits. It is NaN or infinite if the value is."""
    unsigned = np.dtype(f"u{values.itemsize}").type
    dropped = unsigned((1 << max(np.finfo(values.dtype).nmant + 1 - bits, 0)) - 1)
    is_away = values < 0 if direction < 0 else values > 0
    rounded = np.asarray((values.view(unsigned) + is_away * dropped) & ~dropped).view(values.dtype)
    return rounded if np.isfinite(values.sum()) else np.where(np.isnan(values), values, rounded)


def _as_floats(sums: _Sums, terms: int, precision: DotPrecision, type: ScalarType) -> Bounds:
    accumulator, own, steps = float_info(precision.accumulator), float_info(type), terms * precision.steps + _SCALINGS
    # Jeannerod and Rump's bound holds for any order and count. The three sums here are rounded too.
    relative = steps * (2.0**-precision.accumulator_bits + 4 * F64_ROUNDOFF) + precision.product_error
    underflow = 2 * steps * float(accumulator.smallest_normal)
    error: Any = sums.radius
    is_open = ~(sums.magnitude * (1 + relative) <= float(accumulator.max))
    if precision.may_sum_in_result_type:
        # No bound on such a sum is of use, so this is what it typically loses at most, with room to spare.
        roundoff = float(own.eps) / 2
        relative, underflow = relative + min(terms, 3) * roundoff, underflow + steps * float(own.smallest_subnormal)
        error = error + (terms**0.5 - 1) * roundoff * np.abs(sums.center) * (terms > 3)
        is_open |= ((sums.magnitude + np.abs(sums.center) + error) / 2 > float(own.max)) & (terms > 1)
    error = error + relative * sums.magnitude + underflow * (sums.magnitude > 0)
    low, high = rounded_outward(sums.center - error, type, -1), rounded_outward(sums.center + error, type, 1)
    is_open |= (low != low) | (high != high)
    if np.any(is_zero := (low == 0) & (high == 0)):
        low = np.where(is_zero, -np.abs(low), low)
    return Bounds(low, high, np.array(False)).unless(is_open, anything(type))


def _as_integers(sums: _Sums, type: ScalarType) -> Bounds:
    """Partial sums may wrap, as long as the whole does not."""
    low, high = np.asarray(np.ceil(sums.center - sums.radius)), np.asarray(np.floor(sums.center + sums.radius))
    is_safe = (sums.magnitude < 2.0**50) & (low >= float(type.min)) & (high <= float(type.max))
    return integer_bounds(low, high, type).unless(~is_safe, anything(type))


def _in_fixed_point(op: Contraction, lhs: Bounds, rhs: Bounds, types: Sequence[QuantizedType]) -> Bounds:
    """A rescale keeps the order of the sums."""
    factors = [
        [fixed_point.centered(end, type, I64, COMPUTING) for end in (operand.low, operand.high)]
        for operand, type in zip((lhs, rhs), types, strict=False)
    ]
    sums = _sums(partial(_contracted, op), *factors)
    exact, axis = _as_integers(sums, I64), quantized_dimension(types[1])
    reach = min(max(op.terms, 1) * fixed_point.reach_of(types[0]) * fixed_point.reach_of(types[1]), I64.max)

    def rescaled(total: Array) -> Array:
        def given(left: Array, right: Array, wide: ScalarType) -> Array:
            return np.asarray(np.clip(total, -reach, reach)).astype(wide.dtype)

        along = None if axis is None else op.result_axis(axis)
        return fixed_point.contraction(given, (lhs.low, rhs.low), types, op.terms, along, COMPUTING)

    return Bounds(rescaled(exact.low), rescaled(exact.high), np.array(False))
