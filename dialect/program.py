"""A parsed file: programs, functions, regions, ops and values."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .attributes import Attribute, Dense
from .diagnostics import Diagnostic, Edit, Severity
from .locations import origin_of
from .source import Source
from .types import Array, FunctionType, TensorType, Type

TERMINATORS = ("func.return", "stablehlo.return", "sdy.return")


@dataclass(eq=False, slots=True)
class Value:
    """An SSA value. Uses share the object of their definition; a use with no definition has one of its own."""

    name: str
    type: Type
    offset: int = 0
    producer: "Operation | None" = field(default=None, repr=False)
    location: str | None = None  # of an argument. A result has its producer's


@dataclass(eq=False, slots=True)
class Operation:
    name: str
    offset: int = 0  # of its name in the text, or of the op that it was built for
    length: int = 0
    operands: list[Value] = field(default_factory=list)
    operand_types: tuple[Type, ...] = ()  # as this op states them
    results: list[Value] = field(default_factory=list)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    regions: list["Region"] = field(default_factory=list)
    location: str | None = None
    operand_offsets: tuple[int, ...] = ()
    is_opaque: bool = False  # its syntax can only be skimmed, or its types are beyond the standard

    @property
    def result_types(self) -> tuple[Type, ...]:
        return tuple([result.type for result in self.results])


@dataclass(eq=False)
class Region:
    arguments: list[Value]
    operations: list[Operation]
    # Other dialects' regions have more: values that a custom syntax or a later block defines, and those blocks' ops.
    mentioned: list[Value] = field(default_factory=list)
    second_block: int | None = None  # the offset of its label

    @property
    def terminator(self) -> Operation | None:
        return self.operations[-1] if self.operations and self.operations[-1].name in TERMINATORS else None

    @property
    def returned(self) -> list[Value]:
        return self.terminator.operands if self.terminator else []

    @property
    def type(self) -> FunctionType:
        outputs = self.terminator.operand_types if self.terminator else ()
        return FunctionType(tuple(argument.type for argument in self.arguments), outputs)

    @property
    def captured(self) -> tuple[Value, ...]:
        """The values of enclosing regions that this one uses."""
        own, used = list(self.arguments), []
        for operation in self.walk():
            used += operation.operands
            own += operation.results
            for region in operation.regions:
                own += region.arguments
        inner = set(own)
        return tuple([value for value in dict.fromkeys(used) if value not in inner])

    def walk(self) -> Iterator[Operation]:
        """Every op, at any depth, in the order of the text."""
        pending = [iter(self.operations)]  # nested generators would hand each op up through every level
        while pending:
            for operation in pending[-1]:
                yield operation
                if operation.regions:
                    for region in reversed(operation.regions):
                        pending.append(iter(region.operations))
                    break
            else:
                pending.pop()


def values_used_by(operation: Operation) -> list[Value]:
    return [*operation.operands, *(value for region in operation.regions for value in region.captured)]


def tensor_of(value: Value) -> TensorType:
    assert isinstance(value.type, TensorType)
    return value.type


def constant_of(value: Value, type: Type | None = None) -> Array | None:
    """Of a plain value that a constant gives, with its own type or with this one."""
    producer = value.producer
    dense = producer.attributes.get("value") if producer and producer.name == "stablehlo.constant" else None
    return dense.array if isinstance(dense, Dense) and dense.type == (type or value.type) else None


@dataclass(eq=False)
class Function:
    name: str
    type: FunctionType
    body: Region | None  # None for a declaration
    operation: Operation

    @property
    def is_public(self) -> bool:
        return self.operation.attributes.get("sym_visibility", "public") == "public"

    @property
    def argument_attributes(self) -> list[dict[str, Attribute]]:
        return self._listed("arg_attrs", len(self.type.inputs))

    @property
    def result_attributes(self) -> list[dict[str, Attribute]]:
        return self._listed("res_attrs", len(self.type.outputs))

    def _listed(self, key: str, count: int) -> list[dict[str, Attribute]]:
        listed = self.operation.attributes.get(key)
        entries = listed if isinstance(listed, tuple) and len(listed) == count else (None,) * count
        return [entry if isinstance(entry, dict) else {} for entry in entries]


@dataclass(eq=False)
class Program:
    """One MLIR module. `operations` are its top-level ops, and `functions` those that are `func.func`."""

    source: Source
    name: str | None
    attributes: dict[str, Attribute]
    operations: list[Operation]
    functions: dict[str, Function]
    aliases: dict[str, Attribute]
    offset: int = 0
    is_fragment: bool = False  # the text has bare ops, and the reader put them in a function
    is_partial: bool = False  # some of its functions do not parse, and are left out

    def walk(self) -> Iterator[Operation]:
        """Every op, at any depth, in the order of the text."""
        return Region([], self.operations).walk()

    def diagnose(
        self,
        operation: Operation,
        label: str,
        message: str,
        *,
        severity: Severity = "error",
        help: str | None = None,
        span: tuple[int, int] | None = None,
        edits: tuple[Edit, ...] = (),
    ) -> Diagnostic:
        """A diagnostic at the op's name, or at `span`: an offset and a length."""
        origin = origin_of(operation.location, self.aliases)
        offset, length = span or (operation.offset, operation.length)
        return self.source.diagnose(
            offset, length, label, message, severity=severity, help=help, origin=origin, edits=edits
        )

    def place(self, operation: Operation) -> str:
        """`file:line:column`, and the user's own file and line where the text has them."""
        line, column = self.source.place(operation.offset)
        origin = origin_of(operation.location, self.aliases)
        return f"{self.source.name}:{line}:{column}" + (f" (from {origin})" if origin else "")
