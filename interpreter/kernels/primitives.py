"""Two more readers of what spec/ writes against `Primitives`: one computes in few passes, and one only defers."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ...dialect.types import F32, F64, I1, TYPE_OF_DTYPE, Array, ScalarType
from ...spec.arithmetic import Elementwise, arithmetic
from ...spec.companions.elementwise import Select
from ...spec.emitting import Emitting
from ...spec.op import Op
from ...spec.primitives import COMPUTING, Axes, Computing, Primitives
from ..formulas import Mapping, Term, recorded

LARGE = 1024  # elements, from which passes cost more than calls


class _Quick(Computing):
    def select(self, pred: Array, on_true: Array, on_false: Array) -> Array:
        """Quantization selects for NaN and for the limits, which are seldom met."""
        if pred.size >= LARGE:
            usual, count = np.count_nonzero(pred), pred.size
            if usual in (0, count) and (chosen := on_true if usual else on_false).shape == pred.shape:
                return chosen
        return np.where(pred, on_true, on_false)

    def clamp(self, min: Array, operand: Array, max: Array) -> Any:
        is_quicker = operand.size >= LARGE and operand.dtype.kind in "iuf"
        return operand.clip(min, max) if is_quicker else super().clamp(min, operand, max)

    def convert(self, operand: Array, type: ScalarType) -> Array:
        """Quantization converts only those floats to an integer type that it holds."""
        is_whole = type.dtype.kind in "iu" and operand.dtype in (F32.dtype, F64.dtype)
        return operand.astype(type.dtype) if is_whole else super().convert(operand, type)

    def expressed(self, op: Op, function: Elementwise, operands: Sequence[Array]) -> Any:
        return (choose if isinstance(op, Select) else function)(*operands)


QUICK: Primitives[Any] = _Quick()


def choose(pred: Array, on_true: Array, on_false: Array) -> Array:
    """`np.where` without its branches, which the processor cannot predict."""
    if pred.size < LARGE or on_true.itemsize > 8 or not pred.shape == on_true.shape == on_false.shape:
        return np.where(pred, on_true, on_false)
    bits = f"u{on_true.itemsize}"
    blend: Array = on_true.view(bits) ^ on_false.view(bits)
    blend *= pred
    blend ^= on_false.view(bits)
    return blend.view(on_true.dtype)


class Deferring:
    """It gives formulas. A constant is one more array, so layers that differ only in their scales share their code."""

    def __init__(self, expressed: Callable[[Op, Elementwise, Sequence[Term]], Term] | None = None) -> None:
        self._expressed = expressed

    def constant(self, data: Array, like: Term, axes: Axes = None) -> Term:
        shaped: Array = COMPUTING.constant(np.asarray(data), like, axes)
        return shaped

    def apply(self, name: str, *operands: Term) -> Term:
        return _primitive("apply", _types(operands), name)(*operands)

    def compare(self, direction: str, lhs: Term, rhs: Term) -> Term:
        return _primitive("compare", _types([lhs, rhs]), direction)(lhs, rhs)

    def select(self, pred: Term, on_true: Term, on_false: Term) -> Term:
        return _primitive("select", _types([pred, on_true, on_false]))(pred, on_true, on_false)

    def clamp(self, min: Term, operand: Term, max: Term) -> Term:
        return _primitive("clamp", _types([min, operand, max]))(min, operand, max)

    def convert(self, operand: Term, type: ScalarType) -> Term:
        return operand if operand.dtype == type.dtype else _conversion(TYPE_OF_DTYPE[operand.dtype], type)(operand)

    def expressed(self, op: Op, function: Elementwise, operands: Sequence[Term]) -> Term:
        assert self._expressed is not None
        return self._expressed(op, function, operands)


DEFERRING = Deferring()


def _types(operands: Sequence[Term]) -> tuple[ScalarType, ...]:
    return tuple([TYPE_OF_DTYPE[x.dtype] for x in operands])


@cache
def _primitive(method: str, types: tuple[ScalarType, ...], *words: str) -> Mapping:
    recipe = recorded(types, lambda builder, *values: [getattr(Emitting(builder), method)(*words, *values)])
    function = arithmetic(words[0], types[0]) if method == "apply" else partial(getattr(QUICK, method), *words)
    return Mapping(function, recipe, (I1 if method == "compare" else types[-1]).dtype)


@cache
def _conversion(source: ScalarType, type: ScalarType) -> Mapping:
    recipe = recorded([source], lambda builder, x: [Emitting(builder).convert(x, type)])
    return Mapping(partial(QUICK.convert, type=type), recipe, type.dtype)
