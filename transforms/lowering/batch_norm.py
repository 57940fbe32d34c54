"""The batch_norm ops as the standard's decompositions."""

import math
from functools import partial, reduce

from ...dialect.builder import Builder, integers
from ...dialect.program import Value, tensor_of
from ...dialect.types import I64, TensorType, scalar_tensor
from ...spec.batch_norm import BatchNorm, Decomposing
from ...spec.conversion import constant
from ...spec.emitting import Emitting
from ...spec.quantization import dequantize_op_quantize_results


def batch_norm(op: BatchNorm, operands: list[Value], ops: Emitting) -> list[Value]:
    decomposition = partial(op.decomposition, _EmittedFeatures(op, operands[0], ops))
    return dequantize_op_quantize_results(decomposition, operands, op.operand_elements, op.result_elements, ops)


class _EmittedFeatures(Decomposing[Value]):
    """A scalar, or a value for each feature, is broadcast only where it meets a larger tensor."""

    def __init__(self, op: BatchNorm, operand: Value, ops: Emitting) -> None:
        self.ops, self.type, self.feature_index = ops, op.operand.element.expressed, op.feature_index
        self.other_axes = [axis for axis in range(op.operand.rank) if axis != op.feature_index]
        sizes = {axis: op.operand.shape[axis] for axis in self.other_axes}
        known = math.prod(size for size in sizes.values() if size is not None)
        if unknown := [ops.convert(ops.size(operand, axis), I64) for axis, size in sizes.items() if size is None]:
            factors = unknown if known == 1 else [*unknown, ops.builder.constant(constant(known, I64))]
            self.elements_per_feature = ops.convert(reduce(partial(ops.apply, "multiply"), factors), self.type)
        else:
            self.elements_per_feature = self.constant(known)

    def apply(self, name: str, *operands: Value) -> Value:
        largest = max(operands, key=lambda operand: tensor_of(operand).rank)
        axes = {0: [], 1: [self.feature_index]}
        spread = [
            x
            if tensor_of(x).rank == tensor_of(largest).rank
            else self.ops.broadcast(x, largest, axes[tensor_of(x).rank])
            for x in operands
        ]
        return self.ops.apply(name, *spread)

    def constant(self, number: float) -> Value:
        return self.ops.builder.constant(constant(number, self.type))

    def broadcast(self, per_feature: Value) -> Value:
        return per_feature

    def compute_sum(self, operand: Value) -> Value:
        body = Builder(self.ops.builder.origin)
        arguments = [body.value(scalar_tensor(self.type)) for _ in range(2)]
        region = body.region(arguments, [Emitting(body).apply("add", *arguments)])
        type = TensorType((tensor_of(operand).shape[self.feature_index],), self.type)
        attributes = {"dimensions": integers(self.other_axes)}
        return self.ops.builder.emit("reduce", [operand, self.constant(0)], [type], attributes, [region])[0]
