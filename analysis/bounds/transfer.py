"""The bounds of an elementwise op's result, from those of its operands and from its traits.

`judge` asks for each element of a tensor, and the lints for a whole tensor at once.
"""

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ...dialect.types import F64, Array, ElementType, QuantizedType, ScalarType
from ...spec.arithmetic import has_infinity
from ...spec.companions.elementwise import Compare
from ...spec.conversion import constant, lies_outside, widen
from ...spec.pointwise import Pointwise
from ...spec.quantization import dequantize, quantize, quantized_dimension, to_expressed, zero_of
from ...spec.traits import OPAQUE, Traits
from ..bits import order_key, same
from .bounds import Bounds, anything, hull, next_float, point, rounded_outward


def pointwise_bounds(op: Pointwise, operands: Sequence[Bounds]) -> Bounds:
    """A monotone op has its extremes at corners. Operands that are one object are one value, as in `x * x`."""
    type, source = op.result.element.storage, op.elements[-1]
    if "complex" in (type.kind, source.kind):
        return anything(type)
    if all(x.low is x.high and not np.any(x.nan) for x in operands):
        return point(np.asarray(op.function(*(x.low for x in operands))))
    has_gap, ends = _has_gap(op, operands), []
    for corner in _corners(op, operands):
        ends.append(result := np.asarray(op.function(*corner)))
        has_gap = has_gap | _wraps(op, corner, result)
        if not np.any(is_invalid := type.kind == "float" and result != result):
            continue
        is_invalid = is_invalid & ~reduce(np.logical_or, (x != x for x in corner))
        if not has_infinity(type):  # what overflows becomes NaN, which hides an end
            has_gap = has_gap | is_invalid
        elif len(operands) > 1:  # beside `0 * inf` lie both zeros
            is_invalid = is_invalid & ~_is_point(operands)
            ends += [np.where(is_invalid, constant(zero, type), result) for zero in (-0.0, 0.0)]
    bounds = hull(np.stack(np.broadcast_arrays(*ends)), type)
    if not np.any(has_gap):
        return bounds
    found = _image(op.traits, op.result.element)
    if op.traits.slope < np.inf and source is F64:  # no value is further from an end than half of the range
        reach, is_finite = (
            op.traits.slope * (operands[0].high - operands[0].low) / 2,
            np.isfinite(operands[0].magnitude),
        )
        low, high = np.maximum(bounds.low - reach, found.low), np.minimum(bounds.high + reach, found.high)
        found = found.unless(is_finite, Bounds(next_float(low, F64, -1), next_float(high, F64, 1), bounds.nan))
    return bounds.unless(has_gap & ~_is_point(operands), found)


def as_expressed(bounds: Bounds, element: ElementType) -> Bounds:
    """The floats that stored integers stand for."""
    if not isinstance(element, QuantizedType):
        return bounds
    found = bounds.map(lambda end: dequantize(end, element))
    return found.unless((found.low != found.low) | (found.high != found.high), anything(element.expressed))


def as_stored(bounds: Bounds, element: ElementType) -> Bounds:
    if not isinstance(element, QuantizedType):
        return bounds
    found = bounds.map(lambda end: quantize(end, element))
    is_lost = bounds.nan | (bounds.low != bounds.low) | (element.expressed.bits < 16)
    return Bounds(found.low, found.high, np.array(False)).unless(is_lost, anything(element.storage))


def _is_point(operands: Sequence[Bounds]) -> Array:
    return np.asarray(reduce(np.logical_and, (same(x.low, x.high) & ~x.nan for x in operands)))


def exact_integers(traits: Traits, type: ScalarType, operands: Sequence[Array]) -> Array:
    """What an op that has `on_integers` would give if its type had no limits."""
    assert traits.on_integers is not None
    wide = [widen(np.asarray(operand), type) for operand in operands]
    if traits.may_wrap and (type.bits < 32 or (type.bits == 32 and type.kind == "signed")):
        return np.asarray(traits.on_integers(*(x.astype(np.int64) for x in wide)))
    if traits.divides:
        wide[-1] = np.where(wide[-1] == 0, 1, wide[-1])
    if traits.shifts:
        wide[-1] = np.clip(wide[-1], 0, type.bits)
    return np.asarray(np.frompyfunc(traits.on_integers, len(wide), 1)(*(x.astype(object) for x in wide)), object)


