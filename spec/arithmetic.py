"""What the elementwise ops compute on plain element types. Callers silence NumPy's float warnings."""

import math
from collections.abc import Callable
from functools import cache, partial
from statistics import NormalDist
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from ..dialect.rounding import round_to_float
from ..dialect.types import SCALAR_TYPES, Array, ScalarType
from .conversion import from_bits, native_dtype, to_bits, total_order_key, widen

Elementwise: TypeAlias = Callable[..., Any]


@cache
def arithmetic(name: str, type: ScalarType) -> Elementwise:
    """The op `name` on operands of `type`, with the same bits for a scalar and for each element of an array."""
    if type.kind == "boolean":
        return _BOOLEAN[ON_BOOLEANS.get(name, name)]
    if type.is_integer:
        if name in _ON_BITS:
            return lambda *operands: from_bits(_ON_BITS[name](type.bits, *[to_bits(x, type) for x in operands]), type)
        return _through(native_dtype(type), _INTEGER[name], type)
    if name == "next_after":  # a step of the type itself
        return np.nextafter
    exact = _FLOAT if type.kind == "float" else _COMPLEX
    if name in exact:
        # f32 has over twice the digits of any narrower type, so rounding twice changes nothing for these.
        return _through(native_dtype(type), exact[name], type)
    # Rounded from f64, a result does not depend on which f32 routines the machine has.
    if type.kind == "float":
        return _through(np.dtype(np.float64), _TRANSCENDENTAL[name], type)
    function = _COMPLEX_TRANSCENDENTAL.get(name) or _TRANSCENDENTAL[name]
    return _through(np.dtype(np.complex128), function, type.part if name == "abs" else type)


def _through(dtype: np.dtype[Any], function: Elementwise, result: ScalarType) -> Elementwise:
    if dtype == result.dtype:
        return function

    def widened(*operands: Array) -> Any:
        wide = function(*[operand.astype(dtype, copy=False) for operand in operands])
        return round_to_float(wide, result.dtype) if result.kind == "float" else wide.astype(result.dtype)

    return widened


ON_BOOLEANS = {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}  # what these ops mean on i1
_BOOLEAN: dict[str, Elementwise] = {
    "or": np.logical_or,
    "and": np.logical_and,
    "xor": np.logical_xor,
    "not": np.logical_not,
}

_RING: dict[str, Elementwise] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "negate": np.negative,
}


def _integer_remainder(lhs: Array, rhs: Array) -> Array:
    return np.where(rhs == 0, lhs, np.fmod(lhs, rhs))


def _integer_divide(lhs: Array, rhs: Array) -> Array:
    """Toward zero. As in XLA, division by zero sets every bit."""
    return np.where(rhs == 0, ~lhs.dtype.type(0), np.floor_divide(np.subtract(lhs, np.fmod(lhs, rhs)), rhs))


def _integer_power(base: Array, exponent: Array) -> Array:
    power = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), base.dtype.type(0), power)


_INTEGER: dict[str, Elementwise] = {
    **_RING,
    "abs": np.abs,
    "and": np.bitwise_and,
    "divide": _integer_divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "not": np.invert,
    "or": np.bitwise_or,
    "power": _integer_power,
    "remainder": _integer_remainder,
    "sign": np.sign,
    "square": np.square,
    "xor": np.bitwise_xor,
}


def _count_leading_zeros(width: int, bits: Array) -> Any:
    for power in range(width.bit_length() - 1):
        bits = bits | bits >> (1 << power)
    return width - np.bitwise_count(bits)


def _shift_right_arithmetic(width: int, bits: Array, amount: Array) -> Any:
    sign_fill = (bits >> (width - 1)) * bits.dtype.type((1 << width) - 1)
    return ((bits ^ sign_fill) >> amount) ^ sign_fill


# NumPy shifts an unsigned integer by its width or more to 0, as XLA does.
_ON_BITS: dict[str, Elementwise] = {
    "count_leading_zeros": _count_leading_zeros,
    "popcnt": lambda width, bits: np.bitwise_count(bits),
    "shift_left": lambda width, bits, amount: np.left_shift(bits, amount),
    "shift_right_arithmetic": _shift_right_arithmetic,
    "shift_right_logical": lambda width, bits, amount: np.right_shift(bits, amount),
}


def _float_extreme(extreme: np.ufunc, of_zeros: np.ufunc, lhs: Array, rhs: Array) -> Any:
    """NumPy passes NaN on, but may give either of -0 and +0. Equal floats differ in their sign bit at most."""
    bits = f"u{lhs.dtype.itemsize}"
    return np.where(lhs == rhs, of_zeros(lhs.view(bits), rhs.view(bits)).view(lhs.dtype), extreme(lhs, rhs))


def _round_ties_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


_FLOAT: dict[str, Elementwise] = {
    **_RING,
    "abs": np.abs,
    "ceil": np.ceil,
    "divide": np.divide,
    "floor": np.floor,
    "maximum": partial(_float_extreme, np.maximum, np.bitwise_and),
    "minimum": partial(_float_extreme, np.minimum, np.bitwise_or),
    "remainder": np.fmod,
    "round_nearest_afz": _round_ties_away,
    "round_nearest_even": np.rint,
    "sign": lambda x: np.where(x == 0, x, np.sign(x)),
    "sqrt": np.sqrt,
    "square": np.square,
}


