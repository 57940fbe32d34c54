"""Quantized ops as int8 hardware runs them: exact integer sums, rescaled with a multiplier and a shift.

The standard allows this in place of its float formulas. `fixed-single` rounds a rescale once, with ties upward.
`fixed-double` rounds the high half of the product, and then the shift with ties away from zero.
Everything is computed in i32 or i64. `reach` is the most that a value's magnitude can be, going by the types.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..dialect.errors import InputError, Unsupported
from ..dialect.rounding import round_to_float
from ..dialect.types import I32, I64, Array, ElementType, QuantizedType, ScalarType
from .conversion import constant
from .primitives import Primitives, V

STANDARD = "standard"
ARITHMETICS = (STANDARD, "fixed-double", "fixed-single")
ON_STORED_INTEGERS = ("add", "subtract", "maximum", "minimum", "compare", "select")  # where all scales are equal


def checked_arithmetic(name: object) -> str:
    if not isinstance(name, str) or name not in ARITHMETICS:
        raise InputError(f"{name!r} is not an arithmetic; use standard, fixed-double or fixed-single")
    return name


def is_fixed_point(type: ElementType) -> bool:
    return isinstance(type, QuantizedType) and type.arithmetic != STANDARD


class Ratios(NamedTuple):
    values: Array  # f64, with an axis for each of `axes`
    axes: tuple[int, ...]  # of the tensor that is rescaled, in ascending order


def requantize(x: V, type: QuantizedType, destination: QuantizedType, ops: Primitives[V]) -> V:
    scales, axes = _aligned((type, type.dimension), (destination, destination.dimension))
    ratios, reach = Ratios(scales[0] / scales[1], axes), reach_of(type)
    wide = _holding(reach, type) if np.all(ratios.values == 1) else _holding(reach, type, I64)
    return rescale(centered(x, type, wide, ops), wide, reach, ratios, destination, ops)


def contraction(
    sums: Callable[[V, V, ScalarType], V],
    operands: Sequence[V],
    types: Sequence[QuantizedType],
    terms: int,
    rhs_axis: int | None,
    ops: Primitives[V],
) -> V:
    """`types` are those of lhs, rhs and the result, in which the quantized axis of rhs is `rhs_axis`."""
    lhs, rhs, result = types
    (left, right, scale), axes = _aligned((lhs, None), (rhs, rhs_axis), (result, result.dimension))
    is_accumulator = round_to_float(np.asarray(left * right), result.expressed.dtype).astype(np.float64) == scale
    ratios = Ratios(np.where(is_accumulator, 1.0, left * right / scale), axes)
    reach = max(terms, 1) * reach_of(lhs) * reach_of(rhs)
    wide = _holding(reach, lhs)
    total = sums(centered(operands[0], lhs, wide, ops), centered(operands[1], rhs, wide, ops), wide)
    return rescale(total, wide, reach, ratios, result, ops)


def elementwise(
    name: str,
    op: Callable[[Sequence[V], ScalarType], V],
    operands: Sequence[V],
    types: Sequence[ElementType],
    result: ElementType,
    ops: Primitives[V],
) -> V:
    """One of `ON_STORED_INTEGERS`. `op` is that op on plain integers of a type."""
    quantized = [type for type in (*types, result) if isinstance(type, QuantizedType)]
    type, is_sum = quantized[0], name in ("add", "subtract")
    is_one_type = len(set(quantized)) == 1
    if is_one_type and not is_sum:
        picked = op(operands, type.storage)
        return _clamped(picked, type.storage, type, ops) if result == type and _is_narrowed(type) else picked
    if is_one_type and (type.min, type.max, any(type.zero_points)) == (I64.min, I64.max, False):
        return _saturating_64(name, operands[0], operands[1], ops)
    reach = (sum if is_sum else max)(reach_of(each) for each in types if isinstance(each, QuantizedType))
    wide = _holding(reach, type)
    steps = [
        centered(x, each, wide, ops) if isinstance(each, QuantizedType) else x
        for x, each in zip(operands, types, strict=True)
    ]
    return stored(op(steps, wide), wide, reach, result, ops) if isinstance(result, QuantizedType) else op(steps, wide)


def have_equal_scales(types: Sequence[ElementType]) -> bool:
    scales, _ = _aligned(*((type, type.dimension) for type in types if isinstance(type, QuantizedType)))
    return all(np.all(each == scales[0]) for each in scales)


class Multiplier(NamedTuple):
    """A ratio `m * 2^(e - 31)`, as steps: clamp to `limit`, shift left, take the high product with m, shift right."""

    limit: int
    left: int
    m: int
    right: int


def multiplier(ratio: float, reach: int, saturating: int) -> Multiplier:
    """For values within `reach`, and results that saturate beyond `saturating`."""
    f, e = math.frexp(min(max(ratio, 2.0**-200), 2.0**200))
    if -e > reach.bit_length():  # every product is below one half
        return Multiplier(reach, 0, 0, 0)
    left = min(max(e, 0), (2 * saturating).bit_length() + 1)  # by then all but 0 saturates
    limit = min((2 * saturating >> left) + 2, reach) if left and reach << left >= 1 << 32 else reach
    return Multiplier(limit, left, math.floor(f * 2**31 + 0.5), max(-e, 0))


def rescale(x: V, wide: ScalarType, reach: int, ratios: Ratios, type: QuantizedType, ops: Primitives[V]) -> V:
    """Multiply integers by ratios, add the type's zero point and saturate."""
    if np.all(ratios.values == 1):
        return stored(x, wide, reach, type, ops)
    x, saturating, is_double = ops.convert(x, I64), reach_of(type), type.arithmetic == "fixed-double"
    multipliers = [multiplier(ratio, reach, saturating) for ratio in ratios.values.flat]
    limits, lefts, ms, rights = zip(*multipliers, strict=True)
    shifted_reach = max(each.limit << each.left for each in multipliers)
    if shifted_reach > max(I64.max, reach) or max(rights) > 63:
        raise _too_wide(type)

    def constants(numbers: Sequence[int]) -> V:
        if len(set(numbers)) == 1:
            return ops.constant(np.array(numbers[0], np.int64), x)
        return ops.constant(np.array(numbers, np.int64).reshape(ratios.values.shape), x, ratios.axes)

    if min(limits) < reach:
        x = ops.clamp(constants([-limit for limit in limits]), x, constants([min(n, I64.max) for n in limits]))
    if any(lefts):
        x = ops.apply("shift_left", x, constants(lefts))
    nudges = [1 << 30 if is_double or not right else 0 for right in rights]
    h = _high_product(x, shifted_reach, constants(ms), constants(nudges) if any(nudges) else None, constants, ops)
    if any(rights):
        masks = [(1 << right) - 1 for right in rights]
        half = constants([mask >> 1 for mask in masks])
        if is_double:  # a negative tie rounds down
            half = ops.apply("subtract", half, ops.apply("shift_right_arithmetic", h, constants([63])))
        rounds_up = ops.convert(ops.compare("GT", ops.apply("and", h, constants(masks)), half), I64)
        h = ops.apply("add", ops.apply("shift_right_arithmetic", h, constants(rights)), rounds_up)
    return stored(h, I64, min((shifted_reach >> min(rights)) + 1, shifted_reach), type, ops)


