"""No allowed result is judged illegal, and no impossible one legal. The trees here owe nothing to spec/schedules.py."""

import functools
import itertools
import random
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import fold, region, tensor

import qreduce
from qreduce.analysis import bounds
from qreduce.analysis.elementwise import elementwise
from qreduce.analysis.possible import TANGLED, Bounds, exactly, known
from qreduce.api.running import only_executable
from qreduce.dialect.type_parser import parse_type
from qreduce.interpreter.options import Options
from qreduce.spec.arithmetic import arithmetic
from qreduce.spec.pointwise import Pointwise
from qreduce.spec.quantization import dequantize_op_quantize
from qreduce.spec.schedules import Schedule

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
seeds = st.integers(0, 2**32)


class AnySchedule(Schedule):
    """The definitions ask for a fold for each element, and get a new tree and new places for init each time."""

    def __init__(self, rng):
        self.rng = rng

    def fold(self, count, leaf, init, combine):
        row = [leaf(i) for i in range(count)]
        for _ in range(0 if init is None else max(self.rng.choice([0, 0, 1, 1, 2, 5, 12]), not row)):
            row.insert(self.rng.randint(0, len(row)), init)
        bias = self.rng.choice([0.02, 1, 1, 50])
        while len(row) > 1:
            at = min(int(self.rng.random() ** bias * (len(row) - 1)), len(row) - 2)
            row[at : at + 2] = [combine(row[at], row[at + 1])]
        return row[0]

    def permutation(self, count):
        return np.array(self.rng.sample(range(count), count), int)


def quant(storage, scale, zero=0, expressed="f32"):
    return f"!quant.uniform<{storage}:{expressed}, {scale}:{zero}>"


