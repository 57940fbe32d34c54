"""Quantized elementwise ops and conversions: in integers where the types prove that exact, and else as written."""

from ...analysis.exactness import compares_as_stored, integer_slope, only_saturates
from ...dialect.builder import with_elements
from ...dialect.program import Value
from ...dialect.types import I32, ElementType, QuantizedType, TensorType, Type
from ...spec import fixed_point
from ...spec.conversion import constant
from ...spec.emitting import Emitting
from ...spec.pointwise import Pointwise
from ...spec.quantization import to_destination_type, zero_of


def storage_of(element: ElementType) -> ElementType:
    return element.storage


def stored_type(type: Type) -> Type:
    return with_elements(type, storage_of)


def zero_as_0(x: Value, type: Type, ops: Emitting) -> Value:
    """Swaps the stored zero of a quantized tensor with the integer 0. Doing so again undoes it."""
    element = type.element if isinstance(type, TensorType) else None
    if not isinstance(element, QuantizedType) or element.dimension is not None or not zero_of(element):
        return x
    return ops.apply("xor", x, ops.constant(zero_of(element), x))


def pointwise(op: Pointwise, operands: list[Value], ops: Emitting) -> Value:
    if op.traits.is_cast:
        return converted(operands[0], op.elements[0], op.result.element, ops)
    return op.on_stored_integers(ops, *operands) if _is_exact(op) else op.decomposition(ops, *operands)


def _is_exact(op: Pointwise) -> bool:
    type, *others = {each for each in (*op.elements, op.result.element) if isinstance(each, QuantizedType)}
    if others or type.dimension is not None or type.bits > 32 or op.label not in fixed_point.ON_STORED_INTEGERS:
        return False
    if op.traits.may_wrap:
        return only_saturates(type, type.storage.min, type.storage.max)
    return compares_as_stored(type)


def converted(x: Value, source: ElementType, destination: ElementType, ops: Emitting) -> Value:
    """`to_destination_type`."""
    if isinstance(source, QuantizedType) and isinstance(destination, QuantizedType) and source != destination:
        slope = integer_slope(source, destination)
        if slope is not None:
            reach = slope * fixed_point.reach_of(source)
            return fixed_point.stored(steps(x, source, slope, ops), I32, reach, destination, ops)
    return to_destination_type(x, source, destination, ops)


def steps(x: Value, source: QuantizedType, slope: int, ops: Emitting) -> Value:
    """In i32, how far from its zero point a value lies in a type with this `integer_slope`, before it saturates."""
    centered = fixed_point.centered(x, source, I32, ops)
    return centered if slope == 1 else ops.apply("multiply", centered, ops.constant(constant(slope, I32), x))
