"""accumulator-overflow on dots and convolutions."""

import itertools

import numpy as np
import pytest
from lint_programs import OVERFLOW, labels, quant
from support import region, tensor

import qreduce

ACTIVATION, WEIGHT = quant("i8", -128, 0.02), quant("i8<-127:127>", 0, 0.003)


def dot(terms, lhs, rhs, result, weights=None, channels=3, after=""):
    x, w, r = tensor([2, terms], lhs), tensor([terms, channels], rhs), tensor([2, channels], result)
    value = f"dense<{weights}> : {tensor([terms, channels], 'i8' if 'quant' in rhs else rhs)}"
    constant = "" if weights is None else f"%w = stablehlo.constant() {{value = {value}}} : () -> {w}"
    return f"""func.func @main(%x: {x}{"" if constant else f", %w: {w}"}) -> {r} {{
      {constant}
      %r = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ({x}, {w}) -> {r}
      {after}
      return %r : {r} }}"""


@pytest.mark.parametrize(
    ("lhs", "rhs", "result", "safe"),
    [
        ("i8", "i8", "i32", 131071),
        ("ui8", "ui8", "i32", 33025),
        ("i8", "i8", "i16", 1),
        ("i4", "i4", "i16", 511),
        ("i8", "i8", "f16", 3),
        (ACTIVATION, WEIGHT, quant("i32", 0, "6.0e-5"), 66311),
        (ACTIVATION, WEIGHT, quant("i32", 0, "3.0e-5"), 33155),
        (ACTIVATION, WEIGHT, quant("i8", 3, 0.05), 66311),
    ],
)
def test_the_boundary(lhs, rhs, result, safe):
    assert labels(dot(safe, lhs, rhs, result)) == []
    (found,) = qreduce.verify(dot(safe + 1, lhs, rhs, result))
    assert found.label == OVERFLOW and f"at most {safe} term" in found.message


@pytest.mark.parametrize(
    "types",
    [
        ("i32", "i32", "i32"),
        ("i32", "i32", "i64"),
        ("i1", "i1", "i1"),
        ("bf16", "bf16", "bf16"),
        ("f32", WEIGHT, "f32"),
        (quant("i16"), quant("i16"), quant("i16", 0, 8.0)),
        (ACTIVATION, WEIGHT, quant("i16", 0, 0.01)),
    ],
)
def test_an_ordinary_layer_is_no_news(types):
    assert labels(dot(4096, *types)) == labels(dot("?", *types)) == []


def test_constant_weights_name_the_worst_channel():
    (found,) = qreduce.verify(dot(3, "i8", "i8", "i16", [[1, 127, 127], [1, 127, -127], [1, 1, 127]]))
    assert found.message == (
        "a sum of 3 terms, each a product of -128 to 127 and a constant weight, can reach -48641 to 48514 "
        "in channel 2, which needs 17 bits, but i16 holds -32768 to 32767 and then wraps; "
        "1 of 3 channels can overflow, and the narrowest safe type is i32"
    )


def test_it_warns_just_where_some_input_wraps():
    draw, seen = np.random.default_rng(0), set()
    corners = np.array(list(itertools.product([-8, 7], repeat=5)))
    for _ in range(40):
        weights = draw.integers(-6, 7, (5, 2))
        wraps = bool(((corners @ weights).astype(np.int8) != corners @ weights).any())
        text = dot(5, "i4", "i4", "i8", weights.tolist(), channels=2)
        swapped = text.replace("%x, %w, contracting_dims = [1] x [0]", "%w, %x, contracting_dims = [0] x [1]")
        swapped = swapped.replace("(tensor<2x5xi4>, tensor<5x2xi4>)", "(tensor<5x2xi4>, tensor<2x5xi4>)")
        assert labels(text) == labels(swapped) == [OVERFLOW] * wraps
        seen.add(wraps)
    assert seen == {False, True}


def test_weights_may_be_padded():
    text = dot(300, "i8", "i8", "i16", "WEIGHTS").splitlines()
    text[1] = """%few = stablehlo.constant dense<127> : tensor<2x3xi8>
      %zero = stablehlo.constant dense<0> : tensor<i8>
      %w = stablehlo.pad %few, %zero, low = [0, 0], high = [298, 0], interior = [0, 0]
        : (tensor<2x3xi8>, tensor<i8>) -> tensor<300x3xi8>"""
    assert labels("\n".join(text)) == []


