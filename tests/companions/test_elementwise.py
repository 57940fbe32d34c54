"""Expected values come from Python's integers, `math` and `cmath`."""

import cmath
import itertools
import math

import numpy as np
import pytest
from one_op import elementwise, evaluate
from support import assert_same_bits

import qreduce
from qreduce.dialect.types import SCALAR_TYPES

INTEGERS = [name for name, type in SCALAR_TYPES.items() if type.is_integer and name != "index"]
FLOATS = [name for name, type in SCALAR_TYPES.items() if type.kind == "float"]
INF, NAN = math.inf, math.nan


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else -1


def integer_models(bits):
    def unsigned(a):
        return a % 2**bits

    def signed(a):
        return unsigned(a + 2 ** (bits - 1)) - 2 ** (bits - 1)

    return {
        "add": lambda a, b: a + b,
        "subtract": lambda a, b: a - b,
        "multiply": lambda a, b: a * b,
        "divide": quotient,
        "remainder": lambda a, b: a - b * quotient(a, b),
        "power": lambda a, b: pow(a, abs(b), 2**bits) if b >= 0 or abs(a) == 1 else 0,
        "chlo.mulhi": lambda a, b: a * b >> bits,
        "maximum": max,
        "minimum": min,
        "and": lambda a, b: a & b,
        "or": lambda a, b: a | b,
        "xor": lambda a, b: a ^ b,
        "shift_left": lambda a, b: a << min(unsigned(b), bits),
        "shift_right_logical": lambda a, b: unsigned(a) >> min(unsigned(b), bits),
        "shift_right_arithmetic": lambda a, b: signed(a) >> min(unsigned(b), bits),
    }, {
        "negate": lambda a: -a,
        "not": lambda a: ~a,
        "popcnt": lambda a: unsigned(a).bit_count(),
        "count_leading_zeros": lambda a: bits - unsigned(a).bit_length(),
        "abs": abs,
        "sign": lambda a: (a > 0) - (a < 0),
    }


@pytest.mark.parametrize("element", INTEGERS)
def test_integer_ops_at_the_edges_of_each_type(element):
    type = SCALAR_TYPES[element]
    edges = {type.min, type.min + 1, -7, -2, -1, 0, 1, 2, 3, type.bits - 1, type.bits, type.max - 1, type.max}
    edges = sorted(x for x in edges if type.min <= x <= type.max)
    binary, unary = integer_models(type.bits)
    for models, arity in ((binary, 2), (unary, 1)):
        cases = list(itertools.product(edges, repeat=arity))
        for name, model in models.items():
            if type.kind == "signed" or name not in ("abs", "sign"):
                expected = [(model(*case) - type.min) % 2**type.bits + type.min for case in cases]
                assert elementwise(name, element, *map(list, zip(*cases, strict=True))).tolist() == expected, name


@pytest.mark.parametrize(
    ("names", "expected"),
    [("add or maximum", [0, 1, 1, 1]), ("multiply and minimum", [0, 0, 0, 1]), ("xor", [0, 1, 1, 0])],
)
def test_booleans(names, expected):
    for name in names.split():
        assert elementwise(name, "i1", [0, 0, 1, 1], [0, 1, 0, 1]).tolist() == expected


FUNCTIONS = {
    "cosine": "cos",
    "sine": "sin",
    "exponential": "exp",
    "exponential_minus_one": "expm1",
    "log_plus_one": "log1p",
    **{name: name for name in ("cbrt", "log", "sqrt", "tan", "tanh")},
    **{f"chlo.{name}": name for name in ("acos", "asin", "asinh", "atan", "atanh", "cosh", "sinh")},
    **{f"chlo.{name}": name for name in ("erf", "erfc")},
}


