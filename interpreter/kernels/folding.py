"""Folds any region in any schedule. The region runs on many lanes at once, and only the fold itself is a loop."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...analysis.trees import pairwise
from ...dialect.types import Array
from ...spec.reduction import empty_results
from ...spec.schedules import Blocked, Schedule, Sequential, Tree
from ...spec.windows import sliced
from . import tiling
from .chains import FEWEST_ABREAST, Arrays, Rows, left_fold
from .combiners import Combiner
from .conversions import Source
from .tiling import Box, boxes, boxes_between, contiguous, each, shape_of


class Leaves(NamedTuple):
    """What is folded: for each input, a tensor with the axes `steps` and then the axes `lanes`."""

    steps: tuple[int, ...]
    lanes: tuple[int, ...]
    read: Callable[[Box, Box], Arrays]  # a box of it, in the accumulators' types
    is_transposed: bool = False  # neighbours in memory are steps of one lane


def leaves_of(sources: Sequence[Source], rank: int) -> Leaves:
    """Tensors whose first `rank` axes are folded."""
    x = sources[0].array
    is_transposed = run_length(x, range(rank)) >= 16
    arranged = np.asarray if x.strides[-1:] == (x.itemsize,) and not is_transposed else contiguous

    def read(steps: Box, lanes: Box) -> Arrays:
        return [conversion(arranged(sliced(array, steps + lanes))) for array, conversion in sources]

    return Leaves(x.shape[:rank], x.shape[rank:], read, is_transposed)


def run_length(x: Array, axes: Sequence[int]) -> int:
    """How many elements along `axes` lie closer together in memory than neighbours along any other axis."""
    length = 1
    for axis in sorted(range(x.ndim), key=lambda axis: abs(x.strides[axis]) or math.inf):
        if axis not in axes and x.shape[axis] > 1:
            break
        length *= x.shape[axis]
    return length


def fold(combiner: Combiner, leaves: Leaves, init: Arrays | None, schedule: Schedule) -> list[Array]:
    count, results = math.prod(leaves.steps), empty_results(leaves.lanes, combiner.elements)
    if not results[0].size:
        return results
    # Across memory, a tile needs some height to use the cache lines that it loads.
    is_one_call = leaves.is_transposed and combiner.is_ufunc and type(schedule) is Sequential  # for a whole tile
    height = 512 if is_one_call else 32 if leaves.is_transposed else 2
    most_lanes = tiling.TILE // max(min(height, count), 1)
    if is_one_call and results[0].size < FEWEST_ABREAST and count > height:
        most_lanes = 1  # each is read where it lies

    def fold_box(lanes: Box) -> None:
        shape = shape_of(lanes)
        width = math.prod(shape)

        def rows(start: int, stop: int) -> Arrays:
            parts = [leaves.read(steps, lanes) for steps in boxes_between(leaves.steps, start, stop)]
            return _stacked([[contiguous(x).reshape(-1, width) for x in part] for part in parts])

        def leaf(position: int) -> Arrays:
            (step,) = boxes_between(leaves.steps, position, position + 1)
            return [x.reshape(shape) for x in leaves.read(step, lanes)]

        if width > tiling.TILE // 8 and not leaves.is_transposed:  # a row is then used where it lies
            folded = schedule.fold(count, leaf, init and [np.broadcast_to(x, shape) for x in init], combiner.combine)
        else:
            folded = _fold_rows(combiner, rows, count, width, init and [np.full(width, x) for x in init], schedule)
        for result, value in zip(results, folded, strict=True):
            result[lanes] = value.reshape(shape)

    # Threads pay only where NumPy's calls are long, and a region that is no scalar program runs in the interpreter.
    has_long_calls = most_lanes >= tiling.TILE // 4 or is_one_call
    is_shared = has_long_calls and combiner.runner.on_scalars and type(schedule) in (Sequential, Tree, Blocked)
    each(fold_box, boxes(leaves.lanes, most_lanes), count * results[0].size if is_shared else 0)
    return results


def _stacked(tiles: Sequence[Arrays]) -> Arrays:
    return tiles[0] if len(tiles) == 1 else [np.concatenate(parts) for parts in zip(*tiles, strict=True)]


def _fold_rows(
    combiner: Combiner, rows: Rows, count: int, width: int, init: Arrays | None, schedule: Schedule
) -> Arrays:
    height = max(tiling.TILE // width, 1)
    if count and type(schedule) is Sequential:
        return left_fold(combiner, rows, range(count), init, height)
    if count and type(schedule) is Blocked:
        return _blocked(combiner, rows, count, width, init, schedule.size)
    if count and type(schedule) is Tree:
        size = 1 << height.bit_length() - 1  # such a tile is a whole subtree

        def subtree(i: int) -> Arrays:
            return pairwise(rows(i * size, min((i + 1) * size, count)), combiner.combine)

        return schedule.fold(-(-count // size), subtree, init, combiner.combine)
    if width == 1 and combiner.runner.on_scalars:
        body = combiner.runner.on_scalars()
        leaf = _reader(lambda start, stop: [x[:, 0] for x in rows(start, stop)], count, min(height, 4096))
        scalars = schedule.fold(count, leaf, init and [x[0] for x in init], lambda left, right: body(*left, *right))
        return [np.array([scalar]) for scalar in scalars]
    return schedule.fold(count, _reader(rows, count, min(height, 4096)), init, combiner.combine)


def _reader(rows: Rows, count: int, height: int) -> Callable[[int], Arrays]:
    """One row at a time, from the tile that was read last if it is there."""
    current, tile = -1, list[Any]()

    def leaf(position: int) -> Any:
        nonlocal current, tile
        number, row = divmod(position, height)
        if number != current:
            current, tile = number, list(zip(*rows(number * height, min((number + 1) * height, count)), strict=True))
        return tile[row]

    return leaf


def _blocked(combiner: Combiner, rows: Rows, count: int, width: int, init: Arrays | None, size: int) -> Arrays:
    """Short blocks are folded side by side, as more lanes."""
    height = max(tiling.TILE // width, 1)

    def folded_blocks(first: int, last: int) -> Arrays:
        start, stop, parts = first * size, min(last * size, count), []
        if whole := (stop - start) // size if last - first > 1 else 0:
            blocks = [x.reshape(whole, size, width).swapaxes(0, 1) for x in rows(start, start + whole * size)]
            tile = [contiguous(x).reshape(size, -1) for x in blocks]
            state = init and [np.tile(value, whole) for value in init]
            parts.append(left_fold(combiner, lambda *_: tile, range(size), state, size))
        if steps := range(start + whole * size, stop):
            parts.append(left_fold(combiner, rows, steps, init, height))
        return _stacked([[x.reshape(-1, width) for x in part] for part in parts])

    return left_fold(combiner, folded_blocks, range(-(-count // size)), None, max(height // size, 1))
