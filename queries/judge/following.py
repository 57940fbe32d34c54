"""Runs a program on possible values: what may each result be, over all that the standard allows?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from ...analysis.value_sets import Possible, Undecidable, exactly, first_why, joined
from ...dialect.limits import Limits
from ...dialect.program import Function, Region, Value
from ...dialect.types import Array
from ...interpreter.deferred import checked_op
from ...interpreter.evaluator import Frame
from ...interpreter.executable import Executable, flattened, nested
from ...interpreter.memory import Memory
from ...interpreter.options import Options
from ...interpreter.processes import Arrival, Coroutine, run_grid
from ...spec.batch_norm import BatchNorm
from ...spec.collective import Collective
from ...spec.companions.collectives import AllGather, AllToAll
from ...spec.companions.control_flow import Case, GetTupleElement, Identity, If, Tuple, While
from ...spec.companions.parallel import ManualComputation
from ...spec.execution import Datum, Invoke, Launch
from ...spec.op import Control, Op
from ...spec.ops.reduce_scatter import ReduceScatter
from ...spec.pointwise import Pointwise
from ...spec.process_grid import Grid, ProcessId
from ...spec.reduction import Reduction
from ..comparing import named
from .batch_norms import batch_norm
from .choices import Choices
from .companions import companion, left_open, numbered
from .elementwise import elementwise
from .reductions import Reductions

MOST_OPS = 100_000


class Survey:
    """It follows the sequential run, which must be known to succeed. A datum is a `Possible`, or a tuple of data."""

    def __init__(self, executable: Executable, limits: Limits, *, is_thorough: bool) -> None:
        self.executable, self.choices = executable, Choices(is_thorough)
        self._ops_left = MOST_OPS if is_thorough else MOST_OPS // 50
        options = Options(limits=limits)
        self._root = Frame(executable.plan, options, Memory(limits), Grid(), (0, 0), executable.function)

    def results(self, arguments: Sequence[Possible]) -> list[Possible]:
        """Raises `Undecidable`."""
        grid, function = self.executable.grid, self.executable.function
        shares = [[x.map(itemgetter((i, ...))) for x in arguments] for i in range(grid.size)] if grid else [arguments]
        tensors: list[Any] = list(map(iter, shares))
        invocations = [Invoke(function, nested(own, function.type.inputs)) for own in tensors]
        results: list[list[Any]] = [
            list(flattened(own)) for own in self._launch(Launch(grid or Grid(), invocations), {})
        ]
        if not grid:
            return results[0]
        stacked = [(joined(parts), (grid.size, *parts[0].low.shape)) for parts in zip(*results, strict=True)]
        return [whole.map(lambda x, shape=shape: x.reshape(shape)) for whole, shape in stacked]  # type: ignore[misc]

    def _launch(self, launch: Launch, outer: dict[Value, Datum]) -> list[list[Datum]]:
        pairs = zip(launch.invocations, launch.grid.processes, strict=True)
        return run_grid(launch.grid, [self._invoke(call, outer, launch.grid, process) for call, process in pairs])

    def _invoke(self, invocation: Invoke, outer: dict[Value, Datum], grid: Grid, process: ProcessId) -> Coroutine:
        region = invocation.callee.body if isinstance(invocation.callee, Function) else invocation.callee
        assert isinstance(region, Region)
        values = {value: outer[value] for value in self.executable.plan.captured[region]}
        values.update(zip(region.arguments, invocation.arguments, strict=True))
        for instruction in self.executable.plan.instructions[region]:
            self._ops_left -= 1
            if self._ops_left < 0:
                raise Undecidable(f"the run has over {MOST_OPS:,} ops, which is too many to follow")
            operation = instruction.op.operation
            operands = [values[operand] for operand in operation.operands]
            op = checked_op(instruction, _sequential(operands), grid) if instruction.is_deferred else instruction.op
            captured = {value: _sequential([values[value]])[0] for r in operation.regions for value in r.captured}
            frame = replace(self._root, grid=grid, process=process, values=captured)
            if isinstance(op, Control):
                results = yield from self._control(op, operands, frame, values)
            elif isinstance(op, Collective) and process in op.group_of:
                results = yield Arrival(op, op.group_of[process], op.channel_id, (operands, frame, values), self._meet)
            elif isinstance(op, Collective):
                results = list(map(exactly, op.outside_every_group(_sequential(operands))))
            else:
                results = self._evaluate(op, operands, frame, values)
            values.update(zip(operation.results, results, strict=True))
            for value in instruction.last_uses:
                del values[value]
        return [values[value] for value in region.returned]

    def _evaluate(self, op: Op, operands: list[Datum], frame: Frame, values: dict[Value, Datum]) -> list[Datum]:
        if isinstance(op, Identity | Tuple | GetTupleElement):
            return op.evaluate(operands, frame)
        if isinstance(op, Pointwise):
            return [elementwise(op, operands, named(op))]
        if isinstance(op, Reduction):
            return Reductions(op, frame, values, self.choices).results(operands)
        if isinstance(op, BatchNorm):
            return batch_norm(op, operands, frame, self.choices)
        return companion(op, operands, frame, values)

    def _control(self, op: Control, operands: list[Datum], frame: Frame, values: dict[Value, Datum]) -> Coroutine:
        if isinstance(op, ManualComputation):
            return self._manual(op, operands, frame, values)
        steps = op.steps(_decided(op, operands) if isinstance(op, If | Case) else operands, frame)
        answer: Any = None
        while True:
            try:
                request = steps.send(answer)
            except StopIteration as stop:
                return list(stop.value)
            if isinstance(request, Launch):
                answer = self._launch(request, values)
                continue
            assert isinstance(request, Invoke)
            answer = yield self._invoke(request, values, frame.grid, frame.process)
            if isinstance(op, While) and request.callee is op.cond:
                answer = _decided(op, answer)

    def _manual(self, op: ManualComputation, operands: list[Datum], frame: Frame, values: Any) -> list[Datum]:
        """The op splits and joins the elements' positions, and the elements follow."""
        steps = op.steps([numbered([operand])[0] for operand in operands], frame)
        if not isinstance(launch := next(steps), Launch):
            raise Undecidable(f"{named(op)} is inside another")
        calls = [Invoke(op.body, list(map(Possible.take, operands, call.arguments))) for call in launch.invocations]
        shards = self._launch(Launch(launch.grid, calls), values)
        by_result = list(zip(*shards, strict=True))
        positions = list(map(numbered, by_result))
        try:
            steps.send([[own[device] for own in positions] for device in range(len(shards))])
        except StopIteration as stop:
            return [joined(parts).take(whole) for parts, whole in zip(by_result, stop.value, strict=True)]
        raise AssertionError("a manual computation launches once")

    def _meet(self, members: Sequence[Arrival]) -> list[list[Datum]]:
        operands = [member.offer[0] for member in members]
        if not isinstance(members[0].op, Reduction):
            return _exchanged(members[0].op, operands, members[0].offer[1])
        reduced: dict[object, list[Possible]] = {}
        answers: list[list[Datum]] = []
        for position, member in enumerate(members):
            op, (_, frame, values) = member.op, member.offer
            assert isinstance(op, Reduction)
            key = position if op.reducer.captured else op.operation
            if key not in reduced:
                results = reduced[key] = Reductions(op, frame, values, self.choices).across(operands)
            else:  # each process may take trees of its own
                results = [replace(result, choice=self.choices.repeated(result.choice)) for result in reduced[key]]
            if isinstance(op, ReduceScatter):
                results = [results[0].map(partial(_part, position, len(members), op.scatter_dimension))]
            answers.append(results)
        return answers


def _part(position: int, count: int, axis: int, whole: Array) -> Array:
    return np.split(whole, count, axis)[position]


def _exchanged(op: Op, members: Sequence[Sequence[Possible]], frame: Frame) -> list[list[Datum]]:
    """The results of a collective that only moves values."""
    inputs, columns = [operand for member in members for operand in member], list(zip(*members, strict=True))
    if first_why(inputs) and isinstance(op, AllGather | AllToAll):
        pools, positions = list(map(joined, columns)), list(zip(*map(numbered, columns), strict=True))
        return [list(map(Possible.take, pools, own)) for own in op.evaluate(positions, frame)]
    results = op.evaluate(list(map(_sequential, members)), frame)
    return [left_open(op, own, bool(first_why(inputs)), inputs) for own in results]


def _sequential(data: Sequence[Datum]) -> list[Datum]:
    return [tuple(_sequential(datum)) if isinstance(datum, tuple) else datum.value for datum in data]


def _decided(op: Op, conditions: Sequence[Possible]) -> list[Array]:
    if why := first_why(conditions):
        raise Undecidable(f"which way {named(op)} goes depends on {why}")
    return [condition.value for condition in conditions]
