"""A monoid over the leading axes of a tensor, in whatever order suits its layout in memory."""

import math
from typing import Any

import numpy as np

from ...analysis.exactness import sums_exactly
from ...dialect.types import Array, QuantizedType
from ...spec.schedules import Sequential
from ...spec.windows import sliced
from . import tiling
from .folding import run_length
from .monoids import Folding, Monoid, wrapping_sum
from .tiling import Box, along, boxes, each, extremes, strided

_SHORT = 32  # NumPy takes longer to start on an axis than to run along this many elements
_CHUNKS = (4096, 1024, 256, 128, 64, 16)


def totals(monoid: Monoid, x: Array, rank: int, dtype: np.dtype[Any]) -> Array:
    """Reduce the first `rank` axes."""
    shape = x.shape[rank:]
    x, rank = _simplified(x, rank)
    result = np.empty(x.shape[rank:], dtype)
    count = math.prod(x.shape[:rank])
    most = (8 if monoid.lift is np.asarray else 2) * tiling.TILE
    width = max(min(most // count, tiling.TILE), min(run_length(x, range(rank, x.ndim)), tiling.TILE >> 4))

    def total_of(lanes: Box) -> None:
        def part(steps: Box) -> Array:
            tile: Array = monoid.lift(sliced(x, steps + lanes))
            for _ in range(rank):
                tile = _along_first(monoid, tile)
            return tile

        out = sliced(result, lanes)
        monoid.finish(monoid.combined(each(part, boxes(x.shape[:rank], most // out.size), count * out.size)), out)

    each(total_of, boxes(result.shape, width), x.size)
    return result.reshape(shape)


def _simplified(x: Array, rank: int) -> tuple[Array, int]:
    """The reduced axes by descending stride, and neighbouring axes joined where one stride serves both."""

    def joined(axes: list[tuple[int, int]]) -> list[tuple[int, int]]:
        kept: list[tuple[int, int]] = []
        for size, stride in axes:
            if size > 1:
                kept.append((kept.pop()[0] * size if kept and kept[-1][1] == size * stride else size, stride))
        return kept

    axes = list(zip(x.shape, x.strides, strict=True))
    steps = joined(sorted(axes[:rank], key=lambda axis: -abs(axis[1])))
    axes = steps + joined(axes[rank:])
    return strided(x, [size for size, _ in axes], [stride for _, stride in axes]), len(steps)


def _along_first(monoid: Monoid, x: Array) -> Array:
    size, inner = len(x), run_length(x, range(1, x.ndim))
    if size < _SHORT and inner < _SHORT and x.size > _SHORT * size * size:
        return monoid.combined(x[i, ...] for i in range(size))
    if 1 < inner < 16 * _SHORT and size >= 4 * (group := min(64 * _SHORT // inner, math.isqrt(size))) > 4:
        # Several rows at a time make NumPy's innermost loop long enough.
        whole = size - size % group
        grouped = monoid.ufunc.reduce(x[:whole].reshape(-1, group, *x.shape[1:]), 0, monoid.dtype)
        grouped[: size - whole] = monoid.combined([grouped[: size - whole], x[whole:]])
        return _along_first(monoid, grouped)
    return np.asarray(monoid.ufunc.reduce(x, 0, monoid.dtype))


def sum_by_chunks(element: QuantizedType, folding: Folding, rank: int) -> Array | None:
    """A quantized sum that is too long for the types to bound it, if the sums of its chunks show it to be exact."""
    zero = element.zero_points[0]
    low, high = min(folding.bounds[0] - zero, 0), max(folding.bounds[1] - zero, 0)
    inits = folding.inits(lambda init: init == zero)
    offset = inits * (int(folding.init) - zero) if folding.init is not None else 0

    def is_exact(least: int, greatest: int, size: int) -> bool:
        """Given the extremes at the chunks' ends. To stray further from those, a sum could not get back in time."""
        stray = size * (high - low) // 4 + 1
        least, greatest, addend = min(least, 0) - stray, max(greatest, 0) + stray, max(-low, high)
        if type(folding.schedule) is not Sequential:  # a subtree is the difference of two prefixes
            least, greatest = least - greatest, greatest - least
            addend = greatest + abs(offset)
        return sums_exactly(element, least + min(offset, 0), greatest + max(offset, 0), addend)

    bounds = 0, 0
    for size in _CHUNKS:
        # The sum of a chunk is taken in the accumulator's type, so that must hold it.
        fits = element.min <= size * low + zero and size * high + zero <= element.max
        if size < folding.count and fits and is_exact(*bounds, 2 * size if bounds == (0, 0) else size):
            sums = _sums_of_chunks(element, folding, rank, size).cumsum(0)
            if is_exact(*(bounds := extremes(sums)), size):
                return np.asarray(sums[-1] + offset + zero).astype(element.dtype)
    return None


def _sums_of_chunks(element: QuantizedType, folding: Folding, rank: int, size: int) -> Array:
    """A row for each chunk of at most `size` steps, with their distances from the zero point summed."""
    (x,), zero = folding.arrays, element.zero_points[0]
    axis = next(axis for axis in range(rank) if math.prod(x.shape[axis + 1 : rank]) <= size)

    def summed(chunks: Array) -> Array:
        folded = range(axis + 1, rank + 1)
        count = math.prod(chunks.shape[axis] for axis in folded)
        monoid = wrapping_sum(folding.conversion, count, (1 - count) * zero, element.storage)
        stored = totals(monoid, np.moveaxis(chunks, folded, range(len(folded))), len(folded), element.dtype)
        return stored.astype(np.int64) - zero

    length, before, after = x.shape[axis], x.shape[:axis], x.shape[axis + 1 :]
    step = size // math.prod(x.shape[axis + 1 : rank])
    whole = length - length % step
    pieces = [along(x, axis, slice(whole)).reshape(*before, -1, step, *after)]
    pieces.append(along(x, axis, slice(whole, None)).reshape(*before, 1, -1, *after))
    return np.concatenate([summed(piece) for piece in pieces if piece.size], axis).reshape(-1, *x.shape[rank:])
