"""Regions whose result does not depend on the tree, so that NumPy may combine the elements in any order."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...analysis.exactness import compares_as_stored, keeps_order, round_trips, sums_exactly
from ...dialect.types import Array, ElementType, QuantizedType, ScalarType
from ...spec.arithmetic import Elementwise
from ...spec.conversion import native_dtype, widen
from ...spec.quantization import zero_point_of
from ...spec.schedules import Blocked, Schedule, Sequential, Tree
from .combiners import Combiner
from .conversions import Conversion, map_tiles, wrapped
from .functions import has_negative_zero
from .tiling import extremes


class Monoid(NamedTuple):
    """Lift the elements, combine them with `ufunc` in `dtype`, and let `finish` write the total into the result."""

    ufunc: np.ufunc
    dtype: np.dtype[Any]
    lift: Elementwise
    finish: Callable[[Array, Array], object]
    review: Callable[[Array, "Run"], Array | None] = lambda result, run: result  # what only the result can tell
    line: tuple[Array, Array] | None = None  # the factor and the addend of `finish`, if the stored values are summed

    def result(self, run: "Run") -> Array | None:
        """What `run` makes with this monoid, unless that turns out not to be the region's result."""
        return self.review(run(self), run)

    def combined(self, parts: Iterable[Array]) -> Array:
        """The total of lifted arrays of one shape. It may be the only one of them."""
        remaining = iter(parts)
        total = next(remaining)
        for i, part in enumerate(remaining):
            total = np.asarray(self.ufunc(total, part, out=total if i else None, dtype=self.dtype, casting="unsafe"))
        return total


Run: TypeAlias = Callable[[Monoid], Array]  # a kernel's pass over its elements


