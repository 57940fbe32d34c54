"""A model under bisection: its steps, their values, and the parts that can be cut from it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...dialect.errors import Error, Unsupported
from ...dialect.locations import origin_of
from ...dialect.program import Function, Program, Value, values_used_by
from ...dialect.types import TOKEN, Array, TensorType, TupleType, Type
from ...interpreter.executable import Executable, flattened, nested
from ...interpreter.options import Options
from ...spec.execution import Datum
from ...spec.process_grid import UNKNOWN_GRID
from ...transforms.cutting import MAIN, cut
from ..judge.one_op import ResultVerdict
from .report import JudgedOp, Status
from .steps import Step, Unrolling, in_order, results_of
from .store import Store
from .trials import Case, Failure, Fault, Trials

SHARES = 4  # of the memory limit: one for the store, one for a run, and the rest for judging


class Blame(NamedTuple):
    """`step` is the one to name among the `steps` that fail together."""

    step: Step
    steps: Sequence[Step]
    fault: Fault
    tensor: str = ""  # the name of the illegal result


class Model:
    def __init__(self, program: Program, function: Function, arguments: Sequence[Array], trials: Trials) -> None:
        self.program, self.trials = program, trials
        self.steps = Unrolling(program, function, trials.limits, self.value_of)
        self.store = Store(trials.limits.memory // SHARES)
        self.judged: dict[Step, JudgedOp] = {}
        self.unconfirmed: list[Step] = []  # illegal and far off among the exposed ops, but in no smaller run
        self.keep(self.steps.arguments, arguments)

    def keep(self, values: Sequence[Value], arrays: Sequence[Array]) -> None:
        for value, datum in zip(values, nested(iter(arrays), [value.type for value in values]), strict=True):
            self.store[value] = datum

    def value_of(self, value: Value) -> Datum:
        """As the backend gave it. What it has not given, qreduce computes from what it has."""
        pending = [value]
        while pending:
            wanted = self._source(pending[-1])
            if wanted in self.store:
                pending.pop()
                continue
            step = self.steps.step_of[wanted]
            if missing := [used for used in values_used_by(step.operation) if self._source(used) not in self.store]:
                pending += missing
            else:
                self.evaluate(step)
        return self.store[self._source(value)]

    def arrays_of(self, values: Sequence[Value]) -> list[Array]:
        return list(flattened(list(map(self.value_of, values))))

    def evaluate(self, step: Step) -> None:
        """In place of the backend, which gets only what qreduce cannot run. What neither can run gives zeros."""
        case = self.case([step], step.operation.results)
        main = case.program.functions[MAIN]
        try:
            executable = Executable(case.program, main, UNKNOWN_GRID, on_grid=False)
            arrays = executable.run(case.arguments, Options(limits=self.trials.limits))
        except Error as error:
            try:
                arrays = self.trials.run(case)
            except Failure:
                types = [type for type in main.type.outputs if isinstance(type, TensorType) and type.is_static]
                if not isinstance(error, Unsupported) or self.trials.backend is None or types != [*main.type.outputs]:
                    raise error from None
                arrays = [np.zeros(type.static_shape, type.element.dtype) for type in types]
        self.keep(step.operation.results, arrays)

    def case(self, steps: Sequence[Step], outputs: Sequence[Value], *, apart: bool = False) -> Case:
        part = cut(self.program, [step.operation for step in steps], outputs, self.steps.aliases, apart=apart)
        return Case(part.program, self.arrays_of(part.inputs))

    def attempt(
        self,
        steps: Sequence[Step],
        test: Callable[[Case], Fault | None],
        outputs: Sequence[Value] | None = None,
        *,
        is_looped: bool = False,
    ) -> Blame | None:
        """By default the steps return no more than the rest of the model sees of them."""
        outputs = self.steps.outputs_of(steps) if outputs is None else outputs
        fault = test(self.case(steps, outputs)._replace(is_looped=is_looped))
        return self.blame(fault, steps, outputs) if fault else None

    def blame(self, fault: Fault, steps: Sequence[Step], outputs: Sequence[Value]) -> Blame:
        if fault.verdict is None:
            return Blame((steps or self.steps.top)[-1], steps, fault)
        value, name = [(value, name) for value in outputs for name in tensors_in(value)][fault.result]
        return Blame(self.steps.step_of.get(value, steps[-1]), steps, fault, name)

    def cone(self, step: Step, includes: Callable[[Step], bool], most: float) -> list[Step]:
        """The step and the nearest of those that it depends on."""
        found = {step: None}
        for user in (queue := [step]):
            for value in values_used_by(user.operation):
                maker = self.steps.step_of.get(self._source(value))
                if maker and maker not in found and len(found) < most and includes(maker):
                    found[maker] = None
                    queue.append(maker)
        return in_order(found)

    def judge(self, step: Step, results: Sequence[Datum] | None = None) -> list[ResultVerdict]:
        given = {value: self.value_of(value) for value in values_used_by(step.operation)}
        results = list(map(self.value_of, results_of([step]))) if results is None else results
        return self.trials.judge(step.op, given, results)

    def record(self, step: Step, verdicts: Sequence[ResultVerdict], status: Status | None = None) -> None:
        if status is None and any(verdict.is_illegal for verdict in verdicts):
            status = "illegal"
        status = status or ("bounded" if all(verdict.is_bounded for verdict in verdicts) else "open")
        error = max((verdict.share for verdict in verdicts), default=0.0)
        self.judged[step] = JudgedOp(step.name, step.operation.name, *self.place(step), status, error)

    def place(self, step: Step) -> tuple[int, str | None]:
        operation = step.operation
        return self.program.source.place(operation.offset)[0], origin_of(operation.location, self.program.aliases)

    def _source(self, value: Value) -> Value:
        root = self.steps.root(value)
        return value if root not in self.store and value in self.store else root


def tensors_in(value: Value) -> list[str]:
    """Their names in a trace."""
    return [name for name, _ in named_tensors(value.name, value.type)]


def named_tensors(name: str, type: Type) -> list[tuple[str, Type]]:
    if not isinstance(type, TupleType):
        return [] if type == TOKEN else [(name, type)]
    return [pair for i, element in enumerate(type.elements) for pair in named_tensors(f"{name}[{i}]", element)]
