"""Where the terms of a fold lie, once its sizes and indices are known. Positions are flat, and -1 is none."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..dialect.types import Array
from ..spec.ops.reduce_window import ReduceWindow
from ..spec.ops.scatter import Scatter
from ..spec.schedules import SEQUENTIAL, Schedule
from ..spec.windows import WindowAxis
from .folds import Fold

ALL = slice(None)


class Layout(NamedTuple):
    """Elements of a fold's result that have equally many terms."""

    places: Array  # in the result, and so in scatter's inputs
    length: int
    # For one step or a slice of steps, where each place's term lies. A window's padding is -1, and stands for init.
    terms: Callable[[int | slice], Array]


def layouts_of(fold: Fold, operands: Sequence[Array], schedule: Schedule = SEQUENTIAL) -> Iterator[Layout]:
    """For a running reduce, reduce_window, scatter or batch norm. The schedule orders scatter's updates."""
    op, shape = fold.op, operands[fold.terms[0]].shape
    if isinstance(op, Scatter):
        targets = scatter_targets(op, operands[len(fold.starts)], shape, operands[0].shape)
        yield from by_targets(targets, operands[0].size, schedule.permutation(targets.size))
    elif 0 in op.static_result_shape:
        return
    elif isinstance(op, ReduceWindow):
        yield in_windows(op.window, shape)
    else:
        assert fold.axes is not None
        yield along_axes(shape, fold.axes)


def along_axes(shape: Sequence[int], axes: Sequence[int]) -> Layout:
    def offsets(own: Sequence[int]) -> Array:
        found = np.zeros(int(all(shape[axis] for axis in own)), np.int64)
        for axis in own if found.size else ():
            found = np.add.outer(found, np.arange(shape[axis]) * math.prod(shape[axis + 1 :])).reshape(-1)
        return found

    steps, firsts = offsets(sorted(axes)), offsets([axis for axis in range(len(shape)) if axis not in axes])
    return Layout(np.arange(len(firsts)), len(steps), lambda rows: np.add.outer(steps[rows], firsts))


def in_windows(window: Sequence[WindowAxis], shape: Sequence[int]) -> Layout:
    length = math.prod(axis.size for axis in window)

    def terms(rows: int | slice) -> Array:
        taps = np.arange(*rows.indices(length)) if isinstance(rows, slice) else np.asarray(rows)
        return window_positions(window, taps, shape)

    return Layout(np.arange(window_count(window, shape)), length, terms)


def window_count(window: Sequence[WindowAxis], shape: Sequence[int]) -> int:
    return math.prod(axis.num_windows(size) or 0 for axis, size in zip(window, shape, strict=True))


def by_targets(targets: Array, size: int, order: Array | None = None) -> Iterator[Layout]:
    """Each term goes to one of `size` places, as in scatter and select_and_scatter. They arrive in `order`."""
    for places, arrivals in by_arrivals(targets if order is None else targets[order], size):
        yield Layout(places, len(arrivals), (arrivals if order is None else order[arrivals]).__getitem__)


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


def are_sorted(positions: Sequence[tuple[Array, Array]]) -> bool:
    """Whether the starts that an index map gives keep the promise `indices_are_sorted`."""
    starts = [start.reshape(-1) for start in np.broadcast_arrays(*(start for start, _ in positions))]
    return not starts or not np.any(np.diff(np.lexsort(starts[::-1])) < 0)
