"""stablehlo.constant and stablehlo.iota."""

from collections.abc import Sequence

import numpy as np

from ...dialect.types import Array
from ...spec.companions.sources import Constant, Iota
from ..context import Context


def constant(op: Constant, operands: Sequence[Array], frame: Context) -> list[Array]:
    return [frame.plan.remembered(op.operation, lambda: op.evaluate(operands, frame)[0])]


def iota(op: Iota, operands: Sequence[Array], frame: Context) -> list[Array]:
    """An integer type that holds every count needs no conversion."""
    shape, element, axis = op.static_result_shape, op.result.element, op.iota_dimension
    if 0 in shape or element.kind == "quantized" or element.dtype.kind not in "iu" or shape[axis] > element.max:
        return op.evaluate(operands, frame)
    counts = np.arange(shape[axis], dtype=element.dtype)
    return [np.broadcast_to(counts.reshape(-1, *[1] * (len(shape) - 1 - axis)), shape)]
