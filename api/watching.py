"""Running a module and seeing inside the run."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ..dialect.deadline import timed
from ..dialect.errors import Error
from ..dialect.limits import DEFAULT_LIMITS, Limits
from ..dialect.types import Array
from ..interpreter.executable import Executable
from ..interpreter.options import Options
from ..queries.stats.statistics import Statistic, Statistics
from ..queries.trace import Trace
from ..spec.fixed_point import STANDARD
from ..spec.schedules import parse_schedule
from .module import Module, Text
from .running import executables

T = TypeVar("T")


@timed
def trace(
    module: Module | Text,
    *arguments: object,
    function: str | None = None,
    arithmetic: str = STANDARD,
    schedule: str = "sequential",
    engine: str = "fast",
    replicas: int | None = None,
    partitions: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> dict[str, Array]:
    """Run as `run` does, and give every value by its name, such as "%3" or "%5/body[0]/%7", in the order computed.

    If an error stops the run, its attribute `trace` holds the values up to there.
    """
    programs = executables(module, function, replicas, partitions, limits, arithmetic)
    observer = Trace(programs)
    options = Options(schedule=parse_schedule(schedule), engine=engine, limits=limits, observers=(observer,))
    return _observed(programs, arguments, options, "trace", lambda: observer.values)


@timed
def stats(
    module: Module | Text,
    *arguments: object,
    function: str | None = None,
    arithmetic: str = STANDARD,
    schedule: str = "sequential",
    engine: str = "fast",
    replicas: int | None = None,
    partitions: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> list[Statistic]:
    """Run as `run` does, and give the range, headroom, saturation and wrapping of each reduction and quantization.

    If an error stops the run, its attribute `stats` holds the figures up to there.
    """
    programs = executables(module, function, replicas, partitions, limits, arithmetic)
    observer = Statistics(programs)
    options = Options(schedule=parse_schedule(schedule), engine=engine, limits=limits, observers=(observer,))
    return _observed(programs, arguments, options, "stats", observer.report)


def _observed(
    programs: Sequence[Executable], arguments: Sequence[object], options: Options, name: str, seen: Callable[[], T]
) -> T:
    try:
        for program in programs:
            program.run(arguments, options)
    except Error as error:
        setattr(error, name, seen())
        raise
    return seen()
