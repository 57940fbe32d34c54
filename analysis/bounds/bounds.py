"""Bounds on values of a plain type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...dialect.rounding import round_to_float
from ...dialect.types import Array, ScalarType
from ...spec.arithmetic import float_info, has_infinity
from ...spec.conversion import saturate, widen
from ..bits import same

F64_ROUNDOFF = 2.0**-53


@dataclass(frozen=True, slots=True)
class Bounds:
    """Arrays that broadcast against each other. Quantized values are stored integers."""

    low: Array  # NaN if the value must be NaN
    high: Array
    nan: Array  # it may be NaN, beside what lies from `low` to `high`

    @property
    def magnitude(self) -> Array:
        """The greatest, of floats."""
        return np.asarray(np.abs(self.low) if self.low is self.high else np.maximum(-self.low, self.high))

    def map(self, function: Callable[[Array], Array]) -> "Bounds":
        """For a function that keeps the order. Bounds that are one array stay so."""
        low = np.asarray(function(self.low))
        return Bounds(low, low if self.high is self.low else np.asarray(function(self.high)), self.nan)

    def unless(self, condition: Any, other: "Bounds") -> "Bounds":
        if not np.any(condition) and np.shape(condition) in ((), self.low.shape):
            return self
        pairs = (other.low, self.low), (other.high, self.high), (other.nan, self.nan)
        return Bounds(*(np.where(condition, *pair) for pair in pairs))


def point(values: Array) -> Bounds:
    return Bounds(values, values, np.array(False))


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
        return anything(type).unless(same(values, values[0]).all(0), point(values[0]))
    wide, nan = widen(values, type), np.array(False)
    if type.kind == "float" and (is_nan := np.isnan(wide)).any():  # `fmin` skips only a quiet NaN
        wide, nan = np.where(is_nan, np.nan, wide), np.asarray(is_nan.any(0) & ~is_nan.all(0))
    low, high = np.fmin.reduce(wide), np.fmax.reduce(wide)
    if type.kind == "float" and not (low.all() and high.all()):  # NumPy takes either of two zeros
        is_zero, is_negative = wide == 0, np.signbit(wide)
        minus, plus = np.array([-0.0, 0.0], wide.dtype)
        low = np.where(low == 0, np.where((is_zero & is_negative).any(0), minus, plus), low)
        high = np.where(high == 0, np.where((is_zero & ~is_negative).any(0), plus, minus), high)
    return Bounds(np.asarray(low, type.dtype), np.asarray(high, type.dtype), np.asarray(nan))


def integer_bounds(low: Array, high: Array, type: ScalarType) -> Bounds:
    """From whole floats, which saturate."""
    least, greatest = (saturate(np.asarray(end), type.min, type.max, type) for end in (low, high))
    return Bounds(least, greatest, np.array(False))


def rounded_outward(wide: Array, type: ScalarType, direction: int) -> Array:
    nearest = round_to_float(np.asarray(wide), type.dtype)
    if nearest is wide:
        return wide
    is_short = wide > widen(nearest, type) if direction > 0 else wide < widen(nearest, type)
    return np.where(is_short, next_float(nearest, type, direction), nearest)


def next_float(values: Array, type: ScalarType, direction: int) -> Array:
    extremes = anything(type)
    return np.asarray(np.nextafter(values, extremes.high if direction > 0 else extremes.low))
