"""When floats do not round, and quantized arithmetic is integer arithmetic. Everything else asks here."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ..dialect.types import Array, QuantizedType
from ..spec.arithmetic import arithmetic, float_info
from ..spec.conversion import native_dtype
from ..spec.fixed_point import is_fixed_point
from ..spec.quantization import dequantize, parameters, quantize, to_destination_type

_FEW_STEPS = 512  # up to here, every pair is tried


def is_power_of_two(number: float) -> bool:
    """Of either sign."""
    return abs(math.frexp(number)[0]) == 0.5


def grain_of(terms: Array) -> Any:
    """The greatest power of two that divides all of the finite f64 terms along the first axis."""
    fractions, exponents = np.frexp(terms)
    digits = np.ldexp(fractions, 53).astype(np.int64)
    return np.where(terms == 0, np.inf, np.ldexp((digits & -digits).astype(np.float64), exponents - 53)).min(0)


def rounds_back(type: QuantizedType, partial_sum: int, addend: int) -> bool:
    """Whether a quantized `add`, before it clamps, is the sum of the integers.

    The bounds are distances from the zero point: of the left operand and the sum, and of the right operand.
    """
    if is_fixed_point(type):
        return True
    if type.expressed.bits < 16:
        return False
    info = float_info(type.expressed)
    digits, scale, zero = info.nmant + 1, float(type.expressed_scales[0]), abs(type.zero_points[0])
    largest = max(partial_sum, addend) + 1
    if largest + zero > 1 << digits or scale < float(info.smallest_normal) or 2 * largest * scale > float(info.max):
        return False
    if is_power_of_two(scale):  # it only moves exponents
        return True

    def error(magnitude: float) -> float:
        return math.ldexp(1, math.frexp(magnitude)[1] - digits - 1)

    # Half an ulp is lost in each of two products and their sum, in the quotient, and in adding the zero point.
    scaled = (2 * error(largest * scale) + (error(addend * scale) if addend else 0)) / scale
    return scaled + error(largest) + (error(largest + zero) if zero else 0) < 0.5


@lru_cache(maxsize=256)
def exact_reach(type: QuantizedType) -> int:
    """While its operands and its result are this near to the zero point, a step of any tree is the integer sum."""
    exact, inexact = 0, 1 << 66
    while inexact - exact > 1:
        middle = (exact + inexact) // 2
        exact, inexact = (middle, inexact) if rounds_back(type, middle, middle) else (exact, middle)
    return exact


@lru_cache(maxsize=256)
def keeps_steps(type: QuantizedType, low: int, high: int) -> bool:
    """`rounds_back` for any tree whose values lie from `low` to `high` past the zero point, and sharp where it can be.

    A warning needs that. A fast path only needs to be safe, and asks `sums_exactly`.
    """
    zero, scale, info = type.zero_points[0], float(type.expressed_scales[0]), float_info(type.expressed)
    low, high = min(low, 0), max(high, 0)
    reach = max(-low, high)
    if rounds_back(type, reach, reach):
        return True
    if is_power_of_two(scale) and type.expressed.bits >= 16:
        return max(reach, -low - zero, high + zero) <= 2 << info.nmant and reach * scale <= float(info.max)
    if high - low > _FEW_STEPS or low + zero < type.min or high + zero > type.max:
        return False
    steps, stored = np.arange(low, high + 1), _stored(type, low + zero, high + zero)
    reals, exact = dequantize(stored, type), np.add.outer(steps, steps)
    sums = quantize(arithmetic("add", type.expressed)(reals[:, None], reals), type)
    return bool(np.all((sums == stored[np.clip(exact - low, 0, high - low)]) | (exact < low) | (exact > high)))


def survives_detour(type: QuantizedType, other: QuantizedType, reach: int) -> bool:
    """Whether a sum that is this near to the zero point is itself again once it has been quantized to another scale."""
    ratio = float(other.expressed_scales[0]) / float(type.expressed_scales[0])
    if not 0 < ratio < math.inf or (ratio >= 1 and reach * (ratio - 1) > 0.25):
        return False
    # Off the finer grid, rounding to it uses up a part of the half step that the floats may lose.
    margin = 1 if (1 / ratio).is_integer() else 2 if reach * abs(ratio - 1) <= 0.25 else max(2, 2 * ratio / (1 - ratio))
    steps = math.ceil(min(reach / ratio * margin, 2.0**80))
    return keeps_steps(other, -steps, steps) and keeps_steps(type, -int(reach * margin), int(reach * margin))


def _stored(type: QuantizedType, low: int, high: int) -> Array:
    return np.array(range(low, high + 1), native_dtype(type.storage)).astype(type.dtype)


def sums_exactly(type: QuantizedType, low: int, high: int, addend: int) -> bool:
    """Whether no step saturates or loses a bit, if the partial sums stay from `low` to `high` past the zero point."""
    zero = type.zero_points[0]
    return type.min <= low + zero and high + zero <= type.max and rounds_back(type, max(-low, high), addend)


def adds_exactly(type: QuantizedType, starts: tuple[int, int], addends: tuple[int, int], count: int) -> bool:
    """`sums_exactly` for a left fold of `count` stored values, given their extremes and those of the states."""
    zero = type.zero_points[0]
    low, high = min(addends[0] - zero, 0), max(addends[1] - zero, 0)
    return sums_exactly(type, starts[0] - zero + count * low, starts[1] - zero + count * high, max(-low, high))


def only_saturates(type: QuantizedType, low: int, high: int) -> bool:
    """Whether adding stored values from `low` to `high` is an integer sum that is then clamped."""
    reach = max(type.zero_points[0] - min(low, type.min), max(high, type.max) - type.zero_points[0])
    return rounds_back(type, 2 * reach, reach)


def keeps_order(type: QuantizedType) -> bool:
    """Whether dequantizing and quantizing are monotone: they are, unless something overflows to NaN."""
    zero_point = parameters(type, 0).converted_zero_points
    return type.expressed.bits >= 16 and type.expressed_scales[0] > 0 and bool(np.isfinite(zero_point))


def round_trips(type: QuantizedType, low: int, high: int) -> bool:
    """Whether each stored value from `low` to `high` is itself again once an op such as `maximum` has picked it."""
    zero = type.zero_points[0]
    if sums_exactly(type, low - zero, high - zero, 0):
        return True
    if is_fixed_point(type) or high - low >= 1 << 16 or not keeps_order(type):
        return False
    stored = _stored(type, low, high)
    return np.array_equal(quantize(dequantize(stored, type), type), stored)


@lru_cache(maxsize=256)
def compares_as_stored(type: QuantizedType) -> bool:
    """Whether an op that only compares and picks values may work on the stored integers."""
    return type.dimension is None and type.bits >= 8 and round_trips(type, type.storage.min, type.storage.max)


@lru_cache(maxsize=256)
def integer_slope(source: QuantizedType, destination: QuantizedType) -> int | None:
    """The whole number by which converting multiplies the distance from the zero point, before it saturates."""
    if source.bits > 16 or source.dimension is not None or destination.dimension is not None or destination.bits > 32:
        return None
    ratio = float(source.expressed_scales[0]) / float(destination.expressed_scales[0])
    if not 0.5 < ratio < 1 << 14:
        return None
    stored, slope = np.arange(source.storage.min, source.storage.max + 1), round(ratio)
    line = (stored - source.zero_points[0]) * slope + destination.zero_points[0]
    found = to_destination_type(stored.astype(native_dtype(source.storage)).astype(source.dtype), source, destination)
    return slope if np.array_equal(found.astype(np.int64), line.clip(destination.min, destination.max)) else None
