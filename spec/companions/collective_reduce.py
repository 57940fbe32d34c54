"""collective_reduce. The numbers of its constraints follow those of all_reduce."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...dialect.program import Region
from ...dialect.types import Array, ElementType, TensorType
from ..attribute_fields import Flag, Rows
from ..collective import GlobalCollective, channel, unpadded
from ..constraints import Findings
from ..execution import Execution
from ..predicates import has_shape
from ..process_grid import Groups
from ..quantization import zero_of
from ..reduction import Reduction, execute_schedule, is_reducer, results_have_elements
from ..signature import Body, Tensors
from . import collectives
from .collectives import Members, Rooted
from .rules import Rule, holds, require


class CollectiveReduce(Rooted, GlobalCollective, Reduction, name="collective_reduce"):
    """`all_reduce`, but only the root of a group gets the result. The other members get zeros."""

    is_core = False
    replica_groups = Rows("i2")
    channel_handle, channel_id = channel("i3")
    use_global_device_ids = Flag("i4")
    computation = Body("i5")
    has_dynamic_root = Flag("i6")
    results = Tensors(None)

    @property
    def reducer(self) -> Region:
        return self.computation

    @property
    def reduced(self) -> Sequence[TensorType]:
        return self.data

    @cached_property
    def accumulators(self) -> tuple[ElementType, ...]:
        return super().accumulators * len(self.data)

    @cached_property
    def listed_groups(self) -> Groups:
        return unpadded(super().listed_groups)

    def evaluate(self, operands: Members, execution: Execution) -> list[list[Array]]:
        computation, members = execution.computation(self.computation), list(map(self.converted, operands))
        results = [[np.broadcast_to(zero_of(self.accumulators[0]), x.shape) for x in own] for own in members]
        for i, root in enumerate(self.roots(operands)):
            (total,) = execute_schedule([[own[i]] for own in members], None, computation, execution.schedule)
            results[root][i] = np.broadcast_to(total, members[root][i].shape)
        return results


def _computation_is_a_reducer(op: CollectiveReduce) -> Findings:
    for element in dict.fromkeys(operand.element for operand in op.data):
        yield from is_reducer("computation", op.computation, [element])


def _results_keep_their_shapes(op: CollectiveReduce) -> Findings:
    for i, (result, operand) in enumerate(zip(op.results, op.data, strict=True)):
        yield from has_shape(f"results[{i}]", result, operand.shape)


require(
    CollectiveReduce,
    c1=collectives.UNIQUE_IDS,
    c2=collectives.IDS_COVER_THE_GRID,
    c3=collectives.IDS_FROM_ZERO,
    c4=collectives.GLOBAL_IDS_HAVE_A_CHANNEL,
    c5=Rule(
        "computation reduces scalars of a type E to which the operands promote", _computation_is_a_reducer, "i1 c8"
    ),
    c6=holds("size(results) = size(operands)", lambda op: len(op.results) == len(op.data), "operands", "results")
    & Rule("shape(results...) = shape(operands...)", _results_keep_their_shapes, "c8"),
    c7=Rule("element_type(results...) = E", lambda op: results_have_elements(op.results, op.accumulators), "c5 c6"),
    c8=collectives.ROOTS_ARE_LISTED,
)
