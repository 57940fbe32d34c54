"""Every function at its edges, against mpmath, and fma against fractions."""

import itertools
import math
import sys
from fractions import Fraction

import numpy as np
import pytest
from one_op import elementwise, evaluate
from support import assert_same_bits

import qreduce
from qreduce.dialect.types import SCALAR_TYPES
from qreduce.spec.companions.elementwise import Arithmetic
from qreduce.spec.registry import OPS

mp = pytest.importorskip("mpmath").mp.clone()
INF, NAN, MOST = math.inf, math.nan, sys.float_info.max


def hurwitz(s, q):
    """mpmath's own has only an absolute accuracy."""
    if s <= 1 or (q <= 0 and (s != int(s) or q == int(q))):
        raise ValueError
    with mp.extraprec(int(s * mp.log(abs(q) + 2, 2))):
        return mp.zeta(s, q)


REFERENCES = {
    **{name: getattr(mp, name) for name in "acos acosh asin asinh atan atanh cosh sinh tan tanh erf sqrt log".split()},  # noqa: SIM905
    "bessel_i1e": lambda x: mp.besseli(1, x) * mp.exp(-abs(x)),
    "cbrt": lambda x: mp.cbrt(x) if isinstance(x, mp.mpc) else mp.sign(x) * mp.cbrt(abs(x)),
    "cosine": mp.cos,
    "digamma": mp.digamma,
    "erf_inv": mp.erfinv,
    "erfc": lambda x: mp.erfc(max(min(x, 99), -99)),
    "exp2": lambda x: mp.power(2, x),
    "exponential": mp.exp,
    "exponential_minus_one": mp.expm1,
    "lgamma": lambda x: mp.loggamma(x).real,
    "log2": lambda x: mp.log(x, 2),
    "log_plus_one": mp.log1p,
    "logistic": lambda x: 1 / (1 + mp.exp(-x)),
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "sine": mp.sin,
    "atan2": lambda y, x: (
        -1j * mp.log((x + 1j * y) / mp.sqrt(x * x + y * y)) if isinstance(x, mp.mpc) else mp.atan2(y, x)
    ),
    "power": mp.power,
    "polygamma": lambda n, x: mp.digamma(x) if n == 0 else (-1) ** (n + 1) * mp.factorial(n) * hurwitz(n + 1, x),
    "zeta": hurwitz,
}
ON_COMPLEX = {"abs": abs, "divide": lambda x, y: x / y, "sign": mp.sign, "square": lambda z: z * z}
FUNCTIONS = {
    op.label: op
    for op in OPS.values()
    if issubclass(op, Arithmetic) and op.label in REFERENCES | ON_COMPLEX and "@" not in op.name
}

SIZES = [5e-324, 1e-300, 1e-40, 1e-20, 1e-8, 0.3, 0.5, 1 - 1e-7, 1, 1 + 1e-7, 1.4616321, 1.9999, 2.6, math.pi, 7.5]
SIZES += [19.9, 20.1, 26.5, 89, 103, 709.9, 740, 1024.2, 1e8 + 0.5, 1e20, 3e38, 1e155, MOST]
REALS = [sign * size for size in SIZES for sign in (1, -1)]
COMPLEXES = [1e-20 + 1e-30j, -1e-12 + 1e-12j, -5e-9 + 1e-4j, -0.4 + 0.8j, -1 + 1e-20j, 1 - 1e-9j, 1e-9 + 1j, 0.3 - 2j]
COMPLEXES += [-3 - 0.5j, 1e-9 + math.pi * 1j, 89 + 1j, -100 + 2j, 710 + 0.8j, -720 + 1j, 1024.2 + 1j, 2 - 710j]
COMPLEXES += [1e30 + 2j]
EXTREMES = [1.5e308 + 1.5e308j, -1e200 + 1e190j, 3e-320 - 4e-320j, 2e30 + 2e30j]  # too large for a periodic function
EXTREMES += [-3 - 4e17j, 1 - 3e30j]
PERIODIC = ("cosh", "cosine", "exp2", "exponential", "exponential_minus_one", "logistic", "sine", "sinh", "tan", "tanh")


