"""A dot or a convolution as one batch of matrix products, whose matrices are views with several axes for each side."""

import math
from typing import NamedTuple

import numpy as np

from ...dialect.types import Array
from ...spec.companions.contraction import Contraction
from ...spec.companions.convolution import Convolution
from ...spec.windows import WindowAxis, pad, sliced
from ..memory import MOST_AXES, Memory
from .tiling import TILE, contiguous, extent, padding_for, sliding


class Factors(NamedTuple):
    left: Array  # the groups, the axes of the rows, and those of the terms in their order
    right: Array  # the groups, the axes of the terms, and the columns

    @property
    def rows(self) -> tuple[int, ...]:
        return self.left.shape[1 : self.left.ndim - len(self.terms)]

    @property
    def terms(self) -> tuple[int, ...]:
        return self.right.shape[1:-1]

    def of_sums(self, sums: Array) -> Array:
        """A view of the op's sums, with the axes of the rows."""
        return sums.reshape(len(sums), *self.rows, -1)


def empty_sums(op: Contraction, dtype: np.dtype[np.generic]) -> Array:
    """In the shape `op.sums_shape`, and laid out so that `op.arranged` copies nothing."""
    groups, rows, columns = op.sums_shape
    if isinstance(op, Convolution):
        return np.empty((rows, groups, columns), dtype).swapaxes(0, 1)
    return np.empty((groups, rows, columns), dtype)


def factors_of(op: Contraction, lhs: Array, rhs: Array, memory: Memory) -> Factors | None:
    """None where a convolution's padded input would be far larger than `lhs`."""
    if not lhs.size or not rhs.size:
        return None
    if not isinstance(op, Convolution):
        return Factors(*next(op.factors(lhs, rhs)))
    lhs, rhs = lhs.transpose(op.input_dimensions), rhs.transpose(op.kernel_dimensions)
    shape = op.static_result_shape
    batch, *counts, features = (shape[d] for d in op.output_dimensions)
    extents = list(map(extent, op.window, counts))
    size = len(lhs) * math.prod(extents) * lhs.shape[-1]
    if op.batch_group_count > 1 or size > 4 * lhs.size + TILE or 2 * lhs.ndim >= MOST_AXES:
        return None
    memory.reserve_working_space(size * lhs.itemsize)
    low, high, interior = ([0, *own, 0] for own in padding_for(op.window, extents, lhs.shape[1:-1]))
    padded = contiguous(pad(lhs, np.zeros((), lhs.dtype), low, high, interior))
    memory.hold([padded])
    groups, depth = op.feature_group_count, rhs.shape[-2]
    left = sliding(padded, [WindowAxis(1), *op.window, WindowAxis(depth, depth)], [batch, *counts, groups])
    rank = left.ndim - lhs.ndim
    flags = [is_reversed for axis, is_reversed in zip(op.window, op.window_reversal, strict=True) if axis.size > 1]
    left = sliced(left, [slice(None, None, -1 if is_reversed else 1) for is_reversed in flags])
    right = rhs.reshape(*left.shape[:rank], groups, features // groups)
    return Factors(left.transpose([-1, *range(rank, left.ndim - 1), *range(rank)]), np.moveaxis(right, -2, 0))
