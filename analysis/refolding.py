"""Lays out the elements that each reduction combines, and folds them again under watch."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..dialect.types import Array
from ..interpreter.evaluator import Frame
from ..spec.ops.reduce import Reduce
from ..spec.ops.reduce_window import ReduceWindow
from ..spec.ops.scatter import Scatter
from ..spec.ops.select_and_scatter import SelectAndScatter
from ..spec.reduction import Reduction
from ..spec.schedules import SEQUENTIAL, Schedule
from ..spec.windows import WindowAxis
from .overflow import Tally
from .watched_folds import Lanes, State, converted, watched


class Refolding:
    """One run of one reduction, with a tally for each of the `reduced` operands that it is given."""

    def __init__(self, op: Reduction, frame: Frame, tallies: Sequence[Tally], first: int = 0) -> None:
        self.frame, self.tallies = frame, tallies
        self.sources = [tensor.element for tensor in op.reduced[first : first + len(tallies)]]
        self.fold = watched(op.reducer, frame, tallies)

    def converted(self, values: Sequence[Array]) -> State:
        return list(map(converted, values, self.sources, self.tallies))

    def spread(self, init_values: Sequence[Array], lanes: int) -> State:
        return [Lanes(*(np.broadcast_to(part, lanes) for part in init)) for init in self.converted(init_values)]

    def columns(self, matrices: Sequence[Array], init: State | None, schedule: Schedule) -> None:
        """Fold each column."""
        self.fold.run(len(matrices[0]), lambda rows: self.converted([m[rows] for m in matrices]), init, schedule)

    def reduce(self, op: Reduce, operands: Sequence[Array]) -> None:
        inputs, init_values = operands[: len(op.inputs)], operands[len(op.inputs) :]
        shape, reduced = inputs[0].shape, sorted(op.dimensions)
        kept = [axis for axis in range(len(shape)) if axis not in reduced]
        count, lanes = (math.prod(shape[axis] for axis in axes) for axes in (reduced, kept))
        if lanes:
            matrices = [np.ascontiguousarray(x.transpose(reduced + kept)).reshape(count, lanes) for x in inputs]
            self.columns(matrices, self.spread(init_values, lanes), self.frame.schedule)

    def reduce_window(self, op: ReduceWindow, operands: Sequence[Array]) -> None:
        inputs, init_values = operands[: len(op.inputs)], operands[len(op.inputs) :]
        shape, count = op.static_result_shape, math.prod(op.window_dimensions)

        def leaves(rows: Any) -> State:
            taps = np.arange(*rows.indices(count)) if isinstance(rows, slice) else np.asarray(rows)
            places = _window_places(op.window, taps, inputs[0].shape, shape)
            return self.converted([values[places] for values in padded])

        if math.prod(shape):
            padded = list(map(np.append, inputs, init_values))  # -1, the place of padding, finds init
            self.fold.run(count, leaves, self.spread(init_values, math.prod(shape)), self.frame.schedule)

    def scatter(self, op: Scatter, operands: Sequence[Array]) -> None:
        count = len(op.inputs)
        inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
        targets = np.zeros(updates[0].shape, np.int64)
        positions = op.index_map.positions(indices, op.scatter_indices, targets.shape, inputs[0].ndim)
        for (start, offset), size in zip(positions, inputs[0].shape, strict=True):
            place = start + offset
            targets = np.where((targets >= 0) & (place >= 0) & (place < size), targets * size + place, -1)
        order = self.frame.schedule.permutation(targets.size)
        inputs, updates = [x.reshape(-1) for x in inputs], [x.reshape(-1)[order] for x in updates]
        for owners, members in _by_count(targets.reshape(-1)[order], inputs[0].size):
            self.columns([x[members] for x in updates], self.converted([x[owners] for x in inputs]), SEQUENTIAL)

    def select_and_scatter(self, op: SelectAndScatter, operands: Sequence[Array]) -> None:
        operand, source = operands[0].reshape(-1), operands[1].reshape(-1)
        select, schedule = self.frame.computation(op.select), self.frame.schedule

        def chosen(one: Array, other: Array) -> Array:
            return np.where(select(operand[one], operand[other])[0], one, other)

        taps = np.arange(math.prod(op.window_dimensions) if source.size else 0)
        places = _window_places(op.window, taps, operands[0].shape, operands[1].shape)
        selected = np.full(source.size, -1)
        for windows, members in _by_count(np.where(places < 0, -1, np.arange(source.size)).reshape(-1), source.size):
            if len(members):
                selected[windows] = schedule.fold(len(members), places.reshape(-1)[members].__getitem__, None, chosen)
        for owners, members in _by_count(selected, operand.size):
            self.columns([source[members]], self.spread(operands[2:], len(owners)), schedule)

    def across(self, values: Sequence[Array]) -> None:
        """One operand of a collective, from each member of its group."""
        self.columns([np.stack(values).reshape(len(values), values[0].size)], None, self.frame.schedule)


def _window_places(window: Sequence[WindowAxis], taps: Array, shape: Sequence[int], windows: Sequence[int]) -> Array:
    """For some elements of the window, their flat place in the input in each position of it. Padding is at -1."""
    places = np.zeros((taps.size, 1), np.int64)
    offsets = np.unravel_index(taps.reshape(-1), [axis.size for axis in window]) if window else ()
    for axis, offset, size, count in zip(window, offsets, shape, windows, strict=True):
        padded = offset[:, None] * axis.window_dilation + np.arange(count) * axis.stride - axis.low
        position, in_hole = np.divmod(padded[:, None], axis.base_dilation)
        is_inside = (places[..., None] >= 0) & (in_hole == 0) & (position >= 0) & (position < size)
        places = np.where(is_inside, places[..., None] * size + position, -1)
        places = places.reshape(taps.size, places.shape[1] * count)
    return places.reshape(*taps.shape, places.shape[1])


def _by_count(owners: Array, size: int) -> Iterator[tuple[Array, Array]]:
    """Owners that occur equally often, and for each a column of where it occurs. An owner of -1 is none."""
    order = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
    counts = np.bincount(owners[order], minlength=size)
    starts = np.cumsum(counts) - counts
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        yield alike, order[starts[alike] + np.arange(count)[:, None]]
