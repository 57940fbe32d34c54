"""Which of several values that are only bounded can be the greatest, as in argmax and top_k."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...analysis.bounds.bounds import Bounds, hull
from ...analysis.bounds.value_sets import MOST_WORLD_ELEMENTS, Possible
from ...analysis.regions.reducers import Selection
from ...dialect.types import Array, ScalarType
from ...spec.conversion import widen

_MOST_CANDIDATES = 64


class Candidates(NamedTuple):
    """The indices that an argmax can give, of the shape (options, lanes), and the lanes in which that is all."""

    input: int
    indices: Array
    is_complete: Array


def among(tensor: Possible, type: ScalarType, is_included: Array | None = None) -> Bounds:
    """Of whichever element along the first axis. At least one is included."""
    fields = [tensor.low, tensor.high, tensor.nan]
    if is_included is not None:
        first = np.argmax(is_included, axis=0)[None]
        fields = [np.where(is_included, field, np.take_along_axis(field, first, 0)) for field in fields]
    found = hull(np.concatenate(fields[:2]), type)
    return Bounds(found.low, found.high, found.nan | fields[2].any(0))


def selected(
    selection: Selection, leaves: Sequence[Possible], types: Sequence[ScalarType], has_init: bool
) -> tuple[list[Bounds], Candidates | None]:
    """With `has_init`, the last of the leaves is init, which may be left out."""
    values, type = leaves[selection.value], types[selection.value]
    low, high = widen(values.low, type), widen(values.high, type)
    if selection.extreme == "minimum":
        low, high = (-high, -low) if type.kind == "float" else (~high, ~low)
    is_unordered = (values.nan | (low != low)).any(0)
    best = np.argmax(low[: len(low) - has_init], axis=0)[None]
    floor = np.take_along_axis(low, best, 0)
    may_win = (high >= floor) | is_unordered
    contenders = among(values, type, may_win)
    sure = np.take_along_axis(values.low if selection.extreme == "maximum" else values.high, best, 0)[0]
    is_kept = is_unordered | (sure == 0)  # the other zero ties with it
    ends = [contenders.low, contenders.high]
    side = selection.extreme != "maximum"
    ends[side] = np.where(is_kept, ends[side], sure)
    bounds = [Bounds(ends[0], ends[1], contenders.nan)]
    if len(leaves) == 1:
        return bounds, None

    at = 1 - selection.value
    indices = leaves[at]
    if selection.tie in ("least", "greatest") and not indices.why:
        own, rival = indices.value, np.take_along_axis(indices.value, best, 0)
        may_win &= (high > floor) | (own <= rival if selection.tie == "least" else own >= rival) | is_unordered
    bounds.insert(at, among(indices, types[at], may_win))
    if indices.why:
        return bounds, None
    counts = may_win.sum(0)
    options = min(counts.max(), _MOST_CANDIDATES, max(MOST_WORLD_ELEMENTS // (4 * len(counts)), 1))
    order = np.argsort(~may_win, axis=0, kind="stable")[:options]
    order = np.where(np.arange(options)[:, None] < counts, order, order[0])
    return bounds, Candidates(at, np.take_along_axis(indices.value, order, 0), counts <= options)


def top_k(operand: Possible, type: ScalarType, k: int) -> list[Bounds]:
    """The bounds of its values and of its indices. No element may be NaN."""
    low, high = widen(operand.low, type), widen(operand.high, type)
    least, greatest = (np.flip(np.sort(end), -1)[..., :k] for end in (low, high))
    first, last = np.zeros(least.shape, np.int32), np.full(least.shape, low.shape[-1] - 1, np.int32)
    for rank in range(k if k * low.size <= MOST_WORLD_ELEMENTS * _MOST_CANDIDATES else 0):
        may_be = (high >= least[..., rank, None]) & (low <= greatest[..., rank, None])
        first[..., rank] = np.argmax(may_be, -1)
        last[..., rank] -= np.argmax(may_be[..., ::-1], -1)
    if type.kind == "float":
        least, greatest = (
            np.where(least == 0, -np.abs(least), least),
            np.where(greatest == 0, np.abs(greatest), greatest),
        )
    return [
        Bounds(least.astype(type.dtype), greatest.astype(type.dtype), np.array(False)),
        Bounds(first, last, np.array(False)),
    ]
