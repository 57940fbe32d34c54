"""What is known of the values that the standard allows a tensor to have, element by element.

There are two kinds of knowledge. Bounds hold for every allowed run, and so can show that a value is illegal. Worlds
are values that some allowed run gives, and so can show that it is legal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..dialect.types import Array, ScalarType
from ..spec.arithmetic import float_info
from ..spec.conversion import to_bits, widen
from .bounds import Bounds, anything, hull, order_key, same

FIXED, TANGLED = -1, -2  # an element that depends on no reduction's choice, and one that depends on several
MOST_WORLD_ELEMENTS = 1 << 23
_FIELDS = ("low", "high", "nan", "fixed_bits", "choice", "complete")


class Undecidable(Exception):
    """Nothing can be said of any result, and why."""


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

    @property
    def value(self) -> Array:
        return self.worlds[0, ...]

    @property
    def is_exact(self) -> Array:
        """Which elements have one allowed value."""
        return np.asarray(self.complete & (self.choice == FIXED)) if self.why else self.complete

    @property
    def bounds(self) -> Bounds:
        return Bounds(self.low, self.high, self.nan)

    def map(self, move: Callable[[Array], Array]) -> "Possible":
        """Rearrange the elements."""
        if not self.why:
            return exactly(move(self.value))
        fields: dict[str, Any] = {name: np.asarray(move(getattr(self, name))) for name in _FIELDS}
        if len(self.worlds) * fields["low"].size > MOST_WORLD_ELEMENTS:
            return replace(self, worlds=np.asarray(move(self.value))[None], **fields).untracked()
        worlds = np.stack([move(self.worlds[k, ...]) for k in range(len(self.worlds))])
        return Possible(
            worlds, **fields, why="" if np.all(fields["complete"] & (fields["choice"] == FIXED)) else self.why
        )

    def take(self, positions: Any) -> "Possible":
        """The elements at flat positions."""
        return self.map(lambda field: field.reshape(-1)[positions])

    def untracked(self) -> "Possible":
        """The bounds, and no world but the first."""
        if not self.why:
            return self
        choice = np.where(self.choice == FIXED, FIXED, TANGLED)
        return replace(self, worlds=self.worlds[:1], choice=choice, complete=self.is_exact)

    def is_bounded(self, type: ScalarType) -> Array:
        """Which elements have one value, or limits other than those of their type."""
        if not self.why or type.kind == "complex":
            return self.is_exact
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
        key, low, high = (order_key(field, type) for field in (values, self.low, self.high))
        within = (low <= key) & (key <= high)
        if type.kind == "float":
            return np.where(np.isnan(values), self.nan | np.isnan(self.low), within & ~np.isnan(self.low))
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
        bounds = bounds.unless(complete, hull(worlds, type))
    low, high, nan = (np.broadcast_to(field, shape) for field in (bounds.low, bounds.high, bounds.nan))
    is_exact = same(low, high) & ~nan
    if np.all(is_exact):
        return exactly(worlds[0, ...])
    is_fixed = is_exact | ((np.asarray(choice) >= 0) & same(worlds, worlds[0]).all(0))
    choice, complete = np.where(is_fixed, FIXED, choice), np.asarray(is_exact | complete)
    worlds = np.where(choice >= 0, worlds, worlds[0]) if np.any(choice >= 0) else worlds[:1]
    return Possible(worlds, low, high, nan, np.broadcast_to(np.uint8(fixed_bits), shape), choice, complete, why)


def unknown(value: Array, type: ScalarType, why: str, choice: Any = TANGLED) -> Possible:
    return known(type, np.asarray(value)[None], anything(type), choice, False, why)


def joined(parts: Sequence[Possible]) -> Possible:
    """The elements of tensors of one type, in a row."""
    why = first_why(parts)
    if not why:
        return exactly(np.concatenate([part.value.reshape(-1) for part in parts]))
    count = max(len(part.worlds) for part in parts)
    if count * sum(part.low.size for part in parts) > MOST_WORLD_ELEMENTS:
        parts, count = [part.untracked() for part in parts], 1
    worlds = np.concatenate([padded(part.worlds, count).reshape(count, -1) for part in parts], 1)
    fields = {name: np.concatenate([getattr(part, name).reshape(-1) for part in parts]) for name in _FIELDS}
    return Possible(worlds, **fields, why=why)


def padded(worlds: Array, count: int) -> Array:
    """Exactly `count` worlds, or more."""
    missing = count - len(worlds)
    return np.concatenate([worlds, np.broadcast_to(worlds[0], (missing, *worlds.shape[1:]))]) if missing > 0 else worlds


def first_why(tensors: Sequence[Possible]) -> str:
    """One that may be NaN goes first, as it is likely to have no bound."""
    unsure = [tensor for tensor in tensors if tensor.why]
    return max(unsure, key=lambda tensor: bool(tensor.nan.any())).why if unsure else ""
