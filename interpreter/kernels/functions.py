"""Pointwise ops as functions on arrays: the definition's, or one with the same bits in fewer passes."""

from functools import partial
from typing import Any

import numpy as np

from ...analysis.exactness import compares_as_stored, only_saturates
from ...dialect.types import F32, F64, Array, ElementType, QuantizedType
from ...spec.arithmetic import Elementwise, comparison
from ...spec.companions.elementwise import Compare, IsFinite, Select
from ...spec.conversion import convert
from ...spec.fixed_point import is_fixed_point
from ...spec.ops.uniform_dequantize import UniformDequantize
from ...spec.ops.uniform_quantize import UniformQuantize
from ...spec.pointwise import Pointwise
from ...spec.quantization import to_destination_type
from .quantized import dequantizer, quantizer

_LARGE = 1024  # elements, from which passes cost more than calls


def array_function(op: Pointwise) -> Elementwise:
    """It may give back an operand, and its result need only broadcast to the operands' shape."""
    elements, result, rank = op.elements, op.result.element, op.result.rank
    if isinstance(op, UniformQuantize | UniformDequantize):
        return converter(elements[0], result, rank)
    if op.label in ("maximum", "minimum") and result in (F32, F64):
        return partial(_unless_negative_zero, getattr(np, op.label), op.function)
    if isinstance(op, IsFinite) or not op.is_quantized:
        return choose if isinstance(op, Select) else op.function
    if on_stored := _on_stored_integers(op):
        return on_stored
    if op.is_fixed_point:
        return op.function
    plain = choose if isinstance(op, Select) else op.on_plain_values()
    readers, write = [dequantizer(element, rank) for element in elements], quantizer(result, rank)
    return lambda *operands: write(plain(*[read(x) for read, x in zip(readers, operands, strict=True)]))


def is_costly(op: Pointwise) -> bool:
    """Whether the op takes longer than a look-up in a table."""
    if op.label in ("convert", "select", "uniform_dequantize"):
        return False
    return op.is_quantized or not isinstance(op.function, np.ufunc)


def converter(source: ElementType, destination: ElementType, rank: int = 0) -> Elementwise:
    """`to_destination_type`."""
    if source == destination:
        return np.asarray
    if is_fixed_point(source) and is_fixed_point(destination):
        return partial(to_destination_type, type=source, destination_type=destination)
    read, write = dequantizer(source, rank), quantizer(destination, rank)
    return lambda x: write(convert(read(x), source.expressed, destination.expressed))


def choose(pred: Array, on_true: Array, on_false: Array) -> Array:
    """`np.where` without its branches, which the processor cannot predict."""
    if pred.size < _LARGE or on_true.itemsize > 8 or not pred.shape == on_true.shape == on_false.shape:
        return np.where(pred, on_true, on_false)
    bits = f"u{on_true.itemsize}"
    blend: Array = on_true.view(bits) ^ on_false.view(bits)
    blend *= pred
    blend ^= on_false.view(bits)
    return blend.view(on_true.dtype)


def has_negative_zero(x: Array) -> bool:
    return int(x.view(f"i{x.itemsize}").min(initial=0)) == -1 << 8 * x.itemsize - 1


def _unless_negative_zero(ufunc: np.ufunc, definition: Elementwise, lhs: Array, rhs: Array) -> Any:
    """NumPy's differs only in that it takes -0 for +0."""
    is_in_doubt = max(lhs.size, rhs.size) < _LARGE or has_negative_zero(lhs) or has_negative_zero(rhs)
    return (definition if is_in_doubt else ufunc)(lhs, rhs)


def _on_stored_integers(op: Pointwise) -> Elementwise | None:
    type = op.elements[-1]
    others = {*op.elements[isinstance(op, Select) :], type if isinstance(op, Compare) else op.result.element}
    if not isinstance(type, QuantizedType) or others != {type} or type.dimension is not None or type.bits < 8:
        return None
    if op.label == "add" and type.bits <= 32 and only_saturates(type, type.storage.min, type.storage.max):
        return _saturating_add(type)
    if op.label not in ("compare", "select", "maximum", "minimum") or not compares_as_stored(type):
        return None
    if isinstance(op, Compare):
        return comparison(op.comparison_direction, type.storage)
    return choose if isinstance(op, Select) else getattr(np, op.label)


def _saturating_add(type: QuantizedType) -> Elementwise:
    wide = np.dtype(f"i{type.bits // 4}")
    zero, low, high = (np.array(number, wide) for number in (type.zero_points[0], type.min, type.max))

    def add(lhs: Array, rhs: Array) -> Array:
        total = np.asarray(np.add(lhs, rhs, dtype=wide))
        total -= zero
        return total.clip(low, high, out=total).astype(type.dtype)

    return add
