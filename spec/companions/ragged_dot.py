"""chlo.ragged_dot, which JAX prints for mixtures of experts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...dialect.attributes import Record
from ...dialect.types import Array, Shape, Size
from ..attribute_fields import Integers, Numbers, Precisions
from ..conversion import widen
from ..execution import Execution
from ..op import Op
from ..predicates import merged, sizes_differ
from ..signature import INTEGER, PLAIN, Tensor
from ..traits import LEFT_OPEN
from . import dot  # noqa: F401 (it defines the twin)
from .rules import axes, holds, require, result_shape, unique
from .shorthands import Shorthand, twin_is_valid


class RaggedDot(Shorthand, name="chlo.ragged_dot"):
    """A dot_general for each group of positions along one axis of `lhs`.

    Along a free axis, each group has its own slice of `rhs`, and positions after the last group give 0. Along a
    contracting axis, each group has its own slice of the result. Along a batching axis, the groups change nothing.
    """

    traits = LEFT_OPEN
    lhs = Tensor("i1", PLAIN)
    rhs = Tensor("i2", PLAIN)
    group_sizes = Tensor("i3", INTEGER)
    ragged_dot_dimension_numbers = Numbers("i4", "chlo.ragged_dot")
    lhs_batching_dimensions = Integers("i4", default=(), within=ragged_dot_dimension_numbers)
    rhs_batching_dimensions = Integers("i4", default=(), within=ragged_dot_dimension_numbers)
    lhs_contracting_dimensions = Integers("i4", default=(), within=ragged_dot_dimension_numbers)
    rhs_contracting_dimensions = Integers("i4", default=(), within=ragged_dot_dimension_numbers)
    lhs_ragged_dimensions = Integers("i4", default=(), within=ragged_dot_dimension_numbers)
    rhs_group_dimensions = Integers("i4", default=(), within=ragged_dot_dimension_numbers)
    precision_config = Precisions("i5", default=())
    result = Tensor(None, PLAIN)

    @property
    def is_contracted(self) -> bool:
        return self.lhs_ragged_dimensions[0] in self.lhs_contracting_dimensions

    @property
    def is_free(self) -> bool:
        return not self.is_contracted and self.lhs_ragged_dimensions[0] not in self.lhs_batching_dimensions

    @cached_property
    def grouped_axes(self) -> list[int]:
        """The axes of `lhs` on which a position's group may depend. The ragged one is the last."""
        paired = self.lhs_batching_dimensions + self.lhs_contracting_dimensions
        free = [axis for axis in range(self.lhs.rank) if axis not in paired]
        order = [*paired] if self.is_contracted else [*self.lhs_batching_dimensions, *free]
        return order[: order.index(self.lhs_ragged_dimensions[0]) + 1]

    @property
    def group_count(self) -> Size:
        return self.group_sizes.shape[-1]

    @cached_property
    def twin(self) -> Op:
        numbers = Record("stablehlo.dot", {})
        for role in ("batching_dimensions", "contracting_dimensions"):
            numbers.fields[f"lhs_{role}"] = getattr(self, f"lhs_{role}")
            ours = getattr(self, f"rhs_{role}")
            numbers.fields[f"rhs_{role}"] = tuple(d - sum(g < d for g in self.rhs_group_dimensions) for d in ours)
        rhs = self.rhs.with_shape(tuple(n for d, n in enumerate(self.rhs.shape) if d not in self.rhs_group_dimensions))
        result = self.result.with_shape(self.result.shape[self.is_contracted :])
        attributes = {key: value for key, value in self.operation.attributes.items() if key == "precision_config"}
        attributes["dot_dimension_numbers"] = numbers
        return self.as_op("stablehlo.dot_general", [self.lhs, rhs], result, attributes)

    def result_shapes(self) -> list[Shape]:
        return [(self.group_count,) * self.is_contracted + self.twin.result_shapes()[0]]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        lhs, rhs, sizes = operands
        if not self.is_free and not self.is_contracted:
            return self.twin.evaluate([lhs, rhs], execution)
        result, grouped = np.zeros(self.static_result_shape, self.result.element.dtype), self.grouped_axes
        sizes = np.moveaxis(widen(sizes, self.group_sizes.element.storage).astype(np.int64), -1, 0)[..., None]
        positions = np.arange(lhs.shape[grouped[-1]])
        for group, (size, end) in enumerate(zip(sizes, np.cumsum(sizes, 0), strict=True)):
            mask = np.broadcast_to((end - size <= positions) & (positions < end), [lhs.shape[d] for d in grouped])
            if self.is_contracted:
                mask = np.moveaxis(_with_rank(mask, lhs.ndim), range(len(grouped)), grouped)
                (result[group],) = self.twin.evaluate([np.where(mask, lhs, np.zeros((), lhs.dtype)), rhs], execution)
            elif mask.any():
                (product,) = self.twin.evaluate([lhs, rhs.take(group, self.rhs_group_dimensions[0])], execution)
                np.copyto(result, product, where=_with_rank(mask, result.ndim))
        return [result]


def _with_rank(mask: Array, rank: int) -> Array:
    return mask.reshape(mask.shape + (1,) * (rank - mask.ndim))


def _group_sizes_fit(op: RaggedDot) -> bool:
    leading = tuple(op.lhs.shape[axis] for axis in op.grouped_axes[:-1])
    if op.group_sizes.rank == 0 or (op.group_sizes.rank > 1 and merged([op.group_sizes.shape[:-1], leading]) is None):
        return False
    return not any(sizes_differ(op.rhs.shape[axis], op.group_count) for axis in op.rhs_group_dimensions)


require(
    RaggedDot,
    c1=holds("size(lhs_ragged_dimensions) = 1", lambda op: len(op.lhs_ragged_dimensions) == 1, "lhs_ragged_dimensions")
    & axes("lhs_ragged_dimensions", of="lhs"),
    c2=holds(
        "size(rhs_group_dimensions) is 1 if the ragged axis is free, and 0 otherwise",
        lambda op: len(op.rhs_group_dimensions) == op.is_free,
        "rhs_group_dimensions",
    ).after("c1")
    & axes("rhs_group_dimensions", of="rhs")
    & unique("rhs_group_dimensions rhs_batching_dimensions rhs_contracting_dimensions"),
    c3=twin_is_valid("dot_general", "c2"),
    c4=holds(
        "group_sizes has the number of groups as its last size, alone or after the sizes before the ragged axis",
        _group_sizes_fit,
        *("group_sizes", "lhs", "rhs"),
    ).after("c3"),
    c5=result_shape("that of the dot, after the number of groups if the ragged axis is contracted", "c4"),
)
