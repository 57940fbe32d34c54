"""Holds a claimed tensor against its possible values."""

import numpy as np

from ...analysis.bits import order_key, same
from ...analysis.bounds.value_sets import Possible
from ...dialect.types import Array, ElementType
from ..wording import value_text

_MOST_LISTED = 8


def impossible(result: Possible, claim: Array, type: ElementType) -> Array:
    """The elements that have a value which they cannot have, whatever the others are."""
    is_listed = same(result.worlds, claim).any(0)
    return np.asarray(~is_listed & (result.complete | ~result.admits(claim, type.storage)))


def assuming(result: Possible) -> str:
    """What its bounds rest on, to end a reason with."""
    return f", assuming that {', and that '.join(sorted(result.assumed))}" if result.assumed else ""


def allowed_text(element: Possible, claimed: Array, type: ElementType) -> str:
    """What every schedule obeys, and the claimed value does not."""
    storage = type.storage
    if not element.why or element.is_exact:
        return f"only {value_text(element.value, type)} is allowed"
    if element.complete:
        worlds = element.worlds
        ordered = worlds if type.kind == "complex" else worlds[np.argsort(order_key(worlds, storage))]
        texts = list(dict.fromkeys(value_text(value, storage) for value in ordered))
        if len(texts) == 1:
            return f"only {texts[0]} is allowed"
        if len(texts) <= _MOST_LISTED:
            return f"every order gives {', '.join(texts[:-1])} or {texts[-1]}"
        return f"that is none of the {len(texts)} values, from {texts[0]} to {texts[-1]}, that the orders give"
    low, high = (value_text(end, storage) for end in (element.low, element.high))
    if element.fixed_bits and element.low <= claimed <= element.high:
        return (
            f"every schedule gives {value_text(element.value, type)} plus a multiple of {1 << int(element.fixed_bits)}"
        )
    if element.assumed:
        return f"it must be from {low} to {high}{', or nan' if element.nan else ''}"
    return f"every schedule gives from {low} to {high}{', or nan' if element.nan else ''}"
