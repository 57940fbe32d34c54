"""init-not-identity and order-dependent."""

import pytest
from lint_programs import INIT, OPS, ORDER, OVERFLOW, WITH_INIT, body, clamp, labels, program, quant

import qreduce

SQUARES = body("f32", "%s = stablehlo.multiply %b, %b : T", "%c = stablehlo.add %a, %s : T")
MEAN = body(
    "f32",
    "%h = stablehlo.constant dense<0.5> : T",
    "%s = stablehlo.add %a, %b : T",
    "%c = stablehlo.multiply %s, %h : T",
)
LAST = body("i32", "%c = stablehlo.reshape %b : (T) -> T")
TREES = [op for op in OPS if op != "scatter"]


def norm(element):
    lines = "%p = stablehlo.multiply %a, %a : T", "%q = stablehlo.multiply %b, %b : T", "%s = stablehlo.add %p, %q : T"
    return body(element, *lines, "%c = stablehlo.sqrt %s : T")


def scatter(indices, reducer, *before):
    at = f"%at = stablehlo.constant dense<{indices}> : tensor<3xi32>"
    return program("scatter", 3, "i32", reducer=reducer, before=[at, *before])


@pytest.mark.parametrize("op", WITH_INIT)
@pytest.mark.parametrize(
    ("element", "accumulator", "reducer", "right", "wrong"),
    [
        (quant("i8", -20), quant("i32"), "add", -20, 0),
        (quant("u8", 128), quant("i32", 5), "add", 128, 0),
        (quant("i8<-127:127>"), None, "maximum", -127, -126),
        (quant("i8", 3), None, "minimum", 127, 3),
        ("i32", None, "add", 0, 1),
        ("i32", None, "multiply", 1, 0),
        ("i8", "i32", "maximum", -128, 0),
        ("ui4", None, "and", 15, 7),
        ("i1", None, "and", "true", "false"),
        ("i1", None, "or", "false", "true"),
        ("f32", None, "add", -0.0, "1.0e-3"),
        ("f32", None, "add", 0.0, "0x7FC00000"),
        ("f32", None, "maximum", "0xFF800000", 0.0),
        ("f32", None, "maximum", "-3.40282347e+38", "-1.0e9"),
        ("f8E4M3FN", None, "minimum", 448.0, 16.0),
        ("complex<f32>", None, "multiply", "(1.0, 0.0)", "(1.0, 1.0)"),
    ],
)
def test_init_must_be_the_identity(op, element, accumulator, reducer, right, wrong):
    assert labels(program(op, 4, element, accumulator, reducer=reducer, init=right)) == []
    assert labels(program(op, 4, element, accumulator, reducer=reducer, init=wrong)) == [INIT]


def test_the_advice_names_the_zero_point():
    (found,) = qreduce.verify(program("reduce", 8, quant("i8", -20), quant("i32")))
    assert "stored 0 stands for 10" in found.help and "stored -20, the zero point" in found.help


def test_init_need_only_be_an_identity_within_the_terms_range():
    assert labels(program("reduce", 8, "i8", reducer="maximum", before=clamp(0, 9))) == []
    assert labels(program("reduce", 8, "i8", reducer="maximum", before=clamp(-1, 9))) == [INIT]


def test_an_unknown_init_is_not_judged():
    text = program("reduce", 8, "f32", init=1.0).replace("%init = stablehlo.constant dense<1.0> : tensor<f32>", "")
    assert labels(text.replace("@main(", "@main(%init: tensor<f32>, ")) == []


@pytest.mark.parametrize("op", TREES)
@pytest.mark.parametrize(
    "reducer", ["subtract", "divide", SQUARES, MEAN], ids=["subtract", "divide", "squares", "mean"]
)
def test_a_region_that_is_not_associative(op, reducer):
    assert ORDER in labels(program(op, 3, "f32", reducer=reducer, init=0.0))


@pytest.mark.parametrize("element", ["f64", "f32", "f16", "bf16", "f8E4M3FN"])
def test_rounding_is_no_counterexample(element):
    assert labels(program("reduce", 8, element, reducer=norm(element), init=0.0)) == []
    assert ORDER in labels(program("reduce", 8, element, reducer="subtract", init=0.0))


def test_two_members_make_only_one_tree():
    assert labels(program("all_reduce", 2, "f32", reducer=MEAN, init=0.0)) == []


def test_a_captured_constant_is_part_of_the_region():
    half = "%h = stablehlo.constant dense<0.5> : tensor<f32>"
    text = program("all_reduce", 3, "f32", reducer=MEAN.replace(half, ""), init=0.0, before=[half])
    assert (labels(text), labels(text.replace("0.5", "1.0"))) == ([ORDER], [])


def test_a_sum_that_saturates_depends_on_order():
    assert labels(program("reduce", 3, quant("i8"))) == [OVERFLOW, ORDER]
    assert labels(program("reduce", 3, quant("i8", -128), init=-128)) == [OVERFLOW]  # it never turns back


def test_select_must_be_associative_too():
    text = program("select_and_scatter", 3, "i32").replace("(%inits,", "(%operand,")
    text = text.replace("@main(", "@main(%operand: tensor<1xi32>, ")
    assert labels(text.replace("compare GE", "compare LT")) == []
    assert labels(text.replace("compare GE", "compare NE")) == [ORDER]


def test_colliding_updates_must_be_able_to_change_places():
    (found,) = qreduce.verify(scatter([0, 5, 0], LAST))
    assert found.label == ORDER and "element [0]" in found.message
    assert labels(scatter([0, 5, 5], LAST)) == []  # out of bounds
    assert labels(scatter([0, 0, 0], "subtract")) == []
    assert labels(scatter([0, 0, 0], "add")) == []
    assert labels(program("scatter", 3, "i32", reducer=LAST)) == []  # the indices are not known


def test_constant_updates_are_compared_where_they_meet():
    assert labels(scatter([0, 5, 0], LAST, "%x = stablehlo.constant dense<[1, 2, 1]> : X")) == []
    assert labels(scatter([0, 5, 0], LAST, "%x = stablehlo.constant dense<[1, 1, 2]> : X")) == [ORDER]


@pytest.mark.parametrize(("second", "expected"), [(1, [ORDER]), (2, [])])
def test_windows_collide_where_they_overlap(second, expected):
    text = f"""func.func @main(%x: tensor<4x1000000000xi32>, %u: tensor<2x2x1000000000xi32>) {{
      %at = stablehlo.constant dense<[[0], [{second}]]> : tensor<2x1xui8>
      %r = "stablehlo.scatter"(%x, %at, %u) ({LAST}) {{scatter_dimension_numbers = #stablehlo.scatter<
        update_window_dims = [1, 2], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}
        : (tensor<4x1000000000xi32>, tensor<2x1xui8>, tensor<2x2x1000000000xi32>) -> tensor<4x1000000000xi32>
      return
    }}"""
    assert labels(text) == expected