def _high_product(
    x: V, reach: int, m: V, nudge: V | None, constants: Callable[[list[int]], V], ops: Primitives[V]
) -> V:
    """`(x * m + nudge) >> 31`. Where the product may pass 64 bits, x is taken in two parts."""
    is_split = reach >= 1 << 32
    product = ops.apply("multiply", ops.apply("and", x, constants([(1 << 31) - 1])) if is_split else x, m)
    h = ops.apply(
        "shift_right_arithmetic", product if nudge is None else ops.apply("add", product, nudge), constants([31])
    )
    if not is_split:
        return h
    return ops.apply("add", ops.apply("multiply", ops.apply("shift_right_arithmetic", x, constants([31])), m), h)


def centered(x: V, type: QuantizedType, wide: ScalarType, ops: Primitives[V]) -> V:
    """Stored integers less their zero points, in an integer type that holds the difference."""
    x = ops.convert(x, wide)
    return ops.apply("subtract", x, _zero_points(type, wide, x, ops)) if any(type.zero_points) else x


def stored(steps: V, wide: ScalarType, reach: int, type: QuantizedType, ops: Primitives[V]) -> V:
    """Add the zero point and saturate."""
    low, high = min(type.zero_points) - reach, max(type.zero_points) + reach
    if any(type.zero_points):
        wider = _holding(max(-low, high), type, wide)
        steps, wide = ops.apply("add", ops.convert(steps, wider), _zero_points(type, wider, steps, ops)), wider
    fits = type.min <= low and high <= type.max
    return ops.convert(steps if fits else _clamped(steps, wide, type, ops), type.storage)


