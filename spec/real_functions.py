"""The functions of real numbers whose accuracy the standard leaves open, on arrays of f64.

NumPy and `math` have most. The rest are written here, as SciPy would be the largest of qreduce's dependencies.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from statistics import NormalDist
from typing import Any

import numpy as np

from ..dialect.types import Array

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B2, B4, ...
_SHIFT = 16  # steps of a recurrence, after which an asymptotic series in those numbers is exact in f64
_DIGAMMA_ROOT = 1.4616321449683622, 9.549995429965697e-17  # the nearest f64, and the rest
_NEAR = 0.5  # to a root, within which a Taylor series keeps the digits that a general formula cancels


def _each(function: Callable[[float], float], x: Array) -> Array:
    return np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


def _logistic(x: Array) -> Any:
    result = 1 / (1 + np.exp(-x))
    is_tiny = x < -700  # exp(-x) overflows before the result underflows
    return np.where(is_tiny, np.exp(x), result) if is_tiny.any() else result


def _erf_inv(x: float) -> float:
    if not abs(x) < 1:
        return x * math.inf if abs(x) == 1 else math.nan
    y = -NormalDist().inv_cdf((1 - abs(x)) / 2) / math.sqrt(2)
    if abs(x) < 0.5:  # 1 - x has lost digits, which one step of Newton's method brings back
        y -= (math.erf(y) - abs(x)) * (math.sqrt(math.pi) / 2 * math.exp(y * y))
    return math.copysign(y, x)


def _euler_maclaurin(s: Any, q: Any) -> Any:
    """The sum of (q + k)^-s over all natural k, for s > 1 and q > 0."""
    far = q + _SHIFT
    term, tail = s / (2 * far), 0.5
    for j, bernoulli in enumerate(_BERNOULLI, 1):
        tail = tail + bernoulli * term
        term = term * (s + 2 * j - 1) / far * (s + 2 * j) / far / ((2 * j + 1) * (2 * j + 2))
    last = np.float_power(far, -s)
    total = np.float_power(far, 1 - s) / (s - 1) + np.where(last == 0, 0, last * tail)
    for k in reversed(range(_SHIFT)):
        total = total + np.float_power(q + k, -s)
    return total


def _zeta(s: Array, q: Array) -> Any:
    """Hurwitz's. At the poles and outside the domain it gives what XLA does."""
    is_even, fraction = s % 2 == 0, q - np.floor(q)
    result = _euler_maclaurin(s, np.where(q < 0, fraction, q))
    if np.any(q <= 0):  # the terms below zero mirror a stretch of another such sum
        mirrored = _euler_maclaurin(s, np.ceil(q) - q) - _euler_maclaurin(s, 1 - q)
        below = np.where(is_even, result + mirrored, result - mirrored)
        below = np.where(q == np.floor(q), np.where(is_even, np.inf, np.nan), below)
        result = np.where(q <= 0, np.where(s == np.floor(s), below, np.nan), result)
    return np.where(s == 1, np.inf, np.where(s < 1, np.nan, result))


@cache
def _taylor(root: float) -> Array:
    """The coefficients of (digamma(root + d) - digamma(root)) / d, highest first."""
    powers = np.arange(55.0, 0, -1)
    coefficients: Array = (-1) ** (powers + 1) * _euler_maclaurin(powers + 1, root)
    return coefficients


def _lgamma(x: Array) -> Any:
    def anywhere(x: float) -> float:
        try:
            return math.lgamma(x)
        except (ValueError, OverflowError):  # at a pole, or beyond f64
            return math.inf

    result = _each(anywhere, x)
    for root, slope in ((1.0, -np.euler_gamma), (2.0, 1 - np.euler_gamma)):
        is_near = np.abs(x - root) <= _NEAR
        d = np.asarray(x - root)[is_near]
        result[is_near] = d * (slope + d * np.polyval(_taylor(root) / np.arange(56, 1, -1), d)) + 0.0
    return result


def _digamma(x: Array) -> Any:
    positive = np.where(x < 0, 1 - x, x)
    far = positive + _SHIFT
    series = np.polyval([b / (2 * j) for j, b in enumerate(_BERNOULLI, 1)][::-1], far**-2) * far**-2
    result = np.log(far) - 0.5 / far - series - sum(1 / (positive + k) for k in reversed(range(_SHIFT)))
    d = positive - _DIGAMMA_ROOT[0] - _DIGAMMA_ROOT[1]
    result = np.where(np.abs(d) < _NEAR, d * np.polyval(_taylor(_DIGAMMA_ROOT[0]), d), result)
    reflected = result - np.pi / np.tan(np.pi * (x - np.rint(x)))
    return np.where(x <= 0, np.where(x == np.rint(x), np.nan, reflected), result)


def _polygamma(n: Array, x: Array) -> Any:
    factorial = _each(lambda n: math.gamma(n + 1) if 0 <= n <= 170 else math.inf, n)
    result = np.where(n == 0, _digamma(x), np.where(n % 2 == 1, factorial, -factorial) * _zeta(n + 1, x))
    return np.where((n >= 0) & (n % 1 == 0), result, np.nan)


def _bessel_i1e(x: Array) -> Any:
    """exp(-|x|) I1(x), by its power series up to 20 and by its asymptotic one beyond."""
    size = np.abs(x)
    near = far = np.ones_like(size)
    for k in range(40, 0, -1):
        near = 1 + near * size * size / (4 * k * (k + 1))
        far = 1 + far * ((2 * k - 1) ** 2 - 4) / (8 * k) / size
    near, far = near * np.exp(-size) * size / 2, far / math.sqrt(2 * math.pi) / np.sqrt(size)
    return np.copysign(np.where(size <= 20, near, far), x)


REAL_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, f"arc{name[1:]}") for name in ("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh")},
    **{name: getattr(np, name) for name in ("cbrt", "cosh", "exp2", "log", "log2", "sinh", "tan", "tanh")},
    "bessel_i1e": _bessel_i1e,
    "cosine": np.cos,
    "digamma": _digamma,
    "erf": partial(_each, math.erf),
    "erf_inv": partial(_each, _erf_inv),
    "erfc": partial(_each, math.erfc),
    "exponential": np.exp,
    "exponential_minus_one": np.expm1,
    "lgamma": _lgamma,
    "log_plus_one": np.log1p,
    "logistic": _logistic,
    "polygamma": _polygamma,
    "power": np.float_power,  # np.power takes a square root for a scalar 0.5, which is wrong at -0 and -inf
    "rsqrt": lambda x: np.divide(1, np.sqrt(x)),
    "sine": np.sin,
    "zeta": _zeta,
}
