"""For every op of which the ranges claim anything, the result of any schedule lies in its range."""

import functools
import os
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import one_op
import pytest
from lint_programs import OPS as FOLDS
from lint_programs import program, quant
from support import tensor

import qreduce
from qreduce.analysis.bounds.intervals import as_array, finite, of_array, of_type, spanning
from qreduce.analysis.dataflow.facts import Facts
from qreduce.conformance.suite import all_cases
from qreduce.dialect.builder import Builder, program_of
from qreduce.dialect.types import SCALAR_TYPES, TensorType
from qreduce.interpreter.executable import Executable
from qreduce.interpreter.options import Observer, Options
from qreduce.spec.companions.contraction import Contraction
from qreduce.spec.pointwise import Pointwise
from qreduce.spec.process_grid import DeclaredGrid
from qreduce.spec.registry import OPS
from qreduce.spec.schedules import parse_schedule
from qreduce.transforms.arithmetic import with_arithmetic
from qreduce.verifier.verify import declared_grid

ROUNDS = int(os.environ.get("QREDUCE_ROUNDS", "1"))
SCHEDULES = [parse_schedule(name) for name in ("sequential", "tree", "blocked:2", "random:1")]
PLAIN = [name for name, type in SCALAR_TYPES.items() if type.kind != "complex" and str(type) == name]
QUANTIZED = [
    quant("i8", 9, 0.3),
    quant("u8", 128, 0.07, "f16"),
    quant("i8<-127:127>", -3, 3.7, "bf16"),
    quant("i4", 1, 0.6),
    quant("i16", 700, 0.011),
    quant("i32", 0, 0.3),
]
parsed = functools.lru_cache(512)(qreduce.parse)


class Outside(Observer):
    """A range says nothing of NaN, so what follows one is not looked at."""

    def __init__(self, facts):
        self.facts, self.met_nan, self.nodes = facts, False, {}
        for node in facts.graph.nodes:
            self.nodes.setdefault(node.operation.results[node.index], []).append(node)

    def evaluated(self, frame, op, operands, results):
        for value, result in zip(op.operation.results, results, strict=True):
            if self.met_nan or value not in self.nodes or not isinstance(value.type, TensorType):
                continue
            if not (result == result).any() or value.type.element.kind == "complex":
                continue
            ranges = [self.facts.ranges[node].stored for node in self.nodes[value]]
            found, claimed = of_array(result, value.type.element), spanning(end for own in ranges for end in own)
            assert claimed.holds(found), f"{op.name} of {operands} gives {found}, outside {claimed}, in {value.type}"
        self.met_nan |= any(isinstance(result, np.ndarray) and (result != result).any() for result in results)


def bounded(program, function, arguments):
    """The program, with each argument clamped to the range that it has anyway."""
    builder, values, body = Builder(), {}, function.body
    for value, array in zip(body.arguments, arguments, strict=True):
        element = value.type.element
        if array.size and element.kind != "complex" and getattr(element, "dimension", None) is None:
            ends = [builder.constant(end) for end in as_array(of_array(array, element), element)]
            low, high = (builder.op("bitcast_convert", [end], TensorType((), element)) for end in ends)
            values[value] = builder.op("clamp", [low, value, high], value.type)
    for operation in body.operations:
        builder.copy(operation, values)
    changed = replace(function.operation, regions=[replace(body, operations=builder.operations)])
    return program_of([changed if each is function.operation else each for each in program.operations], program)


def check(text, arguments, schedules=SCHEDULES[:1], replicas=None, arithmetic="standard"):
    program = with_arithmetic(parsed(text)._programs[0], arithmetic)
    grid = declared_grid(program, DeclaredGrid(replicas))

    def executable(program):
        return Executable(program, program.functions["main"], grid, on_grid=bool(replicas))

    plain = executable(program)
    if callable(arguments):
        arguments = [arguments(type) for type in plain.argument_types]
    arguments = plain.accepted(arguments)
    with np.errstate(all="ignore"):
        if any((x != x).any() for x in arguments):
            return
        program = bounded(program, program.functions["main"], arguments)
        facts, clamped = Facts(program, grid), executable(program)
        for schedule in schedules:
            products = schedule if len(schedules) > 1 else None
            options = Options(schedule=schedule, product_schedule=products, observers=(Outside(facts),))
            clamped.run(arguments, options)


