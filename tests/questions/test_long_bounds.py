"""The bounds that decide long reductions, against the least and the greatest result of all trees."""

import ml_dtypes
import numpy as np
import pytest
from lint_programs import program, quant
from support import fold

import qreduce
from qreduce.analysis.bounds import sum_bounds as bounds
from qreduce.analysis.bounds.value_sets import exactly
from qreduce.dialect.type_parser import parse_type
from qreduce.spec.arithmetic import arithmetic
from qreduce.spec.quantization import dequantize_op_quantize

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
Q8 = quant("i8")


def extremes_of_all_trees(leaves, element):
    """A sum rises with both operands, so the extremes of a span come from those of its two parts."""
    add, ends = arithmetic("add", element.expressed), []
    for pick in (np.min, np.max):
        spans = [None, leaves]
        for length in range(2, len(leaves) + 1):
            starts = len(leaves) - length + 1
            left = np.stack([spans[k][:starts] for k in range(1, length)])
            right = np.stack([spans[length - k][k : k + starts] for k in range(1, length)])
            sums = dequantize_op_quantize(add, [left, right], [element] * 2, element)
            spans.append(pick(sums.astype(np.float64), 0).astype(leaves.dtype))
        ends.append(spans[-1][0].astype(np.float64))
    return ends


@pytest.mark.parametrize("name", ["bf16", "f16", "f8E5M2", "f8E4M3FN"])
@pytest.mark.parametrize("count", [33, 100])
def test_no_tree_leaves_the_bounds_of_a_narrow_float_sum(name, count):
    element, rng = parse_type(f"tensor<{name}>", {}).element, np.random.default_rng(count)
    normal = rng.standard_normal((count, 4))
    columns = [np.ones((count, 1)), np.full((count, 1), -0.7), normal, np.abs(normal), -(4.0**normal) / 16, normal + 1]
    leaves = (np.concatenate(columns, 1) / 4).astype(element.dtype)
    found, _ = bounds.float_sum(exactly(leaves), None, element, True)
    least, greatest = extremes_of_all_trees(leaves, element)
    assert np.all((found.low.astype(float) <= least) & (greatest <= found.high.astype(float)))


@pytest.mark.parametrize("name", [Q8, quant("u8", 100, 0.3), quant("i8<-7:7>", 2)])
def test_a_saturating_sum_is_within_its_bounds_and_mostly_reaches_them(name):
    element, rng = parse_type(f"tensor<{name}>", {}).element, np.random.default_rng(0)
    steps = rng.normal(np.linspace(-1, 1, 21), 1, (60, 21)) * (element.max - element.min) / 40
    leaves = np.clip(np.rint(steps) + element.zero_points[0], element.min, element.max).astype(element.dtype)
    found, _ = bounds.quantized_sum(exactly(leaves), None, element, True)
    least, greatest = extremes_of_all_trees(leaves, element)
    assert np.all((found.low <= least) & (greatest <= found.high))
    assert np.mean((found.low == least) & (greatest == found.high)) > 0.8


@pytest.mark.parametrize("scale", [0.013, 0.05, 0.3, 0.7, 0.999])
def test_a_quantized_sum_that_rounds_is_within_its_bounds(scale):
    element = parse_type(f"tensor<{quant('i32', 0, scale, 'f16')}>", {}).element
    leaves = np.random.default_rng(0).integers([-20, 90, -190], [127, 190, 0], (40, 3)).astype(np.int32)
    found, _ = bounds.quantized_sum(exactly(leaves), np.int32(0), element, True)
    least, greatest = extremes_of_all_trees(leaves, element)
    assert np.all((found.low <= least) & (greatest <= found.high) & (found.high - found.low < 4000))
    # The bound counts on this: two inits do all that any number of them can.
    values = [np.arange(-32000, 32000).astype(np.float16).astype(np.int32)]
    for _ in range(3):
        values.append(dequantize_op_quantize(np.positive, values[-1:], [element], element))
    assert np.array_equal(values[2], values[3])


def verdicts(text, *arguments, claims):
    return [qreduce.judge(text, *arguments, claim=[claim]).verdict for claim in claims]


