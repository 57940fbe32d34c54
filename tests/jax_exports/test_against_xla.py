"""Programs as JAX prints them get no diagnostic from the specification, and give what XLA's CPU backend gives."""

import contextlib
from functools import partial

import numpy as np
import pytest

import qreduce

jax = pytest.importorskip("jax")
with contextlib.suppress(RuntimeError):  # too late, if JAX has already run in this process
    jax.config.update("jax_num_cpu_devices", 8)
jnp, lax, nn, random, P = jax.numpy, jax.lax, jax.nn, jax.random, jax.sharding.PartitionSpec

KEY = np.array([1, 2], np.uint32)
UNKNOWN = ("unchecked-op", "unknown-attribute")


def floats(*shape):
    return np.random.default_rng([0, *shape]).standard_normal(shape, np.float32)


def integers(bound, *shape, dtype=np.int32):
    return np.random.default_rng([1, *shape]).integers(0, bound, shape).astype(dtype)


def pool(x, init=-np.inf, op=lax.max):
    return lax.reduce_window(x, init, op, (1, 3, 2, 1), (1, 2, 1, 1), "SAME")


def recurrent(w, xs):
    return lax.scan(lambda h, x: (jnp.tanh(h @ w + x), h), jnp.zeros(4), xs)[1]


def gradient(function, *positions):
    return jax.grad(lambda *arguments: jnp.square(function(*arguments)).sum(), positions or 0)


def each(module, names):
    return lambda *arguments: [getattr(module, name)(*arguments) for name in names.split()]


