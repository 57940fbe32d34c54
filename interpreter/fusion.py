"""Lets a reduction apply the pointwise ops that feed it, so that their results never exist in full.

JAX has no promotion, and prints `convert` and then `reduce` in its place.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..dialect.attributes import Dense
from ..dialect.program import Operation, Region, Value, values_used_by
from ..dialect.types import Array, ElementType, QuantizedType, is_static
from ..spec.arithmetic import Elementwise
from ..spec.companions.layout import BroadcastInDim
from ..spec.companions.sources import Constant
from ..spec.op import Op
from ..spec.ops.reduce import Reduce
from ..spec.ops.reduce_window import ReduceWindow
from ..spec.pointwise import Pointwise
from .kernels.conversions import Conversion
from .kernels.functions import array_function, converter, is_costly

_FEWEST_FUSED = 1 << 12  # elements


class Feed(NamedTuple):
    """The pointwise ops between a value and one input of a reduction, and all that they do to an element."""

    value: Value
    operations: list[Operation]
    conversion: Conversion


def feeds(region: Region, ops: Sequence[Op]) -> dict[Operation, dict[int, Feed]]:
    """For each reduction of the region, the inputs that it can compute as it reads them, by their positions."""
    reductions = [op for op in ops if isinstance(op, Reduce | ReduceWindow) and _reads_each_element_as_it_is(op)]
    if not reductions:
        return {}
    producers = {result: op for op in ops for result in op.operation.results}
    readers = Counter(value for operation in region.operations for value in set(values_used_by(operation)))
    found: dict[Operation, dict[int, Feed]] = {}
    for op in reductions:
        used = values_used_by(op.operation)
        for position, value in enumerate(op.operation.operands[: len(op.inputs)]):
            if used.count(value) == 1 and (feed := _feed(value, op.accumulators[position], producers, readers)):
                found.setdefault(op.operation, {})[position] = feed
    return found


def _reads_each_element_as_it_is(op: Reduce | ReduceWindow) -> bool:
    """Padding would have to be a value from before the pointwise ops."""
    if not all(map(is_static, op.operand_types + op.result_types)) or (op.inputs[0].size or 0) < _FEWEST_FUSED:
        return False
    return isinstance(op, Reduce) or all(a.low <= 0 and a.high <= 0 and a.base_dilation == 1 for a in op.window)


def _feed(value: Value, accumulator: ElementType, producers: dict[Value, Op], readers: Counter[Value]) -> Feed | None:
    chain: list[Pointwise] = []
    functions: list[Elementwise] = []
    while isinstance(op := producers.get(value), Pointwise) and readers[value] == 1 and _is_uniform(op):
        splats = [_splat(operand, producers) for operand in op.operation.operands]
        varying = {operand for operand, splat in zip(op.operation.operands, splats, strict=True) if splat is None}
        if len(varying) != 1 or (source := varying.pop()).type.shape != op.result.shape:  # type: ignore[union-attr]
            break
        chain.append(op)
        functions.insert(0, _with_splats(array_function(op), splats))
        value, element = source, op.elements[op.operation.operands.index(source)]
    if not chain:
        return None
    functions.append(converter(chain[0].result.element, accumulator))

    def composed(x: Array) -> Array:
        for function in functions:
            x = function(x)
        return x

    costs = len(chain) > 2 or any(map(is_costly, chain)) or isinstance(accumulator, QuantizedType)
    return Feed(
        value, [op.operation for op in chain], Conversion(element.storage, accumulator.storage, composed, costs)
    )


def _is_uniform(op: Pointwise) -> bool:
    """Whether the op does the same to every element, and has nothing left to check when it runs."""
    return not op.quantized_axes and all(map(is_static, op.operand_types + op.result_types))


def _splat(value: Value, producers: dict[Value, Op]) -> Array | None:
    """The one element of a constant that only repeats it."""
    op = producers.get(value)
    while isinstance(op, BroadcastInDim):
        op = producers.get(op.operation.operands[0])
    if isinstance(op, Constant) and isinstance(op.value, Dense) and op.value.data.size == 1:
        return np.reshape(op.stored_data, ())
    return None


def _with_splats(function: Elementwise, splats: Sequence[Array | None]) -> Callable[[Array], Array]:
    return lambda x: function(*[x if splat is None else splat for splat in splats])
