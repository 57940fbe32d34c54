"""The elementwise ops. What they compute is in `arithmetic`."""

import math
import operator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...dialect.attributes import Attribute
from ...dialect.types import QuantizedType
from ..arithmetic import Elementwise, arithmetic, comparison, reduce_precision
from ..attribute_fields import Choice, Integer32
from ..constraints import Finding, Findings
from ..conversion import convert, widen
from ..pointwise import Pointwise
from ..predicates import have_same_element, have_same_shape, merged
from ..primitives import Primitives, V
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
from ..traits import CAST, OPAQUE, Identity, Traits, function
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


def _ring(on_integers: Elementwise, identity: Identity | None = None) -> Traits:
    """With an identity, it is commutative and associative."""
    traits = Traits(accuracy="rounded", is_monotone=True, may_wrap=True, on_integers=on_integers)
    return _monoid(traits, identity) if identity else traits


def _monoid(traits: Traits, identity: Identity) -> Traits:
    return replace(traits, is_commutative=True, is_associative=True, identity=identity)


def _quotient(x: int, y: int) -> int:
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


_UNIT, _POSITIVE, _QUARTER_TURNS = (-1, 1), (0, math.inf), (-math.pi / 2, math.pi / 2)
_MONOTONE, _BITWISE = Traits(is_monotone=True), Traits(is_bitwise=True)
_PICKS = Traits(is_monotone=True, picks=True, by_parts=True)

_UNARY: list[tuple[str, Elements, Traits]] = [
    ("ceil floor round_nearest_afz round_nearest_even", _REAL, _MONOTONE),
    ("cbrt chlo.asinh chlo.sinh", _INEXACT, function()),
    ("exponential exp2", _INEXACT, function(image=_POSITIVE)),
    ("exponential_minus_one", _INEXACT, function(image=(-1, math.inf))),
    ("log log2", _INEXACT, function(domain=_POSITIVE)),
    ("log_plus_one", _INEXACT, function(domain=(-1, math.inf))),
    ("logistic", _INEXACT, function(image=(0, 1))),
    ("tanh", _INEXACT, function(image=_UNIT)),
    ("rsqrt", _INEXACT, replace(function(domain=_POSITIVE), divides=True)),
    ("sqrt", _INEXACT, Traits(accuracy="rounded", is_monotone=True, domain=_POSITIVE)),
    ("cosine sine", _INEXACT, replace(function(monotone=False, image=_UNIT), slope=1)),
    ("tan chlo.tan", _INEXACT, function(monotone=False)),
    ("chlo.acos", _INEXACT, function(domain=_UNIT, image=(0, math.pi))),
    ("chlo.acosh", _INEXACT, function(domain=(1, math.inf), image=_POSITIVE)),
    ("chlo.asin", _INEXACT, function(domain=_UNIT, image=_QUARTER_TURNS)),
    ("chlo.atan", _INEXACT, function(image=_QUARTER_TURNS)),
    ("chlo.atanh", _INEXACT, function(domain=_UNIT)),
    ("chlo.cosh", _INEXACT, function(image=(1, math.inf))),
    ("chlo.erf", _REAL, function(image=_UNIT)),
    ("chlo.erfc", _REAL, function(image=(0, 2))),
    ("chlo.erf_inv", _REAL, function(domain=_UNIT)),
    ("chlo.lgamma chlo.digamma", _REAL, function(monotone=False)),
    ("chlo.bessel_i1e", _REAL, function(monotone=False, image=(-0.25, 0.25))),
    ("chlo.conj", FLOAT | COMPLEX, Traits(is_monotone=True, by_parts=True)),
    ("negate", _NUMERIC, replace(_ring(operator.neg), accuracy="exact", by_parts=True)),
    ("chlo.square", _NUMERIC, _ring(lambda x: x * x)),
    ("sign", SIGNED | _INEXACT, Traits(is_monotone=True, on_integers=lambda x: (x > 0) - (x < 0), image=_UNIT)),
    ("count_leading_zeros popcnt", INTEGER, Traits(counts_bits=True)),
    ("not", BOOLEAN | INTEGER, _BITWISE),
]
_BINARY: list[tuple[str, Elements, Traits]] = [
    ("subtract", _NUMERIC, replace(_ring(operator.sub), is_sum=True, by_parts=True)),
    ("multiply", NOT_PER_AXIS, _ring(operator.mul, "one")),
    ("divide", _NUMERIC, Traits(accuracy="rounded", is_monotone=True, divides=True, on_integers=_quotient)),
    ("remainder", _NUMERIC, Traits(divides=True, leaves_remainder=True)),
    ("power", _NUMERIC, replace(function(monotone=False), is_power=True)),
    ("chlo.polygamma chlo.zeta", FLOAT, function(monotone=False)),
    ("chlo.mulhi", INTEGER, Traits(is_commutative=True)),
    ("atan2", _INEXACT, function(monotone=False, image=(-math.pi, math.pi))),
    ("chlo.next_after", FLOAT, OPAQUE),
    ("maximum", NOT_PER_AXIS, _monoid(replace(_PICKS, on_integers=max), "least")),
    ("minimum", NOT_PER_AXIS, _monoid(replace(_PICKS, on_integers=min), "greatest")),
    ("and", BOOLEAN | INTEGER, _monoid(_BITWISE, "all ones")),
    ("or xor", BOOLEAN | INTEGER, _monoid(_BITWISE, "zero")),
    ("shift_left", INTEGER, Traits(is_monotone=True, shifts=True, on_integers=operator.lshift)),
    (
        "shift_right_arithmetic shift_right_logical",
        INTEGER,
        Traits(is_monotone=True, shifts=True, on_integers=operator.rshift),
    ),
]


