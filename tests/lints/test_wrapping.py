import pytest
from lint_programs import OPS, OVERFLOW, body, labels, program

import qreduce

MAGNITUDES = ["%p = stablehlo.abs %a : T", "%q = stablehlo.abs %b : T", "%c = stablehlo.add %p, %q : T"]
SHIFTED = [
    "%k = stablehlo.constant dense<3> : T",
    "%p = stablehlo.subtract %b, %k : T",
    "%c = stablehlo.add %a, %p : T",
]


@pytest.mark.parametrize("op", OPS)
def test_a_sum_of_magnitudes_wraps_at_its_exact_boundary(op):
    found = [OVERFLOW in labels(program(op, n, "i8", "i16", reducer=body("i16", *MAGNITUDES))) for n in (255, 256)]
    assert found == [False, True]


def test_the_warning_shows_the_step_that_wraps():
    found = qreduce.verify(program("reduce", 256, "i8", "i16", reducer=body("i16", *SHIFTED), init=3))
    assert [each.message for each in found] == [
        "256 terms, each -128 to 127, can make the region f wrap: "
        "in f(-16765, -16765), add gives -33533, but i16 holds -32768 to 32767"
    ]


def test_an_ordinary_i32_region_is_not_news():
    assert OVERFLOW not in labels(program("reduce", 256, "i32", reducer=body("i32", *MAGNITUDES)))


def test_a_range_passes_through_a_bitcast_that_changes_nothing():
    before = ["%one = stablehlo.constant dense<1.0> : X", "%x = stablehlo.bitcast_convert %one : (X) -> X"]
    assert labels(program("reduce", 8, "f32", reducer="maximum", init=0.0, before=before)) == []