def drawing(seed, *, at_the_ends=False):
    draw = random.Random(str(seed))

    def values(type):
        element = type.element
        limits = finite(element) if element.kind == "float" else of_type(element)
        spread = draw.choice([1, 3, 20, 200, 70000, 2**63])
        zero = getattr(element, "zero_points", [0])[0]
        pick = draw.uniform if element.kind == "float" else draw.randint
        near = spanning([zero - spread, zero + spread]).clipped(limits)
        low, high = sorted(pick(*near) for _ in range(2))
        if at_the_ends:
            numbers = [draw.choice([low, high])] * type.size
            numbers[draw.randrange(type.size)] = low
        else:
            inside = [low, high, min(max(zero, low), high)]
            numbers = [draw.choice(inside) if draw.random() < 0.3 else pick(low, high) for _ in range(type.size)]
        return as_array(numbers, element).reshape(type.shape)

    return values


def is_valid(text):
    try:
        findings = qreduce.verify(parsed(text))
    except qreduce.ParseError:
        return False
    return all(found.severity != "error" and found.label != "unchecked-op" for found in findings)


def elementwise_programs(name, kind):
    spelling = f'"{name}"({", ".join(f"%{i}" for i in range(len(kind.operand_fields)))})'
    if "@" in name:
        spelling = (
            f'"stablehlo.custom_call"{spelling[spelling.index("(") :]} {{call_target_name = "{name.split("@")[1]}"}}'
        )
    spelling += {
        "compare": " {comparison_direction = #stablehlo<comparison_direction LT>}",
        "reduce_precision": " {exponent_bits = 4 : i32, mantissa_bits = 2 : i32}",
    }.get(kind.label, "")
    draw = random.Random(name)
    for element in PLAIN + QUANTIZED:
        operands = [element] * len(kind.operand_fields)
        if kind.label == "select":
            operands[0] = "i1"
        expressed = element.split(":")[-2].split(",")[0] if "quant" in element else element
        results = [element, "i1", f"complex<{element}>"]
        if kind.traits.is_cast or kind.label == "bitcast_convert":
            results = [*draw.sample(PLAIN, 3), *draw.sample(QUANTIZED, 2), expressed, element]
        for result in results:
            types = ", ".join(tensor([48], each) for each in operands)
            parameters = ", ".join(f"%{i}: {tensor([48], each)}" for i, each in enumerate(operands))
            text = f"""func.func @main({parameters}) -> {tensor([48], result)} {{
              %r = {spelling} : ({types}) -> {tensor([48], result)}
              return %r : {tensor([48], result)} }}"""
            if is_valid(text):
                yield text
                if not kind.traits.is_cast:
                    break


ELEMENTWISE = [name for name, kind in OPS.items() if issubclass(kind, Pointwise) or kind.label == "bitcast_convert"]


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_an_elementwise_op_on_every_type(name):
    texts = list(elementwise_programs(name, OPS[name]))
    assert texts
    for text in texts:
        for round in range(ROUNDS):
            check(text, drawing((text, round)))


@pytest.mark.parametrize("op", FOLDS)
def test_a_fold_on_every_type(op):
    draw = random.Random(op)
    pairs = [(each, each) for each in PLAIN + QUANTIZED] + [("i8", "i32"), ("ui8", "i16"), ("bf16", "f32")]
    pairs += [(QUANTIZED[0], quant("i32", 0, 0.3)), (QUANTIZED[0], quant("i16", 5, 0.7))]
    pairs += [(QUANTIZED[2], quant("u16", 61537, 3.7, "bf16")), (QUANTIZED[1], quant("i16", 0, 0.07, "f16"))]
    for round in range(ROUNDS):
        for element, accumulator in pairs if op == "reduce" or ROUNDS > 1 else draw.sample(pairs, 8):
            is_collective, is_float = op in ("all_reduce", "reduce_scatter"), element[0] in "fb"
            count = 3 if is_collective else draw.choice([2, 5, 40])
            zero = element.rsplit(":", 1)[1][:-1] if "quant" in element else "false" if element == "i1" else 0
            init = "1.0" if "E8M0" in element else "0.0" if is_float else zero
            for reducer in ("add", draw.choice(["maximum", "minimum", "multiply"])):
                text = program(op, count, element, accumulator, reducer=reducer, init=init)
                values = drawing((text, round), at_the_ends=draw.random() < 0.7)

                def arguments(type, values=values):
                    is_indices = op == "scatter" and type.element is SCALAR_TYPES["i32"]
                    return np.zeros(type.shape, np.int32) if is_indices else values(type)

                check(text, arguments, SCHEDULES, count if is_collective else None)


