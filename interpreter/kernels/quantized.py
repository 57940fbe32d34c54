"""Quantized arithmetic in few passes."""

import math
from functools import partial

import numpy as np

from ...dialect.types import F32, F64, Array, ElementType, QuantizedType
from ...spec.arithmetic import Elementwise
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


def extremes(x: Array) -> tuple[int, int]:
    """The least and the greatest of some integers."""
    x = x if x.dtype.kind in "biu" else x.astype(np.int8)  # NumPy is slow on narrower ones
    return int(x.min()), int(x.max())
