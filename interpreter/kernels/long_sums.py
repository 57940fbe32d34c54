"""Left folds of a quantized `add` along few lanes. Each gives None where it would not give the definition's bits."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ...analysis.exactness import only_saturates, sums_exactly
from ...analysis.trees import pairwise
from ...dialect.types import F32, F64, Array, QuantizedType
from ...spec.arithmetic import float_info
from ...spec.fixed_point import is_fixed_point
from ...spec.quantization import dequantize, parameters, quantize
from .tiling import extremes

T = TypeVar("T")

_MOST_SCALAR_LANES = 48


def exact_prefix_sums(type: QuantizedType, state: Array, tile: Array) -> Array | None:
    """The state after each row, if the integer sums show that no step saturates or loses a bit."""
    if not 8 <= type.bits <= 32:
        return None
    zero = type.zero_points[0]
    addends = np.subtract(tile, zero, dtype=np.int64)
    least, greatest = extremes(addends)
    addends[0] += state
    sums = addends.cumsum(0)
    bounds = [bound - zero for bound in (*extremes(sums), *extremes(state))]
    return sums.astype(type.dtype) if sums_exactly(type, min(bounds), max(bounds), max(-least, greatest)) else None


def saturating_sum(type: QuantizedType, state: Array, tile: Array) -> Array | None:
    """Each step shifts and clamps. So do two steps in a row, which lets neighbours be joined level by level."""
    bounds = (*extremes(state), *extremes(tile))
    if type.bits > 32 or not only_saturates(type, min(bounds), max(bounds)):
        return None

    def join(first: Sequence[Array], second: Sequence[Array]) -> Sequence[Array]:
        shift, low, high = second
        return first[0] + shift, *(np.minimum(np.maximum(limit + shift, low), high) for limit in first[1:])

    shifts = tile.astype(np.int64) - type.zero_points[0]
    shift, low, high = pairwise([shifts, np.full_like(shifts, type.min), np.full_like(shifts, type.max)], join)
    total: Array = np.clip(state.astype(np.int64) + shift, low, high).astype(type.dtype)
    return total


def rounded_sum(type: QuantizedType, state: Array, tile: Array) -> Array | None:
    """Where steps lose bits, nothing but taking them one by one gives the result. This takes them with little ado.

    It alone restates `quantize`: without the native engine, the lowered step would take ten times as long.
    """
    if is_fixed_point(type) or type.expressed not in (F32, F64) or len(state) > _MOST_SCALAR_LANES:
        return None
    own = parameters(type, 0)
    scale, zero, low, high = (
        x[()] for x in (own.scales, own.converted_zero_points, own.converted_min, own.converted_max)
    )
    least, greatest = dequantize(quantize(np.array([-np.inf, np.inf], scale.dtype), type), type)
    totals, addends = dequantize(state, type), dequantize(tile, type)
    if int(zero) != type.zero_points[0] or not all(np.isfinite(x).all() for x in (least, greatest, totals, addends)):
        return None
    whole = 1 / np.finfo(scale.dtype).eps  # from here on every float is an integer, so adding it rounds to one
    # Python's own floats compare quicker than NumPy's.
    top, bottom, up, down, has_zero = float(high), float(low), float(whole), -float(whole), bool(zero)
    for lane, column in enumerate(addends[:-1].T):
        done, total = _last_saturation(type, int(state[lane]), tile[:-1, lane], (least, greatest)) or (0, totals[lane])
        for addend in column[done:].flat:
            x = (total + addend) / scale
            if has_zero:
                x += zero
            value = float(x)
            if value >= top:
                total = greatest
            elif value <= bottom:
                total = least
            else:
                if down < value < up:
                    x = x + whole - whole if value >= 0.0 else x - whole + whole
                total = (x - zero if has_zero else x) * scale
        totals[lane] = total
    return np.asarray(quantize(totals + addends[-1], type))


def _last_saturation(type: QuantizedType, start: int, column: Array, limits: tuple[T, T]) -> tuple[int, T] | None:
    """A number of steps after which the sum is surely at one of its limits, whatever they lose, and that limit.

    A step adds at least its addend less `error`, but for the clamp at the top. So where the sum of those is highest,
    the state is at the top if that sum alone would bring it there. The same holds for the bottom.
    """
    info, zero = float_info(type.expressed), type.zero_points[0]
    reach, scale = max(-type.storage.min, type.storage.max) + abs(zero), float(type.expressed_scales[0])
    if type.bits > 32 or len(column) < 2 or not float(info.smallest_normal) <= scale <= float(info.max) / (4 * reach):
        return None
    # Each of seven roundings loses half an eps of its result, and those results are at most 11 times `reach` in all.
    error = math.ceil(6 * float(info.eps) * reach) + 1
    addends, found = np.subtract(column, zero, dtype=np.int64), []
    for sign, stored, limit in ((-1, type.min, limits[0]), (1, type.max, limits[1])):
        sums = (sign * addends - error).cumsum()
        if sums[step := int(sums.argmax())] >= sign * (stored - start):
            found.append((step + 1, limit))
    return max(found, default=None)
