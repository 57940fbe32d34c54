"""What a verdict assumes of a backend where the standard promises no accuracy. docs/judge.md has the same table.

The errors of functions come from benchmarks/accuracy.py, with room to spare. One that has no row has no bound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...dialect.attributes import ResultAccuracy
from ...dialect.errors import InputError
from ...dialect.types import F32, F64, SCALAR_TYPES, Array, ScalarType
from ...spec.arithmetic import float_info
from ...spec.companions.contraction import Contraction
from ...spec.companions.dot import DotGeneral
from ...spec.fixed_point import is_fixed_point
from ...spec.op import Op
from .intervals import digits


class Row(NamedTuple):
    """A function's error. A ULP is the machine epsilon times the result, in f32 for a narrower type."""

    ulp: float
    absolute: Callable[[Array, Array], Any] = lambda x, y: 0  # in epsilons, for the magnitudes of operand and result
    narrow_ulp: float = 2  # more, of a type under 32 bits


def _near_zero(x: Array, y: Array) -> Any:
    return 4


def _by_exponent(x: Array, y: Array) -> Any:
    """The error of `exp(t)` if t is rounded, as in `exp(a) * exp(b) = exp(a + b)` and `exp(b * log(a))`."""
    return 2 * y * np.abs(np.log(np.where(y == 0, 1, y)))


def _by_turns(x: Array, y: Array) -> Any:
    """Whole turns are taken off in the type itself, which leaves nothing of a large angle."""
    return np.where(x < 2.0**20, (4 + x) * (1 + y * y), np.inf)


_ROWS = {
    "rsqrt tanh erf": Row(16),
    "bessel_i1e": Row(32),
    "log log2 acosh asinh": Row(16, _near_zero),
    "log_plus_one atanh": Row(512, _near_zero),
    "exponential exp2 cosh": Row(16, _by_exponent),
    "erfc cbrt": Row(32, _by_exponent),
    "exponential_minus_one sinh": Row(16, lambda x, y: _near_zero(x, y) + _by_exponent(x, y)),
    "logistic": Row(16, lambda x, y: 1, narrow_ulp=4),
    "power": Row(16, _by_exponent, narrow_ulp=16),
    "sine cosine tan": Row(16, _by_turns),
    "acos asin atan": Row(128),
    "atan2": Row(128, lambda x, y: np.where(y > 3.14, np.inf, 0)),  # either side of the cut
    "erf_inv": Row(64, lambda x, y: 4 * y * np.exp(y * y)),
    "lgamma": Row(16, lambda x, y: 128 + 8 * x),
    "digamma": Row(16, lambda x, y: 128 + 8 * y * y),
}
FUNCTIONS = {label: row for labels, row in _ROWS.items() for label in labels.split()}
UNDERFLOW = 256  # a function's result within so many least normal numbers of zero may be flushed

OPERAND_BITS = {"DEFAULT": 8, "HIGH": 11, "HIGHEST": 53}  # of significand, that a float dot keeps of its operands
ACCUMULATOR = F32


class DotPrecision(NamedTuple):
    operand_bits: tuple[int, int]
    operand_types: tuple[ScalarType | None, ScalarType | None]  # to which an algorithm converts them
    product_error: float  # relative, of a product that is made of several
    accumulator: ScalarType
    accumulator_bits: int
    steps: int  # for each term
    may_sum_in_result_type: bool


