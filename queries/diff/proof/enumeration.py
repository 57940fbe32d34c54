"""Compares two scalar terms on every value of what they depend on, or on a sample of those."""

import copy
import math
import sys
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ....analysis.bits import same
from ....dialect.rounding import round_to_float
from ....dialect.types import I64, Array
from ....spec.arithmetic import float_info, make_complex
from ....spec.conversion import from_bits, to_bits
from ...comparing import distance, numbers
from . import polynomials
from .budget import Budget
from .terms import Term, cone

Point = dict[Term, Array]

_MOST_POINTS, _MOST_WORK = 1 << 24, 1 << 29
_MOST_DRAWN = 1 << 11
_CHUNK, _ROOM = 1 << 16, 1 << 24


class Question:
    """Are two terms equal wherever `given` is true? The `variables` take any values, whatever they are made of."""

    def __init__(self, one: Term, other: Term, given: Term | None = None, cuts: Collection[Term] = ()) -> None:
        self.one, self.other, self.given = one, other, given
        terms = cone([one, other, *([given] if given else [])], lambda term: term in cuts)
        self.variables = [term for term in terms if term.name == "variable" or term in cuts]
        self.steps = [term for term in terms if term.name != "variable" and term not in cuts]
        self.cost = sum(len(term.operands) for term in self.steps) + len(self.variables) + 1

    @property
    def points(self) -> float:
        return math.prod(term.count for term in self.variables) if len(self.variables) <= 32 else math.inf

    @property
    def is_small(self) -> bool:
        return self.points <= _MOST_POINTS and self.points * self.cost <= _MOST_WORK

    def enumerated(self, budget: Budget) -> list[Point]:
        """Some points at which they differ. With none, they are equal."""
        for point in self.every_point():
            if found := self.differences(point, budget):
                return found
        return []

    def every_point(self) -> Iterator[Point]:
        total, chunk = int(self.points), max(min(_CHUNK, _ROOM // self.cost), 1)
        for start in range(0, total, chunk):
            rest, point = np.arange(start, min(start + chunk, total)), {}
            for term in self.variables:
                rest, position = np.divmod(rest, term.count)
                point[term] = term.nth(position)
            yield point

    def sampled(self, budget: Budget) -> list[Point]:
        budget.spend(len(self.variables))
        if len(self.variables) > _MOST_DRAWN:
            return []
        random, size = (
            np.random.default_rng(0),
            max(min(1 << 14, (1 << 21) // self.cost, (1 << 16) // (len(self.variables) or 1)), 32),
        )
        constants = [term for term in self.steps if term.name == "constant"][:64]
        styles = random.integers(0, 6, size)
        point, groups = Point(), dict[object, list[Term]]()
        for x in self.variables:
            groups.setdefault((x.type, x.low, x.high) if x.is_whole else x.type, []).append(x)
        for group in groups.values():
            values = _drawn(group[0], random, np.tile(styles, len(group)), constants)
            point.update(zip(group, values.reshape(len(group), size), strict=True))
        return self.differences(point, budget)

    def values(self, point: Point, budget: Budget) -> Point:
        values = dict(point)
        size = max((x.size for x in point.values()), default=1)
        for term in self.steps:
            budget.spend(len(term.operands) * (0.2 + size / 8000))
            values[term] = term.evaluate([values[operand] for operand in term.operands])
        return values

    def differences(self, point: Point, budget: Budget) -> list[Point]:
        """The first, and the widest between finite numbers."""
        values, type = self.values(point, budget), self.one.type
        shape = next((x.shape for x in point.values()), (1,))
        one, other = (np.broadcast_to(values[term], shape) for term in (self.one, self.other))
        differs = ~same(one, other) & (values[self.given] if self.given else True)
        if not differs.any():
            return []
        gaps = distance(one, other, type) / (1 + np.abs(numbers(one, type)))
        places = np.argmax(np.where(differs & np.isfinite(gaps), gaps + 1, differs / 2)), np.argmax(differs)
        return [{term: np.asarray(x[at]) for term, x in point.items()} for at in dict.fromkeys(places)]


def shared(one: Term, other: Term) -> set[Term]:
    """What both are computed from, as near to them as can be."""
    common = {term for term in set(cone([one])) & set(cone([other])) if term.name != "constant"}
    return common.intersection(cone([one, other], lambda term: term in common))


def with_sum_as_variable(one: Term, other: Term) -> tuple[Term, Term] | None:
    """A long sum is lost among the monomials once it is scaled. These terms have a variable in its place."""
    terms = cone([one, other])
    sums = [{key: n for key, n in term.data.items() if key} for term in terms if term.name == "polynomial"]
    longest = max(map(len, sums), default=0)
    if longest < 2:
        return None
    common = next(each for each in sums if len(each) > max(longest // 2, 1))
    divisor = math.gcd(*common.values())
    common = {key: n // divisor for key, n in common.items()}
    variable, (first, unit) = Term(-1, "variable", I64, (), sys.maxsize), next(iter(common.items()))
    variable.low, variable.high = polynomials.extremes(common)
    if variable.low < I64.min or variable.high > I64.max:
        return None
    copies: dict[Term, Term] = {}
    for term in terms:
        copies[term] = own = copy.copy(term)
        own.operands = tuple(copies[operand] for operand in term.operands)
        if term.name == "polynomial":
            factor = term.data.get(first, 0) // unit
            holds_it = factor and all(term.data.get(key) == factor * n for key, n in common.items())
            rest = {key: n for key, n in term.data.items() if not (holds_it and key in common)}
            own.data = {tuple(copies[x] for x in key): n for key, n in rest.items()}
            own.data |= {(variable,): factor} if holds_it else {}
            own.operands = tuple(dict.fromkeys(x for key in own.data for x in key))
    return copies[one], copies[other]


def _drawn(term: Term, random: np.random.Generator, styles: Array, constants: Sequence[Term]) -> Array:
    """At one point most variables have one style: any bits, small numbers, edges, constants, or all least or most."""
    size, type = len(styles), term.type
    styles = np.where(random.random(size) < 0.1 * (styles < 4), random.integers(0, 4, size), styles)
    if type.kind == "complex":
        part = Term(0, "variable", type.part, (), None)
        return make_complex(*(_drawn(part, random, styles, constants) for _ in range(2)))
    if term.is_whole:
        last = term.count - 1
        near = [x.low + d - term.low for x in constants if x.is_whole for d in (-1, 0, 1)]
        pools = [number - term.low for number in range(-4, 9)], [0, 1, last - 1, last, -term.low], near, [0], [last]
        picks = [
            random.choice(np.array([min(max(n, 0), last) for n in pool or [0]], np.uint64), size) for pool in pools
        ]
        anything = random.integers(0, last, size, np.uint64, endpoint=True)
        if term.low <= 0 <= term.high:  # half are of any magnitude, as a wide value mostly saturates what follows
            moved = np.rint(random.choice([-1, 1], size) * 2 ** random.uniform(0, min(last.bit_length(), 62), size))
            moved = np.clip(moved.astype(np.int64), term.low, min(term.high, I64.max))
            anything[::2] = (moved.view(np.uint64) + np.uint64(-term.low))[::2]
        return term.nth(np.choose(styles, [anything, *picks]))
    info = float_info(type)
    edges = np.array([0, 1, 0.5, np.inf, np.nan, info.max, info.smallest_normal, info.smallest_subnormal], np.float64)
    own = np.array([1.0, *(float(x.data) for x in constants if x.type.kind == "float")])
    halves = random.integers(-16, 17, size) / 2
    signs = random.choice([-1.0, 1.0], size)
    near = random.choice(own, size) * np.where(random.random(size) < 0.5, signs, halves)
    wide = [halves, random.choice(edges, size) * signs, near, random.standard_normal(size), signs * 0]
    bits = [to_bits(round_to_float(x, type.dtype), type).astype(np.uint64) for x in wide]
    bits[2] += random.integers(-1, 2, size).astype(np.uint64)
    anything = random.integers(0, term.count - 1, size, np.uint64, endpoint=True)
    return from_bits(np.choose(styles, [anything, *bits]), type)
