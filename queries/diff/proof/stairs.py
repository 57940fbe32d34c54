"""Decides a question about one wide integer, piece by piece: divisions by constants, shifts, masks and rescales.

On a piece, a term is a sum of stairs, `floor((a x + b) / c)`, within some slack. Floats on the way have
only bounds. A piece that tells nothing is halved.
"""

import math
from typing import NamedTuple

import numpy as np

from ....dialect.types import I1
from .budget import Budget
from .enumeration import Point, Question
from .stretches import Range, range_of
from .terms import Term

_MOST_PIECES, _FEW, _MOST_LISTED = 2000, 1 << 15, 1 << 23


class Stair(NamedTuple):
    a: int
    b: int
    c: int

    def at(self, x: int) -> int:
        return (self.a * x + self.b) // self.c

    def total(self, low: int, high: int) -> int:
        """Of its values from `low` to `high`, by Euclid's algorithm on the lattice points below a line."""
        count, a, b, c, found = high - low + 1, self.a, self.a * low + self.b, self.c, 0
        while count:
            found += count * (count - 1) // 2 * (a // c) + count * (b // c)
            (count, b), a, c = divmod(a % c * count + b % c, c), c, a % c
        return found


_X = Stair(1, 0, 1)


class Sum(NamedTuple):
    """Multiples of stairs, and then some number from `low` to `high`."""

    stairs: dict[Stair, int]
    low: int
    high: int

    def plus(self, other: "Sum", factor: int = 1) -> "Sum":
        stairs = self.stairs | {key: self.stairs.get(key, 0) + factor * n for key, n in other.stairs.items()}
        low, high = sorted((factor * other.low, factor * other.high))
        return Sum({key: n for key, n in stairs.items() if n}, self.low + low, self.high + high)

    @property
    def number(self) -> int | None:
        return self.low if not self.stairs and self.low == self.high else None


def _fixed(low: int, high: int | None = None) -> Sum:
    return Sum({}, low, low if high is None else high)


