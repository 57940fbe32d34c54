"""Models as JAX exports them: ordinary ones lint clean, and known mistakes do not."""

import numpy as np
import pytest
from lint_programs import INIT, MASK, ORDER, OVERFLOW, PRECISION

import qreduce

jax = pytest.importorskip("jax")
jnp, lax, nn = jax.numpy, jax.lax, jax.nn


def of(dtype, *shape):
    return jax.ShapeDtypeStruct(shape, dtype)


X, BIAS, KEEP, ROWS = of("float32", 8, 8), of("float32", 8), of("bool", 8, 8), of("bool", 8)
IMAGE, IDS, BYTES = of("float32", 1, 8, 8, 3), of("int32", 8), of("int8", 4096)
WINDOW = (1, 3, 3, 1), (1, 2, 2, 1), "SAME"
TWICE = np.array([0, 2, 0])


def max_pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, *WINDOW)


def renormalized(x, keep):
    weights = nn.softmax(x * keep) * keep
    return weights / (weights.sum(-1, keepdims=True) + 1e-13)


def welford(x):
    def merge(a, b):
        count, delta = a[0] + b[0], b[1] - a[1]
        return count, a[1] + delta * b[0] / count, a[2] + b[2] + delta * delta * a[0] * b[0] / count

    return lax.reduce((jnp.ones_like(x), x, jnp.zeros_like(x)), (0.0, 0.0, 0.0), merge, (1,))


def online_softmax(x):
    def merge(a, b):
        top = jnp.maximum(a[0], b[0])
        return top, a[1] * jnp.exp(a[0] - top) + b[1] * jnp.exp(b[0] - top)

    return lax.reduce((x, jnp.ones_like(x)), (-np.inf, 0.0), merge, (1,))


def narrow_sum(x):
    return x.sum(dtype="int16")


def clipped_sums(x):
    return narrow_sum(jnp.clip(x, -8, 7)), narrow_sum(jnp.clip(x, -100, 100)[:300])


