"""The fixed-point arithmetics against their definitions on Python's integers."""

import math
import random

import numpy as np
import pytest

import qreduce

FIXED = ("fixed-double", "fixed-single")
ENGINES = ("fast", "definition")
LIMITS = {"i4": (-8, 7), "i8": (-128, 127), "u8": (0, 255), "i16": (-(2**15), 2**15 - 1)}
LIMITS |= {"i32": (-(2**31), 2**31 - 1), "u32": (0, 2**32 - 1), "i64": (-(2**63), 2**63 - 1)}


def rescaled(x, ratio, arithmetic):
    if ratio == 1:
        return x
    f, e = math.frexp(ratio)
    m = math.floor(f * 2**31 + 0.5)
    if arithmetic == "fixed-single":
        return (x * m + 2 ** (30 - e)) >> (31 - e) if e <= 30 else x * m << (e - 31)
    h, divisor = ((x << max(e, 0)) * m + 2**30) >> 31, 2 ** max(-e, 0)
    return (2 * abs(h) + divisor) // (2 * divisor) * (1 if h >= 0 else -1)


def saturated(x, storage):
    return min(max(x, LIMITS[storage][0]), LIMITS[storage][1])


def f32(scale):
    return float(np.float32(scale))


def quantized(storage, scales, zero=0, axis=None):
    if axis is None:
        return f"!quant.uniform<{storage}:f32, {scales:.9e}:{zero}>"
    return f"!quant.uniform<{storage}:f32:{axis}, {{{', '.join(f'{scale:.9e}:{zero}' for scale in scales)}}}>"


def one_op(op, operands, result, attributes=""):
    names = [f"%x{i}" for i in range(len(operands))]
    arguments = ", ".join(f"{name}: {type}" for name, type in zip(names, operands, strict=True))
    return f"""func.func @main({arguments}) -> {result} {{
      %r = "stablehlo.{op}"({", ".join(names)}) {{{attributes}}} : ({", ".join(operands)}) -> {result}
      return %r : {result} }}"""


def edge_values(draw, storage, count):
    low, high = LIMITS[storage]
    spread = [draw.randint(low, high) >> draw.randrange(64) for _ in range(count - 6)]
    return [low, high, 0, 1, 2, 3, *spread]


def results(text, arithmetic, *arguments):
    """From both engines and from the lowered program, which must agree."""
    found = [qreduce.run(text, *arguments, arithmetic=arithmetic, engine=engine)[0].tolist() for engine in ENGINES]
    assert found[0] == found[1] == qreduce.run(qreduce.lower(text, arithmetic=arithmetic), *arguments)[0].tolist()
    return found[0]


@pytest.mark.parametrize("arithmetic", FIXED)
def test_requantizing_is_exact_or_refused_for_any_ratio(arithmetic):
    draw, refused = random.Random(1), 0
    for _ in range(150):
        source, target = draw.choice(list(LIMITS)), draw.choice(list(LIMITS))
        zeros = [0 if storage == "i64" else draw.choice([0, 3, LIMITS[storage][1]]) for storage in (source, target)]
        span = draw.choice([0.5, 4, 40, 100])
        scales = [f32(draw.choice([1, 2.0 ** draw.randint(-4, 4), 2.0 ** draw.uniform(-span, span)])) for _ in range(3)]
        is_per_axis, x = draw.random() < 0.5, edge_values(draw, source, 24)
        scales[1] = scales[1] if is_per_axis else scales[0]
        before = quantized(source, scales[:2], zeros[0], 0) if is_per_axis else quantized(source, scales[0], zeros[0])
        after = quantized(target, scales[2], zeros[1])
        text = one_op("uniform_quantize", [f"tensor<2x24x{before}>"], f"tensor<2x24x{after}>")
        expected = [
            [saturated(rescaled(each - zeros[0], scale / scales[2], arithmetic) + zeros[1], target) for each in x]
            for scale in scales[:2]
        ]
        try:
            assert results(text, arithmetic, [x, x]) == expected, text
        except qreduce.Unsupported as error:
            assert "over 64 bits" in str(error) and "i64" in (source, target), text
            refused += 1
    assert refused < 15


