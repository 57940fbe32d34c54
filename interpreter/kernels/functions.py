"""Pointwise ops as functions on arrays: the definition's, or one with the same bits in fewer passes."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...analysis.exactness import compares_as_stored, only_saturates
from ...dialect.types import F32, F64, Array, ElementType, QuantizedType, scalar_tensor
from ...spec.arithmetic import Elementwise, comparison
from ...spec.companions.elementwise import Compare, Convert, Select
from ...spec.emitting import Emitting
from ...spec.ops.uniform_dequantize import UniformDequantize
from ...spec.pointwise import Pointwise
from ...spec.quantization import to_destination_type
from ..formulas import Mapping, recorded
from .primitives import LARGE, QUICK, choose


def array_function(op: Pointwise) -> Elementwise:
    """It may give back an operand, and its result need only broadcast to the operands' shape."""
    if op.is_quantized:
        return _on_stored_integers(op) or partial(op.decomposition, QUICK)
    if op.traits.picks and op.traits.is_commutative and op.result.element in (F32, F64):
        return partial(_unless_negative_zero, getattr(np, op.label), op.function)
    return choose if isinstance(op, Select) else op.function


def mapping_of(op: Pointwise, on_expressed: Elementwise | None = None) -> Mapping:
    """With `on_expressed`, of the op on the floats that its quantized values stand for. Else no type is per axis."""
    *types, result = (type.expressed if on_expressed else type for type in (*op.elements, op.result.element))
    name, attributes = op.operation.name, op.expressed_attributes if on_expressed else op.operation.attributes
    recipe = recorded(types, lambda builder, *values: builder.emit(name, values, [scalar_tensor(result)], attributes))
    return Mapping(on_expressed or array_function(op), recipe, result.dtype, _is_costly(op))


def _is_costly(op: Pointwise) -> bool:
    if isinstance(op, Convert | Select | UniformDequantize):
        return False
    return op.is_quantized or not isinstance(op.function, np.ufunc)


@lru_cache(maxsize=256)
def converter(source: ElementType, destination: ElementType) -> Mapping:
    """`to_destination_type`, between types of one kind or to and from a quantized type's own floats."""
    function = partial(to_destination_type, type=source, destination_type=destination)
    recipe = recorded([source.storage], lambda builder, x: [function(x, ops=Emitting(builder))])
    return Mapping(partial(function, ops=QUICK), recipe, destination.dtype, isinstance(source, QuantizedType))


def has_negative_zero(x: Array) -> bool:
    return int(x.view(f"i{x.itemsize}").min(initial=0)) == -1 << 8 * x.itemsize - 1


def _unless_negative_zero(ufunc: np.ufunc, definition: Elementwise, lhs: Array, rhs: Array) -> Any:
    """NumPy's differs only in that it takes -0 for +0."""
    is_in_doubt = max(lhs.size, rhs.size) < LARGE or has_negative_zero(lhs) or has_negative_zero(rhs)
    return (definition if is_in_doubt else ufunc)(lhs, rhs)


def _on_stored_integers(op: Pointwise) -> Elementwise | None:
    type = op.elements[-1]
    others = {*op.elements[isinstance(op, Select) :], type if isinstance(op, Compare) else op.result.element}
    if not isinstance(type, QuantizedType) or others != {type} or type.dimension is not None or type.bits < 8:
        return None
    if op.label == "add" and type.bits <= 32 and only_saturates(type, type.storage.min, type.storage.max):
        return _saturating_add(type)
    picks_one_of_two = isinstance(op, Compare | Select) or (op.traits.picks and op.traits.is_commutative)
    if not picks_one_of_two or not compares_as_stored(type):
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