def _logistic(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _each(function: Callable[[float], float], x: Array) -> Array:
    return np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


def _erf_inv(x: float) -> float:
    if not abs(x) < 1:
        return x * math.inf if abs(x) == 1 else math.nan
    y = -NormalDist().inv_cdf((1 - abs(x)) / 2) / math.sqrt(2)
    if abs(x) < 0.5:  # 1 - x has lost digits, which one step of Newton's method brings back
        y -= (math.erf(y) - abs(x)) * math.sqrt(math.pi) / 2 * math.exp(y * y)
    return math.copysign(y, x)


def _lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):  # at a pole, or beyond f64
        return math.inf


_TRANSCENDENTAL: dict[str, Elementwise] = {
    **{name: getattr(np, f"arc{name[1:]}") for name in ("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh")},
    "cbrt": np.cbrt,
    "cosh": np.cosh,
    "cosine": np.cos,
    "erf": partial(_each, math.erf),
    "erf_inv": partial(_each, _erf_inv),
    "erfc": partial(_each, math.erfc),
    "exponential": np.exp,
    "exponential_minus_one": np.expm1,
    "lgamma": partial(_each, _lgamma),
    "log": np.log,
    "log_plus_one": np.log1p,
    "logistic": _logistic,
    "power": np.power,
    "rsqrt": lambda x: np.divide(1, np.sqrt(x)),
    "sine": np.sin,
    "sinh": np.sinh,
    "tan": np.tan,
    "tanh": np.tanh,
}


def make_complex(real: Array, imag: Array) -> Array:
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.result_type(real.dtype, np.complex64))
    result.real, result.imag = real, imag
    return result


def _complex_multiply(lhs: Array, rhs: Array) -> Array:
    # NumPy's own may fuse a product into the sum, on some machines and for some lengths.
    return make_complex(lhs.real * rhs.real - lhs.imag * rhs.imag, lhs.real * rhs.imag + lhs.imag * rhs.real)


def _lexicographic(direction: str, lhs: Array, rhs: Array) -> Any:
    strictly = np.greater if direction[0] == "G" else np.less
    return strictly(lhs.real, rhs.real) | ((lhs.real == rhs.real) & _DIRECTIONS[direction](lhs.imag, rhs.imag))


_COMPLEX: dict[str, Elementwise] = {
    **_RING,
    "maximum": lambda lhs, rhs: np.where(_lexicographic("GT", lhs, rhs), lhs, rhs),
    "minimum": lambda lhs, rhs: np.where(_lexicographic("LT", lhs, rhs), lhs, rhs),
    "multiply": _complex_multiply,
    "square": lambda x: _complex_multiply(x, x),
}


def _complex_sign(x: Array) -> Array:
    unit = make_complex(x.real / np.abs(x), x.imag / np.abs(x))
    return np.where(np.isnan(x), complex(math.nan, math.nan), np.where(x == 0, 0j, unit))


_COMPLEX_TRANSCENDENTAL: dict[str, Elementwise] = {
    "abs": np.abs,
    "atan2": lambda y, x: -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y)),
    "cbrt": lambda x: np.cbrt(np.abs(x)) * np.exp(1j * np.angle(x) / 3),
    "divide": np.divide,
    "sign": _complex_sign,
    "sqrt": np.sqrt,
}

_DIRECTIONS: dict[str, Elementwise] = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "GE": np.greater_equal,
    "GT": np.greater,
    "LE": np.less_equal,
    "LT": np.less,
}


def comparison(direction: str, type: ScalarType, *, total_order: bool = False) -> Elementwise:
    compare = _DIRECTIONS[direction]
    if total_order:
        return lambda lhs, rhs: compare(total_order_key(lhs, type), total_order_key(rhs, type))
    if type.kind == "complex" and direction not in ("EQ", "NE"):
        return partial(_lexicographic, direction)
    if native_dtype(type) != type.dtype:
        return lambda lhs, rhs: compare(widen(lhs, type), widen(rhs, type))
    return compare


def reduce_precision(values: Array, type: ScalarType, exponent_bits: int, mantissa_bits: int) -> Array:
    """Round the mantissa to nearest even, then send what the exponent cannot hold to infinity or zero."""
    own = float_info(type)
    x = values.astype(np.float64)
    if mantissa_bits < own.nmant:
        exponent = np.maximum(np.frexp(x)[1] - 1, own.minexp)
        rounded = np.rint(np.ldexp(x, mantissa_bits - exponent))
        if mantissa_bits == 0:  # the last bit that is kept belongs to the exponent, so a tie goes to its even value
            is_tie_down = (np.abs(np.ldexp(x, -exponent)) == 1.5) & ((exponent - own.minexp) % 2 == 1)
            rounded = np.where(is_tie_down, rounded / 2, rounded)
        x = np.ldexp(rounded, exponent - mantissa_bits)
    if exponent_bits < own.nexp:
        bias = (1 << exponent_bits - 1) - 1
        x = np.where(np.abs(x) >= 2.0 ** (bias + 1), np.copysign(np.inf, x), x)
        x = np.where(np.abs(x) < 2.0 ** (1 - bias), np.copysign(0, x), x)
    if mantissa_bits == 0:  # with no mantissa, nothing tells NaN from infinity
        return round_to_float(np.where(np.isnan(x), np.inf, x), type.dtype)
    return np.where(np.isnan(x), values, round_to_float(np.asarray(x), type.dtype))


def float_info(type: ScalarType) -> Any:
    return ml_dtypes.finfo(type.dtype)  # type: ignore[no-untyped-call]


@cache
def has_infinity(type: ScalarType) -> bool:
    return bool(np.isinf(np.array(np.inf, np.float32).astype(type.dtype)))


def complex_of(part: ScalarType) -> ScalarType | None:
    return SCALAR_TYPES.get(f"complex<{part}>")
