"""Transforms, linear algebra, random bits and special functions as JAX prints them, against XLA's CPU backend."""

import numpy as np
import pytest

import qreduce

jax = pytest.importorskip("jax")
jnp, lax, special = jax.numpy, jax.lax, jax.scipy.special

X = np.random.default_rng(0).standard_normal((2, 4, 4), np.float32)
KEY = np.array([1, 2, 3, 4], np.uint32)


def assert_agrees(platform, function, *arguments):
    """For a TPU, JAX prints the standard's ops where the CPU gets calls of LAPACK."""
    jitted = jax.jit(function)
    text = jitted.trace(*arguments).lower(lowering_platforms=(platform,)).as_text()
    assert [found for found in qreduce.verify(text) if found.severity == "error" or "un" in found.label] == []
    for ours, theirs in zip(qreduce.run(text, *arguments), jax.tree.leaves(jitted(*arguments)), strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=1e-5)


def transforms(x):
    return jnp.fft.rfft2(x), jnp.fft.irfft(x + 1j * x[::-1], 7), jnp.fft.ifftn(x), jnp.fft.fft(x, axis=0)


def linear_algebra(x):
    factor = jnp.linalg.cholesky(x @ x.mT + jnp.eye(4))
    right = lax.linalg.triangular_solve(x, x, left_side=False, transpose_a=True, unit_diagonal=True)
    return factor, jax.scipy.linalg.cho_solve((factor[0], True), x[1]), right, jnp.linalg.cholesky(-(x @ x.mT))


def special_functions(x):
    gammas = special.digamma(x), special.polygamma(2, abs(x)), special.zeta(abs(x) + 1.5, x * x), special.gammaln(x)
    return gammas, special.i1e(9 * x), jax.nn.gelu(x, approximate=False), jnp.exp2(x), jnp.log2(x), jnp.conj(x * 1j)


def random_numbers(key):
    return [jax.random.normal(jax.random.wrap_key_data(key, impl=name), (3, 3)) for name in ("rbg", "unsafe_rbg")]


@pytest.mark.parametrize(
    ("platform", "function", "argument"),
    [("cpu", transforms, X), ("tpu", linear_algebra, X), ("cpu", special_functions, X), ("cpu", random_numbers, KEY)],
)
def test_a_program(platform, function, argument):
    assert_agrees(platform, function, argument)


@pytest.mark.parametrize("algorithm", ["RNG_DEFAULT", "RNG_THREE_FRY"])
def test_random_bits_are_those_of_xla(algorithm):
    outputs = [((), "uint32"), ((3, 5, 3), "uint32"), ((3, 4, 2), "uint8"), ((3,), "uint64"), ((0, 3), "uint16")]

    def bits(state):
        return [lax.rng_bit_generator(state, *output, lax.RandomAlgorithm[algorithm]) for output in outputs]

    state = np.array([0x123456789ABCDEF0, 2**64 - 2], np.uint64)  # the counter carries
    with jax.enable_x64():
        text, expected = jax.jit(bits).lower(state).as_text(), jax.tree.leaves(jax.jit(bits)(state))
    assert [ours.tolist() for ours in qreduce.run(text, state)] == [theirs.tolist() for theirs in expected]


@pytest.mark.parametrize(
    ("numbers", "rhs", "sizes"),
    [
        (((([2], [2]), ([0], [1])), [1], [0]), (3, 2, 4, 5), [[1, 0, 2], [2, 2, 0]]),
        (((([], []), ([], [])), [1], [0]), (2, 3), [[1, 2], [4, 0]]),
        (((([1], [1]), ([0], [0])), [1], []), (2, 4, 5), [[1, 0, 2], [2, 1, 1]]),
        (((([2, 0], [0, 1]), ([], [])), [0], []), (4, 2, 3), [[1, 1], [0, 2], [2, 0], [1, 0]]),
        (((([2], [1]), ([0], [0])), [0], []), (2, 4, 5), [1, 1]),
    ],
)
def test_ragged_dot(numbers, rhs, sizes):
    def product(lhs, rhs, sizes):
        return lax.ragged_dot_general(lhs, rhs, sizes, lax.RaggedDotDimensionNumbers(*numbers))

    arguments = X, np.random.default_rng(1).standard_normal(rhs, np.float32), np.int32(sizes)
    assert "chlo.ragged_dot" in jax.jit(product).trace(*arguments).lower(lowering_platforms=("tpu",)).as_text()
    assert_agrees("tpu", product, *arguments)
