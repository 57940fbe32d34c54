"""How far a backend's result of an elementwise op may be from qreduce's.

The standard guarantees no accuracy, and leaves some results to the implementation. Backends fuse a product into a
sum, keep extra precision and multiply by a reciprocal. None of that may be called illegal.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..dialect.types import Array, ScalarType
from ..spec.arithmetic import float_info
from ..spec.conversion import widen
from ..spec.op import Op
from ..spec.pointwise import Pointwise
from .bounds import Bounds, anything, next_float, rounded_outward

_EXACT_ON_COMPLEX = ("add", "subtract", "negate", "real", "imag", "complex", "select", "compare", "maximum", "minimum")


def rounds(op: Op) -> bool:
    """Whether IEEE rounds the exact result of this elementwise op once."""
    return isinstance(op, Pointwise) and op.traits.accuracy == "rounded" and not (op.traits.is_cast and op.is_quantized)


def is_open(op: Pointwise, operands: Sequence[Array], result: Array) -> Any:
    """Where the implementation defines the result. False if that can be nowhere."""
    label, source, target = op.label, op.elements[-1].expressed, op.result.element.expressed
    if "complex" in (source.kind, target.kind):
        if label == "multiply":  # products of short, finite parts are exact, so fusing them changes nothing
            parts = np.array(np.broadcast_arrays(*(part for x in operands for part in (x.real, x.imag))))
            return np.any((parts != parts.astype(np.float16)) | np.isinf(parts), axis=0)
        is_widened = label == "convert" and source.part.kind == "float" and source.part.bits <= target.part.bits
        return label not in _EXACT_ON_COMPLEX and not (is_widened and target.kind == "complex")
    if label == "convert":
        return _is_out_of_range(widen(operands[0], source), target, result)
    if source.kind == "float":
        if label == "compare" and getattr(op, "compare_type", "") == "TOTALORDER":  # it sees the sign of a NaN
            return (operands[0] != operands[0]) | (operands[1] != operands[1])
        return op.traits.accuracy == "approximate"
    if op.traits.divides:
        lhs, rhs = (widen(operand, source) for operand in operands)
        return (rhs == 0) | ((lhs == source.min) & (rhs == -1) if source.kind == "signed" else False)
    if label == "power" or op.traits.shifts:
        amount = widen(operands[1], source)
        return (amount < 0) | (amount >= source.bits)
    return False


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
    return values.dtype.kind != "b" and (values < target.min) | (values > target.max)


def allowed_results(op: Pointwise, operands: Sequence[Array], result: Array) -> Bounds:
    """The results that a backend may give for these operands, outside the region of a reduction."""
    type = op.result.element.storage
    bounds = Bounds(result, result, np.array(False))
    unbounded = is_open(op, operands, result)
    if type.kind == "complex":
        unbounded = unbounded | (op.label in ("add", "subtract"))
    elif type.kind == "float" and op.elements[0].kind != "complex":
        low, high = rounding_bounds(op, operands, result) if rounds(op) else (result, result)
        unbounded = unbounded | ((np.isnan(low) | np.isnan(high)) & ~np.isnan(result))
        if op.label in ("add", "subtract", "multiply", "maximum", "minimum", "clamp"):
            low, high = _either_zero(low, high, [*operands, result])
        bounds = Bounds(low, high, bounds.nan)
    return bounds.unless(unbounded, anything(type)) if np.any(unbounded) else bounds


def rounding_bounds(op: Pointwise, operands: Sequence[Array], result: Array) -> tuple[Array, Array]:
    """The floats on both sides of the exact result, and a little more for a quotient or a root."""
    type = op.result.element.storage
    wide = [widen(operand, element.storage) for operand, element in zip(operands, op.elements, strict=True)]
    x, y, rounded = wide[0].astype(np.float64), wide[-1].astype(np.float64), result.astype(np.float64)
    unsure: Any = False  # where f64 cannot tell on which side the exact result lies
    if op.label in ("add", "subtract"):
        y = y if op.label == "add" else -y
        total = x + y
        excess = (total - rounded) + ((x - (total - (total - x))) + (y - (total - x)))  # Knuth's two-sum
    elif op.label in ("multiply", "square"):
        excess, unsure = x * y - rounded, (x != x.astype(np.float32)) | (y != y.astype(np.float32))
    elif op.label == "convert":
        excess, unsure = x - rounded, wide[0].dtype.kind in "iu" and np.abs(x) >= 2.0**53
    else:
        exact = x / y if op.label == "divide" else np.sqrt(x)
        is_scaling = op.label == "divide" and np.abs(np.frexp(y)[0]) == 0.5
        slack = np.where(is_scaling, 0, float(float_info(type).eps) * (2 if type.bits >= 32 else 1))
        ends = exact * (1 - slack), exact * (1 + slack)
        return rounded_outward(np.minimum(*ends), type, -1), rounded_outward(np.maximum(*ends), type, 1)
    unsure = unsure & np.isfinite(rounded) & (x != 0) & (y != 0)
    low = np.where((excess < 0) | unsure, next_float(result, type, -1), result)
    return low, np.where((excess > 0) | unsure, next_float(result, type, 1), result)


def _either_zero(low: Array, high: Array, involved: Sequence[Array]) -> tuple[Array, Array]:
    """Rewrites such as `x + 0 = x` lose the sign of a zero."""
    is_loose = np.any([(x == 0) & np.signbit(x) for x in np.broadcast_arrays(*involved)], axis=0)
    if not np.any(is_loose):
        return low, high
    minus, plus = np.array([-0.0, 0.0], np.float32).astype(low.dtype)
    return np.where(is_loose & (low == 0), minus, low), np.where(is_loose & (high == 0), plus, high)
