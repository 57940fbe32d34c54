"""Scalar terms, one at a time, for the few elements that need more thought than `graph` gives them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ....dialect.types import I1, SCALAR_TYPES, TYPE_OF_DTYPE, Array, ScalarType
from ....spec.conversion import from_bits, native_dtype, to_bits, widen
from . import polynomials
from .budget import Budget
from .heads import Head
from .polynomials import Polynomial

_WIDTHS = [SCALAR_TYPES[f"{sign}i{bits}"] for bits in (8, 16, 32, 64) for sign in ("", "u")]


class Term:
    """Equal terms are one object. An integer or a boolean is from `low` to `high`. The names are those of ops, and:

    variable    `data` is its number in the graph
    constant    `data` is its value
    polynomial  `data` is a polynomial of the operands, whose value wraps to the type unless it `is_exact`
    table       `data` has a value for each one in the `domain` of the operand
    """

    __slots__ = ("data", "head", "high", "is_exact", "low", "name", "number", "operands", "type")

    def __init__(self, number: int, name: str, type: ScalarType, operands: tuple["Term", ...], data: Any) -> None:
        self.number, self.name, self.type, self.operands, self.data = number, name, type, operands, data
        self.head: Head | None = None  # of an op; one that ignores order takes any number of operands
        self.low, self.high, self.is_exact = type.min, type.max, False

    @property
    def is_whole(self) -> bool:
        return self.type.kind in ("signed", "unsigned", "boolean")

    @property
    def count(self) -> int:
        """How many values it may have."""
        return self.high - self.low + 1 if self.is_whole else 1 << self.type.bits

    def nth(self, positions: Array) -> Array:
        """The values at some positions of its domain."""
        if not self.is_whole:
            return from_bits(positions, self.type)
        values = positions.astype(np.uint64) + np.uint64(self.low % (1 << 64))
        return values.astype(native_dtype(self.type)).astype(self.type.dtype)

    def positions(self, values: Array) -> Array:
        if not self.is_whole:
            return to_bits(values, self.type)
        return np.asarray(wrapping(values, self.type) - np.uint64(self.low % (1 << 64)))

    def evaluate(self, operands: Sequence[Array]) -> Array:
        if self.name == "constant":
            return np.asarray(self.data)
        if self.name == "table":
            return np.asarray(self.data[self.operands[0].positions(operands[0])])
        if self.name == "polynomial":
            wide = {term: wrapping(x, term.type) for term, x in zip(self.operands, operands, strict=True)}
            total: Any = np.uint64(0)
            for monomial, coefficient in self.data.items():
                product: Any = np.uint64(coefficient % (1 << 64))
                for term in monomial:
                    product = product * wide[term]
                total = total + product
            return from_bits(np.asarray(total), self.type)
        assert self.head and self.head.function
        result = self.head.function(*operands[: self.head.arity])
        for operand in operands[self.head.arity :]:
            result = self.head.function(np.asarray(result), operand)
        return np.asarray(result)


def wrapping(values: Array, type: ScalarType) -> Array:
    return widen(np.asarray(values), type).astype(np.uint64)


def narrowest(low: int, high: int) -> ScalarType:
    """The one type in which integers of a range are compared, whichever they come in."""
    return next(type for type in _WIDTHS if type.min <= low and high <= type.max)


def cone(roots: Iterable[Term], stops: Callable[[Term], bool] = lambda term: False) -> list[Term]:
    """What the roots are computed from, operands first."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        if not stops(term := pending.pop()):
            fresh = [operand for operand in dict.fromkeys(term.operands) if operand not in seen]
            seen.update(fresh)
            pending += fresh
    return sorted(seen, key=lambda term: term.number)


