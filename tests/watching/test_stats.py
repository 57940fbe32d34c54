import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import command, fold, region, tensor

import qreduce
from qreduce.spec.schedules import parse_schedule

Q8 = "!quant.uniform<i8:f32, 0.5:3>"
SCHEDULES = st.sampled_from(["sequential", "tree", "blocked:2", "random:5"])
BYTES = st.integers(-128, 127)


def function(arguments, result, *lines):
    body = "\n  ".join(lines)
    return f"func.func @main({arguments}) -> ({result}) {{\n  {body}\n  return %r : {result}\n}}"


def only(text, *arguments, **options):
    (row,) = qreduce.stats(text, *arguments, **options)
    return row


def figures(row):
    return row.minimum, row.maximum, row.saturated, row.wrapped


class Sums:
    """A scalar model of an i8 or Q8 sum that notes what each step reaches."""

    def __init__(self, element, schedule="sequential"):
        self.is_quantized, self.schedule = element == Q8, parse_schedule(schedule)
        self.reached, self.faulty = [], 0

    def step(self, left, right):
        exact = left[0] + right[0] - 3 * self.is_quantized
        self.reached.append(exact)
        stored = min(max(exact, -128), 127) if self.is_quantized else (exact + 128) % 256 - 128
        return stored, left[1] or right[1] or stored != exact

    def fold(self, values, init):
        leaves = [(int(value), False) for value in values]
        start = None if init is None else (int(init), False)
        value, is_faulty = self.schedule.fold(len(leaves), leaves.__getitem__, start, self.step)
        self.reached += [] if is_faulty else [value]
        self.faulty += is_faulty

    @property
    def figures(self):
        counts = (self.faulty, 0) if self.is_quantized else (0, self.faulty)
        return min(self.reached), max(self.reached), *counts


ELEMENTS = st.sampled_from(["i8", Q8])


@given(ELEMENTS, SCHEDULES, st.integers(1, 4), st.integers(0, 200), st.sampled_from([3, 20, 127]), st.integers(0, 99))
def test_reduce_agrees_with_a_scalar_model(element, schedule, rows, count, spread, seed):
    x = np.random.default_rng(seed).integers(-spread, spread + 1, (rows, count), dtype=np.int8)
    text = function(
        f"%x: {tensor(x.shape, element)}, %init: tensor<{element}>",
        tensor([rows], element),
        f'%r = "stablehlo.reduce"(%x, %init) ({region("add", element)}) {{dimensions = array<i64: 1>}}',
        f": ({tensor(x.shape, element)}, tensor<{element}>) -> {tensor([rows], element)}",
    )
    model = Sums(element, schedule)
    for row in x:
        model.fold(row, 1)
    found = only(text, x, 1, schedule=schedule)
    assert (figures(found), found.elements) == (model.figures, rows)


@given(ELEMENTS, SCHEDULES, st.lists(BYTES, min_size=4, max_size=4), BYTES)
def test_reduce_window_counts_padding_and_holes_as_init(element, schedule, x, init):
    text = function(
        f"%x: {tensor([4], element)}, %init: tensor<{element}>",
        tensor([3], element),
        f'%r = "stablehlo.reduce_window"(%x, %init) ({region("add", element)}) {{window_dimensions = array<i64: 3>,',
        "window_strides = array<i64: 2>, base_dilations = array<i64: 2>, padding = dense<[[1, 0]]> : tensor<1x2xi64>}",
        f": ({tensor([4], element)}, tensor<{element}>) -> {tensor([3], element)}",
    )
    padded, model = [init, x[0], init, x[1], init, x[2], init, x[3]], Sums(element, schedule)
    for start in (0, 2, 4):
        model.fold(padded[start : start + 3], init)
    assert figures(only(text, x, init, schedule=schedule)) == model.figures


@given(ELEMENTS, SCHEDULES, st.lists(st.tuples(st.integers(-1, 3), BYTES), min_size=1, max_size=9))
def test_scatter_counts_each_element_of_the_result_once(element, schedule, updates):
    count, types = len(updates), [tensor([3], element), tensor([len(updates)], "i32"), tensor([len(updates)], element)]
    text = function(
        "%x: {}, %i: {}, %u: {}".format(*types),
        types[0],
        f'%r = "stablehlo.scatter"(%x, %i, %u) ({region("add", element)}) {{scatter_dimension_numbers =',
        "#stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}",
        f": ({', '.join(types)}) -> {types[0]}",
    )
    model, in_order = Sums(element), [updates[i] for i in parse_schedule(schedule).permutation(count)]
    for place, start in enumerate([5, -100, 100]):
        model.fold([value for index, value in in_order if index == place], start)
    indices, values = map(list, zip(*updates, strict=True))
    assert figures(only(text, [5, -100, 100], indices, values, schedule=schedule)) == model.figures


