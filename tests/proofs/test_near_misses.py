"""Wrong rewrites that lie just beside a rule of the prover."""

import normal_forms
import numpy as np
import pytest
from rewriting import compare, dot, exact, maximum, minimum, op

import qreduce

WRONG = {
    "arithmetic shift of an unsigned value": ("ui32", lambda x: x >> 1, lambda x: op("shift_right_logical", x, 1)),
    "bound of such a shift": ("ui32", lambda x: (x >> 8) < 1 << 24, lambda x: compare("EQ", x, x)),
    "clamp dropped before a narrow minimum": (
        "i32 ui8",
        lambda x, y: minimum(minimum(maximum(x, 0), 255).to("ui8"), y),
        lambda x, y: minimum(maximum(x, 0).to("ui8"), y),
    ),
    "relu dropped before an unsigned maximum": (
        "i32 ui32",
        lambda x, y: maximum(maximum(x, 0).to("ui32"), y),
        lambda x, y: maximum(x.to("ui32"), y),
    ),
    "bias that is zero only in the first element": (
        "2x4xf32 4xf32 1xf32",
        lambda x, y, bias: dot(x, y),
        lambda x, y, bias: dot(x[:, :2], y[:2]) + dot(x[:, 2:], y[2:]) + bias.pad(0.0, [(1, 0)]),
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_near_miss_differs(name, without_solver):
    assert exact(*WRONG[name]).verdict == "differs"


def test_a_complex_square_is_no_product():
    type = "tensor<complex<f32>>"
    pair = (
        f"func.func @main(%x: {type}) -> {type} {{ %y = {step}\n return %y : {type} }}"
        for step in (f'"chlo.square"(%x) : ({type}) -> {type}', f"stablehlo.multiply %x, %x : {type}")
    )
    assert qreduce.diff(*pair, exact=True).verdict == "differs"


def test_a_normal_form_has_the_values_of_its_ops():
    with np.errstate(all="ignore"):
        for seed in range(60):
            normal_forms.check(seed)
