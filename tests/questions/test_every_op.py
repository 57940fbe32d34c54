"""For every op and element type, what `judge` allows for bounded operands holds each result of operands within."""

import os
import random
from pathlib import Path

import numpy as np
import one_op
import pytest
from lint_programs import OPS as FOLDS
from lint_programs import program, quant
from random_reductions import element_of

import qreduce
from qreduce.analysis.bounds.assumptions import DEFAULT_ASSUMPTIONS
from qreduce.analysis.bounds.bounds import hull
from qreduce.analysis.bounds.value_sets import TANGLED, Undecidable, exactly, known
from qreduce.api.running import only_executable
from qreduce.dialect.attributes import Enum, Number
from qreduce.dialect.builder import Builder, program_of
from qreduce.dialect.types import F64, I1, I32, SCALAR_TYPES, scalar_tensor
from qreduce.interpreter.options import Options
from qreduce.queries.judge.abstract_run import AbstractRun
from qreduce.queries.judge.arithmetics import under_arithmetics
from qreduce.queries.judge.elementwise import elementwise
from qreduce.spec.arithmetic import complex_of
from qreduce.spec.conversion import convert, from_bits
from qreduce.spec.pointwise import Pointwise
from qreduce.spec.registry import OPS
from qreduce.spec.schedules import parse_schedule

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ROUNDS = int(os.environ.get("QREDUCE_ROUNDS", "1"))
LIMITS = qreduce.Limits()
PLAIN = [name for name, type in SCALAR_TYPES.items() if str(type) == name]
QUANTIZED = [quant("i8", 9, 0.3), quant("u8", 128, 0.07, "f16"), quant("i8<-127:127>", -3, 3.7, "bf16")]
QUANTIZED += [quant("i4", 1, 0.6), quant("i32", 0, 0.3)]
ELEMENTS = [*(SCALAR_TYPES[name] for name in PLAIN), *map(element_of, QUANTIZED)]
ATTRIBUTES = {
    "compare": [{"comparison_direction": Enum("comparison_direction", word)} for word in ("LT", "GE", "EQ", "NE")],
    "reduce_precision": [{"exponent_bits": Number(3, I32), "mantissa_bits": Number(1, I32)}],
}


def drawn(rng, element, shape, wildness):
    """Three values for each element, which are often close and sometimes one."""
    type, shape = element.storage, (3, *shape)
    if type.kind == "complex":
        parts = (drawn(rng, type.part, shape[1:], wildness) for _ in range(2))
        return np.stack(list(parts), -1).view(type.dtype)[..., 0]
    scale = (9 if type.is_integer else 2) * rng.choice([0.1, 1, 1, 9], shape[1:])
    reals = scale * (rng.normal(size=shape[1:]) + rng.choice([0, 0.001, 0.1, 1], shape[1:]) * rng.normal(size=shape))
    reals = np.where(rng.random(shape) < wildness, rng.choice([0, -0.0, 1, -1, np.inf, -np.inf, np.nan], shape), reals)
    values = convert(reals + getattr(element, "zero_points", [0])[0], F64, type)
    noise = from_bits(rng.integers(0, 1 << type.bits, shape, "u8"), type)
    values = np.where(rng.random(shape) < wildness, noise, values)
    return np.clip(values, element.min, element.max).astype(type.dtype) if element.kind == "quantized" else values


def around(values, element):
    return known(element.storage, values[:1], hull(values, element.storage), TANGLED, False, "a test")


def assert_admitted(possible, results, element, *context):
    is_wrong = ~possible.admits(results, element.storage)
    assert not is_wrong.any(), (*context, np.argwhere(is_wrong)[0], results[is_wrong][0])


def instances(kind, rng):
    for element in ELEMENTS:
        operands = [element if element in row.elements else I1 for row in kind.operand_fields]
        results = [element, I1, element.storage.part, complex_of(element.storage) or I1]
        if kind.traits.is_cast:
            results = [element.expressed, *(ELEMENTS[i] for i in rng.choice(len(ELEMENTS), 4)), *ELEMENTS[-2:]]
        for attributes in ATTRIBUTES.get(kind.label, [{}]) if operands[-1] is element else ():
            for result in dict.fromkeys(results):
                builder = Builder()
                values = [builder.value(scalar_tensor(each)) for each in operands]
                builder.emit("stablehlo.add", values, [scalar_tensor(result)], attributes)
                if not (op := kind(builder.operations[0], program_of([]))).violations() and not op.why_unsupported():
                    yield op
                    if not kind.traits.is_cast:
                        break


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if issubclass(op, Pointwise) and "@" not in name])
def test_an_elementwise_op_on_every_type(name):
    rng = np.random.default_rng(list(name.encode()))
    ops = list(instances(OPS[name], rng))
    assert ops
    for op in ops:
        operands = [drawn(rng, element, (100 * ROUNDS,), 0.05) for element in op.elements]
        mixed = [x[rng.integers(0, 3, 6)] for x in operands]
        results, context = np.asarray(op.function(*mixed)), (op.operand_types, op.result)
        bounded = elementwise(op, list(map(around, operands, op.elements)), name)
        assert_admitted(bounded, results, op.result.element, *context)
        assert_admitted(elementwise(op, [exactly(x[0]) for x in mixed], name), results[0], op.result.element, *context)


