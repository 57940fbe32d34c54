"""A run of a model as a tree of steps. Each is one evaluation of one op, with values of its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, cast

from ...dialect.builder import Builder
from ...dialect.limits import Limits
from ...dialect.program import Function, Operation, Program, Region, Value, values_used_by
from ...dialect.types import TensorType
from ...spec.companions.control_flow import Caller, Case, If, While
from ...spec.companions.sources import Constant
from ...spec.execution import Datum, Execution, Invoke
from ...spec.op import Op
from ...spec.registry import op_class
from ..trace import op_name, result_name, step_name


@dataclass(eq=False)
class Step:
    operation: Operation  # a copy, whose results are named as in a trace
    name: str
    position: tuple[int, ...]  # among the steps of each region around it; these sort in the order of the run
    op: Op | None  # None if it is out of qreduce's scope
    inner: list["Step"] | None = None  # once it is unrolled

    @property
    def is_constant(self) -> bool:
        return self.operation.name == Constant.name

    @property
    def is_scalar(self) -> bool:
        return all(isinstance(type, TensorType) and type.size == 1 for type in self.operation.result_types)

    @property
    def can_unroll(self) -> bool:
        if isinstance(self.op, Caller):
            return self.op.function.body is not None
        return isinstance(self.op, If | Case | While)

    def leaves(self) -> Iterator["Step"]:
        if self.inner is None:
            yield self
        for step in self.inner or ():
            yield from step.leaves()


class Unrolling:
    """Calls, branches and loops are opened on demand. `value_of` is asked for the conditions that decide the way."""

    def __init__(
        self, program: Program, function: Function, limits: Limits, value_of: Callable[[Value], Datum]
    ) -> None:
        assert function.body is not None
        self.program, self.limits, self._value_of = program, limits, value_of
        self.aliases: dict[Value, Value] = {}  # from the result of an unrolled step to what its region returned
        self.passed: list[tuple[Step, str, Value]] = []  # each argument of an inner region, by its name in a trace
        self.step_of: dict[Value, Step] = {}
        self.top: list[Step] = []
        self.arguments = function.body.arguments
        self.returned = self._enter(function.body, {value: value for value in self.arguments}, "", (), self.top)

    def root(self, value: Value) -> Value:
        while value in self.aliases:
            value = self.aliases[value]
        return value

    def walk(self, steps: Iterable[Step], opens: Callable[[Step], bool] = lambda step: True) -> Iterator[Step]:
        """The innermost steps. A condition is asked for only after all steps before it have been given."""
        for step in steps:
            if step.can_unroll and opens(step):
                yield from self.walk(self.unrolled(step), opens)
            else:
                yield step

    def unrolled(self, step: Step) -> Iterator[Step]:
        op, depth = step.op, len(step.position)
        assert isinstance(op, Caller | If | Case | While)
        self.limits.require("call_depth", depth, f"{op.program.place(op.operation)}: calls nest {depth:,} deep")
        operands: list[Any] = step.operation.operands
        if isinstance(op, If | Case):
            operands = list(map(self._value_of, operands))
        requests = op.steps(operands, cast(Execution, SimpleNamespace(limits=self.limits)))
        step.inner, turn = [], 0
        answer: Any = None
        while True:
            try:
                request = requests.send(answer)
            except StopIteration as stop:
                self.aliases.update(zip(step.operation.results, stop.value, strict=True))
                return
            assert isinstance(request, Invoke)
            start = len(step.inner)
            answer = self._invoke(step, request, turn)
            yield from step.inner[start:]
            if isinstance(op, While) and request.callee is op.cond:
                answer = list(map(self._value_of, answer))
            else:
                turn += 1

    def each_region_once(self, step: Step) -> list[Step]:
        """Also those that the run does not enter, which a compiler sees all the same."""
        step.inner = []
        for region in step.operation.regions:
            self._invoke(step, Invoke(region, step.operation.operands[: len(region.arguments)]), 0)
        return step.inner

    def with_constants(self, steps: Sequence[Step]) -> list[Step]:
        """Backends treat a constant otherwise than an argument, so the ones that the steps use come along."""
        makers = (self.step_of.get(self.root(value)) for step in steps for value in values_used_by(step.operation))
        constants = [step for step in makers if step and step.is_constant]
        inside = {leaf for step in steps for leaf in step.leaves()}
        return in_order({*steps, *(step for step in constants if step not in inside)})

    def outputs_of(self, steps: Sequence[Step]) -> list[Value]:
        """The results that the rest of the model sees, and those that nothing uses."""
        own = {leaf for step in steps for leaf in step.leaves()}
        inside, outside = set[Value](), set(map(self.root, self.returned))
        for leaf in (leaf for step in self.top for leaf in step.leaves()):
            (inside if leaf in own else outside).update(map(self.root, values_used_by(leaf.operation)))
        loops = [step for step in steps if isinstance(step.op, While)]  # a counter shows a wrong number of turns
        hidden = inside - outside - set(map(self.root, results_of(loops)))
        made = [step for step in steps if not step.is_constant] or steps
        return [value for value in results_of(made) if self.root(value) not in hidden] or results_of(made[-1:])

    def _invoke(self, step: Step, request: Invoke, turn: int) -> list[Value]:
        assert step.op is not None and step.inner is not None
        region = request.region
        prefix = f"{step.name}/{step_name(step.op, region, turn)}/"
        values = {value: value for value in region.captured}
        values.update(zip(region.arguments, request.arguments, strict=True))
        self.passed += [(step, prefix + argument.name, values[argument]) for argument in region.arguments]
        return self._enter(region, values, prefix, step.position, step.inner)

    def _enter(
        self, region: Region, values: dict[Value, Value], prefix: str, around: tuple[int, ...], steps: list[Step]
    ) -> list[Value]:
        """Appends a step for each op of the region, and gives what it returns."""
        builder = Builder()
        for operation in region.operations[:-1]:
            results = builder.copy(operation, values)
            copy, kind = builder.operations[-1], op_class(operation)
            unnamed = Op(operation, self.program)
            for new, old in zip(results, operation.results, strict=True):
                new.name = prefix + result_name(unnamed, old)
            op = kind(copy, self.program) if kind else None
            steps.append(Step(copy, prefix + op_name(unnamed), (*around, len(steps)), op))
            self.step_of.update(dict.fromkeys(results, steps[-1]))
        return [values[value] for value in region.returned]


def in_order(steps: Iterable[Step]) -> list[Step]:
    return sorted(steps, key=lambda step: step.position)


def results_of(steps: Iterable[Step]) -> list[Value]:
    return [result for step in steps for result in step.operation.results]
