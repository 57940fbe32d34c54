"""The plain ops in which quantization is written. `COMPUTING` runs them, and spec/emitting.py records them."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from ..dialect.types import TYPE_OF_DTYPE, Array, ScalarType
from .arithmetic import Elementwise, arithmetic, comparison
from .conversion import convert
from .op import Op

V = TypeVar("V")
Axes: TypeAlias = int | tuple[int, ...] | None  # in ascending order


class Primitives(Protocol[V]):
    """A `V` is a tensor of a plain type. A quantized tensor is one of its storage type."""

    def constant(self, data: Array, like: V, axes: Axes = None) -> V:
        """A scalar, or an element for each position along `axes`, to combine with the elements of `like`."""

    def apply(self, name: str, *operands: V) -> V:
        """An op of spec/arithmetic.py, on operands of one type."""

    def compare(self, direction: str, lhs: V, rhs: V) -> V: ...

    def select(self, pred: V, on_true: V, on_false: V) -> V: ...

    def clamp(self, min: V, operand: V, max: V) -> V: ...

    def convert(self, operand: V, type: ScalarType) -> V:
        """It is never given a float that an integer type cannot hold, as backends and kernels differ on those."""

    def expressed(self, op: Op, function: Elementwise, operands: Sequence[V]) -> V:
        """An op with one result, on values of its expressed types. `function` computes that."""


def listed(axes: Axes) -> tuple[int, ...]:
    return () if axes is None else axes if isinstance(axes, tuple) else (axes,)


class Computing:
    def constant(self, data: Array, like: Array, axes: Axes = None) -> Array:
        own = listed(axes)
        return np.expand_dims(data, [axis for axis in range(like.ndim) if axis not in own]) if own else data

    def apply(self, name: str, *operands: Array) -> Any:
        return arithmetic(name, TYPE_OF_DTYPE[operands[0].dtype])(*operands)

    def compare(self, direction: str, lhs: Array, rhs: Array) -> Any:
        return comparison(direction, TYPE_OF_DTYPE[lhs.dtype])(lhs, rhs)

    def select(self, pred: Array, on_true: Array, on_false: Array) -> Array:
        return np.where(pred, on_true, on_false)

    def clamp(self, min: Array, operand: Array, max: Array) -> Any:
        """The sign of a zero is lost on the way to an integer. NumPy widens integers that are narrower than a byte."""
        return np.minimum(np.maximum(operand, min), max).astype(operand.dtype, copy=False)

    def convert(self, operand: Array, type: ScalarType) -> Array:
        return convert(operand, TYPE_OF_DTYPE[operand.dtype], type)

    def expressed(self, op: Op, function: Elementwise, operands: Sequence[Array]) -> Any:
        return function(*operands)


COMPUTING: Primitives[Any] = Computing()
