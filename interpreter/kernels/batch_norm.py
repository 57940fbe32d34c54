"""batch_norm_training, batch_norm_grad and batch_norm_inference.

The standard's decompositions run as they are written, but on formulas: a tensor of the operand's size is computed
only a tile at a time, when a sum or a result needs it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...dialect.types import Array, ScalarType
from ...spec.arithmetic import Elementwise
from ...spec.batch_norm import BatchNorm, Features
from ...spec.conversion import constant
from ...spec.schedules import Schedule
from ..context import Context
from . import tiling
from .chains import Arrays
from .combiners import Combiner, Runner
from .folding import Leaves, fold
from .quantized import dequantizer, quantizer
from .tiling import Box, boxes, broadcast_tile, contiguous, each


class _Formula(NamedTuple):
    """A function of formulas and arrays, whose three axes are those before, of and after the features."""

    function: Elementwise
    operands: Sequence[Any]

    def tile(self, box: Box) -> Array:
        """A tile that owns its memory is nobody else's, and may be written to."""
        distinct = {id(x): x for x in self.operands}
        tiles = {key: x.tile(box) if isinstance(x, _Formula) else broadcast_tile(x, box) for key, x in distinct.items()}
        operands = [tiles[id(x)] for x in self.operands]
        spare = [tiles[key] for key, x in distinct.items() if isinstance(x, _Formula) and tiles[key].flags.owndata]
        if spare and isinstance(self.function, np.ufunc):
            return np.asarray(self.function(*operands, out=spare[0]))
        return np.asarray(self.function(*operands))


def _lazy(function: Elementwise) -> Callable[..., Any]:
    return lambda *xs: _Formula(function, xs) if any(isinstance(x, _Formula) for x in xs) else function(*xs)


class _Formulas(Features):
    def __init__(self, type: ScalarType, shape: tuple[int, int, int], schedule: Schedule) -> None:
        super().__init__(type, shape, 1, schedule)
        add = self.add
        runner = Runner(lambda left, right: [add(left, right)], lambda: lambda left, right: [add(left, right)])
        self.adder = Combiner((type,), runner, operation="add")
        self.add, self.subtract, self.multiply, self.divide = map(
            _lazy, (add, self.subtract, self.multiply, self.divide)
        )

    def compute_sum(self, operand: Any) -> Array:
        before, features, after = self.shape

        def read(steps: Box, lanes: Box) -> Arrays:
            return [contiguous(operand.tile((steps[0], lanes[0], steps[1])).swapaxes(1, 2))]

        leaves = Leaves((before, after), (features,), read, after >= 16)
        return fold(self.adder, leaves, [constant(0, self.type)], self.schedule)[0]


def batch_norm(op: BatchNorm, operands: Sequence[Array], frame: Context) -> list[Array]:
    shape, axis = operands[0].shape, op.feature_index
    if not shape[axis]:
        return op.evaluate(operands, frame)
    sizes = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    inputs: list[Any] = []
    for field, x in zip(op.operand_fields, operands, strict=True):
        read = dequantizer(getattr(op, field.name).element)
        inputs.append(_Formula(read, [x.reshape(sizes)]) if field.name in ("operand", "grad_output") else read(x))
    outputs: Sequence[Any] = op.decomposition(_Formulas(op.operand.element.expressed, sizes, frame.schedule), *inputs)
    elements = op.result_elements
    result, formula = np.empty(sizes, elements[0].dtype), _Formula(quantizer(elements[0]), outputs[:1])

    def fill(box: Box) -> None:
        result[box] = formula.tile(box)

    each(fill, boxes(sizes, tiling.TILE) if result.size else [], result.size)
    return [result.reshape(shape), *[quantizer(e)(x) for e, x in zip(elements[1:], outputs[1:], strict=True)]]
