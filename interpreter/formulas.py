"""Tensors that are computed only as they are read, so that a chain of elementwise ops makes one pass over memory."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..analysis.regions.scalar_programs import ScalarProgram, lowered, scalar_program
from ..dialect.builder import Builder, program_of
from ..dialect.program import Value
from ..dialect.types import Array, ElementType, scalar_tensor
from ..spec.arithmetic import Elementwise


class Recipe:
    """A scalar program as the native engine reads it. It is lowered on first use, and equal to any that is the same."""

    def __init__(self, make: Callable[[], ScalarProgram]) -> None:
        self._make = make

    @cached_property
    def plain(self) -> ScalarProgram:
        return lowered(self._make())

    @cached_property
    def cost(self) -> int:
        """Its plain ops. A function counts as several."""
        return sum(8 if op.traits.accuracy == "approximate" else bool(reads) for op, _, reads in self.plain.steps)

    @cached_property
    def _key(self) -> str:
        return repr(self.plain.key)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self._key == other._key


def recorded(elements: Sequence[ElementType], build: Callable[..., Sequence[Value]]) -> Recipe:
    """`build` gets a builder and a scalar of each type, and gives the results."""

    def make() -> ScalarProgram:
        builder = Builder()
        arguments = [builder.value(scalar_tensor(element)) for element in elements]
        body = scalar_program(builder.region(arguments, build(builder, *arguments)), program_of([]))
        assert body is not None
        return body

    return Recipe(make)


class Mapping(NamedTuple):
    """One function of elements, for NumPy and for the native engine."""

    function: Elementwise
    recipe: Recipe
    dtype: np.dtype[Any]
    is_costly: bool = False  # it takes NumPy longer than a look-up in a table

    def __call__(self, *operands: "Term") -> "Formula":
        return Formula(self, operands)


class Formula:
    """A mapping of arrays and formulas, which broadcast along axes of size 1."""

    __slots__ = ("dtype", "mapping", "operands", "shape", "weight")

    def __init__(self, mapping: Mapping, operands: Sequence["Term"]) -> None:
        self.mapping, self.operands, self.dtype = mapping, operands, mapping.dtype
        self.shape: tuple[int, ...] = common_shape(operands)
        self.weight: int = 1 + sum([x.weight for x in operands if isinstance(x, Formula)])  # at least its mappings

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Term: TypeAlias = Formula | Array


class Graph:
    """Terms as a straight line, in which what they share stands once. Its slots hold the arrays, then the steps."""

    def __init__(self, terms: Sequence[Term]) -> None:
        arrays: dict[int, Array] = {}
        formulas: dict[int, Formula] = {}
        for term in terms:
            _collect(term, arrays, formulas)
        slots = {key: slot for slot, key in enumerate([*arrays, *formulas])}
        self.arrays = [np.asarray(x) for x in arrays.values()]
        self.steps = [(f.mapping, tuple([slots[id(x)] for x in f.operands])) for f in formulas.values()]
        self.roots = tuple([slots[id(term)] for term in terms])

    def applied(self, arrays: Sequence[Term]) -> list[Term]:
        """The same terms of other arrays."""
        slots = list(arrays)
        for mapping, reads in self.steps:
            slots.append(mapping(*[slots[read] for read in reads]))
        return [slots[root] for root in self.roots]

    @property
    def is_costly(self) -> bool:
        return len(self.steps) > 2 or any(mapping.is_costly for mapping, _ in self.steps)

    def compute(self, *arrays: Array, out: Array | None = None) -> Array:
        """The one term, by NumPy, from other arrays such as tiles. A ufunc writes over an operand that is spent."""
        slots: list[Any] = list(arrays)
        for slot, ((function, _, dtype, _), reads) in enumerate(self.steps, len(arrays)):
            operands, spent = [slots[read] for read in reads], self._spent[slot]
            if isinstance(function, np.ufunc):
                spare = slots[spent[0]] if spent and self._is_fresh[spent[0]] else None
                fits = isinstance(spare, np.ndarray) and spare.dtype == dtype
                if not (fits and all(x.shape in (spare.shape, ()) for x in operands)):  # type: ignore[union-attr]
                    spare = None
                slots.append(function(*operands, out=out if slot == self.roots[0] else spare))
            else:
                slots.append(function(*operands))
            for read in spent:
                slots[read] = None
        result = np.asarray(slots[self.roots[0]])
        if out is not None and result is not out:
            out[...] = result
        return result

    @cached_property
    def _spent(self) -> list[list[int]]:
        """For each slot, the steps that it is the last to read."""
        first = len(self.arrays)
        last = {read: slot for slot, (_, reads) in enumerate(self.steps, first) for read in reads if read >= first}
        spent: list[list[int]] = [[] for _ in range(first + len(self.steps))]
        for read, slot in last.items():
            spent[slot].append(read)
        return spent

    @cached_property
    def _is_fresh(self) -> list[bool]:
        """Whether nothing else shows a slot's memory. Any function but a ufunc may give back an operand."""
        fresh = [False] * len(self.arrays) + [isinstance(mapping.function, np.ufunc) for mapping, _ in self.steps]
        for mapping, reads in self.steps:
            if not isinstance(mapping.function, np.ufunc):
                for read in reads:
                    fresh[read] = False
        return fresh


def common_shape(terms: Sequence[Term]) -> tuple[int, ...]:
    """Each is a scalar, or has all the axes. With those of a window, they can be more than NumPy broadcasts."""
    shapes = {term.shape for term in terms} - {()}
    if len(shapes) == 1:
        return shapes.pop()
    return tuple([min(sizes) and max(sizes) for sizes in zip(*shapes, strict=True)])


def _collect(term: Term, arrays: dict[int, Array], formulas: dict[int, Formula]) -> None:
    if not isinstance(term, Formula):
        arrays[id(term)] = term
    elif id(term) not in formulas:
        for operand in term.operands:
            _collect(operand, arrays, formulas)
        formulas[id(term)] = term


def transposed(term: Term, order: Sequence[int]) -> Term:
    if not isinstance(term, Formula):
        return term.transpose(order)
    graph = Graph([term])
    return graph.applied([x.transpose(order) if x.ndim else x for x in graph.arrays])[0]