CONVOLUTION = (
    "stablehlo.convolution(%0, %1) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], "
    "window = {pad = [[2, 2]], lhs_dilate = [2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}"
)
PER_AXIS = "!quant.uniform<i8:f32:2,{0.3,0.007}>"


@pytest.mark.parametrize("arithmetic", ["standard", "fixed-double"])
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_dot_and_a_convolution_on_every_type(is_constant, arithmetic):
    rows = [(each, each, each) for each in PLAIN] + [("i8", "i8", each) for each in ("i16", "i32", "f16", "f32")]
    rows += [("bf16", "bf16", "f32"), ("f32", quant("i8", 0, 0.3), "f32")]
    quantized = [
        (QUANTIZED[0], weights, result)
        for weights in (quant("i8", 0, 0.3), PER_AXIS)
        for result in (quant("i32", 0, 0.09), quant("i32", 5, 0.7), QUANTIZED[0])
    ]
    for round in range(ROUNDS):
        for lhs, rhs, result in rows * (arithmetic == "standard") + quantized:
            for op, shapes in (
                ("stablehlo.dot_general %0, %1, contracting_dims = [1, 2] x [0, 1]", ([2, 3, 4], [3, 4, 2], [2, 2])),
                (CONVOLUTION, ([1, 2, 4], [3, 4, 2], [1, 5, 2])),
            ):
                x, w, r = map(tensor, shapes, (lhs, rhs, result))
                text = (
                    f"func.func @main(%0: {x}, %1: {w}) -> {r} {{\n %r = {op} : ({x}, {w}) -> {r}\n return %r : {r} }}"
                )
                if is_constant and "i1" not in (rhs, lhs) and rhs[0] not in "fb":
                    weights = drawing((text, round))(qreduce.parse(text)._programs[0].functions["main"].type.inputs[1])
                    line = f"%1 = stablehlo.constant dense<{weights.astype(object).tolist()}> : {w}"
                    text = text.replace(f", %1: {w}", "").replace("{\n", f"{{\n{line}\n", 1)
                elif is_constant:
                    continue
                check(text, drawing((text, round), at_the_ends=True), SCHEDULES[:2], arithmetic=arithmetic)


def test_the_ops_that_move_elements():
    """On the valid program that each one's constraints are tested with."""
    blocks = (Path(__file__).parents[1] / "companions/constraints.txt").read_text().split("\n\n")[1:]
    texts = [one_op.program(" ".join(op.split()), rest.split("\n")[0]) for op, rest in (b.split("::") for b in blocks)]
    checked = 0
    for text in texts:
        kinds = [OPS.get(each.name) for each in qreduce.parse(text)._programs[0].functions["main"].body.operations]
        if kinds[0] and (kinds[0].traits.moves or issubclass(kinds[0], Contraction)) and "complex" not in text:
            try:
                check(text, drawing(text))
                checked += 1
            except (
                qreduce.InvalidProgram,
                qreduce.InputError,
                qreduce.Unsupported,
            ):  # random sizes or groups that do not fit
                pass
    assert checked >= 12


def test_the_value_cases_of_the_suite():
    cases = [case for case in all_cases() if case.kind == "value" and "?" not in case.text and case.arguments]
    for case in random.Random(0).sample(cases, min(15 * ROUNDS, len(cases))):
        check(case.text, case.arguments, SCHEDULES[::3])
