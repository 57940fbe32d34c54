"""stablehlo.scatter."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...dialect.types import Array
from ...spec.ops.scatter import Scatter
from ...spec.reduction import empty_results
from ...spec.schedules import SEQUENTIAL, Schedule, Sequential, Tree
from ...spec.windows import sliced
from . import tiling
from .chains import Arrays
from .conversions import Source
from .reducers import Reducer, by_parts, sources_of
from .registry import kernel
from .tiling import boxes, contiguous
from .updating import update_rows

if TYPE_CHECKING:
    from ..evaluator import Frame


@kernel(Scatter)
def scatter(op: Scatter, operands: Sequence[Array], frame: "Frame") -> list[Array]:
    count = len(op.inputs)
    inputs, updates = sources_of(op, operands[:count]), sources_of(op, operands[count + 1 :])

    def run(part: Reducer) -> Arrays:
        results = empty_results(operands[0].shape, part.elements)
        if results[0].size:
            for box in boxes(results[0].shape, tiling.TILE):
                for result, (x, conversion) in zip(results, part.own(inputs), strict=True):
                    result[box] = conversion(sliced(x, box))
            if operands[-1].size:
                _apply(op, part, results, operands[count], part.own(updates), frame)
        return results

    return by_parts(op, frame, run)


def _apply(
    op: Scatter, reducer: Reducer, results: Arrays, indices: Array, updates: Sequence[Source], frame: "Frame"
) -> None:
    """The axes of the window that no index moves are the columns of a table, and every other position is a row."""
    shape, update_shape = results[0].shape, updates[0].array.shape
    is_any_order = reducer.is_ufunc and results[0].dtype.kind in "biu"
    schedule = SEQUENTIAL if is_any_order else frame.schedule
    columns = dict(zip(op.index_map.spanned_dims(len(shape)), op.update_window_dims, strict=True))
    if type(schedule) in (Sequential, Tree):
        columns = {axis: d for axis, d in columns.items() if axis not in op.scatter_dims_to_operand_dims}
    else:  # each column has an order of its own
        columns = {}
        frame.memory.reserve(24 * updates[0].array.size, "the order of its updates")
    row_axes = [axis for axis in range(len(shape)) if axis not in columns]
    row_dims = [d for d in range(len(update_shape)) if d not in columns.values()]
    row_shape, width = [update_shape[d] for d in row_dims], math.prod(update_shape[d] for d in columns.values())

    reached = [slice(update_shape[columns[axis]] if axis in columns else None) for axis in range(len(shape))]
    views = [sliced(result, reached).transpose([*row_axes, *columns]) for result in results]
    tables = [contiguous(view).reshape(-1, width) for view in views]
    arranged = [x.transpose([*row_dims, *columns.values()])[None] for x, _ in updates]

    one_column = [size if d in row_dims else 1 for d, size in enumerate(update_shape)]
    positions = op.index_map.positions(indices, op.scatter_indices, one_column, len(shape))
    terms = [
        [
            np.broadcast_to(term, one_column).reshape(1, *row_shape)
            for term in positions[axis]
            if term.size > 1 or term.any()
        ]
        for axis in row_axes
    ]
    # Beside a wide row its index is small, and in one batch each target is read only once.
    most = math.prod(row_shape) if width * arranged[0].itemsize >= 64 else tiling.TILE
    for batch in _batches((1, *row_shape), most, schedule):
        values = [contiguous(x[batch]).reshape(-1, width) for x in arranged]
        targets, is_inside = None, None
        for i, parts in enumerate(terms):
            if parts:
                position = sum((part[batch] for part in parts[1:]), parts[0][batch]).reshape(-1)
                size, stride = shape[row_axes[i]], math.prod(views[0].shape[i + 1 : len(row_axes)])
                if position.view(np.uint64).max() >= size:
                    is_inside = (position.view(np.uint64) < size) & (is_inside is None or is_inside)
                position = position * stride if stride > 1 else position
                targets = position if targets is None else targets + position
        if targets is None:
            targets = np.zeros(len(values[0]), np.int64)
        if is_inside is not None:
            targets, values = targets[is_inside], [x[is_inside] for x in values]
        sources = [Source(x, conversion) for x, (_, conversion) in zip(values, updates, strict=True)]
        update_rows(reducer, tables, targets, sources)
    for view, table in zip(views, tables, strict=True):
        if not view.flags.c_contiguous:
            view[...] = table.reshape(view.shape)


def _batches(shape: Sequence[int], most: int, schedule: Schedule) -> Iterator[Any]:
    """Indices that take the rows of the updates in the schedule's order, some at a time."""
    if type(schedule) is Sequential:
        yield from boxes(shape, most)
    elif type(schedule) is Tree:
        for box in reversed(boxes(shape, most)):
            yield tuple(slice(part.stop - 1, part.start - 1 if part.start else None, -1) for part in box)
    else:
        order = schedule.permutation(math.prod(shape))
        for start in range(0, len(order), most):
            yield np.unravel_index(order[start : start + most], shape)
