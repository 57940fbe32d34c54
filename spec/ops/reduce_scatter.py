"""stablehlo.reduce_scatter."""

from collections.abc import Sequence

import numpy as np

from ...dialect.program import Region
from ...dialect.types import Array, Shape, TensorType
from ..attribute_fields import Flag, Integer, Matrix
from ..collective import (
    GlobalCollective,
    channel,
    global_ids_have_a_channel,
    groups_cover_the_grid,
    ids_are_below,
    ids_are_unique,
)
from ..constraints import Findings
from ..execution import Execution
from ..predicates import dim, has_element, has_shape, is_axis
from ..reduction import Reduction, is_reducer
from ..signature import Body, Tensor
from .all_reduce import reduce_across


class ReduceScatter(GlobalCollective, Reduction, name="reduce_scatter"):
    """Reduces `operand` across each group of processes as all_reduce does, and gives each member one part.

    The reduced value is split into equal parts along `scatter_dimension`, and the member that the group lists
    first gets the first part. `computation` may work in a wider type, and the result has that type.

    The groups are formed as for all_reduce, and `dim(process_groups, 1)` is the number of processes in one.
    """

    operand = Tensor("i1")
    scatter_dimension = Integer("i2")
    replica_groups = Matrix("i3")
    channel_handle, channel_id = channel("i4")
    use_global_device_ids = Flag("i5")
    computation = Body("i6")
    result = Tensor(None)

    @property
    def reducer(self) -> Region:
        return self.computation

    @property
    def reduced(self) -> Sequence[TensorType]:
        return [self.operand]

    def result_shapes(self) -> list[Shape]:
        shape, size, parts = list(self.operand.shape), dim(self.operand, self.scatter_dimension), self.group_size
        shape[self.scatter_dimension] = 0 if size == 0 else None if size is None or parts is None else size // parts
        return [tuple(shape)]

    def evaluate(self, operands: Sequence[Sequence[Array]], execution: Execution) -> list[list[Array]]:
        reduced_value = reduce_across([operand for (operand,) in operands], self.operand.element, self, execution)
        return [[part] for part in np.split(reduced_value, len(operands), self.scatter_dimension)]


@ReduceScatter.constraint("c1", "dim(operand, scatter_dimension) % dim(process_groups, 1) = 0")
def parts_are_equal(op: ReduceScatter) -> Findings:
    """Each member of a group gets a part of the same size."""
    size, parts = dim(op.operand, op.scatter_dimension), op.group_size or op.listed_group_size
    if size is not None and parts is not None and size % parts:
        yield f"axis {op.scatter_dimension} has size {size}, which a group of {parts} processes cannot share equally"


@ReduceScatter.constraint("c2", "0 <= scatter_dimension < rank(operand)")
def scatter_dimension_is_an_axis(op: ReduceScatter) -> Findings:
    """The reduced value is split along one of its axes."""
    yield from is_axis("scatter_dimension", op.scatter_dimension, "operand", op.operand.rank)


@ReduceScatter.constraint("c3", "is_unique(replica_groups)")
def no_process_is_listed_twice(op: ReduceScatter) -> Findings:
    """A process is in one group, once."""
    yield from ids_are_unique(op)


@ReduceScatter.constraint("c4", "size(replica_groups) = num_processes if flattened_ids is used, otherwise num_replicas")
def every_process_is_listed(op: ReduceScatter) -> Findings:
    """The groups cover the grid, so that every process gets a result. Empty groups get only a warning."""
    yield from groups_cover_the_grid(op)


@ReduceScatter.constraint("c5", "0 <= replica_groups < size(replica_groups)")
def ids_count_from_zero(op: ReduceScatter) -> Findings:
    """The ids run from 0 without a gap. All groups have one size, so -1 pads nothing here."""
    yield from ids_are_below("replica_groups", op.ids, len(op.ids))


@ReduceScatter.constraint("c6", "If use_global_device_ids = true, then channel_id > 0")
def global_ids_need_a_channel(op: ReduceScatter) -> Findings:
    """Global ids let a group span partitions, and partitions talk only through a channel."""
    yield from global_ids_have_a_channel(op)


@ReduceScatter.constraint(
    "c7",
    "computation has type (tensor<E>, tensor<E>) -> tensor<E> where is_promotable(element_type(operand), E)",
    needs="i1",
)
def computation_is_a_reducer(op: ReduceScatter) -> Findings:
    """The region combines two scalars into one, in the operand's type or a wider one of its kind."""
    yield from is_reducer("computation", op.computation, [op.operand.element])


@ReduceScatter.constraint(
    "c8",
    "shape(result) = shape(operand), except that "
    "dim(result, scatter_dimension) = dim(operand, scatter_dimension) / dim(process_groups, 1)",
    needs="c1",
)
def result_is_one_part(op: ReduceScatter) -> Findings:
    """The result is one member's share of the reduced value."""
    yield from has_shape("result", op.result, op.result_shapes()[0])
    size, part = dim(op.operand, op.scatter_dimension), dim(op.result, op.scatter_dimension)
    # While the grid is unknown, a group still has a whole multiple of the members that are listed.
    members = op.listed_group_size or 1
    if op.group_size is None and size and part is not None and (part == 0 or size % (part * members)):
        yield f"no grid makes these groups split axis {op.scatter_dimension}, of size {size}, into parts of {part}"


@ReduceScatter.constraint("c9", "element_type(result) = E", needs="c7")
def result_has_the_accumulators_type(op: ReduceScatter) -> Findings:
    """The result has the type in which it was accumulated, not that of the operand."""
    yield from has_element("result", op.result, op.accumulators[0], "the accumulator")
