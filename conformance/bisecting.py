"""Bisects a model on a backend of a given name, and keeps the reproducer."""

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TypeAlias

from ..analysis.bounds.assumptions import DEFAULT_ASSUMPTIONS, Assumptions
from ..api.lowering import lower as lowered
from ..api.module import Module, Text, parsed, violations
from ..api.running import verified_entries
from ..dialect.attributes import Elided
from ..dialect.builder import Builder
from ..dialect.deadline import timed
from ..dialect.diagnostics import printable
from ..dialect.errors import InputError, Unsupported
from ..dialect.limits import DEFAULT_LIMITS, Limits
from ..dialect.program import Function, Program
from ..dialect.types import Array
from ..files.arrays import named_arrays, numbered
from ..interpreter.executable import Executable
from ..queries.bisect import search
from ..queries.bisect.report import Bisection, Outcome
from ..queries.bisect.trials import Backend, Failure, Progress, Trials
from ..spec.companions.sources import NO_DATA, Constant
from ..spec.fixed_point import STANDARD, checked_arithmetic
from ..spec.process_grid import UNKNOWN_GRID, DeclaredGrid
from ..spec.registry import op_class
from ..verifier.verify import declared_grid
from .backends.opening import opened
from .backends.protocol import HANG, Request
from .folder import Folder, npz_bytes
from .literals import listed

Runner: TypeAlias = Callable[[str, list[Array]], Sequence[Array]]

TIMEOUT = 300.0  # a whole model takes longer to compile than a case of the suite
FORMAT = "qreduce-bisection"
PROGRAM, VALUES = "reproducer.mlir", "reproducer.npz"

_MOST_LISTED = 256  # elements in the comments of a reproducer


@timed
def bisect(
    module: Module | Text,
    *arguments: object,
    backend: str | Runner | None = None,
    values: Mapping[str, object] | str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    function: str | None = None,
    arithmetic: str | None = None,
    lower: bool = False,
    timeout: float = TIMEOUT,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress = lambda doing: None,
    ulp: float = DEFAULT_ASSUMPTIONS.ulp,
    operand_bits: int = DEFAULT_ASSUMPTIONS.operand_bits,
    accumulator_bits: int = DEFAULT_ASSUMPTIONS.accumulator_bits,
) -> Bisection:
    """Name the first op that a backend gets wrong, crashes on or refuses, with the smallest program that shows it.

    `backend` is a name as for `conform`, or a function from a program's text and its arguments to its results. In its
    place, `values` are those that a device dumped, named as in a trace. `output` is a folder for the reproducer.
    """
    if (backend is None) == (values is None):
        raise InputError("give either a backend or the values that one dumped")
    if lower and values is not None:
        raise InputError("values are named after the text, so they cannot be of a model that is lowered here")
    arithmetic = arithmetic and checked_arithmetic(arithmetic)
    folder = None if output is None else Folder(output, FORMAT)
    module = parsed(module, limits)
    arrays = signature_of(module, function).accepted(arguments, limits)
    if lower:
        module = lowered(module, arithmetic=arithmetic or STANDARD, limits=limits)
    program, entry = _entry(module, function)
    assumptions = Assumptions(ulp, operand_bits, accumulator_bits)
    trials = Trials(arithmetic=arithmetic, assumptions=assumptions, limits=limits, progress=progress)
    with ExitStack() as stack:
        if isinstance(values, str | os.PathLike):
            values = stack.enter_context(named_arrays(os.fspath(values), limits))
        if backend is not None:
            trials.backend = stack.enter_context(_started(backend, timeout, arithmetic or STANDARD))
            report = search.bisect(program, entry, arrays, trials)
        elif isinstance(values, Mapping) and all(isinstance(name, str) for name in values):
            report = search.bisect_dump(program, entry, arrays, values, trials)
        else:
            raise InputError(f"values must be a .npz or a mapping from names to arrays, not {type(values).__name__}")
    if folder and report.reproducer:
        _save(folder, report)
    return report


