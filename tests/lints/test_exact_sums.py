"""Sums that lose steps, counts in i1, and what is proved of a region."""

import itertools
import random
import re

import numpy as np
import pytest
from lint_programs import INIT, OPS, ORDER, OVERFLOW, PRECISION, body, labels, program, quant
from support import region

import qreduce
from qreduce.analysis.bounds.intervals import every_value
from qreduce.analysis.regions.laws import deciding_values, is_associative
from qreduce.analysis.regions.reducers import Reducer
from qreduce.analysis.regions.scalar_programs import scalar_program


@pytest.mark.parametrize("expressed", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("scale", [0.3, 0.07, 3.7, 0.5])
@pytest.mark.parametrize("zero", [0, 100, 3001])
def test_a_sum_of_the_safe_length_is_exact(expressed, scale, zero):
    most = 127 if expressed == "f32" else 3
    options = {"element": quant(f"i8<{-most}:{most}>", 0, scale, expressed)}
    options["accumulator"] = quant("i32", zero, scale, expressed)
    (found,) = [each for each in qreduce.verify(program("reduce", 200_000, **options)) if each.label == PRECISION]
    if not (safe := re.search(r"at most (\d+) term", found.message)):
        assert expressed != "f32" and zero
        return
    text, count = program("reduce", int(safe[1]), **options), int(safe[1])
    assert labels(text) == []
    for term, schedule in itertools.product((-most, most), ("sequential", "tree")):
        assert qreduce.run(text, np.full(count, term, np.int8), schedule=schedule)[0] == zero + term * count


def test_a_scale_that_is_no_power_of_two_loses_steps():
    text = program("reduce", 100_000, quant("i8", 0, 0.3), quant("i32", 0, 0.3))
    assert qreduce.run(text, np.full(100_000, 127, np.int8))[0] == 12_700_000 - 13_810
    (found,) = qreduce.verify(text)
    assert found.label == PRECISION and "can lose steps at a scale of 0.3" in found.message


@pytest.mark.parametrize("other", [0.3001, 0.2999, 0.21, 0.15, 0.0007])
def test_a_sum_through_another_scale(other):
    wide, detour = quant("i32", 0, 0.3), f"tensor<{quant('i32', 0, other)}>"
    lines = f"%s = stablehlo.add %a, %b : (T, T) -> {detour}", f"%c = stablehlo.uniform_quantize %s : ({detour}) -> T"

    def text(count):
        return program("reduce", count, quant("i8", 0, 0.3), wide, reducer=body(wide, *lines))

    (found,) = [each for each in qreduce.verify(text(25_000)) if each.label == PRECISION]
    safe = int(re.search(r"at most (\d+) term", found.message)[1])
    assert labels(text(safe)) == [] and "passes through a scale" in found.message
    terms = np.random.default_rng(0).integers(100, 128, safe)
    assert qreduce.run(text(safe), terms, schedule="blocked:16")[0] == terms.sum()


def test_a_rounded_zero_point_drifts():
    text = program("reduce", 316, quant("i8<3:11>", 6, 3.7, "bf16"), quant("u16", 61537, 3.7, "bf16"), init=6)
    assert qreduce.run(text, np.full(316, 6), schedule="tree")[0] == 0  # a sum of zeros
    messages = {found.label: found.message for found in qreduce.verify(text)}
    assert OVERFLOW in messages and "rounds the zero point 61537 to 61440" in messages[PRECISION]


@pytest.mark.parametrize("op", OPS)
def test_a_count_in_booleans(op):
    assert labels(program(op, 3, "i1", init="false")) == [OVERFLOW]
    assert labels(program(op, 1, "i1", init="false")) == []


def test_a_range_survives_a_type_without_infinity():
    iota = ["%x = stablehlo.iota dim = 0 : X"]
    assert OVERFLOW in labels(program("reduce", 40, "f8E4M3FN", init=0.0, before=iota))
    assert labels(program("reduce", 8, "f8E4M3FN", init=0.0, before=iota)) == []


def test_a_conversion_that_overflows_to_nan_still_bounds_the_terms():
    options = {"init": 0.0, "before": ["%x = stablehlo.convert %in : (IN) -> X"]}
    assert labels(program("reduce", 2, "f8E4M3B11FNUZ", source="i8", **options)) == [OVERFLOW]
    assert labels(program("reduce", 2, "f8E4M3B11FNUZ", source="f32", **options)) == []


@pytest.mark.parametrize(
    ("element", "label", "lines"),
    [
        (
            "i8",
            OVERFLOW,
            ["%t = stablehlo.reshape %s : (T) -> tensor<1xi8>", "%c = stablehlo.reshape %t : (tensor<1xi8>) -> T"],
        ),
        (
            "i8",
            OVERFLOW,
            [
                "%t = stablehlo.convert %s : (T) -> tensor<ui8>",
                "%c = stablehlo.bitcast_convert %t : (tensor<ui8>) -> T",
            ],
        ),
        (
            "bf16",
            PRECISION,
            [
                "%t = stablehlo.bitcast_convert %s : (T) -> tensor<i16>",
                "%c = stablehlo.bitcast_convert %t : (tensor<i16>) -> T",
            ],
        ),
        ("bf16", PRECISION, ["%c = stablehlo.reduce_precision %s, format = e8m7 : T"]),
        ("f32", PRECISION, ["%c = stablehlo.reduce_precision %s, format = e8m7 : T"]),
        ("i8", OVERFLOW, ["%c = chlo.broadcast_add %a, %b : (T, T) -> T"]),
    ],
)
def test_a_sum_is_seen_however_it_is_wrapped(element, label, lines):
    text = program("reduce", 300, element, reducer=body(element, "%s = stablehlo.add %a, %b : T", *lines))
    assert labels(text) == [label]
    fast, defined = (qreduce.run(text, np.arange(300) % 100, engine=engine)[0] for engine in ("numpy", "definition"))
    assert fast == defined


@pytest.mark.parametrize(("most", "found"), [(7, []), (8, [OVERFLOW])])
def test_a_range_passes_through_chlo_and_a_future(most, found):
    before = [
        "%low = stablehlo.constant dense<0> : tensor<i8>",
        f'%high = "chlo.constant_like"(%in) {{value = {most} : i8}} : (X) -> X',
        "%up = chlo.broadcast_maximum %in, %low : (X, tensor<i8>) -> X",
        "%both = chlo.broadcast_minimum %up, %high : (X, X) -> X",
        '%f = "stablehlo.async_start"(%both) ({ ^bb0(%v: X): %s = stablehlo.slice %v [0:16] : (X) -> X',
        "stablehlo.return %s : X }) : (X) -> !stablehlo.future<X>",
        '%x = "stablehlo.async_done"(%f) : (!stablehlo.future<X>) -> X',
    ]
    assert labels(program("reduce", 16, "i8", before=before)) == found


def test_unknown_partitions_multiply_a_large_group_too():
    text = program("all_reduce", 256, "i8", "i16").replace(
        "replica_groups", "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups"
    )
    assert (labels(text), labels(text, partitions=1)) == ([OVERFLOW], [])


def test_no_counterexample_rests_on_unknown_partitions():
    text = program("all_reduce", 2, "i32", reducer="subtract").replace(
        "replica_groups", "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups"
    )
    assert (labels(text), labels(text, partitions=2)) == ([], [ORDER])


def but_at(element, value):
    """A maximum, but for one left operand."""
    return body(
        element,
        f"%k = stablehlo.constant dense<{value}> : T",
        "%p = stablehlo.compare EQ, %a, %k : (T, T) -> tensor<i1>",
        "%m = stablehlo.maximum %a, %b : T",
        "%c = stablehlo.select %p, %b, %m : tensor<i1>, T",
    )


@pytest.mark.parametrize(("element", "value", "least"), [("i8", 77, -128), ("i32", 12345, -(2**31))])
def test_a_region_that_is_wrong_at_one_value(element, value, least):
    assert labels(program("reduce", 8, element, reducer=but_at(element, value), init=least)) == [INIT, ORDER]


def test_a_float_sum_that_is_capped():
    lines = (
        "%k = stablehlo.constant dense<1.0e3> : T",
        "%s = stablehlo.add %a, %b : T",
        "%c = stablehlo.minimum %k, %s : T",
    )
    assert ORDER in labels(program("reduce", 8, "f32", reducer=body("f32", *lines)))


def test_a_fault_at_a_value_that_the_text_does_not_name():
    reducer = but_at("ui8", 89).replace("compare EQ, %a", "compare EQ, %s")
    reducer = reducer.replace("%p =", "%s = stablehlo.multiply %a, %a : tensor<ui8>\n%p =")
    assert ORDER in labels(program("reduce", 8, "ui8", reducer=reducer))


def reducer_of(element, text):
    parsed = qreduce.parse(program("reduce", 3, element, reducer=text))._programs[0]
    return Reducer(scalar_program(parsed.functions["main"].body.operations[-2].regions[0], parsed))


@pytest.mark.parametrize("element", ["i4", "ui8"])
def test_proofs_agree_with_brute_force(element):
    draw, seen = random.Random(element), set()
    names = ["add", "subtract", "multiply", "maximum", "minimum", "and", "or", "xor"]
    for _ in range(60 if element == "i4" else 5):
        first, second = (draw.choice(names) for _ in range(2))
        lines = f"%t = stablehlo.{first} %a, %b : T", f"%c = stablehlo.{second} %t, %{draw.choice('abt')} : T"
        reducer = reducer_of(element, body(element, *lines))
        f, values = reducer.body.bind({}), every_value(reducer.elements[0])
        b, c = np.meshgrid(values, values)
        truth = all(np.array_equal(f(*f(a, b), c), f(a, *f(b, c))) for a in (np.full_like(b, x) for x in values))
        assert is_associative(reducer, f, with_nan=[False]) is truth
        seen.add(truth)
    assert seen == {False, True}


@pytest.mark.parametrize("names", [["add", "subtract", "multiply"], ["and", "or", "xor"]])
def test_a_few_values_decide_a_polynomial_or_a_bitwise_region(names):
    draw, seen = random.Random(0), set()
    for _ in range(80):
        lines, values = [f"%k = stablehlo.constant dense<{draw.choice([1, 2, 4, -8])}> : T"], "abk"
        for name in "tuc"[draw.randrange(2) :]:
            lines.append(f"%{name} = stablehlo.{draw.choice(names)} %{values[-1]}, %{draw.choice(values)} : T")
            values += name
        reducer = reducer_of("i4", body("i4", *lines))
        f, (a, b, c) = reducer.body.bind({}), np.meshgrid(*[every_value(reducer.elements[0])] * 3)
        truth = np.array_equal(f(*f(a, b), c), f(a, *f(b, c)))
        assert is_associative(reducer, f, with_nan=[False]) is truth
        seen.add((truth, len(deciding_values(reducer)[0]) < 16))
    assert seen >= {(False, True), (True, True)}


def test_a_wide_polynomial_is_proved():
    lines = "%p = stablehlo.multiply %a, %b : T", "%s = stablehlo.add %a, %b : T", "%c = stablehlo.add %p, %s : T"
    reducer = reducer_of("i64", body("i64", *lines))
    assert is_associative(reducer, reducer.body.bind({}), with_nan=[False])


def test_a_float_region_is_proved_only_if_it_compares():
    greater = body(
        "f32",
        "%p = stablehlo.compare GT, %a, %b : (T, T) -> tensor<i1>",
        "%c = stablehlo.select %p, %a, %b : tensor<i1>, T",
    )
    for text, with_nan, proved in (
        (greater, False, True),
        (greater, True, False),
        (region("add", "f32"), False, False),
    ):
        reducer = reducer_of("f32", text)
        assert is_associative(reducer, reducer.body.bind({}), with_nan=[with_nan]) is proved
