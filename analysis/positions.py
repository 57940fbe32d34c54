"""Where the terms of a fold lie, once its sizes and indices are known. Positions are flat, and -1 is none."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..dialect.types import Array
from ..spec.ops.scatter import Scatter
from ..spec.windows import WindowAxis


def rows_of(x: Array, axes: Sequence[int]) -> Array:
    """A row for each position along `axes`, in index order, and a column for each along the others."""
    folded, kept = sorted(axes), [axis for axis in range(x.ndim) if axis not in axes]
    return x.transpose(folded + kept).reshape([math.prod(x.shape[axis] for axis in own) for own in (folded, kept)])


def window_positions(window: Sequence[WindowAxis], taps: Array, shape: Sequence[int]) -> Array:
    """Where the elements `taps` of the window lie in the input. A last axis counts the windows."""
    positions = np.zeros((taps.size, 1), np.int64)
    offsets = np.unravel_index(taps.reshape(-1), [axis.size for axis in window]) if window else ()
    for axis, offset, size in zip(window, offsets, shape, strict=True):
        count, (distinct, rows) = axis.num_windows(size) or 0, np.unique(offset, return_inverse=True)
        along = np.full((len(distinct), count), -1)
        for row, each in zip(along, distinct.tolist(), strict=True):
            windows, elements = axis.reach(each, size, count)
            row[windows] = np.arange(*elements.indices(size))
        outer, inner = positions[:, :, None], along[rows, None]
        positions = np.where((outer < 0) | (inner < 0), -1, outer * size + inner)
        positions = positions.reshape(taps.size, outer.shape[1] * count)
    return positions.reshape(*taps.shape, positions.shape[1])


def scatter_targets(op: Scatter, indices: Array, updates_shape: Sequence[int], shape: Sequence[int]) -> Array:
    """For each update, the element of the input that it goes to."""
    targets = np.zeros(updates_shape, np.int64)
    positions = op.index_map.positions(indices, op.scatter_indices, updates_shape, len(shape))
    for (start, offset), size in zip(positions, shape, strict=True):
        position = start + offset
        targets = np.where((targets >= 0) & (position >= 0) & (position < size), targets * size + position, -1)
    return targets.reshape(-1)


def by_arrivals(targets: Array, size: int) -> Iterator[tuple[Array, Array]]:
    """Those of `size` targets that occur equally often, even never, and for each a column of where it occurs."""
    order = np.argsort(targets, kind="stable")[np.count_nonzero(targets < 0) :]
    counts = np.bincount(targets[order], minlength=size)
    starts = np.cumsum(counts) - counts
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        yield alike, order[starts[alike] + np.arange(count)[:, None]]
