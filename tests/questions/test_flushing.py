"""A backend that takes subnormal operands for zero, as XLA does, is not illegal in a region or a complex op either."""

import numpy as np
import pytest
from rewrite_pairs import pool_gradient
from rewriting import Writer, compare, emit, maximum, region, types_of

import qreduce

SMALL = np.float32([2, 1, 0, -1, 3, 0, 1, 2]) * np.float32(1e-45)
LARGE = np.float32([1e30, -1, 1, 1, 1, 2, 3, 4])


def mapped(x, y):
    return emit("map", [x, y], [(x.shape, "f32")], "dimensions = array<i64: 0>", [region("multiply", "f32")])


def sorted_by(x, y):
    comparator = region(lambda a, b, *_: compare("LT", a, b), "f32", "f32")
    return emit("sort", [x, y], [(x.shape, "f32")] * 2, "dimension = 0 : i64, is_stable = true", [comparator])[1]


CASES = {
    "map": (mapped, "8xf32 8xf32", SMALL, LARGE),
    "sort": (sorted_by, "8xf32 8xf32", SMALL, LARGE),
    "select_and_scatter": (pool_gradient, "8xf32 4xf32", SMALL, LARGE[4:]),
    "complex compare": (lambda x, y: compare("EQ", x, y), "8xcomplex<f32> 8xcomplex<f32>", SMALL * 1j, SMALL * 0j),
    "complex maximum": (maximum, "8xcomplex<f32> 8xcomplex<f32>", SMALL + 0j, LARGE * 1j),
    "complex convert": (lambda x: x.to("complex<f64>"), "8xcomplex<f32>", SMALL + 1j),
}


@pytest.mark.parametrize("name", CASES)
def test_subnormal_operands_may_be_flushed(name):
    function, signature, small, *others = CASES[name]
    text = Writer(function, types_of(signature)).text
    flushed = np.where(np.abs(small) < 1e-38, 0, small.imag * 1j if name.startswith("complex") else small)
    (claim,) = qreduce.run(text, flushed.astype(small.dtype), *others)
    assert not np.array_equal(claim, qreduce.run(text, small, *others)[0])
    assert qreduce.judge(text, small, *others, claim=[claim]).verdict != "illegal"
    scaled = small * np.float32(2.0**100)
    assert qreduce.judge(text, scaled, *others, claim=[claim]).verdict == "illegal"
