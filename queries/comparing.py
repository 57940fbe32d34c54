"""Comparing results within a tolerance."""

import math
from dataclasses import dataclass

import numpy as np

from ..analysis.bits import same
from ..dialect.errors import InputError
from ..dialect.types import Array, ElementType

RTOL, ATOL = 1e-4, 1e-5


@dataclass(frozen=True)
class Tolerance:
    """For floats. Integers, stored integers and booleans must be equal."""

    rtol: float = RTOL
    atol: float = ATOL

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if not isinstance(value, int | float | np.integer | np.floating) or not 0 <= value < math.inf:
                raise InputError(f"{name} must be a finite number that is not negative, not {value!r}")

    def exceeded(self, one: Array, other: Array, type: ElementType, floor: float = 0.0) -> Array:
        """`floor` is the least magnitude that `rtol` is taken of."""
        if type.kind not in ("float", "complex"):
            return np.asarray(~same(one, other))
        gap = distance(one, other, type)
        scale = np.maximum(np.maximum(np.abs(numbers(one, type)), np.abs(numbers(other, type))), floor)
        return np.asarray((gap == np.inf) | (gap > self.atol + self.rtol * scale))

    def __str__(self) -> str:
        return f"rtol {self.rtol:g}, atol {self.atol:g}"


def numbers(values: Array, type: ElementType) -> Array:
    """As f64 or its complex type. A quantized value stays a stored integer."""
    return np.asarray(values).astype(np.complex128 if type.kind == "complex" else np.float64)


def distance(one: Array, other: Array, type: ElementType) -> Array:
    """0 between two NaNs, and infinite between a NaN and a number."""
    if type.storage.is_integer and type.bits == 64:
        return np.asarray(np.maximum(one, other).view(np.uint64) - np.minimum(one, other).view(np.uint64), np.float64)
    a, b = numbers(one, type), numbers(other, type)
    gap = np.abs(a - b)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, np.where(np.isnan(gap), np.inf, gap))