CLEAN = {
    **{
        f"argmax of {dtype}": (lambda x: (x.argmax(1), x.argmin(0), x.max(), x.min()), of(dtype, 8, 300))
        for dtype in ("float32", "bfloat16", "float8_e4m3fn", "int8", "uint8", "int32", "bool")
    },
    "nan reductions": (lambda x: (jnp.nanargmax(x, 1), jnp.nanmax(x), jnp.nansum(x), jnp.nanmedian(x)), X),
    "max pool and its gradient": (jax.value_and_grad(lambda x: max_pool(x).sum()), IMAGE),
    "max pool's tangent": (lambda x: jax.jvp(max_pool, (x,), (x * 2,)), IMAGE),
    "average pool's gradient": (jax.grad(lambda x: lax.reduce_window(x, 0.0, lax.add, *WINDOW).sum()), IMAGE),
    "i8 max pool": (lambda x: lax.reduce_window(x, np.int8(-128), lax.max, *WINDOW), of("int8", 1, 8, 8, 3)),
    "max pool of a relu, from 0": (lambda x: lax.reduce_window(nn.relu(x), 0.0, lax.max, *WINDOW), IMAGE),
    "mask by where": (lambda x, keep: nn.softmax(jnp.where(keep, x, -1e9)), X, KEEP),
    "mask by argument": (lambda x, k: (nn.softmax(x, where=k), nn.log_softmax(x, where=k)), X, KEEP),
    "logsumexp": (lambda x, k: (nn.logsumexp(x, 1), nn.logsumexp(x, 1, where=k), nn.logsumexp(x, 1, b=k)), X, KEEP),
    "mask by adding": (lambda x, keep: nn.softmax(x @ x + (1.0 - keep) * -1e9), X, KEEP),
    "mask by adding an argument": (lambda x, keep, low: nn.softmax(x + ~keep * low), X, KEEP, of("float32")),
    "mask by blending": (lambda x, keep: nn.softmax(x @ x * keep + (1.0 - keep) * -1e9), X, KEEP),
    "mask by subtracting": (lambda x, keep: nn.softmax(x @ x * keep - 1e9 * ~keep), X, KEEP),
    "mask by log": (lambda x, keep: nn.softmax(x @ x * keep + jnp.log(keep * 1.0)), X, KEEP),
    "mask twice": (lambda x, keep: nn.softmax(jnp.where(keep, x * keep, -np.inf)), X, KEEP),
    "mask the exponentials": (lambda x, k: (e := jnp.exp(x * k) * k) / e.sum(1, keepdims=True), X, KEEP),
    "mask, then normalize again": (renormalized, X, KEEP),
    "masked bias": (lambda x, keep, bias: nn.softmax(x @ x + keep * bias), X, KEEP, X),
    "masked small bias": (lambda x, keep, bias: nn.softmax(x + keep * bias), X, KEEP, BIAS),
    "margin on the label": (lambda x, ids: nn.log_softmax(x - 0.3 * nn.one_hot(ids, 8)), X, IDS),
    "mask of whole rows": (lambda x, rows: nn.log_softmax(x * rows[:, None]), X, ROWS),
    "dropout before a layer": (lambda x, keep: nn.softmax((x * keep / 0.9) @ x), X, KEEP),
    "dropout on a residual": (lambda x, keep: nn.softmax(x + jnp.tanh(x) * keep), X, KEEP),
    "dropout after a softmax": (lambda x, keep: nn.softmax(x) * keep @ x, X, KEEP),
    "masked mean": (lambda x, keep: (x * keep).sum() / keep.sum(), X, KEEP),
    "masked exponentials": (lambda x, keep: jnp.exp(x * keep).sum(), X, KEEP),
    "causal attention": (jax.grad(lambda q: nn.dot_product_attention(q, q, q, is_causal=True).sum()), IMAGE),
    "embedding gradient": (jax.grad(lambda table, ids: table[ids].sum()), X, of("int32", 4096)),
    "set": (lambda x, ids: (x.at[ids].set(x), x.at[np.array([0, 2])].set(x[:2]), x.at[::2].set(1)), X, IDS),
    "set one value twice": (lambda x: x.at[TWICE].set(1.0), X),
    "set equal constants twice": (lambda x: x.at[TWICE].set(np.float32([5, 6, 5])), BIAS),
    "collide under an order-free op": (lambda x: (x.at[TWICE].add(x[:3]), x.at[TWICE].subtract(x[:3])), X),
    "apply twice": (lambda x: x.at[TWICE].apply(jnp.sin), X),
    "segments": (lambda x, ids: (jax.ops.segment_sum(x, ids, 3), jax.ops.segment_max(x, ids, 3)), X, IDS),
    "count into a histogram": (lambda counts, ids, keep: counts.at[ids].add(keep.astype("int32")), IDS, IDS, ROWS),
    "cumulative": (lambda x: (x.cumsum(1), x.cumprod(0), lax.cummax(x), lax.cumlogsumexp(x)), X),
    "cumulative integers": (lambda keep, ids: (keep.cumsum(), ids.cumsum(), ids.prod()), KEEP, IDS),
    "any and all": (lambda keep: (keep.any(0), keep.all(), keep.sum(), keep.prod(), keep.mean()), KEEP),
    "bitwise": (lambda x: (jnp.bitwise_and.reduce(x), jnp.bitwise_xor.reduce(x), jnp.packbits(x > 0)), BYTES),
    "sorting": (lambda ids: (jnp.unique(ids, size=4), jnp.nonzero(ids, size=4), jnp.bincount(ids, length=4)), IDS),
    "bf16 statistics": (lambda x: (x.sum(), x.mean(), x.var(), nn.softmax(x)), of("bfloat16", 4096)),
    "i8 statistics": (lambda x: (x.sum(), x.mean(), (x.astype("int32") ** 2).sum()), BYTES),
    "complex": (lambda x: (x.sum(), x.prod(), x.max(), x.cumsum()), of("complex64", 8)),
    "welford": (welford, X),
    "online softmax": (online_softmax, X),
    "two clips through one function": (clipped_sums, BYTES),
    "int8 layer": (
        lambda x, w: lax.dot(x, w, preferred_element_type="int32"),
        of("int8", 4, 4096),
        of("int8", 4096, 8),
    ),
    "int8 layer with a zero point": (lambda x, w: (x.astype("int32") - 3) @ w.astype("int32"), BYTES, BYTES),
    "int8 convolution": (
        lambda x: lax.conv(x, np.full((4, 8, 3, 3), 127, "int8"), (1, 1), "SAME", preferred_element_type="int32"),
        of("int8", 1, 8, 8, 3),
    ),
    "other dots": (
        lambda x, ids, keep: (jnp.tanh(x) @ jnp.tanh(x), ids @ ids, keep @ keep),
        of("float16", 8, 8),
        IDS,
        KEEP,
    ),
    "marks": (lambda keep, ids: (keep.at[ids].max(True), keep.sum(dtype=bool)), ROWS, IDS),
    "nibbles": (lambda x: (narrow_sum(x >> 4), narrow_sum(x & 7)), BYTES),
}
FAULTY = {
    "mask": (MASK, lambda x, keep: nn.softmax(x * keep), X, KEEP),
    "mask of keys": (MASK, lambda x, keep: nn.softmax(x @ x * keep[None, :] / 8), X, ROWS),
    "mask in bf16": (MASK, lambda x, keep: nn.softmax(keep * x), of("bfloat16", 8, 8), KEEP),
    "mask, then a bias": (MASK, lambda x, keep, bias: nn.softmax(x @ x * keep + bias), X, KEEP, X),
    "mask into log_softmax": (MASK, lambda x, keep: nn.log_softmax(x * (1 - keep.astype(x.dtype))), X, KEEP),
    "mask into logsumexp": (MASK, lambda x, keep: nn.logsumexp(x * keep, 1), X, KEEP),
    "mask by tril": (MASK, lambda x: nn.softmax(x * jnp.tril(jnp.ones((8, 8)))), X),
    "constant mask": (MASK, lambda x: nn.softmax(x * np.tri(8, dtype="float32")), X),
    "mask by comparing": (MASK, lambda x, ids: nn.softmax(jnp.tanh((x * (ids > 0)).T) * 30, axis=0), X, IDS),
    "mask outside a function": (MASK, lambda x, keep: jax.jit(nn.softmax)((x * keep).reshape(4, 2, 8)), X, KEEP),
    "mask in a scan": (MASK, lambda x, k: lax.scan(lambda c, _: (nn.softmax(c * k), 0), x, length=2), X, KEEP),
    "narrow sum": (OVERFLOW, narrow_sum, BYTES),
    "narrow cumsum": (OVERFLOW, lambda x: x.astype("int16").cumsum(), of("int8", 257)),
    "clip too wide": (OVERFLOW, lambda x: narrow_sum(jnp.clip(x, -8, 8)), BYTES),
    "squares": (OVERFLOW, lambda x: (x.astype("int32") ** 2).sum(), of("int8", 1 << 17)),
    "product of bytes": (OVERFLOW, lambda x: x.prod(), of("int8", 5)),
    "dot of bytes": (OVERFLOW, lambda x: x @ x, of("int8", 8)),
    "byte histogram": (OVERFLOW, lambda ids: jnp.zeros(4, "uint8").at[ids].add(1), of("int32", 256)),
    "bf16 cumsum": (PRECISION, lambda x: x.cumsum(), of("bfloat16", 257)),
    "max pool from 0": (INIT, lambda x: lax.reduce_window(x, 0.0, lax.max, *WINDOW), IMAGE),
    "set twice": (ORDER, lambda x: x.at[TWICE].set(x[:3]), X),
    "set twice, from the end": (ORDER, lambda x: x.at[jnp.array([7, -1])].set(np.float32([1, 2])), BIAS),
    "running mean": (ORDER, lambda x: lax.reduce(x, 0.0, lambda a, b: (a + b) / 2, (0,)), X),
}


def lint(function, *arguments):
    return qreduce.verify(jax.jit(function).lower(*arguments).as_text())


@pytest.mark.parametrize("name", CLEAN)
def test_an_ordinary_model_lints_clean(name):
    assert [str(found) for found in lint(*CLEAN[name])] == []


@pytest.mark.parametrize("name", FAULTY)
def test_a_mistake_is_found(name):
    label, *model = FAULTY[name]
    assert label in [found.label for found in lint(*model)]
