"""Runs regions op by op."""

import dataclasses
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ..dialect.deadline import TimeUp
from ..dialect.errors import CheckFailed, Error, InputError, LimitExceeded, Unsupported
from ..dialect.limits import Limits
from ..dialect.program import Function, Region, Value
from ..dialect.types import Array, TensorType
from ..spec.collective import Collective
from ..spec.companions.contraction import Contraction
from ..spec.companions.control_flow import Caller, Case, If, While
from ..spec.execution import Computation, Datum, Invoke, Launch, Transfer
from ..spec.op import Control, Op
from ..spec.process_grid import Grid, ProcessId
from ..spec.schedules import Schedule
from .deferred import checked_op_and_size, typed
from .instructions import Instruction
from .kernels.products import sum_of_products
from .kernels.registry import kernel_of
from .loops import loop
from .memory import OUT_OF_MEMORY, SMALL, Memory
from .options import Options
from .plan import Plan
from .processes import Arrival, Coroutine, Post, advance, run_grid
from .rendezvous import arrival_at, sharing
from .shortcuts import DEEPEST_INLINED

_LANES_A_STEP = 1 << 14  # one element of this many windows takes about as long as a turn of a loop
_PLACELESS = (CheckFailed, InputError, LimitExceeded, Unsupported)  # spec/ raises these without a place


