"""Where the updates of a scatter with constant indices meet."""

import math
from typing import NamedTuple

import numpy as np

from ...dialect.types import Array, Shape
from ...spec.conversion import widen
from ...spec.indexing import batch_sizes
from ...spec.ops.scatter import Scatter
from ..positions import scatter_targets
from .constants import HIGHEST_RANK, Constants


class Collisions(NamedTuple):
    most: int  # updates to one element
    places: tuple[Array, ...]  # for each axis and each pair of updates that meet, the element's index
    earlier: Array  # and the two updates' flat positions
    later: Array


def collisions(op: Scatter, indices: Array, constants: Constants, *, whole_windows: bool) -> Collisions | None:
    """None if that is too much work. Without `whole_windows`, an axis that no index moves along counts once."""
    index_map, bounds = op.index_map, op.inputs[0].shape
    sizes = list(index_map.combine(batch_sizes(op.scatter_indices, op.index_vector_dim), _window_sizes(op)))
    for axis, window_dim in index_map.window_dim_of(len(bounds)).items():
        if not whole_windows and axis not in index_map.indexed_dims:
            sizes[window_dim] = 1
    shape = [size for size in sizes if size is not None]
    if shape != sizes or len(shape) > HIGHEST_RANK or not constants.afford(math.prod(shape) * max(len(bounds), 1)):
        return None
    # Nothing goes past the greatest index and its window, however large or open the input is.
    reach = max(int(widen(indices, op.scatter_indices.element.storage).max(initial=0)), 0) + max(shape, default=1)
    extents = [reach if bound is None else min(bound, reach) for bound in bounds]
    if math.prod(extents) >> 62 or len(extents) > HIGHEST_RANK:
        return None
    targets = scatter_targets(op, indices, shape, extents)
    order = np.argsort(targets, kind="stable")[np.count_nonzero(targets < 0) :]
    repeats = targets[order[1:]] == targets[order[:-1]]
    run_starts = np.flatnonzero(np.concatenate([[True], ~repeats, [True]]))
    earlier, later = order[:-1][repeats], order[1:][repeats]
    places = np.unravel_index(targets[earlier], extents) if extents and earlier.size else ()
    return Collisions(int(np.diff(run_starts).max()) if order.size else 0, places, earlier, later)


def _window_sizes(op: Scatter) -> Shape:
    return tuple(op.updates[0].shape[d] for d in op.update_window_dims)
