"""The elementwise ops. What they compute is in `arithmetic`."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from ...dialect.types import QuantizedType
from ..arithmetic import Elementwise, arithmetic, comparison, reduce_precision
from ..attribute_fields import Choice, Integer32
from ..constraints import Finding, Findings
from ..conversion import convert, widen
from ..pointwise import Pointwise
from ..predicates import have_same_element, have_same_shape, merged
from ..signature import (
    ANY,
    BOOLEAN,
    COMPLEX,
    FLOAT,
    INTEGER,
    NOT_PER_AXIS,
    PER_TENSOR,
    PLAIN,
    SIGNED,
    Elements,
    Tensor,
)
from .broadcasting import with_broadcasts
from .rules import (
    Rule,
    holds,
    not_negative,
    positive,
    require,
    same_baseline_element,
    same_shape,
    tensors,
)

_REAL = FLOAT | PER_TENSOR
_INEXACT = FLOAT | COMPLEX | PER_TENSOR
_NUMERIC = INTEGER | _INEXACT


def no_implicit_broadcast(names: str) -> Rule:
    def check(op: Pointwise) -> Findings:
        for message in have_same_shape(tensors(op, names)):
            rows = zip(op.operand_fields, op.operation.operands, strict=True)
            operands = {value.name: getattr(op, row.name) for row, value in rows if row.name in names.split()}
            is_result_wrong = merged(type.shape for type in operands.values()) is not None
            yield message if is_result_wrong else with_broadcasts(str(message), operands, op.result.shape)

    return same_shape(names)._replace(check=check)


def _same_baseline_type(names: str) -> Rule:
    formula = " = ".join(f"baseline_type({name})" for name in names.split())
    return (no_implicit_broadcast(names) & same_baseline_element(names))._replace(formula=formula)


class Arithmetic(Pointwise):
    ignored_attributes = ("result_accuracy",)

    def on_plain_values(self) -> Elementwise:
        return arithmetic(self.label, self.elements[0].expressed)

    def why_unsupported(self) -> str | None:
        if self.label == "remainder" and self.result.element.kind == "complex":
            return "the standard does not yet define the remainder of complex numbers"
        return None


_FAMILIES: list[tuple[str, Elements, str]] = [
    ("operand", _REAL, "ceil floor round_nearest_afz round_nearest_even chlo.erf chlo.erfc chlo.erf_inv chlo.lgamma"),
    ("operand", _INEXACT, "chlo.acos chlo.acosh chlo.asin chlo.asinh chlo.atan chlo.atanh chlo.cosh chlo.sinh"),
    ("operand", _INEXACT, "cbrt cosine exponential exponential_minus_one log log_plus_one logistic"),
    ("operand", _INEXACT, "rsqrt sine sqrt tan tanh"),
    ("operand", _NUMERIC, "negate chlo.square"),
    ("operand", SIGNED | _INEXACT, "sign"),
    ("operand", INTEGER, "count_leading_zeros popcnt"),
    ("operand", BOOLEAN | INTEGER, "not"),
    ("lhs rhs", _INEXACT, "atan2"),
    ("lhs rhs", FLOAT, "chlo.next_after"),
    ("lhs rhs", _NUMERIC, "divide power remainder subtract"),
    ("lhs rhs", NOT_PER_AXIS, "maximum minimum multiply"),
    ("lhs rhs", BOOLEAN | INTEGER, "and or xor"),
    ("lhs rhs", INTEGER, "shift_left shift_right_arithmetic shift_right_logical"),
]


def _define(name: str, operands: str, elements: Elements) -> None:
    rows: dict[str, Any] = {row: Tensor(f"i{i}", elements) for i, row in enumerate(operands.split(), 1)}
    rows["__doc__"] = f"Computes `{name}` of each element. On quantized values it is dequantize-op-quantize."
    require(type(name, (Arithmetic,), rows, name=name), c1=_same_baseline_type(f"{operands} result"))


for _operands, _elements, _names in _FAMILIES:
    for _name in _names.split():
        _define(_name, _operands, _elements)


class Add(Arithmetic, name="add"):
    """Adds each pair of elements; on booleans it is `or`. On quantized values it is dequantize-op-quantize."""

    lhs = Tensor("i1", ANY)
    rhs = Tensor("i2", ANY)
    result = Tensor(None, ANY)

    @cached_property
    def quantized(self) -> list[QuantizedType]:
        return [t.element for t in (self.lhs, self.rhs, self.result) if isinstance(t.element, QuantizedType)]


def _add_has_one_type(op: Add) -> Findings:
    if not op.lhs.shape == op.rhs.shape == op.result.shape:
        yield from no_implicit_broadcast("lhs rhs result").check(op)
    if not op.quantized and not op.lhs.element is op.rhs.element is op.result.element:
        yield from have_same_element(tensors(op, "lhs rhs result"))


def _quantized_add(formula: str, test: Any) -> Rule:
    return holds(formula, lambda op: not op.quantized or test(*op.quantized), "lhs", "rhs", "result").after("c2")


require(
    Add,
    c1=Rule("type(lhs) = type(rhs) = type(result); with quantized tensors, their shapes", _add_has_one_type),
    c2=holds(
        "is_quantized(lhs) = is_quantized(rhs) = is_quantized(result)",
        lambda op: len(op.quantized) in (0, 3),
        *("lhs", "rhs", "result"),
    ),
    c3=_quantized_add(
        "storage_type(lhs) = storage_type(rhs) = storage_type(result)",
        lambda a, b, c: a.storage is b.storage is c.storage,
    ),
    c4=_quantized_add(
        "expressed_type(lhs) = expressed_type(rhs) = expressed_type(result)",
        lambda a, b, c: a.expressed is b.expressed is c.expressed,
    ),
    c5=_quantized_add(
        "(is_per_axis_quantized(lhs) or is_per_axis_quantized(rhs)) = is_per_axis_quantized(result)",
        lambda a, b, c: (a.dimension is None and b.dimension is None) == (c.dimension is None),
    ),
    c6=_quantized_add(
        "quantization_dimension(lhs) in [None, quantization_dimension(result)]",
        lambda a, b, c: a.dimension in (None, c.dimension),
    ).after("c5"),
    c7=_quantized_add(
        "quantization_dimension(rhs) in [None, quantization_dimension(result)]",
        lambda a, b, c: b.dimension in (None, c.dimension),
    ).after("c5"),
)


class IsFinite(Pointwise, name="is_finite"):
    """Whether each element is neither infinite nor NaN. A quantized value always is finite."""

    x = Tensor("i1", _REAL)
    result = Tensor(None, BOOLEAN)

    @cached_property
    def function(self) -> Elementwise:
        return lambda x: np.isfinite(widen(x, self.x.element.storage))


require(IsFinite, c1=same_shape("x result"))


class Convert(Pointwise, name="convert"):
    """Converts each element. Integers wrap, floats round to nearest even, and floats saturate in an integer type."""

    operand = Tensor("i1", PLAIN)
    result = Tensor(None, PLAIN)

    def on_plain_values(self) -> Elementwise:
        return partial(convert, source=self.operand.element.storage, destination=self.result.element.storage)


require(Convert, c1=same_shape("operand result"))


class ReducePrecision(Pointwise, name="reduce_precision"):
    """Rounds each element as a float type with the given numbers of bits would."""

    operand = Tensor("i1", _REAL)
    exponent_bits = Integer32("i2")
    mantissa_bits = Integer32("i3")

    def on_plain_values(self) -> Elementwise:
        type = self.operand.element.expressed
        return lambda operand: reduce_precision(operand, type, self.exponent_bits, self.mantissa_bits)


require(
    ReducePrecision,
    c1=_same_baseline_type("operand result"),
    c2=positive("exponent_bits"),
    c3=not_negative("mantissa_bits"),
)


class Compare(Pointwise, name="compare"):
    """Compares each pair of elements. Quantized values are compared as the numbers that they stand for."""

    lhs = Tensor("i1")
    rhs = Tensor("i2")
    comparison_direction = Choice("i3", "EQ NE GE GT LE LT")
    compare_type = Choice("i4", "FLOAT TOTALORDER SIGNED UNSIGNED NOTYPE", default="NOTYPE")
    result = Tensor(None, BOOLEAN)

    def on_plain_values(self) -> Elementwise:
        is_total = self.compare_type == "TOTALORDER" and self.lhs.element.kind == "float"
        return comparison(self.comparison_direction, self.lhs.element.expressed, total_order=is_total)


_COMPARE_TYPES = {
    "signed": ["SIGNED"],
    "unsigned": ["UNSIGNED"],
    "boolean": ["UNSIGNED"],
    "float": ["FLOAT", "TOTALORDER"],
    "complex": ["FLOAT"],
}


def _compare_type_fits(op: Compare) -> Findings:
    allowed = _COMPARE_TYPES.get(op.lhs.element.kind)
    if allowed and op.compare_type not in (*allowed, "NOTYPE"):
        yield Finding(f"compare_type {op.compare_type} is not for {op.lhs.element}", f"write {' or '.join(allowed)}")


require(
    Compare,
    c1=same_baseline_element("lhs rhs"),
    c2=no_implicit_broadcast("lhs rhs result"),
    c3=Rule("compare_type is the one for element_type(lhs)", _compare_type_fits, "c1"),
)


def _scalar_or_same_shape(name: str, other: str) -> Rule:
    rule = no_implicit_broadcast(f"{name} {other}")
    return Rule(f"rank({name}) = 0 or {rule.formula}", lambda op: rule.check(op) if getattr(op, name).rank else ())


class Select(Pointwise, name="select"):
    """Takes each element from `on_true` or `on_false`, as `pred` says."""

    pred = Tensor("i1", BOOLEAN)
    on_true = Tensor("i2")
    on_false = Tensor("i3")

    def on_plain_values(self) -> Elementwise:
        return np.where


require(Select, c1=_scalar_or_same_shape("pred", "on_true"), c2=_same_baseline_type("on_true on_false result"))


class Clamp(Pointwise, name="clamp"):
    """`minimum(maximum(operand, min), max)` for each element."""

    min = Tensor("i1")
    operand = Tensor("i2")
    max = Tensor("i3")

    def on_plain_values(self) -> Elementwise:
        maximum, minimum = (arithmetic(name, self.operand.element.expressed) for name in ("maximum", "minimum"))
        return lambda low, operand, high: minimum(maximum(operand, low), high)


require(
    Clamp,
    c1=_scalar_or_same_shape("min", "operand"),
    c2=_scalar_or_same_shape("max", "operand"),
    c3=same_baseline_element("min operand max"),
    c4=_same_baseline_type("operand result"),
)
