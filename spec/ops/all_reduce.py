"""stablehlo.all_reduce."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...dialect.diagnostics import counted
from ...dialect.program import Region
from ...dialect.types import Array, ElementType, Shape, TensorType
from ..attribute_fields import Flag, Rows
from ..collective import (
    GlobalCollective,
    channel,
    global_ids_have_a_channel,
    groups_cover_the_grid,
    ids_are_below,
    ids_are_unique,
    unpadded,
)
from ..constraints import Findings, Unevaluable
from ..execution import Execution
from ..predicates import has_shape
from ..process_grid import Groups
from ..quantization import to_destination_type
from ..reduction import Reduction, execute_schedule, index_space, is_reducer, results_have_elements
from ..signature import Body, Tensors


class AllReduce(GlobalCollective, Reduction, name="all_reduce"):
    """Reduces `operands` across each group of processes, element by element, and gives every member the results.

    The values are converted to the type of `computation`, which may be wider, and the results have that type. They
    keep the order in which the group lists its members, and a backend picks the tree. There is no init value.

    Without a channel, `replica_groups` lists replicas, and each partition has its own copy of each group. With a
    channel above 0, a group holds those replicas of every partition, one partition after another. If
    `use_global_device_ids` is set too, it lists flattened ids: `replica * num_partitions + partition`.
    """

    operands = Tensors("i1")
    replica_groups = Rows("i2")
    channel_handle, channel_id = channel("i3")
    use_global_device_ids = Flag("i4")
    computation = Body("i5")
    results = Tensors(None)

    @property
    def reducer(self) -> Region:
        return self.computation

    @property
    def reduced(self) -> Sequence[TensorType]:
        return self.operands

    @cached_property
    def accumulators(self) -> tuple[ElementType, ...]:
        """All operands share the one region."""
        return super().accumulators * len(self.operands)

    @cached_property
    def listed_groups(self) -> Groups:
        return unpadded(super().listed_groups)

    def result_shapes(self) -> list[Shape]:
        return [operand.shape for operand in self.operands]

    def evaluate(self, operands: Sequence[Sequence[Array]], execution: Execution) -> list[list[Array]]:
        results = [
            reduce_across([member[i] for member in operands], type.element, self, execution)
            for i, type in enumerate(self.operands)
        ]
        return [results for _ in operands]


def reduce_across(values: Sequence[Array], element: ElementType, op: Reduction, execution: Execution) -> Array:
    """Reduce one value from each member of a group."""
    computation, accumulator = execution.computation(op.reducer), op.accumulators[0]
    result = np.empty(values[0].shape, accumulator.dtype)
    for result_index in index_space(result.shape):
        leaves = [[to_destination_type(value[result_index], element, accumulator)] for value in values]
        (result[result_index],) = execute_schedule(leaves, None, computation, execution.schedule)
    return result


@AllReduce.constraint("c1", "is_unique(replica_groups)")
def no_process_is_listed_twice(op: AllReduce) -> Findings:
    """A process is in one group, once."""
    yield from ids_are_unique(op)


@AllReduce.constraint("c2", "size(replica_groups) = num_processes if flattened_ids is used, otherwise num_replicas")
def every_process_is_listed(op: AllReduce) -> Findings:
    """The groups cover the grid, so that every process gets a result. Empty groups get only a warning."""
    yield from groups_cover_the_grid(op)


@AllReduce.constraint("c3", "0 <= replica_groups < size(replica_groups)")
def ids_count_from_zero(op: AllReduce) -> Findings:
    """The ids run from 0 without a gap. A trailing -1 only pads a shorter group."""
    yield from ids_are_below("replica_groups", op.ids, len(op.ids))


@AllReduce.constraint("c4", "If use_global_device_ids = true, then channel_id > 0")
def global_ids_need_a_channel(op: AllReduce) -> Findings:
    """Global ids let a group span partitions, and partitions talk only through a channel."""
    yield from global_ids_have_a_channel(op)


@AllReduce.constraint(
    "c5",
    "computation has type (tensor<E>, tensor<E>) -> tensor<E> where is_promotable(element_type(operands...), E)",
    needs="i1",
)
def computation_is_a_reducer(op: AllReduce) -> Findings:
    """The one region combines two scalars, in a type to which every operand promotes."""
    if not op.operands:
        yield "there is no operand for the computation to reduce"
    elements = dict.fromkeys(operand.element for operand in op.operands)
    for element in elements:
        if findings := list(is_reducer("computation", op.computation, [element])):
            yield from findings
            return


@AllReduce.constraint("c6", "shape(results...) = shape(operands...)")
def results_have_the_operands_shapes(op: AllReduce) -> Findings:
    """The reduction runs across processes, not along an axis, so each operand gives a result of its shape."""
    if len(op.results) != len(op.operands):
        yield f"there are {counted(len(op.operands), 'operand')}, but {counted(len(op.results), 'result')}"
        return
    for i, (result, operand) in enumerate(zip(op.results, op.operands, strict=True)):
        yield from has_shape(f"results[{i}]", result, operand.shape)


@AllReduce.constraint("c7", "element_type(results...) = E", needs="c5")
def results_have_the_accumulators_type(op: AllReduce) -> Findings:
    """A result has the type in which it was accumulated, not that of its operand."""
    if len(op.results) != len(op.operands):
        raise Unevaluable
    yield from results_have_elements(op.results, op.accumulators)
