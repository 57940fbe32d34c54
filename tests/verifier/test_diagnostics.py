import pytest
from support import errors, fold

import qreduce
from qreduce.spec.registry import OPS
from qreduce.verifier.labels import EXPLANATIONS, all_labels

WITH_EXAMPLES = [entry for entry in EXPLANATIONS.values() if entry.invalid]


@pytest.mark.parametrize("entry", WITH_EXAMPLES, ids=lambda entry: entry.label)
def test_an_explanations_examples_differ_by_its_label(entry):
    assert qreduce.verify(entry.valid) == []
    assert {found.label for found in qreduce.verify(entry.invalid)} == {entry.label}


def test_every_constraint_has_a_known_label():
    assert {rule.label for op in OPS.values() for rule in op.constraints.values()} <= all_labels()
    assert all("_" in label for label in all_labels() - EXPLANATIONS.keys())


def test_a_diagnostic_shows_its_place_its_line_and_the_values_at_fault():
    (found,) = qreduce.verify(qreduce.parse(fold(4, "i8").replace("i64: 0", "i64: 3"), name="sum.mlir"))
    head, source, underline = found.render().split("\n")
    assert head.startswith("sum.mlir:3:8: error: ") and head.endswith(" [reduce_c4]") and "3" in found.message
    assert source[underline.index("^") :].startswith('"stablehlo.reduce"')


def test_every_violation_is_reported_in_one_pass_and_in_order():
    text = fold(4, "f32", "f16", init="0.0").replace("i64: 0", "i64: 0, 0").replace("%a, %b :", "%a, %q :")
    assert errors(text) == ["reduce_c5", "reduce_c6", "undefined-value"]


def test_a_wrong_result_type_is_answered_with_the_right_one():
    text = fold(4, "i8", "i32").replace("-> tensor<i32>", "-> tensor<4xi32>").replace("%r : tensor<", "%r : tensor<4x")
    (found,) = qreduce.verify(text)
    assert found.label == "reduce_c7" and "tensor<i32>" in f"{found.message} {found.help}"


def test_lines_stay_the_files_after_a_separator_and_a_syntax_error():
    text = "func.func @(\n// -----\n" + fold(4, "i8").replace("i64: 0", "i64: 3")
    assert [(found.label, found.line) for found in qreduce.verify(text)] == [("syntax", 1), ("reduce_c4", 5)]


def test_an_invalid_quantized_type_is_reported_once():
    assert errors(fold(4, "!quant.uniform<i8:f32, -1.0>")) == ["quantized_type_c5"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('reduce"(%x, %init)', 'reduce"(%r, %init)', "before its definition on line 3"),
        ("return %r", "return %c", "inside a region that has ended"),
    ],
)
def test_an_undefined_value_says_where_the_name_is_defined(old, new, words):
    (found,) = qreduce.verify(fold(4, "i32").replace(old, new))
    assert found.label == "undefined-value" and words in found.message


def test_a_region_may_reuse_a_name_that_is_defined_after_it_but_not_one_in_sight():
    assert errors(fold(4, "i32").replace("%c", "%r")) == []
    assert errors(fold(4, "i32").replace("%c", "%x")) == ["redefinition"]


def test_a_misspelt_name_gets_the_nearest_one():
    (op,) = qreduce.verify(fold(4, "i32").replace("stablehlo.add", "stablehlo.addd"))
    assert op.help == "did you mean stablehlo.add?"
    found = qreduce.verify(fold(4, "i32").replace("dimensions", "dimension"))
    assert "did you mean dimensions?" in [entry.help for entry in found]


@pytest.mark.parametrize(("short", "whole"), [("max", "maximum"), ("sub", "subtract"), ("exp", "exponential")])
def test_a_shortened_name_is_completed(short, whole):
    (found,) = qreduce.verify(fold(4, "i32", op=short))
    assert found.help == f"did you mean stablehlo.{whole}?"


@pytest.mark.parametrize("name", ["model.mlir", "/data/my models/a.mlir"])
def test_a_files_name_is_not_taken_for_a_clean_program(name):
    (found,) = qreduce.verify(name)
    assert (found.severity, found.label) == ("error", "foreign-format") and "pathlib.Path" in found.message


def test_the_rest_is_checked_around_an_op_out_of_scope():
    line = "%f = stablehlo.custom_call @mine(%x) : (tensor<4xf32>) -> tensor<3xf32>\n  %init ="
    text = fold(4, "f32", "f16", init="0.0").replace("%init =", line)
    found = [(entry.severity, entry.label) for entry in qreduce.verify(text)]
    assert found == [("warning", "unchecked-op"), ("error", "reduce_c6")]
