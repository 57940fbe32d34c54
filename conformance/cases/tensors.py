"""The tensors that cases are written with: a type, and in a value case the elements too."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeAlias, cast

import ml_dtypes
import numpy as np

from ...dialect.type_parser import parse_type
from ...dialect.types import Array, ElementType


class Tensor(NamedTuple):
    sizes: str  # such as "2x?x"
    element: str
    arrays: tuple[Array, ...] = ()  # one for each process

    def __str__(self) -> str:
        return f"tensor<{self.sizes}{self.element}>"


Tensors: TypeAlias = str | Tensor | list[Tensor]


def quantized(storage: str, parameters: str, expressed: str = "f32") -> str:
    return f"!quant.uniform<{storage}:{expressed}, {parameters}>"


Q8, Q32 = quantized("i8", "0.5:-3"), quantized("i32", "0.5")
PER_AXIS = quantized("i8", "{0.5, 0.25}", "f32:0")  # for a tensor whose first size is 2


@cache
def element_type(element: str) -> ElementType:
    return cast(ElementType, parse_type(element, {}))


def epsilon(element: str) -> float:
    """The distance from 1 to the next float."""
    return float(ml_dtypes.finfo(element_type(element).dtype).eps)  # type: ignore[no-untyped-call]


def tensors(given: Tensors) -> list[Tensor]:
    """Text lists types without their `tensor<>`, as in "2x3xf32 i8"."""
    if isinstance(given, str):
        return [Tensor(*parts) for parts in re.findall(r"((?:[\d?]+x)*)((?:, |\S)+)", given)]
    return [given] if isinstance(given, Tensor) else given


def data(element: str, *per_process: object) -> Tensor:
    """A tensor with these elements: stored integers, if it is quantized."""
    arrays = tuple(np.array(elements, element_type(element).dtype) for elements in per_process)
    for array in arrays:
        array.flags.writeable = False  # cases are cached, so nobody may change one
    return Tensor("".join(f"{size}x" for size in arrays[0].shape), element, arrays)


def scalars_like(given: Tensors) -> list[Tensor]:
    return [Tensor("", tensor.element) for tensor in tensors(given)]


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))
