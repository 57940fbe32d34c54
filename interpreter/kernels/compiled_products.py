"""A dot or a convolution as a fold for the native engine: each product is rounded, and added in index order."""

import math

import numpy as np

from ...dialect.types import TYPE_OF_DTYPE, Array, ScalarType
from ...spec.companions.contraction import Contraction
from ...spec.companions.convolution import Convolution
from ...spec.conversion import convert
from ..context import Context
from ..native import engine as native
from ..native.nests import Combining
from .compiled import plain_op
from .factors import empty_sums, factors_of
from .primitives import DEFERRING
from .tiling import contiguous, spaced


def compiled_sums(op: Contraction, lhs: Array, rhs: Array, type: ScalarType, frame: Context) -> Array | None:
    """In the shape of the result, unless NumPy should compute them."""
    size = math.prod(op.sums_shape)
    if type.kind == "complex" or lhs.dtype == bool or not native.may_compile(frame, size * op.terms):
        return None
    frame.memory.reserve_working_space((size + 2 * lhs.size + 2 * rhs.size) * type.dtype.itemsize)
    lhs, rhs = (convert(x, TYPE_OF_DTYPE[x.dtype], type) for x in (lhs, rhs))
    if (factors := factors_of(op, lhs, rhs, frame.memory)) is None:
        return None
    (left, right), rank, rows = factors, len(factors.terms), len(factors.rows)
    sums, zero = empty_sums(op, type.dtype), np.zeros((), type.dtype)
    # The axes become those of the terms, and then those of the sums as these lie in memory.
    left, right = np.moveaxis(left, range(-rank, 0), range(rank))[..., None], np.moveaxis(right, 0, -2)
    if math.prod(factors.rows) >= 4:  # a vector of columns then serves several rows
        right = contiguous(right) if len(sums) > 1 and isinstance(op, Convolution) else spaced(right)
    right, total = np.expand_dims(right, tuple(range(rank + 1, rank + 1 + rows))), factors.of_sums(sums)
    if isinstance(op, Convolution):
        left, right, total = (np.moveaxis(x, -rows - 2, -2) for x in (left, right, total))
    products = DEFERRING.apply("multiply", left, right)
    combining = Combining(plain_op("add", type), rank, [zero], identity=[zero] if type.is_integer else [])
    passes = 0.5 if type.is_integer and sums.shape[2] > 8 else 4  # BLAS sums integers
    is_done = native.compute(frame, products.shape, [products], [total], combining, lambda _: passes)
    return op.arranged(sums) if is_done else None
