"""Blocks of real models, and expressions that compilers rewrite. Each has its function and its arguments' shapes."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn


def layer_norm(x, epsilon=1e-5):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + epsilon)


def convolved(x, w, strides=(1, 1), padding="SAME", **options):
    return lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=("NHWC", "HWIO", "NHWC"), **options)


def causal_attention(q, k, v):
    scores = jnp.einsum("hqd,hkd->hqk", q, k) / 4
    return nn.softmax(jnp.where(jnp.tri(q.shape[1], dtype=bool), scores, -jnp.inf)) @ v


def lstm(xs, w):
    def step(state, x):
        i, f, g, o = jnp.split(jnp.concatenate([x, state[0]]) @ w / 4, 4)
        c = nn.sigmoid(f) * state[1] + nn.sigmoid(i) * jnp.tanh(g)
        return (nn.sigmoid(o) * jnp.tanh(c), c), c

    return lax.scan(step, (jnp.zeros(8, xs.dtype),) * 2, xs)[1]


def rotary(x):
    angles, (a, b) = (jnp.arange(16)[:, None] * 100.0 ** (-jnp.arange(8) / 8)).astype(x.dtype), jnp.split(x, 2, -1)
    return jnp.concatenate([a * jnp.cos(angles) - b * jnp.sin(angles), a * jnp.sin(angles) + b * jnp.cos(angles)], -1)


def cross_entropy(x, w):
    return -jnp.take_along_axis(nn.log_softmax(x @ w / 6), jnp.arange(8)[:, None], 1).mean()


def pooled(x, init, op):
    return lax.reduce_window(x, np.array(init, x.dtype), op, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


def unit(x):
    return x / jnp.linalg.norm(x, axis=-1, keepdims=True)


def encoder(x, w):
    q, k, v = (layer_norm(x) @ own / 4 for own in w[:3])
    return x + nn.softmax(q @ k.T / 4) @ v @ w[3] / 4


DENSE, IMAGE = [(8, 32), (32, 16)], (2, 8, 8, 4)

MODELS = {
    "long matmul": (jnp.matmul, [(3, 1500), (1500, 5)]),
    "short matmul and bias": (lambda x, w, b: x @ w + b, [(9, 3), (3, 7), (7,)]),
    "layer norm of a layer": (lambda x, w: layer_norm(x @ w), DENSE),
    "standardize": (nn.standardize, [(8, 64)]),
    "rms norm": (lambda x, g: x * lax.rsqrt((x**2).mean(-1, keepdims=True) + 1e-6) * g, [(8, 64), (64,)]),
    "causal attention": (causal_attention, [(2, 6, 16)] * 3),
    "encoder": (encoder, [(6, 16), (4, 16, 16)]),
    "swiglu": (lambda x, a, b: nn.silu(x @ a / 6) * (x @ b), [*DENSE, DENSE[1]]),
    "exact gelu": (lambda x, w: nn.gelu(x @ w / 6, approximate=False), DENSE),
    "mish": (lambda x, w: nn.mish(x @ w / 6), DENSE),
    "other activations": (lambda x, w: sum(f(x @ w / 6) for f in (nn.elu, nn.hard_swish, nn.leaky_relu)), DENSE),
    "cross entropy": (cross_entropy, DENSE),
    "its gradient": (jax.grad(cross_entropy, 1), DENSE),
    "lstm": (lstm, [(3, 8), (16, 32)]),
    "rotary": (rotary, [(16, 16)]),
    "cosine similarity": (lambda x, w: unit(x) @ unit(w.T).T, DENSE),
    "depthwise": (lambda x, w: nn.relu6(convolved(x, w, (2, 2), feature_group_count=4)), [IMAGE, (3, 3, 1, 8)]),
    "dilated": (lambda x, w: convolved(x, w, rhs_dilation=(2, 2)), [IMAGE, (3, 3, 4, 2)]),
    "max pool": (lambda x, w: pooled(convolved(x, w), -np.inf, lax.max), [IMAGE, (3, 3, 4, 2)]),
    "mean pool": (lambda x: pooled(x, 0, lax.add) / 9, [IMAGE]),
    "running sum": (lambda x, w: jnp.cumsum(x @ w, 1), DENSE),
    "product": (lambda x: (1 + jnp.tanh(x) / 4).prod(1), [(4, 40)]),
    "top k": (lambda x, w: nn.softmax(lax.top_k(x @ w / 6, 3)[0]), DENSE),
    "median": (lambda x, w: jnp.sort(x @ w, 1)[:, 8], DENSE),
    "greedy embedding": (lambda x, w: w.T[(x @ w).argmax(1)], DENSE),
    "distances": (lambda x, w: jnp.sqrt(((x[:, :, None] - w) ** 2).sum(1)), DENSE),
    "fake quantization": (lambda x, w: jnp.clip(jnp.round(x @ w * 4), -128, 127) / 4, DENSE),
    "experts": (lambda x, w: lax.ragged_dot(x, w, jnp.int32([3, 0, 5])), [(8, 32), (3, 32, 4)]),
}


def rewritten(x, y, z):
    a, b, half = jnp.abs(x), jnp.abs(y), x.astype(jnp.bfloat16)
    return [
        *(x * y + z, x * y - y * x, x / y / z, x / (y / z), (x / y) / (z / x), x / 3, x * 3 * 7, (x + 1000) - 1000),
        *(x / jnp.sqrt(b), x / lax.rsqrt(b), x / jnp.exp(y), x / b**z, jnp.exp(x) * jnp.exp(y)),
        *(jnp.exp(x) / jnp.exp(y), jnp.log(jnp.exp(x)), jnp.log(a**y), jnp.log(jnp.sqrt(a)), jnp.log(lax.rsqrt(a))),
        *(jnp.exp(x) ** y, jnp.sqrt(x * x), lax.rsqrt(1 / a), lax.rsqrt(a**-2.0), a**0.5, x**2.0, x**3.0, x**-1.0),
        *((a**y) ** z, x * 0.25 + y * 0.25, x * z + y * z, x / z + y / z, (x * 3) * (y * 5), 5 - (x + 3), x + 0),
        *(x * 0, x - x, x / x, half.astype(x.dtype), (half * half).astype(x.dtype), x.astype(jnp.float16) - x),
        *(jnp.maximum(x, y), jnp.clip(x, -1, 1), jnp.where(x > y, x, y), x * (y > 0), x * y > z, x + 1 > 2),
        *(jnp.sign(x), jnp.floor(x * y), lax.rem(x, y), jnp.round(x), (x * 9).astype(jnp.int32), jnp.isfinite(x * y)),
    ]


def regrouped(x, w, b):
    start, rows = b * 1000, jnp.arange(32) % 2
    return [
        *(x @ w + start, (x * 0.3) @ w, (x @ w).sum(1), (x[:, :, None] * w).sum(1), (x * 0.3).sum(1), x.sum(0).sum()),
        *(jnp.zeros((2, 16), x.dtype).at[rows].add(w) + start, x[:, :1] @ w[:1], x[0] @ w, x[:, :2] @ w[:2, 0]),
        *(lax.reduce(x[:, :n], np.zeros((), x.dtype), lax.add, [1]) for n in (2, 5, 32)),
        *(jnp.broadcast_to(b, (100, 16)).sum(0), jnp.concatenate([x, x * 100], 1).sum(1), x.max(1), x.argmin(0)),
    ]


def exact(x, y):
    narrow = [jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.float16, jnp.bfloat16, jnp.float32, jnp.uint8, jnp.int32, bool]
    return [
        *(x.astype(type) for type in narrow),
        *(x.astype(type).astype(x.dtype) * y for type in narrow),
        *(jnp.ceil(x), lax.round(x), jnp.nextafter(x, y), lax.reduce_precision(x, 5, 3), jnp.copysign(x, y), x == y),
        *(lax.clamp(x, y, -x), jnp.signbit(x * y), jnp.signbit(x + y), 1 / (x + 0), jnp.isnan(x / y), x // y, x % y),
        *(jnp.sort(x), jnp.argsort(x), *lax.top_k(x, 3), lax.cummax(x, 1), x.min(1), x.argmax(1), (x > y).any(0)),
        *(jnp.cumprod(x[:, :5], 1), x.prod(1), jnp.nansum(x, 1), jnp.hypot(x, y), jnp.logaddexp(x, y), jnp.square(x)),
    ]


def with_complex(x, y):
    x, y = (each.astype(jnp.promote_types(each.dtype, jnp.float32)) for each in (x, y))
    z, w = lax.complex(x, y), lax.complex(y, jnp.round(x))
    return [
        *(z + w, z - x, z * w, jnp.round(z) * jnp.round(w), z / w, -z, z.conj(), z.real, abs(z), z == w, z**2),
        *(jnp.exp(z), jnp.sign(z), z.astype(jnp.complex64), z @ w.T, z.sum(0), z.sum(1), z[:3].prod(0), z.max(0)),
        *(jnp.fft.rfft(x), jnp.fft.ifft(z), jnp.fft.irfft(z)),
    ]


REWRITES = {
    "elementwise": (rewritten, [(512,)] * 3),
    "sums": (regrouped, [*DENSE, (16,)]),
    "exact": (exact, [(8, 32)] * 2),
    "complex": (with_complex, [(8, 16)] * 2),
}


def arguments_of(shapes, dtype, seed, is_wild=False):
    """Wild ones have all magnitudes, subnormal numbers, zeros, infinities and NaN."""
    random, info = np.random.default_rng(seed), jnp.finfo(dtype)

    def drawn(shape):
        values = random.standard_normal(shape)
        if is_wild:
            edges = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, float(info.max), float(info.smallest_subnormal)]
            scaled = values * np.exp2(random.uniform(info.minexp - info.nmant, info.maxexp - 1, shape))
            rare = random.choice([0.002, 0.05, 0.3])
            values = np.choose(
                random.choice(3, shape, p=[1 - 3 * rare, 2 * rare, rare]), [values, scaled, random.choice(edges, shape)]
            )
        return values.astype(dtype)

    with np.errstate(all="ignore"):
        return list(map(drawn, shapes))