class Terms:
    """Makes terms as they are asked for. Integers are polynomials of other terms."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._known: dict[Hashable, Term] = {}

    def made(
        self,
        name: str,
        type: ScalarType,
        operands: Sequence[Term] = (),
        key: Hashable = None,
        data: Any = None,
        bounds: tuple[int, int] | None = None,
    ) -> Term:
        """`key` stands for `data`, and all of them fix the `bounds`."""
        identity = name, type, tuple(operands), key
        if (term := self._known.get(identity)) is None:
            self.budget.spend()
            term = self._known[identity] = Term(len(self._known), name, type, identity[2], data)
            if bounds:
                term.low, term.high = bounds
        return term

    def op(self, head: Head, operands: Sequence[Term], bounds: tuple[int, int] | None = None) -> Term:
        if bounds and bounds[0] == bounds[1]:
            return self.integer(bounds[0], head.type)
        if head.is_commutative:
            operands = sorted(operands, key=lambda term: term.number)
        term = self.made(head.name, head.type, operands, head.detail, bounds=bounds)
        term.head = head
        return term

    def variable(self, number: int, type: ScalarType, bounds: tuple[int, int] | None = None) -> Term:
        return self.made("variable", type, (), (number, bounds), number, bounds)

    def constant(self, value: Any) -> Term:
        value = np.asarray(value)
        type = TYPE_OF_DTYPE[value.dtype]
        bounds = (int(value),) * 2 if type.is_integer or type is I1 else None
        return self.made("constant", type, (), bounds or value.tobytes(), value, bounds)

    def integer(self, number: int, type: ScalarType) -> Term:
        """It wraps."""
        return self.constant(from_bits(np.array(number % (1 << 64), np.uint64), type))

    def polynomial_of(self, term: Term, bits: int = 128) -> Polynomial:
        """One that has the lowest `bits` bits of the term's value."""
        if term.name == "constant":
            return {(): term.low}
        if term.name == "polynomial" and (term.is_exact or term.type.bits >= bits):
            found: Polynomial = term.data
            return found
        return {(): 1, term.operands: -1} if term.name == "not" and term.type is I1 else {(term,): 1}

    def polynomial(self, type: ScalarType, polynomial: Polynomial) -> Term:
        self.budget.spend(len(polynomial) / 8)
        offset, rest = polynomial.get((), 0), polynomials.wrapped(polynomial, type.bits)
        rest.pop((), None)
        if not rest:
            return self.integer(offset, type)
        low, high = polynomials.extremes(rest)
        offset = (offset + low - type.min) % (1 << type.bits) + type.min - low
        atoms = sorted({term for monomial in rest for term in monomial}, key=lambda term: term.number)
        if rest == {(atoms[0],): 1} and offset == 0 and atoms[0].type is type:
            first: Term = atoms[0]
            return first
        rest |= {(): offset} if offset else {}
        is_exact = high + offset <= type.max
        bounds = (low + offset, high + offset) if is_exact else None
        term = self.made("polynomial", type, atoms, frozenset(rest.items()), rest, bounds)
        term.is_exact = is_exact
        return term

    def cast(self, term: Term, type: ScalarType) -> Term:
        """An integer or a boolean in an integer type. What wrapped in a type as wide may wrap here instead."""
        if term.type is type:
            return term
        parts = []
        for monomial, coefficient in self.polynomial_of(term, type.bits).items():
            is_single = len(monomial) == 1
            own = self.polynomial_of(monomial[0], type.bits) if is_single else {monomial: 1}
            parts.append(polynomials.scaled(own, coefficient))
        return self.polynomial(type, polynomials.total(parts))

    def narrowed(self, terms: Sequence[Term]) -> list[Term]:
        """The same integers, in the narrowest type that holds them all."""
        type = narrowest(min(term.low for term in terms), max(term.high for term in terms))
        return [self.cast(term, type) for term in terms]


def bare(term: Term) -> Term:
    """The term of which this is the value in another integer type."""
    is_cast = term.name == "polynomial" and term.is_exact and term.data == {term.operands[:1]: 1}
    return term.operands[0] if is_cast and term.operands[0].type is not I1 else term