@given(ELEMENTS, SCHEDULES, st.permutations(range(5)), st.lists(BYTES, min_size=5, max_size=5))
def test_select_and_scatter_follows_the_selection(element, schedule, operand, source):
    whole, scalar = tensor([5], element), tensor([], element)
    text = function(
        f"%x: {whole}, %s: {whole}, %init: {scalar}",
        whole,
        f'%r = "stablehlo.select_and_scatter"(%x, %s, %init) ({{ ^bb0(%a: {scalar}, %b: {scalar}):',
        f"%c = stablehlo.compare GE, %a, %b : ({scalar}, {scalar}) -> tensor<i1>",
        "stablehlo.return %c : tensor<i1> },",
        f"{region('add', element)}) {{window_dimensions = array<i64: 3>, padding = dense<1> : tensor<1x2xi64>}}",
        f": ({whole}, {whole}, {scalar}) -> {whole}",
    )
    model = Sums(element, schedule)
    for value in operand:
        model.fold([source[i] for i in range(5) if max(operand[max(i - 1, 0) : i + 2]) == value], 0)
    assert figures(only(text, operand, source, 0, schedule=schedule)) == model.figures


@pytest.mark.parametrize(
    ("op", "size", "more"), [("all_reduce", 3, ""), ("reduce_scatter", 1, ", scatter_dimension = 0")]
)
def test_a_collective_counts_once_for_its_group(op, size, more):
    text = function(
        "%x: tensor<3xi8>",
        tensor([size], "i8"),
        f'%r = "stablehlo.{op}"(%x) ({region("add", "i8")})',
        f"{{replica_groups = dense<[[0, 1, 2]]> : tensor<1x3xi64>{more}}} : (tensor<3xi8>) -> {tensor([size], 'i8')}",
    )
    row = only(text, [[100, 1, -60], [100, 2, -60], [-100, 3, 0]], replicas=3)
    assert (figures(row), row.elements) == ((-156, 200, 0, 1), 3)


def test_a_value_on_the_limit_has_not_saturated():
    text = function(
        "%x: tensor<5xf32>",
        tensor([5], Q8),
        f"%r = stablehlo.uniform_quantize %x : (tensor<5xf32>) -> {tensor([5], Q8)}",
    )
    assert figures(only(text, [62.0, 62.2, -65.5, -65.75, math.nan])) == (-128, 127, 0, 0)
    row = only(text, [62.25, 124.0, -66.0, 0.0, math.nan])
    assert (figures(row), row.headroom) == ((-129, 251, 3, 0), -1)
    assert figures(only(text, [math.inf, 0, 0, 0, 0])) == (3, math.inf, 1, 0)


def test_headroom_is_measured_from_each_zero_point():
    type = tensor([2], "!quant.uniform<u8:f32:0, {1.0:0, 1.0:247}>")
    text = function("%x: tensor<2xf32>", type, f"%r = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> {type}")
    assert only(text, [1.0, 2.0]).headroom == 2


def test_a_conversion_into_the_accumulator_can_saturate():
    text = fold(2, "!quant.uniform<i8:f32, 1.0>", "!quant.uniform<i8:f32, 0.5>", op="maximum")
    assert figures(only(text, [100, 1])) == (127, 200, 1, 0)


def test_promotion_leaves_headroom():
    row = only(fold(4, "i8", "i16"), [64] * 4)
    assert (figures(row), round(row.headroom)) == ((64, 256, 0, 0), 7)


def test_64_bit_sums_are_exact():
    assert figures(only(fold(2, "i64"), [2**63 - 2, 1])) == (2**63 - 2, 2**63 - 1, 0, 0)
    assert figures(only(fold(2, "i64"), [2**63 - 1, 1])) == (2**63 - 1, 2**63, 0, 1)
    assert figures(only(fold(2, "ui32", op="multiply", init=1), [2**32 - 1] * 2))[1:] == ((2**32 - 1) ** 2, 0, 1)


@pytest.mark.parametrize(
    ("op", "init", "fits", "wraps"), [("divide", -128, 1, -1), ("power", -2, 7, 8), ("shift_left", 1, 6, 7)]
)
def test_other_integer_ops_wrap_too(op, init, fits, wraps):
    assert [only(fold(1, "i8", op=op, init=init), [x]).wrapped for x in (fits, wraps)] == [0, 1]
    assert only(fold(1, "i64", op="power", init=2**62), [2**62]).maximum == math.inf


def test_a_float_saturates_only_where_it_overflows():
    assert figures(only(fold(3, "f16"), [60000.0, 60000.0, -60000.0])) == (60000, 120000, 1, 0)
    assert figures(only(fold(2, "f16"), [65504.0, 8.0])) == (65504, 65504, 0, 0)
    assert figures(only(fold(2, "f32"), [1.0, math.inf])) == (1, 1, 0, 0)
    assert figures(only(fold(2, "f8E4M3FN"), [448.0, 448.0])) == (448, 896, 1, 0)
    assert figures(only(fold(2, "f4E2M1FN"), [6.0, 6.0])) == (6, 12, 1, 0)
    assert only(fold(2, "complex<f32>", init="(0.0, 0.0)"), [3e38j, 3e38j]).saturated == 1