def _clamped(x: V, wide: ScalarType, type: QuantizedType, ops: Primitives[V]) -> V:
    if type.min <= wide.min and wide.max <= type.max:
        return x
    if type.min > wide.max or type.max < wide.min:
        raise _too_wide(type)
    low, high = (ops.constant(constant(limit, wide), x) for limit in (max(type.min, wide.min), min(type.max, wide.max)))
    return ops.clamp(low, x, high)


def _saturating_64(name: str, x: V, y: V, ops: Primitives[V]) -> V:
    """No type is wider, so y is first cut to what x leaves room for."""
    least, greatest, pivot = (ops.constant(np.array(n), x) for n in (I64.min, I64.max, -(name == "subtract")))
    below, above = ops.apply("minimum", x, pivot), ops.apply("maximum", x, pivot)
    ends = ((least, below), (greatest, above)) if name == "add" else ((above, greatest), (below, least))
    low, high = (ops.apply("subtract", *pair) for pair in ends)
    return ops.apply(name, x, ops.clamp(low, y, high))


def reach_of(type: QuantizedType) -> int:
    """How far a stored integer can be from its zero point."""
    limits = type if type.bits == 64 else type.storage
    return max(max(type.zero_points) - limits.min, limits.max - min(type.zero_points))


def _is_narrowed(type: QuantizedType) -> bool:
    return (type.min, type.max) != (type.storage.min, type.storage.max)


def _zero_points(type: QuantizedType, wide: ScalarType, like: V, ops: Primitives[V]) -> V:
    if len(set(type.zero_points)) == 1:
        return ops.constant(np.array(type.zero_points[0] % (1 << 64), np.uint64).astype(wide.dtype), like)
    zero_points = np.array(type.zero_points, object) % (1 << 64)
    return ops.constant(zero_points.astype(np.uint64).astype(wide.dtype), like, type.dimension)


def _holding(reach: int, type: QuantizedType, narrowest: ScalarType = I32) -> ScalarType:
    """Only a plain i64 reaches 2^63, with its least value."""
    if reach > I64.max + (type.storage is I64 and not any(type.zero_points)):
        raise _too_wide(type)
    return narrowest if reach <= narrowest.max else I64


def _too_wide(type: QuantizedType) -> Unsupported:
    return Unsupported(
        f"{type.arithmetic} arithmetic on {type} needs integers of over 64 bits here; "
        "use a narrower storage type, or the standard arithmetic"
    )


def _aligned(*scaled: tuple[QuantizedType, int | None]) -> tuple[list[Array], tuple[int, ...]]:
    """The scales of types that lie along these axes of one tensor, in f64 and with one shape."""
    axes = tuple(sorted({axis for _, axis in scaled if axis is not None}))
    scales = [
        type.expressed_scales.astype(np.float64).reshape([-1 if each == axis else 1 for each in axes])
        for type, axis in scaled
    ]
    return list(np.broadcast_arrays(*scales)), axes
