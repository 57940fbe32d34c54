"""What the elementwise ops compute on plain element types. Callers silence NumPy's float warnings."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from ..dialect.rounding import round_to_float
from ..dialect.types import SCALAR_TYPES, Array, ScalarType
from .complex_functions import COMPLEX_FUNCTIONS
from .complex_functions import make_complex as make_complex
from .conversion import from_bits, native_dtype, to_bits, total_order_key, widen
from .real_functions import REAL_FUNCTIONS
from .rounding_errors import fused_multiply_add

Elementwise: TypeAlias = Callable[..., Any]


@cache
def arithmetic(name: str, type: ScalarType) -> Elementwise:
    """The op `name` on operands of `type`, with the same bits for a scalar and for each element of an array."""
    if type.kind == "boolean":
        return _BOOLEAN[ON_BOOLEANS.get(name, name)]
    if type.is_integer:
        if name in _ON_BITS:
            return lambda *operands: from_bits(_ON_BITS[name](type.bits, *[to_bits(x, type) for x in operands]), type)
        return _through(native_dtype(type), partial(_mulhi, type.bits) if name == "mulhi" else _INTEGER[name], type)
    if name in _OF_THE_TYPE:
        return partial(_OF_THE_TYPE[name], type)
    exact = _FLOAT if type.kind == "float" else _COMPLEX
    if name in exact:
        # f32 has over twice the digits of any narrower type, so rounding twice changes nothing for these.
        has_no_zero = type.name == "f8E8M0FNU"  # a product that underflows in f32 would become NaN
        return _through(np.dtype(np.float64) if has_no_zero else native_dtype(type), exact[name], type)
    # Rounded from f64, a result does not depend on which f32 routines the machine has.
    if type.kind == "float":
        return _through(np.dtype(np.float64), partial(_contiguous, REAL_FUNCTIONS[name]), type)
    return _through(np.dtype(np.complex128), COMPLEX_FUNCTIONS[name], type.part if name == "abs" else type)


def _through(dtype: np.dtype[Any], function: Elementwise, result: ScalarType) -> Elementwise:
    if dtype == result.dtype:
        return function

    def widened(*operands: Array) -> Any:
        wide = function(*[operand.astype(dtype, copy=False) for operand in operands])
        return round_to_float(wide, result.dtype) if result.kind == "float" else wide.astype(result.dtype)

    return widened


def _contiguous(function: Elementwise, *operands: Array) -> Any:
    """On other layouts, NumPy may take a routine with other last bits."""
    return function(*[np.asarray(operand, order="C") for operand in operands])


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


def _mulhi(width: int, lhs: Array, rhs: Array) -> Any:
    """The upper half of the product."""
    if width < 64:
        wide = f"{lhs.dtype.kind}8"
        return (lhs.astype(wide) * rhs.astype(wide) >> width).astype(lhs.dtype)
    (a, b), (c, d) = ((x >> 32, x & 0xFFFFFFFF) for x in (lhs, rhs))
    middle = a * d + ((b * d >> 32) & 0xFFFFFFFF)
    return a * c + (middle >> 32) + (b * c + (middle & 0xFFFFFFFF) >> 32)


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
    "conj": np.positive,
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


def _next_after(type: ScalarType, x: Array, toward: Array) -> Array:
    """NumPy's f16 keeps `x` where the two are equal, which shows in the sign of a zero."""
    return np.where(x == toward, toward, np.nextafter(x, toward))


_OF_THE_TYPE: dict[str, Elementwise] = {"fma": fused_multiply_add, "next_after": _next_after}


def _complex_multiply(lhs: Array, rhs: Array) -> Array:
    # NumPy's own may fuse a product into the sum, on some machines and for some lengths.
    return make_complex(lhs.real * rhs.real - lhs.imag * rhs.imag, lhs.real * rhs.imag + lhs.imag * rhs.real)


def _complex_square(z: Array) -> Array:
    """The difference of the squares would cancel, and overflow early."""
    x, y = z.real, z.imag
    return make_complex(np.where(np.isfinite(x) & (np.abs(x) == np.abs(y)), 0, (x - y) * (x + y)), 2 * (x * y))


def _lexicographic(direction: str, lhs: Array, rhs: Array) -> Any:
    strictly = np.greater if direction[0] == "G" else np.less
    return strictly(lhs.real, rhs.real) | ((lhs.real == rhs.real) & _DIRECTIONS[direction](lhs.imag, rhs.imag))


_COMPLEX: dict[str, Elementwise] = {
    **_RING,
    "conj": np.conj,
    "maximum": lambda lhs, rhs: np.where(_lexicographic("GT", lhs, rhs), lhs, rhs),
    "minimum": lambda lhs, rhs: np.where(_lexicographic("LT", lhs, rhs), lhs, rhs),
    "multiply": _complex_multiply,
    "square": _complex_square,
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
