"""stablehlo.scatter."""

from collections.abc import Sequence

import numpy as np

from ...dialect.types import Array
from ...spec.execution import Execution
from ...spec.ops.scatter import Scatter
from .registry import kernel


@kernel(Scatter)
def scatter(op: Scatter, operands: Sequence[Array], frame: Execution) -> list[Array]:
    count = len(op.inputs)
    inputs, indices, updates = operands[:count], operands[count], op.converted(operands[count + 1 :])
    shape, body = inputs[0].shape, frame.computation(op.update_computation)
    results = [np.array(input).reshape(-1) for input in op.converted(inputs)]
    targets, inside = np.zeros(updates[0].shape, np.int64), np.ones(updates[0].shape, bool)
    positions = op.index_map.positions(indices, op.scatter_indices, updates[0].shape, len(shape))
    for size, (start, offset) in zip(shape, positions, strict=True):
        inside &= (start + offset >= 0) & (start + offset < size)
        targets = targets * size + start + offset
    order = frame.schedule.permutation(targets.size)
    order = order[inside.reshape(-1)[order]]
    order = order[np.argsort(targets.reshape(-1)[order], kind="stable")]
    places, starts, counts = np.unique(targets.reshape(-1)[order], return_index=True, return_counts=True)
    values = [update.reshape(-1)[order] for update in updates]
    for turn in range(counts.max(initial=0)):
        places, starts, counts = (array[counts > turn] for array in (places, starts, counts))
        combined = body(*[result[places] for result in results], *[value[starts + turn] for value in values])
        for result, value in zip(results, combined, strict=True):
            result[places] = value
    return [result.reshape(shape) for result in results]
