"""stablehlo.reduce."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from ...dialect.types import Array, QuantizedType
from ...spec.ops.reduce import Reduce
from ...spec.schedules import Schedule
from ..context import Context
from .chains import Arrays
from .combiners import Combiner, by_parts, converted, sources_of
from .conversions import Source
from .folding import fold, leaves_of
from .monoids import Folding, monoid_of
from .selections import is_picked_as_stored, select
from .totals import sum_by_chunks, totals

_FEWEST_SELECTED = 16  # a shorter axis is quicker to fold


def reduce(op: Reduce, operands: Sequence[Any], frame: Context) -> list[Array]:
    sources, init = sources_of(op, operands[: len(op.inputs)]), converted(op, operands[len(op.inputs) :])
    reduced = sorted(op.dimensions)
    order = reduced + [axis for axis in range(op.inputs[0].rank) if axis not in reduced]
    sources = [Source(array.transpose(order), conversion) for array, conversion in sources]
    return by_parts(
        op, frame, lambda part: reduce_axes(part, part.own(sources), len(reduced), part.own(init), frame.schedule)
    )


def reduce_axes(combiner: Combiner, sources: Sequence[Source], rank: int, init: Arrays, schedule: Schedule) -> Arrays:
    """Fold the first `rank` axes, in a closed form if one is exact."""
    (x, conversion), element = sources[0], combiner.elements[0]
    if x.size:
        folding = Folding([x], conversion, math.prod(x.shape[:rank]), init[0], schedule)
        if monoid := monoid_of(combiner, folding):
            if (result := monoid.result(partial(totals, x=x, rank=rank, dtype=element.dtype))) is not None:
                return [result]
        elif combiner.operation == "add" and isinstance(element, QuantizedType) and element.bits >= 8:
            if (total := sum_by_chunks(element, folding, rank)) is not None:
                return [total]
        elif combiner.selection and folding.count >= _FEWEST_SELECTED and is_picked_as_stored(combiner, sources, init):
            return select(combiner, sources, rank, init, schedule)
    return fold(combiner, leaves_of(sources, rank), init, schedule)
