"""The possible results of the ops that fold a region: which leaves does each element of a result have?"""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ...analysis.bounds.bounds import Bounds, anything
from ...analysis.bounds.value_sets import Possible, Undecidable, exactly, first_why, joined, known, unknown
from ...analysis.positions import ALL, by_arrivals, in_windows, rows_of, scatter_targets, window_count
from ...dialect.program import Region, Value
from ...dialect.types import Array, ElementType
from ...interpreter.evaluator import Frame
from ...spec.ops.all_reduce import AllReduce
from ...spec.ops.reduce import Reduce
from ...spec.ops.reduce_scatter import ReduceScatter
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.ops.scatter import Scatter
from ...spec.ops.select_and_scatter import SelectAndScatter
from ...spec.quantization import to_destination_type
from ...spec.reduction import Reduction
from ...spec.schedules import SEQUENTIAL, Schedule
from ...spec.windows import WindowAxis
from ..wording import named
from .choices import Choices, Evaluate, Group
from .elementwise import flushed
from .promises import require_sorted
from .regions import BackendRegion, Selector
from .trees import Trees

_MOST_WINDOW_ELEMENTS = 1 << 25


class _Unbounded(Exception):
    """The op's results may be anything, and why."""


class Reductions:
    """One process at one op."""

    def __init__(self, op: Reduction, frame: Frame, values: dict[Value, Possible], choices: Choices) -> None:
        self.op, self.frame, self.values, self.choices = op, frame, values, choices

    def results(self, operands: Sequence[Possible]) -> list[Possible]:
        op = self.op

        def evaluate(schedule: Schedule) -> list[Array]:
            return self.frame.under(schedule=schedule).evaluate(op, [operand.value for operand in operands])

        if isinstance(op, Scatter):
            return self._folded(self._scatter(op, operands), op.accumulators, evaluate)
        if isinstance(op, SelectAndScatter):
            return self._folded(self._select_and_scatter(op, *operands), op.accumulators, evaluate)
        assert isinstance(op, Reduce | ReduceWindow)
        return self._folded(self._reduce(op, operands), op.accumulators, evaluate)

    def across(self, members: Sequence[Sequence[Possible]]) -> list[Possible]:
        """What a group reduces to, before reduce_scatter splits it."""
        op, values = self.op, [[operand.value for operand in member] for member in members]
        assert isinstance(op, AllReduce | ReduceScatter)

        def evaluate(i: int, schedule: Schedule) -> list[Array]:
            parts = [own[i] for own in self.frame.under(schedule=schedule).evaluate(op, values)]
            return [np.concatenate(parts, op.scatter_dimension)] if isinstance(op, ReduceScatter) else parts[:1]

        def groups(i: int) -> Iterator[Group]:
            leaves = self._leaves(joined([member[i] for member in members]), op.reduced[i].element, op.accumulators[0])
            if size := members[0][i].low.size:
                reducer = self._reducer(op.reducer)
                yield np.arange(size), Trees(reducer, [leaves.map(lambda x: x.reshape(-1, size))], None)

        return [self._folded(groups(i), op.accumulators[:1], partial(evaluate, i))[0] for i in range(len(members[0]))]

    def _folded(self, groups: Iterator[Group], types: Sequence[ElementType], evaluate: Evaluate) -> list[Possible]:
        try:
            return self.choices.folded(self.op, types, list(groups), evaluate)
        except _Unbounded as unbounded:
            return [
                unknown(x, type.storage, str(unbounded)) for x, type in zip(evaluate(SEQUENTIAL), types, strict=True)
            ]

    def _reducer(self, region: Region, kind: type[BackendRegion] = BackendRegion) -> BackendRegion:
        if (body := self.frame.plan.scalar_program(region)) is None:
            raise _Unbounded(f"{named(self.op)}, whose region is not elementwise")
        return kind(body, _certain([self.values[value] for value in body.captured]))

    def _converted(self, tensors: Sequence[Possible]) -> list[Possible]:
        return list(map(self._leaves, tensors, [tensor.element for tensor in self.op.reduced], self.op.accumulators))

    def _leaves(self, tensor: Possible, source: ElementType, target: ElementType) -> Possible:
        return _converted(flushed(tensor, source, named(self.op)), source, target)

    def _reduce(self, op: Reduce | ReduceWindow, operands: Sequence[Possible]) -> Iterator[Group]:
        inputs, inits = self._converted(operands[: len(op.inputs)]), self._converted(operands[len(op.inputs) :])
        shape, lanes = inputs[0].low.shape, math.prod(op.static_result_shape)
        if lanes == 0:
            return
        if isinstance(op, ReduceWindow):
            positions = self._windows(op.window, shape)
            leaves = [joined([input, init]).take(positions) for input, init in zip(inputs, inits, strict=True)]
        elif 0 in shape:
            leaves = [init.map(partial(np.broadcast_to, shape=(1, lanes))) for init in inits]
        else:
            leaves = [input.map(partial(rows_of, axes=op.dimensions)) for input in inputs]
        yield np.arange(lanes), Trees(self._reducer(op.body), leaves, _certain(inits))

    def _windows(self, window: Sequence[WindowAxis], shape: tuple[int, ...]) -> Array:
        """The flat position of each element of each window, as (elements, windows). Padding is -1."""
        if math.prod(axis.size for axis in window) * window_count(window, shape) > _MOST_WINDOW_ELEMENTS:
            raise _Unbounded(f"{named(self.op)}, whose windows are too many to list")
        return in_windows(window, shape).terms(ALL)

    def _scatter(self, op: Scatter, operands: Sequence[Possible]) -> Iterator[Group]:
        count = len(op.inputs)
        inputs, updates = self._converted(operands[:count]), self._converted(operands[count + 1 :])
        if operands[count].why and (op.unique_indices or op.indices_are_sorted):
            raise Undecidable(f"the indices of {named(op)} depend on {operands[count].why}")
        shape, space, (indices,) = inputs[0].low.shape, updates[0].low.shape, _certain([operands[count]])
        if op.indices_are_sorted:
            require_sorted(op, op.index_map.positions(indices, op.scatter_indices, space, len(shape)))
        reducer, size = self._reducer(op.update_computation), math.prod(shape)
        pools = list(map(joined, zip(inputs, updates, strict=True)))
        for places, arrivals in by_arrivals(scatter_targets(op, indices, space, shape), size):
            if op.unique_indices and len(arrivals) > 1:
                raise Undecidable(
                    f"{named(op)} promises unique indices, but they collide, so its behaviour is undefined"
                )
            if len(arrivals) or first_why(inputs):
                rows = np.concatenate([places[None], size + arrivals])
                yield places, Trees(reducer, [pool.take(rows) for pool in pools], None, is_scatter=True)

    def _select_and_scatter(
        self, op: SelectAndScatter, operand: Possible, source: Possible, init_value: Possible
    ) -> Iterator[Group]:
        (source,), inits = self._converted([source]), self._converted([init_value])
        size, reducer, init = operand.low.size, self._reducer(op.scatter), _certain(inits)
        windows = self._windows(op.window, operand.low.shape) if source.low.size else np.zeros((1, 0), np.int64)
        operand = flushed(operand, op.operand.element, named(op))
        targets, is_contested = self._selected(op, operand, windows)
        for places, arrivals in by_arrivals(np.where(is_contested[targets], -1, targets), size):
            if len(arrivals):
                yield places, Trees(reducer, [source.take(arrivals)], init)
            elif len(unreached := places[~is_contested[places]]):
                leaves = inits[0].map(partial(np.broadcast_to, shape=(1, len(unreached))))
                yield unreached, Trees(reducer, [leaves], init)
        if len(places := np.flatnonzero(is_contested)):
            why = operand.why or f"{named(op)}, whose selection depends on the order"
            leaves = unknown(np.broadcast_to(init[0], (1, len(places))), op.accumulators[0].storage, why)
            yield places, Trees(reducer, [leaves], None)

    def _selected(self, op: SelectAndScatter, operand: Possible, windows: Array) -> tuple[Array, Array]:
        """The position that each window selects, and the positions for which a window's choice is open."""
        selector = self._reducer(op.select, Selector)
        targets, is_contested = np.zeros(windows.shape[1], np.int64), np.zeros(operand.low.size, bool)
        counts = (windows >= 0).sum(0)
        if np.any(counts == 0):
            raise _Unbounded(f"{named(op)}, which has a window of only padding")
        windows = np.take_along_axis(windows, np.argsort(windows < 0, axis=0, kind="stable"), 0)
        for count in np.unique(counts):
            positions = windows[:count, counts == count]
            fold = Trees(selector, [operand.take(positions), exactly(positions)], None)
            found = fold.search(is_thorough=self.choices.is_thorough)
            is_listed = fold.is_exact & (found is not None and found.complete)
            is_contested[positions[:, ~is_listed]] = True
            options = positions[:1] if found is None else found.options[1]
            is_contested[options[:, (options != options[0]).any(0)]] = True
            targets[counts == count] = options[0]
        return targets, is_contested


def _certain(tensors: Sequence[Possible]) -> list[Array]:
    if why := first_why(tensors):
        raise _Unbounded(why)
    return [tensor.value for tensor in tensors]


def _converted(tensor: Possible, source: ElementType, target: ElementType) -> Possible:
    if source == target:
        return tensor
    convert = partial(to_destination_type, type=source, destination_type=target)
    if not tensor.why:
        return exactly(convert(tensor.value))
    bounds = Bounds(convert(tensor.low), convert(tensor.high), tensor.nan)
    may_wrap = source.is_integer and not target.min <= source.min <= source.max <= target.max
    bounds = bounds.unless(
        may_wrap | (bounds.low != bounds.low) | (bounds.high != bounds.high), anything(target.storage)
    )
    return known(target.storage, convert(tensor.worlds), bounds, tensor.choice, tensor.complete, tensor.why)
