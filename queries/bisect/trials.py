"""Runs parts of a model on a backend, and judges what comes back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...analysis.bounds.assumptions import DEFAULT_ASSUMPTIONS, Assumptions
from ...dialect.attributes import Symbol
from ...dialect.builder import Builder
from ...dialect.diagnostics import counted
from ...dialect.errors import Error
from ...dialect.limits import DEFAULT_LIMITS, Limits
from ...dialect.printer import print_program
from ...dialect.program import Program, Value
from ...dialect.types import TYPE_OF_DTYPE, Array, TensorType, Type
from ...files.npy import restored
from ...spec.companions.control_flow import Call
from ...spec.execution import Datum
from ...spec.op import Op
from ...spec.predicates import merged
from ...transforms.cutting import MAIN, in_a_loop
from ..judge.one_op import ResultVerdict, judge_op
from .report import Outcome

Backend: TypeAlias = Callable[[str, Sequence[Array]], Sequence[Array]]  # runs @main of a text, or raises `Failure`
Progress: TypeAlias = Callable[[str], object]  # told what is being done, once for each op and each run

_MOST_HANGS = 16  # each costs the whole timeout


class Failure(Exception):
    """The backend gave no results that could be judged."""

    def __init__(self, outcome: Outcome, reason: str, *, is_hang: bool = False) -> None:
        super().__init__(reason)
        self.outcome, self.reason, self.is_hang = outcome, reason, is_hang


class Case(NamedTuple):
    program: Program
    arguments: Sequence[Array]
    is_looped: bool = False  # the backend gets the ops as the one turn of a loop, which changes no result

    def as_given(self) -> tuple[str, Sequence[Array]]:
        looped = in_a_loop(self.program) if self.is_looped else None
        arguments = [*self.arguments, np.ones((), np.int32)] if looped else self.arguments
        return print_program(looped or self.program, locations=False), arguments


@dataclass(frozen=True)
class Fault:
    """A case that fails. If a result is illegal, `result` is its position."""

    case: Case
    outcome: Outcome
    reason: str = ""
    results: Sequence[Array] = ()
    result: int = 0
    verdict: ResultVerdict | None = None
    is_hang: bool = False


@dataclass(kw_only=True)
class Trials:
    backend: Backend | None = None
    arithmetic: str | None = None
    assumptions: Assumptions = DEFAULT_ASSUMPTIONS
    limits: Limits = DEFAULT_LIMITS
    progress: Progress = field(default=lambda doing: None)
    doing: str = "running the model"
    runs: int = 0
    hangs: int = 0

    def run(self, case: Case, text: str | None = None) -> list[Array]:
        """Raises `Failure`."""
        if self.backend is None:
            raise Failure("refusal", "there is no backend")
        self.runs += 1
        self.progress(self.doing)
        results = self.backend(text, case.arguments) if text else self.backend(*case.as_given())
        types = case.program.functions[MAIN].type.outputs
        if len(results) != len(types):
            raise Failure("illegal", f"it gave {counted(len(results), 'result')}, but must give {len(types)}")
        arrays = list(map(_as_given, results, types))
        for array, type in zip(arrays, types, strict=True):
            if not _has_type(array, type):
                raise Failure("illegal", f"it gave {_type_of(array)} for a result of type {type}")
        return arrays

    def failure(self, case: Case) -> Fault | None:
        """After many hangs nothing more is tried, so that a search ends with what it has."""
        try:
            if self.hangs < _MOST_HANGS:
                self.run(case)
        except Failure as failure:
            self.hangs += failure.is_hang
            return Fault(case, failure.outcome, failure.reason, is_hang=failure.is_hang)
        return None

    def illegality(self, case: Case) -> Fault | None:
        """A case that the backend cannot run shows no wrong value."""
        try:
            return self.refuted(case, self.run(case))
        except Failure:
            return None

    def refuted(self, case: Case, results: Sequence[Array]) -> Fault | None:
        for i, verdict in enumerate(self.judge_case(case, results)):
            if verdict.is_illegal:
                return Fault(case, "illegal", results=results, result=i, verdict=verdict)
        return None

    def judge_case(self, case: Case, results: Sequence[Array], *, may_be_fused: bool = False) -> list[ResultVerdict]:
        builder, type = Builder(), case.program.functions[MAIN].type
        builder.emit("func.call", list(map(builder.value, type.inputs)), type.outputs, {"callee": Symbol(MAIN)})
        call = Call(builder.operations[0], case.program)
        return self.judge(call, dict(zip(call.operation.operands, case.arguments, strict=True)), results, may_be_fused)

    def judge(
        self, op: Op | None, given: dict[Value, Datum], results: Sequence[Datum], may_be_fused: bool = False
    ) -> list[ResultVerdict]:
        """An op that qreduce cannot run, on these operands or within the limits, is left open."""
        options: dict[str, Any] = {
            "arithmetic": self.arithmetic,
            "assumptions": self.assumptions,
            "limits": self.limits,
        }
        try:
            if op is not None:
                operands = [given[value] for value in op.operation.operands]
                return judge_op(op, operands, results, given, may_be_fused=may_be_fused, **options)
        except Error:
            pass
        return [ResultVerdict(0, False, 0.0)]


def _as_given(given: object, type: Type) -> Array:
    array = np.asarray(given)
    return restored(array, type.element.dtype) if isinstance(type, TensorType) else array


def _has_type(array: Array, type: Type) -> bool:
    is_tensor = isinstance(type, TensorType) and array.dtype == type.element.dtype
    return is_tensor and isinstance(type, TensorType) and merged([type.shape, array.shape]) is not None


def _type_of(array: Array) -> str:
    known = TYPE_OF_DTYPE.get(array.dtype)
    return str(TensorType(array.shape, known)) if known else f"an array of {array.dtype}"