def signature_of(module: Module, name: str | None) -> Executable:
    """It takes the function's arguments and does nothing, since a model may hold ops that only the backend can run."""
    program, function = _entry(module, name)
    if _needs_a_grid(module, program, function):
        raise Unsupported(
            f"{program.place(function.operation)}: @{function.name} runs on several processes, and bisect on one; "
            "call it from an interpreter.run_parallel, or give its results to `qreduce judge`"
        )
    for operation in program.walk():
        if isinstance(operation.attributes.get("value"), Elided) and op_class(operation) is Constant:
            raise Unsupported(f"{program.place(operation)}: no backend can run this constant: {NO_DATA}")
    assert function.body is not None
    body = Builder().region(function.body.arguments, [], "func.return")
    return Executable(program, replace(function, type=body.type, body=body), UNKNOWN_GRID, on_grid=False)


def _needs_a_grid(module: Module, program: Program, function: Function) -> bool:
    """On one process, a backend would be blamed for refusing its collectives."""
    declared = declared_grid(program)
    try:
        if declared != UNKNOWN_GRID:
            return Executable(program, function, declared, on_grid=False).processes.size > 1
        if Executable(program, function, DeclaredGrid(2, 1), on_grid=False).grid is None:
            return False
    except Unsupported:
        return False
    return any(found.severity == "error" for found in violations(module, DeclaredGrid(1, 1)))


def _entry(module: Module, name: str | None) -> tuple[Program, Function]:
    (program, function), *others = verified_entries(module, name, UNKNOWN_GRID)
    if others:
        raise InputError(f"{program.source.name} holds {1 + len(others)} programs, but this needs one")
    if function.body is None:
        raise InputError(f"{program.place(function.operation)}: @{function.name} has no body")
    return program, function


@contextmanager
def _started(backend: str | Runner, timeout: float, arithmetic: str) -> Iterator[Backend]:
    if callable(backend):
        yield lambda text, arguments: _call(backend, text, arguments)
        return
    with opened(backend, 1, timeout) as worker:

        def run(text: str, arguments: Sequence[Array]) -> Sequence[Array]:
            (answer,) = worker.ask([Request(text, tuple(arguments), arithmetic)])
            if answer.status != "done":
                outcome: Outcome = "crash" if answer.status == "crash" else "refusal"
                raise Failure(outcome, answer.reason, is_hang=answer.reason.startswith(HANG))
            return answer.results

        yield run


def _call(runner: Runner, text: str, arguments: Sequence[Array]) -> Sequence[Array]:
    try:
        results = runner(text, [array.copy() for array in arguments])  # it may write to them
    except Exception as error:
        message = str(error).strip().partition("\n")[0]
        outcome: Outcome = "refusal" if isinstance(error, NotImplementedError) else "crash"
        is_hang = isinstance(error, TimeoutError | subprocess.TimeoutExpired)
        raise Failure(outcome, f"{type(error).__name__}: {message}".removesuffix(": "), is_hang=is_hang) from None
    if not isinstance(results, list | tuple):
        raise InputError(f"the backend must return a list with an array for each result, not {type(results).__name__}")
    return results


def listing(report: Bisection) -> str:
    """The reproducer, with its arguments and the backend's results in comments if they are few."""
    lines = [(report.reproducer or "").rstrip()]
    if sum(array.size for array in report.arguments + report.results) <= _MOST_LISTED:
        lines += [*listed("arg", report.arguments), *listed("got", report.results)]
    return "\n".join(lines)


def _save(folder: Folder, report: Bisection) -> None:
    text = f"// {printable(report.headline)}\n// {printable(report.reason)}\n{listing(report)}\n"
    arrays = numbered("arg", list(report.arguments)) | numbered("result", list(report.results))
    fields = {key: getattr(report, key) for key in ("op", "outcome", "file", "line", "origin", "reason")}
    folder.write({PROGRAM: text.encode(), VALUES: npz_bytes(arrays)}, fields)
