"""`not-mlir` is for the text that qreduce reads and MLIR refuses. Its edits make MLIR read the same program."""

import pytest
from official import refusal

import qreduce

V, Q = "tensor<2xf32>", "tensor<2x!quant.uniform<i8:f32, 0.5>>"
REFUSED = [
    f"%r = stablehlo.constant dense<[1, 2.0]> : {V}",
    f"%r = stablehlo.constant dense<1e3> : {V}",
    "%r = stablehlo.constant dense<+1> : tensor<i8>",
    "%r = stablehlo.constant dense<[]> : tensor<0x2xi8>",
    f"%r = stablehlo.constant dense<[1, 2]> : {Q}",
    f"%r = stablehlo.constant {{a.note}} dense<3> : {Q}",
    f'%r = "stablehlo.constant"() {{value = dense<3> : {Q}}} : () -> {Q}',
    f"%r = stablehlo.convert %v : ({V}) -> tensor<2xsi32>",
    f"%r = stablehlo.convert %v : {V} -> tensor<2xi32>",
    f"%r = stablehlo.uniform_quantize %v : ({V}) -> {Q.replace('0.5', '2')}",
    f"%r = stablehlo.uniform_quantize %v : ({V}) -> {Q.replace('0.5', '{0.5}')}",
    f"%r = stablehlo.reshape %v : {V}",
    f"%r = stablehlo.iota dim = 0 : () -> {V}",
    f"%r = chlo.erf %v : {V}",
    f"%r = chlo.erf %v : ({V}) -> {V}",
    f'%r = "stablehlo.reverse"(%v) {{dimensions = [0]}} : ({V}) -> {V}',
    f'%r = "stablehlo.reverse"(%v) {{dimensions = dense<0> : tensor<1xi64>}} : ({V}) -> {V}',
    f'%r = "stablehlo.reverse"(%v) {{dimensions = array<i64: 0>,}} : ({V}) -> {V}',
    f'%r = "stablehlo.reduce_precision"(%v) {{exponent_bits = 5, mantissa_bits = 2 : i32}} : ({V}) -> {V}',
    f'%r = "stablehlo.all_gather"(%v) {{all_gather_dim = 0, replica_groups = dense<0> : tensor<1x1xi64>, '
    f"use_global_device_ids = false}} : ({V}) -> {V}",
    f"%1st = stablehlo.abs %v : {V}",
    f"%r = stablehlo.abs %v : {V} loc(#loc3)",
    "stablehlo.while() cond { %no = stablehlo.constant dense<false> : tensor<i1>\n stablehlo.return %no : tensor<i1> }"
    " do { call @main(%v) : (tensor<2xf32>) -> ()\n stablehlo.return }",
]
TAKEN = [
    f"%r = stablehlo.constant dense<[1., 0x7F800000]> : {V}",
    f"%r = stablehlo.constant dense<1.0e+3> : {V}",
    "%r = stablehlo.constant dense<[0, 1]> : tensor<2xi1>",
    f"%r = stablehlo.constant() {{value = dense<3> : tensor<2xi8>}} : () -> {Q}",
    f'%r = "other.op"(%v) {{dimensions = [0], zero = 0 : si32}} : ({V}) -> tensor<2xsi32>',
    f"%r-1.$ = stablehlo.abs %v : {V}",
]


def function(ops):
    return f"func.func @main(%v: {V}) {{\n{ops}\nreturn\n}}\n"


def fixed(text):
    edits = {edit for found in qreduce.verify(text) for edit in found._edits}
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


@pytest.mark.parametrize("ops", REFUSED)
def test_it_is_a_warning_with_a_fix(ops):
    text = function(ops)
    assert {(found.label, found.severity) for found in qreduce.verify(text)} == {("not-mlir", "warning")}
    assert qreduce.verify(fixed(text)) == []


@pytest.mark.parametrize("ops", REFUSED)
def test_mlir_refuses_the_text_and_takes_the_fix_and_the_print(ops):
    text = function(ops)
    assert refusal(text)
    assert refusal(fixed(text)) == refusal(str(qreduce.parse(text))) == ""
    assert str(qreduce.parse(fixed(text))) == str(qreduce.parse(text))


@pytest.mark.parametrize("ops", TAKEN)
def test_what_mlir_takes_gets_no_warning(ops):
    assert "not-mlir" not in [found.label for found in qreduce.verify(function(ops))]
    assert refusal(function(ops)) == ""
