"""Where the overflow lint applies and stays silent, extreme inputs do not overflow, in any order."""

import math
import re
from unittest import mock

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st
from lint_programs import OPS, OVERFLOW, clamp, labels, program, quant
from support import tensor

import qreduce
from qreduce.analysis.bounds.intervals import of_array
from qreduce.analysis.dataflow.facts import Facts
from qreduce.dialect.types import SCALAR_TYPES
from qreduce.spec import quantization
from qreduce.spec.process_grid import UNKNOWN_GRID

SCHEDULES = ("sequential", "tree", "blocked:3", "random:1")


def most_terms(op):
    return {"all_reduce": 6, "reduce_scatter": 6, "reduce": 300}.get(op, 40)


def at_the_boundary(op, **options):
    """The longest program on which the lint is silent, and its number of terms."""
    count = most_terms(op)
    for found in qreduce.verify(program(op, count, **options)):
        if found.label == OVERFLOW:
            safe = re.search(r"at most (\d+) term", found.message)
            assume(safe)
            count = int(safe[1])
    module = qreduce.parse(program(op, count, **options))
    assert OVERFLOW not in labels(module)
    return module, count


def run(op, module, terms, schedule):
    """Every result, where each one combines all of `terms`."""
    options = {"schedule": schedule, "engine": "definition"}
    if op in ("all_reduce", "reduce_scatter"):
        return qreduce.run(module, np.repeat(terms[:, None], len(terms), 1), replicas=len(terms), **options)[0]
    return qreduce.run(module, terms, *[np.zeros(len(terms), np.int32)] * (op == "scatter"), **options)[0]


def extremes(low, high, count, dtype):
    """All low, all high, and each with one of the other: the last two are the worst for a product's sign."""
    rows = [[low] * count, [high] * count, [high] + [low] * (count - 1), [low] + [high] * (count - 1)]
    return [np.array(row).astype(dtype) for row in rows]


@given(st.sampled_from(OPS), st.sampled_from(["add", "multiply"]), st.sampled_from(SCHEDULES), st.data())
def test_integers_give_the_exact_result_and_one_more_term_does_not(op, reducer, schedule, data):
    pairs = [("i8", "i8"), ("i8", "i16"), ("ui8", "i16"), ("ui8", "ui8"), ("i4", "i8"), ("i16", "i32"), ("i8", "ui16")]
    element, accumulator = map(SCALAR_TYPES.get, data.draw(st.sampled_from(pairs)))
    low, high = sorted(data.draw(st.integers(element.min, element.max)) for _ in range(2))
    options = {"reducer": reducer, "init": int(reducer == "multiply"), "before": clamp(low, high)}
    module, count = at_the_boundary(op, element=element, accumulator=accumulator, **options)
    exact = sum if reducer == "add" else math.prod
    for terms in extremes(low, high, count, element.dtype):
        assert set(run(op, module, terms, schedule).ravel().tolist()) == {exact(terms.tolist())}
    if count < most_terms(op):
        beyond = [exact(terms.tolist()) for terms in extremes(low, high, count + 1, np.int64)]
        assert min(beyond) < accumulator.min or max(beyond) > accumulator.max


@given(st.sampled_from(OPS), st.sampled_from(["add", "add", "multiply"]), st.sampled_from(SCHEDULES), st.data())
def test_no_quantized_step_saturates(op, reducer, schedule, data):
    expressed = data.draw(st.sampled_from(["f32", "f32", "f16", "bf16"]))
    scales = st.sampled_from([0.5, 0.125, 1.0, 0.1, 0.03, 0.7, 3.0] if reducer == "add" else [0.5, 0.125, 0.1, 0.05])
    zero, scale = data.draw(st.integers(-50, 50)), data.draw(scales)
    init = zero + (reducer == "multiply") * round(1 / scale)
    low, high = data.draw(st.integers(-128, zero)), data.draw(st.integers(init + 1, 127))
    storage = data.draw(st.sampled_from(["i8", "i16", "i16<-1000:2000>", "i16<-5000:4100>"]))
    element = quant(f"i8<{low}:{high}>", zero, scale, expressed)
    wide_scale = data.draw(scales) if reducer == "add" else scale
    accumulator = quant(storage, data.draw(st.sampled_from([0, 0, -7, 100])), wide_scale, expressed)
    module, count = at_the_boundary(op, element=element, accumulator=accumulator, reducer=reducer, init=init)
    scale_and_shift, seen = quantization.scale_and_shift, []

    def watched(x, type, ops):
        unclamped = scale_and_shift(x, type, ops)
        seen.extend(type.min <= step <= type.max for step in np.rint(unclamped).ravel().tolist())
        return unclamped

    with mock.patch.object(quantization, "scale_and_shift", watched):
        for terms in extremes(low, high, count, np.int8):
            run(op, module, terms, schedule)
    assert seen and all(seen)


