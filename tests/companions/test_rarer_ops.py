"""Transforms, random bits, chlo's broadcasts and scan, and bounded sizes, against their definitions."""

import itertools

import numpy as np
import pytest
from one_op import evaluate, program
from support import assert_same_bits, errors

import qreduce

RANDOM = np.random.default_rng(0)
COMPLEX = RANDOM.standard_normal((2, 3, 3)) + 1j * RANDOM.standard_normal((2, 3, 3))
MATRICES = "2x3x3xcomplex<f64>"


def test_fft_is_the_sum_that_defines_it():
    turns = np.exp(-2j * np.pi * np.outer(range(3), range(3)) / 3)
    spectrum = evaluate("stablehlo.fft %0, type = FFT, length = [3, 3]", f"{MATRICES} -> {MATRICES}", COMPLEX)
    np.testing.assert_allclose(spectrum, turns @ COMPLEX @ turns)
    back = evaluate("stablehlo.fft %0, type = IFFT, length = [3, 3]", f"{MATRICES} -> {MATRICES}", spectrum)
    np.testing.assert_allclose(back, COMPLEX)


@pytest.mark.parametrize(("size", "half"), [(0, 0), (1, 1), (4, 3), (5, 3)])
def test_a_real_transform_comes_back(size, half):
    x, reals, halves = np.arange(size, dtype=np.float32), f"{size}xf32", f"{half}xcomplex<f32>"
    spectrum = evaluate(f"stablehlo.fft %0, type = RFFT, length = [{size}]", f"{reals} -> {halves}", x)
    back = evaluate(f"stablehlo.fft %0, type = IRFFT, length = [{size}]", f"{halves} -> {reals}", spectrum)
    np.testing.assert_allclose(back, x, atol=1e-6)


@pytest.mark.parametrize("lower", [True, False])
def test_cholesky_reads_one_triangle(lower):
    a = COMPLEX @ COMPLEX.conj().mT * [[[1]], [[-1]]]
    triangle = np.tril if lower else np.triu
    op = f"stablehlo.cholesky %0, lower = {str(lower).lower()}"
    factor, failed = evaluate(op, f"{MATRICES} -> {MATRICES}", triangle(a))
    np.testing.assert_allclose(factor @ factor.conj().T if lower else factor.conj().T @ factor, a[0])
    assert (triangle(factor) == factor).all() and np.isnan(failed).all()


@pytest.mark.parametrize("transpose", ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])
def test_triangular_solve_solves(transpose):
    for left_side, lower, unit_diagonal in itertools.product([True, False], repeat=3):
        flags = f"{left_side = }, {lower = }, {unit_diagonal = }".lower()
        op = f'"stablehlo.triangular_solve"(%0, %1) {{{flags}, transpose_a = #stablehlo<transpose {transpose}>}}'
        x = evaluate(op, f"{MATRICES} {MATRICES} -> {MATRICES}", COMPLEX, COMPLEX[::-1])
        a = np.where(np.eye(3) * unit_diagonal, 1, (np.tril if lower else np.triu)(COMPLEX))
        a = {"TRANSPOSE": a.mT, "ADJOINT": a.conj().mT}.get(transpose, a)
        np.testing.assert_allclose(a @ x if left_side else x @ a, COMPLEX[::-1])


def test_quantized_matrices_are_dequantized_first():
    assert evaluate("stablehlo.cholesky %0", "1x1x!q -> 1x1x!weight", np.int8([[19]])).tolist() == [[12]]


