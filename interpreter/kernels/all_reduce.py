"""stablehlo.all_reduce."""

from collections.abc import Sequence

import numpy as np

from ...dialect.types import Array, ElementType
from ...spec.ops.all_reduce import AllReduce
from ...spec.reduction import Reduction
from ...spec.windows import sliced
from ..context import Context
from . import tiling
from .chains import Arrays
from .combiners import combiners_of
from .compiled import compiled_across
from .conversions import promotion
from .folding import Leaves, fold
from .monoids import Folding, Monoid, monoid_of
from .tiling import Box, boxes, each


def all_reduce(op: AllReduce, operands: Sequence[Sequence[Array]], frame: Context) -> list[list[Array]]:
    results = [
        reduce_across([member[i] for member in operands], type.element, op, frame) for i, type in enumerate(op.operands)
    ]
    return [results for _ in operands]


def reduce_across(values: Sequence[Array], element: ElementType, op: Reduction, frame: Context) -> Array:
    """Reduce one value from each member of a group."""
    (combiner,) = combiners_of(op.reducer, frame)
    conversion, shape, size = promotion(element, op.accumulators[0]), values[0].shape, values[0].size

    def run(monoid: Monoid) -> Array:
        result = np.empty(shape, conversion.destination.dtype)

        def total_of(box: Box) -> None:
            monoid.finish(monoid.combined(monoid.lift(sliced(x, box)) for x in values), sliced(result, box))

        each(total_of, boxes(shape, 2 * tiling.TILE), size * len(values))
        return result

    def find_monoid() -> Monoid | None:
        return monoid_of(combiner, Folding(values, conversion, len(values), None, frame.schedule))

    is_settled_by_types = size and element.bits <= 8 and combiner.operation == "add"
    key = combiner.elements, conversion, len(values), frame.schedule, Monoid
    monoid = frame.plan.remembered(key, find_monoid) if is_settled_by_types else find_monoid() if size else None
    if (result := compiled_across(frame, combiner, values, conversion, monoid)) is not None:
        return result
    if monoid and (result := monoid.result(run)) is not None:
        return result

    def read(members: Box, lanes: Box) -> Arrays:
        parts = [sliced(x, lanes) for x in values[members[0]]]
        return [conversion(np.stack(parts) if len(parts) > 1 else parts[0])]

    return fold(combiner, Leaves((len(values),), shape, read), None, frame.schedule)[0]
