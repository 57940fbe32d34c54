"""The standard's quantization computations. A quantized value is an array of stored integers."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..dialect.rounding import round_to_float
from ..dialect.types import F32, F64, I32, I64, UI64, Array, ElementType, QuantizedType
from .conversion import constant, floats_within, native_dtype, widen
from .fixed_point import centered, is_fixed_point, requantize
from .primitives import COMPUTING, Primitives, V


class Parameters(NamedTuple):
    """A type's constants: scalars, or one for each slice of a per-axis type."""

    scales: Array
    zero_points: Array  # of the storage type, widened to what NumPy computes in
    converted_zero_points: Array
    converted_min: Array
    converted_max: Array
    is_shifted: bool  # whether a converted zero point is not 0
    clamp_suffices: bool  # whether 0 and all within the converted limits are within the stored ones


@lru_cache(maxsize=1024)
def parameters(type: QuantizedType, rank: int | None = None) -> Parameters:
    """With a rank, they are shaped for NumPy to broadcast against such a tensor."""
    shape = () if type.dimension is None else (-1,) + (1,) * (0 if rank is None else rank - 1 - type.dimension)
    zero_points = np.array(type.zero_points, native_dtype(type.storage)).reshape(shape)
    low, high = (widen(constant(limit, type.expressed), type.expressed) for limit in (type.min, type.max))
    # A limit that overflows a float type without infinities becomes NaN. It bounds nothing.
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    least, greatest = floats_within(type.min, type.max, low.dtype)
    converted_zero_points = round_to_float(zero_points, type.expressed.dtype)
    return Parameters(
        scales=type.expressed_scales.reshape(shape),
        zero_points=zero_points,
        converted_zero_points=converted_zero_points,
        converted_min=low,
        converted_max=high,
        is_shifted=bool(np.any(converted_zero_points != 0)),
        clamp_suffices=bool(least <= min(low, 0) and max(high, 0) <= greatest),
    )


def dequantize(x: V, type: QuantizedType, ops: Primitives[V] = COMPUTING) -> V:
    scales = ops.constant(parameters(type).scales, x, type.dimension)
    return ops.apply("multiply", _less_zero_point(x, type, ops), scales)


def _less_zero_point(x: V, type: QuantizedType, ops: Primitives[V]) -> V:
    """In the expressed type. It is subtracted exactly: as the standard writes it, that would wrap in storage."""
    if not any(type.zero_points):
        return ops.convert(x, type.expressed)
    if type.bits < 64:
        return ops.convert(centered(x, type, I32 if type.bits < 32 else I64, ops), type.expressed)
    zero_points = ops.constant(parameters(type).zero_points, x, type.dimension)
    high, low = (ops.convert(ops.apply(name, x, zero_points), UI64) for name in ("maximum", "minimum"))
    distance = ops.convert(ops.apply("subtract", high, low), type.expressed)
    return ops.select(ops.compare("LT", x, zero_points), ops.apply("negate", distance), distance)


def scale_and_shift(x: V, type: QuantizedType, ops: Primitives[V] = COMPUTING) -> V:
    """The first half of `quantize`: where `x` falls among the stored integers, before it is clamped and rounded."""
    constants = parameters(type)
    x_scaled = ops.apply("divide", x, ops.constant(constants.scales, x, type.dimension))
    if constants.is_shifted:
        x_scaled = ops.apply("add", x_scaled, ops.constant(constants.converted_zero_points, x, type.dimension))
    return ops.convert(x_scaled, F64 if type.expressed is F64 else F32)


def quantize(x: V, type: QuantizedType, ops: Primitives[V] = COMPUTING) -> V:
    constants = parameters(type)
    low, high = constants.converted_min, constants.converted_max
    x_clamped = ops.clamp(ops.constant(low, x), scale_and_shift(x, type, ops), ops.constant(high, x))
    return _to_storage(ops.apply("round_nearest_even", x_clamped), type, ops)


def _to_storage(whole: V, type: QuantizedType, ops: Primitives[V]) -> V:
    """NaN counts as 0. No float is converted that the storage cannot hold, as backends differ on those."""
    constants = parameters(type)
    dtype = constants.converted_min.dtype
    whole = ops.select(ops.compare("EQ", whole, whole), whole, ops.constant(np.zeros((), dtype), whole))
    if constants.clamp_suffices:
        return ops.convert(whole, type.storage)
    # The clamp was not enough: a limit such as 2^31 - 1 rounds upward in f32.
    least, greatest = floats_within(type.min, type.max, dtype)
    lower, upper = ops.constant(np.asarray(least), whole), ops.constant(np.asarray(greatest), whole)
    stored = ops.convert(ops.clamp(lower, whole, upper), type.storage)
    for direction, bound, near, limit in (("GT", upper, greatest, type.max), ("LT", lower, least, type.min)):
        if int(near) != limit:
            exact = ops.constant(constant(limit, type.storage), whole)
            stored = ops.select(ops.compare(direction, whole, bound), exact, stored)
    return stored


def to_expressed(x: V, type: ElementType, ops: Primitives[V] = COMPUTING) -> V:
    return dequantize(x, type, ops) if isinstance(type, QuantizedType) else x


def from_expressed(x: V, type: ElementType, ops: Primitives[V] = COMPUTING) -> V:
    return quantize(x, type, ops) if isinstance(type, QuantizedType) else x


def to_destination_type(x: V, type: ElementType, destination_type: ElementType, ops: Primitives[V] = COMPUTING) -> V:
    if type == destination_type:
        return x
    if isinstance(type, QuantizedType) and isinstance(destination_type, QuantizedType) and is_fixed_point(type):
        return requantize(x, type, destination_type, ops)
    converted = ops.convert(to_expressed(x, type, ops), destination_type.expressed)
    return from_expressed(converted, destination_type, ops)


def dequantize_op_quantize(
    op: Callable[..., V],
    inputs: Sequence[V],
    input_types: Sequence[ElementType],
    output_type: ElementType,
    ops: Primitives[V] = COMPUTING,
) -> V:
    """What is not quantized passes as it is, which makes this the standard's compare, select and hybrid forms too."""
    return dequantize_op_quantize_results(lambda *reals: [op(*reals)], inputs, input_types, [output_type], ops)[0]


def dequantize_op_quantize_results(
    op: Callable[..., Sequence[V]],
    inputs: Sequence[V],
    input_types: Sequence[ElementType],
    output_types: Sequence[ElementType],
    ops: Primitives[V] = COMPUTING,
) -> list[V]:
    """The standard's `dequantize_batch_norm_grad_or_training_quantize`: each result has a type of its own."""
    reals = op(*[to_expressed(x, type, ops) for x, type in zip(inputs, input_types, strict=True)])
    return [from_expressed(x, type, ops) for x, type in zip(reals, output_types, strict=True)]


def zero_of(type: ElementType) -> Array:
    """The stored value that stands for 0 in a plain or per-tensor quantized type."""
    return np.asarray(from_expressed(constant(0, type.expressed), type))


def zero_point_of(type: ElementType) -> int:
    """Of a per-tensor quantized type, and 0 for a plain one."""
    return type.zero_points[0] if isinstance(type, QuantizedType) else 0


def quantized_dimension(type: ElementType) -> int | None:
    """None unless the type is quantized per axis."""
    return type.dimension if isinstance(type, QuantizedType) else None
