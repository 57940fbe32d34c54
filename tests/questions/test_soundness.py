"""No allowed result is judged illegal, and no impossible one legal. The trees here owe nothing to spec/schedules.py."""

import functools
import itertools
import random
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from random_reductions import PROMOTIONS, AnySchedule, Builder, element_of, identity, quant, values
from support import fold, region, tensor

import qreduce
from qreduce.analysis.bounds import sum_bounds as bounds
from qreduce.analysis.bounds.bounds import Bounds
from qreduce.analysis.bounds.value_sets import TANGLED, exactly, known
from qreduce.api.running import only_executable
from qreduce.interpreter.options import Options
from qreduce.queries.judge.elementwise import elementwise
from qreduce.spec.arithmetic import arithmetic
from qreduce.spec.pointwise import Pointwise
from qreduce.spec.quantization import dequantize_op_quantize

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
seeds = st.integers(0, 2**32)


def assert_never_illegal(text, arguments, rng, replicas=None):
    module = qreduce.parse(text)
    executable = only_executable(module, None, replicas, None, qreduce.Limits())
    claim = executable.run(arguments, Options(schedule=AnySchedule(rng), engine="definition"))
    judgement = qreduce.judge(module, *arguments, claim=claim, replicas=replicas)
    assert judgement.verdict != "illegal", f"{judgement}\n{text}\n{arguments}"


@given(seeds)
def test_no_allowed_result_of_a_program_is_illegal(seed):
    rng = random.Random(seed)
    builder, (name, wide) = Builder(rng), rng.choice(PROMOTIONS)
    results = [builder.reduction(builder.argument(name, (rng.randint(1, 3), rng.choice([1, 2, 3, 4, 7, 40]))), wide)]
    for _ in range(rng.choice([0, 0, 1, 2, 4])):
        x = results[-1]
        results.append(builder.companion(x) if rng.random() < 0.7 else builder.reduction(x, x[2]))
    assert_never_illegal(builder.text(results), builder.arguments, rng, builder.replicas)


