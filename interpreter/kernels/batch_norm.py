"""batch_norm_training, batch_norm_grad and batch_norm_inference.

The standard's decompositions run as they are written, but on formulas: a tensor of the operand's size is computed
only when a sum or a result needs it. Its three axes are those before, of and after the features.
"""

import math
from collections.abc import Sequence
from typing import Any

from ...dialect.types import Array, ScalarType
from ...spec.arithmetic import arithmetic
from ...spec.batch_norm import BatchNorm, Features
from ...spec.conversion import constant
from ..context import Context
from ..formulas import Formula, Graph, transposed
from .chains import Arrays
from .combiners import Combiner, Runner
from .compiled import compiled_fold, plain_op
from .folding import Leaves, fold
from .functions import converter
from .pointwise import computed
from .primitives import DEFERRING
from .tiling import Box, broadcast_tile, contiguous


class _Formulas(Features):
    def __init__(self, type: ScalarType, shape: tuple[int, int, int], frame: Context) -> None:
        super().__init__(type, shape, 1, frame.schedule)
        self.frame, add = frame, arithmetic("add", type)
        runner = Runner(lambda left, right: [add(left, right)], lambda: lambda left, right: [add(left, right)])
        self.adder = Combiner((type,), runner, operation="add", recipe=plain_op("add", type))

    def apply(self, name: str, *operands: Any) -> Any:
        """What has an element for each feature is computed at once."""
        return (DEFERRING.apply if Formula in map(type, operands) else super().apply)(name, *operands)

    def compute_sum(self, operand: Any) -> Array:
        (before, features, after), zero = self.shape, constant(0, self.type)
        if results := compiled_fold(self.frame, self.adder, [transposed(operand, (0, 2, 1))], 2, [zero]):
            return results[0]
        graph = Graph([operand])

        def read(steps: Box, lanes: Box) -> Arrays:
            tiles = [broadcast_tile(x, (steps[0], lanes[0], steps[1])) for x in graph.arrays]
            return [contiguous(graph.compute(*tiles).swapaxes(1, 2))]

        return fold(self.adder, Leaves((before, after), (features,), read, after >= 16), [zero], self.schedule)[0]


def batch_norm(op: BatchNorm, operands: Sequence[Array], frame: Context) -> list[Array]:
    shape, axis, real = operands[0].shape, op.feature_index, op.operand.element.expressed
    sizes = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    if 0 in sizes:
        return op.evaluate(operands, frame)
    inputs: list[Any] = [
        converter(type, real)(x.reshape(sizes))
        if field.name in ("operand", "grad_output")
        else converter(type, real).function(x)
        for field, x, type in zip(op.operand_fields, operands, op.operand_elements, strict=True)
    ]
    whole, *others = op.decomposition(_Formulas(real, sizes, frame), *inputs)
    first, *rest = (converter(real, element) for element in op.result_elements)
    return [computed(first(whole), frame).reshape(shape), *[to.function(x) for to, x in zip(rest, others, strict=True)]]
