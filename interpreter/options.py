"""How a run is made, and how it can be watched."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..dialect.errors import InputError
from ..dialect.limits import DEFAULT_LIMITS, Limits
from ..dialect.program import Region
from ..files.extras import is_installed, missing
from ..spec.collective import Collective
from ..spec.execution import Datum
from ..spec.op import Op
from ..spec.schedules import SEQUENTIAL, Schedule

Frame: TypeAlias = Any  # the evaluator's, which holds the options and so cannot be named here

ENGINES = ("fast", "numpy", "native", "definition")


class Observer:
    """Sees the ops on whole tensors, not the scalar steps inside a reduction. It must not write to a value."""

    needs_every_op = True  # if False, it reads no operand or result, and may miss the ops that a fast path takes over

    def entered(self, frame: Frame, region: Region, arguments: Sequence[Datum]) -> None:
        """A function's body, a branch or one turn of a loop starts."""

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        """One process has the results of an op."""

    def met(
        self, frame: Frame, op: Collective, operands: Sequence[Sequence[Datum]], results: Sequence[Sequence[Datum]]
    ) -> None:
        """A group has run a collective. There is a list of operands and one of results for each member."""


@dataclass(frozen=True, kw_only=True)
class Options:
    schedule: Schedule = SEQUENTIAL
    product_schedule: Schedule | None = None  # of the sums in float dots, which `schedule` leaves as they are
    engine: str = "fast"
    limits: Limits = DEFAULT_LIMITS
    observers: tuple[Observer, ...] = ()

    def __post_init__(self) -> None:
        if self.engine not in ENGINES:
            raise InputError(f"{self.engine!r} is not an engine; use {', '.join(ENGINES[:-1])} or {ENGINES[-1]}")
        if self.engine == "native" and not is_installed("llvmlite"):
            raise missing("native", "the native engine")

    @property
    def uses_kernels(self) -> bool:
        return self.engine != "definition"
