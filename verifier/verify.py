"""The walk over a program that applies every check."""

from collections.abc import Iterator

from ..dialect.attributes import Number
from ..dialect.diagnostics import Diagnostic
from ..dialect.program import TERMINATORS, Program, Region
from ..spec.companions.parallel import ManualComputation
from ..spec.process_grid import UNKNOWN_GRID, DeclaredGrid
from ..spec.registry import op_class
from .operations import operation_faults, unknown_op_fault
from .quantized_types import quantized_type_faults
from .structure import function_faults, terminator_faults, top_level_faults
from .values import value_faults

_GRID_ATTRIBUTES = ("mhlo.num_replicas", "mhlo.num_partitions")


def verify_program(program: Program, given: DeclaredGrid = UNKNOWN_GRID) -> list[Diagnostic]:
    """Every violation, in the order of the text. A size in `given` overrides the module's own."""
    found = [*_grid_faults(program), *top_level_faults(program)]
    grid = declared_grid(program, given)
    for function in program.functions.values():
        found += function_faults(function, program)
        found += quantized_type_faults(function, program)
        if function.body is not None:
            found += value_faults(function, program)
            found += _region_faults(function.body, program, grid)
    return sorted(dict.fromkeys(found), key=lambda diagnostic: (diagnostic.line, diagnostic.column))


def declared_grid(program: Program, given: DeclaredGrid = UNKNOWN_GRID) -> DeclaredGrid:
    sizes = zip(given, _GRID_ATTRIBUTES, strict=True)
    return DeclaredGrid(*(size or _grid_size(program, key) for size, key in sizes))


def _grid_size(program: Program, key: str) -> int | None:
    size = program.attributes.get(key)
    return size.value if isinstance(size, Number) and isinstance(size.value, int) and size.value > 0 else None


def _grid_faults(program: Program) -> Iterator[Diagnostic]:
    for key in _GRID_ATTRIBUTES:
        if key in program.attributes and _grid_size(program, key) is None:
            yield program.source.diagnose(program.offset, 1, "invalid-grid", f"{key} must be a positive integer")


def _region_faults(region: Region, program: Program, grid: DeclaredGrid) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for operation in region.operations:
        if operation.name in TERMINATORS:
            continue
        kind, inner_grid = op_class(operation), grid
        if kind is None:
            found.append(unknown_op_fault(operation, program))
        else:
            op = kind(operation, program, grid)
            faults = operation_faults(op)
            found += faults
            if isinstance(op, ManualComputation):
                is_valid = not any(fault.severity == "error" for fault in faults)
                inner_grid = DeclaredGrid(1, op.mesh.size) if is_valid else UNKNOWN_GRID
        for inner in operation.regions:
            if kind is not None and inner.operations:
                found += terminator_faults(inner, operation, (kind.terminator,), program)
            found += _region_faults(inner, program, inner_grid)
    return found
