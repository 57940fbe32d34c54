"""Checks of what holds the ops: the module, its functions and the ends of regions."""

from collections.abc import Iterator

from ..dialect.assembly import function_of
from ..dialect.diagnostics import Diagnostic
from ..dialect.errors import TextError
from ..dialect.program import TERMINATORS, Function, Operation, Program, Region
from ..dialect.shardings import parse_sharding
from ..dialect.types import types_text
from ..spec.registry import op_class
from .operations import unknown_op_fault
from .shardings import sharding_faults


def top_level_faults(program: Program) -> Iterator[Diagnostic]:
    for operation in program.operations:
        if function := function_of(operation):
            first = program.functions[function.name].operation
            if first is not operation:
                line, _ = program.source.place(first.offset)
                yield program.diagnose(operation, "redefinition", f"@{function.name} is already defined on line {line}")
        elif op_class(operation) or operation.name in TERMINATORS:
            help = "put it in a function, such as func.func @main() { ... }"
            yield program.diagnose(operation, "misplaced-op", f"{operation.name} stands outside a function", help=help)
        elif operation.name == "sdy.mesh":
            if isinstance(fault := parse_sharding("mesh", operation.attributes.get("mesh")), TextError):
                yield program.diagnose(operation, "invalid-sharding", fault.message)
        else:
            yield unknown_op_fault(operation, program)
    yield from sharding_faults(program)


def function_faults(function: Function, program: Program) -> Iterator[Diagnostic]:
    body, operation, name = function.body, function.operation, f"@{function.name}"
    if body is None:
        if function.is_public:
            help = "give it a body, or declare it with func.func private"
            yield program.diagnose(operation, "function-signature", f"{name} is public, but has no body", help=help)
        return
    stated, found = function.type, body.type
    if found.inputs != stated.inputs:
        message = f"{name} takes {types_text(stated.inputs)}, but its body takes {types_text(found.inputs)}"
        yield program.diagnose(operation, "function-signature", message)
    yield from terminator_faults(body, operation, ("func.return", "stablehlo.return"), program)
    if body.terminator and found.outputs != stated.outputs:
        message = (
            f"this returns {types_text(found.outputs)}, but {name} is declared to return {types_text(stated.outputs)}"
        )
        yield program.diagnose(body.terminator, "function-signature", message)


def terminator_faults(
    region: Region, owner: Operation, allowed: tuple[str, ...], program: Program
) -> Iterator[Diagnostic]:
    noun = "the function" if owner.name == "func.func" else f"a region of {owner.name}"
    early = [operation for operation in region.operations[:-1] if operation.name in TERMINATORS]
    for operation in early:
        yield program.diagnose(operation, "invalid-return", f"{operation.name} must be the last op of {noun}")
    last = region.terminator
    if last is None:
        if not early:
            yield program.diagnose(owner, "invalid-return", f"{noun} does not end with {allowed[0]}")
    elif last.name not in allowed:
        yield program.diagnose(last, "invalid-return", f"{noun} must end with {allowed[0]}, not {last.name}")
    elif last.results or last.regions:
        yield program.diagnose(last, "invalid-return", f"{last.name} has neither results nor regions")
