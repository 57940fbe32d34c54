"""Ops that make a tensor from their attributes, from a shape, or from where they run."""

from collections.abc import Sequence

import numpy as np

from ...dialect.attributes import Dense
from ...dialect.types import I32, I64, UI32, Array, ElementType, QuantizedType, Shape, TensorType, scalar_tensor
from ..attribute_fields import Integer, TensorConstant
from ..constraints import Finding, Findings
from ..conversion import convert, widen
from ..execution import Execution
from ..op import Op
from ..predicates import are_compatible, is_axis
from ..quantization import from_expressed
from ..signature import ANY, COMPLEX, FLOAT, INTEGER, PER_TENSOR, Tensor
from ..traits import OPAQUE, Traits
from .rules import Rule, SizesOperand, axes, holds, not_negative, one_per_axis, require, result_shape

_NUMERIC = INTEGER | FLOAT | COMPLEX | PER_TENSOR

_STATIC_RESULT = holds("the result's shape has no `?`", lambda op: op.result.is_static, "result")

NO_DATA = "its data is not in the text; print the module with its constants, or give --random-inputs SEED"


def _gives_scalar(element: ElementType) -> Rule:
    return holds(f"type(result) = tensor<{element}>", lambda op: op.result == scalar_tensor(element), "result")


class Constant(Op, name="constant"):
    """The tensor `value`. A quantized constant lists stored integers."""

    traits = Traits(is_foldable=True)
    value = TensorConstant("i1")
    output = Tensor(None, ANY)

    @property
    def is_written_in_storage_type(self) -> bool:
        """MLIR gives a quantized constant's value an integer type of the same width, whatever its sign."""
        written, element = self.value.type.element, self.output.element
        return element.kind == "quantized" and written.is_integer and written.bits == element.bits

    @property
    def stored_data(self) -> Array:
        """The elements as the text has them: only one, for a splat."""
        assert isinstance(self.value, Dense)
        return self.value.data.view(self.output.element.dtype)

    def result_shapes(self) -> list[Shape]:
        return [self.value.type.shape]

    def why_unsupported(self) -> str | None:
        return None if isinstance(self.value, Dense) else NO_DATA

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [np.broadcast_to(self.stored_data, self.value.type.static_shape)]


def _value_has_the_outputs_type(op: Constant) -> Findings:
    type, element = op.value.type, op.output.element
    if op.is_written_in_storage_type:
        type = TensorType(type.shape, element)
    if not are_compatible(type, op.output):
        yield f"the value has type {op.value.type}, but the output has {op.output}"
    elif isinstance(element, QuantizedType) and isinstance(op.value, Dense) and op.value.data.size:
        stored = widen(op.stored_data, element.storage)
        if outside := [x for x in (int(stored.min()), int(stored.max())) if not element.min <= x <= element.max]:
            yield Finding(
                f"the value holds {outside[0]}, outside the stored range {element.min} to {element.max}",
                None,
                "warning",
            )


require(Constant, c1=Rule("type(value) = type(output)", _value_has_the_outputs_type))


class Iota(Op, name="iota"):
    """Counts from 0 along `iota_dimension`."""

    traits = Traits(is_foldable=True)
    iota_dimension = Integer("i1")
    result = Tensor(None, _NUMERIC)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        shape, element = self.static_result_shape, self.result.element
        if 0 in shape:
            return [np.empty(shape, element.dtype)]
        counts = from_expressed(convert(np.arange(shape[self.iota_dimension]), I64, element.expressed), element)
        return [np.broadcast_to(counts.reshape(-1, *[1] * (len(shape) - 1 - self.iota_dimension)), shape)]


require(Iota, c1=axes("iota_dimension", of="result"), result_type=_STATIC_RESULT)


class DynamicIota(Iota, name="dynamic_iota"):
    """`iota`, with the shape as an operand."""

    reads_operand_values = True

    output_shape = SizesOperand("i1")
    iota_dimension = Integer("i2")

    def result_shapes(self) -> list[Shape]:
        return [self.output_shape]


require(
    DynamicIota,
    c1=Rule(
        "0 <= iota_dimension < size(output_shape)",
        lambda op: is_axis("iota_dimension", op.iota_dimension, "output_shape", len(op.output_shape)),
    ),
    c2=one_per_axis("output_shape", of="result") & not_negative("output_shape") & result_shape("output_shape"),
)


class GetDimensionSize(Op, name="get_dimension_size"):
    """The size of one axis of `operand`."""

    traits = OPAQUE
    operand = Tensor("i1", ANY)
    dimension = Integer("i2")
    result = Tensor(None)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [np.array(operands[0].shape[self.dimension]).astype(np.int32)]


require(GetDimensionSize, c1=axes("dimension", of="operand"), result_type=_gives_scalar(I32))


class ReplicaId(Op, name="replica_id"):
    """The replica of the process that runs it."""

    traits = OPAQUE
    result = Tensor(None)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [np.array(execution.process[0], np.uint32)]


class PartitionId(Op, name="partition_id"):
    """The partition of the process that runs it."""

    traits = OPAQUE
    result = Tensor(None)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [np.array(execution.process[1], np.uint32)]


require(ReplicaId, result_type=_gives_scalar(UI32))
require(PartitionId, result_type=_gives_scalar(UI32))
