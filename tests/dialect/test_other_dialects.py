"""Another dialect's text never stops the reader, or hides an op of ours. A pasted op is checked by itself."""

from pathlib import Path

import pytest
from support import errors, fold

import qreduce

PROGRAMS = Path(__file__).with_name("other_dialects.mlir").read_text("utf-8").split("// -----\n")
each_program = pytest.mark.parametrize("text", PROGRAMS, ids=range(len(PROGRAMS)))
POOL = """%9 = "stablehlo.reduce_window"(%8, %low) ({
^bb0(%a: tensor<i32>, %b: tensor<i32>):
  %c = stablehlo.maximum %a, %b : tensor<i32>
  stablehlo.return %c : tensor<i32>
}) {window_dimensions = array<i64: 2>} : (tensor<3xi32>, tensor<i32>) -> tensor<2xi32> loc(#loc7)"""


def labels(text):
    return [found.label for found in qreduce.verify(text)]


@each_program
def test_other_dialects_are_only_unchecked(text):
    assert set(labels(text)) == {"unchecked-op"}


@each_program
def test_our_op_among_them_is_checked(text):
    line = text[: text.index("= stablehlo.negate")].count("\n") + 1
    found = qreduce.verify(text.replace("= stablehlo.negate", "= stablehlo.not"))
    assert [(each.line, each.label) for each in found if each.severity == "error"] == [(line, "not_i1")]


def test_an_undefined_operand_of_another_dialects_op_is_an_error():
    assert errors("func.func @f() {\n other.use %nothing : i32\n return\n}") == ["undefined-value"]


def test_run_names_the_op_that_it_refuses():
    with pytest.raises(qreduce.Unsupported, match=r"other\.use"):
        qreduce.run("func.func @main(%x: tensor<i8>) {\n other.use %x : tensor<i8>\n return\n}", 1)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("stablehlo.softplus", "unchecked-op"),
        ("stablehlo.negat", "unknown-op"),
        ("stablehlo.reducewindow", "unknown-op"),
        ("stabelhlo.negate", "unknown-op"),
        ("softplus", "unknown-op"),
    ],
)
def test_a_new_name_is_unchecked_and_a_near_miss_is_wrong(name, label):
    assert labels(f"func.func @f(%x: tensor<f32>) {{\n %y = {name} %x : tensor<f32>\n return\n}}") == [label]


def test_an_op_of_ours_without_its_dialect_is_wrong():
    assert labels('func.func @f() {\n "reduce"() : () -> ()\n return\n}') == ["unknown-op"]


def test_a_lit_test_that_does_not_split_may_have_separators_inside_a_module():
    text = f"module {{\n{fold(2, 'i32')}// -----\n{fold(2, 'i32').replace('@main', '@other')}}}"
    assert errors(f"// RUN: some-opt %s\n{text}") == []
    assert "syntax" in errors(f"// RUN: some-opt --split-input-file %s\n{text}")


def test_an_invented_syntax_for_a_core_op_is_an_error():
    (found,) = qreduce.verify("%y = stablehlo.reduce_window %x, window = [2] : tensor<2xi32>")
    assert found.label == "syntax" and "generic form" in found.message


def test_an_element_type_that_stablehlo_lacks_is_wrong_only_in_its_ops():
    text = "func.func @f(%x: tensor<i3>) {\n %y = other.add %x, %x : tensor<i3>\n return\n}"
    assert errors(text) == []
    assert set(errors(text.replace("other", "stablehlo"))) == {"invalid-type"}
    assert errors("%y = chlo.square %x : tensor<i3> -> tensor<i3>") == ["invalid-type"]


def test_a_pasted_op_is_checked_and_runs_on_its_free_values():
    assert errors(POOL) == [] and "not-mlir" not in labels(POOL)
    assert errors(POOL.replace("-> tensor<2x", "-> tensor<3x")) == ["reduce_window_c15"]
    assert qreduce.run(POOL, [1, 5, 2], 0)[0].tolist() == [5, 5]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("%1 = stablehlo.abs %0 : tensor<f32>\n%2 = stablehlo.abs %0 : tensor<i32>", ["type-mismatch"]),
        ("%1 = stablehlo.abs %2 : tensor<f32>\n%2 = stablehlo.abs %0 : tensor<f32>", ["undefined-value"]),
        ("%1 = call @elsewhere(%0#1) : (tensor<f32>) -> tensor<i8>\n%2 = stablehlo.not %1 : tensor<i8>", []),
        ('%1 = sdy.sharding_constraint %0 <@elsewhere, [{"x"}]> : tensor<4xf32>', []),
    ],
)
def test_pasted_ops_must_agree_with_each_other_only(text, expected):
    assert errors(text) == expected


@pytest.mark.parametrize("wrapping", ["%s", "module {\n%s}\n"])
def test_an_op_beside_a_function_or_a_module_is_no_fragment(wrapping):
    assert "misplaced-op" in errors(wrapping % fold(2, "i32") + "%c = stablehlo.constant dense<1> : tensor<i8>")