def arguments_of(name, type):
    if name in ("polygamma", "zeta"):
        return itertools.product(
            [0, 1, 2, 3, 12, *[1.001, 2.5] * (name == "zeta")], [1e-9, 0.3, 7.5, 1e9, -0.3, -40.75]
        )
    if type.kind == "float":
        return zip(REALS) if len(FUNCTIONS[name].operand_fields) == 1 else itertools.product(REALS[::5], REALS[::3])
    if name == "power":  # its error grows with exponent * log(base), as its condition does
        return itertools.product(COMPLEXES[3:9], [2, -1, 0.5, 0.3 - 2j])
    numbers = COMPLEXES + EXTREMES * (name not in PERIODIC)
    return zip(numbers) if len(FUNCTIONS[name].operand_fields) == 1 else itertools.product(numbers[::2], numbers[1::2])


def errors_in_ulp(name, element, arguments):
    """Of a complex number, in units of its magnitude. Poles, and arguments outside the domain, are left out."""
    type, op = SCALAR_TYPES[element], FUNCTIONS[name]
    info, number = np.finfo(type.dtype), mp.mpc if type.kind == "complex" else mp.mpf
    with np.errstate(all="ignore"):
        rows = np.array(list(arguments)).astype(type.dtype)
    rows = rows[(np.isfinite(rows) & ((rows != 0) | (name == "polygamma"))).all(1)]
    results = elementwise(op.name, element, *rows.T, result=type.part.name if name == "abs" else None)
    for row, result in zip(rows.tolist(), results.tolist(), strict=True):
        try:
            with mp.workprec(2400 if type.kind == "complex" else 120):
                exact = (REFERENCES | ON_COMPLEX)[name](*map(number, row))
        except (ValueError, ZeroDivisionError):
            continue
        if type.kind == "float" and exact.imag:
            yield row, 0 if math.isnan(result) else INF
            continue
        most = mp.mpf(float(info.max))
        floor = element == "f64" and name in ("digamma", "lgamma") and row[0] < 0  # a reflection cancels next to a root
        unit = max(min(max(abs(exact), floor), most) * float(info.eps), float(info.smallest_subnormal))
        for ours, theirs in ((result.real, exact.real), (result.imag, exact.imag)):
            gap = abs(max(min(mp.mpf(ours), most), -most) - max(min(theirs, most), -most))
            yield row, INF if math.isnan(ours) else float(gap / unit)


CASES = [
    (name, element)
    for name, op in FUNCTIONS.items()
    for element in ("f32", "f64", "complex<f32>", "complex<f64>")
    if SCALAR_TYPES[element] in op.operand_fields[0].elements and (name in REFERENCES or "complex" in element)
]


@pytest.mark.parametrize(("name", "element"), CASES)
def test_a_function_is_accurate_at_its_edges(name, element):
    errors = list(errors_in_ulp(name, element, arguments_of(name, SCALAR_TYPES[element])))
    allowed = 8 if "f64" in element else 2 if name == "square" else 0.501
    assert len(errors) > 10
    assert [(row, error) for row, error in errors if error > allowed] == []


def test_no_function_is_left_out():
    approximate = {
        op.label for op in OPS.values() if issubclass(op, Arithmetic) and op.traits.accuracy == "approximate"
    }
    assert approximate <= set(REFERENCES)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("chlo.digamma", [[0.0, -0.0, -2.0, INF, -INF, NAN]], [NAN, NAN, NAN, INF, NAN, NAN]),
        ("chlo.lgamma", [[1.0, 2.0, 0.0, -3.0, INF, -INF, NAN]], [0.0, 0.0, INF, INF, INF, INF, NAN]),
        ("chlo.zeta", [[1, 0.5, 2, 3, 2.5, 2, INF], [2, 2, -1, -1, -0.5, INF, 2]], [INF, NAN, INF, NAN, NAN, 0.0, 0.0]),
        ("chlo.polygamma", [[-1, 0.5, 1, 2], [2, 2, 0, -1]], [NAN, NAN, INF, NAN]),
        ("exp2", [[-INF, 10, INF]], [0.0, 1024, INF]),
        ("log2", [[0.0, -1, 8, INF]], [-INF, NAN, 3, INF]),
    ],
)
def test_poles_and_infinities(name, arguments, expected):
    assert_same_bits(elementwise(name, "f64", *arguments), np.array(expected))


