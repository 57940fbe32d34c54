"""stablehlo.scatter."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...dialect.types import Array
from ...spec.ops.scatter import Scatter
from ...spec.schedules import SEQUENTIAL, Schedule, Sequential, Tree
from ...spec.windows import sliced
from ..context import Context
from ..native import engine as native
from . import tiling
from .chains import Arrays
from .combiners import Combiner, by_parts, sources_of
from .conversions import Source
from .slicing import is_unshared
from .tiling import Box, along, boxes, contiguous, each
from .update_orders import permutation_in_parts
from .updating import update_rows


def scatter(op: Scatter, operands: Sequence[Array], frame: Context) -> list[Array]:
    count = len(op.inputs)
    is_own = [
        type.element == e and is_unshared(operands, i)
        for i, (type, e) in enumerate(zip(op.inputs, op.accumulators, strict=True))
    ]
    inputs, updates = sources_of(op, operands[:count]), sources_of(op, operands[count + 1 :])

    def run(part: Combiner) -> Arrays:
        results = [inputs[i].array if is_own[i] else _converted_copy(inputs[i], frame) for i in part.positions]
        if results[0].size and operands[-1].size:
            _apply(op, part, results, operands[count], part.own(updates), frame)
        return results

    return by_parts(op, frame, run)


def _converted_copy(source: Source, frame: Context) -> Array:
    x, conversion = source
    result = np.empty(x.shape, conversion.destination.dtype)

    if (
        conversion.is_costly
        and native.may_compile(frame, x.size)
        and native.compute(frame, x.shape, [source.term], [result])
    ):
        return result

    def fill(box: Box) -> None:
        result[box] = conversion(sliced(x, box))

    each(fill, boxes(x.shape, tiling.TILE) if x.size else [], x.size)
    return result


def _apply(
    op: Scatter, combiner: Combiner, results: Arrays, indices: Array, updates: Sequence[Source], frame: Context
) -> None:
    """The axes of the window that no index moves are the columns of a table, and every other position is a row."""
    shape, update_shape, schedule = results[0].shape, updates[0].array.shape, frame.schedule
    if combiner.is_ufunc and results[0].dtype.kind in "biu":  # any order gives the same
        schedule = SEQUENTIAL
    window = op.index_map.window_dim_of(len(shape))
    columns = {axis: d for axis, d in window.items() if axis not in op.scatter_dims_to_operand_dims}
    if type(schedule) not in (Sequential, Tree):  # each column has an order of its own
        columns = {}
    row_axes = [axis for axis in range(len(shape)) if axis not in columns]
    row_dims = [d for d in range(len(update_shape)) if d not in columns.values()]
    width = math.prod(update_shape[d] for d in columns.values())

    reached = [slice(update_shape[columns[axis]] if axis in columns else None) for axis in range(len(shape))]
    views = [sliced(result, reached).transpose([*row_axes, *columns]) for result in results]
    frame.memory.hold(results)
    frame.memory.reserve_working_space(sum(2 * view.nbytes for view in views if not view.flags.c_contiguous))
    tables = [contiguous(view).reshape(-1, width) for view in views]
    arranged = [x.transpose([*row_dims, *columns.values()])[None] for x, _ in updates]
    rows = arranged[0].shape[: 1 + len(row_dims)]
    axes = [_axis(op, indices, axis, shape[axis], window, row_dims, rows) for axis in row_axes]

    if not all(x.flags.c_contiguous for x in arranged):  # each batch is copied
        most = min(8 * tiling.TILE // width, tiling.TILE)
    else:  # beside a wide row its index is small, and in one batch each target is read only once
        most = math.prod(rows) if width * arranged[0].itemsize >= 64 else tiling.TILE
    for batch in _batches(rows, most, schedule):
        values = [contiguous(x[batch]).reshape(-1, width) for x in arranged]
        targets, is_inside = _targets(axes, rows, batch, len(values[0]))
        if is_inside is not None:
            targets, values = targets[is_inside], [x[is_inside] for x in values]
        sources = [Source(x, conversion) for x, (_, conversion) in zip(values, updates, strict=True)]
        update_rows(combiner, tables, targets, sources, frame)
    for view, table in zip(views, tables, strict=True):
        if not view.flags.c_contiguous:
            view[...] = table.reshape(view.shape)


class _Axis(NamedTuple):
    """An axis of the result. A row's position along it is its start, plus its own place along `offset_dim`."""

    size: int
    starts: Array | None  # a view of the indices, with the shape of the rows
    offset_dim: int | None


def _axis(
    op: Scatter, indices: Array, axis: int, size: int, window: dict[int, int], row_dims: list[int], rows: Sequence[int]
) -> _Axis:
    starts, dim, vector_dim = None, window.get(axis), op.index_vector_dim
    if axis in op.scatter_dims_to_operand_dims:
        component = list(op.scatter_dims_to_operand_dims).index(axis)
        starts = along(indices, vector_dim, component) if vector_dim < indices.ndim else indices
        repeated = [1 + i for i, d in enumerate(row_dims) if d in op.update_window_dims]
        starts = np.broadcast_to(np.expand_dims(starts, (0, *repeated)), rows)
    elif axis in op.input_batching_dims:
        indices_dim = op.scatter_indices_batching_dims[list(op.input_batching_dims).index(axis)]
        dim = [d for d in row_dims if d not in op.update_window_dims][indices_dim - (indices_dim >= vector_dim)]
    return _Axis(size, starts, None if dim is None else 1 + row_dims.index(dim))


def _targets(axes: Sequence[_Axis], rows: Sequence[int], batch: Any, count: int) -> tuple[Array, Array | None]:
    """The table's row for each update of a batch, and which of them are in bounds, unless all are."""
    targets, is_inside, stride = None, None, 1
    for size, starts, dim in reversed(axes):
        position = None
        if starts is not None:
            own = starts[batch]
            position = (np.minimum(own, size) if own.dtype == np.uint64 else own).astype(np.int64, copy=False)
        if dim is not None:
            offsets = batch[dim]
            if isinstance(offsets, slice):
                offsets = np.arange(*offsets.indices(rows[dim])).reshape(-1, *[1] * (len(rows) - 1 - dim))
                offsets = np.broadcast_to(offsets, np.broadcast_to(0, rows)[batch].shape)
            position = offsets if position is None else position + offsets  # what overflows is still outside
        if position is not None:
            position = position.reshape(-1)
            if position.view(np.uint64).max() >= size:
                is_inside = (position.view(np.uint64) < size) & (is_inside is None or is_inside)
            position = position * stride if stride > 1 else position
            targets = position if targets is None else targets + position
        stride *= size
    return np.zeros(count, np.int64) if targets is None else targets, is_inside


def _batches(shape: Sequence[int], most: int, schedule: Schedule) -> Iterator[Any]:
    """Indices that take the rows of the updates in the schedule's order, some at a time."""
    if type(schedule) is Sequential:
        yield from boxes(shape, most)
    elif type(schedule) is Tree:
        for box in reversed(boxes(shape, most)):
            yield tuple(slice(part.stop - 1, part.start - 1 if part.start else None, -1) for part in box)
    else:
        for order in permutation_in_parts(schedule, math.prod(shape)):
            yield np.unravel_index(order, shape)
