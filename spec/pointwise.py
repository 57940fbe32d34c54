"""Ops that compute each element of their one result from the same element of their operands."""

from collections.abc import Sequence
from functools import cached_property, partial

from ..dialect.types import Array, ElementType, QuantizedType, Shape, TensorType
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

        return dequantize_op_quantize(on_reals, operands, self.elements, self.result.element, ops)

    def result_shapes(self) -> list[Shape]:
        return [max((type.shape for type in self.operand_types if isinstance(type, TensorType)), key=len)]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [self.function(*operands)]
