"""Correctly rounded conversion to a float type.

ml_dtypes converts through f32, which rounds twice: 2^24 + 2^16 + 1 becomes 2^24 in bf16, though 2^24 + 2^17 is
nearer. Rounding the first step to odd keeps what the second step needs to know.
"""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray


def round_to_float(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Round real numbers of any dtype to the nearest value of a float dtype, ties to even."""
    if values.dtype == dtype:
        return values
    if values.dtype.kind in "iu" and dtype.type in (np.float32, np.float64):  # no overflow, so no costly errstate
        return values.astype(dtype)
    with np.errstate(all="ignore"):
        if values.dtype.type not in _NATIVE:
            values = values.astype(np.float32)
        if dtype.type in _NATIVE:
            return values.astype(dtype, copy=False)
        if values.dtype.itemsize > 2 and values.dtype != np.float32:
            values = _to_odd_f32(_to_odd_f64(values))
        values = values.astype(np.float32, copy=False)
        if dtype.type is ml_dtypes.float8_e8m0fnu:  # ml_dtypes before 0.7 rounds up whatever is above the least value
            values = np.where((values > 0) & (values < 1.5 * 2.0**-127), np.float32(2.0**-127), values)
        return values.astype(dtype)


_NATIVE = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefd")


def _to_odd_f64(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        # Beyond 2^53, fold the 11 bits that f64 may drop into one sticky bit.
        low = values & 0x7FF
        sticky = (values - low) | np.where(low != 0, 0x800, 0).astype(values.dtype)
        values = np.where(np.abs(values.astype(np.float64)) >= 2.0**53, sticky, values)
    return values.astype(np.float64, copy=False)


def _to_odd_f32(values: NDArray[Any]) -> NDArray[Any]:
    nearest = values.astype(np.float32)
    inexact = (nearest != values) & ~np.isnan(values)
    toward_zero = nearest.view(np.uint32) - (np.abs(nearest) > np.abs(values)).astype(np.uint32)
    return np.asarray(toward_zero | inexact.astype(np.uint32)).view(np.float32)
