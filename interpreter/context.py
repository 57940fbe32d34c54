"""What a kernel may ask of the run that it is part of."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from ..analysis.regions.scalar_programs import ScalarProgram, scalar_program
from ..dialect.program import Program, Region, Value
from ..spec.execution import Datum, Execution
from ..spec.op import Op
from .memory import Memory
from .options import Options

T = TypeVar("T")


class Memo:
    """What is the same in every run of a program."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._remembered: dict[Hashable, Any] = {}

    def scalar_program(self, region: Region) -> ScalarProgram | None:
        return self.remembered((region, scalar_program), lambda: scalar_program(region, self.program))

    def remembered(self, key: Hashable, work_out: Callable[[], T]) -> T:
        if key not in self._remembered:
            self._remembered[key] = work_out()
        known: T = self._remembered[key]
        return known


class Context(Execution, Protocol):
    """The evaluator's `Frame` is one."""

    @property
    def plan(self) -> Memo: ...
    @property
    def options(self) -> Options: ...
    @property
    def memory(self) -> Memory: ...
    @property
    def values(self) -> Mapping[Value, Datum]: ...

    def evaluate(self, op: Op, operands: Sequence[Datum]) -> list[Datum]: ...
