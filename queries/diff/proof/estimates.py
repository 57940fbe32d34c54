"""Floats that stay near a multiple of an integer, as the steps of a quantized dot do. Rounding gives that integer."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....analysis.exactness import is_power_of_two
from ....dialect.types import I64, Array, ScalarType
from ....spec.arithmetic import float_info
from . import polynomials
from .budget import Budget
from .heads import IEEE
from .polynomials import Polynomial
from .tables import Tables
from .terms import Term

_SLACK = 1 + 2.0**-20  # for the roundings of the bounds themselves
_MOST_STEPS = 256  # in the least of some constants
_DEEPEST = 24


class Estimate(NamedTuple):
    """A finite float within `error` of `steps * unit + offset`."""

    steps: Polynomial
    unit: float
    error: float
    most: int  # of the steps' magnitude
    offset: float = 0.0

    @property
    def reach(self) -> float:
        return (max(self.most, 1) * abs(self.unit) + abs(self.offset) + self.error) * _SLACK


def multiples(values: Array) -> tuple[Array, float, float] | None:
    """Whole numbers and a unit whose products are near the values, and how far they are off."""
    values = values.astype(np.float64)
    if not np.isfinite(values).all():
        return None
    least = float(np.abs(values[values != 0]).min(initial=math.inf))
    if least == math.inf:
        return np.zeros(values.shape, np.int64), 1.0, 0.0
    if not 1e-30 < least <= np.abs(values).max() < min(least * 2**20, 1e30):
        return None
    for count in range(1, _MOST_STEPS + 1):
        if np.abs((steps := values / least * count) - np.rint(steps)).max() < 1e-3:
            steps, unit = np.rint(steps), least / count
            error = float(np.abs(values - steps * unit).max())
            is_exact = error == 0 and is_power_of_two(unit)
            return steps.astype(np.int64), unit, 0.0 if is_exact else error + float(np.abs(values).max()) * 2.0**-50
    return None


def _rounded(estimate: Estimate, type: ScalarType, roundings: int = 1) -> Estimate | None:
    """After some roundings of numbers within its reach."""
    info, reach = float_info(type), estimate.reach
    loss = roundings * float(info.eps) / 2
    if not (loss < 0.25 and 2 * reach < float(info.max) and abs(estimate.unit) > float(info.smallest_normal)):
        return None
    is_on_a_grid = is_power_of_two(estimate.unit) and not estimate.offset and estimate.most <= 2 << info.nmant
    if is_on_a_grid and not estimate.error:
        return estimate
    error = estimate.error + reach * (loss / (1 - loss) + 2.0**-50) + roundings * float(info.smallest_subnormal)
    return estimate._replace(error=error * _SLACK)


class Estimates(Tables):
    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self.estimates: dict[Term, Estimate | None] = {}
        self._multiples: dict[object, tuple[Array, float, float] | None] = {}

    def estimate(self, term: Term, depth: int = 0) -> Estimate | None:
        if term not in self.estimates:
            self.estimates[term] = self._estimate(term, depth) if term.type.name in IEEE and depth < _DEEPEST else None
        return self.estimates[term]

    def _estimate(self, term: Term, depth: int) -> Estimate | None:
        if term.name == "table":
            if (key := (term.type, term.data.tobytes())) not in self._multiples:
                self._multiples[key] = multiples(term.data)
            if not (found := self._multiples[key]):
                return None
            return self._of_integer(self.table(term.operands[0], found[0]))._replace(unit=found[1], error=found[2])
        fixed = [float(x.data) for x in term.operands if x.name == "constant"]
        others = [x for x in term.operands if x.name != "constant"]
        if term.name == "convert" and others[0].is_whole:
            return _rounded(self._of_integer(others[0]), term.type)
        if term.name not in ("convert", "negate", "add", "multiply", "divide") or not all(map(math.isfinite, fixed)):
            return None
        if len(others) == 2:
            rows = [others] if term.name == "add" else [others[:1], others[1:]]
            return None if term.name == "divide" else self.estimate_of_sum(rows, term.type, depth + 1)
        if not (x := self.estimate(others[0], depth + 1)):
            return None
        if term.name == "add":
            return _rounded(x._replace(offset=x.offset + fixed[0]), term.type)
        if term.name == "divide" and (others[0] is not term.operands[0] or not fixed[0]):
            return None
        factor = -1 if term.name == "negate" else 1 / fixed[0] if term.name == "divide" else math.prod(fixed)
        scaled = x._replace(unit=x.unit * factor, error=x.error * abs(factor), offset=x.offset * factor)
        return _rounded(scaled if is_power_of_two(factor) else scaled._replace(error=scaled.error + 1e-300), term.type)

    def _of_integer(self, term: Term) -> Estimate:
        return Estimate(self.polynomial_of(term), 1.0, 0.0, max(-term.low, term.high))

    def _of_row(self, row: Sequence[Term], depth: int) -> list[Estimate] | None:
        """With one unit, which is that of the first that is no constant."""
        known = {term: self.estimate(term, depth) for term in row if term.name != "constant"}
        values = np.array([float(term.data) for term in row if term.name == "constant"])
        found = [x for x in known.values() if x and not x.offset]
        if len(found) < len(known) or not (fixed := multiples(values)):
            return None
        unit = min(abs(x.unit) for x in found) if found else fixed[1]

        def in_unit(x: Estimate) -> Estimate:
            n = round(min(max(x.unit / unit, -1e18), 1e18))
            is_exact = is_power_of_two(unit) and x.unit == n * unit
            error = x.error + (0 if is_exact else x.most * (abs(x.unit - n * unit) + abs(x.unit) * 2.0**-50))
            return Estimate(polynomials.scaled(x.steps, n), unit, error, x.most * abs(n))

        numbers = (Estimate({(): n}, fixed[1], fixed[2], abs(n)) for n in fixed[0].tolist())
        return [in_unit(known.get(term) or next(numbers)) for term in row]

    def estimate_of_sum(self, rows: Sequence[Sequence[Term]], type: ScalarType, depth: int = 0) -> Estimate | None:
        """Of one row, or of the products of two, in any order."""
        factors = [self._of_row(row, depth) for row in rows] if type.name in IEEE else [None]
        if not factors[0] or not factors[-1]:
            return None
        terms = factors[0]
        if len(rows) == 2:
            pairs = list(zip(terms, factors[-1], strict=True))
            if any(len(a.steps) * len(b.steps) > 16 for a, b in pairs):
                return None
            terms = [_product(a, b) for a, b in pairs]
        self.budget.spend(len(terms))
        steps, error, most = (
            polynomials.total(x.steps for x in terms),
            sum(x.error for x in terms),
            sum(x.most for x in terms),
        )
        return _rounded(Estimate(steps, terms[0].unit, error, most), type, len(terms))

    def nearest(self, term: Term) -> Term | None:
        """The integer that a float is less than half away from."""
        if not (x := self.estimate(term)) or x.reach > 2.0**50:
            return None
        unit, offset = round(x.unit), round(x.offset)
        if (x.error + abs(x.unit - unit) * x.most + abs(x.offset - offset)) * _SLACK >= 0.5:
            return None
        return self.polynomial(I64, polynomials.total([polynomials.scaled(x.steps, unit), {(): offset}]))


def _product(a: Estimate, b: Estimate) -> Estimate:
    error = (
        a.error * b.reach + b.error * a.reach + (0 if is_power_of_two(a.unit) and is_power_of_two(b.unit) else 1e-300)
    )
    return Estimate(polynomials.product(a.steps, b.steps), a.unit * b.unit, error, a.most * b.most)