@dataclasses.dataclass(slots=True)
class Frame:
    """One process in one region. It is the `Execution` that definitions and kernels see."""

    plan: Plan
    options: Options
    memory: Memory
    grid: Grid
    process: ProcessId
    function: Function
    depth: int = 0
    values: dict[Value, Datum] = dataclasses.field(default_factory=dict)
    parent: "Frame | None" = None  # the frame that invoked this one

    @property
    def schedule(self) -> Schedule:
        return self.options.schedule

    @property
    def limits(self) -> Limits:
        return self.options.limits

    def under(self, **options: Any) -> "Frame":
        """This frame with other options, such as another schedule."""
        return dataclasses.replace(self, options=dataclasses.replace(self.options, **options))

    def evaluate(self, op: Op, operands: Sequence[Datum]) -> list[Datum]:
        """Run an op that is not `Control`. A collective takes and gives a list for each member."""
        own = list(operands)  # a kernel may write to what only its list holds
        return kernel_of(op)(op, own, self) if self.options.uses_kernels else op.evaluate(operands, self)

    def computation(self, region: Region) -> Computation:
        if body := self.plan.scalar_program(region):
            return body.bind(self.values)
        unobserved = self.under(observers=())
        dtypes = [type.element.dtype for type in region.type.outputs if isinstance(type, TensorType)]

        def lane_by_lane(*arguments: Array) -> Sequence[Array]:
            lanes = np.broadcast_arrays(*arguments)
            results = [np.empty(lanes[0].shape, dtype) for dtype in dtypes]
            for index in np.ndindex(lanes[0].shape):
                outcome = advance([unobserved.invoke(Invoke(region, [lane[(*index, ...)] for lane in lanes]))])
                if isinstance(outcome, Arrival | Post):
                    raise Unsupported(f"cannot run {outcome.op.operation.name} inside a region that works on scalars")
                for result, element in zip(results, outcome, strict=True):
                    result[index] = element
            return results

        return lane_by_lane

    def sum_of_products(self, op: Contraction, lhs: Array, rhs: Array) -> Array:
        return sum_of_products(op, lhs, rhs, self)

    def admit_windows(self, size: int, windows: int, elements: int) -> None:
        """Padding and overlap can make the work far larger than the tensors. What goes beyond them counts as a loop."""
        steps = size * -(-windows // _LANES_A_STEP) - elements
        self.limits.require("loop_steps", steps, f"folding windows of {size:,} elements takes {steps:,} steps")

    def invoke(self, invocation: Invoke, grid: Grid | None = None, process: ProcessId | None = None) -> Coroutine:
        """The coroutine that runs a function, or a region that may use this frame's values."""
        callee, function, depth = invocation.callee, self.function, self.depth
        if isinstance(callee, Function):
            assert callee.body is not None
            function, region, depth = callee, callee.body, depth + 1
            if depth > self.limits.call_depth:
                self.limits.require("call_depth", depth, f"the calls of @{callee.name} recurse or nest {depth:,} deep")
        else:
            region = callee
        values = {value: self.values[value] for value in self.plan.captured[region]}
        values.update(zip(region.arguments, invocation.arguments, strict=True))
        place = grid or self.grid, process or self.process
        return Frame(self.plan, self.options, self.memory, *place, function, depth, values, self)._run(region)

    def launch(self, launch: Launch) -> list[list[Datum]]:
        grid = launch.grid
        self.limits.require("processes", grid.size, f"the grid has {grid.size:,} processes")
        pairs = zip(launch.invocations, grid.processes, strict=True)
        return run_grid(grid, [self.invoke(invocation, grid, process) for invocation, process in pairs])

    def _run(self, region: Region) -> Coroutine:
        values, observers = self.values, self.options.observers
        for observer in observers:
            observer.entered(self, region, [values[argument] for argument in region.arguments])
        uses_kernels, instructions = self.options.uses_kernels, self.plan.instructions[region]
        if self._is_unwatched:
            constants, instructions = self.plan.shortcut(region)
            values.update(constants)
        for instruction in instructions:
            op, size, working = instruction.op, instruction.size, instruction.working
            operands = [values[operand] for operand in instruction.operands]
            for value in instruction.handed_over:
                del values[value]
            try:
                if instruction.is_deferred:
                    op, size, working = checked_op_and_size(instruction, operands, self.grid)
                if self.memory.in_use + size + working > self.options.limits.memory:
                    self.memory.reserve(size)
                    self.memory.reserve_working_space(size + working)
                if instruction.is_simple:
                    results = instruction.kernel(op, operands, self) if uses_kernels else op.evaluate(operands, self)
                elif isinstance(op, Control):
                    results = yield from self._control(op, operands, instruction)
                else:
                    assert isinstance(op, Collective)
                    arrival = arrival_at(op, operands, self)
                    results = op.outside_every_group(operands) if arrival is None else (yield arrival)
            except (*_PLACELESS, MemoryError) as error:
                raise _placed(error, op) from None
            except TimeUp as stop:
                stop.place = stop.place or f"{op.program.place(op.operation)}: {op.name}: "
                raise
            for i, result in enumerate(instruction.results):
                values[result] = results[i] = results[i] if instruction.is_postponed else typed(results[i], result, op)
            if size >= SMALL or instruction.is_postponed:
                self.memory.hold(results)
            for observer in observers:
                observer.evaluated(self, op, operands, results)
                for skipped in instruction.skipped:
                    observer.evaluated(self, skipped, (), ())
            del operands, results
            for value in instruction.last_uses:
                values.pop(value, None)
        return [values[value] for value in region.returned]

    @property
    def _is_unwatched(self) -> bool:
        """Whether nothing can tell if ops are skipped: no observer, and no limit that an inlined call would pass."""
        options = self.options
        if options.observers and any(observer.needs_every_op for observer in options.observers):
            return False
        return options.uses_kernels and self.depth + DEEPEST_INLINED <= options.limits.call_depth

    def _control(self, op: Control, operands: list[Datum], instruction: Instruction) -> Coroutine:
        has_open_sizes, is_unwatched = instruction.is_deferred, self._is_unwatched
        if isinstance(op, While) and is_unwatched and not has_open_sizes:
            return (yield from loop(op, operands, self, self.plan, self.invoke))
        steps = op.steps(operands, self)
        answer: Any = None
        while True:
            try:
                request = steps.send(answer)
            except StopIteration as stop:
                return list(stop.value)
            if isinstance(request, Invoke):
                if has_open_sizes and isinstance(request.callee, Region):
                    list(map(typed, request.arguments, request.callee.arguments, repeat(op)))
                callee = self.invoke(request)
                if is_unwatched:
                    self._hand_over(instruction, operands)
                answer = yield callee
            elif isinstance(request, Launch):
                answer = self.launch(request)
            elif isinstance(request, Transfer):
                answer = yield Post(op, request)
            else:
                answer = yield sharing(op, request)

    def _hand_over(self, instruction: Instruction, operands: list[Datum]) -> None:
        """Let go of what only the callee still needs, so that it can update that in place."""
        if isinstance(instruction.op, Caller):
            operands.clear()
        elif isinstance(instruction.op, If | Case):
            for value in instruction.last_uses:
                self.values.pop(value, None)


def _placed(error: BaseException, op: Op) -> Error:
    """The error with the place of the innermost op that met it."""
    if isinstance(error, MemoryError):
        error = LimitExceeded(OUT_OF_MEMORY)
    assert isinstance(error, Error)
    if not hasattr(error, "_op"):
        name = op.name.removeprefix("stablehlo.custom_call")
        error.args = (f"{op.program.place(op.operation)}: {name}: {error}",)
        error.__dict__["_op"] = name
    return error