@pytest.mark.parametrize(
    ("algorithm", "state", "expected"),
    [
        ("THREE_FRY", [0, 0], [0x6B200159, 0x99BA4EFE]),
        ("PHILOX", [0, 0, 0], [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ],
)
def test_the_generators_give_their_published_first_words(algorithm, state, expected):
    signature = f"{len(state)}xui64 -> {len(state)}xui64 {len(expected)}xui32"
    after, words = evaluate(f"stablehlo.rng_bit_generator %0, algorithm = {algorithm}", signature, state)
    assert (after.tolist(), words.tolist()) == ([0, 1, *state[2:]], expected)


@pytest.mark.parametrize(
    ("op", "signature", "arguments", "expected"),
    [
        ("chlo.broadcast_subtract %0, %1", "2x1xi8 ?xi8 -> 2x?xi8", ([[5], [9]], [1, 2]), [[4, 3], [8, 7]]),
        ("chlo.broadcast_add %0, %1", "2x!q !other -> 2x!weight", (np.int8([3, 5]), np.int8(-2)), [12, 16]),
        (
            "chlo.broadcast_multiply %0, %1 {broadcast_dimensions = array<i64: 0>}",
            *("2xi8 2x2xi8 -> 2x2xi8", ([1, 10], [[1, 2], [3, 4]]), [[1, 2], [30, 40]]),
        ),
        ("chlo.broadcast_select %0, %1, %2", "2x1xi1 2xi8 i8 -> 2x2xi8", ([[1], [0]], [1, 2], 7), [[1, 2], [7, 7]]),
        ("chlo.broadcast_complex %0, %1", "f32 2xf32 -> 2xcomplex<f32>", (1, [2, 3]), [1 + 2j, 1 + 3j]),
        ('"chlo.constant_like"(%0) {value = 2.5 : f16}', "?xi8 -> ?xf16", ([0, 0],), [2.5, 2.5]),
        (
            '"chlo.constant_like"(%0) {value = #complex.number<:f32 1.0, -2.0>}',
            *("i8 -> complex<f32>", (0,), 1 - 2j),
        ),
        ("chlo.is_neg_inf %0", "3xbf16 -> 3xi1", ([np.inf, -np.inf, np.nan],), [False, True, False]),
        ("stablehlo.custom_call @cpu_lgamma_ffi(%0)", "2xf32 -> 2xf32", ([1, 0],), [0, np.inf]),
        ("chlo.conj %0", "complex<f32> -> complex<f32>", (1 + 2j,), 1 - 2j),
        ("stablehlo.broadcast %0, sizes = [2]", "?xi8 -> 2x?xi8", ([1, 2, 3],), [[1, 2, 3]] * 2),
        ("stablehlo.set_dimension_size %0, %1, dim = 1", "1x3xi8 i32 -> 1x?xi8", ([[1, 2, 3]], 2), [[1, 2]]),
        (
            '"stablehlo.torch_index_select"(%0, %1) {dim = -1, batch_dims = 1}',
            *("2x3xi8 2x2xi32 -> 2x2xi8", ([[1, 2, 3], [4, 5, 6]], [[2, 0], [9, 1]]), [[3, 1], [6, 5]]),
        ),
    ],
)
def test_an_op_outside_the_standard(op, signature, arguments, expected):
    assert evaluate(op, signature, *arguments).tolist() == expected


@pytest.mark.parametrize("size", [0, 3])
@pytest.mark.parametrize("is_reverse", [False, True])
def test_scan_is_a_cumulative_sum(is_reverse, size):
    op = f"""chlo.scan(%0) inits(%1) dimension=1 attributes {{is_reverse = {str(is_reverse).lower()}}} {{
      ^bb0(%x: tensor<2xi64>, %carry: tensor<2xi64>):
      %sum = stablehlo.add %x, %carry : tensor<2xi64>
      stablehlo.return %sum, %sum : tensor<2xi64>, tensor<2xi64> }}"""
    x, step = np.arange(2 * size).reshape(2, size), -1 if is_reverse else 1
    sums, total = evaluate(op, "2x?xi64 2xi64 -> 2x?xi64 2xi64", x, [10, 10])
    assert_same_bits(sums, 10 + x[:, ::step].cumsum(1)[:, ::step])
    assert_same_bits(total, 10 + x.sum(1))


def bounded(shape, bounds):
    return f"tensor<{shape}xi8,#stablehlo.bounds<{bounds}>>"


def test_a_bounded_size_comes_from_the_operand():
    rows = bounded("?", 4)
    assert evaluate("stablehlo.reshape %0", f"{rows} -> {bounded('2x?', '?,2')}", [1, 2]).tolist() == [[1], [2]]
    repeat = "stablehlo.broadcast_in_dim %0, dims = [1]"
    assert evaluate(repeat, f"{rows} -> {bounded('2x?', '?,4')}", [1, 2, 3]).tolist() == [[1, 2, 3]] * 2
    with pytest.raises(qreduce.InvalidProgram, match="reshape_c2"):
        evaluate("stablehlo.reshape %0", f"{rows} -> {bounded('2x?', '?,2')}", [1, 2, 3])
    with pytest.raises(qreduce.Unsupported, match="no axis of the operand"):
        evaluate(repeat, f"1xi8 -> {bounded('?x1', '4,?')}", [1])


def test_a_size_must_fit_its_bound():
    assert errors(program("stablehlo.negate %0", f"{bounded('?', 4)} -> 4xi8")) == []
    assert errors(program("stablehlo.negate %0", f"{bounded('?', 4)} -> 5xi8")) == ["negate_c1"]
    assert errors(program("stablehlo.transpose %0, dims = [0]", f"5xi8 -> {bounded('?', 4)}")) == ["transpose_c3"]
    assert errors(program("stablehlo.reshape %0", f"4xi8 -> {bounded('?x?', '2,2')}")) == ["result-type"]