@settings(max_examples=settings.default.max_examples // 2)
@given(seeds)
def test_no_allowed_result_of_a_long_reduction_is_illegal(seed):
    rng = random.Random(seed)
    builder, (name, wide), op = Builder(rng), rng.choice(PROMOTIONS), rng.choice(["add"] * 4 + ["multiply", "maximum"])
    builder.replicas = None
    x = builder.argument(name, (2, rng.choice([33, 70, 300])))
    init = builder.argument(name, (), identity(name, op) if rng.random() < 0.8 else None)
    result = builder.op("reduce", [x, init], (2,), wide, [region(op, wide)], "dimensions = array<i64: 1>")
    assert_never_illegal(builder.text([result]), builder.arguments, rng)


@settings(max_examples=settings.default.max_examples // 4)
@given(seeds)
def test_no_allowed_result_of_a_batch_norm_is_illegal(seed):
    rng = random.Random(seed)
    name, shape = rng.choice(["f16", "bf16", "f32", "f64", quant("i8", 0.1, 3)]), (rng.choice([1, 3, 6, 40]), 2)
    op, shapes = rng.choice([("training", [shape, (2,), (2,)]), ("grad", [shape, (2,), (2,), (2,), shape])])
    names, types = [f"%x{i}" for i in range(len(shapes))], [tensor(own, name) for own in shapes]
    results = ", ".join(types[:3])
    text = f"""func.func @main({", ".join(map("{}: {}".format, names, types))}) -> ({results}) {{
      %r:3 = "stablehlo.batch_norm_{op}"({", ".join(names)}) {{epsilon = 0.001 : f32, feature_index = 1 : i64}}
        : ({", ".join(types)}) -> ({results})
      return %r#0, %r#1, %r#2 : {results}
    }}"""
    assert_never_illegal(text, [values(rng, name, own) for own in shapes], rng)


def bits(value):
    return b"nan" if value != value else np.asarray(value).tobytes()


def step_of(name, op):
    element = element_of(name)
    plain = arithmetic(op, element.expressed)
    return lambda a, b: np.asarray(dequantize_op_quantize(plain, [a, b], [element] * 2, element))


def every_tree(step, leaves, init):
    """By brute force. The types or the inits are such that inits lead to only a few more values."""

    def joins(lefts, rights):
        return {bits(c := step(a, b)): c for a in lefts.values() for b in rights.values()}

    def closed(found, more):
        while len(grown := found | more(found)) > len(found):
            found = grown
        return found

    inits = closed({bits(init): init}, lambda found: joins(found, found))

    @functools.cache
    def span(start, stop):
        found = {bits(leaves[start]): np.asarray(leaves[start])} if stop - start == 1 else {}
        for middle in range(start + 1, stop):
            found |= joins(span(start, middle), span(middle, stop))
        return closed(found, lambda found: joins(found, inits) | joins(inits, found))

    return span(0, len(leaves))


def neighbours(allowed):
    """Each allowed value, and those whose bits are next to it."""
    near = np.array(list(allowed.values())[:4])
    near = (near.view(f"u{near.itemsize}")[:, None].astype(np.int64) + np.array([-1, 0, 1])).astype(f"u{near.itemsize}")
    return list(np.unique(near).view(next(iter(allowed.values())).dtype))


def may_be_wide(name, op, leaves, claim):
    """It is next to what bf16 steps give that are kept in a wider type, or a step gives a subnormal number."""
    partial = getattr(np, op).accumulate(leaves.astype(float))
    if name in ("bf16", "f32") and np.any((partial != 0) & (np.abs(partial) < 2.0**-126)):
        return True
    ends = [partial[-1], getattr(np, op).reduce(leaves.astype(np.float32))]
    lower, upper = (float(np.nextafter(claim, np.array(end, claim.dtype))) for end in (-np.inf, np.inf))
    return name == "bf16" and op in ("add", "multiply") and any(lower <= end <= upper for end in ends)


EXACT_TYPES = ["f16", "bf16", "f32", "f8E5M2", "i8", quant("i8", 0.5), quant("u8", 0.3, 100)]


@settings(max_examples=settings.default.max_examples // 3)
@given(seeds)
def test_a_short_reduction_is_decided_exactly(seed):
    rng = random.Random(seed)
    name, op = rng.choice(EXACT_TYPES), rng.choice(["add", "add", "add", "maximum", "subtract"])
    leaves, init = values(rng, name, (rng.randint(1, 5),)), identity(name, op)
    if "quant" in name and op == "add" and rng.random() < 0.3:
        init = init + np.array(60, init.dtype)
    allowed = every_tree(step_of(name, op), leaves, np.asarray(init))
    module = qreduce.parse(fold(len(leaves), name, op=op, init=float(init) if "f" in name[:2] else int(init)))
    for claim in neighbours(allowed):
        verdict = qreduce.judge(module, leaves, claim=[claim]).verdict
        may_be_shuffled = name == "f32" and op == "add" and verdict == "undecided"
        is_tolerated = may_be_shuffled or (verdict == "undecided" and may_be_wide(name, op, leaves, claim))
        assert verdict == "legal" if bits(claim) in allowed else verdict == "illegal" or is_tolerated


@settings(max_examples=settings.default.max_examples // 3)
@given(seeds)
def test_a_few_colliding_updates_are_decided_exactly(seed):
    rng = random.Random(seed)
    name, op, count = rng.choice(EXACT_TYPES), rng.choice(["add", "add", "multiply", "subtract"]), rng.randint(1, 5)
    builder = Builder(rng)
    builder.replicas = None
    operands = [builder.argument(name, (1,)), builder.argument("i32", (count,), 0), builder.argument(name, (count,))]
    numbers = "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
    attribute = f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}>"
    module = qreduce.parse(builder.text([builder.op("scatter", operands, (1,), name, [region(op, name)], attribute)]))
    (input,), _, updates = builder.arguments
    results = [functools.reduce(step_of(name, op), order, input) for order in itertools.permutations(updates)]
    allowed = {bits(result): result for result in results}
    for claim in neighbours(allowed):
        verdict = qreduce.judge(module, *builder.arguments, claim=[claim.reshape(1)]).verdict
        is_tolerated = verdict == "undecided" and may_be_wide(name, op, np.append(input, updates), claim)
        assert verdict == "legal" if bits(claim) in allowed else verdict == "illegal" or is_tolerated


@settings(max_examples=settings.default.max_examples // 12)
@given(seeds)
def test_no_impossible_result_of_a_long_reduction_is_legal(seed):
    rng = random.Random(seed)
    name = rng.choice(["f8E5M2", "f8E4M3FN", quant("i8<-7:7>", 0.3)])
    leaves, init = values(rng, name, (3,))[[rng.randrange(3) for _ in range(34)]], identity(name, "add")
    table = np.arange(256, dtype=np.uint8).view(leaves.dtype)
    sums = step_of(name, "add")(table[:, None], table).view(np.uint8)
    zero = init.view(np.uint8)
    spans = {(i, i + 1): np.array([leaf, sums[leaf, zero]]) for i, leaf in enumerate(leaves.view(np.uint8))}
    for length, start in ((n, i) for n in range(2, 35) for i in range(35 - n)):
        joins = [sums[np.ix_(spans[start, k], spans[k, start + length])] for k in range(start + 1, start + length)]
        spans[start, start + length] = np.unique(np.concatenate(joins, axis=None))
    allowed = {bits(value): value for value in spans[0, 34].view(leaves.dtype)}
    module = qreduce.parse(fold(34, name, init="0" if "quant" in name else "0.0"))
    for claim in neighbours(allowed):
        verdict = qreduce.judge(module, leaves, claim=[claim]).verdict
        assert verdict != ("illegal" if bits(claim) in allowed else "legal")


@given(seeds, st.sampled_from([0, 64]))
def test_the_bounds_for_long_reductions_hold_for_every_tree_of_short_ones(seed, few):
    """A random tree seldom comes near a bound. All the trees of a few leaves do."""
    rng = random.Random(seed)
    name = rng.choice([wide for _, wide in PROMOTIONS if wide[0] in "fb!"])
    element, op = element_of(name), "add" if "quant" in name else rng.choice(["add", "add", "multiply"])
    leaves, init = values(rng, name, (rng.randint(2, 5),)), np.asarray(identity(name, op))
    if element.bits == 8 and element.kind == "quantized" and rng.random() < 0.3:
        init = np.asarray(init + np.array(rng.choice([-60, 60])).astype(init.dtype))
    column = exactly(leaves[:, None])
    with mock.patch.object(bounds, "_FEW", few):
        if op == "multiply":
            found, is_exact = bounds.float_product(column, init, element, True), False
        else:
            found, is_exact = (bounds.quantized_sum if "quant" in name else bounds.float_sum)(
                column, init, element, True
            )
    allowed = np.array(list(every_tree(step_of(name, op), leaves, init).values()))
    assert within(found, allowed).all(), (name, leaves, init, found, allowed)
    assert not np.any(is_exact) or len(np.unique(allowed.astype(float))) == 1


def within(found, results):
    low, high, results = (np.asarray(x).astype(float) for x in (found.low, found.high, results))
    return np.where(np.isnan(results), found.nan | np.isnan(low), (low <= results) & (results <= high))


@given(seeds)
def test_bounds_through_an_elementwise_op_hold_for_every_operand_within(seed):
    rng = random.Random(seed)
    builder = Builder(rng)
    name = rng.choice(
        ["i8", "ui8", "f8E5M2", "f8E4M3FN", "f8E4M3FNUZ", quant("i8", 0.3, 9), quant("i8", 900.0, 0, "f16")]
    )
    text = builder.text([builder.companion(builder.argument(name, (1, 1)))])
    executable = only_executable(text, None, None, None, qreduce.Limits())
    op, element = executable.plan.instructions[executable.function.body][0].op, element_of(name)
    assume(isinstance(op, Pointwise))
    table = np.arange(256, dtype=np.uint8).view(element.dtype)
    numbers, nans = (
        sorted(table[table == table], key=lambda x: (float(x), not np.signbit(float(x)))),
        table[table != table],
    )
    operands = {}
    for value in op.operation.operands:
        start = rng.choice([0, rng.randrange(len(numbers)), len(numbers) // 2 - 5])
        members, nan = np.array(numbers[start : start + rng.choice([1, 3, 12, 256])]), len(nans) and rng.random() < 0.3
        limits = Bounds(members[0], members[-1], np.bool_(nan))
        members = np.concatenate([members, nans[: int(nan)]])
        operands[value] = members, known(element.storage, members[:1], limits, TANGLED, False, "a test")
    grids = dict(zip(operands, np.meshgrid(*(members for members, _ in operands.values())), strict=True))
    found = elementwise(op, [operands[value][1] for value in op.operation.operands], "the op")
    assert within(found, op.function(*(grids[value] for value in op.operation.operands))).all(), text
