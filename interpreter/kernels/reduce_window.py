"""stablehlo.reduce_window."""

import math
from collections.abc import Sequence

import numpy as np

from ...dialect.types import Array
from ...spec.execution import Execution
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.reduction import empty_results
from ...spec.windows import WindowAxis, sliced
from .folding import fold_lanes
from .registry import kernel


@kernel(ReduceWindow)
def reduce_window(op: ReduceWindow, operands: Sequence[Array], frame: Execution) -> list[Array]:
    inputs, init = op.converted(operands[: len(op.inputs)]), op.converted(operands[len(op.inputs) :])
    shape, sizes = op.static_result_shape, op.window_dimensions
    if 0 in shape:
        return empty_results(shape, op.accumulators)

    def tap(position: int) -> list[Array]:
        offsets = map(int, np.unravel_index(position, sizes))
        reach = list(map(WindowAxis.reach, op.window, offsets, inputs[0].shape, shape))
        taps = [np.full(shape, value) for value in init]
        for tap, input in zip(taps, inputs, strict=True):
            tap[tuple(windows for windows, _ in reach)] = sliced(input, [elements for _, elements in reach])
        return taps

    return fold_lanes(math.prod(sizes), tap, init, frame.computation(op.body), frame.schedule, shape)
