"""The normal form of scalar terms. Each rule keeps the bits of every value, but for the sign and payload of a NaN."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ....analysis.bits import same
from ....analysis.exactness import is_power_of_two
from ....dialect.types import I1, I64, ScalarType
from ....spec.arithmetic import float_info
from ....spec.conversion import constant
from ....spec.registry import traits_of
from . import polynomials
from .estimates import Estimates
from .heads import IEEE, Head, applying, comparing, converting, neutral, selecting
from .tables import slope
from .terms import Term, bare, narrowest

_MOST_MONOMIALS, _HIGHEST_DEGREE = 1024, 16
_OPPOSITE = {"maximum": "minimum", "minimum": "maximum"}
_TO_NEAREST = ("round_nearest_even", "round_nearest_afz")


class Scalars(Estimates):
    def apply(self, head: Head, operands: Sequence[Term]) -> Term:
        if head.name == "square" and head.type.kind != "complex":
            return self.named("multiply", operands[0], operands[0])
        if head.name == "clamp":
            return self.named("minimum", self.named("maximum", operands[1], operands[0]), operands[2])
        if head.name == "not" and head.type is I1 and (x := operands[0]).name in ("and", "or") and x.operands[2:]:
            other = applying("or" if x.name == "and" else "and", I1)
            return self.combined(other, [self.apply(head, [operand]) for operand in x.operands])
        if head.type.is_integer and (found := self._ring(head, operands)):
            return found
        if found := self.tabulated(head, operands):
            return found
        if head.ignores_order:
            return self.combined(head, operands)
        rule: Callable[..., Term | None] | None = getattr(self, f"_{head.name}", None)
        return (rule and rule(head, *operands)) or self.op(head, operands, _bounds(head, operands))

    def named(self, name: str, *operands: Term) -> Term:
        return self.apply(applying(name, operands[0].type, len(operands)), operands)

    def compare(self, direction: str, lhs: Term, rhs: Term) -> Term:
        return self.apply(comparing(direction, lhs.type), [lhs, rhs])

    def select(self, pred: Term, on_true: Term, on_false: Term) -> Term:
        return self.apply(selecting(on_true.type), [pred, on_true, on_false])

    def convert(self, term: Term, type: ScalarType) -> Term:
        return term if term.type is type else self.apply(converting(term.type, type), [term])

    def sum(self, type: ScalarType, terms: Sequence[Term], offset: int = 0) -> Term:
        """Of integers, which wraps."""
        parts = [self.polynomial_of(term, type.bits) for term in terms]
        return self.polynomial(type, polynomials.total([*parts, {(): offset}]))

    def exact_sum(self, rows: Sequence[Sequence[Term]], type: ScalarType) -> Term | None:
        """A float sum from +0 in which nothing rounds, of one row or of the products of two."""
        if not (found := self.estimate_of_sum(rows, type)) or found.error:
            return None
        steps, unit = self.convert(self.polynomial(I64, found.steps), type), self.constant(constant(found.unit, type))
        return self.named("multiply", steps, unit) if found.most <= float(float_info(type).max) else None

    def _ring(self, head: Head, operands: Sequence[Term]) -> Term | None:
        name, type = head.name, head.type
        if name in ("convert", "bitcast_convert"):
            return self.cast(operands[0], type) if operands[0].is_whole else None
        if name not in ("add", "subtract", "negate", "not", "multiply", "shift_left"):
            return None
        one, other = (self.polynomial_of(term, type.bits) for term in (operands[0], operands[-1]))
        if name == "shift_left":
            if operands[1].name != "constant":
                return None
            found = polynomials.scaled(one, 1 << min(operands[1].low % (1 << type.bits), type.bits))
        elif name == "multiply":
            degree = max(map(len, one)) + max(map(len, other))
            if (min(len(one), len(other)) > 1 and len(one) * len(other) > _MOST_MONOMIALS) or degree > _HIGHEST_DEGREE:
                return self.op(head, operands)
            found = polynomials.product(one, other)
        else:
            left = {"negate": {}, "not": {(): -1}}.get(name, one)
            found = polynomials.total([left, other if name == "add" else polynomials.scaled(other, -1)])
        return self.polynomial(type, found)

    def combined(self, head: Head, operands: Sequence[Term]) -> Term:
        """Any number of operands, under an op that ignores their order."""
        type, name, identity = head.type, head.name, neutral(head)
        assert identity is not None and head.function is not None
        if name == "add":
            return self.sum(type, operands)
        if name == "multiply":
            result = self.constant(identity)
            for operand in operands:
                result = self.apply(head, [result, operand])
            return result
        is_extreme = name in _OPPOSITE
        self.budget.spend(len(operands) / 8)
        fixed, terms = identity, dict[Term, bool]()
        for operand in operands:
            inner = bare(operand) if is_extreme else operand
            is_nested = inner.name == name and (inner is operand or _fit(inner.operands, type))
            for term in inner.operands if is_nested else [operand]:
                term = self.cast(term, type) if type.is_integer else term
                if term.name == "constant":
                    fixed = np.asarray(head.function(fixed, term.data))
                else:
                    terms[term] = name != "xor" or not terms.get(term)
        kept, limit = [term for term, is_kept in terms.items() if is_kept], self.constant(fixed)
        if not kept:
            return limit
        if is_extreme and (found := self._extreme(name, kept)):
            kept = [found]
        if same(fixed, identity):
            return kept[0] if len(kept) == 1 else self._listed(head, kept)
        if name in ("and", "or") and same(fixed, np.asarray(applying("not", type, 1).function(identity))):  # type: ignore[misc]
            return limit
        return (len(kept) == 1 and self.tabulated(head, [*kept, limit])) or self._listed(head, [*kept, limit])

    def _listed(self, head: Head, terms: Sequence[Term]) -> Term:
        if head.name not in _OPPOSITE or not head.type.is_integer:
            return self.op(head, terms, _bounds(head, terms))
        pick = max if head.name == "maximum" else min
        low, high = pick(term.low for term in terms), pick(term.high for term in terms)
        sure = next(term for term in terms if (term.low == low if pick is max else term.high == high))
        terms = [term for term in terms if term is sure or (term.high > low if pick is max else term.low < high)]
        if len(terms) == 1:
            return terms[0]
        terms = self.narrowed(terms)
        return self.cast(self.op(applying(head.name, terms[0].type), terms, (low, high)), head.type)

    def _extreme(self, name: str, terms: Sequence[Term]) -> Term | None:
        """Where all terms are one monotone function of others, the extreme is taken of those."""
        if len(terms) == 1:
            return None
        type = terms[0].type
        if (common := self.common_table(terms)) and (direction := slope(common[1])):
            bases = self.narrowed(common[0])
            inner = self.combined(applying(name if direction > 0 else _OPPOSITE[name], bases[0].type), bases)
            return self.looked_up(common[1], common[0][0].low, inner)
        if type.is_integer and all(term.count <= 256 for term in terms):  # so that it is a table with any constant
            return self._listed(applying(name, type), terms)
        fixed = {(t.head, *(x for x in t.operands if x.name == "constant")) for t in terms}
        head, *constants = next(iter(fixed))
        if len(fixed) > 1 or type.name not in IEEE or not (direction := _direction(head, constants)):
            return None
        inners = [next(x for x in term.operands if x.name != "constant") for term in terms]
        if any(len(term.operands) != len(constants) + 1 for term in terms):
            return None
        if terms[0].name == "divide" and any(term.operands[0].name == "constant" for term in terms):
            return None
        inner = self.combined(applying(name if direction > 0 else _OPPOSITE[name], inners[0].type), inners)
        return self.apply(head, [inner, *constants])  # type: ignore[arg-type,list-item]

    def _compare(self, head: Head, lhs: Term, rhs: Term) -> Term | None:
        direction, is_total = head.detail
        if is_total or lhs.type.kind == "complex":
            return None
        if direction in ("GT", "GE"):
            return self.compare("LT" if direction == "GT" else "LE", rhs, lhs)
        if direction == "NE":
            return self.named("not", self.compare("EQ", lhs, rhs))
        if not lhs.type.is_integer:
            left, right = self.whole(lhs), self.whole(rhs)
            return self.compare(direction, left, right) if left and right else None
        if direction == "LE":
            return self.named("not", self.compare("LT", rhs, lhs))
        if lhs is rhs or lhs.low > rhs.high or lhs.high < rhs.low or (direction == "LT" and lhs.low >= rhs.high):
            return self.constant(lhs is rhs if direction == "EQ" else lhs.high < rhs.low)
        if lhs.name == "constant":
            swapped = self.compare(direction, rhs, self.integer(lhs.low + (direction == "LT"), lhs.type))
            return swapped if direction == "EQ" else self.named("not", swapped)
        if rhs.name == "constant" and direction == "LT" and (inner := bare(lhs)).name in _OPPOSITE:
            parts = [self.compare("LT", self.cast(x, lhs.type), rhs) for x in inner.operands]
            if _fit(inner.operands, lhs.type):
                return self.combined(applying("and" if inner.name == "maximum" else "or", I1), parts)
        if rhs.name == "constant" and lhs.is_exact and (offset := lhs.data.get(())):
            low, high = lhs.low - offset, lhs.high - offset
            if low >= -(1 << 63) and high < 1 << 63:
                type = narrowest(low, high)
                lhs, rhs = self.polynomial(type, lhs.data | {(): 0}), self.integer(rhs.low - offset, type)
        lhs, rhs = self.narrowed([lhs, rhs])
        return self.op(comparing(direction, lhs.type), [lhs, rhs])

    def _not(self, head: Head, x: Term) -> Term | None:
        return x.operands[0] if x.name == "not" else None

    def whole(self, x: Term, *, rounds: bool = False, depth: int = 12) -> Term | None:
        """A float, or the nearest whole one, as an i64. It is never NaN, and the sign of a zero is lost."""
        if x.type.name not in IEEE or not depth:
            return None
        if x.name == "constant":
            number = float(x.data)
            return self.integer(int(number), I64) if number.is_integer() and abs(number) < 2.0**62 else None
        if x.name in _TO_NEAREST:
            return self.whole(x.operands[0], rounds=True, depth=depth - 1)
        if x.name in _OPPOSITE or x.name == "select":
            parts = []
            for operand in x.operands:
                if not (part := operand if operand.type is I1 else self.whole(operand, rounds=rounds, depth=depth - 1)):
                    return None
                parts.append(part)
            return self.select(*parts) if x.name == "select" else self.combined(applying(x.name, I64), parts)
        found = self.estimate(x)
        is_whole = found and not found.error and found.unit.is_integer() and found.offset.is_integer()
        return self.nearest(x) if rounds or is_whole else None

    def _select(self, head: Head, pred: Term, on_true: Term, on_false: Term) -> Term | None:
        type = head.type
        if pred.name == "constant" or on_true is on_false:
            return on_true if pred.low else on_false
        if pred.name == "not":
            return self.select(pred.operands[0], on_false, on_true)
        if type is I1 and "constant" in (on_true.name, on_false.name):
            sides = self.named("and", pred, on_true), self.named("and", self.named("not", pred), on_false)
            if on_true.name == "constant" and on_true.low:
                return self.named("or", pred, on_false)
            return self.named("or", *sides)
        sides = on_true, on_false
        if not type.is_integer:
            is_converted = on_true.name == "convert" and on_true.head and on_true.head == on_false.head
            if is_converted and not on_true.operands[0].is_whole:
                return self.convert(self.select(pred, on_true.operands[0], on_false.operands[0]), type)
            return self._selected_in_table(pred, sides)
        if pred.head and pred.name == "compare" and pred.head.detail[0] == "LT" and pred.operands[0].type.is_integer:
            narrow = tuple(self.narrowed(sides))
            if pred.operands in (narrow, narrow[::-1]):
                return self.named("minimum" if pred.operands == narrow else "maximum", *sides)
        if found := self._selected_in_table(pred, sides):
            return found
        one, other = (self.polynomial_of(side, type.bits) for side in sides)
        if {(): 0} in (one, other) or (one.keys() & other.keys()) - {()} or one.keys() | other.keys() == {()}:
            gap = polynomials.total([one, polynomials.scaled(other, -1)])
            return self.polynomial(type, polynomials.total([other, polynomials.product(gap, {(pred,): 1})]))
        narrow = tuple(self.narrowed(sides))
        bounds = min(on_true.low, on_false.low), max(on_true.high, on_false.high)
        return self.cast(self.op(selecting(narrow[0].type), [pred, *narrow], bounds), type)

    def _selected_in_table(self, pred: Term, sides: Sequence[Term]) -> Term | None:
        if not (common := self.common_table(sides)):
            return None
        return self.looked_up(common[1], common[0][0].low, self.select(pred, *self.narrowed(common[0])))

    def _convert(self, head: Head, x: Term) -> Term | None:
        source, target = x.type, head.type
        if source.is_integer and target is I1:
            return self.compare("NE", x, self.integer(0, source))
        if source.is_integer:
            (narrow,) = self.narrowed([x])
            return self.op(converting(narrow.type, target), [narrow])
        if target.is_integer and (number := self.whole(x)):
            low, high = (self.integer(end, I64) for end in (target.min, min(target.max, I64.max)))
            return self.cast(self.named("minimum", self.named("maximum", number, low), high), target)
        if target.name in IEEE and source.name in IEEE and (found := self._unwidened(x, target)):
            return found
        if x.name == "convert" and source.name in IEEE and _holds(source, x.operands[0]):
            inner = x.operands[0]
            if target.kind == "float" or not inner.is_whole:
                return self.convert(inner, target)
            if target.is_integer and target.min <= inner.low and inner.high <= target.max:
                return self.cast(inner, target)
        return None

    def _unwidened(self, x: Term, type: ScalarType) -> Term | None:
        """With over twice the digits, rounding an op's result twice is rounding it once."""
        own, wide = float_info(type), float_info(x.type)
        is_basic = x.name in ("add", "multiply", "divide", "sqrt")
        if not is_basic or wide.nmant < 2 * own.nmant + 3 or wide.nexp < own.nexp:
            return None
        operands = []
        for operand in x.operands:
            inner = operand.operands[0] if operand.name == "negate" else operand
            if inner.name == "convert" and inner.operands[0].type is type:
                narrow = inner.operands[0]
            elif inner.name != "constant" or self.convert(narrow := self.convert(inner, type), x.type) is not inner:
                return None
            operands.append(narrow if inner is operand else self.named("negate", narrow))
        return self.named(x.name, *operands)

    def _bitcast_convert(self, head: Head, x: Term) -> Term | None:
        return x.operands[0] if x.name == "bitcast_convert" and x.operands[0].type is head.type else None

    def _negate(self, head: Head, x: Term) -> Term | None:
        return x.operands[0] if x.name == "negate" and x.type.name in IEEE else None

    def _abs(self, head: Head, x: Term) -> Term | None:
        if x.type.is_integer:
            return x if x.low >= 0 else None
        return self.apply(head, x.operands) if x.name in ("abs", "negate") and x.type.name in IEEE else None

    def _subtract(self, head: Head, x: Term, y: Term) -> Term | None:
        return self.named("add", x, self.named("negate", y)) if head.type.name in IEEE else None

    def _add(self, head: Head, x: Term, y: Term) -> Term | None:
        """Adding 0 only turns -0 into 0, so it may be done last, and once."""
        if head.type.name not in IEEE:
            return None
        zero, minus_zero = (self.constant(constant(number, head.type)) for number in (0.0, -0.0))
        if minus_zero in (x, y):
            return y if x is minus_zero else x

        def without_zero(term: Term) -> Term:
            is_padded = term.name == "add" and zero in term.operands
            term = next(each for each in term.operands if each is not zero) if is_padded else term
            if term.name == "select" and minus_zero in term.operands:
                return self.select(*(zero if each is minus_zero else each for each in term.operands))
            return term

        if any(term is zero or (term.name == "add" and zero in term.operands) for term in (x, y)):
            rest = [found for found in map(without_zero, (x, y)) if found is not zero]
            total = self.apply(head, rest) if len(rest) == 2 else rest[0] if rest else zero
            is_done = total.name == "add" and zero in total.operands
            return total if is_done else self.tabulated(head, [total, zero]) or self.op(head, [total, zero])
        return self.named("multiply", x, self.constant(constant(2, head.type))) if x is y else None

    def _multiply(self, head: Head, x: Term, y: Term) -> Term | None:
        if head.type.name not in IEEE:
            return None
        for one, other in ((x, y), (y, x)):
            if one.name == "constant" and one.data == 1:
                return other
            if one.name == "negate" or (one.name == "constant" and one.data < 0):
                return self.named("negate", self.apply(head, [self.named("negate", one), other]))
        return None

    def _divide(self, head: Head, x: Term, y: Term) -> Term | None:
        type = head.type
        if y.name != "constant":
            return None
        if type.is_integer and y.low > 0:
            x, y = self.narrowed([x, y])
            bounds = (int(math.copysign(1, end)) * (abs(end) // y.low) for end in (x.low, x.high))
            quotient = x if y.low == 1 else self.op(applying("divide", x.type), [x, y], (next(bounds), next(bounds)))
            return self.cast(quotient, type)
        if type.name not in IEEE or not is_power_of_two(divisor := float(y.data)):
            return None
        inverse = constant(1 / divisor, type)
        return self.named("multiply", x, self.constant(inverse)) if float(inverse) * divisor == 1 else None

    def _shift_right_logical(self, head: Head, x: Term, amount: Term) -> Term | None:
        if amount.name == "constant" and x.low >= 0 and 0 <= amount.low < 64 and 1 << amount.low <= x.type.max:
            return self.named("divide", x, self.integer(1 << amount.low, x.type))
        return None

    def _shift_right_arithmetic(self, head: Head, x: Term, amount: Term) -> Term | None:
        return None if _may_look_negative(x) else self._shift_right_logical(head, x, amount)


def _fit(terms: Sequence[Term], type: ScalarType) -> bool:
    """Whether an integer type has each value of some terms. It may have their maximum, and yet not those."""
    return all(type.min <= term.low and term.high <= type.max for term in terms)


def _may_look_negative(x: Term) -> bool:
    """An arithmetic shift repeats the highest bit, of an unsigned integer too."""
    return x.high >> x.type.bits - 1 > 0


def _holds(type: ScalarType, term: Term) -> bool:
    """Whether a float type has each value of a term."""
    info = float_info(type)
    if term.is_whole:
        return bool(max(-term.low, term.high) <= 2 << info.nmant)
    own = float_info(term.type) if term.type.name in IEEE else None
    return bool(own and own.nmant <= info.nmant and own.nexp <= info.nexp)


def _direction(head: object, constants: Sequence[object]) -> int:
    """1 for an op that keeps the order of floats, -0 and NaN included, -1 for one that turns it round, or else 0."""
    if not isinstance(head, Head) or not (head.operands[0].name in IEEE or head.operands[0].is_integer):
        return 0
    numbers = [float(term.data) for term in constants if isinstance(term, Term) and term.type.name in IEEE]
    if head.name in ("add", "multiply", "divide") and len(numbers) == 1 and math.isfinite(numbers[0]):
        return 1 if head.name == "add" or numbers[0] > 0 else 0
    is_rounding = traits_of(head.name).is_cast or head.name in ("floor", "ceil", *_TO_NEAREST)
    return 1 if is_rounding else -1 if head.name == "negate" else 0


def _bounds(head: Head, operands: Sequence[Term]) -> tuple[int, int] | None:
    if not head.type.is_integer or not all(term.type is head.type for term in operands):
        return None
    x, y = operands[0], operands[-1]
    if head.name == "and" and (highs := [term.high for term in operands if term.low >= 0]):
        return 0, min(highs)
    if head.name == "shift_right_arithmetic" and y.name == "constant" and y.low >= 0 and not _may_look_negative(x):
        return x.low >> min(y.low, 64), x.high >> min(y.low, 64)
    if head.name == "remainder" and y.low > 0:
        return max(min(x.low, 0), 1 - y.high), min(max(x.high, 0), y.high - 1)
    if head.name == "abs" and x.low > x.type.min:
        return 0, max(-x.low, x.high)
    return None
