"""Closed intervals of numbers, and those that types and arrays span."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from ...dialect.types import I64, Array, ElementType, QuantizedType, ScalarType
from ...spec.arithmetic import float_info, has_infinity
from ...spec.conversion import from_bits, native_dtype, widen
from .bounds import Bounds

Number: TypeAlias = int | float

HUGE = 1 << 200  # beyond every type that is checked. Arithmetic stops here, so that no power grows without end


class Interval(NamedTuple):
    low: Number
    high: Number

    @property
    def magnitude(self) -> Number:
        return max(-self.low, self.high)

    def holds(self, other: "Interval") -> bool:
        return self.low <= other.low and other.high <= self.high

    def hull(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def clipped(self, limits: "Interval") -> "Interval":
        least, most = limits
        return Interval(min(max(self.low, least), most), min(max(self.high, least), most))

    def plus(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def times(self, other: "Interval") -> "Interval":
        products = [x * y if x and y else 0 for x in self for y in other]
        return Interval(min(products), max(products)).clipped(CHECKED)

    def power(self, exponent: int) -> "Interval":
        """The products of `exponent` factors, each of which is chosen freely."""
        product = point(1)
        for bit in f"{exponent:b}":
            product = product.times(product).times(self if bit == "1" else point(1))
        return product

    def __str__(self) -> str:
        return " to ".join(map(number_text, self if self.low != self.high else self[:1]))


UNBOUNDED = Interval(-math.inf, math.inf)
CHECKED = Interval(-HUGE, HUGE)


def point(number: Number) -> Interval:
    return Interval(number, number)


def spanning(numbers: Iterable[Number]) -> Interval:
    listed = list(numbers)
    return Interval(min(listed), max(listed))


def number_text(number: Number) -> str:
    if HUGE // 2 <= abs(number) < math.inf and isinstance(number, int):
        return f"beyond {math.copysign(1e60, number):g}"
    return str(number) if isinstance(number, int) and abs(number) < 10**24 else f"{number:.7g}"


def of_type(element: ElementType) -> Interval:
    """The stored values. A float counts as unbounded, as nobody's data comes near the limits of its type."""
    return UNBOUNDED if element.kind in ("float", "complex") else Interval(element.min, element.max)


def of_array(values: Array, element: ElementType) -> Interval:
    """NaN is left out."""
    if element.kind == "complex" or not values.size:
        return of_type(element)
    wide = widen(np.asarray(values), element.storage)
    if element.kind != "float":
        return Interval(int(wide.min()), int(wide.max()))
    low, high = (float(extreme.reduce(wide, axis=None)) for extreme in (np.fmin, np.fmax))
    return UNBOUNDED if math.isnan(low) else Interval(low, high)


def as_array(numbers: Iterable[Number], element: ElementType) -> Array:
    """Stored values, which the type must be able to hold."""
    wide = np.float64 if element.kind == "float" else native_dtype(element.storage)
    return np.array(list(numbers), wide).astype(element.dtype)


def rounded_to(exact: Interval, element: ElementType) -> Interval:
    """The ends, rounded to a float type as the values are. What overflows to NaN is left out."""
    ends = spanning(end if abs(end) < HUGE else math.copysign(math.inf, end) for end in exact)
    ends = ends if has_infinity(element.storage) else ends.clipped(finite(element.storage))
    return of_array(as_array(ends, element), element)


def as_bounds(stored: Interval, element: ElementType, rank: int = 0) -> Bounds:
    has_limits = element.kind == "float" and not has_infinity(element.storage)
    ends = as_array(stored.clipped(finite(element.storage)) if has_limits else stored, element)
    if element.kind == "float" and element.storage.name != "f8E8M0FNU":  # a range does not tell the zeros apart
        ends = np.where(ends == 0, as_array([-0.0, 0.0], element), ends)
    return Bounds(ends[:1].reshape((1,) * rank), ends[1:].reshape((1,) * rank), np.array(False))


@cache
def finite(type: ScalarType) -> Interval:
    limits = float_info(type)
    return Interval(float(limits.min), float(limits.max))


@cache
def digits(type: ScalarType) -> int:
    """The bits of an integer, or of a float's significand: it holds every integer up to 2 to this power."""
    return int(float_info(type).nmant) + 1 if type.kind == "float" else type.bits


def zero_points(element: ElementType) -> Interval:
    return spanning(element.zero_points) if isinstance(element, QuantizedType) else point(0)


def without_limits(type: QuantizedType) -> QuantizedType:
    """The same scales and zero points, in storage so wide that fixed-point arithmetic does not saturate."""
    return replace(type, storage=I64, min=-(1 << 62), max=1 << 62)


def scale_of(element: ElementType) -> Number:
    return float(element.expressed_scales[0]) if isinstance(element, QuantizedType) else 1


def every_value(type: ElementType) -> Array:
    """Of a narrow type's storage, by ascending bits."""
    if type.kind == "boolean":
        return np.array([False, True])
    return from_bits(np.arange(1 << type.bits, dtype=np.uint8 if type.bits <= 8 else np.uint16), type.storage)