@dataclass(frozen=True)
class Folding:
    """Each result combines `count` elements of `arrays`, once converted, and the converted init."""

    arrays: Sequence[Array]
    conversion: Conversion
    count: int
    init: Array | None
    schedule: Schedule

    @cached_property
    def bounds(self) -> tuple[int, int]:
        return self.conversion.bounds(self.arrays)

    def inits(self, neutral: Callable[[Any], Any]) -> int:
        """How often the schedule uses init, or 0 if that changes nothing."""
        schedule = self.schedule
        if self.init is None or neutral(self.init):
            return 0
        if type(schedule) is Blocked:
            return -(-self.count // schedule.size)
        return 1 if type(schedule) in (Sequential, Tree) else schedule.fold(self.count, lambda _: 0, 1, operator.add)


def monoid_of(combiner: Combiner, folding: Folding) -> Monoid | None:
    """There is at least one element for each result."""
    element, ufunc = combiner.elements[0], combiner.ufunc
    if ufunc is None or ufunc is np.subtract or element.kind == "complex":
        return None
    if element.kind == "float":
        return _float_extreme(ufunc, element.storage, folding) if combiner.traits.picks else None
    if combiner.traits.picks and element.storage.is_integer:
        return _integer_extreme(ufunc, element, folding)
    if ufunc is np.add and element.dtype.kind in "iu":
        return _exact_sum(element, folding)
    return Monoid(ufunc, element.dtype, folding.conversion, _with_init(ufunc, folding)) if combiner.is_ufunc else None


def _with_init(
    ufunc: np.ufunc, folding: Folding, neutral: Any = None, lower: Elementwise = np.asarray
) -> Callable[[Array, Array], object]:
    type = folding.conversion.destination
    neutral = np.array(ufunc.identity).astype(type.dtype) if neutral is None else neutral
    inits = folding.inits(lambda init: init == neutral)
    if not inits or folding.init is None:
        return lambda total, out: np.copyto(out, lower(total), "unsafe")
    init = widen(folding.init, type)
    repeated = ufunc.reduce(np.broadcast_to(init, inits), dtype=init.dtype)
    return lambda total, out: np.copyto(out, ufunc(widen(lower(total), type), repeated), "unsafe")


def _float_extreme(ufunc: np.ufunc, type: ScalarType, folding: Folding) -> Monoid:
    """NumPy's order differs from the standard's only in that it takes -0 for +0."""

    def lift(x: Array) -> Array:
        return widen(folding.conversion(x), type)

    def review(result: Array, run: Run) -> Array:
        if any(map_tiles(has_losing_zero, [result])) and (ufunc is np.maximum or meets_negative_zero()):
            np.copyto(result, run(zeros()), where=widen(result, type) == 0)
        return result

    def has_losing_zero(tile: Array) -> bool:
        """NumPy gives one of the elements, so the zero that would win a tie is right."""
        tile = widen(tile, type)
        return has_negative_zero(tile) if ufunc is np.maximum else not tile.view(f"u{tile.itemsize}").min()

    def meets_negative_zero() -> bool:
        return is_init_negative_zero or any(map_tiles(lambda tile: has_negative_zero(lift(tile)), folding.arrays))

    def zeros() -> Monoid:
        """Where the extreme is a zero, it has the least bits: unsigned for `maximum`, and signed for `minimum`."""
        bits = np.dtype(f"{'u' if ufunc is np.maximum else 'i'}{dtype.itemsize}")
        is_init_used = folding.inits(lambda init: widen(init, type) != 0)

        def finish(total: Array, out: Array) -> None:
            if is_init_used and folding.init is not None:
                total = np.minimum(total, widen(folding.init, type).view(bits))
            out[...] = total.view(dtype)

        return Monoid(np.minimum, bits, lambda x: lift(x).view(bits), finish)

    dtype, neutral = native_dtype(type), np.float32(-np.inf if ufunc is np.maximum else np.inf)
    is_init_negative_zero = folding.init is not None and has_negative_zero(widen(folding.init, type))
    if folding.conversion.is_monotone and not is_init_negative_zero:
        return _extreme_before_conversion(ufunc, folding, neutral)
    return Monoid(ufunc, dtype, lift, _with_init(ufunc, folding, neutral), review)


def _integer_extreme(ufunc: np.ufunc, element: ElementType, folding: Folding) -> Monoid | None:
    """A quantized step is a monotone function, which must leave the extreme alone."""
    conversion, storage = folding.conversion, element.storage
    if isinstance(element, QuantizedType) and not keeps_order(element):
        return None

    def review(result: Array, run: Run) -> Array | None:
        if isinstance(element, QuantizedType) and not compares_as_stored(element):
            return result if round_trips(element, *extremes(result)) else None
        return result

    bounds = folding.bounds if conversion.source.bits <= 8 else (storage.min, storage.max)
    neutral = bounds[ufunc is np.minimum]
    if conversion.is_monotone:
        return _extreme_before_conversion(ufunc, folding, neutral)._replace(review=review)
    finish = _with_init(ufunc, folding, neutral)
    return Monoid(ufunc, native_dtype(storage), lambda x: widen(conversion(x), storage), finish, review)


def _extreme_before_conversion(ufunc: np.ufunc, folding: Folding, neutral: Any) -> Monoid:
    """A monotone conversion can wait until the extreme is found."""
    conversion, source = folding.conversion, folding.conversion.source
    finish = _with_init(ufunc, folding, neutral, lambda total: conversion(total.astype(source.dtype, copy=False)))
    return Monoid(ufunc, native_dtype(source), _widening(source), finish)


def _widening(type: ScalarType) -> Elementwise:
    return np.asarray if type.dtype == native_dtype(type) else lambda x: widen(x, type)


def _exact_sum(element: ElementType, folding: Folding) -> Monoid | None:
    zero = zero_point_of(element)
    inits, count = folding.inits(lambda init: init == zero), folding.count
    init = int(folding.init) - zero if inits and folding.init is not None else 0
    if isinstance(element, QuantizedType):
        low, high = (bound - zero for bound in folding.bounds)
        least, greatest = count * min(low, 0) + inits * min(init, 0), count * max(high, 0) + inits * max(init, 0)
        addend = max(-low, high) if type(folding.schedule) is Sequential else max(-least, greatest)
        if not sums_exactly(element, least, greatest, addend):
            return None
    return wrapping_sum(folding.conversion, count, inits * init - (count - 1) * zero, element.storage)


def wrapping_sum(conversion: Conversion, count: int, offset: int, type: ScalarType) -> Monoid:
    """`offset` plus `count` converted elements. Those that lie on a line are summed as they are, and narrowly."""
    (slope, intercept), source, dtype = conversion.line or (1, 0), conversion.source, type.dtype
    if conversion.line:
        narrow = (np.dtype(f"i{size}") for size in (2, 4) if count * (source.max + 1) < 1 << 8 * size - 1)
        dtype = min(dtype, next(narrow, dtype), key=lambda dtype: dtype.itemsize)
    factor, addend = wrapped(slope, type), wrapped(offset + count * intercept, type)

    def finish(total: Array, out: Array) -> None:
        out[...] = total
        if slope != 1:
            out *= factor
        if addend:
            out += addend

    if conversion.line:
        return Monoid(np.add, dtype, _widening(source), finish, line=(factor, addend))
    return Monoid(np.add, dtype, conversion, finish)
