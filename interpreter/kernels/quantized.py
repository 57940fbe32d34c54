"""Quantized arithmetic in few passes, and the conditions under which it is integer arithmetic."""

import math
from functools import lru_cache, partial

import numpy as np

from ...dialect.types import F32, F64, Array, ElementType, QuantizedType
from ...spec.arithmetic import Elementwise, float_info
from ...spec.conversion import native_dtype
from ...spec.quantization import dequantize, parameters, quantize


def dequantizer(type: ElementType, rank: int = 0) -> Elementwise:
    """`to_expressed` for tensors of a rank, which matters only to a per-axis type."""
    if not isinstance(type, QuantizedType):
        return np.asarray
    constants, has_zero = parameters(type, rank), any(type.zero_points)
    if type.expressed not in (F32, F64) or (has_zero and 2 * type.bits > type.expressed.bits):
        return partial(dequantize, type=type)

    def function(x: Array) -> Array:
        real = x.astype(type.expressed.dtype)
        if has_zero:
            real -= constants.converted_zero_points
        real *= constants.scales
        return real

    return function


def quantizer(type: ElementType, rank: int = 0) -> Elementwise:
    """`from_expressed`. What is NaN, or reaches a limit that the expressed type rounds, is left to the definition."""
    if not isinstance(type, QuantizedType):
        return np.asarray
    if type.expressed not in (F32, F64):
        return partial(quantize, type=type)
    constants, has_zero, native = parameters(type, rank), any(type.zero_points), native_dtype(type.storage)
    low, high = float(constants.converted_min), float(constants.converted_max)
    has_exact_limits = (int(low), int(high)) == (type.min, type.max)

    def function(x: Array) -> Array:
        shifted = np.asarray(x / constants.scales)
        if has_zero:
            shifted += constants.converted_zero_points
        if has_exact_limits:
            is_plain = not math.isnan(shifted.clip(low, high, out=shifted).min(initial=high))
        else:
            is_plain = low < shifted.min(initial=high) and shifted.max(initial=low) < high
        if not is_plain:
            return quantize(x, type)
        return np.rint(shifted, out=shifted).astype(native).astype(type.dtype, copy=False)

    return function


def rounds_back(type: QuantizedType, partial_sum: int, addend: int) -> bool:
    """Whether dequantize-add-quantize, before it clamps, is the sum of the integers.

    The bounds are distances from the zero point: of the left operand and the sum, and of the right operand.
    """
    if type.expressed.bits < 16:
        return False
    info = float_info(type.expressed)
    digits, scale, zero = info.nmant + 1, float(type.expressed_scales[0]), abs(type.zero_points[0])
    largest = max(partial_sum, addend) + 1
    if largest + zero > 1 << digits or scale < float(info.smallest_normal) or 2 * largest * scale > float(info.max):
        return False
    if math.frexp(scale)[0] == 0.5:  # a power of two only moves exponents
        return True

    def error(magnitude: float) -> float:
        return math.ldexp(1, math.frexp(magnitude)[1] - digits - 1)

    # Half an ulp is lost in each of two products and their sum, in the quotient, and in adding the zero point.
    scaled = (2 * error(largest * scale) + (error(addend * scale) if addend else 0)) / scale
    return scaled + error(largest) + (error(largest + zero) if zero else 0) < 0.5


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
    """Whether each stored value from `low` to `high` is itself again once it is dequantized and quantized."""
    zero = type.zero_points[0]
    if sums_exactly(type, low - zero, high - zero, 0):
        return True
    if high - low >= 1 << 16 or not keeps_order(type):
        return False
    stored = np.array(range(low, high + 1), native_dtype(type.storage)).astype(type.dtype)
    return np.array_equal(quantize(dequantize(stored, type), type), stored)


@lru_cache(maxsize=256)
def compares_as_stored(type: QuantizedType) -> bool:
    """Whether an op that only compares and picks values may work on the stored integers."""
    return type.dimension is None and type.bits >= 8 and round_trips(type, type.storage.min, type.storage.max)


def extremes(x: Array) -> tuple[int, int]:
    """The least and the greatest of some integers."""
    x = x if x.dtype.kind in "biu" else x.astype(np.int8)  # NumPy is slow on narrower ones
    return int(x.min()), int(x.max())
