"""Running a module."""

from typing import cast

from ..dialect.deadline import timed
from ..dialect.errors import InputError
from ..dialect.limits import DEFAULT_LIMITS, Limits
from ..dialect.program import Function, Program
from ..dialect.types import Array
from ..interpreter.executable import Executable
from ..interpreter.options import Options
from ..spec.fixed_point import STANDARD, checked_arithmetic
from ..spec.process_grid import UNKNOWN_GRID, DeclaredGrid
from ..spec.schedules import parse_schedule
from ..transforms.arithmetic import with_arithmetic
from ..verifier.verify import declared_grid
from .module import Module, Text, given_grid, parsed, require_valid


@timed
def run(
    module: Module | Text,
    *arguments: object,
    function: str | None = None,
    arithmetic: str = STANDARD,
    schedule: str = "sequential",
    engine: str = "fast",
    replicas: int | None = None,
    partitions: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> list[Array]:
    """Verify a module, then run `function`: by default @main, or the only function.

    A quantized argument or result is an array of stored integers. With `replicas` or `partitions`, each has a
    leading process axis. Programs that `// -----` separates run one after another, and their results are joined.
    """
    options = Options(schedule=parse_schedule(schedule), engine=engine, limits=limits)
    found = executables(module, function, replicas, partitions, limits, arithmetic)
    return [result for executable in found for result in executable.run(arguments, options)]


def executables(
    module: Module | Text,
    function: str | None,
    replicas: int | None,
    partitions: int | None,
    limits: Limits,
    arithmetic: str = STANDARD,
) -> list[Executable]:
    """The function of each program that has it, verified and planned. There is at least one."""
    module = parsed(module, limits)
    grid = given_grid(replicas, partitions)
    if not isinstance(function, str | None):
        raise InputError(f"function must be a name, not {function!r}")
    key = function, grid, checked_arithmetic(arithmetic)
    if key not in module._executables:
        found = verified_entries(module, function, grid)
        entries = [(with_arithmetic(program, arithmetic), entry.name) for program, entry in found]
        module._executables[key] = [
            Executable(program, program.functions[name], declared_grid(program, grid), on_grid=grid != UNKNOWN_GRID)
            for program, name in entries
        ]
    return cast(list[Executable], module._executables[key])


def only_executable(
    module: Module | Text,
    function: str | None,
    replicas: int | None,
    partitions: int | None,
    limits: Limits,
    arithmetic: str = STANDARD,
) -> Executable:
    first, *others = executables(module, function, replicas, partitions, limits, arithmetic)
    if others:
        count = 1 + len(others)
        raise InputError(f"{first.program.source.name} holds {count} programs, but this needs one; name its function")
    return first


def verified_entries(module: Module, name: str | None, grid: DeclaredGrid) -> list[tuple[Program, Function]]:
    """The function of each program that has it. Unlike an executable, it may hold ops that qreduce cannot run."""
    require_valid(module, grid)
    programs = [program for program in module._programs if program.functions]
    if not programs:
        raise InputError(f"{module._source.name} has no function to run")
    if name is None:
        return [(program, _default_entry(program)) for program in programs]
    name = name.removeprefix("@")
    if name not in module.functions:
        raise InputError(f"{module._source.name} has no function @{name}; it has {_listed(module.functions)}")
    return [(program, program.functions[name]) for program in programs if name in program.functions]


def _default_entry(program: Program) -> Function:
    functions = list(program.functions.values())
    public = [f for f in functions if f.is_public]
    if "main" in program.functions:
        return program.functions["main"]
    if len(candidates := public or functions) == 1:
        return candidates[0]
    place, names = program.place(functions[0].operation), _listed(list(program.functions))
    raise InputError(f"{place}: there is no @main; choose one of {names} with --function")


def _listed(names: list[str]) -> str:
    return ", ".join(f"@{name}" for name in names[:10]) + (", ..." if len(names) > 10 else "")
