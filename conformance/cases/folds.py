"""The arithmetic that every op with a reducer is tested on. Each op lays these rows out in its own way.

The expected values come from the few lines of Python here, which share nothing with the interpreter. No order can
change one: init is neutral, floats stay exact, and a sum that saturates has terms of one sign. Nothing relies on
what the standard leaves to a backend, such as integer overflow.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from math import inf, isnan, nan
from typing import Any, NamedTuple

from ...dialect.types import QuantizedType
from .tables import Row, value
from .tensors import Q8, Q32, Tensor, data, element_type, epsilon, quantized

_COMBINERS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "multiply": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "maximum": lambda a, b: nan if isnan(a + b) else max(a, b),
    "minimum": lambda a, b: nan if isnan(a + b) else min(a, b),
}


def real(stored: Any, element: str) -> Any:
    type = element_type(element)
    return (stored - type.zero_points[0]) * type.scales[0] if isinstance(type, QuantizedType) else stored


def stored(real: Any, element: str) -> Any:
    type = element_type(element)
    if not isinstance(type, QuantizedType):
        return real
    return min(max(round(real / type.scales[0] + type.zero_points[0]), type.min), type.max)  # `round` ties to even


class Fold(NamedTuple):
    """An even number of rows, of four stored values each. The first two values of a row already make its point."""

    name: str
    element: str
    accumulator: str
    combiner: str
    init: Any
    rows: list[list[Any]]
    note: str = ""
    is_exact: bool = True

    def of(self, values: Sequence[Any]) -> Any:
        """The stored result for these stored values."""

        def step(a: Any, b: Any) -> Any:
            combined = _COMBINERS[self.combiner](real(a, self.accumulator), real(b, self.accumulator))
            return stored(combined, self.accumulator)

        leaves = data(self.element, [self.init, *values]).arrays[0].tolist()
        return reduce(step, [stored(real(leaf, self.element), self.accumulator) for leaf in leaves])

    def row(self, results: Tensor, **changes: object) -> Row:
        tolerances: tuple[float, ...] = ()
        if not self.is_exact:
            tolerances = (max(len(row) * epsilon(self.accumulator) * sum(map(abs, row)) for row in self.rows),)
        return value(self.name, self.note, results, tolerances, combiner=self.combiner, **changes)


_C64, _C128 = "complex<f32>", "complex<f64>"
_U8, _NARROW = quantized("u8", "0.25:128"), quantized("i8<-100:100>", "0.5")
_ROUNDS = "In any order, a sum of n terms is within n * epsilon * (the sum of their magnitudes) of the exact one."

# fmt: off
FOLDS = [
    Fold("add_i8_in_i32", "i8", "i32", "add", 0, [[100, 100, 100, 27], [-128, -128, -1, 5]],
         "The sums do not fit in i8."),
    Fold("add_quantized_i8_in_i32", Q8, Q32, "add", -3, [[100, 120, 90, 7], [-128, -100, -3, 1]],
         "Each value loses its zero point, and the sums do not saturate at the limits of i8."),

    Fold("or_i1", "i1", "i1", "or", False, [[False, True, False, True], [False, False, False, False]]),
    Fold("and_i1", "i1", "i1", "and", True, [[True, False, True, True], [True, True, True, True]]),
    Fold("add_i32", "i32", "i32", "add", 0, [[1, 2, 3, 4], [-70000, 5, 60000, 0]]),
    Fold("add_i64", "i64", "i64", "add", 0, [[2**60, 1, 2, 4], [-(2**60), -1, 8, 0]], "f64 cannot hold the sums."),
    Fold("multiply_i16", "i16", "i16", "multiply", 1, [[2, -3, 5, 7], [-11, -13, 1, 9]]),
    Fold("maximum_i8", "i8", "i8", "maximum", -128, [[-7, -2, -128, -9], [-1, 127, 0, 3]]),
    Fold("maximum_ui8", "ui8", "ui8", "maximum", 0, [[200, 100, 0, 7], [127, 128, 255, 1]], "The order is unsigned."),
    Fold("xor_ui32", "ui32", "ui32", "xor", 0, [[2**31, 2**31 + 1, 6, 3], [9, 9, 2**32 - 1, 0]]),
    Fold("add_i4_in_i8", "i4", "i8", "add", 0, [[7, 7, 6, 1], [-8, -8, -1, 2]], "The sums do not fit in i4."),
    Fold("add_ui8_in_i32", "ui8", "i32", "add", 0, [[255, 200, 128, 1], [0, 129, 3, 4]],
         "Unsigned values are extended with zeros."),
    Fold("add_i8_in_ui8", "i8", "ui8", "add", 0, [[100, 100, 50, 5], [127, 1, 0, 2]], "The sums fit in ui8 only."),
    Fold("multiply_i32_in_i64", "i32", "i64", "multiply", 1, [[2**30, 12, -3, 5], [-65537, 65537, 1, 2]],
         "The products do not fit in i32."),
    Fold("maximum_i8_in_i16", "i8", "i16", "maximum", -128, [[-7, -2, -128, -9], [-128, -128, -128, -128]],
         "Init is extended with its sign, like the other values."),

    Fold("add_f16", "f16", "f16", "add", 0.0, [[0.5, 1.25, -3.0, 8.0], [100.0, -0.25, 2.0, 0.0]]),
    Fold("add_f32", "f32", "f32", "add", 0.0, [[0.5, 1.25, -3.0, 8.0], [65536.0, -0.125, 2.0, 0.0]]),
    Fold("add_f64", "f64", "f64", "add", 0.0, [[2.0**40, 0.5, 1.0, 2.0], [-1.0, 2.0**-40, 4.0, 0.0]],
         "f32 cannot hold the sums."),
    Fold("add_f32_rounded", "f32", "f32", "add", 0.0, [[0.1, 0.7, -0.3, 1.9], [3.3, -0.001, 0.6, 0.2]], _ROUNDS, False),
    Fold("minimum_bf16", "bf16", "bf16", "minimum", inf, [[3.0, -2.5, 7.0, inf], [1.0, -inf, 0.0, 2.0]]),
    Fold("maximum_f32_nan", "f32", "f32", "maximum", -inf, [[1.0, nan, 3.0, 2.0], [nan, 5.0, inf, -1.0]],
         "A NaN wins, on either side."),
    Fold("add_bf16_in_f32", "bf16", "f32", "add", 0.0, [[256.0, 1.0, 1.0, 1.0], [-1.0, 2.0**-10, 4.0, 0.5]],
         "bf16 would lose the small terms."),
    Fold("add_f16_in_f32", "f16", "f32", "add", 0.0, [[60000.0, 60000.0, 1.0, -2.0], [2048.0, 1.0, 1.0, 1.0]],
         "f16 would overflow in one row, and lose the small terms in the other."),
    Fold("add_f32_in_f64", "f32", "f64", "add", 0.0, [[2.0**24, 1.0, 1.0, 1.0], [-1.0, 2.0**-30, 4.0, 0.5]],
         "f32 would lose the small terms."),
    Fold("add_bf16_in_f16", "bf16", "f16", "add", 0.0, [[256.0, 1.0, 1.0, 1.0], [-64.0, 0.125, 4.0, 0.5]],
         "The types are equally wide, but only f16 holds the sums."),
    Fold("add_f8_in_f32", "f8E4M3FN", "f32", "add", 0.0, [[448.0, 448.0, 1.0, 0.5], [16.0, 0.125, -2.0, 1.0]],
         "f8E4M3FN cannot hold the sums."),

    Fold("add_complex", _C64, _C64, "add", 0j, [[1 + 2j, 3 - 5j, -0.5j, 4], [-1, 1j, 2.5 + 1j, 0]]),
    Fold("multiply_complex", _C128, _C128, "multiply", 1 + 0j, [[1 + 2j, 3 - 1j, 1j, 2], [1j, 1j, -1 + 1j, 0.5]]),
    Fold("add_complex_f32_in_f64", _C64, _C128, "add", 0j,
         [[2**24 + 1j, 1 + 2**24 * 1j, 1 + 1j, 1 + 1j], [1, 2j, 3, 4j]],
         "f32 would lose the small terms of both parts."),

    Fold("add_quantized", Q8, Q8, "add", -3, [[1, 2, 3, 4], [-20, 10, -3, 0]], "The zero point counts once in a sum."),
    Fold("add_quantized_saturates", Q8, Q8, "add", -3, [[100, 90, 80, 0], [-100, -90, -80, -3]],
         "A sum stops at the limit of the storage type, and does not wrap."),
    Fold("add_quantized_narrow_range", _NARROW, _NARROW, "add", 0,
         [[60, 50, 5, 0], [-60, -50, -5, 0]], "A sum stops at the type's own limit, before that of its storage."),
    Fold("multiply_quantized_ties", Q8, Q8, "multiply", -1, [[-2, -2, -1, -1], [0, 0, -1, -1], [-2, 0, -1, -1],
                                                             [-4, 2, -1, -1]],
         "Each product is a tie, which goes to the even stored value after the odd zero point is added."),
    Fold("maximum_quantized", Q8, Q8, "maximum", -128, [[-50, -20, -128, -90], [-4, 127, 0, 3]]),
    Fold("minimum_quantized_u8", _U8, _U8, "minimum", 255, [[200, 130, 255, 140], [128, 127, 0, 250]]),
    Fold("add_quantized_u8_in_i32", _U8, quantized("i32", "0.25"), "add", 128, [[255, 250, 200, 128], [0, 1, 130, 7]],
         "The stored values are unsigned, and lie on both sides of the zero point."),
    Fold("add_quantized_i4_in_i8", quantized("i4", "2.0:1"), quantized("i8", "1.0:-5"), "add", 1,
         [[7, 7, 6, 1], [-8, -8, -1, 2]], "Both the scale and the zero point change."),
    Fold("add_quantized_finer_scale", Q8, quantized("i32", "0.125:1000"), "add", -3, [[1, 2, 3, 4], [-128, 127, 9, -3]],
         "Each value is rescaled: one step of the input is four of the accumulator."),
    Fold("add_quantized_coarser_scale", Q8, quantized("i16", "1.0"), "add", -3, [[-2, 2, 6, 0], [-4, -8, -12, 1]],
         "Each value is rounded on its own, with ties to even, before anything is added."),
    Fold("add_quantized_saturates_i16", Q8, quantized("i16", "0.001953125"), "add", -3,
         [[100, 90, 80, 0], [-128, -90, -3, -4]], "The accumulator saturates at its own limits."),
    Fold("add_quantized_decimal_scales", quantized("i8", "0.03:5"), quantized("i32", "0.01:-7"), "add", 5,
         [[100, 120, -90, 7], [-128, -100, 5, 1]],
         "Neither scale is exact in f32, but no rounding error comes near half a step."),
    Fold("add_quantized_in_f16", quantized("i8", "0.5:-3", "f16"), quantized("i16", "0.25", "f16"), "add", -3,
         [[100, 120, 90, 7], [-128, -100, -3, 1]], "Every step is exact in the expressed type, f16."),
    Fold("maximum_quantized_in_u8", Q8, quantized("u8", "0.25:100"), "maximum", -128,
         [[-40, -20, -128, -90], [3, 127, 0, -3]], "Init and the values saturate as they are converted."),
]
# fmt: on
