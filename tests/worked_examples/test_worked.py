"""The programs of examples/worked, against NumPy."""

import tracemalloc

import numpy as np
import pytest
from support import ROOT, assert_same_bits

import qreduce
from qreduce.conformance.backends.opening import opened
from qreduce.conformance.backends.protocol import Request


def example(name):
    return ROOT / f"examples/worked/{name}.mlir"


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def test_rope_is_a_rotation_in_the_complex_plane():
    x, frequencies = normal(3, 2, 4), normal(2, 2)
    turned = (x[..., :2] + 1j * x[..., 2:]) * np.exp(1j * np.arange(3)[:, None, None] * frequencies)
    (y,) = qreduce.run(example("rope"), x, frequencies)
    np.testing.assert_allclose(y, np.concatenate([turned.real, turned.imag], -1), atol=1e-6)


def test_the_broadcast_that_the_error_spells_out_mends_the_program():
    (found,) = qreduce.verify(example("rope_invalid"))
    assert found.label == "multiply_c1"
    line = found.help.split("`")[1]
    multiply = f"{line}\n %y = stablehlo.multiply %x, {line.split()[0]} : tensor<1x1x2048xf32> //"
    mended = example("rope_invalid").read_text().replace("%y = stablehlo.multiply", multiply)
    x, w = normal(1, 1, 2048), normal(2048)
    assert_same_bits(qreduce.run(mended, x, w)[0], x * w)
    assert_same_bits(qreduce.run(example("rope"), x, w, function="scale")[0], x * w)


def test_a_broadcast_is_not_copied():
    module = qreduce.parse(example("rope").read_text().replace("1x1x2048", "1x512x2048"))
    x, w = normal(1, 512, 2048), normal(2048)
    qreduce.run(module, x, w, function="scale")  # so that imports are not counted
    tracemalloc.start()
    qreduce.run(module, x, w, function="scale")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert x.nbytes <= peak < 1.25 * x.nbytes


def test_moving_the_reshape_changes_no_bit():
    x = normal(1, 1, 2048)
    (before,), (after,) = (qreduce.run(example(f"rmsnorm_{when}"), x) for when in ("before", "after"))
    assert_same_bits(after, before)
    np.testing.assert_allclose(before, (x / np.sqrt(np.mean(x * x) + 1e-6)).reshape(1, 1, 64, 1, 32), rtol=1e-5)


def test_a_reshape_that_changes_the_size_is_refused_with_both_counts():
    (found,) = qreduce.verify(example("rmsnorm_invalid"))
    assert found.label == "reshape_c2"
    assert "has 1 element," in found.message
    assert "has 2048" in found.message


@pytest.mark.parametrize("lengths", [(3, 0, 1), (0, 2, 3), (3, 3, 3), (0, 0, 0)])
def test_jagged_rows(lengths):
    offsets, rows = np.cumsum([0, *lengths]), np.repeat(range(3), lengths)
    is_filled = np.arange(3) < np.array(lengths)[:, None]
    values, bias = normal(len(rows), 2), normal(3, 1, 2)
    dense, jagged = qreduce.run(example("jagged"), values, offsets, bias)
    assert_same_bits(dense[is_filled], values)
    assert not dense[~is_filled].any()
    assert_same_bits(jagged, values + bias[rows, 0])

    flags = values[:, 0] > 0
    dense, jagged = qreduce.run(example("jagged"), flags, offsets, function="flags")
    assert (dense[is_filled].tolist(), dense.sum(), jagged.tolist()) == (flags.tolist(), flags.sum(), flags.tolist())

    stored = 127 - 31 * np.arange(len(rows))
    (sums,) = qreduce.run(example("jagged"), stored, offsets, function="row_sums")
    assert sums.tolist() == [sum(stored[rows == row] + 10) for row in range(3)]


def test_only_the_mask_of_minus_infinity_hides_the_future():
    q, k, v = (normal(3, 2, seed=seed) for seed in range(3))
    for function, weights in (("main", np.tril(np.exp(q @ k.T))), ("multiplied", np.exp(np.tril(q @ k.T)))):
        found, y = qreduce.run(example("attention"), q, k, v, function=function)
        np.testing.assert_allclose(y, weights / weights.sum(1, keepdims=True) @ v, atol=1e-6)
        assert np.triu(found, 1).any() == (function == "multiplied")


@pytest.mark.parametrize("seed", range(5))
def test_the_int8_network_follows_its_float_twin(seed):
    image = np.random.default_rng(seed).random((1, 8, 8, 1), np.float32)
    blur = [[0.06, 0.12, 0.06], [0.12, 0.25, 0.12], [0.06, 0.12, 0.06]]
    edges = np.outer([0.3, 0.5, 0.3], [-1, 0, 1])
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image[0, ..., 0], 1), (3, 3))
    pooled = np.einsum("yxij,cij->yxc", windows, [blur, edges]).reshape(4, 2, 4, 2, 2).max((1, 3))
    normalized = (pooled - [0.5, 0.25]) / np.sqrt(np.array([0.125, 0.25]) + 1e-5) * [1, 0.75] + [0.5, 0.25]
    expected = normalized.mean((0, 1))[None]
    np.testing.assert_allclose(qreduce.run(example("network_float"), image)[0], expected, atol=1e-5)
    np.testing.assert_allclose(qreduce.run(example("network_int8"), image)[0], expected, atol=0.015)
    assert not any(row.saturated for row in qreduce.stats(example("network_int8"), image))


@pytest.mark.parametrize("arithmetic", ["standard", "fixed-double"])
def test_the_int8_network_runs_lowered_on_xla(arithmetic):
    pytest.importorskip("jax")
    image = np.random.default_rng(0).random((1, 8, 8, 1), np.float32)
    lowered = str(qreduce.lower(example("network_int8"), arithmetic=arithmetic))
    with opened("xla") as xla:
        (answer,) = xla.ask([Request(lowered, (image,))])
    assert answer.status == "done", answer.reason
    assert_same_bits(answer.results[0], qreduce.run(example("network_int8"), image, arithmetic=arithmetic)[0])
