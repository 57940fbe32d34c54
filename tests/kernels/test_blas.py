"""Long sums of products go to BLAS in blocks, on every engine. In f64 they are a fold that shares no code with that."""

import tracemalloc

import numpy as np
import pytest
from kernel_programs import Call, convolution_call, storage_of
from support import assert_same_bits

import qreduce
from qreduce.interpreter.kernels import blas, blas_threads, products, tiling
from qreduce.spec.windows import WindowAxis

TYPES = [("f32", "f32"), ("bf16", "f32"), ("i8", "i32"), ("i16", "i64"), ("f16", "f16")]


@pytest.fixture(autouse=True)
def _no_product_is_small(monkeypatch):
    monkeypatch.setattr(products, "_FEW_PRODUCTS", 0)


def dot_call(lhs, rhs, rhs_axis, element, result):
    numbers = "lhs_batching_dimensions = [0], rhs_batching_dimensions = [0], "
    numbers += f"lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [{rhs_axis}]"
    attributes, shape = f"dot_dimension_numbers = #stablehlo.dot<{numbers}>", (*lhs[:2], rhs[3 - rhs_axis])
    return Call("dot_general", [(lhs, element), (rhs, element)], [], attributes, [(shape, result)])


def assert_exact(make, element, result, rng, monkeypatch):
    monkeypatch.setattr(blas, "_BLOCK", int(rng.choice([16, 200, 4096])))
    monkeypatch.setattr(blas, "_SIDE", int(rng.choice([3, 16])))
    monkeypatch.setattr(blas, "_THIN", 2)
    monkeypatch.setattr(blas, "_SHARED", 100)
    reach = 3000 if element == "i16" else 20
    arguments = [rng.integers(-reach, reach, shape).astype(float) for shape, _ in make("f64", "f64").operands]
    (expected,) = qreduce.run(str(make("f64", "f64")), *arguments, engine="definition")
    (sums,) = qreduce.run(str(make(element, result)), *[x.astype(storage_of(element).dtype) for x in arguments])
    assert_same_bits(sums, expected.astype(sums.dtype))


@pytest.mark.parametrize("seed", range(20))
def test_a_dot(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    groups, rows, columns, axis = (int(rng.choice(n)) for n in ([1, 3], [1, 5, 19], [1, 2, 21], [1, 2]))
    rhs = (groups, 70, columns) if axis == 1 else (groups, columns, 70)
    assert_exact(lambda *types: dot_call((groups, rows, 70), rhs, axis, *types), *TYPES[seed % 5], rng, monkeypatch)


@pytest.mark.parametrize("seed", range(20))
def test_a_convolution(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    axes = [WindowAxis(*map(int, rng.integers([1, 1, -1, 0, 1, 1], [4, 3, 3, 2, 3, 3]))) for _ in range(2)]
    sizes = int(rng.choice([1, 2])), 64 // (axes[0].size * axes[1].size) + 1, int(rng.choice([1, 5]))
    assert_exact(lambda e, result: convolution_call(axes, *sizes, [e, e, result]), *TYPES[seed % 5], rng, monkeypatch)


def test_integers_stay_exact_past_the_digits_of_f32():
    x = np.full((1, 1, 3001), 127, np.int8)
    assert qreduce.run(str(dot_call(x.shape, x.shape, 2, "i8", "i32")), x, x)[0] == 3001 * 127 * 127


def test_a_sum_of_negative_zeros_starts_from_a_positive_one():
    x = np.zeros((1, 2, 65), np.float32)
    assert not np.signbit(qreduce.run(str(dot_call(x.shape, x.shape, 2, "f32", "f32")), x, -x)[0]).any()


@pytest.mark.parametrize(("rows", "axis"), [(1, 1), (1, 2), (32, 1)])
def test_weights_are_not_converted_whole(rows, axis, monkeypatch):
    monkeypatch.setattr(tiling, "cores", lambda: 2)  # each thread has a block
    x, weights = np.ones((1, rows, 2048), np.float32), np.ones((1, 2048, 2048), np.float32)
    module = qreduce.parse(str(dot_call(x.shape, weights.shape, axis, "f32", "f32")))
    tracemalloc.start()
    try:
        assert (qreduce.run(module, x, weights)[0] == 2048).all()
        assert tracemalloc.get_traced_memory()[1] < weights.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(blas_threads._controls() is None, reason="NumPy has another BLAS")
def test_blas_gets_its_threads_back():
    count, set_count = blas_threads._controls()
    before, x = count(), np.ones((1, 2, 65), np.float32)
    set_count(3)
    try:
        qreduce.run(str(dot_call(x.shape, x.shape, 2, "f32", "f32")), x, x)
        assert count() == 3
    finally:
        set_count(before)
