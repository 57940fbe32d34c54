"""What an op does to each element before it combines them. For a narrow type, a table tells all about that."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from ...dialect.types import Array, ElementType, QuantizedType, ScalarType
from ...spec.arithmetic import Elementwise
from ...spec.conversion import from_bits, to_bits, widen
from ...spec.windows import sliced
from . import tiling
from .functions import converter, has_negative_zero
from .quantized import extremes
from .tiling import boxes, collapsed, each

T = TypeVar("T")


class Conversion:
    """A function of one element, from a storage type to another. `is_costly` says that a look-up is quicker."""

    def __init__(self, source: ScalarType, destination: ScalarType, function: Elementwise, is_costly: bool) -> None:
        self.source, self.destination, self.function, self.is_costly = source, destination, function, is_costly

    def __call__(self, x: Array) -> Array:
        if not self.is_costly or x.size < 1 << self.source.bits or self.table is None:
            return np.asarray(self.function(x))
        if self.line is None:
            return self.table.take(to_bits(x, self.source), mode="wrap")
        slope, intercept = self.line
        y = widen(x, self.source).astype(self.destination.dtype)
        if slope != 1:
            y *= wrapped(slope, self.destination)
        if intercept:
            y += wrapped(intercept, self.destination)
        return y

    @cached_property
    def table(self) -> Array | None:
        """The result for each pattern of bits."""
        return None if self.source.bits > 16 else self.function(self._arguments)

    @property
    def _arguments(self) -> Array:
        return from_bits(np.arange(1 << self.source.bits), self.source)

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
            return extremes(self(np.array(survey(extremes, arrays), self.source.dtype)))
        lows, highs = zip(*survey(lambda tile: extremes(self(tile)), arrays), strict=True)
        return min(lows), max(highs)


class Source(NamedTuple):
    """A tensor whose elements are converted only as they are read, a tile at a time."""

    array: Array
    conversion: Conversion


@lru_cache(maxsize=128)
def promotion(source: ElementType, destination: ElementType) -> Conversion:
    is_costly = isinstance(source, QuantizedType) and source != destination
    return Conversion(source.storage, destination.storage, converter(source, destination), is_costly)


def survey(look: Callable[[Array], T], arrays: Sequence[Array]) -> list[T]:
    """What `look` sees in each tile of the arrays, which are cut as they lie in memory."""
    arranged = [x.transpose(np.argsort(np.abs(x.strides))[::-1]) for x in map(collapsed, arrays)]
    tiles = [sliced(x, box) for x in arranged for box in boxes(x.shape, 4 * tiling.TILE // x.itemsize)]
    return each(look, tiles, sum(tile.size for tile in tiles))


def wrapped(number: int, type: ScalarType) -> Array:
    return np.array((number - type.min) % (1 << type.bits) + type.min, type.dtype)
