"""Bounds that every tree of a long sum or product obeys. Leaves have the shape (count, lanes).

Each function also says which lanes are exact: no step can round or saturate there, so the order does not matter.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dialect.rounding import round_to_float
from ...dialect.types import Array, ElementType, QuantizedType, ScalarType
from ...spec.arithmetic import float_info, has_infinity
from ...spec.conversion import widen
from ..exactness import exact_reach, grain_of, is_power_of_two
from ..trees import pairwise
from .accuracy import flushable, flushes
from .bounds import F64_ROUNDOFF, Bounds, anything, integer_bounds
from .intervals import scale_of
from .stalling import greatest_sum, least_sum
from .value_sets import Possible, exactly

_FEW = 64  # up to this many terms, a float's bounds hold for shuffled terms too
_LOOSE = 2.0**-5  # a forward error bound beyond this share of the sum is worth sharpening


def _partial_sums(terms: Array, in_order: bool) -> tuple[Array, Array]:
    """The least and the greatest sum that a subtree can have. In index order it covers a run of neighbours."""
    if not in_order:
        return np.minimum(terms, 0).sum(0), np.maximum(terms, 0).sum(0)
    running = np.concatenate([np.zeros_like(terms[:1]), np.cumsum(terms, axis=0)])
    return (running - np.maximum.accumulate(running)).min(0), (running - np.minimum.accumulate(running)).max(0)


def _flushed(grain: Array, count: int, type: ScalarType) -> Any:
    """What a backend can lose by taking subnormal terms and partial sums for zero."""
    least = float(float_info(type).smallest_normal)
    return np.where(grain < least, 2 * count * least, 0) if flushes(type) else 0


def _rounded_sum(terms: Array, type: ScalarType, in_order: bool) -> tuple[Array, Array, Array]:
    """The sum of finite f64 terms, the most by which a tree in `type` can miss it, and whether one may overflow."""
    info, steps, magnitude = float_info(type), len(terms) - 1, np.abs(terms).sum(0)
    growth = steps * float(info.eps) / 2
    own_error = 4 * (steps + 1) * F64_ROUNDOFF * magnitude  # of the f64 arithmetic here
    least, greatest = _partial_sums(terms, in_order and len(terms) > _FEW)
    largest = np.maximum(-least, greatest) + own_error
    # Jeannerod and Rump's bound holds for any count. And each step errs by a rounding of one partial sum at most.
    error = np.minimum(growth * magnitude, growth * largest / (1 - growth) if growth < 1 else np.inf) + own_error

    grain = grain_of(terms)
    is_exact = (np.maximum(-least, greatest) <= np.ldexp(grain, info.nmant + 1)) & (magnitude <= np.ldexp(grain, 52))
    error = np.where(is_exact, 0, error) + _flushed(grain, len(terms), type)
    return terms.sum(0), error, ~(np.maximum(-least, greatest) + error <= float(info.max))


def float_sum(leaves: Possible, init: Array | None, type: ScalarType, in_order: bool) -> tuple[Bounds, Any]:
    """A sum rises with each of its terms, so the lowest terms give the lower bound and the highest the upper."""
    extra = 0.0 if init is None else float(init)
    if type.name == "f8E8M0FNU" or np.isnan(extra):
        return anything(type), False
    info, ends = float_info(type), []
    is_loose = len(leaves.low) > max(_FEW // 2, _LOOSE / float(info.eps))
    for sign, leaf in ((-1, leaves.low), (1, leaves.high)):
        if sign < 0 or leaves.why:
            terms = leaf.astype(np.float64)
            finite = np.where(np.isfinite(terms), terms, 0)
            total, error, overflows = _rounded_sum(finite, type, in_order)
        own, end = sign * terms, sign * total + error  # each bound is computed as an upper one
        rising, falling = np.maximum(sign * finite, 0), np.maximum(-sign * finite, 0)
        peak = greatest_sum(rising, info.nmant + 1) if is_loose else np.where(rising.any(0), np.inf, 0)
        if not in_order:  # one update at a time adds at most twice itself
            peak = np.minimum(peak, 2 * rising.sum(0) * (1 + _LOOSE))
        end = np.minimum(end, peak)
        if np.any(has_one_sign := ~rising.any(0)):
            passed = least_sum(falling, info.nmant + 1) if is_loose else falling.max(0)
            passed = np.maximum(passed - _flushed(grain_of(finite), len(finite), type), 0) if is_loose else passed
            end = np.where(has_one_sign, np.minimum(end, -passed), end)
        may_overflow = (own == np.inf).any(0) | (overflows & (peak > float(info.max))) | (sign * extra > 0)
        end = np.where(may_overflow, np.inf, np.where(own.min(0) == -np.inf, -np.inf, end))
        ends.append((sign * end, may_overflow))
    (low, falls), (high, rises) = ends
    bounds = _as_floats(low, high, leaves.nan.any(0), type)
    bounds = bounds.unless(falls & rises if has_infinity(type) else falls | rises, anything(type))
    if np.any(has_nan := np.isnan(leaves.low).any(0)):
        nan = np.array(np.nan, np.float32).astype(type.dtype)
        bounds = bounds.unless(has_nan, Bounds(nan, nan, np.array(False)))
    return bounds, (error == 0) & ~overflows & (extra == 0) & leaves.is_exact.all(0)


def _as_floats(low: Array, high: Array, nan: Any, type: ScalarType) -> Bounds:
    """Rounding keeps the order, so a float within the bounds is within the rounded bounds."""
    least, greatest = (round_to_float(end, type.dtype).astype(np.float64) for end in (low, high))
    ends = np.where(least == 0, -0.0, least), np.where(greatest == 0, 0.0, greatest)
    bounds = Bounds(round_to_float(ends[0], type.dtype), round_to_float(ends[1], type.dtype), np.asarray(nan))
    return flushable(bounds, type).unless(np.isnan(least) | np.isnan(greatest), anything(type))


def difference(leaves: Possible, type: ElementType) -> Bounds:
    """Of the first leaf and all others, which come in any order."""
    if leaves.why or not isinstance(type, ScalarType) or not (type.is_integer or type.kind == "float"):
        return anything(type.storage)
    wide = widen(leaves.value, type)
    if type.is_integer:
        exact = np.subtract.reduce(wide, axis=0, dtype=wide.dtype).astype(type.dtype)
        return Bounds(exact, exact, np.array(False))
    return float_sum(exactly(np.concatenate([wide[:1], -wide[1:]]).astype(type.dtype)), None, type, False)[0]


def float_product(leaves: Possible, init: Array | None, type: ScalarType, in_order: bool) -> Bounds:
    """Its magnitude rises with that of each factor. It has either sign if a factor does."""
    if init is not None and init != 1:
        return anything(type)
    low, high = (end.astype(np.float64) for end in (leaves.low, leaves.high))
    is_nearer, has_zero = np.abs(low) < np.abs(high), (low <= 0) & (high >= 0)
    *ends, is_safe = _product(np.where(is_nearer, high, low), type, in_order)
    if leaves.why:
        *nearer, is_also_safe = _product(np.where(has_zero, 0, np.where(is_nearer, low, high)), type, in_order)
        ends += [*nearer, *(np.where(((low < 0) & (high > 0)).any(0), -end, end) for end in ends)]
        is_safe &= is_also_safe & ~leaves.nan.any(0)
    return _as_floats(np.min(ends, 0), np.max(ends, 0), False, type).unless(~is_safe, anything(type))


def _product(factors: Array, type: ScalarType, in_order: bool) -> tuple[Array, Array, Array]:
    """Two ends, and where nothing overflows. Unless a partial product underflows, each step errs by one rounding."""
    info = float_info(type)
    slack = len(factors) * (float(info.eps) + 8 * F64_ROUNDOFF)  # in bits: above -log2(1 - roundoff) a step
    bits = np.where(factors == 0, info.minexp, np.log2(np.abs(factors)))
    least, greatest = _partial_sums(bits, in_order and len(bits) > _FEW)
    margin = slack + 4 * len(bits) * F64_ROUNDOFF * np.abs(bits).sum(0)  # for the f64 sums of logarithms
    ends = factors.prod(0) * np.exp2(-slack), factors.prod(0) * np.exp2(slack)
    is_normal = least - margin > info.minexp
    # What underflows is at most the least normal number, and the factors over 1 may then raise that.
    raised = np.where(is_normal, -np.inf, info.minexp + np.maximum(bits, 0).sum(0))
    most = np.where((factors == 0).any(0), 0, np.exp2(np.maximum(bits.sum(0), raised) + margin + 1))
    small = np.zeros_like(most), np.where(np.signbit(factors).sum(0) % 2, -most, most)
    one, other = (np.where(is_normal, *pair) for pair in zip(ends, small, strict=True))
    return one, other, np.maximum(greatest, raised) + margin < np.log2(float(info.max))


def integer_sum(leaves: Possible, init: Array | None, type: ScalarType) -> Bounds:
    if init is not None and init != 0:
        return anything(type)
    low, high = (end.astype(np.float64) for end in (leaves.low, leaves.high))
    is_exact = np.maximum(np.abs(low), np.abs(high)).sum(0) < 2.0**53
    is_safe = is_exact & (low.sum(0) >= float(type.min)) & (high.sum(0) <= float(type.max))
    return integer_bounds(low.sum(0), high.sum(0), type).unless(~is_safe, anything(type))


def quantized_sum(leaves: Possible, init: Array | None, type: QuantizedType, in_order: bool) -> tuple[Bounds, Any]:
    """Counted from the zero point, a step is an integer sum that saturates, as long as its floats are accurate."""
    zero, storage = type.zero_points[0], type.storage
    if type.expressed.bits < 16 or abs(zero) > 2**40:
        return anything(storage), False
    floor, ceiling = float(type.min - zero), float(type.max - zero)
    extra = 0.0 if init is None else float(init) - zero
    low, high = (widen(end, storage).astype(np.float64) - zero for end in (leaves.low, leaves.high))
    least, greatest, reach = _partial_sums(low, in_order)[0], _partial_sums(high, in_order)[1], float(exact_reach(type))
    is_valid = (low.min(0) >= floor) & (high.max(0) <= ceiling) & (floor <= extra <= ceiling) & (reach > 0)
    is_valid &= np.maximum(np.abs(low), np.abs(high)).sum(0) < 2.0**52
    is_exact = is_valid & (least >= max(floor, -reach)) & (greatest <= min(ceiling, reach)) & (extra == 0)
    lower, upper = low.sum(0), high.sum(0)
    if not is_exact.all():
        lower = np.where(is_exact, lower, _saturated_at_least(low, extra, floor, ceiling, reach // 2, in_order))
        upper = np.where(is_exact, upper, -_saturated_at_least(-high, -extra, -ceiling, -floor, reach // 2, in_order))
    bounds = integer_bounds(lower + zero, upper + zero, storage).unless(~is_valid, anything(storage))
    if zero == extra == 0 and not leaves.why and not is_exact.all():
        largest = np.maximum(-least, greatest)
        total, error = low.sum(0), _quantized_error(low, largest, type, in_order)
        limit = min(-floor if floor < 0 else ceiling, ceiling, _largest_sum(type)) / 2
        is_rounded = is_valid & ~is_exact & (largest + error < limit)
        rounded = integer_bounds(np.maximum(lower, total - error), np.minimum(upper, total + error), storage)
        bounds = bounds.unless(is_rounded, rounded)
    return bounds, is_exact


def _quantized_error(terms: Array, largest: Array, type: QuantizedType, in_order: bool) -> Array:
    """What rounding can change in a sum with zero point 0 that never saturates, and has no part over `largest`."""
    eps = float(float_info(type.expressed).eps)
    if is_power_of_two(scale_of(type)):
        # It is a float sum of whole numbers. A term is rounded too, which counts as one more step for each.
        _, error, _ = _rounded_sum(np.concatenate([terms, np.zeros_like(terms)]), type.expressed, in_order)
        return np.asarray(np.ceil(error + np.abs(terms).sum(0) * eps))
    # A step has two products, a sum and a quotient, and rounds to an integer. Adding init is a product and a quotient,
    # and changes nothing after the second time. That makes 8 roundings, and 1.5 for the integers.
    growth = 4.1 * eps * len(terms)
    is_bounded = (growth < 1) & (np.abs(terms).max(0) <= float(exact_reach(type)))
    return np.where(is_bounded, np.ceil((growth * largest + 1.5 * len(terms)) / (1 - growth)), np.inf)


def _saturated_at_least(
    terms: Array, extra: float, floor: float, ceiling: float, reach: float, in_order: bool
) -> Array:
    """Out of order, the worst is to add all positive terms first. A step rises with its terms, even if inaccurate."""
    negative, cap = np.minimum(terms, 0).sum(0), min(ceiling, reach)
    least = _least_with_capped_runs(terms, cap) if in_order else np.minimum(terms.sum(0), cap + negative)
    if extra < 0:
        least = negative = np.full_like(negative, -np.inf)
    return np.where(np.maximum(negative, floor) >= -reach, np.maximum(floor, least), -np.inf)


def _least_with_capped_runs(terms: Array, cap: float) -> Array:
    """The least sum if any runs of neighbours count as `cap` each, as a subtree that saturates does.

    A span has four such sums: its start, and its end, may be outside a run or within one that goes on beyond it.
    """

    def join(left: Sequence[Array], right: Sequence[Array]) -> list[Array]:
        return [np.minimum(left[i] + right[j], left[i + 1] + right[2 + j]) for i in (0, 2) for j in (0, 1)]

    alone, opening = np.minimum(terms, cap), np.full_like(terms, cap)
    return pairwise([alone, opening, np.zeros_like(terms), np.zeros_like(terms)], join)[0]


def _largest_sum(type: QuantizedType) -> float:
    """In steps of the scale: below this, neither a real value nor a stored one overflows the expressed type."""
    return float(float_info(type.expressed).max) / max(float(type.expressed_scales[0]), 1) / 2
