"""Functions of narrow floats, as polynomials in f64 that are right to 2^-40 of the value.

An estimate only saves time. It is used where everything that near it rounds alike, and so as NumPy's f64 does.
"""

import math
from collections.abc import Callable, Sequence

from ...dialect.types import ScalarType
from .code import Code, Register, literal
from .elements import rounded

_DOUBT = 2.0**-38
_FARTHEST = 200.0  # beyond it, e^x is 0 or infinite in each of the types
_TO_WHOLE = 1.5 * 2**52  # adding it rounds to an integer, which then stands in the last bits
_ONE, _ROOT_OF_A_HALF = 0x3FF << 52, 0x3FE6A09E667F3BCD  # as bits


def has_estimate(name: str, type: ScalarType) -> bool:
    return name in _ESTIMATES and type.name in ("f32", "f16", "bf16")


def estimated(code: Code, name: str, x: Register, type: ScalarType, exact: Callable[[], Register]) -> Register:
    """The function of an f64, rounded to the type. One element in doubt, or NaN, sends the vector to `exact`."""
    y = _ESTIMATES[name](code, x)
    low, high = (rounded(code, code.op("fmul", y, 1 + doubt), type) for doubt in (-_DOUBT, _DOUBT))
    if low.element == "float":
        is_in_doubt = code.op("fcmp une", low, high)
    else:
        is_in_doubt = code.op("or", code.op("icmp ne", low, high), code.op("fcmp uno", y, y))
    kept = code.buffer(4 * x.width)
    code.store(low, kept)
    code.when(code.any(is_in_doubt), lambda: code.store(exact(), kept), is_rare=True)
    return code.load(kept, low.element, x.width)


def _polynomial(code: Code, x: Register, coefficients: Sequence[float]) -> Register:
    """Lowest power first. The even and the odd powers do not wait for each other."""
    square, halves = code.op("fmul", x, x), []
    for half in (coefficients[::2], coefficients[1::2]):
        total = literal(half[-1], *x[1:])
        for coefficient in half[-2::-1]:
            total = code.op("fadd", code.op("fmul", total, square), coefficient)
        halves.append(total)
    return code.op("fadd", halves[0], code.op("fmul", halves[1], x))


def _exponential_in_parts(code: Code, x: Register) -> tuple[Register, Register]:
    """A power of two, and what e^x has more than it."""
    x = code.select(code.op("fcmp olt", x, -_FARTHEST), -_FARTHEST, x)
    x = code.select(code.op("fcmp ogt", x, _FARTHEST), _FARTHEST, x)
    shifted = code.op("fadd", code.op("fmul", x, 1 / math.log(2)), _TO_WHOLE)
    rest = code.op("fsub", x, code.op("fmul", code.op("fsub", shifted, _TO_WHOLE), math.log(2)))
    exponent = code.op("shl", code.cast("bitcast", shifted, "i64"), 52)
    power = code.cast("bitcast", code.op("add", exponent, _ONE), "double")
    series = _polynomial(code, rest, [1 / math.factorial(n) for n in range(1, 11)])
    return power, code.op("fmul", code.op("fmul", power, rest), series)


def _exponential(code: Code, x: Register) -> Register:
    return code.op("fadd", *_exponential_in_parts(code, x))


def _exponential_minus_one(code: Code, x: Register) -> Register:
    power, more = _exponential_in_parts(code, x)
    return code.intrinsic("copysign", code.op("fadd", code.op("fsub", power, 1), more), x)


def _logistic(code: Code, x: Register) -> Register:
    return code.op("fdiv", literal(1, *x[1:]), code.op("fadd", _exponential(code, code.op("fmul", x, -1)), 1))


def _tanh(code: Code, x: Register) -> Register:
    grown = _exponential_minus_one(code, code.op("fmul", code.intrinsic("fabs", x), 2))
    return code.intrinsic("copysign", code.op("fdiv", grown, code.op("fadd", grown, 2)), x)


def _log(code: Code, x: Register) -> Register:
    """x is a power of two times an m near 1, and log(m) is 2 atanh((m - 1) / (m + 1))."""
    bits = code.cast("bitcast", x, "i64")
    exponent = code.op("and", code.op("sub", bits, _ROOT_OF_A_HALF), -1 << 52)
    m = code.cast("bitcast", code.op("sub", bits, exponent), "double")
    twos = code.cast("sitofp", code.op("ashr", code.resized(code.op("lshr", exponent, 32), 32), 20), "double")
    ratio = code.op("fdiv", code.op("fsub", m, 1), code.op("fadd", m, 1))
    series = _polynomial(code, code.op("fmul", ratio, ratio), [2 / n for n in range(1, 17, 2)])
    y = code.op("fadd", code.op("fmul", twos, math.log(2)), code.op("fmul", ratio, series))
    return code.select(code.op("or", code.op("fcmp ule", x, 0), code.op("fcmp oeq", x, math.inf)), math.nan, y)


def _log_plus_one(code: Code, x: Register) -> Register:
    near = code.op("fadd", x, 1)
    lost = code.op("fdiv", code.op("fsub", x, code.op("fsub", near, 1)), near)
    return code.intrinsic("copysign", code.op("fadd", _log(code, near), lost), x)


_ESTIMATES: dict[str, Callable[[Code, Register], Register]] = {
    "exponential": _exponential,
    "exponential_minus_one": _exponential_minus_one,
    "log": _log,
    "log_plus_one": _log_plus_one,
    "logistic": _logistic,
    "tanh": _tanh,
}