@pytest.mark.parametrize("arithmetic", FIXED)
@pytest.mark.parametrize(("op", "exact"), [("add", int.__add__), ("subtract", int.__sub__), ("maximum", max)])
@pytest.mark.parametrize(("storage", "zeros"), [("i8", (-5, 7, 100)), ("i32", (9, 9, 9)), ("i64", (0, 0, 0))])
def test_ops_on_one_scale_are_exact_on_the_stored_integers(arithmetic, op, exact, storage, zeros):
    values = edge_values(random.Random(2), storage, 10)
    x, y = [a for a in values for _ in values], values * len(values)
    *operands, result = (f"tensor<100x{quantized(storage, 0.3, zero)}>" for zero in zeros)
    expected = [saturated(exact(a - zeros[0], b - zeros[1]) + zeros[2], storage) for a, b in zip(x, y, strict=True)]
    assert results(one_op(op, operands, result), arithmetic, x, y) == expected


@pytest.mark.parametrize("arithmetic", FIXED)
@pytest.mark.parametrize(("storage", "target"), [("i8", "i8"), ("i8", "i32"), ("i16", "i16"), ("i16", "i64")])
def test_a_dot_sums_exactly_and_rescales_each_channel(arithmetic, storage, target):
    generator, (low, high) = np.random.default_rng(3), LIMITS[storage]
    x, w = generator.integers(low, high + 1, (3, 700)), generator.integers(0, high + 1, (700, 2))
    left, right = f32(0.0235), [f32(0.0031), f32(0.7)]
    scale = f32(left * right[0]) if target in ("i32", "i64") else f32(high / 10)
    operands = f"tensor<3x700x{quantized(storage, left, low)}>", f"tensor<700x2x{quantized(storage, right, 0, 1)}>"
    numbers = "lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]"
    attribute = f"dot_dimension_numbers = #stablehlo.dot<{numbers}>"
    text = one_op("dot_general", operands, f"tensor<3x2x{quantized(target, scale)}>", attribute)
    ratios = [1 if f32(left * each) == scale else left * each / scale for each in right]
    expected = [
        [saturated(rescaled(total, ratio, arithmetic), target) for total, ratio in zip(row, ratios, strict=True)]
        for row in ((x - low) @ w).tolist()
    ]
    assert results(text, arithmetic, x, w) == expected


@pytest.mark.parametrize("arithmetic", FIXED)
def test_a_sum_stays_exact_past_the_digits_of_f32(arithmetic):
    type = quantized("i32", 0.3, 5)
    text = f"""func.func @main(%x: tensor<3x{type}>, %i: tensor<{type}>) -> tensor<{type}> {{
      %r = stablehlo.reduce(%x init: %i) applies stablehlo.add across dimensions = [0]
        : (tensor<3x{type}>, tensor<{type}>) -> tensor<{type}>
      return %r : tensor<{type}> }}"""
    assert results(text, arithmetic, [2**30, 6, 6], 5) == 2**30 + 2


@pytest.mark.parametrize("repeats", [1, 600])
def test_a_narrowed_range_of_less_than_a_byte_keeps_its_type(repeats):
    type = f"tensor<{2 * repeats}x!quant.uniform<i4<-7:7>:f32, 0.5>>"
    text = one_op("maximum", [type, type], type)
    assert results(text, "fixed-double", [-7, 3] * repeats, [-2, 1] * repeats) == [-2, 3] * repeats


def test_an_unknown_arithmetic_is_named():
    with pytest.raises(qreduce.InputError, match="'fixed' is not an arithmetic; use standard, fixed-double"):
        qreduce.run("func.func @main() { return }", arithmetic="fixed")
