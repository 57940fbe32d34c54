"""argmax and its kin. Without NaN only the extreme elements of a lane matter, and NumPy can find those."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...analysis.arrays import compact
from ...analysis.exactness import compares_as_stored, round_trips
from ...analysis.regions.reducers import Selection
from ...dialect.types import Array, QuantizedType
from ...spec.conversion import widen
from ...spec.reduction import empty_results
from ...spec.schedules import Schedule, Sequential, Tree
from ...spec.windows import sliced
from . import tiling
from .chains import Arrays
from .combiners import Combiner
from .conversions import Source, map_tiles
from .folding import Leaves, fold, leaves_of, run_length
from .functions import has_negative_zero
from .tiling import Box, boxes, contiguous, each, extremes, shape_of


def is_picked_as_stored(combiner: Combiner, sources: Sequence[Source], init: Arrays) -> bool:
    """Whether every quantized value at hand is itself again once a step has picked it."""
    assert combiner.selection is not None
    position = combiner.selection.value
    element, (x, conversion) = combiner.elements[position], sources[position]
    if not isinstance(element, QuantizedType) or compares_as_stored(element):
        return True
    low, high = zip(extremes(init[position]), *map_tiles(lambda tile: extremes(conversion(tile)), [x]), strict=True)
    return round_trips(element, min(low), max(high))


def winners(combiner: Combiner, sources: Sequence[Source], rank: int, init: Arrays, schedule: Schedule) -> list[Array]:
    """Fold the first `rank` axes. The lanes that NaN, -0 or the places of init leave in doubt are folded in full."""
    selection, shape = combiner.selection, sources[0].array.shape
    assert selection is not None
    steps, lanes, storage = shape[:rank], shape[rank:], combiner.elements[selection.value].storage
    results, in_doubt = empty_results(lanes, combiner.elements), np.zeros(lanes, bool)
    start = widen(init[selection.value], storage)
    tie, (array, conversion) = _tie_by_place(selection, sources, rank), sources[selection.value]
    is_read_in_place = _lanes_first(array, rank).flags.c_contiguous and conversion.function is np.asarray
    is_one_call = is_read_in_place and tie == "first" and array.dtype == start.dtype  # of NumPy, at memory's speed
    most = 128 * tiling.TILE // array.itemsize if is_one_call else 4 * tiling.TILE

    def select_in(box: Box) -> None:
        width = math.prod(shape_of(box))
        state: Arrays = [np.full(width, value) for value in init]
        doubt = np.full(width, start.dtype.kind == "f" and (np.isnan(start) or has_negative_zero(start)))
        is_beaten = np.zeros(width, bool)  # whether init is, so that its places do not matter
        for part in boxes(steps, most // width):
            tiles = [Source(_lanes_first(sliced(x, part + box), rank), conversion) for x, conversion in sources]
            values = widen(tiles[selection.value].conversion(contiguous(tiles[selection.value].array)), storage)
            values = values.reshape(width, -1)
            found = _kept(selection, tie, values, tiles)
            top = widen(found[selection.value], storage)
            if top.dtype.kind == "f":
                doubt |= np.isnan(top)
                if not top.all() and has_negative_zero(values):
                    doubt |= top == 0
            is_beaten |= top > start if selection.extreme == "maximum" else top < start
            state = combiner.combine(state, found)
        if type(schedule) not in (Sequential, Tree):
            doubt |= ~is_beaten
        for result, value in zip([*results, in_doubt], [*state, doubt], strict=True):
            result[box] = value.reshape(shape_of(box))

    most_lanes = max(
        min(most // math.prod(steps), tiling.TILE >> 2), min(run_length(array, range(rank, len(shape))), 256)
    )
    each(select_in, boxes(lanes, most_lanes), array.nbytes // 16 if is_one_call else array.size)
    doubtful = np.count_nonzero(in_doubt)
    if 2 * doubtful > in_doubt.size:
        return fold(combiner, leaves_of(sources, rank), init, schedule)
    if doubtful:
        places = np.nonzero(in_doubt)

        def read(part: Box, box: Box) -> Arrays:
            index: tuple[Any, ...] = (*part, *[place[box] for place in places])
            return [conversion(contiguous(x[index])) for x, conversion in sources]

        folded = fold(combiner, Leaves(steps, (int(doubtful),), read), init, schedule)
        for result, value in zip(results, folded, strict=True):
            result[places] = value
    return results


def _without_a_copy(x: Array) -> Array:
    """`argmax` writes nothing, yet copies a read-only array first."""
    view = x.view()
    with contextlib.suppress(ValueError):  # the memory itself is read-only
        view.flags.writeable = True
    return view


def _lanes_first(x: Array, rank: int) -> Array:
    return x.transpose(*range(rank, x.ndim), *range(rank))


def _tie_by_place(selection: Selection, sources: Sequence[Source], rank: int) -> str:
    """Where the indices ascend, as an iota's do, the least of them is the first."""
    if selection.tie in ("first", "last"):
        return selection.tie
    array, conversion = sources[1 - selection.value]
    indices = compact(array)
    if indices.shape[:rank] != array.shape[:rank] or math.prod(indices.shape[rank:]) > 1:
        return selection.tie
    indices = conversion(indices).reshape(-1)
    ascends = bool((indices[:-1] <= indices[1:]).all())
    return {"least": "first", "greatest": "last"}[selection.tie] if ascends else selection.tie


def _kept(selection: Selection, tie: str, values: Array, tiles: Sequence[Source]) -> Arrays:
    """The element that each row of `values` keeps. `tiles` have the same elements, with all their axes."""
    find, (width, count) = np.argmax if selection.extreme == "maximum" else np.argmin, values.shape
    places = count - 1 - find(values[:, ::-1], 1) if tie == "last" else find(_without_a_copy(values), 1)
    shape = tiles[0].array.shape
    index = np.unravel_index(np.arange(width) * count + places, shape)
    found = [conversion(x[index]) for x, conversion in tiles]
    if tie in ("least", "greatest"):
        array, conversion = tiles[1 - selection.value]
        is_tied = values == values[np.arange(width), places, None]
        tied = np.where(is_tied, conversion(array).reshape(width, count), found[1 - selection.value][:, None])
        found[1 - selection.value] = tied.min(1) if tie == "least" else tied.max(1)
    return found
