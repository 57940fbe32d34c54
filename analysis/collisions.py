"""Where the updates of a scatter with constant indices meet."""

import math
from typing import NamedTuple

import numpy as np

from ..dialect.types import Array, Shape
from ..spec.indexing import batch_sizes
from ..spec.ops.scatter import Scatter
from .constants import HIGHEST_RANK, Constants


class Collisions(NamedTuple):
    most: int  # updates to one element
    places: Array  # a row for each pair of updates that meet: the element's index
    earlier: Array  # and the two updates' flat positions
    later: Array


def collisions(op: Scatter, indices: Array, constants: Constants, *, whole_windows: bool) -> Collisions | None:
    """None if that is too much work. Without `whole_windows`, an axis that no index moves along counts once."""
    index_map, bounds = op.index_map, op.inputs[0].shape
    sizes = list(index_map.combine(batch_sizes(op.scatter_indices, op.index_vector_dim), _window_sizes(op)))
    for axis, window_dim in zip(index_map.spanned_dims(len(bounds)), index_map.window_dims, strict=True):
        if not whole_windows and axis not in index_map.indexed_dims:
            sizes[window_dim] = 1
    shape = [size for size in sizes if size is not None]
    if shape != sizes or len(shape) > HIGHEST_RANK or not constants.afford(math.prod(shape) * max(len(bounds), 1)):
        return None
    places = np.zeros((math.prod(shape), len(bounds)), np.int64)
    is_inside = np.ones(len(places), np.bool_)
    for axis, (start, offset) in enumerate(index_map.positions(indices, op.scatter_indices, shape, len(bounds))):
        places[:, axis] = position = np.broadcast_to(start + offset, shape).ravel()
        is_inside &= (position >= 0) & (position < (math.inf if bounds[axis] is None else bounds[axis]))
    order = np.flatnonzero(is_inside)
    if bounds:
        order = order[np.lexsort(places[order].T[::-1])]
    repeats = (places[order[1:]] == places[order[:-1]]).all(axis=1)
    run_starts = np.flatnonzero(np.concatenate([[True], ~repeats, [True]]))
    earlier, later = order[:-1][repeats], order[1:][repeats]
    return Collisions(int(np.diff(run_starts).max()) if order.size else 0, places[earlier], earlier, later)


def _window_sizes(op: Scatter) -> Shape:
    return tuple(op.updates[0].shape[d] for d in op.update_window_dims)
