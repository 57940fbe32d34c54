"""SSA: each value is defined once, before its uses, and is used with its own type."""

from functools import cached_property

from ..dialect.assembly import ISOLATED, lookup_name
from ..dialect.diagnostics import Diagnostic
from ..dialect.program import Operation, Program, Region, Value
from ..dialect.types import UNKNOWN, TensorType, Type
from ..spec.companions.broadcasting import with_broadcasts
from ..spec.constraints import Finding
from ..spec.pointwise import Pointwise
from ..spec.registry import op_class


def value_faults(body: Region, owner: Operation, program: Program) -> list[Diagnostic]:
    scopes = _Scopes(body, program)
    scopes.check(body, owner, {})
    return scopes.found


class _Scopes:
    def __init__(self, body: Region, program: Program) -> None:
        self.body, self.program = body, program
        self.found: list[Diagnostic] = []
        self.defined: set[Value] = set()
        self.missing: set[str] = set()
        self.outside: list[tuple[Operation, dict[str, Value]]] = []  # each op around, with the names that it hides

    def check(self, region: Region, owner: Operation, visible: dict[str, Value]) -> None:
        """`visible` holds the names that the region may not define again, and is left as it was found."""
        outer_count = len(visible)
        self.defined.update(region.mentioned)
        self._define(region.arguments, owner, visible)
        for operation in region.operations:
            self._check_uses(operation)
            for inner in operation.regions:
                may_shadow = op_class(operation) is None or operation.name in ISOLATED
                self.outside.append((operation, visible))
                self.check(inner, operation, {} if may_shadow else visible)
                self.outside.pop()
            self._define(operation.results, operation, visible)
        while len(visible) > outer_count:
            visible.popitem()

    def _define(self, values: list[Value], operation: Operation, visible: dict[str, Value]) -> None:
        self.defined.update(values)
        for value in values:
            # The parser makes up values that the text does not name, and gives those no `%`.
            if (
                value.name.startswith("%")
                and (first := visible.setdefault(lookup_name(value.name), value)) is not value
            ):
                name = value.name.partition("#")[0]
                message = f"{name} is already defined on line {self._line(first)}"
                self._report(operation, "redefinition", message, value.offset, name)

    def _check_uses(self, operation: Operation) -> None:
        for i, value in enumerate(operation.operands):
            offset = operation.operand_offsets[i]
            if value not in self.defined:
                if value.name not in self.missing:
                    self.missing.add(value.name)
                    self._report(operation, "undefined-value", self._why_undefined(value), offset, value.name)
                continue
            stated = operation.operand_types[i]
            if stated is not value.type and stated != value.type and UNKNOWN not in (stated, value.type):
                message = f"{value.name} is used as {stated}, but line {self._line(value)} defines it as {value.type}"
                finding = _with_advice(message, operation, value, stated)
                self._report(operation, "type-mismatch", finding.message, offset, value.name, finding.help)

    @cached_property
    def _definitions(self) -> dict[str, Value]:
        values = [
            value
            for operation in self.body.walk()
            for value in (*operation.results, *(a for region in operation.regions for a in region.arguments))
        ]
        return {lookup_name(value.name): value for value in reversed(values)}

    def _why_undefined(self, use: Value) -> str:
        for operation, visible in reversed(self.outside):
            if operation.name in ISOLATED and lookup_name(use.name) in visible:
                return f"{use.name} is defined outside {operation.name}, whose body sees only its own arguments"
        definition = self._definitions.get(lookup_name(use.name))
        if definition is None:
            return f"{use.name} is not defined"
        if definition in self.defined:
            return f"{use.name} is defined on line {self._line(definition)}, inside a region that has ended"
        return f"{use.name} is used before its definition on line {self._line(definition)}"

    def _line(self, value: Value) -> int:
        return self.program.source.place(value.offset)[0]

    def _report(
        self, operation: Operation, label: str, message: str, offset: int, name: str, help: str | None = None
    ) -> None:
        self.found.append(self.program.diagnose(operation, label, message, help=help, span=(offset, len(name))))


def _with_advice(message: str, operation: Operation, value: Value, stated: Type) -> Finding:
    """An elementwise op's short form states one type for all operands, so a missing broadcast shows here."""
    kind, own = op_class(operation), value.type
    if kind is None or not issubclass(kind, Pointwise):
        return Finding(message)
    if isinstance(own, TensorType) and isinstance(stated, TensorType) and own.element == stated.element:
        return with_broadcasts(message, {value.name: own}, stated.shape)
    return Finding(message)
