"""Ops that take a part of a tensor, or put tensors into a larger one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dialect.errors import Unsupported
from ...dialect.types import I32, Array, Shape, Size
from ..attribute_fields import Integer, Integers
from ..constraints import Findings
from ..execution import Execution
from ..op import Op, first
from ..predicates import have_same_shape, is_axis, merged, numbered
from ..signature import INTEGER, Tensor, Tensors
from ..traits import REARRANGES, Traits
from ..windows import dilated, pad, sliced
from .rules import (
    Rule,
    SizesOperand,
    axes,
    holds,
    not_negative,
    one_per_axis,
    positive,
    require,
    result_shape,
    same_element,
    same_type,
    within_shape,
)


class Slice(Op, name="slice"):
    """The elements from `start_indices` up to `limit_indices`, in steps of `strides`."""

    traits = REARRANGES
    operand = Tensor("i1")
    start_indices: Any = Integers("i2")
    limit_indices: Any = Integers("i3")
    strides: Any = Integers("i4")
    result = Tensor(None)

    @property
    def ranges(self) -> list[tuple[Any, Any, Any]]:
        return list(zip(self.start_indices, self.limit_indices, self.strides, strict=True))

    def result_shapes(self) -> list[Shape]:
        return [tuple(None if None in bounds else -((bounds[0] - bounds[1]) // bounds[2]) for bounds in self.ranges)]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [sliced(operands[0], (slice(*bounds) for bounds in self.ranges))]


class RealDynamicSlice(Slice, name="real_dynamic_slice"):
    """`slice`, with the bounds as operands. It is not in the standard, and takes the numbers of slice's constraints."""

    reads_operand_values = True

    start_indices = SizesOperand("i2")
    limit_indices = SizesOperand("i3")
    strides = SizesOperand("i4")


def _bounds_ascend(op: Slice) -> bool:
    for (start, limit, _), size in zip(op.ranges, op.operand.shape, strict=True):
        known = [bound for bound in (0, start, limit, size) if bound is not None]
        if known != sorted(known):
            return False
    return True


for _op in (Slice, RealDynamicSlice):
    require(
        _op,
        c1=same_element("operand result"),
        c2=one_per_axis("start_indices limit_indices strides", of="operand"),
        c3=holds(
            "0 <= start_indices <= limit_indices <= shape(operand)",
            _bounds_ascend,
            "start_indices",
            "limit_indices",
            "operand",
        ).after("c2"),
        c4=positive("strides"),
        c5=result_shape("ceil((limit_indices - start_indices) / strides)", "c3 c4"),
    )


class SetDimensionSize(Op, name="set_dimension_size"):
    """The first `size` positions of `operand` along `dimension`. It is not in the standard."""

    traits = REARRANGES
    reads_operand_values = True
    operand = Tensor("i1")
    size = Tensor("i2", INTEGER, rank=0)
    dimension = Integer("i3")
    result = Tensor(None)

    def result_shapes(self) -> list[Shape]:
        shape, value = self.operand.shape, self.known_value(1)
        return [(*shape[: self.dimension], None if value is None else int(value), *shape[self.dimension + 1 :])]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        if self.static_result_shape > operands[0].shape:
            raise Unsupported("it lengthens the axis, and the new elements are undefined")
        return [sliced(operands[0], map(slice, self.static_result_shape))]


require(
    SetDimensionSize,
    c1=same_element("operand result"),
    c2=axes("dimension", of="operand"),
    c3=holds(
        "size is a tensor<i32> and not negative",
        lambda op: op.size.element is I32 and (op.result_shapes()[0][op.dimension] or 0) >= 0,
        "size",
    ).after("i2 c2"),
    c4=result_shape("shape(operand), with size along dimension", "c3"),
)


def clamped_window(starts: Sequence[Array], sizes: Sequence[int], shape: Sequence[int]) -> tuple[Any, ...]:
    begins = [
        min(max(int(start[()]), 0), bound - size) for start, size, bound in zip(starts, sizes, shape, strict=True)
    ]
    return (*(slice(begin, begin + size) for begin, size in zip(begins, sizes, strict=True)), ...)


class DynamicSlice(Op, name="dynamic_slice"):
    """A window of `slice_sizes` at `start_indices`, moved inside the operand if it would leave it."""

    traits = REARRANGES
    operand = Tensor("i1")
    start_indices = Tensors("i2", INTEGER, rank=0)
    slice_sizes = Integers("i3")
    result = Tensor(None)

    def result_shapes(self) -> list[Shape]:
        return [self.slice_sizes]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        operand, *starts = operands
        return [operand[clamped_window(starts, self.slice_sizes, operand.shape)]]


