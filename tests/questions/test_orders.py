import numpy as np
import pytest
from support import command, fold, region

import qreduce

Q8 = "!quant.uniform<i8:f32, 0.5>"
NOISE = np.random.default_rng(0).standard_normal((200, 500), np.float32)


@pytest.mark.parametrize(
    ("text", "x", "differs"),
    [
        (fold(4096, "f16", init="0.0"), np.ones(4096), True),
        (fold(3, Q8), [100, 100, -100], True),
        (fold(3, "i32", op="subtract"), [1, 2, 3], True),
        (fold(1, "i32", init="1"), [1], True),
        (fold(4, "f32", init="0.0"), [1e8, 1, -1e8, 1], True),
        (fold(3, "f32", init="0.0"), [3e38, 3e38, -3e38], True),
        (fold(2, "i64", init="1"), [2**62, 1], True),
        (fold(300, "i8"), [100] * 300, False),
        (fold(3, "f32", init="0.0"), [np.nan, 1, 2], False),
        (fold(0, "f32", init="0.0"), [], False),
    ],
)
def test_reductions(text, x, differs):
    assert qreduce.orders(text, x).differs is differs


def test_the_values_are_those_of_run():
    text, x = fold(4, Q8), [100, 100, -100, -100]
    report = qreduce.orders(text, x)
    assert (report.op, report.line, report.index) == ("reduce", 3, ())
    assert report.values == {name: qreduce.run(text, x, schedule=name)[0] for name in report.schedules}


def test_rounding_is_within_the_tolerance_even_where_a_sum_cancels(program, reduced):
    text = program(["tensor<200x500xf32>"], "tensor<200xf32>", reduced("%r", "%x", [200, 500], "f32"))
    assert not qreduce.orders(text, NOISE).differs
    assert qreduce.orders(text, NOISE, rtol=0, atol=0).differs


def test_it_names_the_op_that_magnifies_rounding(program, reduced):
    text = program(
        ["tensor<3xf32>"], "tensor<f32>", reduced("%s", "%x", [3], "f32"), "%r = stablehlo.ceil %s : tensor<f32>"
    )
    report = qreduce.orders(text, [1, 2.0**-24, 2.0**-24])
    assert (report.op, sorted(report.values.values())) == ("ceil", [1, 2])


def test_scatter_depends_on_the_order_only_where_indices_collide(program, scattered):
    text = program(
        *scattered(2, 2, "i32", "{ ^bb0(%a: tensor<i32>, %b: tensor<i32>):\n stablehlo.return %b : tensor<i32> }")
    )
    assert qreduce.orders(text, [0, 0], [1, 1], [5, 6]).index == (1,)
    assert not qreduce.orders(text, [0, 0], [0, 1], [5, 6]).differs


def test_a_collective(program):
    op = f"""%r = "stablehlo.all_reduce"(%x) ({region("add", Q8)})
      {{replica_groups = dense<[[0, 1, 2]]> : tensor<1x3xi64>}} : (tensor<{Q8}>) -> tensor<{Q8}>"""
    report = qreduce.orders(program([f"tensor<{Q8}>"], f"tensor<{Q8}>", op), [100, 100, -100], replicas=3)
    assert (report.op, set(report.values.values())) == ("all_reduce", {27, 100})


def test_the_command(tmp_path):
    (path := tmp_path / "sum.mlir").write_text(fold(3, "f16", init="0.0"))
    call = "orders", path, "--input", "[2048, 1, 1]"
    assert [command(*call, *flags).status for flags in ([], ["--rtol", "0.01"], ["--atol", "nan"])] == [1, 0, 2]
    assert "2050.0" in command(*call).out


@pytest.mark.parametrize("row", [[100, 100, -100], [100, 100, -100, 0]])
def test_a_short_axis_in_a_large_tensor(row):
    x, r = f"tensor<30000x{len(row)}x{Q8}>", f"tensor<30000x{Q8}>"
    text = f"""func.func @main(%x: {x}, %i: tensor<{Q8}>) -> {r} {{
      %r = stablehlo.reduce(%x init: %i) applies stablehlo.add across dimensions = [1] : ({x}, tensor<{Q8}>) -> {r}
      return %r : {r} }}"""
    assert qreduce.orders(text, np.tile(np.int8(row), (30000, 1)), 0).differs


def dot(element, after="abs"):
    x, r = f"tensor<4x{element}>", f"tensor<{element}>"
    return f"""func.func @main(%x: {x}, %y: {x}) -> {r} {{
      %d = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0] : ({x}, {x}) -> {r}
      %r = stablehlo.{after} %d : {r}
      return %r : {r} }}"""


def test_a_float_dot_has_an_order():
    report = qreduce.orders(dot("f32"), [1, 1e8, -1e8, 0], [1] * 4)
    assert (report.op, report.values["run"], set(report.values.values())) == ("dot_general", 0, {0, 1})
    assert not qreduce.orders(dot("f32"), [0.1, 0.2, 0.3, 0.7], [1] * 4).differs
    assert qreduce.orders(dot("f32", "floor"), [1 - 2.0**-24, 2.0**-26, 2.0**-26, 2.0**-26], [1] * 4).op == "floor"


@pytest.mark.parametrize(("element", "arithmetic"), [("i8", "standard"), (Q8, "fixed-double")])
def test_a_dot_of_integers_has_none(element, arithmetic):
    report = qreduce.orders(dot(element), [100] * 4, [100] * 4, arithmetic=arithmetic)
    assert not report.differs and "wrap alike in any order" in report.reason


def test_an_einsum_has_an_order_and_a_transform_is_not_vouched_for():
    x, r = "tensor<3xf32>", "tensor<f32>"
    text = f"""func.func @main(%x: {x}, %y: {x}) -> {r} {{
      %r = "stablehlo.einsum"(%x, %y) {{einsum_config = "a,a->"}} : ({x}, {x}) -> {r}
      return %r : {r} }}"""
    report = qreduce.orders(text, [1, 1e8, -1e8], [1, 1, 1])
    assert report.differs and report.op == "einsum"
    z = "tensor<2xcomplex<f32>>"
    text = f"""func.func @main(%x: {x}) -> {z} {{
      %r = stablehlo.fft %x, type = RFFT, length = [3] : ({x}) -> {z}
      return %r : {z} }}"""
    reason = qreduce.orders(text, [1, 1e8, -1e8]).reason
    assert "cannot matter" not in reason and "how fft" in reason


def test_a_short_axis_in_a_large_dot(monkeypatch):
    monkeypatch.setattr("qreduce.queries.orders._MANY_PRODUCTS", 1)
    x, r = "tensor<3xf32>", "tensor<f32>"
    text = f"""func.func @main(%x: {x}, %y: {x}) -> {r} {{
      %r = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0] : ({x}, {x}) -> {r}
      return %r : {r} }}"""
    assert qreduce.orders(text, [1, 1e8, -1e8], [1, 1, 1]).differs