def check(text, rng, replicas=None, given=None, *, is_thorough=False):
    """Whether the results have bounds. `given` has arguments by their position."""
    executable = only_executable(text, None, replicas, None, LIMITS)
    executables, wildness = list(under_arithmetics(executable, None).values()), rng.choice([0, 0, 0.05])
    arguments = [drawn(rng, type.element, type.shape, wildness) for type in executable.argument_types]
    for position, values in (given or {}).items():
        arguments[position][:] = values
    bounded = [around(x, type.element) for x, type in zip(arguments, executable.argument_types, strict=True)]
    is_bounded = True
    for possible, rows in ((bounded, (1, 2)), ([exactly(x[0]) for x in arguments], (0, 0))):
        runs = []
        for row, name in zip(rows, ("tree", f"random:{rng.integers(99)}"), strict=True):
            options = Options(schedule=parse_schedule(name), product_schedule=parse_schedule(name))
            runs.append(executables[rng.integers(len(executables))].run([x[row, ...] for x in arguments], options))
        try:
            allowed = AbstractRun(executables, LIMITS, DEFAULT_ASSUMPTIONS, is_thorough=is_thorough).results(possible)
        except Undecidable:
            is_bounded = False
            continue
        for own, type, *results in zip(allowed, executable.result_types, *runs, strict=True):
            assert_admitted(own, np.stack(results), type.element, text, arguments, rows)
            is_bounded &= own.is_bounded.all()
    return is_bounded


def sample(items, count, seed):
    """All of them in a long test."""
    return items * ROUNDS if ROUNDS > 1 else random.Random(seed).sample(items, count)


@pytest.mark.parametrize("op", FOLDS)
def test_a_fold_on_every_type(op):
    rng, is_collective = np.random.default_rng(list(op.encode())), op in ("all_reduce", "reduce_scatter")
    pairs = [(each, each) for each in PLAIN + QUANTIZED] + [("i8", "i32"), ("bf16", "f32"), ("f32", "f64")]
    pairs += [(QUANTIZED[0], QUANTIZED[-1]), (QUANTIZED[0], quant("i16", 5, 0.7))]
    for element, accumulator in sample(pairs, len(pairs) if op == "reduce" else 6, op):
        count = 3 if is_collective else int(rng.choice([2, 5, 40]))
        for reducer in ("add", rng.choice(["maximum", "minimum", "multiply"])):
            init = f"{int(reducer == 'multiply' or 'E8M0' in element)}" + ".0" * (element[0] in "fbtc")
            init = f"({init}, 0.0)" if "complex" in element else "false" if element == "i1" else init
            init = element.rsplit(":", 1)[1][:-1] if "quant" in element else init
            text = program(op, count, element, accumulator, reducer=reducer, init=init)
            check(text, rng, count if is_collective else None, {1: 0} if op == "scatter" else None)


BLOCKS = (Path(__file__).parents[1] / "companions/constraints.txt").read_text().split("\n\n")[1:]
EXAMPLES = [(" ".join(op.split()), rest.split("\n")[0]) for op, rest in (block.split("::", 1) for block in BLOCKS)]
GIVEN = {"ragged_dot": {2: [2, 3]}, "dynamic_reshape": {1: [1, 2, 2]}, "dynamic_broadcast_in_dim": {1: [2, 2, 3]}}


def test_the_other_ops_on_every_type():
    """On the program that each one's constraints are tested with, and on its like with other elements."""
    rng, checked, bounded = np.random.default_rng(0), set(), set()
    for op, signature in EXAMPLES:
        name = op.split("(")[0].split()[0].strip('"')
        kind, own = OPS[name], "f32" if "f32" in signature else "i8"
        if issubclass(kind, Pointwise) or "?" in signature or "!stablehlo" in signature or "@main" in op:
            continue
        for element in [own, *sample(PLAIN + QUANTIZED, 3, op)]:
            text = one_op.program(op, signature).replace(f"{own}>", f"{element}>")
            replicas = 2 if "groups =" in op or "pairs =" in op else None
            try:
                if check(text, rng, replicas, GIVEN.get(kind.label, {1: 0} if "dynamic_root" in op else None)):
                    bounded.add(kind.label)
                checked.add(kind.label)
            except (qreduce.InvalidProgram, qreduce.Unsupported):
                pass
    assert len(checked) >= 35
    assert {"dot_general", "convolution", "einsum", "unary_einsum", "ragged_dot", "broadcast_add"} <= bounded
