"""stablehlo.all_reduce."""

from collections.abc import Sequence

from ...dialect.types import Array, ElementType
from ...spec.execution import Execution
from ...spec.ops.all_reduce import AllReduce
from ...spec.quantization import to_destination_type
from ...spec.reduction import Reduction
from .folding import fold_lanes
from .registry import kernel


@kernel(AllReduce)
def all_reduce(op: AllReduce, operands: Sequence[Sequence[Array]], frame: Execution) -> list[list[Array]]:
    results = [
        reduce_across([member[i] for member in operands], type.element, op, frame) for i, type in enumerate(op.operands)
    ]
    return [results for _ in operands]


def reduce_across(values: Sequence[Array], element: ElementType, op: Reduction, frame: Execution) -> Array:
    def leaf(i: int) -> list[Array]:
        return [to_destination_type(values[i], element, op.accumulators[0])]

    return fold_lanes(len(values), leaf, None, frame.computation(op.reducer), frame.schedule, values[0].shape)[0]
