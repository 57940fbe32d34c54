"""What exporters and other compilers leave among StableHLO: twins, their own constants, notes and resources."""

import numpy as np
import pytest
from one_op import evaluate, program
from support import errors, fold

import qreduce

V = "tensor<3xi32>"


def giving(ops, type=V):
    return f"func.func @main() -> {type} {{\n{ops}\nreturn %r : {type}\n}}\n"


def with_blobs(key, entries):
    text = giving(f"%r = stablehlo.constant dense_resource<{key}> : tensor<1xi8>", "tensor<1xi8>")
    return f"{text}{{-#\n{entries}\n#-}}"


@pytest.mark.parametrize(
    "ops",
    [
        *(
            f"%r = {name} dense<[1, 0, 3]> : {V}"
            for name in ("arith.constant", "sdy.constant", "mhlo.constant", "chlo.constant", "util.unfoldable_constant")
        ),
        f'%r = "arith.constant"() <{{value = dense<[1, 0, 3]> : {V}}}> : () -> {V}',
        f"%d = flow.tensor.dynamic_constant dense<[1, 0, 3]> : {V} -> tensor<?xi32>\n"
        f"%b = util.optimization_barrier %d : tensor<?xi32>\n%r = tensor.cast %b : tensor<?xi32> to {V}",
        f"%r = stablehlo.constant sparse<[[2], [0]], [3, 1]> : {V}",
        f'%r = stablehlo.constant sparse<[0, 2], "0x0100000003000000"> : {V}',
    ],
)
def test_constants(ops):
    assert qreduce.verify(giving(ops)) == []
    assert qreduce.run(giving(ops))[0].tolist() == [1, 0, 3]


@pytest.mark.parametrize(
    ("literal", "expected"),
    [("", [[0, 0], [0, 0]]), ("[[0, 1], [1, 0]], 7", [[0, 7], [7, 0]]), ("1, 5", [[0, 0], [0, 5]])],
)
def test_sparse_constants(literal, expected):
    text = giving(f"%r = stablehlo.constant sparse<{literal}> : tensor<2x2xi8>", "tensor<2x2xi8>")
    assert qreduce.run(text)[0].tolist() == expected


@pytest.mark.parametrize("literal", ["[[3]], [1]", "[[-1]], [1]", "[[0, 0]], [1]", "[[0]], [1, 2]", "[[0]]"])
def test_a_sparse_constant_must_fit_its_type(literal):
    assert errors(giving(f"%r = stablehlo.constant sparse<{literal}> : {V}")) == ["invalid-constant"]


def test_a_sparse_constant_counts_against_the_memory_limit():
    assert errors(f"%r = stablehlo.constant sparse<[[0]], [1]> : tensor<{10**15}xi8>") == ["limit-exceeded"]


@pytest.mark.parametrize(
    ("key", "entries"),
    [
        ("w", 'dialect_resources: {builtin: {"enc/w": "0x0100000001", w: "0x0100000007", w_1: "0x0100000002"}}'),
        ('"enc/w"', 'dialect_resources: {builtin: {w: "0x0100000001", "enc/w": "0x0100000007"}}'),
        ("w", 'dialect_resources: {other: {w: "0x0100000001"}, builtin: {"w": "0x0100000007"}}'),
        ("w", 'external_resources: {tool: {w: "#-}", on: true}},\ndialect_resources: {builtin: {w: "0x0100000007"}}'),
        ("w", 'dialect_resources: {builtin: {\n// w: "0x0100000001",\nw: "0x0100000007"}}'),
    ],
)
def test_a_resource_has_the_blob_of_its_own_key(key, entries):
    assert qreduce.run(with_blobs(key, entries))[0].tolist() == [7]


def test_the_end_of_another_key_is_no_key():
    with pytest.raises(qreduce.Unsupported, match="not in the text"):
        qreduce.run(with_blobs("w", 'dialect_resources: {builtin: {"enc/w": "0x0100000001"}}'))


def test_an_mhlo_op_is_its_twin():
    text = fold(4, "i32")
    old = text.replace("stablehlo.", "mhlo.").replace("array<i64: 0>", "dense<0> : tensor<1xi64>")
    assert qreduce.verify(old) == []
    assert str(qreduce.parse(old)) == str(qreduce.parse(text))
    assert errors(old.replace("dense<0> : tensor<1x", "dense<3> : tensor<1x")) == ["reduce_c4"]


def test_a_twin_in_chlo_keeps_mhlos_syntax():
    assert qreduce.run(f"%r = mhlo.mulhi %a, %a : {V}", [2**16, 2**17, 1])[0].tolist() == [1, 4, 0]


@pytest.mark.parametrize("direction", ["#mhlo<comparison_direction LT>", '"LT"'])
def test_mhlos_enums(direction):
    op = f'"mhlo.compare"(%0, %1) {{comparison_direction = {direction}}}'
    assert evaluate(op, "2xi8 2xi8 -> 2xi1", [1, 5], [3, 3]).tolist() == [True, False]


def test_mhlos_own_spelling_of_a_random_algorithm():
    def bits(dialect, algorithm):
        op = f'"{dialect}.rng_bit_generator"(%0) {{rng_algorithm = {algorithm}}}'
        return evaluate(op, "3xui64 -> 3xui64 4xui32", [1, 2, 3])[1].tolist()

    assert bits("mhlo", "#mhlo.rng_algorithm<PHILOX>") == bits("stablehlo", "#stablehlo<rng_algorithm PHILOX>")


@pytest.mark.parametrize(
    ("op", "signature"),
    [
        ('"mhlo.copy"(%0)', "2xf32 -> 2xf32"),
        ('"mhlo.abs"(%0)', "*xf32 -> *xf32"),
        ('"mhlo.all_to_all"(%0, %1) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}', "i8 i8 -> i8 i8"),
    ],
)
def test_what_has_no_twin_is_unchecked(op, signature):
    assert [found.label for found in qreduce.verify(program(op, signature))] == ["unchecked-op"]


def test_an_exporters_notes_are_no_news():
    notes = '{xla_shape = "f32[2]{0}", result_layout = dense<0> : tensor<1xindex>, name = "abs.1"}'
    assert qreduce.verify(program(f"stablehlo.abs %0 {notes}", "2xf32 -> 2xf32")) == []


def test_empty_lists_in_a_window_are_the_defaults():
    op = (
        "stablehlo.convolution(%0, %1) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {stride = [], pad = [], "
        "lhs_dilate = [], rhs_dilate = [], reverse = []} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}"
    )
    assert evaluate(op, "1x1x3xi8 1x1x2xi8 -> 1x1x2xi8", [[[1, 2, 3]]], [[[1, 10]]]).tolist() == [[[21, 32]]]


@pytest.mark.parametrize(("tolerances", "holds"), [("", False), (", atol 0.2", True), (", atol 0.0, rtol 0.01", False)])
def test_irees_checks(tolerances, holds):
    text = f"""func.func @main(%x: tensor<f32>) {{
      check.expect_almost_eq_const(%x, dense<2.0> : tensor<f32>{tolerances}) : tensor<f32>
      return }}"""
    if holds:
        assert qreduce.run(text, 2.1) == []
    else:
        with pytest.raises(qreduce.CheckFailed):
            qreduce.run(text, 2.1)


def test_a_hoisted_constant_is_named_as_the_missing_argument():
    text = f"func.func @main(%c: {V} {{jax.const = true}}, %x: {V}) -> {V} {{ return %x : {V} }}"
    with pytest.raises(qreduce.InputError, match=r"jax\.const"):
        qreduce.run(text, np.int32([1, 2, 3]))