def test_a_long_saturating_sum():
    x = np.random.default_rng(0).integers(-40, 47, 100_000, dtype=np.int8)
    model = Sums(Q8)
    model.fold(x, 3)
    assert figures(only(fold(len(x), Q8, init=3), x)) == model.figures


def test_a_region_with_control_flow_is_watched_too():
    text = fold(3, "i8").replace(
        "%c = stablehlo.add %a, %b : tensor<i8>",
        """%p = stablehlo.constant dense<true> : tensor<i1>
        %c = "stablehlo.if"(%p) ({ %s = stablehlo.add %a, %b : tensor<i8>
          stablehlo.return %s : tensor<i8> }, { stablehlo.return %a : tensor<i8> }) : (tensor<i1>) -> tensor<i8>""",
    )
    assert (only(text, [100, 100, 1]).wrapped, only(text, [1, 2, 3]).wrapped) == (1, 0)


def test_products_conversions_and_quantized_arithmetic_are_reported():
    text = function(
        f"%x: tensor<2x2xi8>, %f: tensor<2xf32>, %q: {tensor([2], Q8)}",
        tensor([2], Q8),
        "%dot = stablehlo.dot %x, %x : (tensor<2x2xi8>, tensor<2x2xi8>) -> tensor<2x2xi8>",
        "%wide = stablehlo.convert %x : (tensor<2x2xi8>) -> tensor<2x2xi32>",
        "%narrow = stablehlo.convert %wide : (tensor<2x2xi32>) -> tensor<2x2xui8>",
        "%whole = stablehlo.convert %f : (tensor<2xf32>) -> tensor<2xi8>",
        f"%r = stablehlo.add %q, %q : {tensor([2], Q8)}",
    )
    rows = qreduce.stats(text, [[20, 0], [-1, 1]], [127.9, -300.0], [100, 4])
    assert {row.name: figures(row) for row in rows} == {
        "%dot": (-21, 400, 0, 1),
        "%narrow": (-1, 20, 0, 1),
        "%whole": (-300, 127, 1, 0),
        "%r": (5, 197, 1, 0),
    }


def test_batch_norm_reports_its_sums_and_each_result():
    text = """func.func @main(%x: tensor<2x1xf16>, %one: tensor<1xf16>) {
      %r:3 = "stablehlo.batch_norm_training"(%x, %one, %one) {epsilon = 0.0 : f32, feature_index = 1}
        : (tensor<2x1xf16>, tensor<1xf16>, tensor<1xf16>) -> (tensor<2x1xf16>, tensor<1xf16>, tensor<1xf16>)
      return }"""
    rows = {row.name: figures(row) for row in qreduce.stats(text, [[1], [3]], [1])}
    assert rows == {"%r#0": (0, 2, 0, 0), "%r#1": (2, 2, 0, 0), "%r#2": (1, 1, 0, 0), "sums of %r": (1, 4, 0, 0)}
    rows = {row.name: row.saturated for row in qreduce.stats(text, [[40000], [40000]], [1])}
    assert (rows["sums of %r"], rows["%r#1"]) == (1, 1)


def test_empty_tensors_have_no_range():
    type = tensor([0], Q8)
    row = only(
        function("%x: tensor<0xf32>", type, f"%r = stablehlo.uniform_quantize %x : (tensor<0xf32>) -> {type}"), []
    )
    assert (row.elements, row.minimum, row.headroom) == (0, None, None)


def test_the_command_prints_a_table_or_json(tmp_path):
    (path := tmp_path / "sum.mlir").write_text(fold(2, "i8"))
    table = command("run", path, "-i", "[100, 100]", "--stats").out.splitlines()
    assert table[-1].split() == ["3", "%r", "reduce", "i8", "100", "to", "200", "-0.66", "1", "0", "0", "1", "-"]
    report = json.loads(command("run", path, "-i", "[0, 0]", "--stats", "--format", "json").out)
    assert report["results"][0]["values"] == 0
    assert report["stats"] == [
        {"name": "%r", "op": "reduce", "function": "main", "line": 3, "column": 8, "type": "i8", "elements": 1}
        | {"minimum": 0, "maximum": 0, "headroom": "inf", "saturated": 0, "wrapped": 0}
        | {"saturated_low": 0, "saturated_high": 0, "has_fused_relu": False, "sqnr": None, "input_sqnr": None}
    ]


def test_figures_survive_a_false_check(tmp_path):
    text = fold(2, "i8").replace("  return", "  check.expect_eq_const %r, dense<0> : tensor<i8>\n  return")
    with pytest.raises(qreduce.CheckFailed) as failure:
        qreduce.stats(text, [100, 100])
    assert failure.value.stats[0].wrapped == 1
    (path := tmp_path / "sum.mlir").write_text(text)
    finished = command("run", path, "-i", "[100, 100]", "--stats", "--format", "json")
    assert (finished.status, json.loads(finished.out)["stats"][0]["wrapped"]) == (1, 1)
