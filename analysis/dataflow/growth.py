"""How far a sum or a product can get, in any order. Values are counted in steps from the accumulator's zero point."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ...dialect.types import ElementType, QuantizedType
from ...spec.fixed_point import STANDARD, is_fixed_point
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.quantization import parameters, scale_and_shift, to_destination_type, to_expressed, zero_point_of
from ...spec.registry import traits_of
from ..bounds.intervals import (
    CHECKED,
    HUGE,
    Interval,
    Number,
    as_array,
    digits,
    of_type,
    point,
    scale_of,
    spanning,
    without_limits,
)
from ..exactness import is_power_of_two, keeps_steps, survives_detour
from .fold_sites import FoldSite

_ROUNDINGS = 3  # units in the last place, which dequantizing, adding and quantizing lose at most


@dataclass(frozen=True)
class Growth:
    """One accumulator of a fold whose operator is known. `start` counts once, as in every real backend."""

    operator: str
    types: tuple[ElementType, ...]  # that the value passes through, the accumulator's first
    term: Interval
    start: Interval | None
    count: int

    @property
    def accumulator(self) -> ElementType:
        return self.types[0]

    @property
    def is_sum(self) -> bool:
        return traits_of(self.operator).is_sum

    @property
    def identity(self) -> Number:
        return 1 / scale_of(self.accumulator) if self.operator == "multiply" else 0

    @cached_property
    def digits(self) -> int | None:
        """Of the coarsest float in which it computes."""
        return min((digits(type.expressed) for type in self.types if type.expressed.kind == "float"), default=None)

    @property
    def detours(self) -> list[QuantizedType]:
        """The types of other scales that it passes through."""
        return [t for t in self.types if isinstance(t, QuantizedType) and scale_of(t) != scale_of(self.accumulator)]

    def exact(self, count: int) -> Interval:
        """Every partial result of up to `count` terms, were nothing rounded."""
        if self.is_sum:
            return self._sum(self.term, count)
        if self.operator == "multiply":
            return self._product(1, count)
        return self.term.hull(self.start or self.term)

    def loses_steps(self, count: int) -> bool:
        """Whether the floats in which a whole accumulator computes may round a step, before it saturates."""
        accumulator = self.accumulator
        steps = self.exact(count).clipped(of_type(accumulator).plus(point(-zero_point_of(accumulator))))
        floats = [digits(type.expressed) for type in self.types[1:] if type.expressed.kind == "float"]
        if isinstance(accumulator, QuantizedType):
            # A region that dequantizes for itself uses the float formulas under any arithmetic.
            type = replace(accumulator, arithmetic=STANDARD) if floats else accumulator
            if not keeps_steps(type, int(steps.low), int(steps.high)):
                return True
            if not all(survives_detour(type, other, int(steps.magnitude)) for other in self.detours):
                return True
            floats = [own for own in floats if own < digits(type.expressed)]
        return bool(floats) and not (_is_binary(accumulator) and steps.magnitude <= 1 << min(floats))

    def is_exact(self, count: int) -> bool:
        """Whether a sum, or a choice, is that of the integers until it saturates."""
        others = [type for type in self.types[1:] if type.kind != "float"]
        is_rescaled = any("quantized" in (type.kind, self.accumulator.kind) for type in others)
        return self.accumulator.kind != "float" and not is_rescaled and not self.loses_steps(count)

    def reach(self, count: int) -> Interval:
        """`exact`, with room for what rounding can add."""
        exact = self.exact(count)
        if self.digits is None or exact.magnitude >= HUGE:
            return exact
        if self.operator == "multiply":
            return self._product(1 + self._product_error(), count)
        if not self.is_sum or count + (self.start not in (None, point(0))) < 2 or self.is_exact(count):
            return exact
        term = self.term.plus(point(drift_of(self.accumulator)).hull(point(0)))
        largest = self._sum(term, count).magnitude + abs(zero_point_of(self.accumulator))
        ulp = max(2.0 ** (math.ceil(math.log2(largest or 1)) - self.digits), math.ulp(0))
        return self._sum(Interval(-self._rounded_up(-term.low, ulp), self._rounded_up(term.high, ulp)), count)

    def _sum(self, term: Interval, count: int) -> Interval:
        terms = term.times(Interval(min(count, 1), count))
        return terms if self.start is None else terms.hull(self.start).hull(terms.plus(self.start))

    def _rounded_up(self, term: Number, ulp: float) -> Number:
        """The most that a term adds to a sum whose last place is `ulp`. To nearest, that is never over twice itself."""
        accumulator = self.accumulator
        is_whole = accumulator.kind != "float"
        is_binary = all(map(_is_binary, self.types))
        if term <= 0:
            return term
        if any(type.kind == "quantized" and scale_of(type) > scale_of(accumulator) for type in self.types):
            return 2 * term
        if is_binary and not zero_point_of(accumulator):
            most = math.ceil(term / ulp) * ulp  # sums of these are exact, and rounding keeps order
        else:
            most = term + math.floor(_ROUNDINGS * ulp + 0.5)
        return min(int(most) if is_whole else most, 2 * term)

    def _product(self, error: Number, count: int) -> Interval:
        scale = point(scale_of(self.accumulator))
        factor = self.term.times(scale).times(point(error)).hull(point(1))
        terms = self.term.times(factor.power(max(count - 1, 0)))
        if self.start is not None:
            terms = terms.hull(self.start).hull(terms.times(self.start.times(scale)))
        return spanning(map(round, terms)) if self.accumulator.kind == "quantized" else terms

    def _product_error(self) -> float:
        """What one multiplication can gain by rounding, relative to its bound. Factors up to 1 gain nothing."""
        scale = scale_of(self.accumulator)
        largest = self.term.magnitude * scale
        if largest <= 1 or self.digits is None:
            return 0
        is_whole = self.accumulator.kind != "float" and all(float(end * scale).is_integer() for end in self.term)
        if is_whole and _is_binary(self.accumulator) and self.exact(self.count).magnitude <= 1 << self.digits:
            return 0
        to_a_step = 0.5 / largest / min(abs(end) for end in self.term if end)
        return _ROUNDINGS * 2.0**-self.digits + (to_a_step if self.accumulator.kind == "quantized" else 0)


def growth_of(fold: FoldSite, lane: int, term: Interval, start: Interval | None) -> Growth | None:
    """`term` and `start` are stored values of the operands. None if the region is no sum, product or choice."""
    operator, source = fold.reducer.operators[lane], fold.terms[lane].element
    if operator is None or operator.traits.is_bitwise:
        return None
    if any(type.kind in ("boolean", "complex") for type in operator.types):
        return None
    term = _in_steps(term, source, operator.types[0])
    start = start and _in_steps(start, source, operator.types[0])
    if operator.name == "subtract":
        if fold.node.name != "scatter":
            return None  # each tree gives the terms other signs
        term = term.times(point(-1))
    growth = Growth(operator.name, operator.types, term, start, fold.count.terms)
    if start and start != point(growth.identity) and isinstance(fold.op, ReduceWindow) and fold.op.is_padded:
        return replace(growth, term=term.hull(start), count=min(math.prod(fold.op.window_dimensions), HUGE))
    return growth


def drift_of(type: ElementType) -> int:
    """What each quantization adds, where the expressed type cannot hold the zero point."""
    if not isinstance(type, QuantizedType) or is_fixed_point(type):
        return 0
    rounded = float(parameters(type).converted_zero_points)
    return int(rounded) - type.zero_points[0] if math.isfinite(rounded) else 0


def _is_binary(type: ElementType) -> bool:
    return is_power_of_two(scale_of(type))


def _in_steps(stored: Interval, source: ElementType, accumulator: ElementType) -> Interval:
    """Converted to the accumulator's type as if that had no limits. An unbounded end becomes `HUGE`."""
    if source != accumulator and isinstance(accumulator, QuantizedType):
        stored = _requantized(stored, source, accumulator)
    return stored.plus(point(-zero_point_of(accumulator))).clipped(CHECKED)


@lru_cache(maxsize=256)
def _requantized(stored: Interval, source: ElementType, accumulator: QuantizedType) -> Interval:
    if is_fixed_point(source):
        return spanning(to_destination_type(as_array(stored, source), source, without_limits(accumulator)).tolist())
    real = to_expressed(as_array(stored, source), source)
    ends = np.nan_to_num(np.rint(scale_and_shift(real, accumulator)).astype(np.float64), nan=float(HUGE))
    return spanning(map(int, ends))
