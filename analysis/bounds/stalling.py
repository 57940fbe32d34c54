"""How little and how much any tree can make of terms that are not negative, in a float too narrow for their sum.

Rounding keeps the order, so a sum is bounded by that of simpler terms. Terms are f64, of the shape (count, lanes).
The float has `digits` bits of significand, and never overflows.
"""

from functools import cache

import numpy as np

from ...dialect.types import Array

_MOST_UNITS = 1 << 13


def least_sum(terms: Array, digits: int) -> Array:
    """Cut the terms down to multiples of a power of two. Their sum is exact until it is 2^digits of those."""
    least = terms.max(0)
    top = np.frexp(least)[1]
    for power in range(1, digits + 1):
        units = np.floor(np.ldexp(terms, power - top)).sum(0)
        least = np.maximum(least, np.ldexp(np.minimum(units, 2.0**digits), top - power))
    return np.asarray(least)


def greatest_sum(terms: Array, digits: int) -> Array:
    # A step gains no more than one rounding, and no more than its smaller operand. By induction on the tree, with
    # r = 1 - 1 / digits, its result is then at most the r-norm of its terms.
    root = 1 - 1 / digits
    greatest = (terms**root).sum(0) ** (1 / root) * (1 + 2.0**-20)
    # Or raise the terms to multiples of a power of two, and look up the most that so many units can give.
    finest = np.frexp(terms.sum(0) / _MOST_UNITS)[1]
    for coarser in range((_MOST_UNITS // len(terms)).bit_length() + 1) if len(terms) <= _MOST_UNITS else ():
        power = finest + coarser
        units = np.ceil(np.ldexp(terms, -power)).sum(0).astype(np.int64)
        listed = np.ldexp(_greatest_of_units(digits)[np.minimum(units, _MOST_UNITS)], power)
        greatest = np.where(units <= _MOST_UNITS, np.minimum(greatest, listed), greatest)
    return np.asarray(greatest)


@cache
def _greatest_of_units(digits: int) -> Array:
    """For each whole number, the greatest result of a tree whose terms are whole numbers that add up to it."""
    greatest = np.arange(_MOST_UNITS + 1.0)
    for total in range(1 << digits, len(greatest)):
        half = total // 2
        halves = greatest[1 : half + 1] + greatest[total - 1 : total - half - 1 : -1]
        fraction, exponent = np.frexp(max(halves.max(), total))  # or it is a single term
        greatest[total] = np.ldexp(np.rint(np.ldexp(fraction, digits)), exponent - digits)
    return greatest
