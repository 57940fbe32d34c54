"""Keeps every value of a run under a name that says where and when it was computed."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..dialect.program import Region, Value
from ..dialect.types import Array
from ..interpreter.evaluator import Frame
from ..interpreter.executable import Executable
from ..interpreter.options import Observer
from ..spec.companions.control_flow import Caller, Case, While
from ..spec.companions.parallel import ManualComputation, RunParallel
from ..spec.execution import Datum
from ..spec.op import Op

BYTES_PER_ENTRY = 256  # what Python spends on a name and an array, beside the data


@dataclass(slots=True)
class _Scope:
    """One run of one region."""

    prefix: str
    pending: list[Op]  # the op that is running comes last
    turns: Counter[Region] = field(default_factory=Counter)


class Trace(Observer):
    """The names are a stored format, which docs/inspecting.md defines."""

    def __init__(self, programs: Sequence[Executable]) -> None:
        self.values: dict[str, Array] = {}
        self._roots = {p.program: f"program[{i}]/" if len(programs) > 1 else "" for i, p in enumerate(programs)}
        self._scopes: dict[int, _Scope] = {}
        self._size = 0

    def entered(self, frame: Frame, region: Region, arguments: Sequence[Datum]) -> None:
        if outer := self._scopes.get(id(frame.parent)):
            prefix = f"{outer.prefix}{op_name(outer.pending[-1])}/{_step(outer, region, frame)}/"
        else:
            prefix = self._roots[frame.plan.program] + (f"{_process(frame)}/" if frame.grid.size > 1 else "")
        for argument, datum in zip(region.arguments, arguments, strict=True):
            self._keep(prefix + argument.name, datum, frame)
        if instructions := frame.plan.instructions[region]:
            self._scopes[id(frame)] = _Scope(prefix, [instruction.op for instruction in reversed(instructions)])

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        scope = self._scopes[id(frame)]
        for result, datum in zip(op.operation.results, results, strict=True):
            self._keep(scope.prefix + result_name(op, result), datum, frame)
        scope.pending.pop()
        scope.turns.clear()
        if not scope.pending:
            del self._scopes[id(frame)]

    def _keep(self, name: str, datum: Datum, frame: Frame) -> None:
        if isinstance(datum, tuple):
            for i, element in enumerate(datum):
                self._keep(f"{name}[{i}]", element, frame)
            return
        self._size += datum.nbytes + len(name) + BYTES_PER_ENTRY
        frame.limits.require_memory(self._size, "the trace")
        self.values[name] = np.array(datum, order="C")


def result_name(op: Op, result: Value) -> str:
    """As the text has it. A result that the text does not name goes by the place of its op."""
    if result.offset != op.operation.offset:
        return result.name
    return f"{_place(op)}#{op.operation.results.index(result)}"


def op_name(op: Op) -> str:
    results = op.operation.results
    return result_name(op, results[0]).removesuffix("#0") if results else _place(op)


def _place(op: Op) -> str:
    return "{}:{}".format(*op.program.source.place(op.operation.offset))


def _process(frame: Frame) -> str:
    replica, partition = frame.process
    return f"process[{replica * frame.grid.partitions + partition}]"


def _step(outer: _Scope, region: Region, frame: Frame) -> str:
    op = outer.pending[-1]
    if isinstance(op, ManualComputation | RunParallel):
        return _process(frame)
    outer.turns[region] += 1
    return step_name(op, region, outer.turns[region] - 1)


def step_name(op: Op, region: Region, turn: int) -> str:
    """The part of a path that leads from an op into a function or one of its regions."""
    if isinstance(op, Caller):  # the op already tells callees apart, so a name that is unfit for a path may be tamed
        return "@" + re.sub(r"[^\w$.\-]", "_", op.callee, flags=re.ASCII)[:100]
    position = op.operation.regions.index(region)
    if isinstance(op, Case):
        return f"branches[{position}]"
    name = op.region_fields[position].name
    return f"{name}[{turn}]" if isinstance(op, While) else name
