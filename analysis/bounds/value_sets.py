"""What is known of the values that the standard allows a tensor to have, element by element.

There are two kinds of knowledge. Bounds hold for every allowed run, and so can show that a value is illegal. Worlds
are values that some allowed run gives, and so can show that it is legal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ...dialect.types import TYPE_OF_DTYPE, Array, ScalarType
from ...spec.arithmetic import float_info
from ...spec.conversion import to_bits, widen
from ..arrays import broadcast, compact
from ..bits import same
from .bounds import Bounds, anything, hull, point

FIXED, TANGLED = -1, -2  # an element that depends on no reduction's choice, and one that depends on several
MOST_WORLD_ELEMENTS = 1 << 23
_FIELDS = ("low", "high", "nan", "fixed_bits", "choice", "complete")


class Undecidable(Exception):
    """Nothing can be said of any result, and why."""


class Form(NamedTuple):
    """An op that makes a tensor, and that a backend may merge with the tensor's next use."""

    label: str
    operands: Sequence["Possible"] = ()
    roundings: float = 0  # of a sum that may start from what is added to it, in those of its result type


@dataclass(frozen=True, slots=True)
class Possible:
    """Each field but `worlds` has the tensor's shape. Quantized values are stored integers.

    Each element of a reduction's result makes one choice, of its tree. Option k of that choice gives `worlds[k]` to
    all the elements that depend on it alone. World 0 is the sequential run, and stands in for missing options.
    `Choices` knows which options are legal: the last ones may be only tolerated.
    """

    worlds: Array
    low: Array  # NaN if the element must be NaN
    high: Array
    nan: Array  # it may be NaN, beside what lies from `low` to `high`
    fixed_bits: Array  # how many of an integer's lowest bits never change
    choice: Array  # the number of the one choice on which it depends, or FIXED or TANGLED
    complete: Array  # the worlds hold all of its allowed values
    why: str = ""  # the op that first left something open; empty if the tensor has only one value
    assumed: frozenset[str] = frozenset()  # what the bounds rest on, as clauses
    forms: Sequence[Form] = ()

    @property
    def value(self) -> Array:
        return self.worlds[0, ...]

    @property
    def is_exact(self) -> Array:
        """Which elements have one allowed value."""
        return np.asarray(self.complete & (self.choice == FIXED)) if self.why else self.complete

    @property
    def bounds(self) -> Bounds:
        """With one element along each axis that only repeats."""
        low = compact(self.low)
        return Bounds(low, compact(self.high) if self.why else low, compact(self.nan))

    def assuming(self, clauses: frozenset[str]) -> "Possible":
        return self if clauses <= self.assumed else replace(self, assumed=self.assumed | clauses)

    def map(self, move: Callable[[Array], Array]) -> "Possible":
        """Rearrange the elements."""
        if not self.why:
            return exactly(move(self.value)).assuming(self.assumed)
        fields: dict[str, Any] = {"low": np.asarray(move(self.low))}
        for name in _FIELDS[1:]:
            own = compact(field := getattr(self, name))
            fields[name] = broadcast(own.reshape(()), fields["low"].shape) if own.size == 1 else np.asarray(move(field))
        if len(self.worlds) * fields["low"].size > MOST_WORLD_ELEMENTS:
            return replace(self, worlds=np.asarray(move(self.value))[None], forms=(), **fields).untracked()
        moved = [np.asarray(move(self.worlds[k, ...])) for k in range(len(self.worlds))]
        is_exact = np.all(compact(fields["complete"])) and np.all(compact(fields["choice"]) == FIXED)
        worlds = np.stack(moved) if len(moved) > 1 else moved[0][None]
        return Possible(worlds, **fields, why="" if is_exact else self.why, assumed=self.assumed)

    def take(self, positions: Any) -> "Possible":
        """The elements at flat positions."""
        return self.map(lambda field: field.reshape(-1)[positions])

    def untracked(self) -> "Possible":
        """The bounds, and no world but the first."""
        if not self.why:
            return self
        choice = np.where(self.choice == FIXED, FIXED, TANGLED)
        return replace(self, worlds=self.worlds[:1], choice=choice, complete=self.is_exact)

    @property
    def is_bounded(self) -> Array:
        """Which elements have listed values, or limits other than those of their type."""
        type = TYPE_OF_DTYPE[self.low.dtype]
        if not self.why or type.kind == "complex":
            return self.complete
        low, high, limits = widen(self.low, type), widen(self.high, type), anything(type)
        if type.kind == "float":  # what must overflow is as good as known
            largest = float(float_info(type).max)
            is_within = (np.isfinite(low) | (high <= -largest)) & (np.isfinite(high) | (low >= largest)) & ~self.nan
        else:
            is_within = (low != widen(limits.low, type)) | (high != widen(limits.high, type))
        return np.asarray(is_within | self.complete)

    def admits(self, values: Array, type: ScalarType) -> Array:
        """Which of the values are within the bounds."""
        if type.kind == "complex":
            return np.asarray(self.nan | same(values, self.low))
        value, low, high = (widen(field, type) for field in (values, self.low, self.high))
        within = (low <= value) & (value <= high)
        if type.kind == "float":  # a range that ends at a zero has the other zero too
            return np.where(np.isnan(value), self.nan | np.isnan(low), within)
        mask = np.left_shift(np.uint64(1), self.fixed_bits.astype(np.uint64)) - np.uint64(1)
        return np.asarray(within & ((to_bits(values, type) ^ to_bits(self.value, type)) & mask == 0))


