"""stablehlo.reduce."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from ...dialect.types import Array, QuantizedType
from ...spec.ops.reduce import Reduce
from ..context import Context
from ..formulas import Formula, transposed
from ..native import engine as native
from .chains import Arrays
from .combiners import Combiner, by_parts, converted, promotions_of, source_of
from .compiled import compiled_fold
from .conversions import Source, as_source
from .folding import fold, leaves_of, run_length
from .monoids import Folding, monoid_of
from .selections import is_picked_as_stored, winners
from .totals import sum_by_chunks, totals

_FEWEST_SELECTED = 16  # a shorter axis is quicker to fold


def reduce(op: Reduce, operands: Sequence[Any], frame: Context) -> list[Array]:
    inputs, init = operands[: len(op.inputs)], converted(op, operands[len(op.inputs) :])
    reduced = sorted(op.dimensions)
    order = reduced + [axis for axis in range(op.inputs[0].rank) if axis not in reduced]
    pairs = [(transposed(x, order), conversion) for x, conversion in zip(inputs, promotions_of(op), strict=True)]

    def run(part: Combiner) -> Arrays:
        own, start = part.own(pairs), part.own(init)
        has_no_source = any(isinstance(x, Formula) and as_source(x) is None for x, _ in own)
        if has_no_source and part.elements[0].kind != "quantized":  # whose closed forms look at the values
            terms = [conversion.deferred(x) for x, conversion in own]
            if results := compiled_fold(frame, part, terms, len(reduced), start):
                return results
        return reduce_axes(part, [source_of(*pair, frame) for pair in own], len(reduced), start, frame)

    return by_parts(op, frame, run)


def reduce_axes(combiner: Combiner, sources: Sequence[Source], rank: int, init: Arrays, frame: Context) -> Arrays:
    """Fold the first `rank` axes, in a closed form if one is exact."""
    (x, conversion), element, schedule = sources[0], combiner.elements[0], frame.schedule
    if not x.size:
        return fold(combiner, leaves_of(sources, rank), init, schedule)
    folding = Folding([x], conversion, math.prod(x.shape[:rank]), init[0], schedule)
    monoid = monoid_of(combiner, folding)

    def in_closed_form() -> Arrays | None:
        if monoid:
            total = monoid.result(partial(totals, x=x, rank=rank, dtype=element.dtype))
        elif combiner.operation == "add" and isinstance(element, QuantizedType) and element.bits >= 8:
            total = sum_by_chunks(element, folding, rank)
        else:
            is_picked = is_selection and is_picked_as_stored(combiner, sources, init)
            return winners(combiner, sources, rank, init, schedule) if is_picked else None
        return None if total is None else [total]

    def compiled() -> Arrays | None:
        if not native.may_compile(frame, x.size):
            return None
        return compiled_fold(frame, combiner, [s.term for s in sources], rank, init, is_monoid=monoid is not None)

    # Along memory, NumPy's argmax and the sums of chunks beat any code that takes each step.
    is_selection = combiner.selection is not None and folding.count >= _FEWEST_SELECTED
    is_along_memory = run_length(x, range(rank)) >= 4 * _FEWEST_SELECTED or x.size < _FEWEST_SELECTED * folding.count
    is_numpy_better = not monoid and is_along_memory and frame.options.engine != "native"
    first, second = (in_closed_form, compiled) if is_numpy_better else (compiled, in_closed_form)
    return first() or second() or fold(combiner, leaves_of(sources, rank), init, schedule)
