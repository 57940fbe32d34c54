"""The primitives as ops of a program. What is written against them then gives its own lowering."""

from collections.abc import Sequence

from ..dialect.attributes import Enum, Number
from ..dialect.builder import Builder, integers
from ..dialect.program import Value, constant_of, tensor_of
from ..dialect.types import I1, I32, I64, Array, ScalarType, TensorType, scalar_tensor
from .arithmetic import Elementwise
from .op import Op
from .primitives import Axes, listed


class Emitting:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def constant(self, data: Array, like: Value, axes: Axes = None) -> Value:
        if not listed(axes) and tensor_of(like).is_static:
            return self.builder.constant(data, tensor_of(like).shape)
        return self.broadcast(self.builder.constant(data), like, listed(axes))

    def apply(self, name: str, *operands: Value) -> Value:
        return self.builder.op(name, operands, operands[0].type)

    def compare(self, direction: str, lhs: Value, rhs: Value) -> Value:
        attribute = Enum("comparison_direction", direction)
        return self.builder.op("compare", [lhs, rhs], _of(lhs, I1), comparison_direction=attribute)

    def select(self, pred: Value, on_true: Value, on_false: Value) -> Value:
        return self.builder.op("select", [pred, on_true, on_false], on_true.type)

    def clamp(self, min: Value, operand: Value, max: Value) -> Value:
        return self.builder.op("clamp", [min, operand, max], operand.type)

    def convert(self, operand: Value, type: ScalarType) -> Value:
        if tensor_of(operand).element is type:
            return operand
        return self.builder.op("convert", [operand], _of(operand, type))

    def expressed(self, op: Op, function: Elementwise, operands: Sequence[Value]) -> Value:
        (result,) = op.result_types
        assert isinstance(result, TensorType)
        type, attributes = TensorType(result.shape, result.element.expressed, result.encoding), op.expressed_attributes
        return self.builder.emit(op.operation.name, operands, [type], attributes)[0]

    def broadcast(self, operand: Value, like: Value, axes: Sequence[int]) -> Value:
        """To the shape of `like`, in which the operand's axes are `axes`."""
        type = _of(like, tensor_of(operand).element.storage)
        if type.rank == len(axes) and tensor_of(operand).shape == type.shape:
            return operand
        if type.is_static and not axes and (data := constant_of(operand)) is not None:
            return self.builder.constant(data, type.shape)
        if type.is_static:
            return self.builder.op("broadcast_in_dim", [operand], type, broadcast_dimensions=integers(axes))
        sizes = [
            self.builder.op("reshape", [self.size(like, axis)], TensorType((1,), I32)) for axis in range(type.rank)
        ]
        shape = self.builder.op("concatenate", sizes, TensorType((type.rank,), I32), dimension=Number(0, I64))
        return self.builder.op("dynamic_broadcast_in_dim", [operand, shape], type, broadcast_dimensions=integers(axes))

    def size(self, tensor: Value, axis: int) -> Value:
        return self.builder.op("get_dimension_size", [tensor], scalar_tensor(I32), dimension=Number(axis, I64))


def _of(like: Value, element: ScalarType) -> TensorType:
    return TensorType(tensor_of(like).shape, element, tensor_of(like).encoding)
