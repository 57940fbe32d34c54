"""Folds the terms of a reduction again, under watch."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...analysis.folds import Fold
from ...analysis.positions import ALL, Layout, by_targets, in_windows, layouts_of
from ...dialect.program import tensor_of
from ...dialect.types import Array
from ...interpreter.evaluator import Frame
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.ops.select_and_scatter import SelectAndScatter
from ...spec.reduction import Reduction
from ...spec.schedules import SEQUENTIAL
from ..wording import named
from .overflow import Tally
from .scans import scanned
from .watched_folds import Lanes, State, converted, watched

_BYTES_PER_TERM = 40  # its position, and the arrays that sort positions


class Refolding:
    """One run of one reduction, with a tally for each of its accumulators."""

    def __init__(self, fold: Fold, frame: Frame, tallies: Sequence[Tally]) -> None:
        assert isinstance(fold.op, Reduction) and fold.region
        self.fold, self.frame, self.tallies = fold, frame, tallies
        self.sources = [tensor_of(fold.op.operation.operands[i]).element for i in fold.terms]
        self.watched = watched(fold.region, frame, tallies)

    def converted(self, values: Sequence[Array]) -> State:
        return list(map(converted, values, self.sources, self.tallies))

    def run(self, operands: Sequence[Array]) -> None:
        fold, op = self.fold, self.fold.op
        terms, starts = ([operands[i].reshape(-1) for i in positions] for positions in (fold.terms, fold.starts))
        if isinstance(op, ReduceWindow):
            inputs, init = [operands[i] for i in fold.terms], self.converted(starts)
            if self.frame.schedule == SEQUENTIAL and scanned(self.watched, op.window, inputs, init, self.converted):
                return
            self.frame.admit_windows(math.prod(op.window_dimensions), math.prod(op.static_result_shape), terms[0].size)
            terms = list(map(np.append, terms, starts))  # -1, the place of padding, finds init
        if isinstance(op, SelectAndScatter):
            layouts = by_targets(self._selected(op, operands[0], terms[0].size), operands[0].size)
        else:
            layouts = layouts_of(fold, operands, self.frame.schedule)
        for layout in layouts:
            self._refold(layout, terms, starts)

    def across(self, values: Sequence[Array]) -> None:
        """One operand of a collective, from each member of its group."""
        members = np.stack(values).reshape(len(values), values[0].size)
        self.watched.run(len(values), lambda rows: self.converted([members[rows]]), None, self.frame.schedule)

    def _refold(self, layout: Layout, terms: Sequence[Array], starts: Sequence[Array]) -> None:
        def leaves(rows: int | slice) -> State:
            positions = layout.terms(rows)
            return self.converted([x[positions] for x in terms])

        if self.fold.in_order:
            init = [Lanes(*(np.broadcast_to(x, layout.places.shape) for x in own)) for own in self.converted(starts)]
            self.watched.run(layout.length, leaves, init, self.frame.schedule)
        else:
            self.watched.run(layout.length, leaves, self.converted([x[layout.places] for x in starts]), SEQUENTIAL)

    def _selected(self, op: SelectAndScatter, operand: Array, count: int) -> Array:
        """The position that each of `count` windows selects."""
        select, values, selected = self.frame.computation(op.select), operand.reshape(-1), np.full(count, -1)

        def chosen(one: Array, other: Array) -> Array:
            return np.where(select(values[one], values[other])[0], one, other)

        for windows, members in self._without_padding(op, operand) if count else ():
            selected[windows] = self.frame.schedule.fold(len(members), members.__getitem__, None, chosen)
        return selected

    def _without_padding(self, op: SelectAndScatter, operand: Array) -> Iterator[tuple[Array, Array]]:
        """Windows that have equally many elements of the operand, and the positions of those."""
        windows = in_windows(op.window, operand.shape)
        size = _BYTES_PER_TERM * windows.length * len(windows.places)
        self.frame.limits.require_memory(size, f"listing the windows of {named(op)} for its statistics")
        positions = windows.terms(ALL)
        for alike in by_targets(np.where(positions < 0, -1, windows.places).reshape(-1), len(windows.places)):
            if alike.length:
                yield alike.places, positions.reshape(-1)[alike.terms(ALL)]
