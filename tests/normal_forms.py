"""Random formulas over all types: each normal form must have the values of the ops that it stands for.

python tests/normal_forms.py FIRST_SEED LAST_SEED
"""

import random
import sys

import numpy as np

from qreduce.analysis.bits import same
from qreduce.dialect.types import I1, SCALAR_TYPES
from qreduce.queries.diff.proof.budget import Budget
from qreduce.queries.diff.proof.enumeration import Question
from qreduce.queries.diff.proof.heads import applying, bitcasting, clamping, comparing, converting, selecting
from qreduce.queries.diff.proof.scalars import Scalars
from qreduce.spec.conversion import constant, convert, from_bits

INTEGERS = [SCALAR_TYPES[f"{sign}i{bits}"] for bits in (4, 8, 16, 32, 64) for sign in ("", "u")]
FLOATS = [SCALAR_TYPES[name] for name in ("f8E4M3FN", "f8E5M2", "bf16", "f16", "f32", "f32", "f64")]
SHARED = "add subtract multiply maximum minimum maximum minimum divide"
ON_INTEGERS = f"{SHARED} remainder and or xor shift_left shift_right_arithmetic shift_right_logical".split()
UNARY = {
    "float": "negate abs floor ceil round_nearest_even round_nearest_afz sqrt sign",
    "signed": "negate abs not sign",
}
NUMBERS = [0, 0, 1, 1, -1, 2, 3, 4, 7, 8, 16, 100, 127, -128, 255, 256, 2049, 32767, 65535]
REALS = [-0.0, 0.5, -0.5, 0.25, 0.1, 1.5, 1e-3, 6e4, 2.0**-14, 2.0**-126, 2.0**127, np.inf, -np.inf, np.nan]
POINTS = 256


def numbers(type):
    if type.kind == "float":
        return convert(np.array(NUMBERS + REALS), SCALAR_TYPES["f64"], type)
    listed = [*NUMBERS, type.min, type.max, type.max // 2 + 1]
    return from_bits(np.array([number % 2**64 for number in listed], np.uint64), type)


def check(seed):
    pick, bits, scalars = random.Random(seed), np.random.default_rng(seed), Scalars(Budget())
    types = [*pick.sample(INTEGERS, pick.randint(1, 3)), *pick.sample(FLOATS, pick.randint(0, 2))]
    point, made, lines = {}, [], []
    for number, type in enumerate([pick.choice(types)] * 2 + [pick.choice(types)]):
        anything = from_bits(bits.integers(0, 2**64, POINTS, np.uint64), type)
        values = np.where(bits.random(POINTS) < 0.5, anything, bits.choice(numbers(type), POINTS))
        made.append((scalars.variable(number, type), values))
        point[made[-1][0]] = values

    def operand(type, fixed=0.4):
        alike = [each for each in made if each[0].type is type]
        if alike and pick.random() > fixed:
            return pick.choice(alike[-3:] if pick.random() < 0.7 else alike)
        value = constant(pick.randint(0, 1), I1) if type is I1 else np.asarray(pick.choice(numbers(type)))
        return scalars.constant(value), np.broadcast_to(value, POINTS)

    for _ in range(24):
        x = pick.choice(made[-2:] if pick.random() < 0.7 else made)
        type, kind = x[0].type, pick.random()
        if kind < 0.25:
            target = pick.choice([each for each in [*types, *types, I1] if each is not type])
            keeps_bits = target.bits == type.bits and type.is_integer and pick.random() < 0.3
            head, operands = (bitcasting if keeps_bits else converting)(type, target), [x]
        elif kind < 0.33:
            head, operands = comparing(pick.choice(["EQ", "NE", "LT", "LE", "GT", "GE"]), type), [x, operand(type)]
        elif kind < 0.42:
            head, operands = selecting(type), [operand(I1, 0), *pick.sample([x, operand(type)], 2)]
        elif kind < 0.48 and type is not I1:
            head, operands = clamping(type), [operand(type, 0.9), x, operand(type, 0.9)]
        elif kind < 0.58:
            head, operands = applying(pick.choice(UNARY.get(type.kind, "not").split()), type, 1), [x]
        else:
            names = ["and", "or", "xor"] if type is I1 else ON_INTEGERS if type.is_integer else SHARED.split()
            head, operands = applying(pick.choice(names), type), [x, operand(type)][:: pick.choice([1, 1, -1])]
        term = scalars.apply(head, [term for term, _ in operands])
        values = np.asarray(head.function(*(values for _, values in operands)))
        shown = [f"%{x.number}" if x.name != "constant" else str(x.data) for x, _ in operands]
        lines.append(f"%{term.number} = {head.name} {head.detail or ''} {', '.join(shown)} : {type} -> {head.type}")
        found = np.broadcast_to(Question(term, term).values(point, scalars.budget)[term], POINTS)
        is_bounded = not term.is_whole or term.low <= min(map(int, values)) <= max(map(int, values)) <= term.high
        assert term.type is head.type and same(found, values).all() and is_bounded, "\n".join([f"seed {seed}", *lines])
        made += [(term, values)] * (term.name != "constant")


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        for seed in range(int(sys.argv[1]), int(sys.argv[2])):
            check(seed)
