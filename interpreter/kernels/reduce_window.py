"""stablehlo.reduce_window."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...dialect.types import Array
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.reduction import empty_results
from ...spec.windows import WindowAxis, evenly, pad, sliced
from ..context import Context
from ..native import engine as native
from . import tiling
from .chains import Arrays
from .combiners import Combiner, by_parts, converted, promotions_of, source_of
from .compiled import compiled_fold
from .conversions import Source
from .folding import Leaves, fold
from .monoids import Folding, Monoid, monoid_of
from .reduce import reduce_axes
from .scans import scanned
from .tiling import Box, along, each, extent, padding_for, shape_of, sliding

_MOST_READS = 32  # of one element by the windows that overlap there, if they are not reduced axis by axis


def reduce_window(op: ReduceWindow, operands: Sequence[Any], frame: Context) -> list[Array]:
    shape, window, padding = op.static_result_shape, op.window, operands[len(op.inputs) :]
    if 0 in shape:
        return empty_results(shape, op.accumulators)
    sources = [source_of(x, conversion, frame) for x, conversion in zip(operands, promotions_of(op), strict=False)]
    init = converted(op, padding)

    def run(part: Combiner) -> Arrays:
        own, start = part.own(sources), part.own(init)
        if results := scanned(part, own, window, start, frame):
            return results
        if (padded := _padded(own, part.own(padding), window, shape, frame)) is not None:
            return _dense(part, padded, window, shape, start, frame)
        frame.admit_windows(math.prod(op.window_dimensions), math.prod(shape), own[0].array.size)
        return fold(part, _gathered(own, part.own(padding), window, shape), start, frame.schedule)

    return by_parts(op, frame, run)


def _padded(
    sources: Sequence[Source], padding: Arrays, window: Sequence[WindowAxis], shape: Sequence[int], frame: Context
) -> list[Source] | None:
    """The padded and dilated inputs, unless they would be much larger than the op's own tensors."""
    input_shape, extents = sources[0].array.shape, list(map(extent, window, shape))
    low, high, interior = padding_for(window, extents, input_shape)
    if max([*low, *high, *interior], default=0) > 0:  # otherwise they are views
        size, own = math.prod(extents), math.prod(input_shape) + math.prod(shape)
        needed = sum(
            size * x.itemsize + math.prod(shape) * conversion.destination.dtype.itemsize for x, conversion in sources
        )
        if size > 2 * own + 8 * tiling.TILE or (size > tiling.TILE and not frame.memory.has_room_for(needed)):
            return None
    pairs = zip(sources, padding, strict=True)
    return [Source(pad(x, value, low, high, interior), conversion) for (x, conversion), value in pairs]


def _dense(
    combiner: Combiner,
    padded: Sequence[Source],
    window: Sequence[WindowAxis],
    shape: tuple[int, ...],
    init: Arrays,
    frame: Context,
) -> Arrays:
    (x, conversion), size, lanes = padded[0], math.prod(axis.size for axis in window), math.prod(shape)
    views = [Source(sliding(x, window, shape), conversion) for x, conversion in padded]
    rank = views[0].array.ndim - len(shape)
    is_pooled = size <= 16 or size * lanes > 2 * x.size  # otherwise it is a reduce in all but name
    if is_pooled and (monoid := monoid_of(combiner, Folding([x], conversion, size, init[0], frame.schedule))):
        takes_each_step = size * lanes <= _MOST_READS * x.size and native.may_compile(frame, size * lanes)
        if takes_each_step and (results := compiled_fold(frame, combiner, [views[0].term], rank, init, is_monoid=True)):
            return results
        run = partial(_separable, x=x, window=window, shape=shape, dtype=conversion.destination.dtype)
        if (result := monoid.result(run)) is not None:
            return [result]
    frame.admit_windows(size, lanes, x.size)
    return reduce_axes(combiner, views, rank, init, frame)


