"""chlo.scan, which JAX and PyTorch print for cumulative sums on some platforms."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...dialect.errors import Unsupported
from ...dialect.types import Array, Shape, Size, TensorType, Type
from ..attribute_fields import Flag, Integer
from ..execution import Execution, Invoke, Steps
from ..op import Control
from ..signature import Body, Tensors
from ..traits import LEFT_OPEN
from .rules import holds, require, same_types


class Scan(Control, name="chlo.scan"):
    """Runs `body` on each slice of the inputs along `dimension`, in order, and on the carries of the step before.

    The operands are the inputs and then the first carries. The results are the stacked outputs and the last carries.
    """

    traits = LEFT_OPEN  # a backend may regroup the steps
    ignored_attributes = ("is_associative", "operandSegmentSizes", "resultSegmentSizes")
    operands = Tensors("i1")
    dimension = Integer("i2")
    scan_dim_size = Integer("i3", default=-1)
    is_reverse = Flag("i4")
    body = Body("i5")
    results = Tensors(None)

    @cached_property
    def inputs(self) -> list[TensorType]:
        """They are the operands of which the body takes only a slice."""
        pairs = zip(self.operands, self.body.type.inputs, strict=False)
        return [whole for whole, part in pairs if isinstance(part, TensorType) and part.rank != whole.rank]

    @property
    def carries(self) -> tuple[TensorType, ...]:
        return self.operands[len(self.inputs) :]

    @property
    def outputs(self) -> tuple[TensorType, ...]:
        return self.results[: max(len(self.results) - len(self.carries), 0)]

    @property
    def lengths(self) -> set[Size]:
        stated = {tensor.shape[self.dimension] for tensor in (*self.inputs, *self.outputs)}
        return (stated | {self.scan_dim_size}) - {None, -1}

    def sliced(self, tensors: Sequence[TensorType]) -> list[Type]:
        return [t.with_shape(t.shape[: self.dimension] + t.shape[self.dimension + 1 :]) for t in tensors]

    def result_shapes(self) -> list[Shape]:
        axis, length = self.dimension, next(iter(self.lengths), None)
        stacked = [(*output.shape[:axis], length, *output.shape[axis + 1 :]) for output in self.outputs]
        return stacked + [carry.shape for carry in self.carries]

    def steps(self, operands: Sequence[Array], execution: Execution) -> Steps:
        if not self.lengths:
            raise Unsupported("nothing gives the number of its steps")
        length, count = max(size or 0 for size in self.lengths), len(self.outputs)
        inputs, carries = operands[: len(self.inputs)], operands[len(self.inputs) :]
        execution.limits.require("loop_steps", length, f"the scan takes {length:,} steps")
        steps, direction = [], -1 if self.is_reverse else 1
        for i in range(length)[::direction]:
            slices = [np.moveaxis(whole, self.dimension, 0)[i, ...] for whole in inputs]
            results = yield Invoke(self.body, [*slices, *carries])
            steps.append(results[:count])
            carries = results[count:]
        if not steps:
            return [*(np.empty([size or 0 for size in t.shape], t.element.dtype) for t in self.outputs), *carries]
        return [*(np.stack(parts[::direction], self.dimension) for parts in zip(*steps, strict=True)), *carries]


def _has_the_axis(op: Scan) -> bool:
    return all(0 <= op.dimension < tensor.rank for tensor in (*op.inputs, *op.outputs))


require(
    Scan,
    c1=holds("0 <= dimension < the rank of each input and output", _has_the_axis, "dimension", "operands", "results"),
    c2=holds(
        "the inputs and outputs have one size along dimension, which is scan_dim_size if that is given",
        lambda op: len(op.lengths) <= 1 and op.scan_dim_size >= -1,
        *("dimension", "operands", "results"),
    ).after("c1"),
    c3=same_types(
        "body takes a slice of each input, and the carries",
        ("body takes", lambda op: op.body.type.inputs),
        ("the operands give", lambda op: [*op.sliced(op.inputs), *op.carries]),
    ).after("c1"),
    c4=same_types(
        "body returns a slice of each output, and the carries",
        ("body returns", lambda op: op.body.type.outputs),
        ("the op needs", lambda op: [*op.sliced(op.outputs), *op.carries]),
    ).after("c3"),
    c5=same_types(
        "the results end with the carries",
        ("they end with", lambda op: op.results[len(op.outputs) :]),
        ("the carries are", lambda op: op.carries),
    ).after("c3"),
)