@dataclass(frozen=True)
class Assumptions:
    """How the user loosens the table. None of these makes a bound tighter."""

    ulp: float = 0  # a function may be this far off, in its own type
    operand_bits: int = 53  # a dot may round its operands to this many bits of significand
    accumulator_bits: int = 53  # and its partial sums to this many

    def __post_init__(self) -> None:
        if not isinstance(self.ulp, int | float | np.integer | np.floating) or not 0 <= self.ulp < math.inf:
            raise InputError(f"ulp must be a finite number that is not negative, not {self.ulp!r}")
        for name in ("operand_bits", "accumulator_bits"):
            if not isinstance(bits := getattr(self, name), int | np.integer) or bits < 1:
                raise InputError(f"{name} must be a positive integer, not {bits!r}")

    def function_error(self, op: Op, type: ScalarType, x: Array, y: Array) -> Array:
        """How far from the exact result the op may be. `x` and `y` are the magnitudes of its operand and its result."""
        own, wide = float_info(type), float_info(F64 if type is F64 else F32)
        if asked := tolerance_of(op):
            spacing = np.ldexp(float(own.eps), np.frexp(np.maximum(y, float(own.smallest_normal)))[1] - 1)
            error = asked.atol + asked.rtol * y + (asked.ulps + (type is F64)) * spacing  # f64's reference is rounded
        else:
            row = FUNCTIONS[op.label]
            relative = row.ulp * float(wide.eps) + (row.narrow_ulp * float(own.eps) if type.bits < 32 else 0)
            floor = max(float(own.smallest_normal), UNDERFLOW * float(wide.smallest_normal))
            error = relative * y + row.absolute(x, y) * float(wide.eps) + floor
        return np.asarray(np.maximum(error, self.ulp * float(own.eps) * y) if self.ulp else error)

    def dot_precision(self, op: Contraction) -> DotPrecision | None:
        """Of a dot of floats, or of those that quantized values stand for. None if nothing can be assumed."""
        bits = [OPERAND_BITS[word] for word in op.precision_config or ("DEFAULT", "DEFAULT")]
        types: list[ScalarType | None] = [None, None]
        product_error, accumulator, steps = 0.0, op.accumulation_type or ACCUMULATOR, 1
        has_algorithm = isinstance(op, DotGeneral) and bool(op.algorithm.fields)
        if isinstance(op, DotGeneral) and has_algorithm:
            if op.allow_imprecise_accumulation == "true" or op.accumulation_type is None:
                return None
            types = [SCALAR_TYPES.get(name) for name in (op.lhs_precision_type, op.rhs_precision_type)]
            bits, steps = (
                [digits(type) if type else OPERAND_BITS["HIGH"] for type in types],
                op.num_primitive_operations,
            )
            if steps >= 3:  # three products keep two pieces of each operand, and six keep three
                product_error, bits = 4 * 2.0 ** ((1 - min(bits)) * (2 if steps < 6 else 3)), [53, 53]
                types = [type if type and float_info(type).nexp < 8 else None for type in types]
        elif op.lhs.element.kind == "quantized":  # stored integers have no precision to choose
            bits = [53, 53]
        return DotPrecision(
            (min(bits[0], self.operand_bits), min(bits[1], self.operand_bits)),
            (types[0], types[1]),
            product_error,
            accumulator,
            min(digits(accumulator), self.accumulator_bits),
            steps,
            not has_algorithm and op.result.element.expressed.bits < 32,
        )

    def stated(self, op: Op) -> str:
        """What a bound on this op rests on, as a clause. Empty if that is nothing."""
        if isinstance(op, Contraction):
            is_float = op.result.element.expressed.kind == "float" and not is_fixed_point(op.result.element)
            if not is_float or (precision := self.dot_precision(op)) is None:
                return ""
            bits = min(precision.operand_bits)
            kept = f"{bits} bits of its operands" if bits < digits(op.lhs.element.expressed) else "its operands"
            return f"{op.label} keeps {kept} and sums with {precision.accumulator_bits} bits or more"
        if tolerance_of(op):
            return f"{op.label} meets its result_accuracy"
        if op.traits.accuracy != "approximate" or op.label not in FUNCTIONS:
            return ""
        row, type = FUNCTIONS[op.label], op.result.element.expressed  # type: ignore[attr-defined]
        ulp = max(row.narrow_ulp if type.bits < 32 else row.ulp, self.ulp)
        return f"{op.label} is within about {ulp:g} ULP" if type.kind == "float" else ""


DEFAULT_ASSUMPTIONS = Assumptions()


def has_bound(op: Op) -> bool:
    """Whether anything is assumed of this function."""
    return op.label in FUNCTIONS or tolerance_of(op) is not None


def tolerance_of(op: Op) -> ResultAccuracy | None:
    """What an op's own `result_accuracy` allows. The modes DEFAULT and HIGHEST name no number."""
    asked = op.operation.attributes.get("result_accuracy")
    if not isinstance(asked, ResultAccuracy) or asked.mode != "TOLERANCE":
        return None
    asked = replace(asked, atol=max(asked.atol, 0), rtol=max(asked.rtol, 0), ulps=max(asked.ulps, 0))
    return asked if asked.atol or asked.rtol or asked.ulps else None