# As C's Annex F has them, at +0, -0, infinity and -infinity.
LIMITS = {
    "cbrt chlo.asinh chlo.sinh": [0.0, -0.0, INF, -INF],
    "chlo.asin chlo.atanh chlo.erf_inv chlo.tan sine tan": [0.0, -0.0, NAN, NAN],
    "chlo.erf tanh": [0.0, -0.0, 1, -1],
    "exp2 exponential": [1, 1, INF, 0.0],
    "log log2": [-INF, -INF, INF, NAN],
    "log_plus_one sqrt": [0.0, -0.0, INF, NAN],
    "chlo.acos": [math.pi / 2, math.pi / 2, NAN, NAN],
    "chlo.acosh": [NAN, NAN, INF, NAN],
    "chlo.atan": [0.0, -0.0, math.pi / 2, -math.pi / 2],
    "chlo.bessel_i1e": [0.0, -0.0, 0.0, -0.0],
    "chlo.cosh": [1, 1, INF, INF],
    "chlo.digamma": [NAN, NAN, INF, NAN],
    "chlo.erfc": [1, 1, 0.0, 2],
    "chlo.lgamma": [INF, INF, INF, INF],
    "cosine": [1, 1, NAN, NAN],
    "exponential_minus_one": [0.0, -0.0, INF, -1],
    "logistic": [0.5, 0.5, 1, 0.0],
    "rsqrt": [INF, -INF, 0.0, NAN],
}


@pytest.mark.parametrize("element", ["bf16", "f16", "f32", "f64"])
def test_every_function_of_one_operand_at_zero_infinity_and_nan(element):
    dtype = SCALAR_TYPES[element].dtype
    limits = {name: values for names, values in LIMITS.items() for name in names.split()}
    unary = {name for name in REFERENCES if len(FUNCTIONS[name].operand_fields) == 1}
    assert unary == {name.removeprefix("chlo.") for name in limits}
    for name, values in limits.items():
        result = elementwise(name, element, np.array([0.0, -0.0, INF, -INF, NAN]).astype(dtype))
        assert_same_bits(result, np.array([*values, NAN]).astype(dtype))


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
@pytest.mark.parametrize(("name", "function"), [("power", math.pow), ("atan2", math.atan2)])
def test_a_function_of_two_operands_at_zero_infinity_and_nan(name, function, element):
    def from_c(x, y):
        try:
            return function(x, y)
        except ValueError:  # where C gives a pole or NaN
            return NAN if x else math.copysign(INF, x if y % 2 == 1 else 1)

    special, dtype = [0.0, -0.0, INF, -INF, NAN], SCALAR_TYPES[element].dtype
    pairs = list(itertools.product(special, [*special, 0.5, -0.5, 1, -1, 2, -2, 3, -3]))
    pairs += [pair[::-1] for pair in pairs]
    result = elementwise(name, element, *np.array(pairs, dtype).T)
    assert_same_bits(result, np.array([from_c(*pair) for pair in pairs], dtype))


@pytest.mark.parametrize("name", ["cbrt", "exp2", "exponential", "log2", "log_plus_one", "logistic", "sqrt", "tanh"])
def test_a_function_that_rises_keeps_the_sign_of_an_imaginary_zero(name):
    assert_same_bits(elementwise(name, "complex<f64>", [complex(2, 0.0), complex(2, -0.0)]).imag, np.array([0.0, -0.0]))


