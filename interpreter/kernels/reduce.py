"""stablehlo.reduce."""

import math
from collections.abc import Sequence

from ...dialect.types import Array
from ...spec.execution import Execution
from ...spec.ops.reduce import Reduce
from .folding import fold_lanes
from .registry import kernel


@kernel(Reduce)
def reduce(op: Reduce, operands: Sequence[Array], frame: Execution) -> list[Array]:
    inputs, init = op.converted(operands[: len(op.inputs)]), op.converted(operands[len(op.inputs) :])
    reduced = sorted(op.dimensions)
    kept = [axis for axis in range(inputs[0].ndim) if axis not in reduced]
    count, shape = math.prod(inputs[0].shape[axis] for axis in reduced), op.static_result_shape
    rows = [input.transpose(reduced + kept).reshape(count, *shape) for input in inputs]
    return fold_lanes(
        count, lambda i: [row[i] for row in rows], init, frame.computation(op.body), frame.schedule, shape
    )
