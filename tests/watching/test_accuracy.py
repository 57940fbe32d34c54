"""Where a model loses accuracy: the two ends of saturation, SQNR, and sums that stall."""

import itertools
import math
from unittest import mock

import numpy as np
import pytest
from lint_programs import program, quant
from support import command, fold, region, tensor

import qreduce
from qreduce.queries.stats import refolding

X = np.random.default_rng(0).uniform(-3, 3, 500).astype(np.float32)


def chain(*elements):
    types = [tensor([500], element) for element in ("f32", *elements)]
    lines = [
        f"%v{i + 1} = stablehlo.uniform_quantize %v{i} : ({a}) -> {b}"
        for i, (a, b) in enumerate(itertools.pairwise(types))
    ]
    return "\n".join(
        [f"func.func @main(%v0: {types[0]}) -> {types[-1]} {{", *lines, f"return %v{len(lines)} : {types[-1]} }}"]
    )


def decibels(signal, found):
    return pytest.approx(10 * np.log10(np.sum(signal**2) / np.sum((found - signal) ** 2)), abs=0.01)


def printed(tmp_path, text, x, *flags):
    (tmp_path / "p.mlir").write_text(text)
    np.save(tmp_path / "x.npy", x)
    return command("run", tmp_path / "p.mlir", "-i", tmp_path / "x.npy", *flags)


def test_a_fused_relu_hides_no_clipping(tmp_path):
    text = chain(quant("i8", -128, 0.01))
    (row,) = qreduce.stats(text, X)
    assert (row.saturated_low, row.saturated_high) == ((X < -0.005).sum(), (X > 2.555).sum())
    assert row.headroom == pytest.approx(math.log2(2.55 / X.max()), abs=0.01)
    assert row.sqnr == decibels(X.clip(0, 2.55), (qreduce.run(text, X)[0] + 128.0) * 0.01)
    assert f"clips most: {row.saturated_high} of 500 elements" in printed(tmp_path, text, X, "--stats").out


@pytest.mark.parametrize("arithmetic", ["standard", "fixed-single"])
def test_noise_adds_up_and_the_coarse_layer_is_named(tmp_path, arithmetic):
    scales = 0.024, 0.03, 0.7, 0.11
    text = chain(*(quant("i8", 0, scale) for scale in scales))
    rows, values = qreduce.stats(text, X, arithmetic=arithmetic), qreduce.trace(text, X, arithmetic=arithmetic)
    assert [row.sqnr for row in rows] == [decibels(X, values[f"%v{i}"] * s) for i, s in enumerate(scales, 1)]
    assert [row.input_sqnr for row in rows] == [math.inf, *(row.sqnr for row in rows[:-1])]
    assert "%v3 (uniform_quantize, line 4) loses most" in printed(tmp_path, text, X, "--stats").out


@pytest.mark.parametrize("op", ["reduce", "reduce_window", "all_reduce"])
def test_the_noise_of_a_sum_that_saturates(op):
    before = ["%x = stablehlo.uniform_quantize %in : (IN) -> X"]
    text = program(op, 3, quant("i8", 0, 0.1), source="f32", before=before)
    x, grid = np.float32([10.04, 10.04, -3.33]), {"replicas": 3} if op == "all_reduce" else {}
    total = qreduce.stats(text, np.repeat(x[:, None], 3, 1) if grid else x, **grid)[-1]
    assert total.saturated_high == total.elements and total.sqnr == decibels(np.array(12.7 - 3.33), 9.4)


def test_noise_follows_calls_loops_and_per_axis_types():
    q, w = tensor([2], quant("i8", 0, 0.1)), "tensor<2x!quant.uniform<i8<-20:20>:f32:0, {0.3, 0.01}>>"
    text = f"""func.func @twice(%a: {q}) -> {q} {{ %s = stablehlo.add %a, %a : {q}
      return %s : {q} }}
    func.func @main(%x: tensor<2xf32>) -> {w} {{
      %q = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> {q}
      %go = stablehlo.constant dense<true> : tensor<i1>
      %l:2 = stablehlo.while(%v = %q, %p = %go) : {q}, tensor<i1> cond {{ stablehlo.return %p : tensor<i1> }} do {{
        %d = func.call @twice(%v) : ({q}) -> {q}
        %n = stablehlo.not %p : tensor<i1>
        stablehlo.return %d, %n : {q}, tensor<i1> }}
      %f = stablehlo.uniform_dequantize %l#0 : ({q}) -> tensor<2xf32>
      check.expect_almost_eq_const %f, dense<[2.0, 4.0]> : tensor<2xf32>
      %r = stablehlo.uniform_quantize %f : (tensor<2xf32>) -> {w}
      return %r : {w} }}"""
    doubled, _, last = qreduce.stats(text, [1.04, 2.03])
    assert doubled.sqnr == decibels(np.array([2.08, 4.06]), np.array([2.0, 4.0]))
    assert last.sqnr == decibels(np.array([2.08, 0.2]), np.array([2.1, 0.2]))


