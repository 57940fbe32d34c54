"""The rows of an op's input and output tables that are values or regions. Attributes are in `attribute_fields`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeAlias, TypeVar, overload

from ..dialect.program import Region
from ..dialect.types import ElementType, QuantizedType, TensorType, Type
from .constraints import Findings, Unevaluable

T = TypeVar("T")
Owner: TypeAlias = Any  # the `Op` that a field is read from, whose module imports this one


class Malformed(Exception):
    """A field does not have the form that its row of the table asks for."""


class Field(ABC, Generic[T]):
    """One row. Reading it from an op gives its value, or raises `Unevaluable` if the row's own rule is broken."""

    name: str
    description: str

    def __init__(self, label: str | None = None) -> None:
        self.label = label

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, op: None, owner: type) -> Self: ...
    @overload
    def __get__(self, op: Owner, owner: type) -> T: ...
    def __get__(self, op: Owner, owner: type) -> Any:
        if op is None:
            return self
        try:
            value = op.__dict__[self.name] = self.read(op)
        except Malformed:
            raise Unevaluable from None
        return value

    @abstractmethod
    def read(self, op: Owner) -> T: ...

    def faults(self, op: Owner) -> Findings:
        try:
            op.__dict__[self.name] = self.read(op)
        except Malformed as fault:
            yield str(fault)


@dataclass(frozen=True)
class Elements:
    """The element types that a row allows."""

    kinds: tuple[str, ...]

    def __or__(self, other: "Elements") -> "Elements":
        return Elements(self.kinds + other.kinds)

    def __contains__(self, element: ElementType) -> bool:
        if isinstance(element, QuantizedType):
            return ("per-tensor quantized" if element.dimension is None else "per-axis quantized") in self.kinds
        return element.kind in self.kinds

    def __str__(self) -> str:
        text = ", ".join(self.kinds).replace("signed, unsigned", "integer")
        text = text.replace("per-tensor quantized, per-axis quantized", "quantized")
        return " or ".join(text.rsplit(", ", 1))


BOOLEAN, SIGNED, FLOAT, COMPLEX = (Elements((kind,)) for kind in ("boolean", "signed", "float", "complex"))
INTEGER = Elements(("signed", "unsigned"))
PER_TENSOR, PER_AXIS = Elements(("per-tensor quantized",)), Elements(("per-axis quantized",))
PLAIN = BOOLEAN | INTEGER | FLOAT | COMPLEX
NOT_PER_AXIS = PLAIN | PER_TENSOR
ANY = NOT_PER_AXIS | PER_AXIS


class Slot(Field[T]):
    """A row that takes one or, if it is variadic, several of the op's operands or results."""

    is_variadic = False

    def __init__(self, label: str | None, elements: Elements = NOT_PER_AXIS, rank: int | None = None) -> None:
        """A result has no label."""
        super().__init__(label)
        self.elements, self.rank, self.is_result = elements, rank, label is None

    @property
    def description(self) -> str:  # type: ignore[override]
        noun = f"{'' if self.rank is None else f'rank-{self.rank} '}tensor"
        return f"{f'any number of {noun}s' if self.is_variadic else f'a {noun}'} of {self.elements} elements"

    def types(self, op: Owner) -> tuple[Type, ...]:
        return tuple(op.types_in(self))

    def tensors(self, op: Owner) -> tuple[TensorType, ...]:
        types = op.types_in(self)
        tensors = tuple([type for type in types if isinstance(type, TensorType)])
        if len(tensors) != len(types):
            raise Unevaluable
        return tensors

    def faults(self, op: Owner) -> Findings:
        for i, type in enumerate(op.types_in(self)):
            if not isinstance(type, TensorType):
                wanted = "be a ranked tensor"
            elif type.element not in self.elements:
                wanted = f"have {self.elements} elements"
            elif self.rank is not None and self.rank != type.rank:
                wanted = f"have rank {self.rank}"
            else:
                continue
            yield f"{f'{self.name}[{i}]' if self.is_variadic else self.name} must {wanted}, but is {type}"


class Tensor(Slot[TensorType]):
    def read(self, op: Owner) -> TensorType:
        return self.tensors(op)[0]


class Tensors(Slot[tuple[TensorType, ...]]):
    is_variadic = True

    def read(self, op: Owner) -> tuple[TensorType, ...]:
        return self.tensors(op)


class AnyValue(Slot[Type]):
    """A tensor, a token or a tuple."""

    description = "any value"

    def read(self, op: Owner) -> Type:
        return self.types(op)[0]

    def faults(self, op: Owner) -> Findings:
        return iter(())


class AnyValues(Slot[tuple[Type, ...]]):
    is_variadic = True
    description = "any number of values"

    def read(self, op: Owner) -> tuple[Type, ...]:
        return self.types(op)

    def faults(self, op: Owner) -> Findings:
        return iter(())


class Body(Field[Region]):
    description = "a region"

    def read(self, op: Owner) -> Region:
        position = op.region_fields.index(self)
        if position >= len(op.operation.regions):
            raise Malformed(f"the region {self.name} is missing")
        region: Region = op.operation.regions[position]
        if not region.operations:
            raise Malformed(f"the region {self.name} is empty")
        if region.terminator is None:
            raise Unevaluable  # the verifier reports it for the regions of every op
        return region


class Bodies(Field[list[Region]]):
    description = "any number of regions"

    def read(self, op: Owner) -> list[Region]:
        if not all(region.operations for region in op.operation.regions):
            raise Malformed(f"one of the {self.name} is empty")
        if not all(region.terminator for region in op.operation.regions):
            raise Unevaluable
        return list(op.operation.regions)
