"""Asks Bitwuzla whether two scalar terms are equal. An op that has no formula here is an unknown function."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ....dialect.types import F32, I1, ScalarType
from ....files.extras import require
from ....spec.arithmetic import float_info
from ....spec.conversion import from_bits, to_bits
from .budget import Budget
from .enumeration import Point, Question
from .heads import IEEE
from .terms import Term

MOST_COST = 40_000  # the solver does not look at the clock while it reads a formula
_FLOAT_COST = 40

_ON_INTEGERS = {
    **{name: f"BV_{name.upper()}" for name in ("and", "or", "xor", "not")},
    "multiply": "BV_MUL",
    "shift_left": "BV_SHL",
    "shift_right_arithmetic": "BV_ASHR",
    "shift_right_logical": "BV_SHR",
}
_ROUNDED = {"add": "FP_ADD", "multiply": "FP_MUL", "divide": "FP_DIV", "sqrt": "FP_SQRT"}
_TO_WHOLE = {"floor": "RTN", "ceil": "RTP", "round_nearest_even": "RNE", "round_nearest_afz": "RNA"}
_COMPARISONS = {"EQ": "FP_EQUAL", "LT": "FP_LT", "LE": "FP_LEQ"}


def cost_of(question: Question) -> int:
    return question.cost + _FLOAT_COST * sum(term.name in _ROUNDED or term.name == "convert" for term in question.steps)


def solved(question: Question, budget: Budget) -> list[Point] | None:
    """As `Question.enumerated`, or None if the time ran out. A point may rest on an unknown function."""
    formula = _Formula(require("bitwuzla", "prove", "the solver"))
    for term in question.variables:
        formula.declare(term)
    for term in question.steps:
        budget.spend()
        formula.define(term)
    goals = [formula.make("DISTINCT", formula.values[question.one], formula.values[question.other])]
    goals += [formula.is_set(formula.values[question.given])] if question.given else []
    smt = formula.smt
    options = smt.Options()
    options.set(smt.Option.PRODUCE_MODELS, True)
    solver = smt.Bitwuzla(formula.manager, options)
    interruptions: list[BaseException] = []

    def should_stop() -> bool:
        try:
            return budget.is_over
        except KeyboardInterrupt as interruption:  # the solver would swallow it
            interruptions.append(interruption)
            return True

    solver.configure_terminator(lambda: bool(interruptions) or should_stop())
    solver.assert_formula(*formula.facts, *goals)
    answer = solver.check_sat()
    if interruptions:
        raise interruptions[0]
    if answer != smt.Result.SAT:
        return [] if answer == smt.Result.UNSAT else None
    found = {
        x: int(solver.get_value(formula.bits(x)).value(10)) for x in question.variables if x.type.kind != "complex"
    }
    return [{term: from_bits(np.array(bits, np.uint64), term.type) for term, bits in found.items()}]


class _Formula:
    """A float of `IEEE` is the solver's float, a bf16 being an f32. Any other value is its bits."""

    def __init__(self, smt: Any) -> None:
        self.smt, self.manager = smt, smt.TermManager()
        self.values: dict[Term, Any] = {}
        self.facts: list[Any] = []
        self._bits: dict[Any, Any] = {}  # of floats
        self._functions: dict[object, Any] = {}

    def make(self, kind: str, *operands: Any, indices: Sequence[int] = ()) -> Any:
        return self.manager.mk_term(getattr(self.smt.Kind, kind), list(operands), list(indices))

    def number(self, value: int, bits: int) -> Any:
        return self.manager.mk_bv_value(self.manager.mk_bv_sort(bits), str(value % (1 << bits)), 10)

    def is_set(self, bit: Any) -> Any:
        return self.make("EQUAL", bit, self.number(1, 1))

    def declare(self, term: Term) -> None:
        bits = self.manager.mk_const(self.manager.mk_bv_sort(term.type.bits))
        if term.is_whole and term.count < 1 << term.type.bits:
            self.facts.append(
                self.make("BV_ULE", self._position(term, bits), self.number(term.count - 1, term.type.bits))
            )
        self.values[term] = self._from_bits(bits, term.type)

    def define(self, term: Term) -> None:
        operands, type = [self.values[operand] for operand in term.operands], term.type
        if term.name == "constant":
            found = self._constant(term.data, type)
        elif term.name == "polynomial":
            found = self._polynomial(term)
        elif term.name == "table":
            found = self._table(term)
        elif term.name == "select":
            found = self.make("ITE", self.is_set(operands[0]), *operands[1:])
            if type.name in IEEE and all(x in self._bits for x in operands[1:]):
                self._bits[found] = self.make("ITE", self.is_set(operands[0]), *(self._bits[x] for x in operands[1:]))
        elif term.name == "bitcast_convert":
            found = self._from_bits(self.bits(term.operands[0]), type)
        elif term.operands[0].is_whole:
            found = self._on_integers(term, term.operands[0].type, *operands)
        else:
            is_ieee = all(operand.type.name in IEEE for operand in term.operands)
            found = self._on_floats(term, term.operands[0].type, *operands) if is_ieee else None
        self.values[term] = self._unknown(term, operands) if found is None else found

    def bits(self, term: Term) -> Any:
        """A NaN that has been computed may have any payload."""
        value, type = self.values[term], term.type
        if type.name not in IEEE:
            return value
        bits = self._float_bits(value)
        return self.make("BV_EXTRACT", bits, indices=(31, 16)) if type.name == "bf16" else bits

    def _float_bits(self, value: Any) -> Any:
        if value not in self._bits:
            format = value.sort().fp_exp_size(), value.sort().fp_sig_size()
            self._bits[value] = self.manager.mk_const(self.manager.mk_bv_sort(sum(format)))
            self.facts.append(
                self.make("EQUAL", value, self.make("FP_TO_FP_FROM_BV", self._bits[value], indices=format))
            )
        return self._bits[value]

    def _from_bits(self, bits: Any, type: ScalarType) -> Any:
        if type.name not in IEEE:
            return bits
        bits = self.make("BV_CONCAT", bits, self.number(0, 16)) if type.name == "bf16" else bits
        value = self.make("FP_TO_FP_FROM_BV", bits, indices=_format(type))
        self._bits[value] = bits
        return value

    def _constant(self, value: Any, type: ScalarType) -> Any:
        is_complex = type.kind == "complex"
        bits = int.from_bytes(value.tobytes(), "little") if is_complex else int(to_bits(value, type))
        return self._from_bits(self.number(bits, type.bits), type)

    def _unknown(self, term: Term, operands: Sequence[Any]) -> Any:
        assert term.head is not None
        result = self._constant(np.zeros((), term.type.dtype), term.type).sort()
        if (key := (term.head, len(operands))) not in self._functions:
            self._functions[key] = self.manager.mk_const(self.manager.mk_fun_sort([x.sort() for x in operands], result))
        return self.make("APPLY", self._functions[key], *operands)

    def _position(self, term: Term, bits: Any) -> Any:
        return self.make("BV_SUB", bits, self.number(term.low, term.type.bits)) if term.is_whole else bits

    def _table(self, term: Term) -> Any:
        position = self._position(term.operands[0], self.bits(term.operands[0]))
        level = (
            [self.number(int(bits), term.type.bits) for bits in to_bits(term.data, term.type)]
            if (term.type.kind != "complex")
            else [self._constant(x, term.type) for x in term.data]
        )
        for i in range((len(level) - 1).bit_length()):
            is_odd = self.is_set(self.make("BV_EXTRACT", position, indices=(i, i)))
            pairs = [level[k : k + 2] for k in range(0, len(level), 2)]
            level = [self.make("ITE", is_odd, pair[-1], pair[0]) for pair in pairs]
        return self._from_bits(level[0], term.type)

    def _resized(self, x: Any, type: ScalarType, bits: int) -> Any:
        if bits <= type.bits:
            return self.make("BV_EXTRACT", x, indices=(bits - 1, 0))
        return self.make("BV_SIGN_EXTEND" if type.kind == "signed" else "BV_ZERO_EXTEND", x, indices=[bits - type.bits])

    def _polynomial(self, term: Term) -> Any:
        bits = term.type.bits
        total = zero = self.number(0, bits)
        for monomial, coefficient in term.data.items():
            factors = [self._resized(self.values[x], x.type, bits) for x in monomial if x.type is not I1]
            factors += [self.number(abs(coefficient), bits)] * (abs(coefficient) != 1 or not factors)
            product = reduce(lambda a, b: self.make("BV_MUL", a, b), factors)
            for guard in (x for x in monomial if x.type is I1):
                product = self.make("ITE", self.is_set(self.values[guard]), product, zero)
            total = self.make("BV_ADD" if coefficient > 0 else "BV_SUB", total, product)
        return total

    def _flag(self, truth: Any) -> Any:
        return self.make("ITE", truth, self.number(1, 1), self.number(0, 1))

    def _on_integers(self, term: Term, type: ScalarType, x: Any, *others: Any) -> Any:
        make, name, bits, sign = self.make, term.name, type.bits, "S" if type.kind == "signed" else "U"
        zero, one, y = self.number(0, bits), self.number(1, bits), others[0] if others else x
        if name in _ON_INTEGERS:
            return reduce(lambda a, b: make(_ON_INTEGERS[name], a, b), others, x) if others else make("BV_NOT", x)
        if name in ("maximum", "minimum"):
            beats = f"BV_{sign}{'GT' if name == 'maximum' else 'LT'}"
            return reduce(lambda a, b: make("ITE", make(beats, a, b), a, b), others, x)
        if name == "compare" and term.head:
            direction = term.head.detail[0]
            return self._flag(make("EQUAL" if direction == "EQ" else f"BV_{sign}{direction}", x, y))
        if name == "convert" and term.type.name in IEEE:
            if term.type.name == "bf16" and max(-term.operands[0].low, term.operands[0].high) > 1 << 24:
                return None
            value = make(f"FP_TO_FP_FROM_{sign}BV", self._mode("RNE"), x, indices=_format(term.type))
            return self._narrowed(value, term.type)
        ones = [self._resized(make("BV_EXTRACT", x, indices=(i, i)), I1, bits) for i in range(bits)]
        formulas: dict[str, Callable[[], Any]] = {
            "divide": lambda: make("ITE", make("EQUAL", y, zero), self.number(-1, bits), make(f"BV_{sign}DIV", x, y)),
            "remainder": lambda: make(f"BV_{sign}REM", x, y),
            "abs": lambda: make("ITE", make("BV_SLT", x, zero), make("BV_NEG", x), x),
            "sign": lambda: make("ITE", make("BV_SGT", x, zero), one, make("BV_ASHR", x, self.number(bits - 1, bits))),
            "popcnt": lambda: reduce(lambda a, b: make("BV_ADD", a, b), ones),
            "count_leading_zeros": lambda: reduce(
                lambda found, i: make("ITE", make("EQUAL", ones[i], one), self.number(bits - 1 - i, bits), found),
                range(bits),
                self.number(bits, bits),
            ),
        }
        return formulas[name]() if name in formulas else None

    def _mode(self, name: str) -> Any:
        return self.manager.mk_rm_value(getattr(self.smt.RoundingMode, name))

    def _narrowed(self, value: Any, type: ScalarType) -> Any:
        return self._with_digits(value, 7) if type.name == "bf16" else value

    def _with_digits(self, value: Any, mantissa_bits: int) -> Any:
        """Rounded to nearest even, with the exponent as it is."""
        make, bits = self.make, self._float_bits(value)
        format = value.sort().fp_exp_size(), value.sort().fp_sig_size()
        dropped, width = format[1] - 1 - mantissa_bits, sum(format)
        odd = self._resized(make("BV_EXTRACT", bits, indices=(dropped, dropped)), I1, width)
        bits = make("BV_ADD", make("BV_ADD", bits, self.number((1 << dropped - 1) - 1, width)), odd)
        rounded = make("FP_TO_FP_FROM_BV", make("BV_AND", bits, self.number(-1 << dropped, width)), indices=format)
        return make("ITE", make("FP_IS_NAN", value), value, rounded)

    def _on_floats(self, term: Term, type: ScalarType, x: Any, *others: Any) -> Any:
        make, name, y = self.make, term.name, others[0] if others else x
        assert term.head is not None
        is_nan = make("FP_IS_NAN", x)
        if name in _ROUNDED:
            return self._narrowed(make(_ROUNDED[name], self._mode("RNE"), x, *others), type)
        if name in _TO_WHOLE:
            return make("FP_RTI", self._mode(_TO_WHOLE[name]), x)
        if name in ("negate", "abs"):
            return make("FP_NEG" if name == "negate" else "FP_ABS", x)
        if name in ("maximum", "minimum"):
            return reduce(lambda a, b: self._extreme(a, b, is_maximum=name == "maximum"), others, x)
        if name == "compare" and not term.head.detail[1]:
            return self._flag(make(_COMPARISONS[term.head.detail[0]], x, y))
        if name == "compare":
            keys = [self._total_order_key(operand) for operand in term.operands]
            kind = {"EQ": "EQUAL", "NE": "DISTINCT"}.get(term.head.detail[0], f"BV_S{term.head.detail[0]}")
            return self._flag(make(kind, *keys))
        if name == "is_finite":
            return self._flag(make("NOT", make("OR", is_nan, make("FP_IS_INF", x))))
        if name == "sign":
            one = self._constant(np.ones((), type.dtype), type)
            unit = make("ITE", make("FP_IS_NEG", x), make("FP_NEG", one), one)
            return make("ITE", make("OR", is_nan, make("FP_IS_ZERO", x)), x, unit)
        if name == "reduce_precision":
            exponent_bits, mantissa_bits = map(int, term.head.detail)
            is_plain = exponent_bits >= float_info(type).nexp and 0 < mantissa_bits < float_info(type).nmant
            return self._with_digits(x, mantissa_bits) if is_plain else None
        return self._converted(x, type, term.type) if name == "convert" else None

    def _total_order_key(self, term: Term) -> Any:
        bits, width = self.bits(term), term.type.bits
        flipped = self.make("BV_XOR", bits, self.number((1 << width - 1) - 1, width))
        return self.make("ITE", self.make("BV_SLT", bits, self.number(0, width)), flipped, bits)

    def _extreme(self, a: Any, b: Any, *, is_maximum: bool) -> Any:
        make = self.make
        is_tie_won = make("AND", make("FP_EQUAL", a, b), make("FP_IS_POS" if is_maximum else "FP_IS_NEG", a))
        wins = make("OR", make("FP_IS_NAN", a), make("FP_GT" if is_maximum else "FP_LT", a, b), is_tie_won)
        return make("ITE", wins, a, b)

    def _converted(self, x: Any, source: ScalarType, target: ScalarType) -> Any:
        make = self.make
        if target is I1:
            return self._flag(make("NOT", make("FP_IS_ZERO", x)))
        if target.name in IEEE and (source.name, target.name) != ("f64", "bf16"):
            return self._narrowed(make("FP_TO_FP_FROM_FP", self._mode("RNE"), x, indices=_format(target)), target)
        if not target.is_integer:
            return None
        wide = source if source.bits >= 32 else F32
        x = make("FP_TO_FP_FROM_FP", self._mode("RNE"), x, indices=_format(wide))
        low, high = (self._constant(np.array(float(end), wide.dtype), wide) for end in (target.min, target.max + 1))
        found = make(
            "FP_TO_SBV" if target.kind == "signed" else "FP_TO_UBV", self._mode("RTZ"), x, indices=[target.bits]
        )
        for test, limit in ((make("FP_LEQ", x, low), target.min), (make("FP_GEQ", x, high), target.max)):
            found = make("ITE", test, self.number(limit, target.bits), found)
        return make("ITE", make("FP_IS_NAN", x), self.number(0, target.bits), found)


def _format(type: ScalarType) -> tuple[int, int]:
    info = float_info(F32 if type.name == "bf16" else type)
    return info.nexp, info.nmant + 1
