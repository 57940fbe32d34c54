"""Parsing and verifying."""

import os
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ..dialect.deadline import timed
from ..dialect.diagnostics import Diagnostic
from ..dialect.errors import InputError, InvalidProgram, ParseError
from ..dialect.garbage import no_garbage_collection
from ..dialect.limits import DEFAULT_LIMITS, TOO_DEEP, Limits
from ..dialect.parser import parse_source
from ..dialect.printer import print_programs
from ..dialect.program import Program
from ..dialect.source import Source
from ..files.programs import source_of
from ..files.reading import display_name, read_whole
from ..spec.process_grid import DeclaredGrid
from ..verifier.lints.silencing import without_silenced
from ..verifier.verify import declared_grid, verify_program

Text: TypeAlias = str | bytes | bytearray | os.PathLike[str]


class Module:
    """Parsed StableHLO text, which `parse` makes. `str(module)` prints it in generic form."""

    def __init__(self, source: Source, programs: list[Program], remarks: Sequence[Diagnostic] = ()) -> None:
        self._source, self._programs = source, programs
        self._remarks = list(remarks)  # what the reader has to say of the text
        self._violations: dict[DeclaredGrid, list[list[Diagnostic]]] = {}  # for each program
        self._executables: dict[object, object] = {}

    @property
    def functions(self) -> list[str]:
        """The names of its functions, without the `@`."""
        return [name for program in self._programs for name in program.functions]

    def __str__(self) -> str:
        return print_programs(self._programs)

    def __repr__(self) -> str:
        return f"<qreduce.Module {self._source.name}: {', '.join('@' + name for name in self.functions)}>"


@timed
def parse(text: Text, *, name: str | None = None, limits: Limits = DEFAULT_LIMITS) -> Module:
    """Read StableHLO from a string, from bytes or from a `pathlib.Path`. Diagnostics give `name` as the file.

    With the `jax` extra, it may also be bytecode, a serialized `jax.export` or HLO text.
    """
    source = _source(text, name, limits)
    programs, found = parse_source(source, limits)
    if faults := [diagnostic for diagnostic in found if diagnostic.severity == "error"]:
        raise ParseError(faults)
    return Module(source, programs, found)


def parsed(module: Module | Text, limits: Limits) -> Module:
    return module if isinstance(module, Module) else parse(module, limits=limits)


@timed
@no_garbage_collection()
def verify(
    module: Module | Text,
    *,
    replicas: int | None = None,
    partitions: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> list[Diagnostic]:
    """Every error and warning, in the order of the text. Bad text gives diagnostics, and raises nothing."""
    if not isinstance(module, Module):
        try:
            source = _source(module, None, limits)
        except ParseError as error:
            return error.diagnostics
        module = Module(source, *parse_source(source, limits))
    grid = given_grid(replicas, partitions)
    found = without_silenced(module._remarks + violations(module, grid) + _lints(module, grid), module._source)
    return sorted(found, key=lambda diagnostic: (diagnostic.line, diagnostic.column))


@no_garbage_collection()
def violations(module: Module, grid: DeclaredGrid) -> list[Diagnostic]:
    """What breaks the specification. The numeric lints are left out, as no run waits for them."""
    if grid not in module._violations:
        module._violations[grid] = [_checked(verify_program, program, grid) for program in module._programs]
    return [found for own in module._violations[grid] for found in own]


def require_valid(module: Module, grid: DeclaredGrid) -> None:
    if errors := [found for found in violations(module, grid) if found.severity == "error"]:
        raise InvalidProgram(errors)


def _lints(module: Module, grid: DeclaredGrid) -> list[Diagnostic]:
    """Of each program in which `violations` found no error."""
    from ..verifier.lints.lint import lint_program  # a run does not load them

    return [
        found
        for program, own in zip(module._programs, module._violations[grid], strict=True)
        if not program.is_partial and not any(violation.severity == "error" for violation in own)
        for found in _checked(lint_program, program, declared_grid(program, grid))
    ]


def _checked(
    check: Callable[[Program, DeclaredGrid], list[Diagnostic]], program: Program, grid: DeclaredGrid
) -> list[Diagnostic]:
    try:
        with np.errstate(all="ignore"):
            return check(program, grid)
    except RecursionError:
        return [program.source.diagnose(program.offset, 1, "limit-exceeded", TOO_DEEP)]


def given_grid(replicas: int | None, partitions: int | None) -> DeclaredGrid:
    for name, size in (("replicas", replicas), ("partitions", partitions)):
        if size is not None and (not isinstance(size, int | np.integer) or size < 1):
            raise InputError(f"{name} must be a positive integer, not {size!r}")
    return DeclaredGrid(replicas and int(replicas), partitions and int(partitions))


def _source(text: Text, name: str | None, limits: Limits) -> Source:
    if isinstance(text, os.PathLike):
        return source_of(read_whole(os.fspath(text), limits), name or display_name(os.fspath(text)), limits)
    if not isinstance(text, str | bytes | bytearray):
        raise InputError(f"a program is a Module, text, bytes or a pathlib.Path, not {type(text).__name__}")
    return source_of(bytes(text) if isinstance(text, bytearray) else text, name or "<text>", limits)
