"""What XLA and IREE give is never illegal, and what a faulty backend gives is. QREDUCE_ROUNDS=2 tries every block."""

import os
from functools import partial

import ml_dtypes
import numpy as np
import pytest

import qreduce
from qreduce.api.running import only_executable
from qreduce.conformance.backends.opening import opened
from qreduce.conformance.backends.protocol import Request
from qreduce.queries.judge.verdicts import refutation

jax = pytest.importorskip("jax")
jnp, nn = jax.numpy, jax.nn

from jax_blocks import DENSE, IMAGE, MODELS, REWRITES, arguments_of, convolved, layer_norm  # noqa: E402

ROUNDS = int(os.environ.get("QREDUCE_ROUNDS", "1"))
BLOCKS = MODELS | REWRITES
TYPES = {"f32": np.float32, "bf16": ml_dtypes.bfloat16, "f16": np.float16, "f64": np.float64}
QUICK = [("elementwise", "f32"), ("sums", "f32"), ("causal attention", "bf16"), ("depthwise", "f16"), ("mish", "f64")]
EVERY = [(name, type) for name in BLOCKS for type in TYPES]


def lowered(function, arguments, precision="default"):
    with jax.enable_x64(arguments[0].dtype == np.float64), jax.default_matmul_precision(precision):
        return jax.jit(lambda *arguments: jax.tree.leaves(function(*arguments))).lower(*arguments)


def assert_allowed(name, type, backend, *, has_wild=True):
    """`backend` makes a function from what JAX has lowered."""
    function, shapes = BLOCKS[name]
    program = lowered(function, arguments_of(shapes, TYPES[type], 0), "highest" if type == "f32" else "default")
    module, run = qreduce.parse(program.as_text()), backend(program)
    executable = only_executable(module, None, None, None, qreduce.Limits())
    for seed in range(2 * ROUNDS):
        arguments = arguments_of(shapes, TYPES[type], seed, is_wild=has_wild and seed % 2 == 1)
        with jax.enable_x64(type == "f64"):
            claim = [np.asarray(result) for result in run(*arguments)]
        if seed == 0 and name in MODELS:
            judgement = qreduce.judge(module, *arguments, claim=claim)
            assert judgement.verdict != "illegal"
            assert judgement.bounded
        else:
            assert refutation(executable, arguments, claim, qreduce.Limits()) is None


@pytest.mark.parametrize(("name", "type"), EVERY if ROUNDS > 1 else QUICK)
def test_xla(name, type):
    # In f64, an infinity or a NaN of one group spreads to the others.
    assert_allowed(name, type, lambda program: program.compile(), has_wild=(name, type) != ("depthwise", "f64"))


@pytest.fixture(scope="module")
def iree():
    pytest.importorskip("iree.runtime")
    with opened("iree", jobs=1, timeout=300) as backend:
        yield backend


@pytest.mark.parametrize(("name", "type"), EVERY if ROUNDS > 1 else [("long matmul", "bf16")])
def test_iree(iree, name, type):
    def run(text, *arguments):
        (answer,) = iree.ask([Request(text, arguments)])
        if answer.status != "done":
            pytest.skip(f"IREE cannot run it: {answer.reason}")
        return answer.results

    # Its `power` is wrong at infinity.
    assert_allowed(name, type, lambda program: partial(run, program.as_text()), has_wild=name != "elementwise")


def attention(q, k, scale=4):
    return nn.softmax(q @ k.T / scale) @ k


FAULTS = {
    "a dropped term": (jnp.matmul, lambda x, w: x[:, 1:] @ w[1:], [(4, 512), (512, 4)], "highest"),
    "a dropped term of a short dot": (jnp.matmul, lambda x, w: x[:, 1:] @ w[1:], DENSE, "default"),
    "bf16 operands": (jnp.matmul, lambda x, w: x.astype(jnp.bfloat16).astype(x.dtype) @ w, DENSE, "highest"),
    "a transposed operand": (jnp.matmul, lambda x, w: x @ w.T, [(8, 8)] * 2, "default"),
    "a flipped kernel": (convolved, lambda x, w: convolved(x, w[::-1]), [IMAGE, (3, 3, 4, 2)], "default"),
    "a wrong epsilon": (lambda x: layer_norm(x / 8), lambda x: layer_norm(x / 8, 1e-6), [(4, 64)], "default"),
    "a wrong scale": (attention, partial(attention, scale=5), [(6, 16)] * 2, "default"),
    # Written out, as newer JAX expands its own exact gelu into a polynomial whose bounds are wider than this gap.
    "the other gelu": (lambda x: x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2, nn.gelu, [(64,)], "default"),
    "a dropped factor": (lambda x: jnp.tanh(x).prod(), lambda x: jnp.tanh(x[1:]).prod(), [(40,)], "default"),
    "the runner-up": (lambda x, w: (x @ w).argmax(1), lambda x, w: jnp.argsort(x @ w)[:, -2], DENSE, "default"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_illegal(fault):
    right, wrong, shapes, precision = FAULTS[fault]
    arguments = arguments_of(shapes, np.float32, 0)
    claim = qreduce.run(lowered(wrong, arguments).as_text(), *arguments)
    assert qreduce.judge(lowered(right, arguments, precision).as_text(), *arguments, claim=claim).verdict == "illegal"
