"""The standard's quantization computations. A quantized value is an array of stored integers."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..dialect.rounding import round_to_float
from ..dialect.types import Array, ElementType, QuantizedType
from .arithmetic import arithmetic
from .conversion import constant, convert, native_dtype, saturate, widen


class Parameters(NamedTuple):
    """A type's constants, shaped to broadcast against a tensor."""

    scales: Array
    zero_points: Array  # of the storage type, widened to what NumPy computes in
    converted_zero_points: Array
    converted_min: Array
    converted_max: Array


@lru_cache(maxsize=1024)
def parameters(type: QuantizedType, rank: int) -> Parameters:
    shape = () if type.dimension is None else (-1,) + (1,) * (rank - 1 - type.dimension)
    zero_points = np.array(type.zero_points, native_dtype(type.storage)).reshape(shape)
    low, high = (widen(constant(limit, type.expressed), type.expressed) for limit in (type.min, type.max))
    return Parameters(
        scales=type.expressed_scales.reshape(shape),
        zero_points=zero_points,
        converted_zero_points=round_to_float(zero_points, type.expressed.dtype),
        # A limit that overflows a float type without infinities becomes NaN. It bounds nothing.
        converted_min=np.where(np.isnan(low), -np.inf, low),
        converted_max=np.where(np.isnan(high), np.inf, high),
    )


def dequantize(x: Array, type: QuantizedType) -> Array:
    """The zero point is subtracted exactly: as the standard writes it, that would wrap in the storage type."""
    constants = parameters(type, x.ndim)
    x_storage, zero_points = widen(x, type.storage), constants.zero_points
    if type.bits < 64:
        x_storage_sub = np.subtract(x_storage, zero_points, dtype=np.int32 if type.bits < 32 else np.int64)
        x_expressed_sub = round_to_float(x_storage_sub, type.expressed.dtype)
    else:
        high, low = np.maximum(x_storage, zero_points), np.minimum(x_storage, zero_points)
        distance = round_to_float(np.subtract(high.astype(np.uint64), low.astype(np.uint64)), type.expressed.dtype)
        x_expressed_sub = np.where(x_storage < zero_points, np.negative(distance), distance)
    real: Array = arithmetic("multiply", type.expressed)(x_expressed_sub, constants.scales)
    return real


def scale_and_shift(x: Array, type: QuantizedType) -> Array:
    """The first half of `quantize`: where `x` falls among the stored integers, before it is clamped and rounded."""
    constants = parameters(type, x.ndim)
    x_scaled = arithmetic("divide", type.expressed)(x, constants.scales)
    return widen(arithmetic("add", type.expressed)(x_scaled, constants.converted_zero_points), type.expressed)


def quantize(x: Array, type: QuantizedType) -> Array:
    constants = parameters(type, x.ndim)
    x_clamped = np.minimum(np.maximum(scale_and_shift(x, type), constants.converted_min), constants.converted_max)
    x_rounded = np.rint(x_clamped)
    # The clamp is not enough: a limit such as 2^31 - 1 rounds upward in f32.
    return saturate(x_rounded, type.min, type.max, type.storage)


def to_expressed(x: Array, type: ElementType) -> Array:
    return dequantize(x, type) if isinstance(type, QuantizedType) else x


def from_expressed(x: Array, type: ElementType) -> Array:
    return quantize(x, type) if isinstance(type, QuantizedType) else x


def to_destination_type(x: Array, type: ElementType, destination_type: ElementType) -> Array:
    if type == destination_type:
        return x
    converted = convert(to_expressed(x, type), type.expressed, destination_type.expressed)
    return from_expressed(converted, destination_type)


def dequantize_op_quantize(
    op: Callable[..., Array], inputs: Sequence[Array], input_types: Sequence[ElementType], output_type: ElementType
) -> Array:
    """What is not quantized passes as it is, which makes this the standard's compare, select and hybrid forms too."""
    return from_expressed(op(*map(to_expressed, inputs, input_types)), output_type)


def dequantize_op_quantize_results(
    op: Callable[..., Sequence[Array]],
    inputs: Sequence[Array],
    input_types: Sequence[ElementType],
    output_types: Sequence[ElementType],
) -> list[Array]:
    """The standard's `dequantize_batch_norm_grad_or_training_quantize`: each result has a type of its own."""
    return list(map(from_expressed, op(*map(to_expressed, inputs, input_types)), output_types))


def zero_of(type: ElementType) -> Array:
    """The stored value that stands for 0 in a plain or per-tensor quantized type."""
    return np.asarray(from_expressed(constant(0, type.expressed), type))


def zero_point_of(type: ElementType) -> int:
    """Of a per-tensor quantized type, and 0 for a plain one."""
    return type.zero_points[0] if isinstance(type, QuantizedType) else 0


def quantized_dimension(type: ElementType) -> int | None:
    """None unless the type is quantized per axis."""
    return type.dimension if isinstance(type, QuantizedType) else None