def test_fixed_point_figures_are_those_of_its_integers():
    before = ["%x = stablehlo.uniform_quantize %in : (IN) -> X"]
    text = program(
        "reduce", 2, quant("i8<-2:2>", 0, 1.0), quant("i32", 0, 1.0), source=quant("i8", 0, 0.5), before=before
    )
    for arithmetic, figures in (("standard", (-2, 2, 0, 0)), ("fixed-single", (-2, 3, 0, 1))):
        row = qreduce.stats(text, [-5, 5], arithmetic=arithmetic)[0]
        assert (row.minimum, row.maximum, row.saturated_low, row.saturated_high) == figures
    wide = fold(2, quant("i32", 0, 0.3))
    assert qreduce.stats(wide, [2**30, 1], arithmetic="fixed-double")[0].maximum == 2**30 + 1


def cumulative(shape, element, op, is_forward, window):
    x, padding = tensor(shape, element), [window - 1, 0] if is_forward else [0, window - 1]
    return f"""func.func @main(%x: {x}, %init: tensor<{element}>) -> {x} {{
      %r = "stablehlo.reduce_window"(%x, %init) ({region(op, element)}) {{window_dimensions = array<i64: 1, {window}>,
        padding = dense<[[0, 0], {padding}]> : tensor<2x2xi64>}} : ({x}, tensor<{element}>) -> {x}
      return %r : {x} }}"""


@pytest.mark.parametrize("is_forward", [True, False])
@pytest.mark.parametrize("element", ["i8", "f16", quant("i8", 0, 0.3)])
@pytest.mark.parametrize(("op", "init"), [("add", 0), ("add", 1), ("maximum", -128), ("maximum", 2)])
def test_a_scan_has_the_figures_of_its_windows(op, init, element, is_forward):
    """One block of the whole window is the same left fold, and takes no short cut."""
    text = cumulative([2, 9], element, op, is_forward, 9)
    for spread in (5, 100):
        x = np.random.default_rng(spread).integers(-spread, spread, (2, 9))
        assert qreduce.stats(text, x, init) == qreduce.stats(text, x, init, schedule="blocked:9")


@pytest.mark.parametrize("is_forward", [True, False])
def test_a_scan_needs_few_steps_and_other_windows_keep_to_the_limit(is_forward):
    text, x = cumulative([1, 3], "i32", "add", is_forward, 10**12), [[1, 2, 3]]
    assert qreduce.stats(text, x, 0)[0].maximum == 6
    with pytest.raises(qreduce.LimitExceeded):
        qreduce.stats(text, x, 0, schedule="tree")


@pytest.mark.parametrize("op", ["reduce", "reduce_window", "select_and_scatter"])
def test_run_notes_a_sum_that_has_stalled(tmp_path, op):
    text = program(op, 300, "f16", init=0.0).replace("f16", "bf16")
    text = text.replace("%x: tensor<300xbf16>", "%in: tensor<300xf32>").replace(
        "%init =", "%x = stablehlo.convert %in : (tensor<300xf32>) -> tensor<300xbf16>\n%init =", 1
    )
    ones, centred = np.ones(300, np.float32), X[:300] - X[:300].mean()
    finished = printed(tmp_path, text, ones)
    assert finished.status == 0 and "stalled in bf16" in finished.err and "is 256, but 300" in finished.err
    assert printed(tmp_path, text, ones, "--schedule", "tree").err == printed(tmp_path, text, centred).err == ""


def test_a_short_sum_stalls_only_behind_a_large_term(tmp_path):
    text, ones = program("reduce", 200, "bf16", init=0.0), np.ones(199, np.float32)
    assert "is 512, but 711" in printed(tmp_path, text, np.append(np.float32(512), ones)).err
    assert printed(tmp_path, text, np.append(ones, np.float32(512))).err == ""


def test_a_stall_is_seen_behind_ops_that_are_fused(tmp_path):
    before = ["%v = stablehlo.convert %in : (IN) -> X", "%x = stablehlo.multiply %v, %v : X"]
    text = program("reduce", 8192, "bf16", source="f32", before=before)
    assert "is 256, but 8192" in printed(tmp_path, text, np.ones(8192, np.float32)).err


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
def test_a_reversed_float_cumsum_is_not_folded_window_by_window(element):
    def figures(size, mean, **options):
        x = np.random.default_rng(0).normal(mean, 1, (2, size)).round(2)
        return qreduce.stats(cumulative([2, size], element, "add", False, size), x, 0, **options)

    with mock.patch.object(refolding.Refolding, "_refold", side_effect=AssertionError):
        quick = [figures(60, mean) for mean in (0, 0.7, -9)]
    assert quick == [figures(60, mean, schedule="blocked:60") for mean in (0, 0.7, -9)]