def collatz(n):
    return lax.while_loop(
        lambda s: s[0] > 1, lambda s: (jnp.where(s[0] % 2, 3 * s[0] + 1, s[0] // 2), s[1] + 1), (n, 0)
    )


def updates(x, i, y):
    return [getattr(x.at[i], name)(y) for name in ("add", "multiply", "max")], jax.ops.segment_sum(y, i, 4)


def draws(key):
    one, other = random.split(random.fold_in(key, 3))
    return random.normal(one, (5,)), random.truncated_normal(one, -2, 2, (4,)), random.permutation(other, 9)


def narrow_types(x):
    narrow = [x.astype(type) for type in (jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.int4)]
    return narrow, [y * y for y in narrow], narrow[0] @ narrow[0].T, lax.bitcast_convert_type(x, jnp.uint8)


conv = partial(lax.conv_general_dilated, window_strides=(2, 1), padding="SAME")
PROGRAMS = {
    "activations": (each(nn, "gelu softplus elu log_softmax standardize"), floats(4, 8)),
    "chlo": (each(jnp, "arcsin arccos arctan sinh cosh arcsinh arctanh"), floats(8) / 4),
    "special": (each(jax.scipy.special, "erf erfc erfinv gammaln"), np.abs(floats(8)) / 4),
    "attention": (gradient(partial(nn.dot_product_attention, is_causal=True), 0, 1), *[floats(1, 5, 2, 4)] * 3),
    "pooling": (gradient(lambda x: pool(x) + pool(x, 0.0, lax.add)), floats(2, 7, 6, 2)),
    "pooling_jvp": (lambda x: jax.jvp(pool, (x,), (x * x,)), floats(1, 7, 6, 2)),
    "cumulative": (each(lax, "cumsum cumprod cummax cumlogsumexp"), floats(9)),
    "sorting": (each(jnp, "sort argsort argmax median"), np.float32([1, np.nan, -0.0, 0, -np.inf, 1, 3])),
    "two_keys": (lambda a, b: (lax.sort((a, b), num_keys=2), lax.top_k(a, 3)), integers(3, 4, 9), floats(4, 9)),
    "indexing": (lambda x, i: (jnp.take(x, i, 1, mode="fill"), jax.vmap(jnp.roll)(x, i)), floats(3, 5), integers(9, 3)),
    "updates": (updates, floats(5, 2), integers(7, 6), floats(6, 2)),
    "scan": (gradient(jax.checkpoint(recurrent)), floats(4, 4) / 2, floats(6, 4)),
    "while": (jax.vmap(collatz), integers(20, 5)),
    "switch": (lambda i, x: lax.switch(i, [jnp.sin, jnp.negative, jnp.cos], x), np.int32(1), floats(3)),
    "random": (draws, KEY),
    "einsum": (partial(jnp.einsum, "bij,bjk,kl->bil"), floats(2, 3, 4), floats(2, 4, 70), floats(70, 2) / 8),
    "grouped": (
        gradient(partial(conv, rhs_dilation=(1, 2), feature_group_count=3), 0, 1),
        floats(2, 3, 5, 5),
        floats(6, 1, 3, 2) / 2,
    ),
    "int8": (
        partial(conv, preferred_element_type=jnp.int32),
        *(integers(256, n, 9, 3, 3, dtype=np.int8) for n in (1, 2)),
    ),
    "narrow": (narrow_types, floats(4, 70) * 2),
    "complex": (each(jnp, "abs angle exp sqrt prod sort sign"), floats(6) + 1j * floats(6)[::-1]),
    "composite": (partial(lax.composite(lambda x, by: x * by, "my.scale", version=2), by=0.5), floats(3)),
}


def assert_agrees(text, function, *arguments):
    assert [found for found in qreduce.verify(text) if found.severity == "error" or found.label in UNKNOWN] == []
    for ours, theirs in zip(qreduce.run(text, *arguments), jax.tree.leaves(function(*arguments)), strict=True):
        theirs = np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype.kind in "fc":
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
        else:
            assert ours.tolist() == theirs.tolist()


def assert_every_form_agrees(function, *arguments):
    jitted = jax.jit(function)
    lowered = jitted.lower(*arguments)
    generic = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    for text in (lowered.as_text(), generic, jax.export.export(jitted)(*arguments).mlir_module()):
        assert_agrees(text, jitted, *arguments)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program(name):
    assert_every_form_agrees(*PROGRAMS[name])


def test_64_bits():
    with jax.enable_x64():
        assert_every_form_agrees(
            lambda x, i, key: (x @ x, jnp.cumsum(i) // 3, random.randint(key, (3,), 0, 2**40)),
            *(floats(5).astype(float), integers(2**60, 4, dtype=np.int64), KEY),
        )


def exported(function, shape):
    open_sizes = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)
    return jax.export.export(jax.jit(function))(open_sizes).mlir_module()


def reshaping(x):
    padded = jnp.pad(x, ((1, x.shape[0]), (0, 0)))
    return x.reshape(-1, 2).mean(0), x[::2], padded, jnp.tril(x), x[jnp.argmax(x, 0)], jnp.sort(x, 0)


def test_one_export_takes_many_sizes():
    text = exported(reshaping, "b, 2*n")
    for shape in ((3, 4), (1, 2)):
        assert_agrees(text, jax.jit(reshaping), floats(*shape))
    with pytest.raises(qreduce.InputError, match="remainder"):
        qreduce.run(text, floats(3, 5))


def test_a_diagnostic_names_the_line_of_this_file():
    def flatten(x):
        return x.reshape(6)

    text = jax.jit(flatten).lower(floats(2, 3)).as_text(debug_info=True)
    (found,) = qreduce.verify(text.replace("<6xf32>", "<7xf32>"))
    assert f"test_against_xla.py:{flatten.__code__.co_firstlineno + 1}:" in found.origin


@pytest.fixture
def mesh():
    if jax.device_count() < 8:
        pytest.skip("JAX started with fewer than 8 devices")
    return jax.sharding.Mesh(np.array(jax.devices())[[3, 1, 0, 2, 7, 6, 4, 5]].reshape(2, 4), ("x", "y"))


@pytest.mark.parametrize("axes", ["x", "y", ("y", "x")])
def test_collectives(mesh, axes):
    def body(x):
        return (
            each(lax, "psum pmax pmean")(x, axes),
            lax.psum((x * 50).astype(jnp.int8), axes),
            lax.psum_scatter(x, axes, tiled=True),
            lax.all_gather(x, axes, axis=1, tiled=True),
            lax.all_to_all(x, axes, 0, 1, tiled=True),
            lax.ppermute(x, tuple(sorted(axes)), [(0, 1)]) + lax.axis_index(axes),
        )

    specs = {"in_specs": P("x", "y"), "out_specs": P(("y", "x")), "check_vma": False}
    assert_every_form_agrees(jax.shard_map(body, mesh=mesh, **specs), floats(16, 8))


def test_nested_manual_axes_and_hints(mesh):
    inner = jax.shard_map(lambda y: lax.psum(y * 2, "y"), in_specs=P(None, "y"), out_specs=P(), axis_names={"y"})
    outer = jax.shard_map(
        lambda x: lax.psum(inner(x), "x"), mesh=mesh, in_specs=P("x"), out_specs=P(), axis_names={"x"}
    )
    hint = jax.sharding.NamedSharding(mesh, P("x", P.UNCONSTRAINED))
    assert_every_form_agrees(lambda x: outer(lax.with_sharding_constraint(x @ x, hint)), floats(8, 8))


def test_the_gradient_of_a_sharded_layer(mesh):
    def loss(w, x):
        return lax.pmean(jnp.tanh(x @ lax.all_gather(w, "y", tiled=True)).mean(), ("x", "y"))

    sharded = jax.shard_map(loss, mesh=mesh, in_specs=(P("y"), P(("x", "y"))), out_specs=P())
    assert_every_form_agrees(jax.grad(sharded), floats(8, 3), floats(8, 8))