@pytest.mark.parametrize(
    ("text", "x", "wrong"),
    [
        (fold(4096, "f16", init="0.0"), np.ones(4096, np.float16), [2047, 5000, np.inf]),
        (fold(4096, "bf16", init="0.0"), np.ones(4096, ml_dtypes.bfloat16), [255, 8192]),
        (fold(4096, "bf16", init="0.0"), np.linspace(0, 1, 4096).astype(ml_dtypes.bfloat16), [100, 6144]),
        (fold(20000, "bf16", init="0.0"), np.ones(20000, ml_dtypes.bfloat16), [1e5]),
        (fold(65536, quant("i8", 0, 0.05), quant("i32", 0, 0.05)), [127] * 65536, [7_800_000, 8_800_000]),
        (fold(999, Q8), [10, -10] * 499 + [100], [60, 101]),
        (fold(1000, Q8), [100, 100, -100] + [1, -1] * 498 + [0], [26, 101]),
        (fold(999, "f32", op="multiply", init="1.0"), [0.5] * 999, [1e-3, -1e-40, np.nan]),
        (fold(99, "f32", op="multiply", init="1.0"), [2.0] * 98 + [0.0], [1e-30]),
        (fold(999, "f32", op="multiply", init="1.0"), [4.0, 0.25] * 499 + [3.0], [3.1, -3.0]),
    ],
)
def test_a_clearly_wrong_result_is_illegal(text, x, wrong):
    assert set(verdicts(text, x, claims=wrong)) == {"illegal"}
    right = [qreduce.run(text, x, schedule=name)[0] for name in ("sequential", "blocked:3", "random:99")]
    assert "illegal" not in verdicts(text, x, claims=right)


def test_a_long_scatter_cannot_more_than_double_its_updates():
    text, ones = program("scatter", 20000, "bf16", init=0.0), np.ones(20000, ml_dtypes.bfloat16)
    assert verdicts(text, ones, [0] * 20000, claims=[[256], [45000.0]]) == ["legal", "illegal"]


@pytest.mark.parametrize("element", ["i4", "ui8", "i32", "f32"])
def test_many_updates_that_are_subtracted_are_decided(element):
    text = program("scatter", 50, element, reducer="subtract", init=7.0 if element == "f32" else 7)
    (right,) = qreduce.run(text, [3] * 50, [0] * 50)
    assert verdicts(text, [3] * 50, [0] * 50, claims=[right, [int(right[0]) + 1]]) == ["legal", "illegal"]


def test_a_quantized_selection_is_decided_in_a_long_window():
    text = """func.func @main(%x: tensor<40xQ>, %g: tensor<1xQ>, %init: tensor<Q>) -> tensor<40xQ> {
      %r = "stablehlo.select_and_scatter"(%x, %g, %init) ({ ^bb0(%a: tensor<Q>, %b: tensor<Q>):
        %c = stablehlo.compare GE, %a, %b : (tensor<Q>, tensor<Q>) -> tensor<i1>
        stablehlo.return %c : tensor<i1> }, { ^bb0(%a: tensor<Q>, %b: tensor<Q>):
        %c = stablehlo.add %a, %b : tensor<Q>
        stablehlo.return %c : tensor<Q> }) {window_dimensions = array<i64: 40>}
        : (tensor<40xQ>, tensor<1xQ>, tensor<Q>) -> tensor<40xQ>
      return %r : tensor<40xQ>
    }""".replace("Q", Q8)
    claims = [[0] * 39 + [5], [0] * 38 + [5, 0]]
    assert verdicts(text, list(range(40)), [5], 0, claims=claims) == ["legal", "illegal"]


def test_each_result_of_a_variadic_reduction_has_its_own_bound():
    text = """func.func @main(%x: X) -> (T, T) {
      %zero = stablehlo.constant dense<0.0> : T
      %r:2 = "stablehlo.reduce"(%x, %x, %zero, %zero) ({ ^bb0(%a: T, %b: T, %c: T, %d: T):
        %sum = stablehlo.add %a, %c : T
        %most = stablehlo.maximum %b, %d : T
        stablehlo.return %sum, %most : T, T }) {dimensions = array<i64: 0>} : (X, X, T, T) -> (T, T)
      return %r#0, %r#1 : T, T
    }""".replace("T", "tensor<f32>").replace("X", "tensor<500xf32>")
    x = np.random.default_rng(0).random(500, np.float32)
    claims = [qreduce.run(text, x, schedule="tree"), [x.sum() * 1.01, x.max()], [x.sum(), x.min()]]
    assert [qreduce.judge(text, x, claim=claim).verdict for claim in claims] == ["legal", "illegal", "illegal"]
