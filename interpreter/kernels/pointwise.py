"""Every pointwise op, uniform_quantize and uniform_dequantize among them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dialect.types import Array
from ...spec.arithmetic import Elementwise
from ...spec.pointwise import Pointwise
from ..context import Context
from . import tiling
from .conversions import Conversion
from .functions import array_function, is_costly
from .tiling import Box, boxes, broadcast_tile, collapsed, each


def pointwise(op: Pointwise, operands: Sequence[Array], frame: Context) -> list[Array]:
    whole = operands[len(operands) > 2]  # the first operand of `select` and `clamp` may be a scalar
    if whole.size <= tiling.TILE >> 9:
        return [op.function(*operands)]
    function = frame.plan.remembered(op.operation, lambda: array_function(op))
    if len(op.quantized_axes) > 1:
        return [function(*operands)]
    axis = next(iter(op.quantized_axes), None)
    operands = [collapsed(operand, keep=axis) for operand in operands]
    shape = np.broadcast_shapes(*[operand.shape for operand in operands])
    varying = [i for i, operand in enumerate(operands) if operand.size > 1]
    if axis is None and len(varying) == 1 and math.prod(shape) >= 8 << op.elements[varying[0]].bits:
        function, operands = _of_one_operand(op, function, operands, varying[0]), [operands[varying[0]]]
    result = _by_tiles(function, operands, shape, op.result.element.dtype, axis)
    return [result if shape == whole.shape else np.broadcast_to(result, whole.shape)]


def _of_one_operand(op: Pointwise, function: Elementwise, operands: Sequence[Array], position: int) -> Conversion:
    before, after = ([x.reshape(()) for x in some] for some in (operands[:position], operands[position + 1 :]))
    types = op.elements[position].storage, op.result.element.storage
    return Conversion(*types, lambda x: function(*before, x, *after), is_costly(op))


def _by_tiles(
    function: Elementwise,
    operands: Sequence[Array],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    whole_axis: int | None,
) -> Array:
    """Temporaries then stay in cache. The axis of a per-axis type is not cut, as its scales are not."""
    size, is_ufunc = math.prod(shape), isinstance(function, np.ufunc)
    if size <= tiling.TILE:
        return np.asarray(function(*operands))
    result = np.empty(shape, dtype)

    def fill(box: Box) -> None:
        box = tuple(slice(None) if axis == whole_axis else part for axis, part in enumerate(box))
        tiles = [broadcast_tile(x, box) for x in operands]
        if is_ufunc:
            function(*tiles, out=result[box])
        else:
            result[box] = function(*tiles)

    cut = [1 if axis == whole_axis else n for axis, n in enumerate(shape)]
    each(fill, boxes(cut, (4 if is_ufunc else 1) * tiling.TILE * math.prod(cut) // size), size)
    return result
