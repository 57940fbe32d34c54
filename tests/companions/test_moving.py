"""The ops that move elements, for every element type."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from one_op import evaluate, program
from support import errors

import qreduce
from qreduce.dialect.types import SCALAR_TYPES

M = [[0, 1, 2], [3, 4, 5]]
ROWS = "#stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>"
BATCHED = """#stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0],
  start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 1>"""


def gather(numbers, sizes):
    return f'"stablehlo.gather"(%0, %1) {{dimension_numbers = {numbers}, slice_sizes = array<i64: {sizes}>}}'


# An operand or result of E is given as numbers that stand for elements of the type under test.
MOVES = [
    ("stablehlo.reshape %0", "2x3xE -> 3x2xE", [M], [[0, 1], [2, 3], [4, 5]]),
    ("stablehlo.reshape %0", "0x3xE -> 0xE", [np.zeros((0, 3), int)], []),
    ("stablehlo.transpose %0, dims = [2, 0, 1]", "1x2x3xE -> 3x1x2xE", [[M]], [[[0, 3]], [[1, 4]], [[2, 5]]]),
    ("stablehlo.reverse %0, dims = [1]", "2x3xE -> 2x3xE", [M], [[2, 1, 0], [5, 4, 3]]),
    ("stablehlo.broadcast_in_dim %0, dims = [1, 0]", "1x2xE -> 2x3xE", [[[1, 2]]], [[1, 1, 1], [2, 2, 2]]),
    ("stablehlo.broadcast_in_dim %0, dims = [0]", "1xE -> 0xE", [[1]], []),
    ("stablehlo.slice %0 [1:2, 0:3:2]", "2x3xE -> 1x2xE", [M], [[3, 5]]),
    ("stablehlo.slice %0 []", "E -> E", [1], 1),
    ("stablehlo.concatenate %0, %1, %2, dim = 0", "1xE 0xE 2xE -> 3xE", [[1], [], [2, 3]], [1, 2, 3]),
    ("stablehlo.pad %0, %1, low = [-1], high = [1], interior = [1]", "3xE E -> 5xE", [[1, 2, 3], 0], [0, 2, 0, 3, 0]),
    ("stablehlo.pad %0, %1, low = [1], high = [1], interior = [5]", "0xE E -> 2xE", [[], 1], [1, 1]),
    ("stablehlo.dynamic_slice %0, %1, %2, sizes = [1, 2]", "2x3xE i8 i8 -> 1x2xE", [M, -1, 9], [[1, 2]]),
    ("stablehlo.dynamic_update_slice %0, %1, %2", "3xE 2xE ui64 -> 3xE", [[0, 1, 2], [4, 5], 2**64 - 1], [0, 4, 5]),
    (gather(ROWS, "1, 2"), "2x3xE 3xi32 -> 3x2xE", [M, [1, -5, 7]], [[3, 4], [0, 1], [3, 4]]),
    (gather(ROWS, "1, 2"), "2x3xE 1xui8 -> 1x2xE", [M, [255]], [[3, 4]]),
    (gather(ROWS, "1, 2"), "2x3xE 0xi32 -> 0x2xE", [M, []], np.zeros((0, 2), int)),
    (gather(BATCHED, "1, 1"), "2x3xE 2xi4 -> 2xE", [M, [2, 0]], [2, 3]),
    (
        f'"stablehlo.dynamic_gather"(%0, %1, %2) {{dimension_numbers = {ROWS}}}',
        "2x3xE 1xi8 2xi8 -> 1x?xE",
        [M, [1], [1, 2]],
        [[3, 4]],
    ),
    ("stablehlo.dynamic_reshape %0, %1", "?x3xE 1xi32 -> ?xE", [M, [6]], [0, 1, 2, 3, 4, 5]),
    ("stablehlo.dynamic_broadcast_in_dim %0, %1, dims = [0]", "?xE 2xi64 -> ?x?xE", [[1], [2, 1]], [[1], [1]]),
    (
        "stablehlo.dynamic_pad %0, %1, %2, %3, %4",
        "2xE E 1xi8 1xi8 1xi8 -> ?xE",
        [[1, 2], 0, [1], [0], [1]],
        [0, 1, 0, 2],
    ),
    ("stablehlo.real_dynamic_slice %0, %1, %2, %3", "3xE 1xi8 1xi8 1xi8 -> ?xE", [[1, 2, 3], [0], [3], [2]], [1, 3]),
    ("stablehlo.select %0, %1, %2", "2xi1 2xE 2xE -> 2xE", [[True, False], [1, 2], [3, 4]], [1, 4]),
]


@pytest.mark.parametrize("element", [name for name in SCALAR_TYPES if name != "index"] + ["!q"])
def test_every_type_moves_alike(element):
    dtype = SCALAR_TYPES.get(element, SCALAR_TYPES["i8"]).dtype
    elements = np.array([1, 0, 2, 3, 4, 6]).astype(dtype)
    for op, signature, arguments, expected in MOVES:
        kinds = signature.split()
        given = [elements[np.asarray(x, int)] if "E" in kind else x for x, kind in zip(arguments, kinds, strict=False)]
        result, expected = evaluate(op, signature.replace("E", element), *given), elements[np.asarray(expected, int)]
        assert (result.shape, result.tobytes()) == (expected.shape, expected.tobytes()), op


def test_a_quantized_axis_moves_with_its_scales():
    assert evaluate("stablehlo.transpose %0, dims = [1, 0]", "2x1x!axis0 -> 1x2x!axis1", [[1], [2]]).tolist() == [
        [1, 2]
    ]
    assert evaluate("stablehlo.reshape %0", "2x!axis0 -> 1x2x!axis1", [1, 2]).tolist() == [[1, 2]]
    wide = evaluate("stablehlo.broadcast_in_dim %0, dims = [1]", "2x!axis0 -> 2x2x!axis1", [1, 2])
    assert wide.tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize(
    ("signature", "operand", "expected"),
    [
        ("f32 -> i32", 1.0, 0x3F800000),
        ("ui32 -> 4xui8", 0x01020304, [4, 3, 2, 1]),
        ("1x2xui8 -> 1xbf16", [[0x80, 0x3F]], [1.0]),
        ("ui8 -> 2xi4", 0xF2, [2, -1]),
        ("2xi4 -> ui8", [-2, 1], 0x1E),
        ("2x!q -> 2xui8", [-1, 5], [255, 5]),
        ("0xi16 -> 0x2xi8", [], []),
    ],
)
def test_bitcast_convert(signature, operand, expected):
    assert evaluate("stablehlo.bitcast_convert %0", signature, operand).tolist() == expected


def test_sources():
    assert evaluate("stablehlo.iota dim = 0", "-> 3x2xbf16").tolist() == [[0, 0], [1, 1], [2, 2]]
    assert evaluate("stablehlo.iota dim = 0", "-> 3x!q").tolist() == [1, 3, 5]
    assert evaluate("stablehlo.dynamic_iota %0, dim = 1", "2xi8 -> ?x?xi4", [1, 2]).tolist() == [[0, 1]]
    assert evaluate("stablehlo.get_dimension_size %0, dim = 1", "2x?xi8 -> i32", M) == 3


def sort(direction, element="i8"):
    return f""""stablehlo.sort"(%0, %1) ({{
      ^bb0(%a: tensor<{element}>, %b: tensor<{element}>, %c: tensor<i32>, %d: tensor<i32>):
      %first = stablehlo.compare {direction}, %a, %b : (tensor<{element}>, tensor<{element}>) -> tensor<i1>
      stablehlo.return %first : tensor<i1> }}) {{dimension = -1 : i64}}"""


@given(st.lists(st.integers(0, 5), max_size=40), st.sampled_from(["LT", "GT"]))
def test_sort_is_stable(keys, direction):
    _, order = evaluate(sort(direction), "?xi8 ?xi32 -> ?xi8 ?xi32", keys, list(range(len(keys))))
    assert order.tolist() == sorted(range(len(keys)), key=keys.__getitem__, reverse=direction == "GT")


def test_a_comparator_that_is_no_order_loses_no_element():
    keys = [3, math.nan, 1, math.nan, 2, 0]
    _, order = evaluate(sort("GT", "f32"), "6xf32 6xi32 -> 6xf32 6xi32", keys, list(range(6)))
    assert sorted(order) == list(range(6))


def test_top_k_puts_the_first_of_equals_first():
    values, indices = evaluate("chlo.top_k(%0, k = 3)", "4xf32 -> 3xf32 3xi32", [1, 5, -0.0, 5])
    assert (values.tolist(), indices.tolist()) == ([5, 5, 1], [1, 3, 0])


def test_map():
    op = """"stablehlo.map"(%0, %1) ({ ^bb0(%a: tensor<i8>, %b: tensor<i8>):
      %c = stablehlo.compare LT, %a, %b : (tensor<i8>, tensor<i8>) -> tensor<i1>
      stablehlo.return %c : tensor<i1> }) {dimensions = array<i64: 0>}"""
    assert evaluate(op, "2xi8 2xi8 -> 2xi1", [1, 3], [2, 2]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("op", "signature", "arguments", "label"),
    [
        ("stablehlo.add %0, %1", "?xi8 ?xi8 -> ?xi8", ([1], [1, 2]), "add_c1"),
        ("stablehlo.multiply %0, %1", "?xi8 2xi8 -> 2xi8", ([1], [1, 2]), "multiply_c1"),
        ("stablehlo.compare LT, %0, %1", "?xi8 ?xi8 -> ?xi1", ([1], [1, 2]), "compare_c2"),
        ("stablehlo.select %0, %1, %2", "?xi1 ?xi8 ?xi8 -> ?xi8", ([1], [1, 2], [1, 2]), "select_c1"),
        ("stablehlo.clamp %0, %1, %2", "i8 ?xi8 ?xi8 -> ?xi8", (0, [1, 2], [1]), "clamp_c2"),
        ("stablehlo.complex %0, %1", "?xf32 ?xf32 -> ?xcomplex<f32>", ([1], [1, 2]), "complex_c1"),
        (
            "stablehlo.dot_general %0, %1, batching_dims = [0] x [0], contracting_dims = [] x []",
            "?xi8 ?xi8 -> ?xi8",
            ([1], [1, 2]),
            "dot_general_c9",
        ),
        ("stablehlo.slice %0 [0:2]", "?xi8 -> 2xi8", ([1],), "slice_c3"),
        ("stablehlo.dynamic_slice %0, %1, sizes = [2]", "?xi8 i8 -> 2xi8", ([1], 0), "dynamic_slice_c4"),
        ("stablehlo.dynamic_update_slice %0, %1, %2", "?xi8 ?xi8 i8 -> ?xi8", ([], [1], 0), "dynamic_update_slice_c6"),
        ("stablehlo.dynamic_reshape %0, %1", "2xi8 1xi8 -> ?xi8", ([1, 2], [-1]), "dynamic_reshape_c4"),
        (
            "stablehlo.dynamic_broadcast_in_dim %0, %1, dims = [0]",
            "?xi8 1xi8 -> ?xi8",
            ([1, 2], [4]),
            "dynamic_broadcast_in_dim_c5",
        ),
        (gather(BATCHED, "1, 1"), "2x3xi8 ?xi8 -> ?xi8", (M, [0]), "gather_c17"),
        (sort("LT"), "?xi8 ?xi32 -> ?xi8 ?xi32", ([1], [1, 2]), "sort_c3"),
    ],
)
def test_open_sizes_are_checked_before_numpy_can_broadcast_them(op, signature, arguments, label):
    assert errors(program(op, signature)) == []
    with pytest.raises(qreduce.InvalidProgram) as failure:
        evaluate(op, signature, *arguments)
    assert [found.label for found in failure.value.diagnostics] == [label]
