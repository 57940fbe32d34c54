"""Proves or refutes that a region is associative, where trying every case is cheap."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ...dialect.types import Array, ElementType, QuantizedType
from ...spec.conversion import from_bits, to_bits
from ..bounds.bounds import same
from ..exactness import compares_as_stored
from .reducers import Reducer

Lanes: TypeAlias = Sequence[Array]  # an array for each accumulator
Triples: TypeAlias = tuple[Lanes, Lanes, Lanes]
Combine: TypeAlias = Callable[..., Sequence[Array]]  # takes the left lanes, and then the right ones

TABLE_BITS = 8  # of all lanes together, up to which a region is listed as a table
MOST_TRIPLES = 1 << 20
_ENOUGH = 2048  # counterexamples


def every_value(type: ElementType) -> Array:
    """Of a narrow type's storage, by ascending bits."""
    if type.kind == "boolean":
        return np.array([False, True])
    return from_bits(np.arange(1 << type.bits, dtype=np.uint8 if type.bits <= 8 else np.uint16), type.storage)


def compares_in_order(reducer: Reducer) -> bool:
    """Whether it sees only the order of its values, so that three values of each lane stand for all."""
    return reducer.only_compares and all(
        compares_as_stored(type) if isinstance(type, QuantizedType) else type.kind != "complex"
        for type in reducer.elements
    )


def deciding_values(reducer: Reducer, *, with_nan: Sequence[bool]) -> list[Array] | None:
    """For each lane, values on which the region is associative only if it is on all. None if there are no few such."""
    if compares_in_order(reducer):
        found = list(map(_every_order, reducer.elements, with_nan))
    elif has_table(reducer):
        found = list(map(every_value, reducer.elements))  # the region may make a NaN itself
    else:
        return None
    return found if has_table(reducer) or math.prod(map(len, found)) ** 3 <= MOST_TRIPLES else None


def is_associative(reducer: Reducer, combine: Combine, *, with_nan: Sequence[bool]) -> bool:
    """Whether every tree is proved to give the same bits. `with_nan` says which lanes may hold NaN."""
    values = deciding_values(reducer, with_nan=with_nan)
    return values is not None and not len(broken_triples(reducer, combine, values)[0][0])


def has_table(reducer: Reducer) -> bool:
    return sum(type.bits for type in reducer.elements) <= TABLE_BITS


def broken_triples(reducer: Reducer, combine: Combine, values: Lanes) -> Triples:
    """Some of the `a`, `b` and `c`, from these values of each lane, for which the two trees differ, if any do."""
    points = [grid.reshape(-1) for grid in np.meshgrid(*values, indexing="ij")]
    if len(points[0]) ** 3 > MOST_TRIPLES:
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


def _every_order(type: ElementType, with_nan: bool) -> Array:
    """Values among which any three have every order that three of the type can have."""
    if type.bits < 8 or type.storage.name == "f8E8M0FNU":
        return every_value(type)
    if type.kind != "float":
        return np.array([type.storage.min + step for step in range(3)], type.dtype)
    numbers = [-2.0, -1.0, -0.0, 0.0, 1.0, 2.0, 3.0, *([np.nan] if with_nan else [])]
    return np.array(numbers, np.float32).astype(type.dtype)
