"""The possible results of an elementwise op, from those of its operands."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..dialect.types import Array, ElementType
from ..spec.conversion import widen
from ..spec.pointwise import Pointwise
from ..spec.quantization import quantized_dimension, to_expressed, zero_of
from .latitude import latitude
from .overflow import WRAPPING
from .possible import (
    FIXED,
    MOST_WORLD_ELEMENTS,
    TANGLED,
    Bounds,
    Possible,
    anything,
    first_why,
    hull,
    known,
    order_key,
    padded,
    same,
)

# These are monotonic in each operand on each side of zero, so their extremes lie at corners.
_MONOTONIC = (
    *("abs", "add", "ceil", "clamp", "compare", "convert", "floor", "is_finite", "maximum", "minimum", "multiply"),
    *("negate", "reduce_precision", "round_nearest_afz", "round_nearest_even", "select", "sign", "square", "subtract"),
    *("uniform_dequantize", "uniform_quantize"),
)


def elementwise(op: Pointwise, operands: Sequence[Possible], why: str) -> Possible:
    """`why` names the op."""
    shape = np.broadcast_shapes(*(operand.low.shape for operand in operands))
    operands = [x if x.low.shape == shape else x.map(partial(np.broadcast_to, shape=shape)) for x in operands]
    type, count = op.result.element.storage, max(len(operand.worlds) for operand in operands)
    if count * operands[0].low.size > MOST_WORLD_ELEMENTS:
        operands, count = [operand.untracked() for operand in operands], 1

    inputs = [padded(operand.worlds, count) for operand in operands]
    if op.quantized_axes:
        worlds = np.stack([op.function(*world) for world in zip(*inputs, strict=True)])
    else:
        worlds = np.asarray(op.function(*inputs))
    allowed = latitude(op, inputs, worlds)
    is_strict = np.all(same(allowed.low, allowed.high) & ~allowed.nan, axis=0)

    choice = np.max([operand.choice for operand in operands], axis=0)
    for operand in operands:
        choice = np.where((operand.choice == FIXED) | (operand.choice == choice), choice, TANGLED)
    complete = np.all([operand.complete for operand in operands], axis=0) & is_strict & (choice != TANGLED)
    if why_before := first_why(operands):
        bounds = _over_corners(op, operands)
    else:
        bounds = Bounds(allowed.low[0], allowed.high[0], np.broadcast_to(allowed.nan, worlds.shape)[0])
    is_worse = np.any(allowed.nan) and not any(operand.nan.any() for operand in operands)
    return known(type, worlds, bounds, choice, complete, why if is_worse else why_before or why)


def _over_corners(op: Pointwise, operands: Sequence[Possible]) -> Bounds:
    type, source = op.result.element.storage, op.elements[-1]
    if "complex" in (type.kind, source.kind):
        return anything(type)
    is_exact = np.all([operand.is_exact for operand in operands], axis=0)
    unbounded = _is_not_monotonic(op, operands) & ~is_exact
    ends = []
    for corner in itertools.product(*map(_corners, operands, op.elements)):
        result = np.asarray(op.function(*corner))
        allowed = latitude(op, corner, result)
        ends += [allowed.low, allowed.high]
        is_invalid = (result != result) & ~np.any([x != x for x in corner], axis=0)
        unbounded = unbounded | allowed.nan | (is_invalid & ~is_exact) | _wraps(op, corner) & ~is_exact
    return hull(np.stack(ends), type).unless(unbounded, anything(type))


def _corners(operand: Possible, element: ElementType) -> list[Array]:
    if not operand.why:
        return [operand.value]
    corners, type = [operand.low, operand.high], element.storage
    if quantized_dimension(element) is None:
        zero = zero_of(element)
        low, key, high = (order_key(values, type) for values in (operand.low, zero, operand.high))
        if np.any(spans_zero := (low < key) & (key < high)):
            corners.append(np.where(spans_zero, zero, operand.low))
    if operand.nan.any():
        corners.append(np.where(operand.nan, np.array(np.nan, np.float32).astype(type.dtype), operand.low))
    return corners


def _is_not_monotonic(op: Pointwise, operands: Sequence[Possible]) -> Any:
    label, source = op.label, op.elements[-1]
    ranges = [
        [widen(to_expressed(end, element), element.expressed) for end in (operand.low, operand.high)]
        for operand, element in zip(operands, op.elements, strict=True)
    ]
    # An infinity that makes a NaN is hidden once that is quantized.
    overflows: Any = source.kind == "quantized" and ~np.all([np.isfinite(end) for ends in ranges for end in ends], 0)
    if label == "compare" and getattr(op, "comparison_direction", "") in ("EQ", "NE"):
        if op.operation.operands[0] is op.operation.operands[1]:  # a test for NaN
            return overflows | operands[0].nan
        return overflows | ~((ranges[0][1] < ranges[1][0]) | (ranges[1][1] < ranges[0][0]))
    if label == "divide":
        return overflows | ((ranges[1][0] <= 0) & (ranges[1][1] >= 0))
    if label == "sqrt":
        return overflows | (ranges[0][0] < 0)
    return overflows | (label not in _MONOTONIC and source.kind != "boolean")


def _wraps(op: Pointwise, corner: Sequence[Array]) -> Any:
    type = op.result.element
    if not type.is_integer or op.label not in WRAPPING:
        return False
    estimate = WRAPPING[op.label](*(x.astype(np.float64) for x in corner))
    if type.bits < 64:
        return (estimate < type.min) | (estimate > type.max)
    is_large = np.any([np.abs(x.astype(np.float64)) > 2.0**52 for x in corner], axis=0)
    return is_large | (np.abs(estimate) > 2.0**62) | (estimate < float(type.min))