def _separable(
    monoid: Monoid, x: Array, window: Sequence[WindowAxis], shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Array:
    """Where the order does not matter, a window can be reduced one axis after another."""
    result, sizes = np.empty(shape, dtype), list(shape)
    most = 8 * tiling.TILE // max(x.itemsize, monoid.dtype.itemsize)
    for i, axis in enumerate(window):
        # Neighbouring tiles overlap by a window, so a tile is not cut down to the size of one.
        fewest = max(4 * (extent(axis, 1) - axis.stride) // axis.stride, 1)
        while sizes[i] >= 2 * fewest and math.prod(map(extent, window, sizes)) > most:
            sizes[i] = -(-sizes[i] // 2)

    def fill(box: Box) -> None:
        counts = shape_of(box)
        starts = [part.start * axis.stride for part, axis in zip(box, window, strict=True)]
        tile = monoid.lift(sliced(x, map(evenly, starts, map(extent, window, counts), itertools.repeat(1))))
        for i, axis in enumerate(window):
            tile = _slide(monoid, tile, i, axis, counts[i])
        monoid.finish(tile, sliced(result, box))

    cuts = [[slice(i, min(i + size, n)) for i in range(0, n, size)] for size, n in zip(sizes, shape, strict=True)]
    each(fill, list(itertools.product(*cuts)), x.size)
    return result


def _slide(monoid: Monoid, x: Array, i: int, axis: WindowAxis, count: int) -> Array:
    def tap(x: Array, offset: int) -> Array:
        return along(x, i, evenly(offset * axis.window_dilation, count, axis.stride))

    if 1 < axis.stride < min(axis.size, 4) and math.prod(x.shape[i + 1 :]) * x.itemsize <= 256:
        # Short runs are slow. It is quicker to reduce the window at every position, and drop some.
        every = _slide(monoid, x, i, axis._replace(stride=1), (count - 1) * axis.stride + 1)
        return along(every, i, evenly(0, count, axis.stride))
    if axis.size <= min(2 * axis.size.bit_length() * x.shape[i] // count, 64):
        return monoid.combined(tap(x, offset) for offset in range(axis.size))
    # Spans of 1, 2, 4, ... elements are built by doubling, and a window is one span for each bit of its size.
    total = None
    for bit in range(axis.size.bit_length()):
        if bit:
            gap = axis.window_dilation << bit - 1
            x = monoid.combined([along(x, i, slice(-gap)), along(x, i, slice(gap, None))])
        if axis.size >> bit & 1:
            span = tap(x, axis.size % (1 << bit))
            total = span if total is None else monoid.combined([total, span])
    assert total is not None
    return total


def _gathered(
    sources: Sequence[Source], padding: Arrays, window: Sequence[WindowAxis], shape: tuple[int, ...]
) -> Leaves:
    """Windows that lie far apart, or are mostly padding, read their elements by index."""
    input_shape = sources[0].array.shape
    long_axes = [i for i, axis in enumerate(window) if axis.size > 1]

    def positions(i: int, offsets: slice, windows: slice) -> Array:
        axis, count = window[i], windows.stop - windows.start
        axis = axis._replace(low=axis.low - windows.start * axis.stride)
        table = np.full((offsets.stop - offsets.start, count), -1)
        for row, offset in zip(table, range(offsets.start, offsets.stop), strict=True):
            reached, elements = axis.reach(offset, input_shape[i], count)
            if elements.stop:
                row[reached] = np.arange(elements.start, elements.stop, elements.step)
        sizes = [len(table) if j == i else 1 for j in long_axes] + [count if j == i else 1 for j in range(len(shape))]
        return table.reshape(sizes)

    def read(steps: Box, lanes: Box) -> Arrays:
        offsets = dict(zip(long_axes, steps, strict=True))
        index = tuple(positions(i, offsets.get(i, slice(0, 1)), windows) for i, windows in enumerate(lanes))
        is_inside = np.full(shape_of(steps + lanes), True)
        for places in index:
            is_inside &= places >= 0
        return [
            conversion(np.where(is_inside, x[index] if x.size else value, value))
            for (x, conversion), value in zip(sources, padding, strict=True)
        ]

    return Leaves(tuple(window[i].size for i in long_axes), shape, read)