require(
    DynamicSlice,
    c1=same_element("operand result"),
    c2=one_per_axis("start_indices slice_sizes", of="operand"),
    c3=same_element("start_indices"),
    c4=within_shape("slice_sizes").after("c2"),
    c5=result_shape("slice_sizes", "c4"),
)


class DynamicUpdateSlice(Op, name="dynamic_update_slice"):
    """A copy of `operand` with `update` at `start_indices`, moved inside the operand if it would leave it."""

    traits = Traits(moves=slice(2), is_foldable=True)
    operand = Tensor("i1")
    update = Tensor("i2")
    start_indices = Tensors("i3", INTEGER, rank=0)
    result = Tensor(None)

    @property
    def update_shape(self) -> Shape:
        return self.update.shape

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        operand, update, *starts = operands
        result = np.array(operand)
        result[clamped_window(starts, update.shape, operand.shape)] = update
        return [result]


require(
    DynamicUpdateSlice,
    c1=same_type("operand result"),
    c2=same_element("operand update"),
    c3=holds("rank(update) = rank(operand)", lambda op: op.update.rank == op.operand.rank, "update", "operand"),
    c4=one_per_axis("start_indices", of="operand"),
    c5=same_element("start_indices"),
    c6=within_shape("update_shape").after("c3"),
)


class Pad(Op, name="pad"):
    """Puts `padding_value` around and between the elements of `operand`. Negative edge padding removes elements."""

    traits = Traits(moves=slice(2), is_foldable=True)
    operand = Tensor("i1")
    padding_value = Tensor("i2", rank=0)
    edge_padding_low: Any = Integers("i3")
    edge_padding_high: Any = Integers("i4")
    interior_padding: Any = Integers("i5")
    result = Tensor(None)

    def result_shapes(self) -> list[Shape]:
        def padded(size: Size, low: Size, high: Size, interior: Size) -> Size:
            if size is None or low is None or high is None or interior is None:
                return None
            return low + dilated(size, interior + 1) + high

        return [
            tuple(map(padded, self.operand.shape, self.edge_padding_low, self.edge_padding_high, self.interior_padding))
        ]

    @property
    def padded_shape(self) -> Shape:
        return self.result_shapes()[0]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [pad(operands[0], operands[1], self.edge_padding_low, self.edge_padding_high, self.interior_padding)]


class DynamicPad(Pad, name="dynamic_pad"):
    """`pad`, with the amounts as operands."""

    reads_operand_values = True

    edge_padding_low = SizesOperand("i3")
    edge_padding_high = SizesOperand("i4")
    interior_padding = SizesOperand("i5")


for _padding_op in (Pad, DynamicPad):
    require(
        _padding_op,
        c1=same_element("operand padding_value result"),
        c2=one_per_axis("edge_padding_low edge_padding_high interior_padding", of="operand"),
        c3=not_negative("interior_padding"),
        c4=not_negative("padded_shape")
        & result_shape(
            "shape(operand) + edge_padding_low + max(shape(operand) - 1, 0) * interior_padding + edge_padding_high",
            "c2 c3",
        ),
    )


class Concatenate(Op, name="concatenate"):
    """Joins `inputs` along `dimension`."""

    traits = Traits(moves=slice(None), is_foldable=True)
    inputs = Tensors("i1")
    dimension = Integer("i2")
    result = Tensor(None)

    def with_size(self, shape: Shape, size: Size) -> Shape:
        return tuple(size if d == self.dimension else own for d, own in enumerate(shape))

    def result_shapes(self) -> list[Shape]:
        sizes = [input.shape[self.dimension] for input in self.inputs]
        total = None if None in sizes else sum(size or 0 for size in sizes)
        return [merged(self.with_size(input.shape, total) for input in self.inputs) or ()]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [np.concatenate(operands, self.dimension)]


def _other_sizes_agree(op: Concatenate) -> Findings:
    if merged(op.with_size(input.shape, None) for input in op.inputs) is None:
        for message in have_same_shape(numbered("inputs", op.inputs)):
            yield f"outside axis {op.dimension}, {message}"


require(
    Concatenate,
    c1=same_element("inputs"),
    c2=Rule("same(shape(inputs...)) except for dim(inputs..., dimension)", _other_sizes_agree, "c4"),
    c3=holds("0 < size(inputs)", lambda op: op.inputs, "inputs"),
    c4=Rule(
        "0 <= dimension < rank(inputs[0])",
        lambda op: is_axis("dimension", op.dimension, "input", first(op.inputs).rank),
    ),
    c5=same_element("inputs result").after("c1"),
    c6=result_shape("shape(inputs[0]), with the sum of dim(inputs..., dimension)", "c2"),
)
