"""The equality and the order of values, bit for bit."""

import numpy as np

from ..dialect.types import Array, ScalarType
from ..spec.conversion import total_order_key, widen


def same(one: Array, other: Array) -> Array:
    one, other = np.asarray(one), np.asarray(other)
    if one.dtype == other.dtype and one.dtype.kind == "f":
        is_same = np.asarray(one.view(f"u{one.itemsize}") == other.view(f"u{one.itemsize}"))
        return np.asarray(is_same | (is_nan & (other != other))) if (is_nan := one != one).any() else is_same
    return np.asarray(np.all([a == b for a, b in zip(identity_keys(one), identity_keys(other), strict=True)], axis=0))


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


def order_key(values: Array, type: ScalarType) -> Array:
    """Integers in the order of the values, with -0 below +0."""
    return np.asarray(total_order_key(values, type) if type.kind == "float" else widen(values, type))
