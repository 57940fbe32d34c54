"""The constants that ops carry. Booleans, strings, lists and dictionaries are Python's own."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .types import Array, FunctionType, ScalarType, TensorType, Type


@dataclass(frozen=True)
class Number:
    value: int | float
    type: ScalarType | None = None  # None if the text gives no type


@dataclass(frozen=True)
class Symbol:
    name: str


@dataclass(frozen=True)
class DenseArray:
    """`array<i64: 1, 2>`."""

    element: ScalarType
    values: tuple[int | float, ...]


@dataclass(frozen=True, eq=False)
class Dense:
    """`dense<...> : tensor<...>`. A splat holds one element, however large its type."""

    type: TensorType
    data: Array

    @property
    def array(self) -> Array:
        """A read-only view with the shape of the type."""
        return np.broadcast_to(self.data, self.type.static_shape)


@dataclass(frozen=True)
class Elided:
    """A tensor constant whose data is not in the text."""

    type: TensorType
    text: str


@dataclass(frozen=True)
class Enum:
    """`#stablehlo<comparison_direction LT>`."""

    kind: str
    value: str
    dialect: str = "stablehlo"


Field: TypeAlias = int | str | tuple[int, ...]


@dataclass(frozen=True)
class Record:
    """`#stablehlo.scatter<index_vector_dim = 1, ...>` and its like."""

    name: str
    fields: dict[str, Field]


@dataclass(frozen=True)
class Opaque:
    """Any other attribute, as written."""

    text: str


@dataclass(frozen=True)
class ResultAccuracy(Opaque):
    """`#stablehlo.result_accuracy<...>`."""

    mode: str  # DEFAULT, HIGHEST or TOLERANCE
    atol: float
    rtol: float
    ulps: int


UNIT = Opaque("unit")  # a key with no value. The flags of StableHLO's own ops are read as True

Attribute: TypeAlias = (
    "bool | str | Number | Symbol | DenseArray | Dense | Elided | Enum | Record | Opaque | Type | FunctionType"
    " | tuple[Attribute, ...] | dict[str, Attribute]"
)
