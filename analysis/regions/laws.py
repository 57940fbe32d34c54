"""Finds the few values that decide a law for a region, and tries associativity on every triple of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from ...dialect.types import Array, ElementType, QuantizedType
from ...spec.companions.sources import Constant
from ...spec.conversion import to_bits, widen
from ..bits import same
from ..bounds.intervals import Interval, as_array, every_value, finite, of_type
from ..exactness import compares_as_stored
from .reducers import Reducer

Lanes: TypeAlias = Sequence[Array]  # an array for each accumulator
Triples: TypeAlias = tuple[Lanes, Lanes, Lanes]
Ranges: TypeAlias = Sequence[tuple[Interval, ElementType]]
Combine: TypeAlias = Callable[..., Sequence[Array]]  # takes the left lanes, and then the right ones

TABLE_BITS = 8  # of all lanes together, up to which a region is listed as a table
_MOST_POINTS, _MOST_PAIRS = 100, 1 << 16  # of which every triple is tried, and how many pairs are
_ENOUGH = 2048  # counterexamples


def compares_in_order(reducer: Reducer) -> bool:
    """Whether it sees only the order of its values, so that three values of each lane stand for all."""
    return reducer.only_compares and all(
        compares_as_stored(type) if isinstance(type, QuantizedType) else type.kind != "complex"
        for type in reducer.elements
    )


def deciding_values(
    reducer: Reducer, ranges: Ranges | None = None, *, leaves: int = 3, with_nan: Sequence[bool] = ()
) -> list[Array] | None:
    """For each lane, values on which trees of so many leaves agree only if they do on all. None if no few do.

    `ranges` says what the leaves hold, before they are promoted. By default that is anything.
    """
    ranges = ranges or [(of_type(type), type) for type in reducer.elements]
    nans = with_nan or [False] * reducer.lanes
    most = _MOST_PAIRS if leaves < 3 else 1 << TABLE_BITS if _has_table(reducer) else _MOST_POINTS

    def choices() -> Iterator[list[Array | None]]:
        if compares_in_order(reducer):
            yield [_every_order(*own, nan) for own, nan in zip(ranges, nans, strict=True)]
        if all(type.is_integer for _, type in ranges) and all(type.is_integer for type in reducer.types):
            # Its differences at n + 1 consecutive points fix a polynomial of degree n, even modulo a power of two.
            if (degree := _degree(reducer)) is not None:
                yield [_consecutive(*own, degree * degree + 1) for own in ranges]
            if all(op.traits.is_bitwise or isinstance(op, Constant) for op, _, _ in reducer.body.steps):
                yield [_both_bits(*own) for own in ranges]
        yield [_all_within(*own, most, nan) for own, nan in zip(ranges, nans, strict=True)]

    for choice in choices():
        found = [values for values in choice if values is not None]
        if len(found) == len(choice) and math.prod(map(len, found)) <= most:
            return found
    return None


def is_associative(reducer: Reducer, combine: Combine, *, with_nan: Sequence[bool]) -> bool:
    """Whether every tree is proved to give the same bits. `with_nan` says which lanes may hold NaN."""
    makes_nan = not compares_in_order(reducer)
    values = deciding_values(reducer, with_nan=[makes_nan or each for each in with_nan])
    return values is not None and not len(broken_triples(reducer, combine, values)[0][0])


def _has_table(reducer: Reducer) -> bool:
    return sum(type.bits for type in reducer.elements) <= TABLE_BITS


def broken_triples(reducer: Reducer, combine: Combine, values: Lanes) -> Triples:
    """Some of the `a`, `b` and `c`, from these values of each lane, for which the two trees differ, if any do."""
    points = [grid.reshape(-1) for grid in np.meshgrid(*values, indexing="ij")]
    if len(points[0]) > _MOST_POINTS:
        picks = _by_table(reducer.elements, combine, points)
    else:
        a, b, c = ([lane.reshape(shape) for lane in points] for shape in ((-1, 1, 1), (1, -1, 1), (1, 1, -1)))
        left, right = _on(combine, _on(combine, a, b), c), _on(combine, a, _on(combine, b, c))
        picks = np.argwhere(~np.all(list(map(same, left, right)), axis=0))
    first, second, third = ([lane[at] for lane in points] for at in picks[:: len(picks) // _ENOUGH + 1].T)
    return first, second, third


def _on(combine: Combine, left: Lanes, right: Lanes) -> Lanes:
    return combine(*np.broadcast_arrays(*left, *right))


def _by_table(types: Sequence[ElementType], combine: Combine, points: Lanes) -> Array:
    """The region runs once on each pair. Then a tree is two look-ups."""

    def codes(lanes: Lanes) -> Array:
        code = np.zeros(lanes[0].shape, np.uint8)
        for lane, type in zip(lanes, types, strict=True):
            one_nan = (
                np.where(lane != lane, np.array(np.nan).astype(lane.dtype), lane) if type.kind == "float" else lane
            )
            code = code << type.bits | (lane if type.kind == "boolean" else to_bits(one_nan, type.storage))
        return code

    everything = [grid.reshape(-1) for grid in np.meshgrid(*map(every_value, types), indexing="ij")]
    table = codes(_on(combine, [lane[:, None] for lane in everything], everything))
    own = codes(points).astype(np.intp)
    with_own, pairs = np.ascontiguousarray(table[:, own]), table[own[:, None], own].astype(np.intp)
    found = [np.zeros((0, 3), np.intp)]
    for i, code in enumerate(own):
        if (differs := with_own[pairs[i]] != table[code].take(pairs)).any():
            places = np.argwhere(differs)
            found.append(np.insert(places[:: len(places) * len(own) // _ENOUGH + 1], 0, i, axis=1))
    return np.concatenate(found)


def _every_order(stored: Interval, type: ElementType, with_nan: bool) -> Array | None:
    """Values among which any three have every order that three of the range can have."""
    if type.kind != "float":
        return _consecutive(stored, type, 3)
    if type.bits < 8 or type.storage.name == "f8E8M0FNU":
        return _all_within(stored, type, 1 << TABLE_BITS, with_nan)
    numbers = [x for x in (-2.0, -1.0, -0.0, 0.0, 1.0, 2.0, 3.0) if stored.low <= x <= stored.high]
    if len(set(numbers)) < 3:
        low, high = stored.clipped(finite(type.storage))
        numbers += [low, low / 2 + high / 2, high]
    return as_array([*numbers, *[math.nan] * with_nan], type)


def _consecutive(stored: Interval, type: ElementType, count: int) -> Array:
    low, high = map(int, stored)
    first = max(min(0, high - count + 1), low)
    return as_array(range(first, min(first + min(count, _MOST_PAIRS + 1), high + 1)), type)


def _both_bits(stored: Interval, type: ElementType) -> Array | None:
    """Each place of a bitwise region stands alone, so one value with every bit clear and one with all set decide."""
    ones = -1 if stored.low < 0 else (1 << int(stored.high).bit_length()) - 1
    return as_array([0, ones], type) if stored.holds(Interval(min(ones, 0), max(ones, 0))) else None


def _all_within(stored: Interval, type: ElementType, most: int, with_nan: bool) -> Array | None:
    if type.kind == "complex" or (1 << type.bits if type.kind == "float" else stored.high - stored.low + 1) > most:
        return None
    if type.kind != "float":
        values = _consecutive(stored, type, most)
        return values[np.argsort(np.abs(widen(values, type.storage).astype(np.float64)), kind="stable")]
    wide = widen(values := every_value(type), type.storage)
    return values[((wide >= stored.low) & (wide <= stored.high)) | (np.isnan(wide) & with_nan)]


def _degree(reducer: Reducer) -> int | None:
    """Of a region that only adds, subtracts and multiplies: the greater of those in its left and its right values."""
    left, right, neither = np.array([[1, 0], [0, 1], [0, 0]])
    degrees = [*[left] * reducer.lanes, *[right] * reducer.lanes, *[neither] * len(reducer.body.captured)]
    for op, _, reads in reducer.body.steps:
        read = [degrees[slot] for slot in reads]
        if not (op.traits.is_sum or op.traits.identity == "one" or isinstance(op, Constant)):
            return None
        degrees.append(np.max(read, axis=0) if op.traits.is_sum else np.minimum(sum(read, neither), _MOST_PAIRS))
    return max(1, *(int(degrees[slot].max()) for slot in reducer.body.returned))
