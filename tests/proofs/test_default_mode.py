"""What the default mode excuses, and what it does not."""

import numpy as np
import pytest
import rewrite_pairs
from rewriting import compare, constant, convolve, dot, maximum, op, scatter, select, texts

import qreduce

WRONG = rewrite_pairs.wrong(64)


def variance(x):
    gaps = x - x.sum() / 16
    return (gaps * gaps).sum() / 16


def variance_in_one_pass(x):
    mean = x.sum() / 16
    return (x * x).sum() / 16 - mean * mean


def stored(body):
    return lambda i, u: scatter(constant(0, "i32", [6]), i, u, body, "unique_indices")


CLOSE = {
    "a rewrite that cancels less": ("16xf32", variance_in_one_pass, variance),
    "a rewrite that relies on a promise": ("3xi32 3xi32", stored("or"), stored(lambda a, b: b)),
    "a convolution over other taps first": (
        "1x4x4x4xf32 3x3x4x2xf32",
        convolve,
        lambda x, w: convolve(x.reverse(3), w.reverse(2)),
    ),
    "a bf16 window by columns": (
        "6x6xbf16",
        lambda x: x.window("add", 0, [3, 3]),
        lambda x: x.window("add", 0, [3, 1]).window("add", 0, [1, 3]),
    ),
    "a bf16 dot in halves": (
        "2x32xbf16 32xbf16",
        dot,
        lambda x, y: (dot(x[:, ::2], y[::2], element="f32") + dot(x[:, 1::2], y[1::2], element="f32")).to("bf16"),
    ),
    "a quantized type and its storage": rewrite_pairs.right(32)["quantized add"],
    **{name: WRONG[name] for name in ("scale out of a float dot", "reciprocal of three", "fused multiply and add")},
}
FAR = {
    "a rewrite that cancels badly": ("16xf32", variance, variance_in_one_pass),
    "a maximum that forgets NaN": ("8xf32 8xf32", maximum, lambda x, y: select(compare("GT", x, y), x, y)),
    "a division that is wrong on one value": (
        "4xui16",
        lambda x: x / 3035,
        lambda x: op("shift_right_logical", x.to("ui64") * 44224, 27).to("ui16"),
    ),
    **{name: WRONG[name] for name in ("lost element", "division wrong near the top", "zero point after rounding")},
}


@pytest.mark.parametrize("name", CLOSE)
def test_no_difference_is_found(name):
    found = qreduce.diff(*texts(*CLOSE[name]), cases=24)
    assert (found.differs, found.verdict) == (False, "undecided"), found


@pytest.mark.parametrize("name", FAR)
def test_a_difference_is_found(name):
    assert qreduce.diff(*texts(*FAR[name]), cases=24).verdict == "differs"


def test_a_wrong_rounding_rule_is_no_noise_on_the_given_input():
    pair = texts(
        "2xf32", *(lambda x, ties=ties: rewrite_pairs.rounded(x / 0.1, ties).to("i8") for ties in ("even", "afz"))
    )
    assert "the given input" in qreduce.diff(*pair, np.float32([0.25, 1]), cases=0).reason
