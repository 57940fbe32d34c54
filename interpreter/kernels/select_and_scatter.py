"""stablehlo.select_and_scatter."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...dialect.types import Array
from ...spec.execution import Execution
from ...spec.ops.select_and_scatter import SelectAndScatter
from ...spec.windows import WindowAxis
from .folding import fold_lanes
from .registry import kernel


@kernel(SelectAndScatter)
def select_and_scatter(op: SelectAndScatter, operands: Sequence[Array], frame: Execution) -> list[Array]:
    operand, source, init_value = operands
    select, scatter = frame.computation(op.select), frame.computation(op.scatter)
    flat, places = operand.reshape(-1), np.arange(operand.size).reshape(operand.shape)
    selected = np.full(source.shape, -1)
    for block in itertools.product(*map(_runs, op.window, operand.shape, source.shape)):
        taps = list(itertools.product(*[starts for _, starts in block]))
        selected[np.ix_(*[windows for windows, _ in block])] = frame.schedule.fold(
            len(taps),
            lambda i, taps=taps: places[np.ix_(*taps[i])],  # type: ignore[misc]
            None,
            lambda left, right: np.where(select(flat[left], flat[right])[0], left, right),
        )
    order = np.argsort(selected.reshape(-1), kind="stable")[np.count_nonzero(selected < 0) :]
    values = np.asarray(op.converted([source])[0]).reshape(-1)[order]
    counts = np.bincount(selected.reshape(-1)[order], minlength=operand.size)
    starts, result = np.cumsum(counts) - counts, np.empty(operand.size, values.dtype)
    for count in np.unique(counts).tolist():
        first = starts[counts == count]
        (result[counts == count],) = fold_lanes(
            count,
            lambda i, first=first: [values[first + i]],  # type: ignore[misc]
            op.converted([init_value]),
            scatter,
            frame.schedule,
            first.shape,
        )
    return [result.reshape(operand.shape)]


def _runs(axis: WindowAxis, size: int, count: int) -> list[tuple[Array, list[Array]]]:
    clipped = defaultdict(list)
    for window in range(count):
        start = window * axis.stride - axis.low
        if (length := min(start + axis.size, size) - max(start, 0)) > 0:
            clipped[length].append((window, max(start, 0)))
    arrays = {length: np.array(pairs).T for length, pairs in clipped.items()}
    return [(windows, [starts + i for i in range(length)]) for length, (windows, starts) in arrays.items()]
