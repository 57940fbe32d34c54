"""cumsum and its kin, which JAX prints as a reduce_window with a window as long as the axis."""

import math
from collections.abc import Sequence

import numpy as np

from ...analysis.exactness import compares_as_stored
from ...analysis.folds import scan_of
from ...analysis.regions.reducers import is_identity
from ...dialect.types import Array, QuantizedType, ScalarType
from ...spec.arithmetic import float_info
from ...spec.reduction import empty_results
from ...spec.schedules import Random, Sequential
from ...spec.windows import WindowAxis
from ..context import Context
from ..native import engine as native
from . import tiling
from .chains import Arrays, advance
from .combiners import Combiner
from .compiled import compiled_fold
from .conversions import Source, map_tiles
from .folding import leaves_of
from .monoids import Folding, monoid_of
from .tiling import boxes, contiguous, shape_of


def scanned(
    combiner: Combiner, sources: Sequence[Source], window: Sequence[WindowAxis], init: Arrays, frame: Context
) -> Arrays | None:
    """The results, if each window is its neighbour with one more element, and padding changes nothing."""
    x, conversion = sources[0]
    if combiner.runner.on_scalars is None or (scan := scan_of(window, x.shape)) is None:
        return None
    (axis, is_forward), size = scan, window[scan[0]].size
    if any(a.tobytes() != b.tobytes() for a, b in zip(init, combiner.combine(init, init), strict=True)):
        return None
    # A window that runs to the end of the axis can be folded from there only if the order does not matter.
    is_in_order = is_forward and type(frame.schedule) is Sequential
    if not is_in_order and not _has_no_order(combiner, Folding([x], conversion, size, init[0], frame.schedule)):
        return None
    results, step = empty_results(x.shape, combiner.elements), 1 if is_forward else -1
    inputs = [Source(np.moveaxis(x, axis, 0)[::step], conversion) for x, conversion in sources]
    states = [np.moveaxis(result, axis, 0)[::step] for result in results]
    terms = [source.term for source in inputs] if native.may_compile(frame, x.size) else None
    if not (terms and compiled_fold(frame, combiner, terms, 1, init, states=states)):
        _scan(combiner, inputs, init, states)
    return results


def _has_no_order(combiner: Combiner, folding: Folding) -> bool:
    """Whether every tree over a window, with any number of inits, gives the same bits."""
    element = combiner.elements[0]
    may_leave_init_out = type(folding.schedule) is Random
    if may_leave_init_out and not is_identity(combiner.operation, element, folding.init):
        return False
    if element.kind == "float" and combiner.operation == "add":
        return _never_rounds(element.storage, folding)
    if isinstance(element, QuantizedType) and combiner.traits.picks:
        return compares_as_stored(element)
    if isinstance(element, QuantizedType) and folding.init != element.zero_points[0]:
        return False  # a saturated init is its own double, and yet padding with it changes a sum
    return monoid_of(combiner, folding) is not None


def _never_rounds(type: ScalarType, folding: Folding) -> bool:
    """Whether all terms are multiples of a power of two in which the type counts to any sum, as masks are."""
    info, start = float_info(type), folding.init
    if type.bits < 16 or start is None or start.tobytes().strip(b"\0") or isinstance(folding.schedule, Random):
        return False  # only an init of +0 settles the sign of a zero

    def wide(tile: Array) -> Array:
        return folding.conversion(tile).astype(np.float64)

    reach = folding.count * float(np.max(map_tiles(lambda tile: np.abs(wide(tile)).max(), folding.arrays)))
    if not reach <= float(info.max):
        return False
    unit = max(math.ldexp(1, math.frexp(reach)[1] - info.nmant - 1), float(info.smallest_subnormal))
    return not any(map_tiles(lambda tile: np.fmod(wide(tile), unit).any(), folding.arrays))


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
