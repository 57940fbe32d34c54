"""Polynomials with integer coefficients. A monomial is a tuple of terms, in the order of their numbers."""

from collections.abc import Iterable
from typing import Any

from ....dialect.types import I1

Polynomial = dict[tuple[Any, ...], int]


def total(polynomials: Iterable[Polynomial]) -> Polynomial:
    found: Polynomial = {}
    for polynomial in polynomials:
        for monomial, coefficient in polynomial.items():
            found[monomial] = found.get(monomial, 0) + coefficient
    return found


def product(one: Polynomial, other: Polynomial) -> Polynomial:
    found: Polynomial = {}
    for left, a in one.items():
        for right, b in other.items():
            if left and right:  # a boolean is its own square
                factors = [*left, *(term for term in right if term.type is not I1 or term not in left)]
                monomial = tuple(sorted(factors, key=lambda term: term.number))
            else:
                monomial = left or right
            found[monomial] = found.get(monomial, 0) + a * b
    return found


def scaled(polynomial: Polynomial, factor: int) -> Polynomial:
    return {monomial: coefficient * factor for monomial, coefficient in polynomial.items()}


def wrapped(polynomial: Polynomial, bits: int) -> Polynomial:
    """With the smallest coefficients that leave the lowest bits of its value as they are."""
    half, mask = 1 << bits - 1, (1 << bits) - 1
    return {monomial: ((c + half) & mask) - half for monomial, c in polynomial.items() if c & mask}


def extremes(polynomial: Polynomial) -> tuple[int, int]:
    """Bounds on its value, from those of its terms."""
    least = greatest = 0
    for monomial, coefficient in polynomial.items():
        low = high = coefficient
        for term in monomial:
            corners = low * term.low, low * term.high, high * term.low, high * term.high
            low, high = min(corners), max(corners)
        least, greatest = least + low, greatest + high
    return least, greatest
