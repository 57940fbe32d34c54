"""A program and its lowering give the same bits, and the lowering is plain."""

import itertools
import re

import numpy as np
import pytest

import qreduce
from qreduce.analysis.bits import same
from qreduce.conformance.features import features_of
from qreduce.conformance.generator.ops import GENERATORS, samples_of

ARITHMETICS = ("standard", "fixed-double", "fixed-single")
SCHEDULES = ("sequential", "tree", "blocked:2", "random:3")
Q8, Q8B, Q32 = (f"!quant.uniform<{text}>" for text in ("i8:f32, 0.3:-7", "i8:f32, 0.11:20", "i32:f32, 0.3:4"))
AXIS = "!quant.uniform<i8:f32:1, {0.3:1, 0.7:-3, 0.02}>"


def assert_same_bits(text, *arguments, arithmetic="standard", schedules=SCHEDULES[:1], **grid):
    module = qreduce.parse(text)
    lowered = str(qreduce.lower(module, arithmetic=arithmetic))
    assert not features_of(lowered) & {"quantized", "promoted"} and "batch_norm" not in lowered, lowered
    plain = qreduce.parse(lowered)
    for schedule in schedules:
        expected = qreduce.run(module, *arguments, arithmetic=arithmetic, schedule=schedule, **grid)
        for one, other in zip(qreduce.run(plain, *arguments, schedule=schedule, **grid), expected, strict=True):
            assert (one.dtype, one.shape) == (other.dtype, other.shape), text
            assert same(one, other).all(), f"{schedule}: {one} is not {other}\n{text}\n{lowered}"
    return lowered


