"""How far a backend's result of an elementwise op may be from qreduce's.

The standard guarantees no accuracy, and leaves some results to the implementation. Backends fuse a product into a
sum, keep extra precision, multiply by a reciprocal and flush subnormal numbers. None of that may be called illegal.
Bounds are rounded outward, so they hold the value that no step has rounded, which a rewrite such as
`log(exp(x)) = x` gives.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ...dialect.types import F64, SCALAR_TYPES, Array, ScalarType
from ...spec.arithmetic import float_info
from ...spec.companions.elementwise import Compare
from ...spec.conversion import lies_outside, widen
from ...spec.op import Op
from ...spec.pointwise import Pointwise
from ...spec.rounding_errors import two_sum
from .assumptions import DEFAULT_ASSUMPTIONS, Assumptions, has_bound, tolerance_of
from .bounds import Bounds, anything, next_float, point, rounded_outward
from .intervals import digits
from .transfer import as_expressed, as_stored, pointwise_bounds

BF16 = SCALAR_TYPES["bf16"]  # processors compute it in f32, and a backend may leave it so between steps


def rounds(op: Op) -> bool:
    """Whether IEEE rounds the exact result of this elementwise op once."""
    return isinstance(op, Pointwise) and op.traits.accuracy == "rounded" and not (op.traits.is_cast and op.is_quantized)


def is_open(op: Pointwise, operands: Sequence[Array], result: Array) -> Any:
    """Where the implementation defines the result. False if that can be nowhere."""
    traits, source, target = op.traits, op.elements[-1].expressed, op.result.element.expressed
    if "complex" in (source.kind, target.kind):
        if traits.identity == "one":  # products of short, finite parts are exact, so fusing them changes nothing
            parts = np.array(np.broadcast_arrays(*(part for x in operands for part in (x.real, x.imag))))
            return np.any((parts != parts.astype(np.float16)) | np.isinf(parts), axis=0)
        is_widened = traits.is_cast and source.part.kind == "float" and source.part.bits <= target.part.bits
        if not traits.by_parts and not (is_widened and target.kind == "complex"):
            return True
        return not traits.moves and has_subnormal(op, operands)
    if traits.is_cast:
        return not op.is_quantized and _is_out_of_range(widen(operands[0], source), target, result)
    if source.kind == "float":
        if isinstance(op, Compare) and op.compare_type == "TOTALORDER":  # it sees the sign of a NaN
            return (operands[0] != operands[0]) | (operands[1] != operands[1])
        return _is_function(op)
    if traits.divides:
        lhs, rhs = (widen(operand, source) for operand in operands)
        return (rhs == 0) | ((lhs == source.min) & (rhs == -1) if source.kind == "signed" else False)
    if traits.is_power or traits.shifts:
        amount = widen(operands[1], source)
        return (amount < 0) | (amount >= source.bits)
    return traits.accuracy == "approximate"


def _is_function(op: Pointwise) -> bool:
    is_real = op.elements[-1].expressed.kind == op.result.element.expressed.kind == "float"
    return is_real and (op.traits.accuracy == "approximate" or tolerance_of(op) is not None)


def _is_out_of_range(values: Array, target: ScalarType, result: Array) -> Any:
    if target.kind == "boolean":
        return False
    if target.kind == "float":
        wide, bounds = values.astype(np.float64), anything(target)
        outside = (wide < float(bounds.low)) | (wide > float(bounds.high))
        return outside | (np.isfinite(wide) != np.isfinite(result))
    if values.dtype.kind == "f":
        whole = np.trunc(values.astype(np.float64))
        return ~((whole >= float(target.min)) & (whole < float(target.max + 1)))
    return values.dtype.kind != "b" and lies_outside(values, target)


def allowed_results(
    op: Pointwise, operands: Sequence[Array], result: Array, assumptions: Assumptions = DEFAULT_ASSUMPTIONS
) -> Bounds:
    """The results that a backend may give for these operands, outside the region of a reduction."""
    type = op.result.element.storage
    if _is_function(op) or (op.result.element.kind == "float" and rounds(op) and not _is_rounded_faithfully(op)):
        return allowed_within(op, list(map(point, operands)), assumptions)
    bounds, unbounded = point(result), is_open(op, operands, result)
    if type.kind == "complex":
        unbounded = unbounded | op.traits.is_sum
    elif type.kind == "float" and op.elements[0].kind != "complex":
        low, high = rounding_bounds(op, operands, result) if rounds(op) else (result, result)
        if low is not result:
            unbounded = unbounded | ((np.isnan(low) | np.isnan(high)) & ~np.isnan(result))
        bounds = flushable(_either_zero(op, Bounds(low, high, bounds.nan), [*operands, result]), type)
    return bounds.unless(unbounded, anything(type))


def allowed_within(op: Pointwise, operands: Sequence[Bounds], assumptions: Assumptions) -> Bounds:
    """The same for any operands within bounds. It does not look at which results are exact, and so is quicker."""
    element, source = op.result.element, op.elements[-1]
    if _is_function(op):
        if not has_bound(op):
            return anything(element.storage)
        reals = list(map(as_expressed, operands, op.elements))
        return as_stored(_within_error(op, reals, assumptions), element)
    if element.kind == "float" and rounds(op) and not _is_rounded_faithfully(op):
        return _within_error(op, operands, assumptions)
    bounds, ends = pointwise_bounds(op, operands), [end for x in operands for end in (x.low, x.high)]
    if element.kind == "float":
        if rounds(op) and not (op.traits.is_cast and _holds(element.storage, source.storage)):
            low, high = (_step(end, element.storage, side) for end, side in ((bounds.low, -1), (bounds.high, 1)))
            bounds = Bounds(low, high, bounds.nan)
        bounds = flushable(_either_zero(op, bounds, ends) if op.traits.picks else bounds, element.storage)
    has_no_open_end = op.is_quantized or (source.kind == "float" and not op.traits.is_cast)
    if has_no_open_end or "complex" in (element.kind, source.kind):
        return bounds
    # What the implementation defines lies at an end of a range, or the corners have missed it already.
    corners = [x.low for x in operands], [x.high for x in operands]
    unbounded = reduce(np.logical_or, (is_open(op, own, np.asarray(op.function(*own))) for own in corners))
    is_nan_lost = op.traits.is_cast and element.is_integer and operands[0].nan
    return bounds.unless(unbounded | is_nan_lost, anything(element.storage))


def _is_rounded_faithfully(op: Pointwise) -> bool:
    """A sum, a product or a conversion. Backends approximate quotients and roots, and may split any other in two."""
    return op.traits.may_wrap or op.traits.is_cast


def _holds(type: ScalarType, other: ScalarType) -> bool:
    """Whether every value of `other` is one of the float `type`."""
    return type.bits >= (32 if other.kind == "float" else 16) and digits(type) >= digits(other)


def _step(values: Array, type: ScalarType, direction: int) -> Array:
    """The float beside a rounded value. A zero has the sign of the exact one, so no step crosses it."""
    stepped = next_float(values, type, direction)
    is_zero = values == 0
    return np.where(is_zero & (np.signbit(values) == (direction > 0)), values, stepped) if is_zero.any() else stepped


def rounding_bounds(op: Pointwise, operands: Sequence[Array], result: Array) -> tuple[Array, Array]:
    """The floats on both sides of the exact result."""
    type, traits = op.result.element.storage, op.traits
    wide = [widen(operand, element.storage) for operand, element in zip(operands, op.elements, strict=True)]
    x, y, rounded = wide[0].astype(np.float64), wide[-1].astype(np.float64), result.astype(np.float64)
    unsure: Any = False  # where f64 cannot tell on which side the exact result lies
    if traits.is_sum and traits.on_integers:
        y = traits.on_integers(0, 1) * y
        total, lost = two_sum(x, y)
        excess = (total - rounded) + lost
    elif traits.is_cast:
        excess, unsure = x - rounded, wide[0].dtype.kind in "iu" and np.abs(x) >= 2.0**53
    else:
        excess, unsure = x * y - rounded, type is F64 and (x != x.astype(np.float32)) | (y != y.astype(np.float32))
    if np.any(unsure):
        unsure = unsure & np.isfinite(rounded) & (x != 0) & (y != 0)
    if np.any(overflows := np.isinf(rounded)):  # f64 has no room for the exact result
        excess = np.where(overflows & np.isfinite(x) & np.isfinite(y), -rounded, excess)
    low = np.where((excess < 0) | unsure, next_float(result, type, -1), result)
    return low, np.where((excess > 0) | unsure, next_float(result, type, 1), result)


def _within_error(op: Pointwise, operands: Sequence[Bounds], assumptions: Assumptions) -> Bounds:
    """The op in f64, and its error around that. Operands and result are of the expressed type."""
    type, traits = op.result.element.expressed, op.traits
    wide = [operand.map(lambda end: np.asarray(end, np.float64)) for operand in operands]
    exact = pointwise_bounds(op.with_types([F64] * len(wide), F64), wide)
    magnitudes = [operand.magnitude for operand in wide]

    def end(value: Array, side: int) -> Array:
        size = np.minimum(np.abs(value), float(float_info(F64).max))
        if _is_function(op):
            error = assumptions.function_error(op, type, magnitudes[0], size)
        else:
            error = np.maximum(_slack(op, type, wide, size), assumptions.ulp * float(float_info(type).eps) * size)
        if traits.is_power and flushes(type):  # it may be the reciprocal of a power that is flushed
            error = np.where((size * float(float_info(type).smallest_normal) > 0.5) & (value * side > 0), np.inf, error)
        moved = np.where(np.isnan(error), side * np.inf, value + side * error)
        if traits.image[0] == 0 or not _is_function(op):  # it keeps its sign
            moved = np.where((np.signbit(moved) == np.signbit(value)) | np.isinf(error), moved, np.copysign(0, value))
        if not np.all(is_finite := np.isfinite(value)):
            has_overflowed = (value == -side * np.inf) & np.isfinite(magnitudes[0]) & (not traits.divides)
            moved = np.where(is_finite, moved, np.where(has_overflowed, -side * size / 2, value))
        return rounded_outward(moved, type, side)

    low, high = end(exact.low, -1), end(exact.high, 1)
    is_lost = (low != low) | (high != high) | ((low == -np.inf) & (high == np.inf))
    is_lost &= ~np.isnan(exact.low) | ((magnitudes[0] == 0) & (len(wide) == 1))  # libraries differ at a pole
    if type.bits < 8:  # it has no NaN
        is_lost = is_lost | exact.nan | np.isnan(exact.low)
    for operand in wide if traits.is_power else ():  # `1 ** nan` and `nan ** 0` are 1 only if the NaN is a quiet one
        is_lost = is_lost | operand.nan | np.isnan(operand.low)
    return flushable(Bounds(low, high, exact.nan), type).unless(is_lost, anything(type))


def _slack(op: Pointwise, type: ScalarType, operands: Sequence[Bounds], size: Array) -> Array:
    """The error of an op that IEEE would round once, for a result of this size."""
    info, last = float_info(type), operands[-1]
    relative: Any = float(info.eps) * (2 if type.bits >= 32 else 1)
    if op.traits.divides:  # it may be a product with the reciprocal, which may underflow or overflow
        lost = float(info.smallest_normal if flushes(type) else info.smallest_subnormal) * last.magnitude
        relative = relative + np.where(last.magnitude > 1 / float(info.smallest_normal), np.minimum(lost, 1), 0)
        relative = np.where((last.magnitude > 0) & (last.magnitude * float(info.max) < 1), np.inf, relative)
        if last.low is last.high:
            relative = np.where((np.abs(np.frexp(last.low)[0]) == 0.5) & (relative < 1), 0, relative)
    return np.asarray(relative * (size + last.magnitude if len(operands) > 2 else size))


def _either_zero(op: Pointwise, bounds: Bounds, involved: Sequence[Array]) -> Bounds:
    """Rewrites such as `x + 0 = x` lose the sign of a zero."""
    traits = op.traits
    if not (traits.is_sum or traits.is_commutative or (traits.picks and not traits.moves)):
        return bounds
    signs = [(x == 0) & np.signbit(x) for x in involved if not np.all(x)]
    if not np.any(is_loose := reduce(np.logical_or, signs, np.array(False))):
        return bounds
    low, high, (minus, plus) = bounds.low, bounds.high, np.array([-0.0, 0.0], np.float32).astype(bounds.low.dtype)
    return Bounds(np.where(is_loose & (low == 0), minus, low), np.where(is_loose & (high == 0), plus, high), bounds.nan)


def flushes(type: ScalarType) -> bool:
    """A narrower type is computed in f32, where its subnormal numbers are normal."""
    return type.kind == "float" and type.bits >= 16 and float_info(type).nexp >= 8


def is_subnormal(values: Array, type: ScalarType) -> Any:
    """Where a backend may take the value for zero. False if that can be nowhere."""
    if not flushes(type):
        return False
    is_small = np.abs(widen(values, type)) < float(float_info(type).smallest_normal)
    return is_small.any() and is_small & (values != 0)


def has_subnormal(op: Pointwise, operands: Sequence[Array]) -> Any:
    """Where an operand, or a part of one, may be taken for zero."""
    found: Any = False
    for x, element in zip(operands, op.elements, strict=True):
        for part in (x.real, x.imag) if element.kind == "complex" else [x]:
            found = found | is_subnormal(part, element.storage.part)
    return found


def flushable(bounds: Bounds, type: ScalarType) -> Bounds:
    """With zero, where they reach a subnormal number. The same object if they reach none."""
    is_low = is_subnormal(bounds.low, type)
    is_high = is_low if bounds.high is bounds.low else is_subnormal(bounds.high, type)
    if not (np.any(is_low) or np.any(is_high)):
        return bounds
    minus, plus = np.array([-0.0, 0.0], np.float32).astype(type.dtype)
    low, high = bounds.low, bounds.high
    return Bounds(np.where(is_low & (low > 0), plus, low), np.where(is_high & (high < 0), minus, high), bounds.nan)
