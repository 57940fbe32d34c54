"""Conversion between plain element types, and the bits of their values."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from ..dialect.rounding import round_to_float
from ..dialect.types import SCALAR_TYPES, Array, ElementType, ScalarType


@cache
def native_dtype(type: ScalarType) -> np.dtype[Any]:
    """The narrowest dtype that holds every value of the type and in which NumPy itself computes."""
    if type.kind == "float" and type.bits < 32:
        return np.dtype(np.float32)
    if type.is_integer and type.bits < 8:
        return np.dtype(np.int8 if type.kind == "signed" else np.uint8)
    return type.dtype


def widen(values: Array, type: ScalarType) -> Array:
    return values.astype(native_dtype(type), copy=False)


def convert(values: Array, source: ScalarType, destination: ScalarType) -> Array:
    """Integers wrap, floats round to nearest even, and a float saturates on its way to an integer."""
    if source is destination:
        return values
    values = widen(values, source)
    if destination.kind == "complex":
        return values.astype(destination.dtype)
    if source.kind == "complex":
        values = values.real
    if destination.kind == "boolean":
        return np.not_equal(values, 0)
    if destination.kind == "float":
        return round_to_float(values, destination.dtype)
    if values.dtype.kind == "f":
        return saturate(np.trunc(values), destination.min, destination.max, destination)
    return values.astype(native_dtype(destination), copy=False).astype(destination.dtype, copy=False)


def constant(number: int | float, type: ScalarType) -> Array:
    """A Python number as a scalar of the type."""
    source = "f64" if isinstance(number, float) else "i64" if number < 0 else "ui64"
    return np.asarray(convert(np.array(number, SCALAR_TYPES[source].dtype), SCALAR_TYPES[source], type))


def saturate(whole: Array, low: int, high: int, type: ScalarType) -> Array:
    """Whole f32 or f64 numbers as integers from `low` to `high`. NaN counts as 0."""
    least, greatest = floats_within(low, high, whole.dtype)
    integer = native_dtype(type).type
    if not whole.ndim and least <= whole[()] <= greatest:  # a fold converts one number at a time
        return whole.astype(integer).astype(type.dtype)
    whole = np.where(whole != whole, whole.dtype.type(0), whole)
    result = np.minimum(np.maximum(whole, least), greatest).astype(integer)
    if int(greatest) != high:
        result = np.where(whole > greatest, integer(high), result)
    if int(least) != low:
        result = np.where(whole < least, integer(low), result)
    return result.astype(type.dtype, copy=False)  # type: ignore[no-any-return]


@lru_cache(maxsize=256)
def floats_within(low: int, high: int, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The least and the greatest float from `low` to `high`."""
    least, greatest = dtype.type(low), dtype.type(high)
    if int(least) < low:
        least = np.nextafter(least, dtype.type(np.inf))
    if int(greatest) > high:
        greatest = np.nextafter(greatest, dtype.type(-np.inf))
    return least, greatest


def to_bits(values: Array, type: ScalarType) -> Array:
    """The encoding of real values, as unsigned integers."""
    bits = np.asarray(values).view(f"u{type.dtype.itemsize}")
    return bits & np.uint8((1 << type.bits) - 1) if type.bits < 8 else bits


def from_bits(bits: Array, type: ScalarType) -> Array:
    bits = np.asarray(bits).astype(f"u{type.dtype.itemsize}", copy=False)
    return np.asarray(bits & np.uint8((1 << type.bits) - 1) if type.bits < 8 else bits).view(type.dtype)


def total_order_key(values: Array, type: ScalarType) -> Array:
    """Integers that sort floats as IEEE's totalOrder does: -NaN, -inf, ..., -0, +0, ..., +inf, +NaN."""
    bits = to_bits(values, type)
    if type.name == "f8E8M0FNU":  # it has no sign bit
        return bits
    magnitude = (bits & bits.dtype.type((1 << type.bits - 1) - 1)).astype(f"i{bits.dtype.itemsize}")
    key = np.where(bits >> (type.bits - 1), ~magnitude, magnitude)
    # In these types NaN has the bits of -0, and so the sign of a negative number.
    return np.where(key == -1, np.int8(-128), key) if type.name.endswith("FNUZ") else key


def ulp_distance(first: Array, second: Array, type: ScalarType) -> Array:
    """How many steps lie between floats, as ui64. The two zeros are one value."""
    keys = (total_order_key(values, type).astype(np.int64) for values in (first, second))
    one, other = (np.where(key < 0, key + 1, key) for key in keys)
    distance: Array = np.subtract(np.maximum(one, other).astype(np.uint64), np.minimum(one, other).astype(np.uint64))
    return distance


def lies_outside(integers: Array, type: ElementType) -> Array:
    """Where they are beyond the type's limits. NumPy 2.0 can crash on comparing with a limit that their dtype lacks."""
    low, high = type.min, type.max
    if integers.dtype.kind in "iu":
        own = np.iinfo(integers.dtype)
        if low > own.max or high < own.min:
            return np.ones(integers.shape, bool)
        low, high = max(low, own.min), min(high, own.max)
    return np.asarray((integers < low) | (integers > high))
