"""The functions of complex numbers, on arrays of complex<f64>, where NumPy's overflow early, cancel or are missing."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..dialect.types import Array
from .real_functions import REAL_FUNCTIONS
from .rounding_errors import two_product, two_sum

_REST_OF_LOG_2 = 2.3190468138462996e-17  # beyond the nearest f64


def make_complex(real: Array, imag: Array) -> Array:
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.result_type(real.dtype, np.complex64))
    result.real, result.imag = real, imag
    return result


def _scaled(z: Any, exponent: Any) -> Array:
    return make_complex(np.ldexp(z.real, exponent), np.ldexp(z.imag, exponent))


def _excess(*numbers: Array) -> Array:
    """A power of two, and of eight, to divide by so that squares stay in range. It is 2^0 for all but extremes."""
    size = np.max(np.broadcast_arrays(*[np.abs(part) for z in numbers for part in (z.real, z.imag)]), axis=0)
    return np.where(size > 1e150, 600, np.where(size < 1e-150, -600, 0))


def _divide(lhs: Array, rhs: Array) -> Array:
    above, below = _excess(lhs), _excess(rhs)
    plain, scaled = np.divide(lhs, rhs), _scaled(np.divide(_scaled(lhs, -above), _scaled(rhs, -below)), above - below)
    return np.where(np.isfinite(plain) & (plain != 0) & (np.abs(rhs) < 1e300) & (below >= 0), plain, scaled)


def _rsqrt(z: Array) -> Array:
    at_infinity = make_complex(np.zeros(z.shape), np.copysign(0, -z.imag))
    return np.where(np.isinf(z), at_infinity, np.divide(1, np.sqrt(z)))


def _sign(z: Array) -> Array:
    z = _scaled(z, -_excess(z))
    unit = make_complex(z.real / np.abs(z), z.imag / np.abs(z))
    return np.where(np.isnan(z), complex(math.nan, math.nan), np.where(z == 0, 0j, unit))


def _polar(size: Any, unit: Any, scale: Any = 1) -> Array:
    return make_complex(size * unit.real * scale, np.where(unit.imag == 0, unit.imag, size * unit.imag * scale))


def _turn(angle: Any) -> Array:
    return make_complex(np.cos(angle), np.sin(angle))


def _cbrt(z: Array) -> Array:
    excess = _excess(z)
    return _polar(np.ldexp(np.cbrt(np.abs(_scaled(z, -excess))), excess // 3), _turn(np.angle(z) / 3))


def _exp2(z: Array) -> Array:
    held_back = np.where(z.real > 1000, 1000, 0)  # a part may be finite where the magnitude is not
    angle, error = two_product(z.imag, math.log(2))
    error = np.nan_to_num(error + z.imag * _REST_OF_LOG_2)
    cos, sin, small = np.cos(angle), np.sin(angle), _turn(error)
    imag = np.where(z.imag == 0, z.imag, sin * small.real + cos * small.imag)
    unit = make_complex(cos * small.real - sin * small.imag, imag)
    return _polar(np.exp2(z.real - held_back), unit, np.exp2(held_back))


def _log2(z: Array) -> Array:
    logarithm = np.log(z)
    return make_complex(logarithm.real / math.log(2), logarithm.imag / math.log(2))


def _exponential_minus_one(z: Array) -> Array:
    return np.where(z.real < 700, np.expm1(z), np.exp(z) - 1)


def _log_plus_one(z: Array) -> Array:
    """Near the circle |1 + z| = 1, the real part is log1p(2x + x^2 + y^2) / 2, whose terms cancel."""
    x, y = z.real, z.imag
    total, error = 2 * x, 0
    for term in (*two_product(x, x), *two_product(y, y)):
        total, lost = two_sum(total, term)
        error = error + lost
    far = np.log(make_complex(1 + x, y))
    return make_complex(np.where(np.abs(far.real) < 0.5, np.log1p(total + error) / 2, far.real), far.imag)


def _logistic(z: Array) -> Array:
    """Written in exp(-|x|), which cannot overflow, and in cos(y / 2), which does not cancel next to a pole."""
    x, y = z.real, z.imag
    small, gap, wave = np.exp(-np.abs(x)), -np.expm1(-np.abs(x)), 2 * np.cos(y / 2) ** 2
    real = np.where(x < 0, small * np.where(small < 0.5, small + np.cos(y), wave - gap), gap + small * wave)
    norm = gap * gap + 2 * small * wave
    return make_complex(real / norm, small * np.sin(y) / norm)


def _atan2(y: Array, x: Array) -> Array:
    """-i log((x + iy) / sqrt(x^2 + y^2)). Near the real axis that only picks the branch, as it loses digits."""
    excess = _excess(y, x)
    y, x = _scaled(y, -excess), _scaled(x, -excess)
    norm = np.asarray((x + 1j * y) * (x - 1j * y))  # the plain sum cancels, but knows the side of the root's cut
    norm.imag = np.where(np.abs(norm.imag) < -1e-9 * norm.real, (x * x + y * y).imag, norm.imag)
    rough = -1j * np.log((x + 1j * y) / np.sqrt(norm))
    angle = np.where(np.abs(y) <= np.abs(x), np.arctan(y / x), np.pi / 2 - np.arctan(x / y))
    turns = np.rint((rough.real - angle.real) / np.pi)
    angle = angle + np.pi * np.where(turns * angle.real > 0, -turns, turns)
    return np.where(np.abs(angle.imag) < 1, angle, rough)


COMPLEX_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **REAL_FUNCTIONS,
    "abs": np.abs,
    "atan2": _atan2,
    "cbrt": _cbrt,
    "divide": _divide,
    "exp2": _exp2,
    "exponential_minus_one": _exponential_minus_one,
    "log2": _log2,
    "log_plus_one": _log_plus_one,
    "logistic": _logistic,
    "power": np.power,
    "rsqrt": _rsqrt,
    "sign": _sign,
    "sqrt": np.sqrt,
}