@given(st.sampled_from(SCHEDULES), st.sampled_from(["add", "multiply"]), st.floats(0, 12), st.floats(-1, 1))
def test_a_bounded_f16_accumulator_stays_finite(schedule, reducer, exponent, ratio):
    high = float(np.float16(2 ** (exponent + 3 if reducer == "add" else exponent / 4)))
    low = float(np.float16(high * ratio))
    options = {"reducer": reducer, "init": float(reducer == "multiply"), "before": clamp(f"{low:.9e}", high)}
    module, count = at_the_boundary("reduce", element="f16", **options)
    assert all(np.isfinite(run("reduce", module, terms, schedule)) for terms in extremes(low, high, count, np.float16))


ON_INTEGERS = "and or xor remainder shift_left shift_right_logical shift_right_arithmetic popcnt square"
ON_REALS = "floor round_nearest_even exponential logistic tanh sqrt sine"
UNARY = "negate abs sign popcnt square " + ON_REALS
TYPES = ["i8", "ui8", "i4", "i16", "f16", "f32", quant("i8", 9, 0.3), quant("u8", 128, 2.0)]


@given(st.sampled_from(TYPES), st.data())
def test_every_value_lies_within_its_range(element, data):
    is_integer, is_float = element[0] in "iu", element[0] == "f"
    names = "add subtract multiply divide maximum minimum negate " + (ON_INTEGERS if is_integer else ON_REALS)
    names += "" if element == "ui8" else " abs sign"
    least, most = (-8, 7) if element == "i4" else (0, 255) if "u8" in element or element == "ui8" else (-128, 127)
    type, lines, values = tensor([4096], element), [], []
    for name in "xy":
        ends = sorted(data.draw(st.integers(least, most) | st.integers(0, 7)) for _ in range(2))
        clamping = clamp(*(end / 4 if is_float else end for end in ends), f"%{name}", f"%c{name}", type)
        lines += [line.replace("%low", f"%low{name}").replace("%high", f"%high{name}") for line in clamping]
        values.append(f"%c{name}")
    for i, name in enumerate(data.draw(st.lists(st.sampled_from(names.split()), min_size=1, max_size=3))):
        operands = ", ".join(data.draw(st.sampled_from(values)) for _ in range(1 if name in UNARY.split() else 2))
        spelling = f"chlo.square {operands} : {type} ->" if name == "square" else f"stablehlo.{name} {operands} :"
        lines.append(f"%v{i} = {spelling} {type}")
        values.append(f"%v{i}")
    types = ", ".join([type] * len(values))
    lines = [
        f"func.func @main(%x: {type}, %y: {type}) -> ({types}) {{",
        *lines,
        f"return {', '.join(values)} : {types} }}",
    ]
    module = qreduce.parse("\n".join(lines))
    inputs = np.random.default_rng(0).integers(least, most + 1, (2, 4096))
    results = qreduce.run(module, *(inputs / 4 if is_float else inputs))
    with np.errstate(all="ignore"):
        facts = Facts(module._programs[0], UNKNOWN_GRID)
        nodes = {node.operation.results[0].name: node for node in facts.graph.nodes}
        for value, result in zip(values, results, strict=True):
            node = nodes[value]
            assert facts.ranges[node].stored.holds(of_array(result, node.element)), value
            if is_float and np.isnan(result).any():
                break
