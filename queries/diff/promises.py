"""Is a program defined on an input? It is not if it breaks a promise about its indices."""

from collections.abc import Sequence

import numpy as np

from ...analysis.positions import are_sorted, scatter_targets
from ...interpreter.evaluator import Frame
from ...interpreter.options import Observer
from ...spec.companions.gather import Gather
from ...spec.execution import Datum
from ...spec.op import Op
from ...spec.ops.scatter import Scatter
from ..wording import named


def makes_promises(op: Op) -> bool:
    return isinstance(op, Gather | Scatter) and (
        op.indices_are_sorted or (isinstance(op, Scatter) and op.unique_indices)
    )


def broken_promise(op: Op, operands: Sequence[Datum]) -> str | None:
    """Of all operands but the indices, it reads only the shape."""
    if not isinstance(op, Gather | Scatter) or not makes_promises(op):
        return None
    position, shape = len(op.result_types), operands[0].shape
    indices, type = operands[position], op.scatter_indices if isinstance(op, Scatter) else op.start_indices
    space = operands[-1].shape if isinstance(op, Scatter) else op.static_result_shape
    if op.indices_are_sorted and not are_sorted(op.index_map.positions(indices, type, space, len(shape))):
        return f"{named(op)} promises sorted indices, but they are not"
    if isinstance(op, Scatter) and op.unique_indices:
        targets = np.sort(scatter_targets(op, indices, space, shape))
        if np.any((targets[1:] == targets[:-1]) & (targets[1:] >= 0)):
            return f"{named(op)} promises unique indices, but they collide"
    return None


class Promises(Observer):
    def __init__(self) -> None:
        self.broken: str | None = None

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        self.broken = self.broken or broken_promise(op, operands)
