"""A monoid over the leading axes of a tensor, in whatever order suits its layout in memory."""

import math
from typing import Any

import numpy as np

from ...dialect.types import Array, QuantizedType
from ...spec.schedules import Sequential
from ...spec.windows import sliced
from . import tiling
from .folding import run_length
from .monoids import Folding, Monoid, wrapping_sum
from .quantized import extremes, sums_exactly
from .tiling import Box, along, boxes, each, strided

_SHORT = 32  # NumPy takes longer to start on an axis than to run along this many elements
_CHUNKS = (4096, 512, 64, 16)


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
    (x,), zero = folding.arrays, element.zero_points[0]
    low, high = (bound - zero for bound in folding.conversion.bounds([x]))
    low, high = min(low, 0), max(high, 0)
    size = next((n for n in _CHUNKS if sums_exactly(element, 4 * n * low, 4 * n * high, max(-low, high))), None)
    if size is None or size >= folding.count:
        return None

    def centered_sums(chunks: Array, axis: int) -> Array:
        """Reduce the folded axes after `axis`."""
        folded = range(axis + 1, rank + 1)
        count = math.prod(chunks.shape[axis] for axis in folded)
        monoid = wrapping_sum(folding.conversion, count, (1 - count) * zero, element.storage)
        stored = totals(monoid, np.moveaxis(chunks, folded, range(len(folded))), len(folded), element.dtype)
        return stored.astype(np.int64) - zero

    axis = next(axis for axis in range(rank) if math.prod(x.shape[axis + 1 : rank]) <= size)
    length, before, after = x.shape[axis], x.shape[:axis], x.shape[axis + 1 :]
    step = size // math.prod(x.shape[axis + 1 : rank])
    whole = length - length % step
    pieces = [along(x, axis, slice(whole)).reshape(*before, -1, step, *after)]
    pieces.append(along(x, axis, slice(whole, None)).reshape(*before, 1, -1, *after))
    sums = np.concatenate([centered_sums(piece, axis) for piece in pieces if piece.size], axis)
    sums = sums.reshape(-1, *x.shape[rank:]).cumsum(0)

    least, greatest = extremes(sums)
    least, greatest, addend = min(least, 0) + size * low, max(greatest, 0) + size * high, max(-low, high)
    inits = folding.inits(lambda init: init == zero)
    offset = inits * (int(folding.init) - zero) if folding.init is not None else 0
    if type(folding.schedule) is not Sequential:  # a subtree is the difference of two prefixes
        least, greatest = least - greatest, greatest - least
        addend = greatest + abs(offset)
    if not sums_exactly(element, least + min(offset, 0), greatest + max(offset, 0), addend):
        return None
    return np.asarray(sums[-1] + offset + zero).astype(element.dtype)
