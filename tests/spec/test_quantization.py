"""Both engines share the quantization code, so here it meets values worked out without it, in exact fractions."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fold

import qreduce

# name: (bits of precision, least normal exponent, greatest exponent, dtype)
FLOATS = {
    "f16": (11, -14, 15, np.float16),
    "bf16": (8, -126, 127, ml_dtypes.bfloat16),
    "f32": (24, -126, 127, np.float32),
    "f64": (53, -1022, 1023, np.float64),
}
STORAGE = {f"i{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (2, 4, 8, 16, 32)}
STORAGE |= {f"u{bits}": (0, 2**bits - 1) for bits in (2, 4, 8, 16, 32)}
INFINITY = float("inf")
ENGINES = ["fast", "definition"]


def rounded(number, name):
    """The nearest float, ties to even, as a fraction or an infinity."""
    if number in (0, INFINITY, -INFINITY):
        return number
    precision, least, greatest, _ = FLOATS[name]
    number = Fraction(number)
    exponent = abs(number.numerator).bit_length() - number.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > abs(number)
    step = Fraction(2) ** (max(exponent, least) - precision + 1)
    nearest = round(number / step) * step
    return nearest if abs(nearest) < 2 ** (greatest + 1) else INFINITY * (1 if number > 0 else -1)


def exact_dequantize(stored, expressed, scale, zero_point):
    return rounded(rounded(stored - zero_point, expressed) * rounded(scale, expressed), expressed)


def exact_quantize(real, storage, expressed, scale, zero_point):
    low, high = STORAGE[storage]
    scaled = rounded(real / rounded(scale, expressed), expressed)
    shifted = rounded(scaled + rounded(zero_point, expressed), expressed)
    clamped = min(max(shifted, rounded(low, expressed)), rounded(high, expressed))
    return low if clamped <= low else high if clamped >= high else round(clamped)


def apply(op, values, source, destination, engine):
    before, after = (f"tensor<{len(values)}x{element}>" for element in (source, destination))
    text = f"""func.func @main(%x: {before}) -> {after} {{
      %y = stablehlo.{op} %x : ({before}) -> {after}
      return %y : {after} }}"""
    return qreduce.run(text, values, engine=engine)[0].astype(np.float64).tolist()


@st.composite
def parameters(draw):
    storage = draw(st.sampled_from(list(STORAGE)))
    low, high = STORAGE[storage]
    scale = draw(st.sampled_from([0.5, 1.0, 3.0, 0.1]) | st.floats(2**-10, 2**6))
    return storage, scale, draw(st.integers(max(low, -60000), min(high, 60000)))


def spelt(storage, expressed, scale, zero_point):
    return f"!quant.uniform<{storage}:{expressed}, {scale:.17e}:{zero_point}>"


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("expressed", FLOATS)
@settings(max_examples=40)
@given(source=parameters(), destination=parameters(), data=st.data())
def test_conversions_agree_with_exact_arithmetic(engine, expressed, source, destination, data):
    (storage, *own), (other_storage, *other) = source, destination
    one, two = spelt(storage, expressed, *own), spelt(other_storage, expressed, *other)
    stored = [*STORAGE[storage], own[1], *data.draw(st.lists(st.integers(*STORAGE[storage]), max_size=8))]
    reals = [exact_dequantize(value, expressed, *own) for value in stored]
    assert apply("uniform_dequantize", stored, one, expressed, engine) == reals

    same = (storage, rounded(own[0], expressed), own[1]) == (other_storage, rounded(other[0], expressed), other[1])
    requantized = stored if same else [exact_quantize(real, other_storage, expressed, *other) for real in reals]
    assert apply("uniform_quantize", stored, one, two, engine) == requantized

    halves = data.draw(st.lists(st.integers(-600, 600), min_size=1, max_size=8))
    ties = [rounded(Fraction(half, 2) * rounded(own[0], expressed), expressed) for half in halves]
    expected = [exact_quantize(tie, storage, expressed, *own) for tie in ties]
    assert apply("uniform_quantize", [float(tie) for tie in ties], expressed, one, engine) == expected


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("type", "reals", "stored"),
    [
        ("i8:f32, 1.0", [0.5, 1.5, 2.5, -0.5, -1.5, -2.5], [0, 2, 2, 0, -2, -2]),
        ("i8:f32, 1.0:1", [0.5, 1.5], [2, 2]),  # the zero point is added before rounding
        ("i8:f32, 0.5:10", [1e9, -1e9, INFINITY, -INFINITY], [127, -128, 127, -128]),
        ("i8<-127:100>:f32, 1.0", [-128.0, 101.0], [-127, 100]),
        ("i32:f32, 1.0", [3e9, -3e9, 2147483520.0], [2**31 - 1, -(2**31), 2147483520]),
        ("u32:f32, 1.0", [5e9, -1.0], [2**32 - 1, 0]),
        ("i8:f32, 1.0:7", [float("nan")], [0]),
        ("u8<5:9>:f32, 1.0:7", [float("nan")], [5]),
    ],
)
def test_quantize(engine, type, reals, stored):
    assert apply("uniform_quantize", reals, "f32", f"!quant.uniform<{type}>", engine) == stored


@pytest.mark.parametrize("engine", ENGINES)
def test_an_identical_type_is_not_requantized(engine):
    wide, odd = "!quant.uniform<i32:f32, 1.0>", [2**24 + 1]
    assert apply("uniform_quantize", odd, wide, wide, engine) == odd
    assert apply("uniform_quantize", odd, wide, "!quant.uniform<u32:f32, 1.0>", engine) == [2**24]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("element", "accumulator", "values", "total"),
    [
        ("i8:f32, 1.0", "i8:f32, 1.0", [100, 100, -100], 27),  # a saturated step is not undone
        ("i8:f32, 1.0", "i32:f32, 1.0", [100, 100, -100], 100),
        ("i8:f32, 1.0", "i16:f32, 2.0", [1, 1, 1, 3], 2),  # each element is rounded by itself: 0, 0, 0, 2
        ("i32:f32, 1.0", "i32:f32, 1.0", [2**24, 1, 1], 2**24),  # f32 loses each 1
        ("i8:f32, 0.5:-10", "i32:f32, 0.25:3", [-10, -8], 27),  # init, stored 0, is 5.0
    ],
)
def test_a_quantized_sum_requantizes_at_every_step(engine, element, accumulator, values, total):
    text = fold(len(values), f"!quant.uniform<{element}>", f"!quant.uniform<{accumulator}>")
    assert qreduce.run(text, values, engine=engine)[0] == total
