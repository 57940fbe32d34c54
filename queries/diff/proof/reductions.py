"""The ops that fold, on terms: which leaves does each element of a result have?"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from ....analysis.positions import (
    ALL,
    by_arrivals,
    in_windows,
    rows_of,
    scatter_targets,
    window_count,
)
from ....analysis.regions.reducers import Reducer
from ....analysis.regions.scalar_programs import ScalarProgram
from ....dialect.program import Region, Value
from ....dialect.types import Array
from ....spec.batch_norm import BatchNorm, Features
from ....spec.ops.reduce import Reduce
from ....spec.ops.reduce_scatter import ReduceScatter
from ....spec.ops.reduce_window import ReduceWindow
from ....spec.ops.scatter import Scatter
from ....spec.ops.select_and_scatter import SelectAndScatter
from ....spec.quantization import dequantize_op_quantize_results, to_destination_type
from ....spec.reduction import Reduction
from ....spec.schedules import SEQUENTIAL
from ....spec.windows import WindowAxis
from . import indexing
from .folding import FoldBody, Folding, body_of, guarded, op_body, reducer_body
from .heads import plain
from .tensors import TERM, is_symbolic, symbolic


class Reductions:
    """One op, whose regions are scalar programs that capture only numbers. Its results have elements."""

    def __init__(
        self, folding: Folding, op: Reduction, programs: Mapping[Region, ScalarProgram], values: Mapping[Value, Array]
    ) -> None:
        self.folding, self.ops, self.op, self.programs, self.values = folding, folding.ops, op, programs, values
        self.parts = [(lanes, reducer_body(part, values)) for lanes, part in Reducer(programs[op.reducer]).parts]

    def results(self, operands: Sequence[Array]) -> list[Array]:
        op, count = self.op, len(self.op.result_types)
        if isinstance(op, SelectAndScatter):
            return [self._select_and_scatter(op, *operands)]
        starts, ends = self._converted(operands[:count]), self._converted(operands[-count:])
        results: dict[int, Array] = {}
        orders = set[bytes]()
        for lanes, body in self.parts:
            self.folding.orders.clear()
            first, last = [starts[lane] for lane in lanes], [ends[lane] for lane in lanes]
            if isinstance(op, Scatter):
                found = self._scatter(op, body, first, operands[count], last)
            else:
                assert isinstance(op, Reduce | ReduceWindow)
                leaves = list(map(partial(self._leaves, op), first, last))
                found = [x.reshape(op.static_result_shape) for x in self.folding.fold(body, leaves, last)]
            results.update(zip(lanes, found, strict=True))
            if len(self.parts) > 1 and not body.ignores_order:
                orders.add(b"".join(order.tobytes() for order in self.folding.orders))
        self.folding.has_mixed_orders |= len(orders) > 1
        return [results[lane] for lane in range(count)]

    def across(self, members: Sequence[Sequence[Array]], position: int) -> list[Array]:
        """The results of one member of a collective."""
        op, results = self.op, []
        for i, type in enumerate(op.reduced):
            parts = [to_destination_type(own[i], type.element, op.accumulators[i], self.ops) for own in members]
            if isinstance(op, ReduceScatter):
                parts = [np.split(part, len(members), op.scatter_dimension)[position] for part in parts]
            leaves = np.stack([self.ops.lifted(part).reshape(-1) for part in parts], 1)
            results.append(self.folding.fold(self.parts[0][1], [leaves], None)[0] if leaves.size else parts[0])
            results[-1] = results[-1].reshape(parts[0].shape)
        return results

    def _converted(self, tensors: Sequence[Array]) -> list[Array]:
        rows = zip(tensors, self.op.reduced, self.op.accumulators, strict=True)
        return [np.asarray(to_destination_type(x, type.element, wide, self.ops)) for x, type, wide in rows]

    def _leaves(self, op: Reduce | ReduceWindow, input: Array, init: Array) -> Array:
        if isinstance(op, Reduce):
            return rows_of(input, op.dimensions).T
        return np.append(self.ops.lifted(input), self.ops.lifted(init))[self._windows(op.window, input.shape).T]

    def _windows(self, window: Sequence[WindowAxis], shape: Sequence[int]) -> Array:
        self.ops.graph.admit(0, 4 * math.prod(axis.size for axis in window) * window_count(window, shape))
        return in_windows(window, shape).terms(ALL)

    def _scatter(
        self, op: Scatter, body: FoldBody, inputs: list[Array], indices: Array, updates: list[Array]
    ) -> list[Array]:
        if updates[0].size == 0:
            return inputs
        if is_symbolic(indices):
            return self.folding.left_open(indexing.scatter(self.folding, op, body, inputs, indices, updates))
        shape, size = inputs[0].shape, inputs[0].size
        results = [self.ops.lifted(x).flatten() for x in inputs]
        pools = [np.append(x, self.ops.lifted(own)) for x, own in zip(results, updates, strict=True)]
        for places, arrivals in by_arrivals(scatter_targets(op, indices, updates[0].shape, shape), size):
            if len(arrivals):
                values = self.folding.arriving([self.ops.terms(pool[size + arrivals.T]) for pool in pools])
                leaves = [np.hstack([pool[places, None], symbolic(x)]) for pool, x in zip(pools, values, strict=True)]
                for result, own in zip(results, self.folding.fold(body, leaves, None, in_order=False), strict=True):
                    result[places] = self.ops.lifted(own)
        return [result.reshape(shape) for result in results]

    def _select_and_scatter(self, op: SelectAndScatter, operand: Array, source: Array, init_value: Array) -> Array:
        ops, body, size = self.ops, self.parts[0][1], operand.size
        (source,), (init,) = self._converted([source]), self._converted([init_value])
        windows = self._windows(op.window, operand.shape) if source.size else np.zeros((1, 0), np.int64)
        select = body_of(self.programs[op.select], self.values)
        targets, source = self._selected(select, operand.reshape(-1), windows), source.reshape(-1)
        result = np.array(np.broadcast_to(ops.lifted(init), size), TERM)
        if not is_symbolic(targets) and self.folding.is_sure_of(select, operand):
            for places, arrivals in by_arrivals(targets, size):
                leaves = ops.lifted(source)[arrivals.T]
                result[places] = ops.lifted(self.folding.fold(body, [leaves], [init])[0])
            return result.reshape(operand.shape)
        for own, places in _in_source_order(windows):
            is_selected = ops.compare("EQ", targets[own], places)
            result[places] = ops.lifted(guarded(body, ops.node, is_selected, [result[places]], [source[own]])[0])
        return self.folding.left_open([result.reshape(operand.shape)])[0]

    def _selected(self, select: FoldBody, operand: Array, windows: Array) -> Array:
        """The position that each window selects, or -1."""
        ops = self.ops
        windows = np.take_along_axis(windows, np.argsort(windows < 0, axis=0, kind="stable"), 0)
        position, value = windows[0], operand[windows[0]]
        for other in windows[1:]:
            (keeps,) = select.run(ops.node, value, operand[other])
            keeps = ops.select(other < 0, np.array(True), keeps)
            position, value = ops.select(keeps, position, other), ops.select(keeps, value, operand[other])
        return np.asarray(position)


def _in_source_order(windows: Array) -> Iterator[tuple[Array, Array]]:
    """Windows and an element of each. A later window holds a given element at an earlier offset."""
    for places in windows[::-1]:
        if len(own := np.flatnonzero(places >= 0)):
            yield own, places[own]


class _Features(Features):
    def __init__(self, folding: Folding, op: BatchNorm, shape: tuple[int, ...]) -> None:
        super().__init__(plain(op.operand.element.expressed), shape, op.feature_index, SEQUENTIAL)
        self.folding = folding

    def apply(self, name: str, *operands: Array) -> Array:
        return self.folding.ops.apply(name, *operands)

    def compute_sum(self, operand: Array) -> Array:
        leaves = rows_of(operand, self.other_axes).T
        (sums,) = self.folding.fold(op_body("add", self.type), [leaves], [self.constant(0)])
        return self.folding.ops.settled(sums, self.type)


def batch_norm(folding: Folding, op: BatchNorm, operands: Sequence[Array]) -> list[Array]:
    decomposition = partial(op.decomposition, _Features(folding, op, operands[0].shape))
    return dequantize_op_quantize_results(decomposition, operands, op.operand_elements, op.result_elements, folding.ops)
