"""Matrix products by BLAS, a block at a time. So no operand, such as a model's weights, is converted whole."""

import itertools
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ...dialect.types import Array, ScalarType
from ..cores import cores
from .blas_threads import single_threaded_blas
from .factors import Factors
from .tiling import Box, boxes, each

Finish: TypeAlias = Callable[[Array, Array], object]  # writes a block of sums into its place

_SIDE = 1024
_BLOCK = 1 << 19  # elements of a factor
_THIN = 16
_SHARED = 1 << 22  # products, from which a second thread pays


def working_bytes(factors: Factors, wide: ScalarType) -> int:
    """For each thread, a block of each factor and two of the sums."""
    sums = math.prod(factors.rows) * len(factors.right) * factors.right.shape[-1]
    sizes = factors.left.size, factors.right.size, sums, sums
    return sum(min(size, 2 * _BLOCK * cores()) for size in sizes) * wide.dtype.itemsize


def multiply_blocks(
    factors: Factors, out: Array, finish: Finish, read: ScalarType, wide: ScalarType, most: int
) -> None:
    """BLAS sums up to `most` products in the type `read`, and those sums are added in `wide`."""
    (left, right), rows, terms, columns = factors, math.prod(factors.rows), math.prod(factors.terms), out.shape[-1]
    # A thin product waits for the conversion, which is quickest in cache and on all cores.
    is_thin = min(rows, columns) <= _THIN and max(left.size, right.size) > _BLOCK
    block = _BLOCK // 8 if is_thin else _BLOCK
    is_along_terms = abs(left.strides[-1] if rows > columns else right.strides[-2]) == left.itemsize
    side = max(block // terms, _THIN) if is_thin and is_along_terms else _SIDE
    height, width = min(rows, side), min(columns, side)
    depth = max(min(terms, most, block // max(height, width)), 1)
    together = max(block // max(height * depth, depth * width, height * width), 1) if height == rows else 1
    work = len(out) * rows * terms * columns
    together = min(together, -(-len(out) // cores()))
    while work > _SHARED and -(-len(out) * rows // (together * height)) * -(-columns // width) < cores():
        if max(height, width) < 2 * _THIN:
            break
        height, width = (-(-height // 2), width) if height > width else (height, -(-width // 2))
    steps, places = boxes(factors.terms, depth), factors.of_sums(out)

    def fill(part: tuple[Box, Box]) -> None:
        (groups, *some_rows), (some_columns,) = part
        place, total = places[groups, *some_rows, some_columns], None
        for step in steps:
            ones, others = left[groups, *some_rows, *step], right[groups, *step, some_columns]
            count = others.size // len(others) // others.shape[-1]
            if others.ndim > 2 and abs(others.strides[-1]) > abs(others.strides[-2]):  # BLAS can transpose
                others = _matrices(np.moveaxis(others, -1, 1), read, -1, count).swapaxes(1, 2)
            else:
                others = _matrices(others, read, count, -1)
            product = np.matmul(_matrices(ones, read, -1, count), others)
            if total is None:
                total = product.astype(wide.dtype, copy=False)
            else:
                total += product
        assert total is not None
        finish(total.reshape(place.shape), place)

    parts = list(itertools.product(boxes([len(out), *factors.rows], together * height), boxes([columns], width)))
    with single_threaded_blas() as threads:
        each(fill, parts, work if is_thin or (threads > 1 and work > _SHARED) else 0, 0 if is_thin else threads)


def _matrices(x: Array, type: ScalarType, height: int, width: int) -> Array:
    return x.astype(type.dtype, "K" if x.ndim == 3 else "C", copy=False).reshape(len(x), height, width)
