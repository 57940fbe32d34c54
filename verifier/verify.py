"""The walk over a program that applies every check."""

from collections.abc import Iterator
from functools import cache

from ..dialect.attributes import Number
from ..dialect.diagnostics import Diagnostic
from ..dialect.op_names import is_known_dialect
from ..dialect.program import TERMINATORS, Operation, Program, Region
from ..spec.companions.parallel import ManualComputation
from ..spec.op import Op
from ..spec.process_grid import UNKNOWN_GRID, DeclaredGrid
from ..spec.registry import op_class
from .operations import operation_faults, unknown_op_fault
from .quantized_types import QuantizedTypes
from .result_types import stated_types, with_right_types
from .structure import function_faults, terminator_faults, top_level_faults
from .values import value_faults

_GRID_ATTRIBUTES = ("mhlo.num_replicas", "mhlo.num_partitions")


def verify_program(program: Program, given: DeclaredGrid = UNKNOWN_GRID) -> list[Diagnostic]:
    """Every violation, in the order of the text. A size in `given` overrides the module's own."""
    found = [*_grid_faults(program), *top_level_faults(program)]
    grid = declared_grid(program, given)
    walk, types = _Walk(program), QuantizedTypes(program)
    for function in program.functions.values():
        found += function_faults(function, program)
        found += types.faults(function)
        if function.body is not None:
            found += value_faults(function.body, function.operation, program)
            found += walk.faults(function.body, grid, function.body)
    if outside := [operation for operation in program.operations if _is_foreign_code(operation)]:
        names = {value.name for op in program.operations for value in op.results}  # a module has no order
        uses = [value for operation in Region([], outside).walk() for value in operation.operands]
        region = Region([], outside, [value for value in uses if value.name in names])
        found += value_faults(region, outside[0], program)
        found += walk.faults(region, UNKNOWN_GRID, region)
    if program.is_partial:  # it may be one of those that do not parse
        found = [diagnostic for diagnostic in found if diagnostic.label != "undefined-function"]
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


def _is_foreign_code(operation: Operation) -> bool:
    """A top-level op of another dialect, such as its kind of function, whose regions can be checked like ours."""
    return not is_known_dialect(operation.name)


class _Walk:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._valid: set[object] = set()
        self._uses_in = cache(stated_types)

    def faults(self, region: Region, grid: DeclaredGrid, function: Region) -> list[Diagnostic]:
        found: list[Diagnostic] = []
        for operation in region.operations:
            if operation.name in TERMINATORS:
                continue
            kind, inner_grid = op_class(operation), grid
            if kind is None:
                found.append(unknown_op_fault(operation, self.program))
            elif not (operation.attributes or operation.regions or kind.reads_operand_values):
                if faults := self._faults_of_types(kind, operation, grid):
                    found += with_right_types(faults, kind(operation, self.program, grid), self._uses_in(function))
            else:
                op = kind(operation, self.program, grid)
                faults = operation_faults(op)
                found += faults and with_right_types(faults, op, self._uses_in(function))
                if isinstance(op, ManualComputation):
                    is_valid = not any(fault.severity == "error" for fault in faults)
                    inner_grid = DeclaredGrid(1, op.mesh.size) if is_valid else UNKNOWN_GRID
            for inner in operation.regions:
                if kind is not None and inner.operations:
                    found += terminator_faults(inner, operation, (kind.terminator,), self.program)
                found += self.faults(inner, inner_grid, function)
        return found

    def _faults_of_types(self, kind: type[Op], operation: Operation, grid: DeclaredGrid) -> list[Diagnostic]:
        """Most ops are nothing but a signature, and repeat one that was already found valid."""
        key = kind, grid, operation.operand_types, operation.result_types
        if key in self._valid:
            return []
        faults = operation_faults(kind(operation, self.program, grid))
        if not faults:
            self._valid.add(key)
        return faults