PROMOTIONS = [
    *[(type, type) for type in ("i1", "i4", "i8", "ui8", "i32", "i64", "f16", "bf16", "f32", "f32", "f64")],
    *[(type, type) for type in ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f4E2M1FN", "complex<f32>")],
    *[("i8", "i32"), ("i8", "ui16"), ("f16", "f32"), ("bf16", "f16"), ("f32", "f64")],
    *[(quant("i8", 0.5),) * 2, (quant("u8", 0.3, 100),) * 2, (quant("i8<-100:90>", 0.1, -20, "f16"),) * 2],
    (quant("i8", 0.3, -20), quant("i32", 0.3)),
    (quant("i8", 0.5, 3), quant("i16", 0.007, 11)),
    (quant("i16", 1.0), quant("i32", 2.0**-10)),
    (quant("i8", 0.5, 0, "bf16"), quant("i32", 0.25, 0, "bf16")),
    (quant("i8", 0.7, 5, "bf16"), quant("i16", 0.7, -9, "bf16")),
]


def element_of(name):
    return parse_type(f"tensor<{name}>", {}).element


def values(rng, name, shape):
    element, draw = element_of(name), np.random.default_rng(rng.getrandbits(32))
    if element.kind == "complex":
        return np.asarray(values(rng, "f32", shape) + np.complex64(1j) * values(rng, "f32", shape))
    if element.kind != "float":
        low, high = rng.choice([(element.min, element.max)] * 2 + [(0, element.max), (-3, 3)])
        numbers = draw.integers(max(low, element.min), min(high, element.max), shape, endpoint=True)
        return np.asarray(numbers).astype(element.dtype)
    normal = draw.standard_normal(shape)
    edges = [0.0, -0.0, 1.0, -1.0, 3.0, 1e-7, 6e4, -6e4, 3e38, -3e38, np.inf, -np.inf, np.nan]
    styles = [normal, normal, np.abs(normal), np.rint(4 * normal), normal * 10 ** draw.uniform(-4, 4, shape)]
    styles += [1 + normal / 16, np.where(draw.random(shape) < 0.2, draw.choice(edges, shape), normal)]
    return np.asarray(rng.choice(styles)).astype(element.dtype)


def identity(name, op):
    element = element_of(name)
    if element.kind == "quantized":
        return np.array({"maximum": element.min, "minimum": element.max}.get(op, element.zero_points[0]), element.dtype)
    return np.array(op == "multiply").astype(element.dtype)


def two_step_region(name):
    type = tensor((), name)
    steps = f"%p = stablehlo.multiply %b, %b : {type}\n %c = stablehlo.add %a, %p : {type}"
    return f"{{ ^bb0(%a: {type}, %b: {type}):\n {steps}\n stablehlo.return %c : {type} }}"


def picking_region(name, which):
    return f"{{ ^bb0(%a: tensor<{name}>, %b: tensor<{name}>):\n stablehlo.return {which} : tensor<{name}> }}"


class Builder:
    """A random program of core ops and companions, in which every value is a matrix."""

    def __init__(self, rng):
        self.rng, self.parameters, self.arguments, self.lines = rng, [], [], []
        self.replicas = rng.choice([None] * 5 + [2, 5])

    def argument(self, name, shape, value=None):
        lead = (self.replicas,) if self.replicas else ()
        value = values(self.rng, name, lead + shape) if value is None else np.broadcast_to(value, lead + shape)
        self.arguments.append(value)
        self.parameters.append((f"%arg{len(self.parameters)}", shape, name))
        return self.parameters[-1]

    def op(self, op, operands, shape, name, regions=(), attributes=""):
        bodies = f"({', '.join(regions)})" if regions else ""
        types = ", ".join(tensor(*operand[1:]) for operand in operands)
        head = f'%v{len(self.lines)} = "stablehlo.{op}"({", ".join(operand[0] for operand in operands)})'
        self.lines.append(f"{head} {bodies} {{{attributes}}} : ({types}) -> {tensor(shape, name)}")
        return f"%v{len(self.lines) - 1}", shape, name

    def reduction(self, x, wide):
        rng, (_, (rows, columns), name) = self.rng, x
        ops = ["add", "add", "add", "maximum", "minimum", "multiply"]
        op = rng.choice(ops + (["xor"] if name == "i1" else ["subtract"]))
        body = rng.choice(
            [region(op, wide)] * 12 + [two_step_region(wide), *(picking_region(wide, v) for v in ("%a", "%b"))]
        )
        init = self.argument(name, (), identity(name, op) if rng.random() < 0.7 else None)
        kind, size = rng.choice(["reduce", "reduce", "reduce_window", "select", "scatter"]), rng.randint(1, 3)
        window = (
            f"window_dimensions = array<i64: 1, {size}>, padding = dense<[[0, 0], [{size - 1}, 0]]> : tensor<2x2xi64>"
        )
        if self.replicas and rng.random() < 0.7:
            group = rng.sample(range(self.replicas), self.replicas)
            groups = f"replica_groups = dense<[{group}]> : tensor<1x{self.replicas}xi64>"
            return self.op("all_reduce", [x], x[1], wide, [body], groups)
        if kind == "reduce":
            reduced = self.op("reduce", [x, init], (rows,), wide, [body], "dimensions = array<i64: 1>")
            return self.op("reshape", [reduced], (1, rows), wide)
        if kind == "reduce_window":
            return self.op(kind, [x, init], x[1], wide, [body], window)
        if kind == "select":
            type, direction = tensor((), name), rng.choice(["GE", "GE", "LT", "NE"])
            compare = f"%c = stablehlo.compare {direction}, %a, %b : ({type}, {type}) -> tensor<i1>"
            select = f"{{ ^bb0(%a: {type}, %b: {type}):\n {compare}\n stablehlo.return %c : tensor<i1> }}"
            operands = [rng.choice([x, self.argument(name, x[1])]), x, init]
            return self.op("select_and_scatter", operands, x[1], wide, [select, body], window)
        indices = self.argument(
            "i32", x[1], np.int32([rng.randint(-1, 3) for _ in range(rows * columns)]).reshape(x[1])
        )
        numbers = "inserted_window_dims = [0, 1], scatter_dims_to_operand_dims = [1], index_vector_dim = 2"
        attribute = f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}>"
        return self.op("scatter", [self.argument(name, (1, 3)), indices, x], (1, 3), wide, [body], attribute)

    def companion(self, x):
        rng, (_, shape, name) = self.rng, x
        kind, other = element_of(name).kind, self.argument(name, shape)
        ops = ["add", "multiply", "maximum", "transpose", "concatenate", "compare"]
        ops += [] if kind == "boolean" else ["subtract", "divide", "negate"]
        ops += {"quantized": ["uniform_quantize", "uniform_dequantize", "abs"], "signed": ["abs"]}.get(kind, [])
        ops += ["sqrt", "floor", "abs", "exponential", "sign"] * (kind == "float") + ["convert"] * 3 * (
            kind != "quantized"
        )
        op = rng.choice(ops)
        if op == "transpose":
            return self.op(op, [x], shape[::-1], name, attributes="permutation = array<i64: 1, 0>")
        if op == "concatenate":
            return self.op(op, [x, other], (shape[0], 2 * shape[1]), name, attributes="dimension = 1 : i64")
        if op == "compare":
            direction = (
                f"comparison_direction = #stablehlo<comparison_direction {rng.choice(['EQ', 'NE', 'LT', 'GE'])}>"
            )
            mask = self.op(op, [x, rng.choice([x, other])], shape, "i1", attributes=direction)
            return self.op("select", [mask, x, other], shape, name)
        if op == "convert":
            return self.op(op, [x], shape, rng.choice(["i1", "i8", "ui32", "bf16", "f16", "f32", "f8E4M3FN"]))
        if op.startswith("uniform"):
            expressed = str(element_of(name).expressed)
            return self.op(op, [x], shape, quant("i8", 1.7, 4, expressed) if op == "uniform_quantize" else expressed)
        is_binary = op in ("add", "multiply", "maximum", "subtract", "divide")
        return self.op(op, rng.choice([[x, other], [other, x], [x, x]]) if is_binary else [x], shape, name)

    def text(self, results):
        parameters = ", ".join(f"{name}: {tensor(*type)}" for name, *type in self.parameters)
        types = ", ".join(tensor(*result[1:]) for result in results)
        lines = [*self.lines, f"return {', '.join(result[0] for result in results)} : {types}"]
        return f"func.func @main({parameters}) -> ({types}) {{\n" + "\n".join(lines) + "\n}"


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
        assert verdict == "legal" if bits(claim) in allowed else verdict == "illegal" or may_be_shuffled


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
        assert verdict == ("legal" if bits(claim) in allowed else "illegal")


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
            found, is_exact = bounds.float_product(column, init, element), False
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
