"""Each numbered constraint of a companion has a program that breaks it, and gets its label."""

import re
from pathlib import Path

import pytest
from one_op import program
from support import ROOT, errors

import qreduce
from qreduce.spec.companions.elementwise import Arithmetic
from qreduce.spec.registry import OPS, OUT_OF_SCOPE


def edited_ops():
    for block in Path(__file__).with_name("constraints.txt").read_text().split("\n\n")[1:]:
        op, rest = block.split("::")
        signature, *lines = rest.strip().split("\n")
        name, valid = re.search(r"(?:stable|c)hlo\.(\w+)", op)[1], f"{' '.join(op.split())} :: {signature}"
        yield None, valid
        for line in lines:
            text = valid
            for old, new in re.findall(r"`(.*?)` to `(.*?)`", line):
                text = text.replace(old, new)
            yield f"{name}_{line.split(':')[0].strip()}", text


def function(*lines):
    return "func.func @main(%x: tensor<2xi8>, %t: tuple<tensor<i8>>) {\n" + "\n".join(lines) + "\n return }"


def with_constants(op, *rows):
    """`op` reads %s0, %s1 and so on."""
    constants = [f"%s{i} = stablehlo.constant dense<{row}> : tensor<1xi8>" for i, row in enumerate(rows)]
    return function("%z = stablehlo.constant dense<0> : tensor<i8>", *constants, op)


PAD = """%r = stablehlo.dynamic_pad %x, %z, %s0, %s0, %s0
  : (tensor<2xi8>, tensor<i8>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<?xi8>"""
GATHER = """%r = "stablehlo.dynamic_gather"(%x, %z, %s0) {dimension_numbers = #stablehlo.gather<
  collapsed_slice_dims = [0], start_index_map = [0]>} : (tensor<2xi8>, tensor<i8>, tensor<1xi8>) -> tensor<i8>"""
COMPOSITE = 'stablehlo.composite "my.op" %x, %t {decomposition = @main} : (tensor<2xi8>, tuple<tensor<i8>>) -> '
CASES = [(label, program(*text.split("::"))) for label, text in edited_ops()] + [
    ("dynamic_pad_c3", with_constants(PAD, -1)),
    ("dynamic_gather_c8", with_constants(GATHER, 2)),
    ("dynamic_gather_c12", with_constants(GATHER, -1)),
    ("composite_c3", function('stablehlo.composite "my.op" {decomposition = @main} : () -> ()')),
    ("composite_c4", function(f"%r = {COMPOSITE} tensor<i8>")),
    ("tuple_c1", function('%r = "stablehlo.tuple"(%x) : (tensor<2xi8>) -> tuple<tensor<i8>>')),
    ("get_tuple_element_c1", function("%r = stablehlo.get_tuple_element %t[1] : (tuple<tensor<i8>>) -> tensor<i8>")),
    ("get_tuple_element_c2", function("%r = stablehlo.get_tuple_element %t[0] : (tuple<tensor<i8>>) -> tensor<i4>")),
]
FAMILY = [
    op for op in OPS.values() if issubclass(op, Arithmetic) and op.label not in ("abs", "add") and "@" not in op.name
]


@pytest.mark.parametrize(("label", "text"), CASES, ids=[label or "valid" for label, _ in CASES])
def test_a_broken_constraint_gets_its_label(label, text):
    found = errors(text, replicas=2, partitions=1)
    if label == "dot_general_c13":  # it only warns
        found = [entry.label for entry in qreduce.verify(text)]
    assert label in found if label else found == []


@pytest.mark.parametrize("op", FAMILY, ids=lambda op: op.label)
def test_an_elementwise_op_keeps_its_type(op):
    count = len(op.operand_fields)
    text = f'"{op.name}"({", ".join(f"%{i}" for i in range(count))})'
    element = "f32" if "float" in op.operand_fields[0].elements.kinds else "i8"
    assert errors(program(text, f"{f'2x{element} ' * count}-> 2x{element}")) == []
    assert errors(program(text, f"{f'2x{element} ' * count}-> 1x2x{element}")) == [f"{op.label}_c1"]
    assert f"{op.label}_i1" in errors(program(text, f"{'2x!axis0 ' * count}-> 2x!axis0"))


def test_no_constraint_of_the_standard_is_left_out():
    borrowers = ("dot", "dynamic_conv", "real_dynamic_slice")  # they take another op's rules
    ops = [
        op for op in OPS.values() if re.fullmatch(r"stablehlo\.\w+", op.name) and not op.is_core and op not in FAMILY
    ]
    labels = {rule.label for op in ops if op.label not in borrowers for rule in op.constraints.values()}
    assert {label for label in labels if re.search(r"_c\d+$", label)} - {label for label, _ in CASES} == set()


def test_a_result_that_is_no_ranked_tensor_is_an_error():
    for op in ("reshape %0", "broadcast_in_dim %0, dims = [0]", "transpose %0, dims = [0]", "negate %0"):
        assert "result-type" in errors(program(f"stablehlo.{op}", "2xi8 -> *xi8"))


@pytest.mark.parametrize(
    ("signature", "advice"),
    [
        ("4x3xi8 3xi8 -> 4x3xi8", "broadcast_in_dim %1, dims = [1] : (tensor<3xi8>) -> tensor<4x3xi8>"),
        ("4xi8 4x3xi8 -> 4x3xi8", "broadcast_in_dim %0, dims = [0] : (tensor<4xi8>) -> tensor<4x3xi8>"),
        ("4x1xi8 1x3xi8 -> 4x3xi8", "tensor<4x3xi8>` and `%wide_1 = stablehlo.broadcast_in_dim %1, dims = [0, 1]"),
        ("?xi8 i8 -> ?xi8", "dynamic_broadcast_in_dim %1, %shape, dims = [] : (tensor<i8>, tensor<1xi32>)"),
    ],
)
def test_the_missing_broadcast_is_spelt_out(signature, advice):
    (found,) = qreduce.verify(program("stablehlo.add %0, %1", signature))
    assert "broadcast_in_dim" in found.message
    assert advice in found.help


def test_the_manual_lists_every_companion_and_what_is_out_of_scope():
    running, _, rest = (ROOT / "docs/companions.md").read_text().partition("## What is out of scope")
    for name, op in OPS.items():
        listed = re.sub(r"^stablehlo\.(custom_call)?|^chlo\.", "", name)
        listed = "broadcast_*" if name.startswith("chlo.broadcast_") else re.sub(r"@\w+?(_\w+_ffi)", r"@*\1", listed)
        assert op.is_core or f"`{listed}`" in running, name
    for name in re.findall(
        r"`([\w-]+)`", "".join(line.split("|")[1] for line in rest.split("\n##")[0].split("\n") if "|" in line)
    ):
        assert f"stablehlo.{name}" in OUT_OF_SCOPE
