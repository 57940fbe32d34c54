"""The statistics of cumsum and its kin, in a time that grows with the input and not with its square."""

from collections.abc import Callable, Sequence

import numpy as np

from ...analysis.bounds.intervals import digits, finite
from ...analysis.exactness import keeps_steps
from ...analysis.folds import scan_of
from ...dialect.types import Array, QuantizedType
from ...spec.conversion import widen
from ...spec.quantization import zero_point_of
from ...spec.registry import traits_of
from ...spec.schedules import SEQUENTIAL
from ...spec.windows import WindowAxis
from .overflow import SOUND, Tally
from .watched_folds import Lanes, State, WatchedFold

_MOST_REFOLDED = 512  # windows, for each end of the range


def scanned(
    watched: WatchedFold,
    window: Sequence[WindowAxis],
    inputs: Sequence[Array],
    init: State,
    converted: Callable[[Sequence[Array]], State],
) -> bool:
    """Tally the left folds of windows that all reach one end of an axis. False if they are others, or it cannot."""
    if not inputs[0].size or (scan := scan_of(window, inputs[0].shape)) is None:
        return False
    (axis, is_forward), length = scan, inputs[0].shape[scan[0]]
    padding, _ = watched.body(init, init)
    if any(a.values.tobytes() != b.values.tobytes() or b.faults.any() for a, b in zip(init, padding, strict=True)):
        return False
    rows = [np.moveaxis(x, axis, 0).reshape(length, -1) for x in inputs]
    if not is_forward:
        return watched.operation is not None and _to_the_end(watched, converted(rows)[0], init[0])
    watched.combine(init, init)
    start = [Lanes(*(np.broadcast_to(part, rows[0].shape[1]) for part in own)) for own in init]
    watched.left_fold(length, lambda steps: converted([x[steps] for x in rows]), start, each_is_a_result=True)
    return True


def _to_the_end(watched: WatchedFold, terms: Lanes, init: Lanes) -> bool:
    """No two windows share a step, but where no step rounds or leaves the type, the terms tell the extremes."""
    assert watched.operation is not None
    (tally,), traits = watched.tallies, traits_of(watched.operation)
    type, zero = tally.type, zero_point_of(tally.type)
    if terms.faults.any():
        return False
    if traits.picks:  # each step gives what the first step of some window does
        flat = Lanes(terms.values.reshape(1, -1), terms.faults.reshape(1, -1))
        start = Lanes(*(np.broadcast_to(part, terms.values.size) for part in init))
        watched.run(1, lambda steps: [flat.at(steps)], [start], SEQUENTIAL)
        return True
    if not (traits.is_sum and traits.is_commutative and init.values.item() == zero) or type.kind == "complex":
        return False
    if type.kind == "float":
        return _float_sums_to_the_end(tally, terms.values)
    steps = widen(terms.values, type.storage).astype(np.int64 if type.bits <= 32 else object) - zero
    totals = np.cumsum(steps, axis=0)
    before = totals - steps
    low = int((totals - np.maximum.accumulate(before)).min())
    high = int((totals - np.minimum.accumulate(before)).max())
    if low + zero < type.min or high + zero > type.max:
        return False
    if isinstance(type, QuantizedType) and not keeps_steps(type, low, high):
        return False
    tally.reach(np.array([low + zero, high + zero], object))
    tally.count(SOUND, steps.shape)
    return True


def _float_sums_to_the_end(tally: Tally, terms: Array) -> bool:
    """Bounds on the rounding leave few windows that may hold an extreme, and only those are folded."""
    type, wide = tally.type.storage, terms.astype(np.float64)
    unit, totals = 2.0 ** -digits(type), np.cumsum(wide, axis=0)
    largest = 4 * np.ptp(np.concatenate([totals, np.zeros_like(totals[:1])]), axis=0)  # twice any rounded sum
    if not (len(terms) * unit <= 0.5 and largest.max() < finite(type).high):
        return False
    errors = np.minimum(unit * largest, 2 * np.abs(wide))
    ends = []
    for sign in (1, -1):
        sums = np.cumsum(sign * wide + errors, axis=0)
        bounds = (sign * wide + (np.maximum.accumulate(sums[::-1])[::-1] - sums)).reshape(-1)
        best = -np.inf
        for tried, window in enumerate(np.argsort(-bounds)):
            if bounds[window] <= best:
                break
            if tried == _MOST_REFOLDED:
                return False
            start, lane = divmod(int(window), terms.shape[1])
            best = max(best, (sign * np.add.accumulate(terms[start:, lane], dtype=type.dtype).astype(np.float64)).max())
        ends.append(sign * best + 0.0)
    tally.reach(np.array(ends))
    tally.count(SOUND, terms.shape)
    return True