@pytest.mark.parametrize("engine", ["fast", "definition"])
@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
def test_a_constant_half_is_no_square_root(element, engine):
    type = f"tensor<4096x{element}>"
    text = f"""func.func @main(%x: {type}) -> {type} {{
      %half = stablehlo.constant dense<0.5> : {type}
      %power = stablehlo.power %x, %half : {type}
      return %power : {type} }}"""
    x, expected = np.tile([[-INF, -0.0], [INF, 0.0]], 2048).astype(SCALAR_TYPES[element].dtype)
    assert_same_bits(qreduce.run(text, x, engine=engine)[0], expected)


def test_a_function_has_the_same_bits_after_a_reverse():
    text = """func.func @main(%x: tensor<200xf64>) -> tensor<200xf64> {
      %reversed = stablehlo.reverse %x, dims = [0] : tensor<200xf64>
      %root = stablehlo.cbrt %reversed : tensor<200xf64>
      return %root : tensor<200xf64> }"""
    x = np.random.default_rng(0).standard_normal(200)
    assert_same_bits(qreduce.run(text, x)[0][::-1], elementwise("cbrt", "f64", x))


@pytest.mark.parametrize("element", ["f8E5M2", "bf16", "f16", "f32", "f64"])
def test_next_after_gives_its_target_where_the_two_are_equal(element):
    zeros = np.array([0.0, -0.0]).astype(SCALAR_TYPES[element].dtype)
    assert_same_bits(elementwise("chlo.next_after", element, zeros[::-1], zeros), zeros)


def rounded(exact, dtype):
    """To the nearest float, by integers alone."""
    info = np.finfo(dtype)
    exponent = abs(exact).numerator.bit_length() - exact.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > abs(exact)
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    nearest = abs(round(exact / step) * step)
    return (INF if nearest > float(info.max) else float(nearest)) * (-1 if exact < 0 else 1)


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
def test_fma_rounds_once(element, count=400):
    dtype, random = SCALAR_TYPES[element].dtype, np.random.default_rng(0)
    info = np.finfo(dtype)
    # Short factors make products that are ties, which the least addend decides.
    short = random.integers(1 << info.nmant // 2, 2 << info.nmant // 2, (2, count)) | 1
    a, b = np.hstack([short * [[1], [2]] + [[0], [1]], random.uniform(1, 2, (2, 3 * count))]).astype(dtype)
    with np.errstate(all="ignore"):
        a[-count:], b[-count:] = (
            np.ldexp(x[-count:], random.integers(info.minexp, info.maxexp, count)) for x in (a, b)
        )
        c = np.ldexp(a * b, -random.choice([0, 0, 1, info.nmant, 2 * info.nmant, 3 * info.nmant + 9], len(a)))
    c = np.clip(c, info.smallest_subnormal, info.max) * random.choice([-1, 1], len(a)).astype(dtype)
    rows = zip(a.tolist(), b.tolist(), c.tolist(), strict=True)
    expected = [rounded(Fraction(x) * Fraction(y) + Fraction(z), dtype) for x, y, z in rows]
    assert_same_bits(elementwise("fma", element, a, b, c), np.array(expected, dtype))


def test_fma_of_zeros_and_infinities():
    rows = [(-0.0, 1, -0.0, -0.0), (-0.0, 1, 0.0, 0.0), (2, 3, -6, 0.0), (INF, 0, 1, NAN), (MOST, 2, -INF, -INF)]
    *operands, expected = np.array([*rows, (MOST, 2, -MOST, MOST), (1e-300, -1e-300, 0.0, -0.0), (INF, 1, -INF, NAN)]).T
    assert_same_bits(elementwise("fma", "f64", *operands), expected)
    assert evaluate("stablehlo.fma %0, %1, %2", "f64 f64 f64 -> f64", 1e-300, 1e300, 2.0) == 3


def test_the_complex_rsqrt_of_infinity_is_zero():
    assert elementwise("rsqrt", "complex<f32>", [complex(1, INF), complex(-INF, -INF)]).tolist() == [0, 0]
