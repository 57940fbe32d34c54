"""The elementwise ops between complex numbers and floats."""

import math
from typing import Any

import numpy as np

from ...dialect.types import F32, F64, TensorType
from ..arithmetic import Elementwise, complex_of, make_complex
from ..constraints import Findings
from ..op import Op
from ..pointwise import Pointwise
from ..predicates import has_element, have_same_element
from ..signature import COMPLEX, FLOAT, PER_TENSOR, SIGNED, Tensor
from ..traits import Traits
from .elementwise import Arithmetic, no_implicit_broadcast
from .rules import Rule, holds, require, same_element, same_shape, tensors


def _result_is_real_part(op: Any) -> Findings:
    if op.operand.element.kind == "complex":
        yield from has_element("result", op.result, op.operand.element.part, "the type of the operand's parts")
    else:
        yield from have_same_element(tensors(op, "operand result"), up_to_baseline=True)


class Abs(Arithmetic, name="abs"):
    """The magnitude of each element."""

    traits = Traits(is_monotone=True, may_wrap=True, on_integers=abs, image=(0, math.inf))
    operand = Tensor("i1", SIGNED | FLOAT | COMPLEX | PER_TENSOR)


class Real(Pointwise, name="real"):
    """The real part of each element."""

    traits = Traits(is_monotone=True, by_parts=True)
    operand = Tensor("i1", FLOAT | COMPLEX)

    def on_plain_values(self) -> Elementwise:
        return np.real if self.operand.element.kind == "complex" else np.asarray


class Imag(Pointwise, name="imag"):
    """The imaginary part of each element, which is 0 for a float."""

    traits = Traits(is_monotone=True, by_parts=True)
    operand = Tensor("i1", FLOAT | COMPLEX)

    def on_plain_values(self) -> Elementwise:
        return np.imag if self.operand.element.kind == "complex" else np.zeros_like


for _op in (Abs, Real, Imag):
    require(
        _op,
        c1=same_shape("operand result"),
        c2=Rule(
            "baseline_element_type(result) = "
            "is_complex(operand) ? complex_element_type(operand) : baseline_element_type(operand)",
            _result_is_real_part,
        ),
    )


class _Part(Tensor):
    description = "a tensor of f32 or f64 elements"

    def faults(self, op: Op) -> Findings:
        if not isinstance(type := op.types_in(self)[0], TensorType) or type.element not in (F32, F64):
            yield f"{self.name} must be {self.description}, but is {type}"


class Complex(Pointwise, name="complex"):
    """Makes complex numbers from their real and imaginary parts."""

    traits = Traits(by_parts=True)
    lhs = _Part("i1")
    rhs = _Part("i2")

    def on_plain_values(self) -> Elementwise:
        return make_complex


require(
    Complex,
    c1=no_implicit_broadcast("lhs rhs") & same_element("lhs rhs"),
    c2=same_shape("lhs rhs result").after("c1"),
    c3=holds(
        "element_type(result) = complex<element_type(lhs)>",
        lambda op: op.result.element is complex_of(op.lhs.element),
        *("lhs", "result"),
    ).after("i1"),
)
