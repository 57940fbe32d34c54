"""dot_general and convolution, against scalar loops."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from one_op import evaluate
from support import assert_same_bits

import qreduce

MATMUL = "stablehlo.dot_general %0, %1, contracting_dims = [1] x [0]"
INNER = "stablehlo.dot_general %0, %1, contracting_dims = [0] x [0]"


def shaped(shape, element):
    return "".join(f"{size}x" for size in shape) + element


def algorithm(operands, accumulation):
    return f"""{INNER}, algorithm = <lhs_precision_type = {operands}, rhs_precision_type = {operands},
      accumulation_type = {accumulation}, lhs_component_count = 1, rhs_component_count = 1,
      num_primitive_operations = 1, allow_imprecise_accumulation = false>"""


@pytest.mark.parametrize(("rows", "terms", "columns"), [(2, 64, 3), (300, 5, 300), (1, 0, 2), (0, 2, 2)])
def test_a_short_sum_is_a_left_fold(rows, terms, columns):
    random = np.random.default_rng(0)
    lhs, rhs = (random.standard_normal(shape, np.float32) for shape in ((rows, terms), (terms, columns)))
    expected = np.zeros((rows, columns), np.float32)
    for k in range(terms):
        expected = expected + np.outer(lhs[:, k], rhs[k])
    signature = f"{rows}x{terms}xf32 {terms}x{columns}xf32 -> {rows}x{columns}xf32"
    assert_same_bits(evaluate(MATMUL, signature, lhs, rhs), expected)


@pytest.mark.parametrize(
    ("op", "element", "terms", "big", "expected"),
    [
        (INNER, "f32", 64, 2**24, 2**24),  # each 1 is lost
        (INNER, "f32", 65, 2**24, 2**24 + 64),
        (INNER, "f64", 70001, 2**53, 2**53),
        (INNER, "bf16", 5, 256, 260),
        (algorithm("f32", "f32"), "f32", 65, 2**24, 2**24),
        (algorithm("f16", "f16"), "f32", 5, 2048, 2048),
        (algorithm("bf16", "f32"), "f32", 2, 257, 257),  # 257 rounds to 256
        (algorithm("tf32", "f32"), "f32", 2, 2049, 2049),
    ],
)
def test_the_accumulation_type(op, element, terms, big, expected):
    signature = f"{terms}x{element} {terms}x{element} -> {element}"
    assert evaluate(op, signature, [big] + [1] * (terms - 1), [1] * terms) == expected


@pytest.mark.parametrize(
    ("element", "result", "lhs", "rhs", "expected"),
    [
        ("i8", "i8", [100, 100], [1, 1], -56),
        ("i8", "i32", [-128, -128], [-128, -128], 32768),
        ("i4", "i8", [-8, 7], [-8, 7], 113),
        ("i32", "i64", [2**31 - 1, 1], [2**31 - 1, 1], (2**31 - 1) ** 2 + 1),
        ("i64", "i64", [2**53, 1], [1, 1], 2**53 + 1),
        ("ui64", "ui64", [2**64 - 1, 3], [2, 1], 1),
        ("i1", "i1", [1, 1], [1, 1], True),
        ("i8", "f32", [-3, 1], [2, 1], -5),
        ("complex<f32>", "complex<f32>", [1j, 2], [1j, 1 + 1j], 1 + 2j),
    ],
)
def test_element_types(element, result, lhs, rhs, expected):
    assert evaluate(INNER, f"2x{element} 2x{element} -> {result}", lhs, rhs).item() == expected


def test_batching_and_contracting_axes_in_any_order():
    lhs, rhs = np.arange(120).reshape(2, 3, 4, 5), np.arange(240).reshape(5, 6, 2, 4)
    op = "stablehlo.dot_general %0, %1, batching_dims = [2] x [3], contracting_dims = [3, 0] x [0, 2]"
    result = evaluate(op, "2x3x4x5xi32 5x6x2x4xi32 -> 4x3x6xi32", lhs, rhs)
    assert np.array_equal(result, np.einsum("kibl,ljkb->bij", lhs, rhs))
    assert evaluate("stablehlo.dot %0, %1", "2x2xi8 2xi8 -> 2xi8", [[1, 2], [3, 4]], [1, 10]).tolist() == [21, 43]


def test_quantized_products():
    weights = [[4, 4], [8, -8]]  # the reals [[4, 2], [8, -4]]; stored [3, 5] of !q are [1, 2]
    assert evaluate(MATMUL, "1x2x!q 2x2x!axis1 -> 1x2x!wide", [[3, 5]], weights).tolist() == [[160, -48]]
    assert evaluate(MATMUL, "1x2x!q 2x2x!axis1 -> 1x2x!axis1", [[3, 5]], weights).tolist() == [[20, -12]]
    assert evaluate(MATMUL, "1x2xf32 2x2x!axis1 -> 1x2xf32", [[1, 2]], weights).tolist() == [[20, -6]]
    padded = convolution("pad = [[1, 0]]")  # with real 0, not stored 0
    assert evaluate(padded, "1x1x1x!q 2x1x2x!axis0 -> 1x2x1x!wide", [[[5]]], [[[9, 4]], [[9, 4]]]).ravel().tolist() == [
        64,
        32,
    ]


def convolution(window, feature_groups=1, batch_groups=1):
    return f"""stablehlo.convolution(%0, %1) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {{{window}}}
      {{feature_group_count = {feature_groups} : i64, batch_group_count = {batch_groups} : i64}}"""


SMALL, STEP, PADDING = st.integers(0, 4), st.integers(1, 3), st.integers(-1, 3)


@given(SMALL, STEP, STEP, PADDING, PADDING, STEP, STEP, st.booleans(), st.sampled_from([(1, 1), (2, 1), (1, 2)]))
def test_convolution_is_a_fold_over_the_window_and_the_features(
    size, taps, stride, low, high, spread, gap, flip, groups
):
    (feature_groups, batch_groups), random = groups, np.random.default_rng(size)
    lhs = random.standard_normal((2 * batch_groups, 2 * feature_groups, size), np.float32)
    rhs = random.standard_normal((4, 2, taps), np.float32)
    padded = low + (size and (size - 1) * spread + 1) + high
    expected = np.zeros((2, 4, len(range(0, padded - (taps - 1) * gap, stride))), np.float32)
    for (b, o, w), k, i in itertools.product(np.ndindex(expected.shape), range(taps), range(2)):
        place, hole = divmod(w * stride + (taps - 1 - k if flip else k) * gap - low, spread)
        if not hole and 0 <= place < size:
            element = lhs[b + 2 * (o * batch_groups // 4), i + 2 * (o * feature_groups // 4), place]
            expected[b, o, w] += element * rhs[o, i, k]
    window = f"stride = [{stride}], pad = [[{low}, {high}]], lhs_dilate = [{spread}], rhs_dilate = [{gap}]"
    op = convolution(f"{window}, reverse = [{str(flip).lower()}]", *groups)
    signature = "{} {} -> {}".format(*(shaped(array.shape, "f32") for array in (lhs, rhs, expected)))
    assert_same_bits(evaluate(op, signature, lhs, rhs), expected)


@pytest.mark.parametrize(
    ("signature", "lhs", "rhs", "expected"),
    [
        ("2xui8 2xi8 -> i32", [200, 3], [-2, 5], -385),
        ("2xi8 2xui64 -> i64", [-1, 1], [2**63 + 5, 2**63], -5),
        ("2xi8 2xbf16 -> f32", [127, 3], [0.5, 1.5], 68),
        ("2xbf16 2xi32 -> f64", [1, 1], [2**24 + 1, 0], 2**24 + 1),
        ("2xf16 2xf64 -> f64", [1, 1], [1e-9, 1], 1 + 1e-9),
        ("2xf32 2xcomplex<f32> -> complex<f32>", [2, 1], [1j, 3], 3 + 2j),
    ],
)
def test_operands_of_two_types_keep_their_values(signature, lhs, rhs, expected):
    assert evaluate(INNER, signature, lhs, rhs) == expected


def test_a_rounded_operand_may_leave_the_range_of_its_type():
    assert evaluate(algorithm("bf16", "f32"), "1xf16 1xf16 -> f32", [65504], [1]) == 65536


CONVOLUTION = """{dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, batch_group_count = 1,
  feature_group_count = 1, window_strides = array<i64>, window_reversal = array<i1>"""
ROW, KERNEL = [[[1], [2], [3]]], [[[1]], [[10]]]


def test_an_empty_window_list_is_an_omitted_one():
    op = f'"stablehlo.convolution"(%0, %1) {CONVOLUTION}, padding = dense<> : tensor<0x2xi64>}}'
    assert evaluate(op, "1x3x1xi32 2x1x1xi32 -> 1x2x1xi32", ROW, KERNEL).ravel().tolist() == [21, 32]


def test_dynamic_conv_reads_its_padding():
    op, inputs = f'"stablehlo.dynamic_conv"(%0, %1, %2) {CONVOLUTION}}}', "1x3x1xi32 2x1x1xi32 1x2xi8"
    assert evaluate(op, f"{inputs} -> 1x?x1xi32", ROW, KERNEL, [[-1, 2]]).ravel().tolist() == [32, 3, 0]
    with pytest.raises(qreduce.InvalidProgram, match="dynamic_conv_c25"):
        evaluate(op, f"{inputs} -> 1x2x1xi32", ROW, KERNEL, [[1, 1]])


@pytest.mark.parametrize(
    ("config", "shapes"),
    [
        ("ab,bc->ca", [(2, 3), (3, 4)]),
        ("bqd,bkd->bqk", [(2, 3, 4), (2, 5, 4)]),
        ("aab,c->ca", [(2, 2, 3), (4,)]),
        ("...ab,...bc->...ac", [(5, 1, 2, 3), (4, 3, 2)]),
        ("cb,ab", [(2, 3), (4, 3)]),
        (",a->", [(), (0,)]),
        ("abc->ca", [(2, 3, 4)]),
        ("aa", [(3, 3)]),
    ],
)
@pytest.mark.parametrize("element", ["i32", "bf16"])
def test_einsum(config, shapes, element):
    operands = [np.random.default_rng(0).integers(-3, 4, shape) for shape in shapes]
    expected = np.einsum(config, *operands)
    op = "stablehlo.einsum %0, %1" if len(shapes) == 2 else "stablehlo.unary_einsum %0"
    signature = f"{' '.join(shaped(shape, element) for shape in shapes)} -> {shaped(expected.shape, element)}"
    assert evaluate(f'{op}, config = "{config}"', signature, *operands).tolist() == expected.tolist()