def exactly(value: Array) -> Possible:
    value = np.asarray(value)
    return Possible(value[None], value, value, *_fields_of_exact(value.shape))


@lru_cache(maxsize=256)
def _fields_of_exact(shape: tuple[int, ...]) -> tuple[Array, Array, Array, Array]:
    spread = partial(np.broadcast_to, shape=shape)
    return spread(False), spread(np.uint8(0)), spread(np.int64(FIXED)), spread(True)


def known(
    type: ScalarType, worlds: Array, bounds: Bounds, choice: Any, complete: Any, why: str, fixed_bits: Any = 0
) -> Possible:
    """Each kind of knowledge sharpens the other."""
    shape = worlds.shape[1:]
    if np.any(complete):
        bounds = bounds.unless(complete, hull(worlds, type) if len(worlds) > 1 else point(worlds[0, ...]))
    is_exact = ~bounds.nan if bounds.low is bounds.high else same(bounds.low, bounds.high) & ~bounds.nan
    if np.all(is_exact) or 0 in shape:
        return exactly(worlds[0, ...])
    choice = compact(np.asarray(choice, np.int64))
    if np.any(choice != FIXED):
        choice = np.where(is_exact | ((choice >= 0) & same(worlds, worlds[0]).all(0)), FIXED, choice)
    worlds = np.where(choice >= 0, worlds, worlds[0]) if np.any(choice >= 0) else worlds[:1]
    nan, complete = (flags if np.any(flags) else False for flags in (bounds.nan, is_exact | complete))
    fields = bounds.low, bounds.high, nan, np.uint8(fixed_bits), choice, complete
    low, high, nan, fixed_bits, choice, complete = (broadcast(field, shape) for field in fields)
    return Possible(worlds, low, high, nan, fixed_bits, choice, complete, why)


def unknown(value: Array, type: ScalarType, why: str, choice: Any = TANGLED) -> Possible:
    return known(type, np.asarray(value)[None], anything(type), choice, False, why)


def joined(parts: Sequence[Possible]) -> Possible:
    """The elements of tensors of one type, in a row."""
    why = first_why(parts)
    if not why:
        return exactly(np.concatenate([part.value.reshape(-1) for part in parts])).assuming(assumed_by(parts))
    count = max(len(part.worlds) for part in parts)
    if count * sum(part.low.size for part in parts) > MOST_WORLD_ELEMENTS:
        parts, count = [part.untracked() for part in parts], 1
    worlds = np.concatenate([padded(part.worlds, count).reshape(count, -1) for part in parts], 1)
    fields: dict[str, Any] = {name: _in_a_row([getattr(part, name) for part in parts]) for name in _FIELDS}
    return Possible(worlds, **fields, why=why, assumed=assumed_by(parts))


def united(options: Sequence[Possible], type: ScalarType, why: str) -> Possible:
    """What any of them allows. The worlds are the first one's."""
    first = options[0]
    is_alike = np.all([_is_alike(first, other) for other in options[1:]], axis=0)
    if np.all(is_alike):
        return first
    ends = hull(np.stack([end for option in options for end in (option.low, option.high)]), type)
    bounds = Bounds(ends.low, ends.high, np.any([option.nan for option in options], axis=0) | ends.nan)
    return known(type, first.worlds, bounds, first.choice, first.complete & is_alike, first_why(options) or why)


def _is_alike(one: Possible, other: Possible) -> Array:
    has_same_worlds = len(one.worlds) == len(other.worlds) and same(one.worlds, other.worlds).all(0)
    is_alike = same(one.low, other.low) & same(one.high, other.high) & (one.nan == other.nan)
    return np.asarray(is_alike & (~one.complete | (other.complete & (has_same_worlds | one.is_exact))))


def _in_a_row(arrays: Sequence[Array]) -> Array:
    own = [compact(array).reshape(-1) for array in arrays]
    if all(part.size == 1 and part.tobytes() == own[0].tobytes() for part in own):
        return broadcast(own[0], (sum(array.size for array in arrays),))
    return np.concatenate([array.reshape(-1) for array in arrays])


def assumed_by(tensors: Sequence[Possible]) -> frozenset[str]:
    return frozenset[str]().union(*(tensor.assumed for tensor in tensors))


def padded(worlds: Array, count: int) -> Array:
    """Exactly `count` worlds, or more."""
    missing = count - len(worlds)
    return np.concatenate([worlds, np.broadcast_to(worlds[0], (missing, *worlds.shape[1:]))]) if missing > 0 else worlds


def first_why(tensors: Sequence[Possible]) -> str:
    """One that may be NaN goes first, as it is likely to have no bound."""
    unsure = [tensor for tensor in tensors if tensor.why]
    return max(unsure, key=lambda tensor: bool(compact(tensor.nan).any())).why if unsure else ""
