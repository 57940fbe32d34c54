"""Runs a program on possible values: what may each result be, over all that the standard allows?"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from ...analysis.bounds.assumptions import Assumptions
from ...analysis.bounds.value_sets import Possible, Undecidable, assumed_by, exactly, first_why, joined, united
from ...dialect.errors import Unsupported
from ...dialect.limits import Limits
from ...dialect.program import Operation, Value, values_used_by
from ...dialect.types import Array, TensorType
from ...interpreter.deferred import checked_op
from ...interpreter.evaluator import Frame
from ...interpreter.executable import Executable, flattened, nested
from ...interpreter.memory import Memory
from ...interpreter.options import Options
from ...interpreter.plan import Instruction, Plan
from ...interpreter.processes import Arrival, Coroutine, run_grid
from ...spec.batch_norm import BatchNorm
from ...spec.collective import Collective
from ...spec.companions.collectives import AllGather, AllToAll
from ...spec.companions.control_flow import Case, Identity, If, While
from ...spec.companions.implicit_broadcasts import Broadcasting
from ...spec.companions.parallel import ManualComputation
from ...spec.companions.shorthands import spelt_out
from ...spec.execution import Datum, Invoke, Launch
from ...spec.op import Control, Op
from ...spec.ops.reduce_scatter import ReduceScatter
from ...spec.pointwise import Pointwise
from ...spec.process_grid import Grid, ProcessId
from ...spec.reduction import Reduction
from ..wording import named
from .arithmetics import depends_on_arithmetic, is_new
from .batch_norms import batch_norm
from .choices import Choices
from .companions import companion, left_open, numbered
from .elementwise import elementwise
from .reductions import Reductions
from .regrouping import as_sum, regrouped, with_regrouping
from .rewrites import with_rewrites

MOST_OPS = 100_000

Values: TypeAlias = dict[Value, Datum]


class AbstractRun:
    """It follows the sequential run, which must be known to succeed. A datum is a `Possible`, or a tuple of data."""

    def __init__(
        self, executables: Sequence[Executable], limits: Limits, assumptions: Assumptions, *, is_thorough: bool
    ) -> None:
        """The executables are one function under each arithmetic that its ops may take."""
        self.executable, self.choices, self.assumptions = executables[0], Choices(is_thorough), assumptions
        self.elements = 0  # of all results so far
        self.guesses = False  # some truth value comes from a number that has no bound
        self._ops_left = MOST_OPS if is_thorough else MOST_OPS // 10
        self._assumed = frozenset[str]()  # by the branches taken
        plan, options = self.executable.plan, Options(limits=limits)
        self._root = Frame(plan, options, Memory(limits), Grid(), (0, 0), self.executable.function)
        self._regrouped = regrouped(plan.ops)
        self._variants: dict[Operation, list[tuple[Plan, Instruction]]] = {}
        for other in executables[1:]:
            for own, variant in zip(plan.all_instructions, other.plan.all_instructions, strict=True):
                if depends_on_arithmetic(own.op) and is_new(variant.op, bool(self._variants.get(own.op.operation))):
                    self._variants.setdefault(own.op.operation, []).append((other.plan, variant))

    def results(self, arguments: Sequence[Possible]) -> list[Possible]:
        """Raises `Undecidable`."""
        grid, function = self.executable.grid, self.executable.function
        processes = self.executable.processes
        shares = [[x.map(itemgetter((i, ...))) if grid else x for x in arguments] for i in range(processes.size)]
        tensors: list[Any] = list(map(iter, shares))
        invocations = [Invoke(function, nested(own, function.type.inputs)) for own in tensors]
        results: list[list[Any]] = [
            [result.assuming(self._assumed) for result in _tensors(own)]
            for own in self._launch(Launch(processes, invocations), {})
        ]
        if not grid:
            return results[0]
        stacked = [(joined(parts), (grid.size, *parts[0].low.shape)) for parts in zip(*results, strict=True)]
        return [whole.map(lambda x, shape=shape: x.reshape(shape)) for whole, shape in stacked]  # type: ignore[misc]

    def bounds(self, result: Possible) -> Array:
        """Which elements of a result are bounded. A truth value is if the numbers that it comes from are."""
        return np.asarray(result.is_bounded | (result.low.dtype == bool and not self.guesses))

    def _launch(self, launch: Launch, outer: Values) -> list[list[Datum]]:
        pairs = zip(launch.invocations, launch.grid.processes, strict=True)
        return run_grid(launch.grid, [self._invoke(call, outer, launch.grid, process) for call, process in pairs])

    def _invoke(self, invocation: Invoke, outer: Values, grid: Grid, process: ProcessId) -> Coroutine:
        region = invocation.region
        values = {value: outer[value] for value in self.executable.plan.captured[region]}
        values.update(zip(region.arguments, invocation.arguments, strict=True))
        for instruction in self.executable.plan.instructions[region]:
            self._ops_left -= 1
            if self._ops_left < 0:
                raise Undecidable(f"the run has over {MOST_OPS:,} ops, which is too many to follow")
            operation = instruction.op.operation
            operands = [values[operand] for operand in operation.operands]
            op = _running(instruction, operands, grid)
            captured = {value: _sequential([values[value]])[0] for r in operation.regions for value in r.captured}
            frame = replace(self._root, grid=grid, process=process, values=captured)
            if _is_beyond(op):
                raise Undecidable(f"{named(op)} cannot be followed")
            if isinstance(op, Control):
                results = yield from self._control(op, operands, frame, values)
            elif isinstance(op, Collective) and process in op.group_of:
                results = yield Arrival(op, op.group_of[process], op.channel_id, (operands, frame, values), self._meet)
            elif isinstance(op, Collective):
                results = list(map(exactly, op.outside_every_group(_sequential(operands))))
            else:
                results = self._under_each_arithmetic(op, operands, frame, values, partial(self._evaluate, operands))
            if not isinstance(op, Control) and not _only_packs(op):
                results = self._noted(op, results, [values[value] for value in values_used_by(operation)])
            values.update(zip(operation.results, results, strict=True))
            for value in instruction.last_uses:
                del values[value]
        return [values[value] for value in region.returned]

    def _evaluate(self, operands: list[Datum], op: Op, frame: Frame, values: Values) -> list[Datum]:
        if _only_packs(op):
            return op.evaluate(operands, frame)
        if isinstance(op, Pointwise):
            return [self._elementwise(op, operands, named(op))]
        if isinstance(op, Broadcasting) and isinstance(op.twin, Pointwise):
            return [self._elementwise(op.twin, [operand.map(op.widened) for operand in operands], named(op))]
        if isinstance(op, BatchNorm):
            return batch_norm(op, operands, frame, self.choices)
        if isinstance(op, Reduction):
            results = Reductions(op, frame, values, self.choices).results(operands)
        else:
            results = companion(op, operands, frame, values, self.assumptions)
        return [as_sum(op, result, self.assumptions) for result in results]

    def _elementwise(self, op: Pointwise, operands: list[Possible], why: str) -> Possible:
        result = elementwise(op, operands, why, self.assumptions)
        result = with_regrouping(op, operands, result, self._regrouped.get(op.operation))
        return with_rewrites(op, operands, result, why, self.assumptions)

    def _under_each_arithmetic(
        self, op: Op, operands: list[Datum], frame: Frame, values: Values, evaluate: Callable[..., list[Datum]]
    ) -> list[Datum]:
        options = [evaluate(op, frame, values)]
        for plan, instruction in self._variants.get(op.operation, ()):
            twins = dict(zip(values_used_by(instruction.op.operation), values_used_by(op.operation), strict=True))
            captured = {twin: frame.values[value] for twin, value in twins.items() if value in frame.values}
            own = replace(frame, plan=plan, values=captured), {twin: values[value] for twin, value in twins.items()}
            with suppress(Unsupported):  # it needs over 64 bits, so no backend has taken it
                options.append(evaluate(_running(instruction, operands, frame.grid), *own))
        if len(options) == 1 or _only_packs(op):
            return options[0]
        types = [type.element.storage for type in op.result_types if isinstance(type, TensorType)]
        why = f"the arithmetic of {named(op)}"
        return [united(own, type, why) for own, type in zip(zip(*options, strict=True), types, strict=True)]

    def _noted(self, op: Op, results: list[Possible], inputs: list[Datum]) -> list[Possible]:
        """With what they rest on."""
        own = self.assumptions.stated(spelt_out(op))
        assumed = assumed_by(_tensors(inputs)) | ({own} if own else set())
        self.elements += sum(result.low.size for result in results)
        if any(result.why and result.low.dtype == bool for result in results):
            self.guesses |= any(x.low.dtype != bool and not x.is_bounded.all() for x in _tensors(inputs))
        return [result.assuming(assumed) for result in results]

    def _decided(self, op: Op, conditions: Sequence[Possible]) -> list[Array]:
        if why := first_why(conditions):
            raise Undecidable(f"which way {named(op)} goes depends on {why}")
        self._assumed |= assumed_by(conditions)
        return [condition.value for condition in conditions]

    def _control(self, op: Control, operands: list[Datum], frame: Frame, values: Values) -> Coroutine:
        if isinstance(op, ManualComputation):
            return self._manual(op, operands, frame, values)
        steps = op.steps(self._decided(op, operands) if isinstance(op, If | Case) else operands, frame)
        answer: Any = None
        while True:
            try:
                request = steps.send(answer)
            except StopIteration as stop:
                return list(stop.value)
            if isinstance(request, Launch):
                answer = self._launch(request, values)
                continue
            if not isinstance(request, Invoke):
                raise Undecidable(f"{named(op)} cannot be followed")
            answer = yield self._invoke(request, values, frame.grid, frame.process)
            if isinstance(op, While) and request.callee is op.cond:
                answer = self._decided(op, answer)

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
                across = partial(self._across, operands)
                results = reduced[key] = self._under_each_arithmetic(op, operands[position], frame, values, across)
            else:  # each process may take trees of its own
                results = [replace(result, choice=self.choices.repeated(result.choice)) for result in reduced[key]]
            if isinstance(op, ReduceScatter):
                results = [results[0].map(partial(_part, position, len(members), op.scatter_dimension))]
            answers.append(results)
        return answers

    def _across(self, members: list[list[Possible]], op: Op, frame: Frame, values: Values) -> list[Possible]:
        assert isinstance(op, Reduction)
        return Reductions(op, frame, values, self.choices).across(members)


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


def _tensors(data: Sequence[Datum]) -> list[Any]:
    return list(flattened(data))


def _running(instruction: Instruction, operands: Sequence[Datum], grid: Grid) -> Op:
    return checked_op(instruction, _sequential(operands), grid) if instruction.is_deferred else instruction.op


def _only_packs(op: Op) -> bool:
    """It passes its operands on as they are, or into or out of a tuple. A token is an empty one."""
    return isinstance(op, Identity) or not all(isinstance(t, TensorType) for t in op.operand_types + op.result_types)


def _is_beyond(op: Op) -> bool:
    return (isinstance(op, Control) and op.traits.accuracy != "exact") or (isinstance(op, Reduction) and not op.is_core)
