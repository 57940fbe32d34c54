"""Ops that compute each element of their one result from the same element of their operands."""

from collections.abc import Sequence
from functools import cached_property

from ..dialect.types import Array, ElementType, QuantizedType, Shape, TensorType
from .arithmetic import Elementwise
from .execution import Execution
from .op import Op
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
        plain, inputs, output = self.on_plain_values(), self.elements, self.result.element
        if not self.is_quantized:
            return plain
        return lambda *operands: dequantize_op_quantize(plain, operands, inputs, output)

    def result_shapes(self) -> list[Shape]:
        return [max((type.shape for type in self.operand_types if isinstance(type, TensorType)), key=len)]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [self.function(*operands)]
