"""XLA fuses, reorders and approximates. None of that is illegal, and rewrites that only do so do not differ."""

import numpy as np
import pytest

import qreduce

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax
X = np.random.default_rng(0).standard_normal((2, 8, 8, 3), np.float32)


def exported(function):
    return jax.jit(function).lower(X).as_text()


def normalized(x, epsilon=1e-5):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + epsilon)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: lax.reduce_window(x, 0.0, lax.add, (1, 3, 3, 1), (1, 2, 2, 1), "SAME") / 9,
        lambda x: (x * x + x).sum(-1),
        lambda x: (x.astype(jnp.bfloat16) * 3 + 1).astype(jnp.float32).mean(1),
        lambda x: (x + 1000) - 1000,
        normalized,
    ],
)
def test_xlas_results_are_not_illegal(function):
    assert qreduce.judge(exported(function), X, claim=[np.asarray(jax.jit(function)(X))]).verdict != "illegal"


@pytest.mark.parametrize(
    ("first", "second", "differs"),
    [
        (jax.nn.softmax, lambda x: jnp.exp(x - jax.nn.logsumexp(x, -1, keepdims=True)), False),
        (jax.nn.softmax, lambda x: jnp.exp(x) / jnp.exp(x).sum(-1, keepdims=True), True),
        (normalized, lambda x: (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5), False),
        (normalized, lambda x: normalized(x, 1e-6), True),
        (lambda x: x.argmax(1), lambda x: 7 - x[:, ::-1].argmax(1), True),
    ],
)
def test_rewrites(first, second, differs):
    assert qreduce.diff(exported(first), exported(second), cases=30).differs is differs
