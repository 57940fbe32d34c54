"""A dot or a convolution as a fold for the native engine: each product is rounded, and added in index order."""

import math

import numpy as np

from ...dialect.types import TYPE_OF_DTYPE, Array, ScalarType
from ...spec.companions.contraction import Contraction
from ...spec.companions.convolution import Convolution
from ...spec.conversion import convert
from ...spec.windows import WindowAxis, dilated, pad, sliced
from ..context import Context
from ..native import engine as native
from ..native.nests import Combining
from .compiled import plain_op
from .primitives import DEFERRING
from .tiling import TILE, contiguous, sliding


def compiled_sums(op: Contraction, lhs: Array, rhs: Array, type: ScalarType, frame: Context) -> Array | None:
    """In the shape of the result, unless NumPy should compute them."""
    size = math.prod(op.sums_shape)
    if type.kind == "complex" or lhs.dtype == bool or not native.may_compile(frame, size * op.terms):
        return None
    frame.memory.reserve((size + 2 * lhs.size + rhs.size) * type.dtype.itemsize, "its working space")
    lhs, rhs = (convert(x, TYPE_OF_DTYPE[x.dtype], type) for x in (lhs, rhs))
    if (factors := _of_convolution(op, lhs, rhs) if isinstance(op, Convolution) else _of_dot(op, lhs, rhs)) is None:
        return None
    left, right, rank = factors
    products = DEFERRING.apply("multiply", left, right)
    total, zero = np.empty(products.shape[rank:], type.dtype), np.zeros((), type.dtype)
    combining = Combining(plain_op("add", type), rank, [zero], identity=[zero] if type.is_integer else [])
    passes = 0.5 if type.is_integer and op.sums_shape[2] > 8 else 4  # BLAS sums integers
    if not native.compute(frame, products.shape, [products], [total], combining, lambda _: passes):
        return None
    if not isinstance(op, Convolution):
        return op.arranged(total)
    return total.reshape([op.static_result_shape[d] for d in op.output_dimensions]).transpose(
        np.argsort(op.output_dimensions)
    )


def _of_dot(op: Contraction, lhs: Array, rhs: Array) -> tuple[Array, Array, int]:
    """With an axis for the terms, the batch, the rows and the columns."""
    ((left, right),) = op.factors(lhs, rhs)
    right = contiguous(right) if left.shape[1] >= 4 else right  # a vector of columns then serves several rows
    return np.moveaxis(left, 2, 0)[..., None], np.moveaxis(right, 1, 0)[:, :, None], 1


def _of_convolution(op: Convolution, lhs: Array, rhs: Array) -> tuple[Array, Array, int] | None:
    """With axes for the window and the depth, and then for the batch, the windows, the groups and their features."""
    lhs, rhs = lhs.transpose(op.input_dimensions), rhs.transpose(op.kernel_dimensions)
    batch, *counts, features = (op.static_result_shape[d] for d in op.output_dimensions)
    extents = [(n - 1) * a.stride + dilated(a.size, a.window_dilation) for a, n in zip(op.window, counts, strict=True)]
    if op.batch_group_count > 1 or math.prod(extents) > 4 * math.prod(lhs.shape[1:-1]) + TILE // (
        batch * lhs.shape[-1]
    ):
        return None
    rows = zip(op.window, extents, lhs.shape[1:-1], strict=True)
    padding = [(axis.low, e - axis.low - dilated(n, axis.base_dilation), axis.base_dilation - 1) for axis, e, n in rows]
    low, high, interior = zip((0, 0, 0), *padding, (0, 0, 0), strict=True)
    padded = contiguous(pad(lhs, np.zeros((), lhs.dtype), low, high, interior))
    groups, depth = op.feature_group_count, rhs.shape[-2]
    left = sliding(padded, [WindowAxis(1), *op.window, WindowAxis(depth, depth)], [batch, *counts, groups])
    rank = left.ndim - lhs.ndim
    flags = [is_reversed for axis, is_reversed in zip(op.window, op.window_reversal, strict=True) if axis.size > 1]
    left = sliced(left, [slice(None, None, -1 if is_reversed else 1) for is_reversed in flags])
    right = contiguous(rhs).reshape(*left.shape[:rank], *[1] * (lhs.ndim - 1), groups, features // groups)
    return left[..., None], right, rank