def _define(name: str, operands: str, elements: Elements, traits: Traits) -> None:
    rows: dict[str, Any] = {row: Tensor(f"i{i}", elements) for i, row in enumerate(operands.split(), 1)}
    rows["__doc__"] = f"Computes `{name}` of each element. On quantized values it is dequantize-op-quantize."
    kind = type(name, (Arithmetic,), {**rows, "traits": traits}, name=name)
    require(kind, c1=_same_baseline_type(f"{operands} result"))


for _operands, _table in (("operand", _UNARY), ("lhs rhs", _BINARY)):
    for _names, _elements, _traits in _table:
        for _name in _names.split():
            _define(_name, _operands, _elements, _traits)
_define("fma", "a b c", FLOAT, Traits(accuracy="rounded", is_monotone=True))


class Add(Arithmetic, name="add"):
    """Adds each pair of elements; on booleans it is `or`. On quantized values it is dequantize-op-quantize."""

    traits = replace(_ring(operator.add, "zero"), is_sum=True, by_parts=True)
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

    traits = Traits(is_monotone=True)
    x = Tensor("i1", _REAL)
    result = Tensor(None, BOOLEAN)

    def on_plain_values(self) -> Elementwise:
        return lambda x: np.isfinite(widen(x, self.x.element.storage))

    def decomposition(self, ops: Primitives[V], *operands: V) -> V:
        return ops.compare("EQ", operands[0], operands[0])


require(IsFinite, c1=same_shape("x result"))


class _IsInfinite(Pointwise):
    traits = Traits(is_monotone=True)
    operand = Tensor("i1", FLOAT)
    result = Tensor(None, BOOLEAN)
    test: Elementwise

    def on_plain_values(self) -> Elementwise:
        return lambda operand: self.test(widen(operand, self.operand.element.storage))


for _name, _test in (("is_inf", np.isinf), ("is_neg_inf", np.isneginf), ("is_pos_inf", np.isposinf)):
    _members = {"test": staticmethod(_test), "__doc__": "Whether each element is such an infinity."}
    require(type(_name, (_IsInfinite,), _members, name=f"chlo.{_name}"), c1=same_shape("operand result"))


class Convert(Pointwise, name="convert"):
    """Converts each element. Integers wrap, floats round to nearest even, and floats saturate in an integer type."""

    traits = CAST
    operand = Tensor("i1", PLAIN)
    result = Tensor(None, PLAIN)

    def on_plain_values(self) -> Elementwise:
        return partial(convert, source=self.operand.element.storage, destination=self.result.element.storage)


require(Convert, c1=same_shape("operand result"))


class ReducePrecision(Pointwise, name="reduce_precision"):
    """Rounds each element as a float type with the given numbers of bits would."""

    traits = Traits(is_monotone=True)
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

    traits = Traits(is_monotone=True, by_parts=True)
    lhs = Tensor("i1")
    rhs = Tensor("i2")
    comparison_direction = Choice("i3", "EQ NE GE GT LE LT")
    compare_type = Choice("i4", "FLOAT TOTALORDER SIGNED UNSIGNED NOTYPE", default="NOTYPE")
    result = Tensor(None, BOOLEAN)

    @property
    def expressed_attributes(self) -> dict[str, Attribute]:
        return {key: value for key, value in self.operation.attributes.items() if key != "compare_type"}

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

    traits = Traits(moves=slice(1, None), is_monotone=True, picks=True, by_parts=True)
    pred = Tensor("i1", BOOLEAN)
    on_true = Tensor("i2")
    on_false = Tensor("i3")

    def on_plain_values(self) -> Elementwise:
        return np.where


require(Select, c1=_scalar_or_same_shape("pred", "on_true"), c2=_same_baseline_type("on_true on_false result"))


class Clamp(Pointwise, name="clamp"):
    """`minimum(maximum(operand, min), max)` for each element."""

    traits = Traits(is_monotone=True, picks=True, on_integers=lambda low, x, high: min(max(x, low), high))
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
