"""The `sdy.sharding` attributes of ops, arguments and results. They change no value, but Shardy refuses a wrong one."""

from collections.abc import Iterator, Sequence

from ..dialect.diagnostics import Diagnostic
from ..dialect.program import Operation, Program
from ..dialect.shardings import parse_sharding
from ..dialect.types import TensorType, Type
from ..spec.companions.parallel import sharding_fits
from ..spec.constraints import Finding

_KEY = "sdy.sharding"


def sharding_faults(program: Program) -> Iterator[Diagnostic]:
    """A form that qreduce cannot read may be of a later release, so it passes."""
    if program.is_partial or program.is_fragment or not any(op.name == "sdy.mesh" for op in program.operations):
        return
    valid: set[tuple[object, ...]] = set()
    for operation, attribute, types, noun, first in _sharded(program):
        if (key := (getattr(attribute, "text", None), *types)) in valid:
            continue
        if not (faults := list(_faults(attribute, types, noun, first, program))):
            valid.add(key)
        for fault in faults:
            message, help = (fault.message, fault.help) if isinstance(fault, Finding) else (fault, None)
            yield program.diagnose(operation, "invalid-sharding", message, help=help)


def _sharded(program: Program) -> Iterator[tuple[Operation, object, Sequence[Type], str, int]]:
    """Each attribute with its op, the types that it is about, their noun and the number of the first."""
    for function in program.functions.values():
        for noun, types, attributes in (
            ("argument", function.type.inputs, function.argument_attributes),
            ("result", function.type.outputs, function.result_attributes),
        ):
            for i, (type, own) in enumerate(zip(types, attributes, strict=True)):
                if own and _KEY in own:
                    yield function.operation, own[_KEY], [type], noun, i
        for operation in function.body.walk() if function.body else ():
            if _KEY in operation.attributes:
                yield operation, operation.attributes[_KEY], operation.result_types, "result", 0


def _faults(
    attribute: object, types: Sequence[Type], noun: str, first: int, program: Program
) -> Iterator[Finding | str]:
    shardings = parse_sharding("shardings", attribute)
    if not isinstance(shardings, list) or not types or not all(isinstance(type, TensorType) for type in types):
        return
    if len(shardings) != len(types):
        yield f"{_KEY} must have one sharding for each {noun}, but has {len(shardings)} for {len(types)}"
        return
    for i, (sharding, type) in enumerate(zip(shardings, types, strict=True), first):
        yield from sharding_fits(sharding, type, f"{noun} {i}", program)
