"""Sums and products of f64 with what rounding takes from them, and the fused multiply-add that is built on those."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from ..dialect.rounding import round_to_float
from ..dialect.types import F64, Array, ScalarType

_FAR = 2.0**400  # within this and its reciprocal, a product's error neither overflows nor underflows


def two_sum(x: Any, y: Any) -> tuple[Any, Any]:
    """The rounded sum and its error (Knuth)."""
    total = x + y
    y_kept = total - x
    return total, (x - (total - y_kept)) + (y - y_kept)


def two_product(x: Any, y: Any) -> tuple[Any, Any]:
    """The rounded product and its error (Dekker)."""
    (x_high, x_low), (y_high, y_low), product = _halves(x), _halves(y), x * y
    return product, ((x_high * y_high - product) + x_high * y_low + x_low * y_high) + x_low * y_low


def _halves(x: Any) -> tuple[Any, Any]:
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def _sum_rounded_to_odd(x: Any, y: Any) -> Array:
    """An inexact sum gets its last bit set, so that a later rounding still sees on which side of a tie it lies."""
    total, error = map(np.asarray, two_sum(x, y))
    is_inexact = np.abs(error) > 0
    toward_zero = total.view(np.uint64) - (is_inexact & (np.signbit(error) != np.signbit(total)))
    return np.asarray(toward_zero | is_inexact).view(np.float64)


def fused_multiply_add(type: ScalarType, *operands: Array) -> Array:
    """`a * b + c`, rounded once."""
    a, b, c = np.broadcast_arrays(*[operand.astype(np.float64, copy=False) for operand in operands])
    if type is not F64:  # the product is exact
        return round_to_float(_sum_rounded_to_odd(a * b, c), type.dtype)
    # Boldo and Melquiond's emulation, and fractions where its terms could leave the range of f64.
    product, product_error = two_product(a, b)
    total, total_error = two_sum(product, c)
    has_product = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    fused = np.where(product_error == 0, total, total + _sum_rounded_to_odd(total_error, product_error))
    result = np.where(has_product, np.where(np.isfinite(c), fused, c), total)
    least, most = np.minimum(np.abs(a), np.abs(b)), np.maximum(np.abs(a), np.abs(b))
    is_far = has_product & np.isfinite(c) & ((least < 1 / _FAR) | (most > _FAR) | (np.abs(c) > _FAR**2))
    result[is_far] = list(map(_in_fractions, a[is_far].tolist(), b[is_far].tolist(), c[is_far].tolist()))
    return result


def _in_fractions(a: float, b: float, c: float) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
