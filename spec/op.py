"""The base of every op: a parsed operation, seen through its signature."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self, TypeVar, cast

from ..dialect.attributes import Attribute
from ..dialect.diagnostics import counted
from ..dialect.program import Operation, Program, constant_of
from ..dialect.types import Array, ElementType, Shape, TensorType, Type
from .attribute_fields import AttributeField
from .constraints import Constraint, Finding, Findings, Unevaluable, violations
from .execution import Datum, Execution, Steps
from .process_grid import UNKNOWN_GRID, DeclaredGrid
from .signature import Bodies, Body, Field, Slot
from .traits import OPAQUE, Traits

Check = TypeVar("Check", bound=Callable[[Any], Findings])

OPS: dict[str, type["Op"]] = {}


class Op:
    """A subclass with a `name` is an op. Its fields are the standard's tables, and its docstring is its semantics."""

    name: ClassVar[str]
    label: ClassVar[str]  # the name without its dialect, with which its labels start
    constraints: ClassVar[dict[str, Constraint]]
    fields: ClassVar[list[Field[Any]]]
    operand_fields: ClassVar[list[Slot[Any]]]
    result_fields: ClassVar[list[Slot[Any]]]
    attribute_fields: ClassVar[list[AttributeField[Any]]]
    region_fields: ClassVar[list[Field[Any]]]

    traits: ClassVar[Traits]
    is_core: ClassVar[bool] = False
    reads_operand_values: ClassVar[bool] = False  # its constraints or its result's shape depend on them
    reads_the_grid: ClassVar[bool] = False  # though it is no collective, its constraints and results depend on it
    ignored_attributes: ClassVar[tuple[str, ...]] = ()  # known, and without effect on any value
    terminator: ClassVar[str] = "stablehlo.return"

    def __init_subclass__(cls, name: str | None = None) -> None:
        members = {key: member for base in reversed(cls.__mro__) for key, member in vars(base).items()}
        fields = [member for member in members.values() if isinstance(member, Field)]
        cls.fields = sorted(fields, key=lambda field: int(field.label[1:]) if field.label else 1000)
        cls.operand_fields = [field for field in cls.fields if isinstance(field, Slot) and not field.is_result]
        cls.result_fields = [field for field in cls.fields if isinstance(field, Slot) and field.is_result]
        cls.attribute_fields = [field for field in cls.fields if isinstance(field, AttributeField)]
        cls.region_fields = [field for field in cls.fields if isinstance(field, Body | Bodies)]
        if name is not None:
            cls.name = name if "." in name else f"stablehlo.{name}"
            cls.label = cls.name.replace("@", ".").rpartition(".")[2]
            labels = dict.fromkeys(field.label for field in cls.fields if field.label)
            cls.constraints = {label: cls._input_rule(label) for label in labels}
            OPS[cls.name] = cls

    @classmethod
    def _input_rule(cls, label: str) -> Constraint:
        rows = [field for field in cls.fields if field.label == label]

        def check(op: Op) -> Findings:
            for row in rows:
                yield from row.faults(op)

        formula = "; ".join(f"{row.name} is {row.description}" for row in rows)
        return Constraint(f"{cls.label}_{label}", formula, "The op is defined only for inputs of this form.", check)

    @classmethod
    def constraint(cls, label: str, formula: str, needs: str = "") -> Callable[[Check], Check]:
        """Register a numbered constraint. The function's docstring is the reason that `explain` gives."""

        def register(check: Check) -> Check:
            reason = " ".join((inspect.getdoc(check) or "").split())
            cls.constraints[label] = Constraint(f"{cls.label}_{label}", formula, reason, check, tuple(needs.split()))
            return check

        return register

    def __init__(self, operation: Operation, program: Program, grid: DeclaredGrid = UNKNOWN_GRID) -> None:
        self.operation, self.program, self.grid = operation, program, grid
        self.operand_types, self.result_types = operation.operand_types, operation.result_types
        self._operand_values: Sequence[Datum] | None = None

    def at_run_time(self, operands: Sequence[Datum], grid: DeclaredGrid) -> Self:
        """The op with what a run adds: the size of each `?`, the operands' values and the grid."""
        op = type(self)(self.operation, self.program, grid)
        op.operand_types = tuple(
            stated.with_shape(operand.shape) if isinstance(stated, TensorType) else stated
            for stated, operand in zip(self.operand_types, operands, strict=True)
        )
        op._operand_values = operands if self.reads_operand_values else None
        return op

    def with_types(self, operands: Sequence[ElementType], result: ElementType) -> Self:
        """The same op with one result, on other element types."""
        op = type(self)(self.operation, self.program, self.grid)
        stated = cast(list[TensorType], [*self.operand_types, *self.result_types])
        types = [replace(own, element=element) for own, element in zip(stated, (*operands, result), strict=True)]
        op.operand_types, op.result_types, op._operand_values = tuple(types[:-1]), (types[-1],), self._operand_values
        return op

    def known_value(self, position: int) -> Array | None:
        """An operand's value, if the op is running or the operand is a constant."""
        if self._operand_values is not None:
            value: Array = self._operand_values[position]
            return value
        return constant_of(self.operation.operands[position], self.operand_types[position])

    def variadic_count(self) -> int:
        """How many operands each variadic row takes."""
        return len(self.operand_types) - len(self.operand_fields) + 1

    def types_in(self, slot: Slot[Any]) -> tuple[Type, ...]:
        slots = self.result_fields if slot.is_result else self.operand_fields
        types = self.result_types if slot.is_result else self.operand_types
        start = 0
        for other in slots:
            count = 1 if not other.is_variadic else len(types) if slot.is_result else self.variadic_count()
            if other is slot:
                break
            start += count
        return types[start : start + count]

    @property
    def window_rank(self) -> int:
        """The length of the attributes that describe a window."""
        raise NotImplementedError

    def result_shapes(self) -> list[Shape]:
        """The shapes that the inputs imply. An op whose results cannot outgrow its operands need not say."""
        return [type.shape for type in self.result_types if isinstance(type, TensorType)]

    @cached_property
    def static_result_shape(self) -> tuple[int, ...]:
        """The first result's shape, while the op is running."""
        return cast(tuple[int, ...], self.result_shapes()[0])

    def violations(self) -> list[tuple[str, Finding]]:
        counts = len(self.operand_types), len(self.result_types), len(self.operation.regions)
        if miscounts := _miscounts(self.name, self.operation.name, *counts):
            return list(miscounts)
        found = violations(self.constraints, self)
        if all(finding.severity != "error" for _, finding in found):
            # The output table has no labels, and is mostly implied by constraints, which say more.
            found += [("result-type", Finding(str(fault))) for fault in self._result_faults()]
        return found

    def _result_faults(self) -> Findings:
        for row in self.result_fields:
            yield from row.faults(self)

    def moved_operands(self, result: int = 0) -> range:
        """The operands whose elements make up a result, if the op does nothing but pick or move them."""
        moved = range(len(self.operand_types))[self.traits.moves or slice(0)]
        return moved[result : result + 1] if self.traits.moves_apart else moved

    @property
    def expressed_attributes(self) -> dict[str, Attribute]:
        """Those of the same op on the floats that its quantized values stand for."""
        return self.operation.attributes

    def why_unsupported(self) -> str | None:
        """Why this op cannot be run though it is valid, if that is so."""
        return None

    def evaluate(self, operands: Sequence[Datum], execution: Execution) -> list[Datum]:
        """The definition. It runs only on an op whose constraints hold, and never writes to an operand."""
        raise NotImplementedError


