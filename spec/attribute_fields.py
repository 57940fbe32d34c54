"""The rows of an op's input table that are attributes, in each of the spellings that MLIR has had."""

from abc import abstractmethod
from typing import TypeVar

import numpy as np

from ..dialect.attributes import Attribute, Dense, DenseArray, Elided, Enum, Number, Opaque, Record, Symbol
from ..dialect.diagnostics import abbreviated
from ..dialect.printer import attribute_text
from ..dialect.shardings import MeshAxes
from ..dialect.types import F32, I1, I32, I64, Array, ScalarType
from .signature import Field, Malformed, Owner

T = TypeVar("T")

_MOST_UNWRITTEN = 1 << 12  # entries; a splat can declare any size, and the verifier must not allocate it
_MOST_DEVICES = 1 << 16  # of a mesh, for the same reason


class AttributeField(Field[T]):
    """Without a `default` the attribute is required. With `within` it is a field of that record."""

    def __init__(self, label: str, *, default: T | None = None, within: "Numbers | None" = None, key: str = "") -> None:
        super().__init__(label)
        self.default, self.within, self._key = default, within, key

    @property
    def key(self) -> str:
        """The name in the text, where that is not the standard's."""
        return self._key or self.name

    def fallback(self, op: Owner) -> T | None:
        return self.default

    @abstractmethod
    def decode(self, attribute: Attribute) -> T | None:
        """None if the attribute has another form."""

    def read(self, op: Owner) -> T:
        attribute = self._find(op)
        value = self.fallback(op) if attribute is None else self.decode(attribute)
        if value is not None:
            return value
        if attribute is None:
            raise Malformed(f"the attribute {self.key} is missing; it is {self.description}")
        shown = attribute.type if isinstance(attribute, Dense) else attribute_text(attribute)
        raise Malformed(f"{self.key} must be {self.description}, but is {abbreviated(str(shown), 80)}")

    def _find(self, op: Owner) -> "Attribute | None":
        if self.within is None:
            attribute: Attribute | None = op.operation.attributes.get(self.key)
            return attribute
        entry = getattr(op, self.within.name).fields.get(self.key)
        if isinstance(entry, tuple):
            return DenseArray(I64, entry)
        return Number(entry) if isinstance(entry, int) else entry and Opaque(entry)


class Numbers(AttributeField[Record]):
    """A record such as `#stablehlo.scatter<...>`, whose fields are rows of their own."""

    def __init__(self, label: str, record: str, *, optional: bool = False, unused: tuple[str, ...] = ()) -> None:
        super().__init__(label, default=Record(record, {}) if optional else None)
        self.record, self.unused = record, unused
        self.description = f"a #{record}<...>"

    def decode(self, attribute: Attribute) -> Record | None:
        return attribute if isinstance(attribute, Record) and attribute.name == self.record else None

    def read(self, op: Owner) -> Record:
        record = super().read(op)
        known = [field.key for field in op.attribute_fields if field.within is self]
        for key in record.fields:
            if key not in known and key not in self.unused:
                raise Malformed(f"#{self.record} has no field {key}; it has {', '.join(known)}")
        return record


class Integer(AttributeField[int]):
    type: ScalarType = I64
    description = "an i64 integer"

    def decode(self, attribute: Attribute) -> int | None:
        if isinstance(attribute, Number) and isinstance(attribute.value, int) and attribute.type in (None, self.type):
            return attribute.value if self.type.min <= attribute.value <= self.type.max else None
        return None


class Integer32(Integer):
    type = I32
    description = "an i32 integer"


class AnyInteger(AttributeField[int]):
    description = "an integer"

    def decode(self, attribute: Attribute) -> int | None:
        return attribute.value if isinstance(attribute, Number) and isinstance(attribute.value, int) else None


class Float32(AttributeField[float]):
    description = "an f32 number, such as `1.0e-05 : f32`"

    def decode(self, attribute: Attribute) -> float | None:
        return float(attribute.value) if isinstance(attribute, Number) and attribute.type is F32 else None


class AnyNumber(AttributeField[float]):
    description = "a number"

    def decode(self, attribute: Attribute) -> float | None:
        return float(attribute.value) if isinstance(attribute, Number) else None


