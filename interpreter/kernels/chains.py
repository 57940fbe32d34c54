"""The left fold, in which each step waits for the one before.

A tile has a row for each step and a column for each lane, and a state is one such row. Both are lists, with an
array for each input of the region.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ...dialect.types import Array, QuantizedType
from . import tiling
from .combiners import Combiner
from .long_sums import exact_prefix_sums, rounded_sum, saturating_sum
from .tiling import contiguous

Arrays: TypeAlias = Sequence[Array]
Rows: TypeAlias = Callable[[int, int], Arrays]  # the tile from one step up to another

CHUNK = 64  # the steps that one lane of a speculation takes
FEWEST_ABREAST = 8  # lanes; NumPy takes fewer quicker one after another than row by row
_MOST_SCALAR_LANES = 4
_MOST_NARROW_LANES = 64  # beyond this, a call on one row does enough work to pay for itself
_GUESSES = 3


def left_fold(combiner: Combiner, rows: Rows, steps: range, state: Arrays | None, height: int) -> Arrays:
    """Fold `height` rows at a time. Without a state, the first row is the state."""
    for start in steps[::height]:
        tile = rows(start, min(start + height, steps.stop))
        if state is None:
            state, tile = [x[0] for x in tile], [x[1:] for x in tile]
        state = advance(combiner, state, tile)
    assert state is not None
    return state


def advance(combiner: Combiner, state: Arrays, tile: Arrays, states: Arrays | None = None) -> Arrays:
    """The state after a tile. `states`, if given, is filled with the state after each row."""
    height, width = tile[0].shape
    if height and (plain := combiner.as_ufunc(state[0], tile[0], height)):
        return [_by_ufunc(plain[0], state[0], plain[1], states[0] if states else None)]
    scalars, element = combiner.runner.on_scalars, combiner.elements[0]
    if scalars is None or width > _MOST_NARROW_LANES or height < 8:
        return _by_rows(combiner, state, tile, states)
    if combiner.operation == "add" and isinstance(element, QuantizedType):
        if (sums := exact_prefix_sums(element, state[0], tile[0])) is not None:
            if states:
                states[0][...] = sums
            return [sums[-1]]
        for long_sum in () if states else (saturating_sum, rounded_sum):
            if (total := long_sum(element, state[0], tile[0])) is not None:
                return [total]
    if height >= 8 * CHUNK and height * width >= CHUNK * CHUNK:
        done, state = _speculate(combiner, state, tile, states)
        tile, states = [x[done:] for x in tile], states and [x[done:] for x in states]
    return (_by_scalars if width <= _MOST_SCALAR_LANES else _by_rows)(combiner, state, tile, states)


def _by_ufunc(ufunc: np.ufunc, state: Array, tile: Array, states: Array | None) -> Array:
    if len(tile) == 1 or tile.shape[1] >= tiling.TILE >> 7:
        for i, row in enumerate(tile):
            state = ufunc(state, row, out=states[i] if states is not None else state if i else None)
        return state
    rows = np.concatenate([state[None], tile])
    if states is None and rows.shape[1] >= FEWEST_ABREAST:
        # NumPy sums pairwise only along the axis that is contiguous. Across it, it takes row after row.
        return np.asarray(ufunc.reduce(rows, 0, rows.dtype, initial=None))
    ufunc.accumulate(rows, 0, rows.dtype, out=rows)
    if states is not None:
        states[...] = rows[1:]
    return rows[-1, ...]


def _by_rows(combiner: Combiner, state: Arrays, tile: Arrays, states: Arrays | None) -> Arrays:
    body = combiner.runner.on_arrays
    for i, row in enumerate(zip(*tile, strict=True)):
        state = body(*state, *row)
        if states:
            for kept, value in zip(states, state, strict=True):
                kept[i] = value.reshape(kept.shape[1:])
    return state


def _by_scalars(combiner: Combiner, state: Arrays, tile: Arrays, states: Arrays | None) -> Arrays:
    assert combiner.runner.on_scalars is not None
    body, results = combiner.runner.on_scalars(), [np.array(x) for x in state]
    for lane in range(len(results[0])):
        current: Arrays = [x[lane] for x in state]
        leaves = zip(*[x[:, lane] for x in tile], strict=True)
        if states:
            history = [current := body(*current, *leaf) for leaf in leaves]
            for kept, column in zip(states, zip(*history, strict=True), strict=False):
                kept[:, lane] = column
        for leaf in leaves:
            current = body(*current, *leaf)
        for result, value in zip(results, current, strict=True):
            result[lane] = value
    return results


def _speculate(combiner: Combiner, state: Arrays, tile: Arrays, states: Arrays | None) -> tuple[int, Arrays]:
    """Run chunks of the tile side by side from guessed states. Give the number of rows that hold, and their state.

    A chunk holds if the one before it holds and ends in the very bits from which it started. The first guess is
    right for an associative region, and the later ones for a region that forgets its past.
    """
    width, count = tile[0].shape[1], len(tile[0]) // CHUNK

    def side_by_side(x: Array) -> Array:
        return x[: count * CHUNK].reshape(count, CHUNK, width).swapaxes(0, 1)

    chunks = [contiguous(side_by_side(x)).reshape(CHUNK, -1) for x in tile]
    ends = _by_rows(combiner, [x[0] for x in chunks], [x[1:] for x in chunks], None)
    starts = [np.concatenate([first, end[:-width]]) for first, end in zip(state, ends, strict=True)]
    for level in range((count - 1).bit_length()):
        gap = width << level
        joined = combiner.combine([x[:-gap] for x in starts], [x[gap:] for x in starts])
        starts = [np.concatenate([x[:gap], rest]) for x, rest in zip(starts, joined, strict=True)]
    for guess in range(_GUESSES):
        ends = _by_rows(combiner, starts, chunks, states and [side_by_side(x) for x in states])
        guessed = starts
        starts = [np.concatenate([first, end[:-width]]) for first, end in zip(state, ends, strict=True)]
        differs = [a.view(np.uint8) != b.view(np.uint8) for a, b in zip(guessed, starts, strict=True)]
        is_wrong = np.any([x.reshape(count, -1).any(1) for x in differs], 0)
        held = int(is_wrong.argmax()) or count
        if held == count or (guess and is_wrong.mean() > 0.5):  # the region does not forget
            break
    return held * CHUNK, [end[(held - 1) * width : held * width] for end in ends]
