"""gather and dynamic_gather."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...dialect.types import Array, Shape
from .. import indexing
from ..attribute_fields import Flag, Integer, Integers, Numbers
from ..constraints import Findings
from ..execution import Execution
from ..op import Op
from ..predicates import are_axes, merged
from ..signature import INTEGER, Tensor
from ..traits import REARRANGES
from .rules import (
    Rule,
    SizesOperand,
    ascending,
    axes,
    holds,
    one_per_axis,
    require,
    result_shape,
    same_element,
    unique,
    within_shape,
)


class Gather(Op, name="gather"):
    """Takes a window of `slice_sizes` at each of `start_indices`, moved inside the operand if it would leave it."""

    traits = REARRANGES
    operand = Tensor("i1")
    start_indices = Tensor("i2", INTEGER)
    dimension_numbers = Numbers("i3", "stablehlo.gather")
    offset_dims = Integers("i3", default=(), within=dimension_numbers)
    collapsed_slice_dims = Integers("i4", default=(), within=dimension_numbers)
    operand_batching_dims = Integers("i5", default=(), within=dimension_numbers)
    start_indices_batching_dims = Integers("i6", default=(), within=dimension_numbers)
    start_index_map = Integers("i7", default=(), within=dimension_numbers)
    index_vector_dim = Integer("i8", default=0, within=dimension_numbers)
    slice_sizes: Any = Integers("i9")
    indices_are_sorted = Flag("i10")
    result = Tensor(None)

    @cached_property
    def index_map(self) -> indexing.IndexMap:
        return indexing.IndexMap(
            self.offset_dims,
            self.collapsed_slice_dims,
            self.operand_batching_dims,
            self.start_indices_batching_dims,
            self.start_index_map,
            self.index_vector_dim,
        )

    @property
    def batch_sizes(self) -> Shape:
        return indexing.batch_sizes(self.start_indices, self.index_vector_dim)

    def result_shapes(self) -> list[Shape]:
        offset_sizes = tuple(self.slice_sizes[d] for d in self.index_map.spanned_dims(self.operand.rank))
        return [self.index_map.combine(self.batch_sizes, offset_sizes)]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        operand, shape = operands[0], self.static_result_shape
        if operand.size == 0 or 0 in shape:  # a collapsed axis of size 0 leaves the values undefined
            return [np.zeros(shape, operand.dtype)]
        positions = self.index_map.positions(operands[1], self.start_indices, shape, operand.ndim)
        index = [
            np.clip(start, 0, bound - max(size, 1)) + offset
            for (start, offset), bound, size in zip(positions, operand.shape, self.slice_sizes, strict=True)
        ]
        return [np.broadcast_to(operand[tuple(index)], shape)]


class DynamicGather(Gather, name="dynamic_gather"):
    """`gather`, with `slice_sizes` as an operand. The standard gives it no batching dimensions, but JAX does."""

    reads_operand_values = True

    slice_sizes = SizesOperand("i3")
    dimension_numbers = Numbers("i4", "stablehlo.gather")
    offset_dims = Integers("i4", default=(), within=dimension_numbers)
    collapsed_slice_dims = Integers("i5", default=(), within=dimension_numbers)
    operand_batching_dims = Integers("i5", default=(), within=dimension_numbers)
    start_indices_batching_dims = Integers("i5", default=(), within=dimension_numbers)
    start_index_map = Integers("i6", default=(), within=dimension_numbers)
    index_vector_dim = Integer("i7", default=0, within=dimension_numbers)
    indices_are_sorted = Flag("i8")


def _every_axis_has_a_role(op: Gather) -> Findings:
    roles = {name: getattr(op, name) for name in ("offset_dims", "collapsed_slice_dims", "operand_batching_dims")}
    yield from indexing.account_for_axes("the operand", op.operand.rank, **roles)


def _offset_dims_are_axes(op: Gather) -> Findings:
    yield from are_axes(
        "offset_dims", op.offset_dims, "result", min(op.result.rank, len(op.batch_sizes + op.offset_dims))
    )


def _at_most_one(name: str) -> Rule:
    def test(op: Gather) -> bool:
        return all((size or 0) <= 1 for d, size in enumerate(op.slice_sizes) if d in getattr(op, name))

    return holds(f"slice_sizes[{name}...] <= 1", test, "slice_sizes", name)


_BATCHING = "start_indices_batching_dims"
_RULES = {
    "c1": Rule(
        "rank(operand) = size(offset_dims) + size(collapsed_slice_dims) + size(operand_batching_dims)",
        _every_axis_has_a_role,
    ),
    "c2": Rule(
        "0 <= index_vector_dim <= rank(start_indices)",
        lambda op: indexing.is_index_vector_dim(op.index_vector_dim, "start_indices", op.start_indices),
    ),
    "c3": Rule(
        "size(start_index_map) = index_vector_dim < rank(start_indices) ? dim(start_indices, index_vector_dim) : 1",
        lambda op: indexing.maps_each_component(
            "start_index_map", op.start_index_map, op.start_indices, op.index_vector_dim
        ),
        "c2",
    ),
    "c4": unique("offset_dims") & ascending("offset_dims"),
    "c5": Rule("0 <= offset_dims < rank(result)", _offset_dims_are_axes, "c2"),
    "c6": unique("collapsed_slice_dims operand_batching_dims"),
    "c7": ascending("collapsed_slice_dims"),
    "c8": axes("collapsed_slice_dims", of="operand"),
    "c9": _at_most_one("collapsed_slice_dims"),
    "c10": ascending("operand_batching_dims"),
    "c11": axes("operand_batching_dims", of="operand"),
    "c12": _at_most_one("operand_batching_dims"),
    "c13": unique(_BATCHING),
    "c14": axes(_BATCHING, of="start_indices"),
    "c15": Rule(
        f"index_vector_dim not in {_BATCHING}",
        lambda op: indexing.excludes_index_vector_dim(_BATCHING, op.start_indices_batching_dims, op.index_vector_dim),
    ),
    "c16": Rule(
        f"size(operand_batching_dims) = size({_BATCHING})",
        lambda op: indexing.have_same_length(
            operand_batching_dims=op.operand_batching_dims, start_indices_batching_dims=op.start_indices_batching_dims
        ),
    ),
    "c17": Rule(
        f"dim(operand, operand_batching_dims...) = dim(start_indices, {_BATCHING}...)",
        lambda op: indexing.paired_sizes_agree(
            "operand",
            op.operand,
            op.operand_batching_dims,
            "start_indices",
            op.start_indices,
            op.start_indices_batching_dims,
        ),
    ),
    "c18": unique("start_index_map operand_batching_dims"),
    "c19": axes("start_index_map", of="operand"),
    "c20": one_per_axis("slice_sizes", of="operand"),
    "c21": within_shape("slice_sizes"),
    "c22": result_shape("combine(batch_dim_sizes, offset_dim_sizes)", "c1 c4 c5 c6 c8 c11 c20 c21"),
    "c23": same_element("operand result"),
}
require(Gather, **_RULES)


def _all_of(*numbers: int) -> Rule:
    rule = _RULES[f"c{numbers[0]}"]
    return rule & _all_of(*numbers[1:]) if numbers[1:] else rule


require(
    DynamicGather,
    **{key: _RULES[key] for key in ("c1", "c2", "c3", "c4", "c5")},
    c6=_all_of(6, 7, 10, 13),
    c7=_all_of(8, 11, 14, 15, 16, 17),
    c8=_all_of(9, 12),
    c9=_RULES["c18"],
    c10=_RULES["c19"],
    c11=_RULES["c20"],
    c12=_RULES["c21"],
    c13=_RULES["c22"].after("c1 c4 c5 c6 c7 c11 c12"),
    c14=_RULES["c23"],
)


class TorchIndexSelect(Op, name="torch_index_select"):
    """The slices of `operand` along `dim` that `index` lists, clamped. It is not in the standard."""

    traits = REARRANGES
    operand = Tensor("i1")
    index = Tensor("i2", INTEGER)
    dim = Integer("i3")
    batch_dims = Integer("i4")
    result = Tensor(None)

    @property
    def axis(self) -> int:
        return self.dim + self.operand.rank * (self.dim < 0)

    @property
    def batch_rank(self) -> int:
        return self.batch_dims + self.index.rank * (self.batch_dims < 0)

    def result_shapes(self) -> list[Shape]:
        shape = self.operand.shape
        return [shape[: self.axis] + self.index.shape[self.batch_rank :] + shape[self.axis + 1 :]]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        (operand, index), batch, axis = operands, self.batch_rank, self.axis
        if operand.size == 0:
            return [np.zeros(self.static_result_shape, operand.dtype)]
        positions = np.clip(index.astype(np.float64), 0, operand.shape[axis] - 1).astype(np.intp)
        shape = *index.shape[:batch], *[1] * (axis - batch), math.prod(index.shape[batch:])
        taken = np.take_along_axis(operand, positions.reshape(shape + (1,) * (operand.ndim - axis - 1)), axis)
        return [taken.reshape(self.static_result_shape)]


require(
    TorchIndexSelect,
    c1=same_element("operand result"),
    c2=holds(
        "0 <= batch_dims <= dim < rank(operand), and operand and index agree in their first batch_dims sizes",
        lambda op: (
            0 <= op.batch_rank <= op.axis < op.operand.rank
            and merged([op.operand.shape[: op.batch_rank], op.index.shape[: op.batch_rank]]) is not None
        ),
        *("batch_dims", "dim", "operand", "index"),
    ),
    c3=result_shape("shape(operand), with the rest of shape(index) in place of dim", "c2"),
)
