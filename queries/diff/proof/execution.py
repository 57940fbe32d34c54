"""Runs a program on terms. Calls are inlined, loops unrolled, and both sides of an open branch are taken."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....analysis.folds import has_an_order
from ....dialect.limits import Limits
from ....dialect.printer import attribute_text
from ....dialect.program import Function, Value
from ....dialect.types import I1, Array, TensorType, TupleType, Type, tensors_among
from ....interpreter.deferred import checked_op
from ....interpreter.evaluator import Frame
from ....interpreter.executable import Executable, flattened, nested
from ....interpreter.memory import Memory
from ....interpreter.options import Options
from ....interpreter.plan import Instruction, may_hide_a_fold
from ....interpreter.processes import Arrival, Coroutine, Post, advance, run_grid
from ....interpreter.rendezvous import sharing
from ....spec.collective import Collective
from ....spec.companions.control_flow import Case, If, While
from ....spec.companions.manual_sharding import FullToShard, ManualBorder
from ....spec.companions.parallel import ManualComputation
from ....spec.execution import Datum, Invoke, Launch, Transfer
from ....spec.op import Control, Op
from ....spec.process_grid import Grid
from ....spec.reduction import Reduction
from ...wording import named
from .budget import Stopped
from .folding import Folding
from .heads import plain
from .modelled import modelled, promises_of, reductions_of, sizes_implied
from .tensors import is_symbolic

Parameters = dict[tuple[object, ...], Array]


class Run(NamedTuple):
    results: list[Array]
    promises: list[Array]  # booleans; the program is undefined unless all are true
    effects: list[Array]  # a term for each check, which must be the same in both programs


class _Scope(NamedTuple):
    frame: Frame
    path: Array | None = None  # the condition on which it runs, inside an open branch
    depth: int = 0  # of regions that are run on parameters


class Execution:
    """`parameters` stand for the arguments of regions. Both programs use them, so equal regions give equal terms."""

    def __init__(self, executable: Executable, folding: Folding, limits: Limits, parameters: Parameters) -> None:
        self.executable, self.folding, self.ops, self.parameters = executable, folding, folding.ops, parameters
        self.promises: list[Array] = []
        self.effects: list[Array] = []
        self.unmodelled: list[Op] = []
        self._root = Frame(executable.plan, Options(limits=limits), Memory(limits), Grid(), (0, 0), executable.function)

    def run(self, arguments: Sequence[Array]) -> Run:
        grid, function = self.executable.grid, self.executable.function
        processes = self.executable.processes
        shares = [[x[i, ...] if grid else x for x in arguments] for i in range(processes.size)]
        launch = Launch(processes, [Invoke(function, nested(iter(own), function.type.inputs)) for own in shares])
        results = [list(flattened(own)) for own in self._launch(launch, _Scope(self._root))]
        if grid:
            results = [[np.stack(list(map(self.ops.lifted, parts))) for parts in zip(*results, strict=True)]]
        return Run(results[0], self.promises, self.effects)

    def _launch(self, launch: Launch, outer: _Scope) -> list[list[Datum]]:
        grid = launch.grid
        outer.frame.limits.require("processes", grid.size, f"the grid has {grid.size:,} processes")
        scopes = [outer._replace(frame=replace(outer.frame, grid=grid, process=process)) for process in grid.processes]
        return run_grid(grid, list(map(self._invoke, launch.invocations, scopes)))

    def _invoke(self, invocation: Invoke, outer: _Scope) -> Coroutine:
        region, plan = invocation.region, self.executable.plan
        depth = outer.frame.depth + isinstance(invocation.callee, Function)
        outer.frame.limits.require("call_depth", depth, f"calls recurse or nest {depth:,} deep")
        values = {value: outer.frame.values[value] for value in plan.captured[region]}
        values.update(zip(region.arguments, invocation.arguments, strict=True))
        scope = outer._replace(frame=replace(outer.frame, values=values, depth=depth))
        for instruction in plan.instructions[region]:
            self.ops.graph.budget.spend()
            operation = instruction.op.operation
            operands = [values[operand] for operand in operation.operands]
            op = self._checked(instruction, operands, scope) if instruction.is_deferred else instruction.op
            if isinstance(op, Control):
                results = yield from self._control(op, operands, scope)
            elif isinstance(op, Collective) and (scope.path is not None or scope.depth):
                raise Stopped(f"whether {named(op)} runs depends on the inputs")
            elif isinstance(op, Collective) and (group := op.group_of.get(scope.frame.process)):
                results = yield Arrival(op, group, op.channel_id, (operands, scope), self._meet)
            elif isinstance(op, Collective):
                results = op.outside_every_group(operands)
            else:
                results = self._evaluate(op, operands, scope)
            for value, result in zip(operation.results, results, strict=True):
                values[value] = self._typed(result, value, op)
        return [values[value] for value in region.returned]

    def _typed(self, datum: Datum, value: Value, op: Op) -> Datum:
        if not isinstance(type := value.type, TensorType):
            return datum
        datum = self.ops.settled(datum, plain(type.element))
        if datum.ndim != type.rank or any(a not in (None, b) for a, b in zip(type.shape, datum.shape, strict=True)):
            raise Stopped(f"the result of {named(op)} does not have the shape of its type")
        return datum

    def _checked(self, instruction: Instruction, operands: list[Datum], scope: _Scope) -> Op:
        if instruction.op.reads_operand_values:
            for position, sizes in sizes_implied(instruction.op, operands):
                self._promise(self.ops.compare("EQ", operands[position], sizes), scope)
                operands[position] = sizes
        return checked_op(instruction, operands, scope.frame.grid)

    def _promise(self, holds: Array, scope: _Scope) -> None:
        if scope.depth and (is_symbolic(holds) or not holds.all()):
            raise Stopped("a loop or a region that is not unrolled makes a promise about its operands")
        self.promises.append(holds if scope.path is None else self.ops.select(scope.path, holds, np.array(True)))

    def _evaluate(self, op: Op, operands: list[Datum], scope: _Scope) -> list[Datum]:
        frame = scope.frame
        for holds in promises_of(self.ops, op, operands):
            self._promise(holds, scope)
        if isinstance(op, FullToShard):  # no function of its own attributes: the process and another op pick the part
            return list(op.evaluate([self.ops.lifted(operands[0])], frame))
        captured = [frame.values[value] for region in op.operation.regions for value in region.captured]
        is_open = self.folding.takes_any_order and (has_an_order(op) or may_hide_a_fold(op, frame.plan))
        if not is_symbolic([operands, captured]) and not is_open:
            return frame.evaluate(op, operands)
        found = modelled(self.folding, op, operands, frame)
        return self._unmodelled(op, operands, scope) if found is None else found

    def _unmodelled(self, op: Op, operands: Sequence[Datum], scope: _Scope, key: object = None) -> list[Datum]:
        """Its results are some function of its attributes, its operands, and what its regions make of parameters."""
        self.unmodelled.append(op)
        inner, data = scope._replace(depth=scope.depth + 1), list(flattened(operands))
        for region in op.operation.regions:
            arguments = [self._parameter(op, x.type, (scope.depth, i)) for i, x in enumerate(region.arguments)]
            returned = advance([self._invoke(Invoke(region, arguments), inner)])
            assert isinstance(returned, list)
            data += flattened(returned)
        regions = tuple(region.type for region in op.operation.regions)
        call = self.ops.called((*_form(op), op.result_types, regions, key), data)
        if not op.result_types:
            if scope.depth or scope.path is not None:
                raise Stopped(f"whether {named(op)} runs depends on the inputs")
            self.effects.append(call)
        types = list(tensors_among(op.result_types))
        shapes = [type.shape for type in types] if all(type.is_static for type in types) else op.result_shapes()
        if any(None in shape for shape in shapes) or len(shapes) != len(types):
            raise Stopped(f"the shapes of the results of {named(op)} depend on the inputs")
        rows: Any = enumerate(zip(shapes, types, strict=True))
        results = [self.ops.elements(call, i, shape, plain(type.element)) for i, (shape, type) in rows]
        return nested(iter(results), op.result_types)

    def _parameter(self, op: Op, type: Type, place: tuple[object, ...]) -> Datum:
        if isinstance(type, TupleType):
            return tuple(self._parameter(op, each, (*place, i)) for i, each in enumerate(type.elements))
        if not isinstance(type, TensorType):
            return ()  # a token
        if not type.is_static:
            raise Stopped(f"a region of {named(op)} takes {type}")
        if (key := (*place, type.shape, plain(type.element))) not in self.parameters:
            self.parameters[key] = self.ops.variables(type.static_shape, plain(type.element))
        return self.parameters[key]

    def _control(self, op: Control, operands: list[Datum], scope: _Scope) -> Coroutine:
        if isinstance(op, If | Case) and is_symbolic(operands[0]):
            return (yield from self._branches(op, operands[0], scope))
        steps = op.steps(operands, scope.frame)
        answer: Any = None
        while True:
            try:
                request = steps.send(answer)
            except StopIteration as stop:
                return list(stop.value)
            if isinstance(request, Invoke):
                answer = yield self._invoke(request, scope)
                if isinstance(op, While) and request.callee is op.cond and is_symbolic(answer[0]):
                    return self._unmodelled(op, request.arguments, scope)
            elif isinstance(request, Launch):
                answer = self._launch(request, scope)
            elif scope.path is not None or scope.depth:
                raise Stopped(f"whether {named(op)} runs depends on the inputs")
            elif isinstance(request, Transfer):
                answer = yield Post(op, request)
            else:
                answer = yield sharing(op, request)
            if isinstance(op, ManualComputation | ManualBorder) and not isinstance(request, Invoke):
                answer = [list(map(self.ops.lifted, own)) for own in answer]

    def _branches(self, op: If | Case, selector: Array, scope: _Scope) -> Coroutine:
        ops, regions = self.ops, op.operation.regions
        numbers = [np.array(i, np.int32) for i in range(len(regions) - 1)]
        conditions = [selector] if isinstance(op, If) else [ops.compare("EQ", selector, i) for i in numbers]
        otherwise = np.array(True)
        for condition in conditions:
            otherwise = ops.select(condition, np.array(False), otherwise)
        results: list[Array] = []
        for region, condition in reversed(list(zip(regions, [*conditions, otherwise], strict=True))):
            path = condition if scope.path is None else ops.apply("and", scope.path, condition)
            own = list(flattened((yield self._invoke(Invoke(region, ()), scope._replace(path=path)))))
            if any(a.shape != b.shape for a, b in zip(own, results, strict=False)):
                raise Stopped(f"the shapes of the results of {named(op)} depend on the inputs")
            results = [ops.select(condition, a, b) for a, b in zip(own, results, strict=True)] if results else own
        return nested(iter(results), op.result_types)

    def _meet(self, members: Sequence[Arrival]) -> list[list[Datum]]:
        operands, first = [member.offer[0] for member in members], members[0].op
        if (
            any(member.op.operation is not first.operation for member in members)
            and len({_form(m.op) for m in members}) > 1
        ):
            raise Stopped(f"processes meet {named(first)} with another op")
        if not isinstance(first, Reduction):
            return first.evaluate([list(map(self.ops.lifted, own)) for own in operands], self._root)
        results = []
        for position, member in enumerate(members):
            op, scope = member.op, member.offer[1]
            found = reductions_of(self.folding, op, scope.frame)
            everyones = [x for own in operands for x in own]
            results.append(
                found.across(operands, position) if found else self._unmodelled(op, everyones, scope, position)
            )
        return results


def _form(op: Op) -> tuple[object, ...]:
    attributes = tuple(sorted((name, attribute_text(x)) for name, x in op.operation.attributes.items()))
    return op.name, attributes, op.operand_types


def conjuncts(run: Run, folding: Folding) -> Array:
    """The distinct terms of a run's promises that are not simply true."""
    ops = folding.ops
    terms = [ops.terms(np.asarray(holds)).reshape(-1) for holds in [np.array(True, I1.dtype), *run.promises]]
    return np.setdiff1d(np.concatenate(terms), terms[0])