@pytest.mark.parametrize(("name", "function"), FUNCTIONS.items())
def test_functions_are_rounded_once(name, function):
    x = [0.125, 0.5, 0.875]
    exact = np.array([getattr(math, function)(value) for value in x])
    np.testing.assert_allclose(elementwise(name, "f64", x), exact, rtol=1e-15)
    for element in ("f32", "f16", "bf16", "f8E4M3FN"):
        assert_same_bits(elementwise(name, element, x), exact.astype(SCALAR_TYPES[element].dtype))
    if hasattr(cmath, function):
        z = [0.5 + 2j, -3 - 0.25j]
        np.testing.assert_allclose(elementwise(name, "complex<f64>", z), list(map(getattr(cmath, function), z)))


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("maximum", ([-0.0, 0.0, NAN, 1], [0.0, -0.0, 1, NAN]), [0.0, 0.0, NAN, NAN]),
        ("minimum", ([-0.0, 0.0, NAN, 1], [0.0, -0.0, 1, NAN]), [-0.0, -0.0, NAN, NAN]),
        ("remainder", ([3.5, -3.5, -4, 1, 1], [-2, 2, 2, 0, INF]), [1.5, -1.5, -0.0, NAN, 1]),
        ("divide", ([1, -1, 0], [0, 0, 0]), [INF, -INF, NAN]),
        ("power", ([-2, -2, 0, NAN], [3, 0.5, -1, 0]), [-8, NAN, INF, 1]),
        ("atan2", ([0.0, -0.0], [1, 1]), [0.0, -0.0]),
        ("round_nearest_afz", ([0.5, 2.5, -2.5, -0.25, INF],), [1, 3, -3, -0.0, INF]),
        ("round_nearest_even", ([0.5, 1.5, 2.5, -0.5],), [0, 2, 2, -0.0]),
        ("ceil", ([-0.5, 0.25],), [-0.0, 1]),
        ("floor", ([-0.5, 0.25],), [-1, 0]),
        ("sign", ([NAN, -3, -0.0, 0.0],), [NAN, -1, -0.0, 0.0]),
        ("rsqrt", ([4, -0.0, -1, INF],), [0.5, -INF, NAN, 0]),
        ("logistic", ([0, -INF, INF],), [0.5, 0, 1]),
        ("clamp", ([1, 1, 3, 0], [0, 5, 0, NAN], [2, 2, 2, 1]), [1, 2, 2, NAN]),
        ("chlo.square", ([-3, NAN],), [9, NAN]),
        ("chlo.acosh", ([1, 0],), [0, NAN]),
        ("chlo.erf_inv", ([1, -1, -0.0, 2, NAN],), [INF, -INF, -0.0, NAN, NAN]),
        ("chlo.lgamma", ([0, -2, 1, INF, NAN],), [INF, INF, 0, INF, NAN]),
    ],
)
def test_special_floats(name, arguments, expected):
    for element in ("f64", "f32", "f16", "bf16", "f8E5M2"):
        assert_same_bits(elementwise(name, element, *arguments), np.array(expected).astype(SCALAR_TYPES[element].dtype))


def test_erf_inv_undoes_erf():
    y = [1e-200, 1e-9, 0.2, -0.6, 1.5]
    np.testing.assert_allclose(elementwise("chlo.erf_inv", "f64", list(map(math.erf, y))), y, rtol=1e-14)


def test_next_after_takes_a_step_of_its_own_type():
    for element, step in (("f32", 2**-23), ("bf16", 2**-7), ("f8E4M3FN", 2**-3)):
        assert elementwise("chlo.next_after", element, [1, 1], [2, 0]).tolist() == [1 + step, 1 - step / 2]


@pytest.mark.parametrize("element", FLOATS)
def test_every_float_type_computes(element):
    assert elementwise("add", element, [1, 2], [1, 2]).tolist() == [2, 4]
    assert elementwise("sqrt", element, [1, 4]).tolist() == [1, 2]
    assert elementwise("convert", element, [0.5, 4], result="i8").tolist() == [0, 4]
    assert elementwise("is_finite", element, [1], result="i1").tolist() == [True]


def test_complex_numbers():
    c = "complex<f32>"
    assert elementwise("multiply", c, [1 + 2j], [3 - 1j]).tolist() == [5 + 5j]
    assert elementwise("divide", c, [5 + 5j], [3 - 1j]).tolist() == [1 + 2j]
    assert elementwise("maximum", c, [1 + 5j, 1 + 1j], [2, 1 + 2j]).tolist() == [2, 1 + 2j]
    assert elementwise("sign", c, [-4j, 0]).tolist() == [-1j, 0]
    assert [elementwise(name, c, [3 - 4j], result="f32").item() for name in ("abs", "real", "imag")] == [5, 3, -4]
    assert elementwise("complex", "f32", [1], [INF], result=c).tolist() == [complex(1, INF)]
    with pytest.raises(qreduce.Unsupported, match="does not yet define"):
        elementwise("remainder", c, [1], [1])


