"""The ops that take quantized values and fold no region."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from ...dialect.attributes import Dense
from ...dialect.builder import Builder
from ...dialect.errors import Unsupported
from ...dialect.program import Value, tensor_of
from ...dialect.types import I64, TensorType
from ...spec.arithmetic import Elementwise
from ...spec.collective import Collective
from ...spec.companions.checks import Check
from ...spec.companions.contraction import Contraction
from ...spec.companions.shorthands import Shorthand
from ...spec.companions.sources import Constant, Iota
from ...spec.companions.transfers import Recv, Send
from ...spec.emitting import Emitting
from ...spec.execution import Execution
from ...spec.op import Control, Op
from ...spec.pointwise import Pointwise
from ...spec.quantization import dequantize_op_quantize, from_expressed, to_expressed
from .elementwise import pointwise, stored_type, zero_as_0


def computed(op: Op, operands: list[Value], ops: Emitting) -> list[Value] | None:
    """None for an op that only moves the stored integers, or passes them to a region."""
    if isinstance(op, Pointwise):
        return [pointwise(op, operands, ops)]
    if isinstance(op, Contraction):
        return [op.decomposition(ops, cast(Execution, None), *operands)]
    if isinstance(op, Shorthand):
        if len(op.twin.operand_types) != len(operands):
            raise Unsupported(f"write it as {op.twin.name}")
        return computed(op.twin, operands, _InShorthand(ops.builder, op))
    if isinstance(op, Constant) and isinstance(op.value, Dense):
        return [ops.builder.constant(op.stored_data, op.value.type.shape)]
    if isinstance(op, Iota):
        element = op.result.element
        counts = ops.builder.emit(op.name, operands, [replace(op.result, element=I64)], op.operation.attributes)[0]
        return [from_expressed(ops.convert(counts, element.expressed), element, ops)]
    if isinstance(op, Check):
        return _check(op, operands, ops)
    is_between_devices = isinstance(op, Send | Recv) and not op.is_host_transfer
    if is_between_devices or (isinstance(op, Collective) and op.traits.moves is None):
        return _with_zeros_for_the_rest(op, operands, ops)
    if op.traits.accuracy != "exact" and not isinstance(op, Control):
        return [_on_reals(op, operands, ops)]
    return None


class _InShorthand(Emitting):
    """Where the twin of an op would stand on plain types, the op itself does."""

    def __init__(self, builder: Builder, shorthand: Shorthand) -> None:
        super().__init__(builder)
        self.operation = shorthand.operation

    def expressed(self, op: Op, function: Elementwise, operands: Sequence[Value]) -> Value:
        element = cast(TensorType, op.result_types[0]).element.expressed
        attributes = {key: value for key, value in self.operation.attributes.items() if key != "compare_type"}
        type = replace(tensor_of(self.operation.results[0]), element=element)
        return self.builder.emit(self.operation.name, operands, [type], attributes)[0]


def _on_reals(op: Op, operands: list[Value], ops: Emitting) -> Value:
    *inputs, output = (tensor_of(value).element for value in (*op.operation.operands, *op.operation.results))
    return dequantize_op_quantize(lambda *reals: ops.expressed(op, op.evaluate, reals), operands, inputs, output, ops)


def _check(op: Check, operands: list[Value], ops: Emitting) -> list[Value]:
    """One that has a tolerance compares real values. Any other compares the stored integers."""
    element, attributes = op.actual.element, dict(op.operation.attributes)
    is_on_reals = op.demand != "equal"
    if isinstance(expected := attributes.get("value"), Dense):
        data = to_expressed(expected.array, element) if is_on_reals else expected.data
        type = TensorType(expected.type.shape, element.expressed if is_on_reals else element.storage)
        attributes["value"] = Dense(type, np.asarray(data))
    operands = [to_expressed(operand, element, ops) for operand in operands] if is_on_reals else operands
    return ops.builder.emit(op.operation.name, operands, op.result_types, attributes)


def _with_zeros_for_the_rest(op: Op, operands: list[Value], ops: Emitting) -> list[Value]:
    """A process that receives nothing gets zeros, which a quantized type stores as its zero point."""
    sent = [zero_as_0(x, type, ops) for x, type in zip(operands, op.operand_types, strict=True)]
    results = ops.builder.emit(op.name, sent, list(map(stored_type, op.result_types)), op.operation.attributes)
    return [zero_as_0(x, type, ops) for x, type in zip(results, op.result_types, strict=True)]