def by_stairs(question: Question, budget: Budget) -> list[Point] | None:
    """As `Question.enumerated`, or None if that is not found out."""
    (x,), listed = question.variables, 0
    if not question.one.is_whole or any(term.type.kind == "complex" for term in question.steps):
        return None
    pending, most = [(x.low, x.high)], _MOST_PIECES // (1 if all(term.is_whole for term in question.steps) else 4)
    for low, high in pending:  # it grows
        budget.spend(len(question.steps))
        if len(pending) > most or listed > _MOST_LISTED:
            return None
        suspects = _Piece(low, high).suspects(question)
        if suspects is None and high - low >= _FEW:
            pending += [(low, (low + high) // 2), ((low + high) // 2 + 1, high)]
        elif suspects != ():
            first, last = suspects or (low, high)
            listed += last - first + 1
            positions = np.arange(last - first + 1, dtype=np.uint64) + np.uint64(first - x.low)
            if found := question.differences({x: x.nth(positions)}, budget):
                return found
            if suspects:
                return None
    return []


class _Piece(NamedTuple):
    low: int
    high: int

    def suspects(self, question: Question) -> tuple[int, ...] | None:
        """No numbers if the terms are equal here, the ends of a range in which they are not, or None."""
        values = {question.variables[0]: Sum({_X: 1}, 0, 0)}
        floats: dict[Term, Range] = {}
        for term in question.steps:
            if all(x.is_whole for x in (term, *term.operands)):
                found = self._value(term, [values[operand] for operand in term.operands])
            else:
                own = range_of(term, [floats.get(x) or self._as_range(x, values[x]) for x in term.operands], 1)
                if not term.is_whole:
                    floats[term] = own
                    continue
                found = _fixed(int(own.low[0]), int(own.high[0])) if own.is_known[0] else None
            values[term] = _fixed(term.low, term.high) if found is None else self._wrapped(found, term)
        gap = values[question.one].plus(values[question.other], -1)
        if (ends := self.ends(gap)) == (0, 0):
            return ()
        if ends[0] > 0 or ends[1] < 0:
            return self.low, self.low
        steps = [(stair, n) for stair, n in gap.stairs.items() if stair != _X]
        if gap.low != gap.high or len(steps) != 2 or abs(steps[0][1]) != abs(steps[1][1]):
            return None
        (one, factor), (other, its_factor) = steps
        slope, offset = gap.stairs.get(_X, 0), gap.low
        if slope % factor or offset % factor:
            return None
        one = Stair(one.a + slope // factor * one.c, one.b + offset // factor * one.c, one.c)
        return self._apart(one, other if its_factor != factor else _negated(other))

    def _as_range(self, term: Term, value: Sum) -> Range:
        positions = [min(max(end, term.low), term.high) - term.low for end in self.ends(value)]
        low, high = term.nth(np.array(positions, np.uint64)[:, None])
        return Range(low, high, np.ones(1, bool), np.array([term.number + 1]))

    def _apart(self, one: Stair, other: Stair) -> tuple[int, ...] | None:
        """Where one line stays above the other, their stairs are equal just if their totals are."""
        low, high = self
        gaps = [(one.a * x + one.b) * other.c - (other.a * x + other.b) * one.c for x in self]
        if gaps[0] * gaps[1] < 0:
            return None
        if one.total(low, high) == other.total(low, high):
            return ()
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if one.total(low, middle) == other.total(low, middle) else (low, middle)
        return low, high

    def ends(self, value: Sum) -> tuple[int, int]:
        """Bounds from each stair alone, and from the lines that they follow, in which much may cancel."""
        low, high = value.low, value.high
        common = math.lcm(*(stair.c for stair in value.stairs))
        first = last = below = above = 0  # times `common`
        for stair, n in value.stairs.items():
            own = [n * stair.at(x) for x in self]
            low, high = low + min(own), high + max(own)
            weight = n * (common // stair.c)
            first += weight * (stair.a * self.low + stair.b)
            last += weight * (stair.a * self.high + stair.b)
            lost = -weight * (stair.c - 1)
            below, above = below + min(lost, 0), above + max(lost, 0)
        least, most = -(-(min(first, last) + below) // common), (max(first, last) + above) // common
        return max(low, least + value.low), min(high, most + value.high)

    def _wrapped(self, value: Sum, term: Term) -> Sum:
        size, least = 1 << term.type.bits, term.type.min
        found = value.plus(self._floored(value.plus(_fixed(-least)), size), -size)
        low, high = self.ends(found)
        is_useful = found.low == found.high or (least <= low and high <= term.type.max)
        return _fixed(low) if low == high else found if is_useful else _fixed(term.low, term.high)

    def _floored(self, value: Sum, divisor: int) -> Sum:
        """A stair of a stair is a stair."""
        low, high = (end // divisor for end in self.ends(value))
        rest = {stair: n % divisor for stair, n in value.stairs.items() if stair != _X and n % divisor}
        is_simple = len(rest) <= 1 and set(rest.values()) <= {1, divisor - 1}
        if low == high or value.low != value.high or not is_simple:
            return _fixed(low, high)
        inner, whole = Stair(0, 0, 1), {stair: n // divisor for stair, n in value.stairs.items() if stair != _X}
        for stair, n in rest.items():
            inner, whole[stair] = (stair, whole[stair]) if n == 1 else (_negated(stair), whole[stair] + 1)
        c = inner.c * divisor
        (whole[_X], a), (offset, b) = (
            divmod(inner.a + value.stairs.get(_X, 0) * inner.c, c),
            divmod(inner.b + value.low * inner.c, c),
        )
        common = math.gcd(a, c)
        own = Sum({Stair(a // common, b // common, c // common): 1} if a else {}, offset, offset)
        return own.plus(Sum(whole, 0, 0))

    def _value(self, term: Term, operands: list[Sum]) -> Sum | None:
        """Before it wraps."""
        name, numbers = term.name, [operand.number for operand in operands]
        if name == "constant":
            return _fixed(term.low)
        if name == "polynomial":
            return self._polynomial(term, dict(zip(term.operands, operands, strict=True)))
        if None not in numbers:
            rows = zip(term.operands, numbers, strict=True)
            return _fixed(int(term.evaluate([x.nth(np.array((n or 0) - x.low, np.uint64)) for x, n in rows])))
        x, k, bits = operands[0], numbers[-1], term.type.bits
        if name == "select":
            ends = [end for side in operands[1:] for end in self.ends(side)]
            return _fixed(min(ends), max(ends)) if numbers[0] is None else operands[2 - numbers[0]]
        if name in ("maximum", "minimum"):
            for other in operands[1:]:
                x = self._extreme(x, other, is_maximum=name == "maximum")
            return x
        if name == "compare" and term.head:
            low, high = self.ends(gap := x.plus(operands[1], -1))
            if term.head.detail[0] == "EQ":
                return _fixed(int(low == high == 0), int(low <= 0 <= high))
            return self._is_negative(gap) if term.head.detail[0] == "LT" else None
        if name == "table":
            changes = np.flatnonzero(term.data[1:] != term.data[:-1])
            if len(changes) > 1:
                return None
            first, last = int(term.data[0]), int(term.data[-1])
            is_below = self._is_negative(x.plus(_fixed(term.operands[0].low + int(changes[0]) + 1), -1))
            return _fixed(last).plus(is_below, first - last)
        if name == "not" and term.type is I1:
            return _fixed(1).plus(x, -1)
        low, high = self.ends(x)
        if name == "abs":
            return x if low >= 0 else _fixed(0).plus(x, -1) if high <= 0 else None
        if name == "and" and len(operands) == 2 and numbers != [None, None]:
            return self._masked(*((x, k) if k is not None else (operands[1], numbers[0] or 0)))
        if k is None or k <= 0 or len(operands) != 2:
            return None
        if name in ("shift_right_arithmetic", "shift_right_logical") and k < bits:
            unsigned = x.plus(self._floored(x, 1 << bits), -1 << bits)
            signed = x.plus(self._floored(x.plus(_fixed(1 << bits - 1)), 1 << bits), -1 << bits)
            return self._floored(unsigned if name == "shift_right_logical" else signed, 1 << k)
        if name in ("divide", "remainder") and (low >= 0 or high <= 0):
            quotient = self._floored(x if low >= 0 else x.plus(_fixed(k - 1)), k)
            return quotient if name == "divide" else x.plus(quotient, -k)
        return None

    def _is_negative(self, x: Sum) -> Sum:
        (low, high), period = self.ends(x), max(map(abs, x.stairs.values()), default=0)
        if -period <= low < 0 <= high < period:  # it tests a remainder
            return _fixed(0).plus(self._floored(x, period), -1)
        return _fixed(int(high < 0), int(low < 0))

    def _masked(self, x: Sum, mask: int) -> Sum | None:
        """By one run of bits, which in a negative mask has no end."""
        lowest = mask & -mask
        if not mask or (end := mask + lowest) & (end - 1):
            return None
        kept = _fixed(0).plus(self._floored(x, lowest) if lowest > 1 else x, lowest)
        found = kept.plus(self._floored(x, end), -end) if end else kept
        return found if found.low == found.high or not end else _fixed(0, mask)

    def _extreme(self, one: Sum, other: Sum, *, is_maximum: bool) -> Sum:
        low, high = self.ends(one.plus(other, -1))
        if low >= 0 or high <= 0:
            return one if (low >= 0) == is_maximum else other
        return _fixed(*map(max if is_maximum else min, self.ends(one), self.ends(other)))

    def _polynomial(self, term: Term, values: dict[Term, Sum]) -> Sum | None:
        total = _fixed(0)
        for monomial, factor in term.data.items():
            unknown = [values[x] for x in monomial if values[x].number is None]
            factor *= math.prod(number for x in monomial if (number := values[x].number) is not None)
            if len(unknown) > 1 and factor:
                return None
            total = total.plus(unknown[0] if unknown else _fixed(1), factor)
        return total


def _negated(stair: Stair) -> Stair:
    return Stair(-stair.a, stair.c - 1 - stair.b, stair.c)