@pytest.mark.parametrize(
    ("source", "target", "values", "expected"),
    [
        ("f32", "i8", [-1.9, 127.9, 300, -INF, NAN], [-1, 127, 127, -128, 0]),
        ("f32", "i32", [2.0**31], [2**31 - 1]),
        ("f64", "ui64", [-1, 2.0**64], [0, 2**64 - 1]),
        ("i32", "i4", [7, 8, -9], [7, -8, 7]),
        ("i8", "ui16", [-1], [65535]),
        ("i32", "bf16", [2**24 + 2**16 + 1], [2**24 + 2**17]),
        ("f32", "i1", [0.25, -0.0, NAN], [True, False, True]),
        ("i1", "f16", [True, False], [1, 0]),
        ("complex<f32>", "i8", [2.5 + 9j], [2]),
    ],
)
def test_convert(source, target, values, expected):
    assert elementwise("convert", source, values, result=target).tolist() == expected


def test_compare():
    def compare(direction, kind):
        op = f"stablehlo.compare {direction}, %0, %1, {kind}"
        return evaluate(op, "4xf32 4xf32 -> 4xi1", [-0.0, 1, NAN, INF], [0.0, 2, NAN, NAN]).tolist()

    assert compare("LT", "FLOAT") == [0, 1, 0, 0]
    assert compare("NE", "FLOAT") == [0, 1, 1, 1]
    assert compare("LT", "TOTALORDER") == [1, 1, 0, 1]
    assert compare("EQ", "TOTALORDER") == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("format", "values", "expected"),
    [
        ("e5m10", [65519, 65520, 2.0**-20, NAN], [65504, INF, 0, NAN]),
        ("e8m1", [1.25, 1.75, -2.5], [1, 2, -2]),
        ("e5m0", [1.25, 7, NAN], [1, 8, INF]),
    ],
)
def test_reduce_precision(format, values, expected):
    type = f"{len(values)}xf32"
    result = evaluate(f"stablehlo.reduce_precision %0, format = {format}", f"{type} -> {type}", values)
    assert_same_bits(result, np.float32(expected))


def test_quantized_values_are_dequantized_and_quantized():
    # Stored 5 and 127 of !q are 2 and 63. Stored -1 and 30 of !other are 4 and 66.
    assert evaluate("stablehlo.add %0, %1", "2x!q 2x!other -> 2x!q", [5, 127], [-1, 30]).tolist() == [13, 127]
    assert evaluate("stablehlo.negate %0", "2x!q -> 2x!other", [5, 127]).tolist() == [-4, -34]
    assert evaluate("stablehlo.compare LT, %0, %1", "2x!q 2x!other -> 2xi1", [5, 127], [-1, 30]).tolist() == [1, 1]
    assert evaluate("stablehlo.select %0, %1, %2", "i1 1x!q 1x!other -> 1x!q", False, [5], [-1]).tolist() == [9]
    assert evaluate("stablehlo.clamp %0, %1, %2", "!other 2x!q !other -> 2x!q", -1, [5, 127], 0).tolist() == [9, 13]
    summed = evaluate("stablehlo.add %0, %1", "2x2x!axis0 2x2x!q -> 2x2x!axis0", [[1, 2], [1, 2]], [[3, 3], [3, 3]])
    assert summed.tolist() == [[2, 3], [3, 4]]


@pytest.mark.parametrize("element", ["i4", "f32", "bf16", "complex<f32>", "!q"])
@pytest.mark.parametrize("shape", [(), (2, 0)])
def test_scalars_and_empty_tensors(element, shape):
    type = "".join(f"{size}x" for size in shape) + element
    for name in ("maximum", "multiply", "divide", "power"):
        ones = np.full(shape, 3 if element == "!q" else 1)
        assert_same_bits(
            result := evaluate(f"stablehlo.{name} %0, %1", f"{type} {type} -> {type}", ones, ones),
            ones.astype(result.dtype),
        )
