"""Choosing the arithmetic in which a program's quantized ops compute."""

from dataclasses import replace
from functools import cache

from ..dialect.builder import retyped
from ..dialect.program import Program
from ..dialect.types import ElementType, QuantizedType
from ..spec.fixed_point import STANDARD, checked_arithmetic


def with_arithmetic(program: Program, arithmetic: str) -> Program:
    """A copy whose quantized types carry the choice, so that everything that reads a type follows it."""

    @cache
    def marked(element: ElementType) -> ElementType:
        return replace(element, arithmetic=arithmetic) if isinstance(element, QuantizedType) else element

    return program if checked_arithmetic(arithmetic) == STANDARD else retyped(program, marked)
