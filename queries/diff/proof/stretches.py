"""Decides a question about one wide float, on many stretches of its values at once: quantizing, rounding, clamping.

Monotone ops take the ends of a stretch to the ends of another. A stretch that tells nothing is halved.
"""

import itertools
from typing import NamedTuple

import numpy as np

from ....analysis.bits import order_key, same
from ....dialect.types import Array
from ....spec.arithmetic import float_info
from ....spec.conversion import constant, from_bits, to_bits
from ....spec.registry import traits_of
from .budget import Budget
from .enumeration import Point, Question
from .heads import IEEE
from .terms import Term

_MOST_STRETCHES = 1 << 18


class Range(NamedTuple):
    """On each stretch. One that is known holds a NaN only if it holds nothing else."""

    low: Array
    high: Array
    is_known: Array
    alias: Array  # 1 more than the number of a term that it equals there, and negative if it has the other sign

    @property
    def is_single(self) -> Array:
        return np.asarray(self.is_known & same(self.low, self.high))

    @property
    def is_ordered(self) -> Array:
        return np.asarray(self.is_known & (self.low == self.low))

    def where(self, condition: Array, other: "Range") -> "Range":
        return Range(*(np.where(condition, a, b) for a, b in zip(self, other, strict=True)))


def by_stretches(question: Question, budget: Budget) -> list[Point] | None:
    """As `Question.enumerated`, or None if that is not found out."""
    (x,), type = question.variables, question.variables[0].type
    if type.name not in IEEE or any(term.type.kind == "complex" or _reads_bits(term) for term in question.steps):
        return None
    infinity, sign = int(to_bits(constant(np.inf, type), type)), 1 << type.bits - 1
    nan = infinity + (1 << float_info(type).nmant - 1)
    near, far = np.array([[0, sign, nan], [infinity, sign + infinity, nan]], np.uint64)
    while 0 < len(near) <= _MOST_STRETCHES:
        ends = from_bits(near, type), from_bits(far, type)
        if found := question.differences({x: np.concatenate(ends)}, budget):
            return found
        low, high = np.where(near >= sign, ends[::-1], ends)
        ranges = {x: Range(low, high, np.ones(len(near), bool), np.full(len(near), x.number + 1))}
        for term in question.steps:
            budget.spend(len(term.operands) * (1 + len(near) / 1000))
            ranges[term] = range_of(term, [ranges[operand] for operand in term.operands], len(near))
        one, other = ranges[question.one], ranges[question.other]
        is_open = ~(one.is_single & other.is_single) & (one.alias != other.alias) & (far - near > 1)
        near, far = near[is_open], far[is_open]
        middle = near + (far - near) // np.uint64(2)
        near, far = np.concatenate([near, middle + np.uint64(1)]), np.concatenate([middle, far])
    return None if len(near) else []


def _reads_bits(term: Term) -> bool:
    """Then one NaN does not stand for all."""
    is_total = term.name == "compare" and term.head is not None and term.head.detail[1]
    return is_total or (term.name == "bitcast_convert" and not term.operands[0].is_whole)


def range_of(term: Term, operands: list[Range], count: int) -> Range:
    own, traits = np.full(count, term.number + 1), traits_of(term.name)
    if term.name == "constant":
        value = np.broadcast_to(term.data, count)
        return Range(value, value, np.ones(count, bool), own)
    if term.name == "select":
        pred, found = operands[0].is_single, operands[1].where(operands[0].low, operands[2])
        return found._replace(is_known=found.is_known & pred, alias=np.where(pred, found.alias, own))
    is_single = np.all([x.is_single for x in operands], axis=0)
    if traits.is_cast and term.operands[0].is_whole and term.type.name in IEEE:
        return Range(term.evaluate([operands[0].low]), term.evaluate([operands[0].high]), operands[0].is_known, own)
    is_on_floats = all(x.type.name in IEEE for x in term.operands) and len(operands) <= 4
    is_monotone = (traits.is_monotone and traits.accuracy != "approximate") or term.name == "compare"
    if not (is_on_floats and is_monotone):
        rows = zip(term.operands, operands, strict=True)
        value = term.evaluate([np.where(is_single, x.low, operand.nth(np.array(0))) for operand, x in rows])
        return Range(value, value, is_single, own)
    corners = np.stack([term.evaluate(ends) for ends in itertools.product(*(x[:2] for x in operands))])
    keys = order_key(corners, term.type)
    low, high = (np.take_along_axis(corners, pick(keys, 0)[None], 0)[0] for pick in (np.argmin, np.argmax))
    is_known = np.all([x.is_ordered for x in operands], axis=0) & (corners == corners).all(0)
    if not traits.picks:
        is_known &= np.all([np.signbit(x.low) == np.signbit(x.high) for x in operands], axis=0)
    x, y = operands[0], operands[-1]
    if term.name == "compare" and term.head and term.head.detail[0] == "EQ":
        is_itself = is_known & (x.alias == y.alias)
        low = high = np.where(is_single, low, is_itself)
        is_known &= is_itself | (x.high < y.low) | (y.high < x.low)
    if term.name in ("negate", "abs"):
        is_negated = np.signbit(x.low) | (term.name == "negate")
        own = np.where(is_known, np.where(is_negated, -x.alias, x.alias), own)
    if term.name in ("maximum", "minimum"):
        ends = [[order_key(end, term.type) for end in each[:2]] for each in operands]
        for i, each in enumerate(operands):
            pairs = [(ends[i], key) if term.name == "maximum" else (key, ends[i]) for key in ends[:i] + ends[i + 1 :]]
            own = np.where(is_known & np.all([a[0] >= b[1] for a, b in pairs], axis=0), each.alias, own)
    return Range(low, high, is_known | is_single, own)
