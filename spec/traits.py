"""What holds for an op whatever its operands are. Analyses read these, and keep no lists of op names."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Accuracy: TypeAlias = Literal["exact", "rounded", "approximate"]
Identity: TypeAlias = Literal["zero", "one", "all ones", "least", "greatest"]


@dataclass(frozen=True, kw_only=True)
class Traits:
    """The fields from `is_monotone` on describe an elementwise op on real numbers and integers."""

    accuracy: Accuracy = "exact"  # on floats: nothing is rounded, IEEE rounds it once, or the backend approximates it
    moves: slice | None = None  # the operands whose elements it only picks or moves, if that is all that it does
    moves_apart: bool = False  # result i has elements of operand i alone
    is_foldable: bool = False  # its definition asks nothing of an execution, and takes a time in proportion to its size

    is_monotone: bool = False  # in each operand, on each side of zero, within `domain` and while no integer wraps
    is_commutative: bool = False
    is_associative: bool = False  # but for rounding and saturation
    identity: Identity | None = None
    is_cast: bool = False  # it keeps each value, as far as the result's type can hold it
    is_bitwise: bool = False  # each bit of the result depends only on that bit of the operands
    picks: bool = False  # each element of the result is one of the operands'
    divides: bool = False  # by its last operand, which has a pole at zero
    shifts: bool = False  # by its last operand, which the standard defines only from 0 up to the width
    is_sum: bool = False  # it adds or subtracts its operands
    is_power: bool = False  # its first operand to the second: monotone in each while the first is above zero
    leaves_remainder: bool = False  # of a division: it has the dividend's sign, and is smaller than the divisor
    counts_bits: bool = False  # its result lies from 0 to the width
    by_parts: bool = False  # on complex numbers it only moves, compares, negates or adds the parts
    slope: float = math.inf  # the most by which it changes as its one operand changes by 1
    may_wrap: bool = False
    on_integers: Callable[..., Any] | None = None  # on integers that have no limits
    domain: tuple[float, float] = (-math.inf, math.inf)  # of its operands, beyond which it gives NaN
    image: tuple[float, float] = (-math.inf, math.inf)


OPAQUE = Traits()  # nothing is known but the definition
REARRANGES = Traits(moves=slice(1), is_foldable=True)  # its one operand of data comes first
MOVES_APART = Traits(moves=slice(None), moves_apart=True)
ACCUMULATES = Traits(accuracy="rounded")
LEFT_OPEN = Traits(accuracy="approximate")  # not elementwise, and a backend may give other results, even of integers
CAST = Traits(accuracy="rounded", is_monotone=True, is_cast=True, on_integers=int)


def function(
    *, monotone: bool = True, domain: tuple[float, float] = OPAQUE.domain, image: tuple[float, float] = OPAQUE.image
) -> Traits:
    """Of a function such as `exponential`, whose accuracy the standard leaves open."""
    return Traits(accuracy="approximate", is_monotone=monotone, domain=domain, image=image)
