"""Folds a reduction again, for all of its result elements at once, and notes each step that leaves its type."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...analysis.arrays import broadcast
from ...analysis.regions.reducers import Reducer
from ...analysis.regions.scalar_programs import ScalarProgram, program_of_op
from ...dialect.program import Region
from ...dialect.types import I64, Array, ElementType, QuantizedType
from ...interpreter.evaluator import Frame
from ...interpreter.options import Observer
from ...interpreter.processes import advance
from ...spec.arithmetic import arithmetic
from ...spec.conversion import widen
from ...spec.execution import Datum, Invoke
from ...spec.op import Op
from ...spec.quantization import to_destination_type
from ...spec.registry import traits_of
from ...spec.schedules import Schedule, Sequential
from .overflow import SOUND, Tally, as_numbers, computing, converting

_BLOCK = 1 << 16  # elements that one pass takes
_FEW_LANES = 512


class Lanes(NamedTuple):
    """Values of one accumulator, each with the faults of the steps that led to it."""

    values: Array
    faults: Array

    def at(self, index: Any) -> "Lanes":
        return Lanes(self.values[index], self.faults[index])


State = list[Lanes]  # one entry for each result of the op
Body = Callable[[State, State], tuple[State, list[Array]]]  # also gives each result before it was fitted into its type


def converted(values: Array, source: ElementType, tally: Tally) -> Lanes:
    """Values in the type of an accumulator. They count toward its range only where they do not fit it."""
    faults: Any = SOUND
    if unbounded := converting(values, source, tally.type):
        faults = unbounded.faults
        tally.reach(np.asarray(unbounded.values)[faults != 0])
    return Lanes(np.asarray(to_destination_type(values, source, tally.type)), np.broadcast_to(faults, values.shape))


class WatchedFold:
    def __init__(self, body: Body, tallies: Sequence[Tally], operation: str | None) -> None:
        """`operation` names the op, if the body is one op on its two arguments."""
        self.body, self.tallies, self.operation = body, tallies, operation

    def run(self, count: int, leaves: Callable[[Any], State], init: State | None, schedule: Schedule) -> State:
        """`leaves` takes a position or a slice. A leaf, like `init`, has one axis of lanes."""
        if isinstance(schedule, Sequential) and init is not None and 0 < init[0].values.size <= _FEW_LANES:
            state = self.left_fold(count, leaves, init)
        else:
            state = schedule.fold(count, leaves, init, self.combine)
        for tally, lanes in zip(self.tallies, state, strict=True):
            tally.reach(as_numbers(lanes.values[lanes.faults == 0], tally.type))  # some met no step
            tally.count(lanes.faults, lanes.values.shape)
        return state

    def combine(self, left: State, right: State) -> State:
        state, reached = self.body(left, right)
        for tally, values in zip(self.tallies, reached, strict=True):
            tally.reach(values)
        return state

    def left_fold(
        self, count: int, leaves: Callable[[Any], State], state: State, *, each_is_a_result: bool = False
    ) -> State:
        """Guess the state before each of many steps, take all the steps at once, and keep those that began right."""
        longest = max(_BLOCK // state[0].values.size, 1)
        done, length = 0, min(64, longest)
        while done < count:
            block = leaves(slice(done, min(done + length, count)))
            before = [self._guess(own, leaf) for own, leaf in zip(state, block, strict=True)]
            after, reached = self.body(before, block)
            is_wrong = np.zeros(len(block[0].values), bool)
            is_wrong[-1] = True
            for guessed, found in zip(before, after, strict=True):
                is_wrong[:-1] |= _differ(guessed.values[1:], found.values[:-1])
                is_wrong[:-1] |= _differ(guessed.faults[1:], found.faults[:-1])
            taken = int(np.argmax(is_wrong)) + 1
            for tally, values, lanes in zip(self.tallies, reached, after, strict=True):
                tally.reach(values[:taken])
                if each_is_a_result:
                    tally.count(lanes.faults[:taken], lanes.values[:taken].shape)
            state, done = [lanes.at(taken - 1) for lanes in after], done + taken
            length = min(2 * taken, longest)
        return state

    def _guess(self, state: Lanes, block: Lanes) -> Lanes:
        type, shape = self.tallies[0].type, block.values.shape
        values = np.broadcast_to(state.values, shape)
        if self.operation and traits_of(self.operation).is_associative and shape[0] > 1:
            ufunc: Any = arithmetic(self.operation, I64)  # NumPy's own, which can accumulate any type
            terms = np.concatenate([state.values[None], block.values[:-1]])
            if isinstance(type, QuantizedType) and ufunc is np.add:
                values = _saturating_sums(terms, type)
            elif type.kind == "float":
                values = ufunc.accumulate(terms, dtype=terms.dtype)
            else:
                values = ufunc.accumulate(widen(terms, type.storage)).astype(type.dtype)
        return Lanes(values, np.broadcast_to(state.faults, shape))


def _differ(one: Array, other: Array) -> Any:
    return (np.ascontiguousarray(one).view(np.uint8) != np.ascontiguousarray(other).view(np.uint8)).any(axis=1)


def _saturating_sums(terms: Array, type: QuantizedType) -> Array:
    """A step adds and clamps, and so does a run of steps: runs double until each starts at the first term."""
    zero = float(type.zero_points[0])
    shift = terms.astype(np.float64) - zero
    sums = np.cumsum(shift, axis=0) + zero
    if sums.min() < type.min or sums.max() > type.max:
        limits = np.stack([np.full(shift.shape, float(limit)) for limit in (type.min, type.max)])
        for power in range((len(terms) - 1).bit_length()):
            run = 1 << power
            limits[:, run:] = np.clip(limits[:, :-run] + shift[run:], *limits[:, run:])
            shift[run:] = shift[:-run] + shift[run:]
        sums = np.clip(sums, *limits)
    return sums.astype(np.int64).astype(type.dtype)


def watched(region: Region, frame: Frame, tallies: Sequence[Tally]) -> WatchedFold:
    body = frame.plan.scalar_program(region)
    if body is None:
        return WatchedFold(functools.partial(_lane_by_lane, region, frame, tallies), tallies, None)
    operation = Reducer(body).operation
    captured = [Lanes(frame.values[value], np.asarray(SOUND)) for value in body.captured]
    return WatchedFold(functools.partial(_all_lanes, body, captured, tallies), tallies, operation)


def watched_sum(tally: Tally) -> WatchedFold:
    """For the float sums of batch_norm, which have no region."""
    body = program_of_op("add", [tally.type] * 2, tally.type)
    return WatchedFold(functools.partial(_all_lanes, body, [], [tally]), [tally], "add")


def _all_lanes(
    body: ScalarProgram, captured: State, tallies: Sequence[Tally], left: State, right: State
) -> tuple[State, list[Array]]:
    slots, shape = [*left, *right, *captured], left[0].values.shape
    reached: dict[int, Array] = {}
    for step in body.steps:
        operands = [slots[slot].values for slot in step.reads]
        result = np.asarray(step.function(*operands))
        faults: Any = functools.reduce(operator.or_, [slots[slot].faults for slot in step.reads], SOUND)
        if unbounded := computing(step.op, operands, result):
            reached[len(slots)], faults = unbounded.values, faults | unbounded.faults
        slots.append(Lanes(result, faults))
    state = [Lanes(*(broadcast(part, shape) for part in slots[slot])) for slot in body.returned]
    return state, [
        broadcast(reached[slot], shape) if slot in reached else as_numbers(lanes.values, tally.type)
        for slot, lanes, tally in zip(body.returned, state, tallies, strict=True)
    ]


class _Faults(Observer):
    def __init__(self) -> None:
        self.found = SOUND

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if results and (unbounded := computing(op, operands, results[0])):
            self.found |= np.bitwise_or.reduce(np.ravel(unbounded.faults))


def _lane_by_lane(
    region: Region, frame: Frame, tallies: Sequence[Tally], left: State, right: State
) -> tuple[State, list[Array]]:
    """For a region with control flow or whole tensors. A fault in it counts for each of its results."""
    faults = np.bitwise_or.reduce([lanes.faults for lanes in left + right])
    results = [np.empty(faults.shape, tally.type.dtype) for tally in tallies]
    for index in np.ndindex(faults.shape):
        observer = _Faults()
        arguments = [lanes.values[(*index, ...)] for lanes in left + right]
        outcome = advance([frame.under(observers=(observer,)).invoke(Invoke(region, arguments))])
        assert isinstance(outcome, list)  # the op has just run, so the region meets no other process
        faults[index] |= observer.found
        for result, element in zip(results, outcome, strict=True):
            result[index] = element
    return [Lanes(result, faults) for result in results], list(map(as_numbers, results, (t.type for t in tallies)))
