"""Ops that compute each element of their one result from the same element of their operands."""

from collections.abc import Sequence
from functools import cached_property, partial

from ..dialect.types import Array, ElementType, QuantizedType, ScalarType, Shape, TensorType
from . import fixed_point
from .arithmetic import Elementwise
from .execution import Execution
from .op import Op
from .primitives import COMPUTING, Primitives, V
from .quantization import dequantize_op_quantize, quantized_dimension
from .signature import Tensor


class Pointwise(Op):
    result = Tensor(None)

    def on_plain_values(self) -> Elementwise:
        """The op on values of the expressed types."""
        raise NotImplementedError

    @cached_property
    def elements(self) -> list[ElementType]:
        """The element types of the operands."""
        return [type.element for type in self.operand_types if isinstance(type, TensorType)]

    @cached_property
    def is_quantized(self) -> bool:
        return any(isinstance(element, QuantizedType) for element in (*self.elements, self.result.element))

    @cached_property
    def quantized_axes(self) -> set[int]:
        """Of the operands and the result that are quantized per axis."""
        return {axis for axis in map(quantized_dimension, (*self.elements, self.result.element)) if axis is not None}

    @cached_property
    def function(self) -> Elementwise:
        """The op on stored values. Operands that NumPy broadcasts give what their broadcasts would."""
        return partial(self.decomposition, COMPUTING) if self.is_quantized else self.on_plain_values()

    def decomposition(self, ops: Primitives[V], *operands: V) -> V:
        """An op that has quantized values, as plain ops on the stored integers."""

        def on_reals(*reals: V) -> V:
            return ops.expressed(self, self.on_plain_values(), reals)

        if self.is_fixed_point:
            return self.on_stored_integers(ops, *operands)
        return dequantize_op_quantize(on_reals, operands, self.elements, self.result.element, ops)

    @cached_property
    def is_fixed_point(self) -> bool:
        """Whether its types ask for a fixed-point arithmetic, and that runs this op in integers."""
        types = *self.elements, self.result.element
        if not fixed_point.is_fixed_point(self.elements[-1]):
            return False
        if self.traits.is_cast:
            return fixed_point.is_fixed_point(self.result.element)
        return self.label in fixed_point.ON_STORED_INTEGERS and fixed_point.have_equal_scales(types)

    def on_stored_integers(self, ops: Primitives[V], *operands: V) -> V:
        def on_integers(integers: Sequence[V], wide: ScalarType) -> V:
            *inputs, output = (wide if t.kind == "quantized" else t for t in (*self.elements, self.result.element))
            plain = self.with_types(inputs, output)
            return ops.expressed(plain, plain.on_plain_values(), integers)

        return fixed_point.elementwise(self.label, on_integers, operands, self.elements, self.result.element, ops)

    def result_shapes(self) -> list[Shape]:
        return [max((type.shape for type in self.operand_types if isinstance(type, TensorType)), key=len)]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [self.function(*operands)]