def lowers_generated_programs(op, count):
    samples = (each for each in samples_of([op], 7) if {"quantized", "promotion"} & each.choices.features)
    mixed = itertools.chain.from_iterable(zip(samples, samples_of([op], 8), strict=True))
    for number, sample in enumerate(itertools.islice(mixed, count)):
        arithmetic = ARITHMETICS[number // 2 % 3]
        try:
            assert_same_bits(sample.text, *sample.arguments, arithmetic=arithmetic, schedules=SCHEDULES)
        except qreduce.Unsupported as error:
            assert "over 64 bits" in str(error)


@pytest.mark.parametrize("op", [op for op in GENERATORS if not op.startswith("uniform")])
def test_generated_programs_under_each_arithmetic_and_schedule(op):
    lowers_generated_programs(op, 18)


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
@pytest.mark.parametrize("op", ["uniform_quantize", "uniform_dequantize"])
def test_generated_conversions(op, arithmetic):
    for sample in itertools.islice(samples_of([op], 9), 15):
        assert_same_bits(sample.text, *sample.arguments, arithmetic=arithmetic)


@pytest.mark.parametrize("arithmetic", ARITHMETICS[:2])
@pytest.mark.parametrize("other", [Q8, Q8B])
def test_elementwise_ops_on_every_pair_of_values(arithmetic, other):
    x, y, p = f"tensor<?x{Q8}>", f"tensor<?x{other}>", "tensor<?xi1>"
    names = ["add", "subtract", "multiply", "divide", "maximum", "minimum", "power"]
    lines = [f'%{name} = "stablehlo.{name}"(%x, %y) : ({x}, {y}) -> {x}' for name in names]
    text = f"""func.func @main(%x: {x}, %y: {y}) -> ({", ".join([x] * 10)}, {p}) {{
      {chr(10).join(lines)}
      %p = stablehlo.compare GT, %x, %y : ({x}, {y}) -> {p}
      %s = stablehlo.select %p, %x, %y : ({p}, {x}, {y}) -> {x}
      %c = stablehlo.clamp %y, %x, %add : ({y}, {x}, {x}) -> {x}
      %l = stablehlo.log %y : ({y}) -> {x}
      %f = stablehlo.is_finite %x : ({x}) -> {p}
      return {", ".join("%" + name for name in names)}, %s, %c, %l, %f : {", ".join([x] * 10)}, {p} }}"""
    values = np.arange(-128, 128, dtype=np.int8)
    assert_same_bits(text, np.repeat(values, 256), np.tile(values, 256), arithmetic=arithmetic)


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_calls_loops_tuples_and_the_ops_that_move_values(arithmetic):
    x, a, i = f"tensor<2x3x{Q8}>", f"tensor<2x3x{AXIS}>", "tensor<i32>"
    text = f"""func.func private @step(%x: {x}) -> {x} {{
      %i = stablehlo.iota dim = 1 : {x}
      %a = stablehlo.uniform_quantize %x : ({x}) -> {a}
      %s = stablehlo.add %a, %i : ({a}, {x}) -> {a}
      %y = stablehlo.uniform_quantize %s : ({a}) -> {x}
      %r = "stablehlo.sort"(%y) ({{ ^bb0(%p: tensor<{Q8}>, %q: tensor<{Q8}>):
        %c = stablehlo.compare GT, %p, %q : (tensor<{Q8}>, tensor<{Q8}>) -> tensor<i1>
        stablehlo.return %c : tensor<i1> }}) {{dimension = 1 : i64}} : ({x}) -> {x}
      return %r : {x} }}
    func.func @main(%x: {x}) -> tuple<{x}, tensor<2x3xi8>> {{
      %zero = stablehlo.constant dense<0> : {i}
      %one = stablehlo.constant dense<1> : {i}
      %n, %y = stablehlo.while(%k = %zero, %v = %x) : {i}, {x} cond {{
        %c = stablehlo.compare LE, %k, %one : ({i}, {i}) -> tensor<i1>
        stablehlo.return %c : tensor<i1>
      }} do {{
        %w = func.call @step(%v) : ({x}) -> {x}
        %m = stablehlo.add %k, %one : {i}
        stablehlo.return %m, %w : {i}, {x} }}
      check.expect_almost_eq %y, %y : {x}
      %b = stablehlo.bitcast_convert %y : ({x}) -> tensor<2x3xi8>
      %t = stablehlo.tuple %y, %b : tuple<{x}, tensor<2x3xi8>>
      return %t : tuple<{x}, tensor<2x3xi8>> }}"""
    assert_same_bits(text, [[1, -9, 3], [100, -7, -128]], arithmetic=arithmetic)


def test_a_process_that_receives_nothing_gets_the_zero_point():
    x = f"tensor<2x{Q8}>"
    text = f"""func.func @main(%x: {x}) -> {x} {{
      %r = "stablehlo.collective_permute"(%x) {{source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>}} : ({x}) -> {x}
      return %r : {x} }}"""
    assert_same_bits(text, [[1, -100], [3, 4]], replicas=2)


@pytest.mark.parametrize("name", ["add", "multiply"])
def test_the_members_that_are_not_the_root_get_the_zero_point(name):
    x, r, a = f"tensor<2x{Q8}>", f"tensor<2x{Q32}>", f"tensor<{Q32}>"
    text = f"""func.func @main(%x: {x}) -> {r} {{
      %r = "stablehlo.collective_reduce"(%x) ({{ ^bb0(%a: {a}, %b: {a}):
        %c = stablehlo.{name} %a, %b : {a}
        stablehlo.return %c : {a} }}) {{replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>}} : ({x}) -> {r}
      return %r : {r} }}"""
    assert_same_bits(text, [[1, -100], [3, 4]], replicas=2)


@pytest.mark.parametrize("arithmetic", ARITHMETICS[:2])
def test_ops_that_stand_for_others_and_linear_algebra(arithmetic):
    m, v = f"tensor<2x2x{Q8}>", f"tensor<2x{Q8}>"
    text = f"""func.func @main(%m: {m}, %v: {v}) -> ({m}, {m}, {m}) {{
      %a = "chlo.broadcast_add"(%m, %v) : ({m}, {v}) -> {m}
      %b = "chlo.broadcast_multiply"(%m, %v) : ({m}, {v}) -> {m}
      %c = "stablehlo.cholesky"(%m) {{lower = true}} : ({m}) -> {m}
      return %a, %b, %c : {m}, {m}, {m} }}"""
    assert_same_bits(text, [[90, 3], [3, 120]], [5, -30], arithmetic=arithmetic)


@pytest.mark.parametrize("shape", ["?x3x?", "2x?x4"])
def test_batch_norm_of_sizes_that_are_open(shape):
    x, f = f"tensor<{shape}x{Q8}>", f"tensor<3x{Q8B}>"
    text = f"""func.func @main(%x: {x}, %f: {f}) -> ({x}, {f}, {f}) {{
      %r:3 = "stablehlo.batch_norm_training"(%x, %f, %f) {{epsilon = 0.01 : f32, feature_index = 1 : i64}}
        : ({x}, {f}, {f}) -> ({x}, {f}, {f})
      return %r#0, %r#1, %r#2 : {x}, {f}, {f} }}"""
    assert_same_bits(text, np.arange(-12, 12).reshape(2, 3, 4) * 3, [30, 40, -2], schedules=SCHEDULES)


@pytest.mark.parametrize(("narrow", "wide"), [("f16", "bf16"), ("f8E5M2", "f8E4M3FN"), ("i8", "ui16")])
def test_select_and_scatter_selects_on_values_that_the_accumulator_cannot_hold(narrow, wide):
    x, n, w = f"tensor<4x{narrow}>", f"tensor<{narrow}>", f"tensor<{wide}>"
    text = f"""func.func @main(%x: {x}, %s: tensor<2x{narrow}>, %i: {n}) -> tensor<4x{wide}> {{
      %r = "stablehlo.select_and_scatter"(%x, %s, %i) ({{ ^bb0(%a: {n}, %b: {n}):
        %c = stablehlo.compare GE, %a, %b : ({n}, {n}) -> tensor<i1>
        stablehlo.return %c : tensor<i1> }}, {{ ^bb0(%a: {w}, %b: {w}):
        %c = stablehlo.add %a, %b : {w}
        stablehlo.return %c : {w} }}) {{window_dimensions = array<i64: 2>, window_strides = array<i64: 2>}}
        : ({x}, tensor<2x{narrow}>, {n}) -> tensor<4x{wide}>
      return %r : tensor<4x{wide}> }}"""
    assert_same_bits(text, {"i8": [-1, 1, 3, -3], "f16": [1024, 1025, 2, 1]}.get(narrow, [512, 1024, 2, 1]), [1, 2], 0)


def row_sum(length, init):
    x, r, a = f"tensor<2x{length}x{Q8}>", f"tensor<2x{Q32}>", f"tensor<{Q32}>"
    return f"""func.func @main(%x: {x}) -> {r} {{
      %i = stablehlo.constant() {{value = dense<{init}> : tensor<i8>}} : () -> tensor<{Q8}>
      %unused = stablehlo.negate %x : {x}
      %r = stablehlo.reduce(%x init: %i) across dimensions = [1] : ({x}, tensor<{Q8}>) -> {r}
        reducer(%a: {a}, %b: {a}) {{
          %c = stablehlo.add %a, %b : {a}
          stablehlo.return %c : {a} }} loc("model.py":12:3)
      return %r : {r} }}"""


@pytest.mark.parametrize("init", [-7, 100])
def test_an_exact_sum_is_one_integer_reduce_with_its_location(init):
    lowered = assert_same_bits(row_sum(300, init), np.full((2, 300), 127), schedules=SCHEDULES)
    names = [name for name in re.findall(r"stablehlo\.(\w+)", lowered) if name not in ("constant", "return")]
    assert names == ["convert", "subtract", "reduce", "add", "add"]
    assert '"model.py":12:3' in lowered


def test_a_sum_that_may_round_keeps_its_floats():
    lowered = assert_same_bits(row_sum(60_000, -7), np.full((2, 60_000), 127), schedules=["tree"])
    assert "round_nearest_even" in lowered


def test_no_op_is_repeated():
    x = f"tensor<4x{Q8}>"
    text = f"""func.func @main(%x: {x}) -> ({x}, {x}) {{
      %a = stablehlo.tanh %x : {x}
      %b = stablehlo.multiply %x, %x : {x}
      return %a, %b : {x}, {x} }}"""
    lowered = assert_same_bits(text, [1, 2, 3, -100])
    assert (lowered.count("stablehlo.subtract"), lowered.count("dense<0.3>")) == (1, 1)


def test_an_unknown_op_on_quantized_values_is_refused_with_its_place():
    x = f"tensor<4x{Q8}>"
    text = f'func.func @main(%x: {x}) -> {x} {{\n %r = "vendor.op"(%x) : ({x}) -> {x}\n return %r : {x} }}'
    with pytest.raises(qreduce.Unsupported, match=r"<text>:2:7: cannot lower vendor\.op: it takes quantized values"):
        qreduce.lower(text)


@pytest.mark.parametrize("type", ["tensor<2x!quant.uniform<f8E4M3FN:f32, 1.0>>", f"memref<2x{Q8}>"])
def test_a_quantized_type_that_cannot_be_lowered_is_refused_in_a_declaration(type):
    with pytest.raises(qreduce.Unsupported, match=r"cannot lower func\.func: qreduce does not know how"):
        qreduce.lower(f"func.func private @f({type})")


@pytest.mark.parametrize("arithmetic", ARITHMETICS[:2])
def test_a_future_stays_a_future(arithmetic):
    x, y = f"tensor<2x{Q8}>", f"tensor<1x{Q8}>"
    text = f"""func.func @main(%x: {x}) -> {y} {{
      %f = "stablehlo.async_start"(%x) ({{ ^bb0(%own: {x}):
        %s = stablehlo.slice %own [1:2] : ({x}) -> {y}
        stablehlo.return %s : {y} }}) : ({x}) -> !stablehlo.future<{y}>
      %y = "stablehlo.async_done"(%f) : (!stablehlo.future<{y}>) -> {y}
      return %y : {y} }}"""
    assert "!stablehlo.future<tensor<1xi8>>" in assert_same_bits(text, [1, -100], arithmetic=arithmetic)


def test_a_result_keeps_the_bounds_with_which_its_readers_spell_it():
    x, y = f"tensor<?x{Q8}>", f"tensor<?x{Q8B}, #stablehlo.bounds<4>>"
    text = f"""func.func @main(%x: {x}) -> {y} {{
      %y = stablehlo.uniform_quantize %x : ({x}) -> {y}
      return %y : {y} }}"""
    last = assert_same_bits(text, [1, -100]).split('"func.return"')[0].strip()
    assert last.endswith("-> tensor<?xi8, #stablehlo.bounds<4>>")


def test_ops_that_differ_in_their_bounds_are_not_shared():
    x, y, z = "tensor<?xi8>", "tensor<?xi32>", "tensor<?xi32, #stablehlo.bounds<4>>"
    text = f"""func.func @main(%x: {x}) -> ({y}, {z}) {{
      %y = stablehlo.convert %x : ({x}) -> {y}
      %z = stablehlo.convert %x : ({x}) -> {z}
      return %y, %z : {y}, {z} }}"""
    assert assert_same_bits(text, [1, -100]).count("stablehlo.convert") == 2


def test_no_quantized_type_is_left_inside_an_attribute():
    x = f"tensor<2x{Q8}>"
    text = f"""func.func @main(%x: {x}) -> {x} {{
      %r = stablehlo.composite "my.same" %x {{decomposition = @f, composite_attributes = {{of = [{x}]}}}} : ({x}) -> {x}
      return %r : {x} }}
    func.func private @f(%x: {x}) -> {x} {{ return %x : {x} }}"""
    assert "quant." not in assert_same_bits(text, [1, -100])


def test_an_invalid_program_has_no_lowering():
    with pytest.raises(qreduce.InvalidProgram, match="reduce_c4"):
        qreduce.lower(row_sum(3, 0).replace("[1]", "[2]"))
