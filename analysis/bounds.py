"""Bounds on values of a plain type, and the order and the equality of bits in which they are stated."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..dialect.rounding import round_to_float
from ..dialect.types import Array, ScalarType
from ..spec.arithmetic import float_info, has_infinity
from ..spec.conversion import total_order_key, widen


@dataclass(frozen=True, slots=True)
class Bounds:
    """Arrays that broadcast against each other. Quantized values are stored integers."""

    low: Array  # NaN if the value must be NaN
    high: Array
    nan: Array  # it may be NaN, beside what lies from `low` to `high`

    def unless(self, condition: Any, other: "Bounds") -> "Bounds":
        pairs = (other.low, self.low), (other.high, self.high), (other.nan, self.nan)
        return Bounds(*(np.where(condition, *pair) for pair in pairs))


def anything(type: ScalarType) -> Bounds:
    """A complex number has no order, so its bounds are either these or one value."""
    low: Any = type.min
    high: Any = type.max
    if type.kind in ("float", "complex"):
        info = float_info(type.part)
        low, high = (-np.inf, np.inf) if has_infinity(type.part) else (info.min, info.max)
    return Bounds(np.array(low, type.dtype), np.array(high, type.dtype), np.array(type.kind in ("float", "complex")))


def hull(values: Array, type: ScalarType) -> Bounds:
    """The bounds of the values along the first axis."""
    if type.kind == "complex":
        return anything(type).unless(same(values, values[0]).all(0), Bounds(values[0], values[0], np.array(False)))
    keys, is_nan = order_key(values, type), np.asarray(values != values)
    if is_nan.any():
        keys = np.ma.array(keys, mask=is_nan)
    low, high = (np.take_along_axis(values, np.asarray(at)[None], 0)[0, ...] for at in (keys.argmin(0), keys.argmax(0)))
    return Bounds(low, high, np.asarray(is_nan.any(0) & ~is_nan.all(0)))


def rounded_outward(wide: Array, type: ScalarType, direction: int) -> Array:
    nearest = round_to_float(np.asarray(wide), type.dtype)
    return np.where((wide - nearest.astype(np.float64)) * direction > 0, next_float(nearest, type, direction), nearest)


def next_float(values: Array, type: ScalarType, direction: int) -> Array:
    extremes = anything(type)
    return np.asarray(np.nextafter(values, extremes.high if direction > 0 else extremes.low))


def order_key(values: Array, type: ScalarType) -> Array:
    """Integers in the order of the values, with -0 below +0."""
    return np.asarray(total_order_key(values, type) if type.kind == "float" else widen(values, type))


def identity_keys(values: Array) -> list[Array]:
    """Integers that are all equal just where the bits are. The standard promises no NaN's sign or payload."""
    values = np.asarray(values)
    if values.dtype.kind == "c":
        return identity_keys(values.real) + identity_keys(values.imag)
    if values.dtype.kind in "biu":
        return [values]
    if "int" in values.dtype.name:
        return [values.astype(np.int8)]
    bits = values.view(f"u{values.itemsize}")
    return [np.where(values != values, ~bits.dtype.type(0), bits)] if values.itemsize > 1 else [_byte_key(values)]


def _byte_key(values: Array) -> Array:
    """Every byte is a number in some 8-bit float type, so NaN needs a ninth bit."""
    return np.where(values != values, np.int16(-1), values.view(np.uint8))


def same(one: Array, other: Array) -> Array:
    return np.asarray(np.all([a == b for a, b in zip(identity_keys(one), identity_keys(other), strict=True)], axis=0))
