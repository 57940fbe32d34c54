"""cumsum and its kin, which JAX prints as a reduce_window with a window as long as the axis."""

import math
from collections.abc import Sequence

import numpy as np

from ...analysis.exactness import compares_as_stored
from ...dialect.types import QuantizedType
from ...spec.reduction import empty_results
from ...spec.schedules import Schedule, Sequential
from ...spec.windows import WindowAxis
from . import tiling
from .chains import Arrays, advance
from .combiners import EXTREMES, Combiner
from .conversions import Source
from .folding import leaves_of
from .monoids import Folding, monoid_of
from .tiling import boxes, contiguous, shape_of


def scanned(
    combiner: Combiner, sources: Sequence[Source], window: Sequence[WindowAxis], init: Arrays, schedule: Schedule
) -> Arrays | None:
    """The results, if each window is its neighbour with one more element, and padding changes nothing."""
    axes = [i for i, axis in enumerate(window) if axis != WindowAxis(1)]
    if len(axes) != 1 or type(schedule) is not Sequential or combiner.runner.on_scalars is None:
        return None
    (x, conversion), size = sources[0], window[axes[0]].size
    is_forward = window[axes[0]] == WindowAxis(size, low=size - 1)
    if size < x.shape[axes[0]] or not (is_forward or window[axes[0]] == WindowAxis(size, high=size - 1)):
        return None
    if any(a.tobytes() != b.tobytes() for a, b in zip(init, combiner.combine(init, init), strict=True)):
        return None
    # A window that runs to the end of the axis can be folded from there only if the order does not matter.
    if not is_forward and not _is_commutative(combiner, Folding([x], conversion, size, init[0], schedule)):
        return None
    results, step = empty_results(x.shape, combiner.elements), 1 if is_forward else -1
    inputs = [Source(np.moveaxis(x, axes[0], 0)[::step], conversion) for x, conversion in sources]
    _scan(combiner, inputs, init, [np.moveaxis(result, axes[0], 0)[::step] for result in results])
    return results


def _is_commutative(combiner: Combiner, folding: Folding) -> bool:
    element = combiner.elements[0]
    if isinstance(element, QuantizedType) and combiner.operation in EXTREMES:
        return compares_as_stored(element)
    if isinstance(element, QuantizedType) and folding.init != element.zero_points[0]:
        return False  # a saturated init is its own double, and yet padding with it changes a sum
    return monoid_of(combiner, folding) is not None


def _scan(combiner: Combiner, sources: Sequence[Source], init: Arrays, results: Arrays) -> None:
    leaves = leaves_of(sources, 1)
    height = 1 if not leaves.is_transposed else tiling.TILE if combiner.is_ufunc else 32
    for lanes in boxes(leaves.lanes, tiling.TILE // min(height, leaves.steps[0])):
        width = math.prod(shape_of(lanes))
        state: Arrays = [np.full(width, value) for value in init]
        for steps in boxes(leaves.steps, tiling.TILE // width):
            tile = [contiguous(x).reshape(-1, width) for x in leaves.read(steps, lanes)]
            states = [np.empty(x.shape, x.dtype) for x in tile]
            state = advance(combiner, state, tile, states)
            for result, values in zip(results, states, strict=True):
                result[steps + lanes] = values.reshape(shape_of(steps + lanes))