class Control(Op):
    """An op that runs regions or functions on whole tensors. It leaves that to the interpreter, step by step."""

    traits = OPAQUE

    def steps(self, operands: Sequence[Datum], execution: Execution) -> Steps:
        raise NotImplementedError

    def callees(self) -> list[str]:
        """The names of the functions that it may run."""
        return []


@lru_cache(maxsize=1024)
def _miscounts(key: str, name: str, operands: int, results: int, regions: int) -> tuple[tuple[str, Finding], ...]:
    kind, found = OPS[key], []
    tables: list[tuple[str, Sequence[Field[Any]], int]] = [
        ("operand", kind.operand_fields, operands),
        ("result", kind.result_fields, results),
        ("region", kind.region_fields, max(regions, len(kind.region_fields))),  # a missing one breaks its row's rule
    ]
    for noun, rows, count in tables:
        fixed = sum(not (isinstance(row, Bodies) or (isinstance(row, Slot) and row.is_variadic)) for row in rows)
        if count < fixed or (count > fixed and fixed == len(rows)):
            names = f" ({', '.join(row.name for row in rows)})" if rows else ""
            wanted = f"{'' if fixed == len(rows) else 'at least '}{counted(fixed, noun)}{names}"
            found.append((f"{noun}-count", Finding(f"{name} has {wanted}, not {count}")))
    return tuple(found)


def first(tensors: Sequence[TensorType]) -> TensorType:
    """`inputs[0]`, for a constraint that leaves it to another to say that there is one."""
    if not tensors:
        raise Unevaluable
    return tensors[0]