def _corners(op: Pointwise, operands: Sequence[Bounds]) -> list[tuple[Array, ...]]:
    ends = [_ends(operand, element, op) for operand, element in zip(operands, op.elements, strict=True)]
    if (op.traits.is_commutative or isinstance(op, Compare)) and operands[0] is operands[1]:
        return [(end, end) for end in ends[0]]
    return list(itertools.product(*ends))


def _ends(operand: Bounds, element: ElementType, op: Pointwise) -> list[Array]:
    """The ends of its range, and what lies within it of zero, of the ends of the op's domain, and of NaN."""
    type, is_one = element.storage, operand.low is operand.high or np.all(same(operand.low, operand.high))
    ends = [operand.low] if is_one else [operand.low, operand.high]
    traits = op.traits
    is_steady = traits.is_sum or traits.picks or (traits.is_cast and op.is_quantized)  # it does not turn at zero
    inner = [] if is_steady or quantized_dimension(element) is not None else [zero_of(element)]
    if element.kind == "float" and traits.domain != OPAQUE.domain:
        inner += [constant(float(end) or -0.0, type) for end in traits.domain if np.isfinite(end)]
    for value in inner if len(ends) > 1 else ():
        low, key, high = (order_key(values, type) for values in (operand.low, value, operand.high))
        if np.any(is_within := (low < key) & (key < high)):
            ends.append(np.where(is_within, value, operand.low))
    if np.any(operand.nan):
        ends.append(np.where(operand.nan, np.array(np.nan, np.float32).astype(type.dtype), operand.low))
    return ends


def _has_gap(op: Pointwise, operands: Sequence[Bounds]) -> Any:
    """Where the corners may miss an extreme."""
    traits, source = op.traits, op.elements[-1]
    ranges = [
        [widen(np.asarray(to_expressed(end, element)), element.expressed) for end in (operand.low, operand.high)]
        for operand, element in zip(operands, op.elements, strict=True)
    ]
    (low, high), found = ranges[-1], np.array(not traits.is_monotone and source.kind != "boolean")
    if traits.is_power and source.kind == "float":  # with one exponent, it is monotone on each side of zero
        (least, greatest), is_one = ranges[0], (low == high) & np.isfinite(low)
        return ~((least > 0) | (is_one & ((greatest < 0) | (low > 0)) & (least > -np.inf)))
    if isinstance(op, Compare) and op.compare_type == "TOTALORDER":  # it sees the sign of a NaN
        for operand in operands:
            found = found | operand.nan | (operand.low != operand.low)
    if source.kind == "quantized":  # a NaN is hidden once it is quantized
        for end in itertools.chain(*ranges):
            found = found | ~np.isfinite(end) | (end < traits.domain[0]) | (end > traits.domain[1])
    if op.result.element.kind == "quantized" and op.result.element.expressed.bits < 16:
        found = found | True
    if isinstance(op, Compare) and op.comparison_direction in ("EQ", "NE"):
        if operands[0] is operands[1]:  # a test for NaN
            return found
        return found | ~((ranges[0][1] < low) | (high < ranges[0][0]))
    if traits.divides:
        return found | ((low <= 0) & (high >= 0))
    return found | (low < 0) | (high >= source.bits) if traits.shifts else found


def _wraps(op: Pointwise, corner: Sequence[Array], result: Array) -> Any:
    traits, source, type = op.traits, op.elements[-1], op.result.element
    if not (source.is_integer and type.is_integer):
        return False
    if traits.is_cast:
        return lies_outside(np.asarray(widen(corner[0], source.storage)), type)
    if traits.on_integers is None or not (traits.may_wrap or traits.divides or traits.shifts):
        return False
    return np.asarray(exact_integers(traits, type.storage, corner) != widen(result, type.storage), bool)


def _image(traits: Traits, element: ElementType) -> Bounds:
    if element.kind != "float" or traits.image == OPAQUE.image or not has_infinity(element.storage):
        return anything(element.storage)
    ends = zip(traits.image, (-1, 1), strict=True)
    low, high = (rounded_outward(np.array(float(end) or side * 0.0), element.storage, side) for end, side in ends)
    return Bounds(low, high, np.array(True))
