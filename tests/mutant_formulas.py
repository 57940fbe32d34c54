"""Holds each way of deciding one element to brute force, on random formulas and their mutants.

    python tests/mutant_formulas.py FIRST_SEED LAST_SEED

`diff` would enumerate questions this small, so here the other ways are asked directly.
"""

import random
import sys
from collections import Counter
from unittest import mock

import numpy as np

from qreduce.analysis.bits import same
from qreduce.dialect.types import SCALAR_TYPES
from qreduce.queries.diff.proof import stairs
from qreduce.queries.diff.proof.budget import Budget
from qreduce.queries.diff.proof.enumeration import Question, with_sum_as_variable
from qreduce.queries.diff.proof.heads import applying, comparing, converting, literal, selecting
from qreduce.queries.diff.proof.scalars import Scalars
from qreduce.queries.diff.proof.stretches import by_stretches
from qreduce.spec.conversion import constant

INTEGERS, FLOATS = (
    [SCALAR_TYPES[name] for name in names.split()] for names in ("i16 i32 ui32 i64 ui16 i8", "f16 f32 bf16 f64")
)
ON_BOTH = ["add", "subtract", "multiply", "divide", "maximum", "minimum"]
ON_INTEGERS = [*ON_BOTH, "and", "remainder", "shift_right_arithmetic", "shift_right_logical", "shift_left", "xor"]
ROUNDINGS = ["round_nearest_even", "round_nearest_afz", "floor", "negate", "abs"]
DIRECTIONS = ["LT", "LE", "GT", "GE", "EQ", "NE"]


def number(draw, type):
    if type.kind == "float":
        return literal(constant(draw.choice([0.0, -0.0, 1.0, 0.5, 0.3, 3.0, -2.0, 127.0, -128.0, 0.05, np.inf]), type))
    return literal(constant(draw.choice([1, 2, 3, 4, 7, 8, 15, 31, 100, 255, 9363, 21846, -1, -8, -77]), type))


def formula(draw, depth, type, inputs, types):
    """A head and its operands, or the position of an input."""

    def part(type=type, less=1):
        return formula(draw, depth - less, type, inputs, types)

    if depth <= 0:
        i = draw.randrange(len(inputs))
        return i if inputs[i] is type else (converting(inputs[i], type), i)
    name, fixed, kind = draw.choice(ON_INTEGERS if type.is_integer else ON_BOTH), (number(draw, type),), draw.random()
    if kind < 0.4:
        return applying(name, type), part(), fixed
    if kind < 0.55:
        return applying(draw.choice([name, "add", "subtract"]), type), part(), part(less=2)
    if kind < 0.65:
        test = comparing(draw.choice(DIRECTIONS), type), part(), draw.choice([fixed, part(less=3)])
        return selecting(type), test, part(less=2), draw.choice([fixed, part(less=3)])
    if kind < 0.8 and type.kind != "unsigned":
        return applying(draw.choice(ROUNDINGS[3:] if type.is_integer else ROUNDINGS), type, 1), part()
    if kind < 0.85:
        return applying("minimum", type), (applying("maximum", type), part(), (number(draw, type),)), fixed
    source = draw.choice([each for each in types if each is not type])
    inner = part(source)
    is_rounded = source.kind == "float" and type.is_integer
    return converting(source, type), (applying(draw.choice(ROUNDINGS[:2]), source, 1), inner) if is_rounded else inner


def mutated(draw, node):
    if isinstance(node, int):
        return node
    head, *operands = node
    if not operands:
        value = head.function()
        near = np.nextafter(value, constant(1000, head.type)) if head.type.kind == "float" else value + 1
        return (draw.choice([number(draw, head.type), literal(np.asarray(near, value.dtype))]),)
    if head.name == "compare" and draw.random() < 0.5:
        return comparing(draw.choice(DIRECTIONS), head.operands[0]), *operands
    if head.name in ON_INTEGERS and draw.random() < 0.2:
        return applying(draw.choice(ON_INTEGERS if head.type.is_integer else ON_BOTH), head.type), *operands
    i = draw.randrange(len(operands))
    return head, *operands[:i], mutated(draw, operands[i]), *operands[i + 1 :]


def applied(node, apply, inputs):
    return inputs[node] if isinstance(node, int) else apply(node[0], [applied(x, apply, inputs) for x in node[1:]])


def trials(seed, solved=None):
    """For each mutant: the way that was asked, whether the mutant is right, and whether the way said so or None."""
    draw, scalars = random.Random(seed), Scalars(Budget())
    if seed % 3 == 0:
        low = draw.choice([-2048, 0, -32768, 30000])
        types = INTEGERS + FLOATS[:2] * (seed % 2)
        variables = [scalars.variable(0, INTEGERS[0], (low, min(low + 4095, 32767)))]
    elif seed % 3 == 1:
        types, variables = FLOATS[:3] + INTEGERS[:2], [scalars.variable(0, FLOATS[draw.choice([0, 2])])]
    else:
        types = FLOATS + INTEGERS[1:3]
        variables = [scalars.variable(i, INTEGERS[-1], draw.choice([(-8, 7), (112, 127)])) for i in range(3)]
    grids = np.meshgrid(*(np.arange(x.count) for x in variables), sparse=True)
    point = {x: x.nth(grid) for x, grid in zip(variables, grids, strict=True)}

    def read(node):
        term = applied(node, scalars.apply, variables)
        values = applied(node, lambda head, operands: np.asarray(head.function(*operands)), list(point.values()))
        assert same(*np.broadcast_arrays(Question(term, term).values(point, Budget())[term], values)).all(), seed
        assert not term.is_whole or term.low <= int(values.min()) <= int(values.max()) <= term.high, seed
        return term, values

    first = formula(draw, 4, draw.choice(INTEGERS if seed % 3 == 0 else types), [x.type for x in variables], types)
    one, expected = read(first)
    for second in {mutated(draw, first): None for _ in range(8)}.keys() - {first}:
        other, values = read(second)
        question, is_right = Question(one, other), bool(same(*np.broadcast_arrays(expected, values)).all())
        if one is other or not question.variables:
            yield "normal form", is_right, one is other or None
            continue
        with mock.patch.object(stairs, "_FEW", 16):
            if solved:
                way, found = "solver", solved(question, Budget(1))
                found = found and (question.differences({x: y[None] for x, y in found[0].items()}, Budget()) or None)
            elif len(variables) == 1:
                way = "stairs" if variables[0].is_whole else "stretches"
                found = (stairs.by_stairs if variables[0].is_whole else by_stretches)(question, Budget())
            else:
                general = (pair := with_sum_as_variable(one, other)) and Question(*pair)
                way, found = "sums", [] if general and general.is_small and not general.enumerated(Budget()) else None
        yield way, is_right, None if found is None else not found


if __name__ == "__main__":
    tally = Counter()
    with np.errstate(all="ignore"):
        for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
            for way, is_right, answer in trials(seed):
                assert answer in (None, is_right), seed
                tally[way, "right" if is_right else "wrong", "undecided" if answer is None else "decided"] += 1
    for key, count in sorted(tally.items()):
        print(count, *key)
