"""Lays out the elements that each reduction combines, and folds them again under watch."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...analysis.positions import by_arrivals, rows_of, scatter_targets, window_positions
from ...dialect.types import Array
from ...interpreter.evaluator import Frame
from ...spec.ops.reduce import Reduce
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.ops.scatter import Scatter
from ...spec.ops.select_and_scatter import SelectAndScatter
from ...spec.reduction import Reduction
from ...spec.schedules import SEQUENTIAL, Schedule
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
        if lanes := math.prod(op.static_result_shape):
            matrices = [np.ascontiguousarray(rows_of(x, op.dimensions)) for x in inputs]
            self.columns(matrices, self.spread(init_values, lanes), self.frame.schedule)

    def reduce_window(self, op: ReduceWindow, operands: Sequence[Array]) -> None:
        inputs, init_values = operands[: len(op.inputs)], operands[len(op.inputs) :]
        shape, count = op.static_result_shape, math.prod(op.window_dimensions)

        def leaves(rows: Any) -> State:
            taps = np.arange(*rows.indices(count)) if isinstance(rows, slice) else np.asarray(rows)
            places = window_positions(op.window, taps, inputs[0].shape)
            return self.converted([values[places] for values in padded])

        if math.prod(shape):
            padded = list(map(np.append, inputs, init_values))  # -1, the place of padding, finds init
            self.fold.run(count, leaves, self.spread(init_values, math.prod(shape)), self.frame.schedule)

    def scatter(self, op: Scatter, operands: Sequence[Array]) -> None:
        count = len(op.inputs)
        inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
        targets = scatter_targets(op, indices, updates[0].shape, inputs[0].shape)
        order = self.frame.schedule.permutation(targets.size)
        inputs, updates = [x.reshape(-1) for x in inputs], [x.reshape(-1)[order] for x in updates]
        for owners, members in by_arrivals(targets[order], inputs[0].size):
            self.columns([x[members] for x in updates], self.converted([x[owners] for x in inputs]), SEQUENTIAL)

    def select_and_scatter(self, op: SelectAndScatter, operands: Sequence[Array]) -> None:
        operand, source = operands[0].reshape(-1), operands[1].reshape(-1)
        select, schedule = self.frame.computation(op.select), self.frame.schedule

        def chosen(one: Array, other: Array) -> Array:
            return np.where(select(operand[one], operand[other])[0], one, other)

        taps = np.arange(math.prod(op.window_dimensions) if source.size else 0)
        places = window_positions(op.window, taps, operands[0].shape)
        selected = np.full(source.size, -1)
        for windows, members in by_arrivals(np.where(places < 0, -1, np.arange(source.size)).reshape(-1), source.size):
            if len(members):
                selected[windows] = schedule.fold(len(members), places.reshape(-1)[members].__getitem__, None, chosen)
        for owners, members in by_arrivals(selected, operand.size):
            self.columns([source[members]], self.spread(operands[2:], len(owners)), schedule)

    def across(self, values: Sequence[Array]) -> None:
        """One operand of a collective, from each member of its group."""
        self.columns([np.stack(values).reshape(len(values), values[0].size)], None, self.frame.schedule)
