"""The constraints of `!quant.uniform`, in the tensor type that holds it."""

import inspect
from collections.abc import Callable, Iterator

import numpy as np

from ..dialect.types import QuantizedType, Shape, float_text
from .constraints import Constraint, Finding, Findings, violations

Check = Callable[[QuantizedType, Shape], Findings]

CONSTRAINTS: dict[str, Constraint] = {}


def quantized_type_violations(type: QuantizedType, shape: Shape) -> list[tuple[str, Finding]]:
    return violations(CONSTRAINTS, (type, shape))


def constraint(label: str, formula: str, needs: str = "") -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        reason = " ".join((inspect.getdoc(check) or "").split())
        CONSTRAINTS[label] = Constraint(
            f"quantized_type_{label}", formula, reason, lambda subject: check(*subject), tuple(needs.split())
        )
        return check

    return register


def _beyond_storage(type: QuantizedType, name: str, value: int) -> Iterator[str]:
    storage = type.storage
    if not storage.min <= value <= storage.max:
        yield f"{name} {value} is not a value of {storage}, which holds {storage.min} to {storage.max}"


@constraint("c1", "type(storage_min) = storage_type")
def min_is_stored(type: QuantizedType, shape: Shape) -> Findings:
    """The least stored value is a value of the storage type."""
    yield from _beyond_storage(type, "storage_min", type.min)


@constraint("c2", "type(storage_max) = storage_type")
def max_is_stored(type: QuantizedType, shape: Shape) -> Findings:
    """The greatest stored value is a value of the storage type."""
    yield from _beyond_storage(type, "storage_max", type.max)


@constraint("c3", "min_value(storage_type) <= storage_min < storage_max <= max_value(storage_type)")
def range_is_ordered(type: QuantizedType, shape: Shape) -> Findings:
    """The stored range has at least two values, and lies within the storage type."""
    if type.min >= type.max:
        yield f"storage_min {type.min} is not below storage_max {type.max}"
    elif type.min < type.storage.min or type.max > type.storage.max:
        yield f"the range {type.min} to {type.max} does not lie within {type.storage}"


@constraint("c4", "type(scales...) = expressed_type")
def scales_are_expressed(type: QuantizedType, shape: Shape) -> Findings:
    """A scale is a constant of the expressed type, so it must neither overflow nor vanish there."""
    for scale, rounded in zip(type.scales, type.expressed_scales.astype(np.float64).tolist(), strict=True):
        if 0 < scale < np.inf and not 0 < rounded < np.inf:
            yield f"the scale {float_text(scale)} becomes {rounded} in the expressed type {type.expressed}"
            return


@constraint("c5", "0 < scales")
def scales_are_positive(type: QuantizedType, shape: Shape) -> Findings:
    """Quantization divides by the scale, and larger stored values stand for larger numbers."""
    if faulty := [scale for scale in type.scales if scale <= 0]:
        yield f"the scale {faulty[0]} is not positive"


@constraint("c6", "is_finite(scales...)")
def scales_are_finite(type: QuantizedType, shape: Shape) -> Findings:
    """With an infinite or NaN scale, no stored value would stand for a number."""
    if faulty := [scale for scale in type.scales if not np.isfinite(scale)]:
        yield f"the scale {faulty[0]} is not finite"


@constraint("c7", "storage_min <= zero_points <= storage_max", needs="c3")
def zero_points_are_in_range(type: QuantizedType, shape: Shape) -> Findings:
    """The number 0 has a stored value, which padding and init values need."""
    if faulty := [zero for zero in type.zero_points if not type.min <= zero <= type.max]:
        yield f"the zero point {faulty[0]} lies outside the stored range {type.min} to {type.max}"


@constraint("c8", "type(zero_points...) = storage_type")
def zero_points_are_stored(type: QuantizedType, shape: Shape) -> Findings:
    """A zero point is a value of the storage type."""
    if faulty := [zero for zero in type.zero_points if not type.storage.min <= zero <= type.storage.max]:
        yield from _beyond_storage(type, "the zero point", faulty[0])


@constraint("c9", "size(scales) = size(zero_points)")
def parameters_come_in_pairs(type: QuantizedType, shape: Shape) -> Findings:
    """Each scale has a zero point. Text cannot break this, because an omitted zero point is 0."""
    if len(type.scales) != len(type.zero_points):
        yield f"there are {len(type.scales)} scales, but {len(type.zero_points)} zero points"


@constraint("c10", "If is_empty(quantization_dimension), then size(scales) = 1")
def per_tensor_has_one_scale(type: QuantizedType, shape: Shape) -> Findings:
    """Several scales need an axis that says which elements each is for."""
    if type.dimension is None and len(type.scales) != 1:
        message = f"a per-tensor type has one scale, but this has {len(type.scales)}"
        yield Finding(message, f"name the axis after the expressed type, as in {type.storage}:{type.expressed}:0")


@constraint("c11", "0 <= quantization_dimension")
def dimension_is_not_negative(type: QuantizedType, shape: Shape) -> Findings:
    """Axes count from 0."""
    if type.dimension is not None and type.dimension < 0:
        yield f"the quantization dimension {type.dimension} is negative"


@constraint("c12", "quantization_dimension < rank(self)")
def dimension_is_an_axis(type: QuantizedType, shape: Shape) -> Findings:
    """The quantization dimension is an axis of the tensor."""
    if type.dimension is not None and type.dimension >= len(shape):
        yield f"the quantization dimension {type.dimension} is not an axis of a rank-{len(shape)} tensor"


@constraint("c13", "dim(self, quantization_dimension) = size(scales)", needs="c11 c12")
def each_slice_has_a_scale(type: QuantizedType, shape: Shape) -> Findings:
    """Each slice along the quantization dimension has a scale of its own."""
    if type.dimension is not None and shape[type.dimension] not in (None, len(type.scales)):
        yield f"axis {type.dimension} has size {shape[type.dimension]}, but the number of scales is {len(type.scales)}"