def test_each_channel_has_its_own_scale():
    weights, result = "!quant.uniform<i8:f32:1, {1.0, 4.0}>", quant("i16", 0, 1.0)
    assert labels(dot(1, quant("i8", 0, 1.0), weights, result, [[127, 64]], channels=2)) == []
    (found,) = qreduce.verify(dot(1, quant("i8", 0, 1.0), weights, result, [[127, 65]], channels=2))
    assert "-33280 to 33020 as the result stores it in channel 1" in found.message


def test_padding_adds_no_terms():
    def convolution(size):
        x, w, r = tensor([1, size, 256], "i8"), tensor([3, 256, 2], "i8"), tensor([1, size, 2], "i16")
        return f"""func.func @main(%x: {x}) -> {r} {{
          %w = stablehlo.constant dense<1> : {w}
          %r = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {{pad = [[1, 1]]}}
            {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}} : ({x}, {w}) -> {r}
          return %r : {r} }}"""

    assert (labels(convolution(1)), labels(convolution(2))) == ([], [OVERFLOW])


def test_only_weights_that_meet_the_input_together_are_summed():
    draw, seen = np.random.default_rng(0), set()
    for _ in range(60):
        size, taps, stride, holes, gaps, low, high = draw.integers([1, 2, 1, 1, 1, -1, 0], [5, 6, 4, 4, 3, 5, 5])
        if (windows := ((size - 1) * holes + low + high - (taps - 1) * gaps) // stride + 1) < 1:
            continue
        window = f"stride = [{stride}], pad = [[{low}, {high}]], lhs_dilate = [{holes}], rhs_dilate = [{gaps}]"
        weights = draw.integers(-80, 81, (taps, 3, 1))
        x, w, r = tensor([1, size, 3], "i8"), tensor(weights.shape, "i8"), tensor([1, windows, 1], "RESULT")
        text = f"""func.func @main(%x: {x}) -> {r} {{
          %w = stablehlo.constant dense<WEIGHTS> : {w}
          %r = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
            window = {{{window}, reverse = [{draw.choice(["true", "false"])}]}}
            {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}} : ({x}, {w}) -> {r}
          return %r : {r} }}"""
        wide, ones = text.replace("RESULT", "i32"), np.ones((1, size, 3), np.int8)
        up, down = (
            qreduce.run(wide.replace("WEIGHTS", str(side(weights, 0).tolist())), ones)[0]
            for side in (np.maximum, np.minimum)
        )
        wraps = bool((127 * up - 128 * down).max() > 32767 or (127 * down - 128 * up).min() < -32768)
        assert labels(text.replace("RESULT", "i16").replace("WEIGHTS", str(weights.tolist()))) == [OVERFLOW] * wraps
        seen.add(wraps)
    assert seen == {False, True}


@pytest.mark.parametrize(("config", "found"), [("ab,bc->ac", []), ("ab,cb->ac", [OVERFLOW])])
def test_an_einsum_is_a_dot(config, found):
    text = dot(3, "i8", "i8", "i16", [[127, 127, 127], [1, 1, 1], [0, 0, 0]])
    einsum = f'"stablehlo.einsum"(%x, %w) {{einsum_config = "{config}"}}'
    assert labels(text.replace("stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]", einsum)) == found


@pytest.mark.parametrize(("terms", "found"), [(131071, []), (131072, [OVERFLOW])])
def test_a_ragged_dot_is_a_dot(terms, found):
    types = f"tensor<4x{terms}xi8>", f"tensor<2x{terms}x3xi8>", "tensor<2xi32>"
    numbers = "lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0]"
    text = f"""func.func @main(%x: {types[0]}, %w: {types[1]}, %sizes: {types[2]}) -> tensor<4x3xi32> {{
      %r = "chlo.ragged_dot"(%x, %w, %sizes) {{
        ragged_dot_dimension_numbers = #chlo.ragged_dot<{numbers}, rhs_group_dimensions = [0]>
      }} : ({", ".join(types)}) -> tensor<4x3xi32>
      return %r : tensor<4x3xi32> }}"""
    assert labels(text) == found


@pytest.mark.parametrize(("channels", "found"), [(63, []), (64, [OVERFLOW])])
def test_a_range_flows_through_a_dot(channels, found):
    total = f"""%zero = stablehlo.constant dense<0> : tensor<i32>
      %sum = "stablehlo.reduce"(%r, %zero) ({region("add", "i32")}) {{dimensions = array<i64: 0, 1>}}
        : ({tensor([2, channels], "i32")}, tensor<i32>) -> tensor<i32>"""
    assert labels(dot(1024, "i8", "i8", "i32", channels=channels, after=total)) == found
