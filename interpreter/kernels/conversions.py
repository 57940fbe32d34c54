"""What an op does to each element before it combines them. For a narrow type, a table tells all about that."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from ...analysis.arrays import compact
from ...analysis.bounds.intervals import every_value
from ...dialect.types import TYPE_OF_DTYPE, Array, ElementType, ScalarType
from ...spec.arithmetic import Elementwise
from ...spec.conversion import to_bits, widen
from ...spec.windows import sliced
from ..formulas import Graph, Term
from . import tiling
from .functions import converter, has_negative_zero
from .primitives import DEFERRING
from .tiling import boxes, each, extremes

T = TypeVar("T")


class Conversion:
    """A function of one element, from a storage type to another. `deferred` gives it as a formula."""

    def __init__(self, source: ScalarType, deferred: Callable[[Term], Term]) -> None:
        graph = Graph([formula := deferred(sample := np.zeros(2, source.dtype))])
        place = next(i for i, x in enumerate(graph.arrays) if x is sample)
        before, after = graph.arrays[:place], graph.arrays[place + 1 :]
        self.source, self.destination, self.deferred = source, TYPE_OF_DTYPE[formula.dtype], deferred
        self.function: Elementwise = (lambda x: graph.compute(*before, x, *after)) if graph.steps else np.asarray
        self.is_costly = graph.is_costly

    def term(self, x: Array) -> Term:
        """For the native engine, which computes quicker than it looks up."""
        if not self.is_costly or self._coefficients is None:
            return self.deferred(x)
        y = DEFERRING.convert(x, self.destination)
        for name, coefficient in self._coefficients:
            y = DEFERRING.apply(name, y, coefficient)
        return y

    @cached_property
    def _coefficients(self) -> list[tuple[str, Array]] | None:
        steps = zip(("multiply", "add"), self.line or (), (1, 0), strict=False)
        return self.line and [(name, wrapped(n, self.destination)) for name, n, neutral in steps if n != neutral]

    def __call__(self, x: Array) -> Array:
        if not self.is_costly or x.size < 1 << self.source.bits or self.table is None:
            return np.asarray(self.function(x))
        if self._coefficients is None:
            return self.table.take(to_bits(x, self.source), mode="wrap")
        y = widen(x, self.source).astype(self.destination.dtype)
        for name, coefficient in self._coefficients:
            getattr(np, name)(y, coefficient, out=y)
        return y

    @cached_property
    def table(self) -> Array | None:
        """The result for each pattern of bits."""
        return None if self.source.bits > 16 else self.function(self._arguments)

    @property
    def _arguments(self) -> Array:
        return every_value(self.source)

    @cached_property
    def line(self) -> tuple[int, int] | None:
        """The slope and the intercept, if the function is a line in the destination's wrapping arithmetic."""
        if self.function is np.asarray:
            return (1, 0) if self.source.is_integer else None
        is_integral = self.source.kind in ("boolean", "signed", "unsigned") and self.destination.dtype.kind in "iu"
        if not is_integral or (table := self.table) is None:
            return None
        slope = int(table[1]) - int(table[0])
        guess = widen(self._arguments, self.source).astype(table.dtype) * wrapped(slope, self.destination) + table[0]
        return (slope, int(table[0])) if np.array_equal(guess, table) else None

    @cached_property
    def is_monotone(self) -> bool:
        """Whether it keeps the order of integers. Among floats, that rules out NaN and -0."""
        if self.function is np.asarray or not self.source.is_integer or self.table is None:
            return self.function is np.asarray and self.source.is_integer
        ascending = np.roll(widen(self.table, self.destination), self.source.min)
        if ascending.dtype.kind == "f" and has_negative_zero(ascending):
            return False
        return bool((ascending[:-1] <= ascending[1:]).all())

    def bounds(self, arrays: Sequence[Array]) -> tuple[int, int]:
        """Bounds on the integers that the arrays become. Types wider than a byte are seldom filled, so look."""
        if self.source.bits <= 8 and self.table is not None:
            return extremes(self.table)
        if self.is_monotone:
            return extremes(self(np.array(map_tiles(extremes, arrays), self.source.dtype)))
        lows, highs = zip(*map_tiles(lambda tile: extremes(self(tile)), arrays), strict=True)
        return min(lows), max(highs)


class Source(NamedTuple):
    """A tensor whose elements are converted only as they are read, a tile at a time."""

    array: Array
    conversion: Conversion

    @property
    def term(self) -> Term:
        return self.conversion.term(self.array)


@lru_cache(maxsize=128)
def promotion(source: ElementType, destination: ElementType) -> Conversion:
    return Conversion(source.storage, lambda x: x if source == destination else converter(source, destination)(x))


def as_source(term: Term) -> Source | None:
    """A formula of one tensor, and otherwise only of scalars."""
    graph = Graph([term])
    varying = [x for x in graph.arrays if x.size != 1]
    if len(varying) != 1 or varying[0].shape != term.shape:
        return None
    scalars = [x.reshape(()) if x.size == 1 else None for x in graph.arrays]

    def deferred(operand: Term) -> Term:
        return graph.applied([operand if x is None else x for x in scalars])[0]

    return Source(varying[0], Conversion(TYPE_OF_DTYPE[varying[0].dtype], deferred))


def map_tiles(look: Callable[[Array], T], arrays: Sequence[Array]) -> list[T]:
    """What `look` sees in each tile of the arrays, which are cut as they lie in memory."""
    arranged = [x.transpose(np.argsort(np.abs(x.strides))[::-1]) for x in map(compact, arrays)]
    tiles = [sliced(x, box) for x in arranged for box in boxes(x.shape, 4 * tiling.TILE // x.itemsize)]
    return each(look, tiles, sum(tile.size for tile in tiles))


def wrapped(number: int, type: ScalarType) -> Array:
    return np.array((number - type.min) % (1 << type.bits) + type.min, type.dtype)
