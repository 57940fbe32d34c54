"""What a definition may ask of whoever runs it."""

from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from ..dialect.limits import Limits
from ..dialect.program import Function, Region
from ..dialect.types import Array
from .process_grid import Grid, ProcessId
from .schedules import Schedule

Datum: TypeAlias = Any  # an array (of stored integers, if it is quantized), or a tuple of data: () for a token
Computation: TypeAlias = Callable[..., Sequence[Array]]


class Execution(Protocol):
    @property
    def schedule(self) -> Schedule: ...
    @property
    def limits(self) -> Limits: ...
    @property
    def grid(self) -> Grid: ...
    @property
    def process(self) -> ProcessId: ...

    def computation(self, region: Region) -> Computation:
        """A region on scalars, as a function. Given arrays of one shape, it runs once for each position."""

    def sum_of_products(self, op: Any, lhs: Array, rhs: Array) -> Array:
        """A `Contraction` on plain values. The standard leaves its order and its accumulation type to the backend."""

    def admit_windows(self, size: int, windows: int, elements: int) -> None:
        """Refuse, before they start, more steps over windows than the limits allow."""


@dataclass(frozen=True)
class Invoke:
    """Run a function, or one of the op's own regions. The answer is what that returns."""

    callee: Region | Function
    arguments: Sequence[Datum]

    @property
    def region(self) -> Region:
        region = self.callee.body if isinstance(self.callee, Function) else self.callee
        assert region is not None
        return region


@dataclass(frozen=True)
class Launch:
    """Run a new grid, with one invocation for each process. The answer is the list of their results."""

    grid: Grid
    invocations: Sequence[Invoke]


@dataclass(frozen=True)
class Share:
    """Wait until every process of the group is at this op. The answer is the list of their offers."""

    group: tuple[ProcessId, ...]
    offer: Sequence[Datum]


@dataclass(frozen=True)
class Transfer:
    """Put a message on a channel and go on. Without one, wait for the channel's oldest, which is the answer."""

    channel: Hashable
    message: list[Datum] | None = None


Steps: TypeAlias = Generator[Invoke | Launch | Share | Transfer, list[Datum], list[Datum]]