class Flag(AttributeField[bool]):
    description = "true or false"

    def fallback(self, op: Owner) -> bool:
        return False

    def decode(self, attribute: Attribute) -> bool | None:
        return attribute if isinstance(attribute, bool) else None


class Integers(AttributeField[tuple[int, ...]]):
    element: ScalarType = I64
    description = "a 1-dimensional list of i64, such as `array<i64: 1, 2>`"

    def decode(self, attribute: Attribute) -> tuple[int, ...] | None:
        if isinstance(attribute, DenseArray) and attribute.element is self.element:
            return _within_64_bits(tuple(map(int, attribute.values)))
        if isinstance(attribute, tuple):
            entries = [entry.value if isinstance(entry, Number) else entry for entry in attribute]
            whole = tuple(int(entry) for entry in entries if isinstance(entry, int))
            return _within_64_bits(whole) if len(whole) == len(entries) else None
        array = _small_array(attribute, self.element)
        return tuple(map(int, array.tolist())) if array is not None and array.ndim == 1 else None


def _within_64_bits(values: tuple[int, ...]) -> tuple[int, ...] | None:
    return values if not values or I64.min <= min(values) <= max(values) <= I64.max else None


class PerAxis(Integers):
    """One integer for each of the op's `window_rank` axes: 1 if the attribute is omitted."""

    omitted = 1

    def fallback(self, op: Owner) -> tuple[int, ...]:
        return (self.omitted,) * int(op.window_rank)


class PerAxisFlags(PerAxis):
    element, omitted = I1, 0
    description = "a 1-dimensional list of i1, such as `array<i1: true, false>`"


class Matrix(AttributeField[Array]):
    ranks: tuple[int, ...] = (2,)
    description = "a 2-dimensional constant of i64"

    def read(self, op: Owner) -> Array:
        """Groups of processes may be given as the axes of a mesh."""
        if self.name != "replica_groups" or not isinstance(axes := self._find(op), MeshAxes):
            return super().read(op)
        try:
            return np.array(axes.groups(op.program, _MOST_DEVICES), np.int64)
        except ValueError as fault:
            raise Malformed(f"replica_groups names no groups: {fault}") from None

    def decode(self, attribute: Attribute) -> Array | None:
        array = _small_array(attribute, I64)
        return array if array is not None and array.ndim in self.ranks else None


class Rows(Matrix):
    """A matrix, or one row by itself."""

    ranks = (1, 2)
    description = "a 1- or 2-dimensional constant of i64"


def _small_array(attribute: Attribute, element: ScalarType) -> Array | None:
    if not isinstance(attribute, Dense) or attribute.type.element is not element:
        return None
    if max(attribute.type.size or 0, *attribute.type.static_shape, 0) > max(attribute.data.size, _MOST_UNWRITTEN):
        raise Malformed(f"{attribute.type} is too large for a list of axes or processes")
    return attribute.array


class Choice(AttributeField[str]):
    def __init__(self, label: str, choices: str, *, default: str | None = None) -> None:
        super().__init__(label, default=default)
        self.choices = choices.split()
        self.description = f"one of {', '.join(self.choices)}"

    def decode(self, attribute: Attribute) -> str | None:
        return attribute.value if isinstance(attribute, Enum) and attribute.value in self.choices else None


class Precisions(AttributeField[tuple[str, ...]]):
    description = "a list of DEFAULT, HIGH and HIGHEST"

    def decode(self, attribute: Attribute) -> tuple[str, ...] | None:
        if not isinstance(attribute, tuple):
            return None
        words = tuple(entry.value if isinstance(entry, Enum) else "" for entry in attribute)
        return words if set(words) <= {"DEFAULT", "HIGH", "HIGHEST"} else None


class Text(AttributeField[str]):
    description = "a string"

    def decode(self, attribute: Attribute) -> str | None:
        return attribute if isinstance(attribute, str) else None


class FunctionName(AttributeField[str]):
    description = "the name of a function, such as @f"

    def decode(self, attribute: Attribute) -> str | None:
        return attribute.name if isinstance(attribute, Symbol) else None


class TensorConstant(AttributeField[Dense | Elided]):
    description = "a tensor constant"

    def decode(self, attribute: Attribute) -> Dense | Elided | None:
        return attribute if isinstance(attribute, Dense | Elided) else None
