"""The loops of a nest. Each lane takes its terms in their order, and a vector holds neighbouring lanes.

Where a vector does not divide an axis, the last one overlaps its neighbour and stores the same bits again.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ...spec.schedules import Sequential
from . import elements
from .code import Index, Register, State, Uncompilable, is_near
from .machine import host
from .nests import Nest
from .points import Point, Points

Step: TypeAlias = Callable[[Point, State], State]

MOST_UNROLLED = 64  # terms of a fold that is no loop, and so can have any schedule
_MOST_UNROLLED_OPS = 1024  # more take seconds to compile, in which nothing hears Ctrl-C
_POINTS_A_UNIT = 1 << 12
_BLOCK = 16  # the side of a square that is transposed, and the fewest lanes of a full vector
_ROWS = 4  # vectors that are folded side by side where they share an operand
_SMALL = 12  # plain ops, of which the registers hold several vectors at once
_TINY = 3  # plain ops, beside which the turn of a loop takes time
_STREAMS = 6  # tensors that are read side by side, from which they may evict each other from the cache
_STATE_BYTES = 1 << 13  # of each input, where the lanes of a wide row wait on the stack


class Folds(Points):
    """`units` counts the parts of the work that threads can share."""

    def __init__(self, nest: Nest) -> None:
        super().__init__(nest)
        self.lanes = lanes = range(nest.rank, len(nest.sizes))
        self.axis = min(reversed(lanes), key=self._cost_along)
        self.row_axis: int | None = None
        self.is_looped = bool(nest.init) and type(nest.schedule) is Sequential
        last, size, fold = nest.rank - 1, nest.sizes[self.axis], self._across_lanes
        is_across = size >= _BLOCK // 2 and not self._gathers(self.axis)
        self.width = self._width_along(self.axis)
        if nest.keeps_states:
            self.width = self.width if is_across else 1
        elif self.is_looped and not is_across and nest.sizes[last] >= _BLOCK // 2 and not self._gathers(last):
            is_free = nest.identity and nest.sizes[last] >= 2 * _BLOCK
            fold, self.width = (self._in_any_order, 1) if is_free else (self._transposed, min(self.width, _BLOCK))
        elif self.is_looped and nest.cost <= _SMALL:
            self.row_axis = next((axis for axis in reversed(lanes) if self._shares_along(axis)), None)
            if self.row_axis is not None:  # the rows' states must fit the registers
                self.width = min(self.width, host().state_bytes // _ROWS // nest.outputs[0].type.dtype.itemsize)
        vectors = -(-size // self.width)
        is_wide = self.is_looped and is_across and vectors > 2 and self.row_axis is None and nest.length > 32
        together = _STATE_BYTES // (8 * self.width) if is_wide else _POINTS_A_UNIT // (self.width * nest.length)
        together = -(-vectors // -(-vectors // max(together, 1)))
        self.units = self._units(vectors, together, self._by_rows if is_wide else self._each(fold))

    def _gathers(self, axis: int) -> int:
        return sum(not is_near(strides[axis], type.dtype.itemsize) for type, strides in self.nest.inputs)

    def _cost_along(self, axis: int) -> float:
        type, strides = self.nest.outputs[0]
        apart = self._gathers(axis) + (strides[axis] != type.dtype.itemsize) / self.nest.length
        return (2 + self.nest.cost) / min(self.nest.sizes[axis], _BLOCK) + apart

    def _width_along(self, axis: int) -> int:
        """Several registers hide the wait for a step of a fold, and the start of a call."""
        types = [self.nest.outputs[0].type, *(type for recipe in self.nest.recipes for type in recipe.plain.types)]
        widest = max(type.dtype.itemsize for type in types)
        width = host().vector_bytes // min(widest, 4)
        if self.calls_out:
            width = max(width, 64)
        elif self._gathers(axis):
            width = min(width, _BLOCK)
        elif not self.nest.rank and sum(bool(strides[axis]) for _, strides in self.nest.inputs) >= _STREAMS:
            width = max(width, 64 // min(type.dtype.itemsize for type, _ in self.nest.inputs))  # a line of the cache
        elif self.nest.rank and widest >= 4:
            width *= 4 if self.nest.cost <= _SMALL and widest == 4 else 2
        return power_within(min(width, self.nest.sizes[axis]))

    def _shares_along(self, axis: int) -> bool:
        """As the rows of a matrix product share the right operand."""
        is_shared = any(strides[self.axis] and not strides[axis] for _, strides in self.nest.inputs)
        return is_shared and self.nest.sizes[axis] >= _ROWS and self.nest.length > 4

    def _units(self, vectors: int, together: int, work: Callable[[Point, Register, Register], None]) -> int:
        """A unit is some vectors along the vectors' axis, at one place along the other lanes."""
        code, sizes = self.code, self.nest.sizes
        counts = {axis: -(-sizes[axis] // (_ROWS if axis == self.row_axis else 1)) for axis in self.lanes}
        counts[self.axis] = -(-vectors // together)

        def unit(number: Register, _: State) -> None:
            point = {}
            for axis in reversed(counts):
                point[axis], number = code.op("urem", number, counts[axis]), code.op("udiv", number, counts[axis])
            if self.row_axis is not None:
                point[self.row_axis] = self._start(point[self.row_axis], _ROWS, self.row_axis)
            first = code.op("mul", point.pop(self.axis), together)
            work(point, first, code.intrinsic("umin", code.op("add", first, together), vectors))

        code.loop(self.FIRST, self.LAST, unit)
        return math.prod(counts.values())

    def _start(self, number: Register, width: int, axis: int) -> Register:
        start, size = self.code.op("mul", number, width), self.nest.sizes[axis]
        return self.code.intrinsic("umin", start, size - width) if size % width else start

    def _at(self, point: Point, vector: Register) -> Point:
        return {**point, self.axis: self._start(vector, self.width, self.axis)}

    def _each(self, fold: Callable[[Point], None]) -> Callable[[Point, Register, Register], None]:
        def work(point: Point, first: Register, last: Register) -> None:
            self.code.loop(first, last, lambda vector, _: fold(self._at(point, vector)))

        return work

    def _along(self, axes: Sequence[int], point: Point, state: State, step: Step) -> State:
        if not axes:
            return step(point, state)

        def turn(index: Register, current: State) -> State:
            return self._along(axes[1:], {**point, axes[0]: index}, current, step)

        return self.code.loop(0, self.nest.sizes[axes[0]], turn, state)

    def _terms(self, point: Point) -> list[Register]:
        return self.values(self.nest.terms, point, self.axis, self.width)

    def _step(self, point: Point, state: State) -> State:
        state = self.combined(state, self._terms(point))
        if self.nest.keeps_states:
            self.store(state, point, self.axis)
        return state

    def _across_lanes(self, point: Point) -> None:
        nest, axis, count = self.nest, self.row_axis, len(self.nest.terms)
        if not self.is_looped:
            self.store(self._unrolled(point), point, self.axis)
            return
        rows = [{}] if axis is None else [{axis: self.code.op("add", point[axis], i)} for i in range(_ROWS)]

        def step(point: Point, state: State) -> State:
            return [x for i, row in enumerate(rows) for x in self._step({**point, **row}, state[i * count :][:count])]

        state = self._along(range(nest.rank), point, self.scalars(nest.init, self.width) * len(rows), step)
        for i, row in enumerate([] if nest.keeps_states else rows):
            self.store(state[i * count :][:count], {**point, **row}, self.axis)

    def _unrolled(self, point: Point) -> State:
        nest = self.nest
        if nest.combine is None:
            return self._terms(point)
        if nest.length > MOST_UNROLLED or nest.length * nest.cost > _MOST_UNROLLED_OPS:
            raise Uncompilable
        places = [dict(enumerate(index)) for index in np.ndindex(nest.sizes[: nest.rank])]
        init = self.scalars(nest.init, self.width) or None
        return nest.schedule.fold(nest.length, lambda i: self._terms({**point, **places[i]}), init, self.combined)

    def _by_rows(self, point: Point, first: Register, last: Register) -> None:
        """Many lanes take one step after another, which reads memory in its order. Their states wait on the stack."""
        code, nest, width = self.code, self.nest, self.width
        types = [type for type, _ in nest.outputs]
        buffers = [code.buffer(max(_STATE_BYTES, 8 * width)) for _ in types]

        def sweep(point: Point, change: Callable[[Point, State], State | None]) -> State:
            def turn(vector: Register, _: State) -> None:
                number = code.op("sub", vector, first)
                places = [code.offset(b, number, width * t.dtype.itemsize) for b, t in zip(buffers, types, strict=True)]
                state = [elements.load(code, place, type, width) for place, type in zip(places, types, strict=True)]
                for x, place in zip(change(self._at(point, vector), state) or (), places, strict=False):
                    elements.store(code, x, place)

            return code.loop(first, last, turn)

        sweep(point, lambda *_: self.scalars(nest.init, width))
        self._along(range(nest.rank), point, (), lambda point, _: sweep(point, self._step))
        if not nest.keeps_states:
            sweep(point, lambda point, state: self.store(state, point, self.axis))

    def _transposed(self, point: Point) -> None:
        """Where a lane's terms are neighbours in memory, a block of them is computed along the lanes and turned."""
        code, nest, width, last = self.code, self.nest, self.width, self.nest.rank - 1
        length = power_within(min(nest.sizes[last], 4 * _BLOCK if self.calls_out else _BLOCK))
        blocks, rest = divmod(nest.sizes[last], length)
        types = [type for type, _ in nest.outputs]
        buffers = [(code.buffer(width * length * type.dtype.itemsize), type) for type in types]
        assert nest.combine is not None

        def block(point: Point, start: Index, skipped: int, state: State) -> State:
            def fill(lane: Register, _: State) -> None:
                own = {**point, self.axis: code.op("add", point[self.axis], lane), last: start}
                for x, (buffer, type) in zip(self.values(nest.terms, own, last, length), buffers, strict=True):
                    elements.store(code, x, code.offset(buffer, lane, length * type.dtype.itemsize))

            def step(i: Register, state: State) -> State:
                places = [(code.offset(buffer, i, width * type.dtype.itemsize), type) for buffer, type in buffers]
                return self.combined(state, [elements.load(code, place, type, width) for place, type in places])

            code.loop(0, width, fill, is_unrolled=not skipped and nest.cost <= _TINY)
            for buffer, type in buffers:
                self._transpose(buffer, elements.stored_as(type), length)
            return code.loop(skipped, length, step, state, is_unrolled=not skipped and cost <= _TINY)

        def row(point: Point, state: State) -> State:
            """The last block overlaps the one before it, and skips those terms."""
            state = code.loop(0, blocks, lambda i, state: block(point, code.op("mul", i, length), 0, state), state)
            return block(point, nest.sizes[last] - length, length - rest, state) if rest else state

        cost = nest.combine.cost
        self.store(self._along(range(last), point, self.scalars(nest.init, width), row), point, self.axis)

    def _transpose(self, buffer: Register, element: str, length: int) -> None:
        """Shuffles are quick within 16 bytes. So small squares lie side by side in vectors, and are turned at once."""
        code, width, size = self.code, self.width, Register("", element).bits // 8
        side, columns = min(16 // size, width, length), []
        zipped = [
            [i // side * side + i % side // 2 + half + i % 2 * width for i in range(width)] for half in (0, side // 2)
        ]
        for start in range(0, length, side):
            pieces = [code.load(code.offset(buffer, i * length + start, size), element, side) for i in range(width)]
            rows = [code.joined(pieces[i::side]) for i in range(side)]
            for _ in range(side.bit_length() - 1):
                pairs = zip(rows[: side // 2], rows[side // 2 :], strict=True)
                rows = [code.shuffle(*pair, places) for pair in pairs for places in zipped]
            columns += rows
        for i, column in enumerate(columns):
            code.store(column, code.offset(buffer, i, width * size))

    def _in_any_order(self, point: Point) -> None:
        """One lane, whose terms are dealt out among the elements of a vector."""
        code, nest, last = self.code, self.nest, self.nest.rank - 1
        width = self._width_along(last)
        vectors, rest = divmod(nest.sizes[last], width)
        identity = self.scalars(nest.identity, width)

        def row(point: Point, state: State) -> State:
            def turn(number: Register, state: State) -> State:
                return self.combined(
                    state, self.values(nest.terms, {**point, last: code.op("mul", number, width)}, last, width)
                )

            state = code.loop(0, vectors, turn, state)
            if rest:
                (tail,) = self.values(nest.terms, {**point, last: nest.sizes[last] - width}, last, width)
                state = self.combined(
                    state, [code.shuffle(identity[0], tail, [i + width * (i >= width - rest) for i in range(width)])]
                )
            return state

        (total,) = self._along(range(last), point, identity, row)
        while half := total.width // 2:
            (total,) = self.combined(*([code.shuffle(total, total, range(i, i + half))] for i in (0, half)))
        self.store(self.combined(self.scalars(nest.init, 1), [total]), point, self.axis)


def power_within(number: int) -> int:
    return 1 << number.bit_length() - 1
