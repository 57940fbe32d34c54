"""A loop nest: what is computed at each point of an index space, and which points are folded together.

Its strides come from NumPy's own views, so no point lies outside an array. Equal nests share their code.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...dialect.types import TYPE_OF_DTYPE, Array, ScalarType
from ...spec.schedules import SEQUENTIAL, Schedule
from ..formulas import Graph, Recipe, Term


class Operand(NamedTuple):
    type: ScalarType
    strides: tuple[int, ...]  # in bytes, along each axis


class Combining(NamedTuple):
    """How the terms along the first `rank` axes become one. All of its terms are scalars."""

    recipe: Recipe
    rank: int
    init: Sequence[Term] = ()
    captured: Sequence[Term] = ()
    identity: Sequence[Term] = ()  # given only if any order has the same bits
    schedule: Schedule = SEQUENTIAL
    keeps_states: bool = False  # the results have the folded axis too, as those of a cumulative sum


class Nest(NamedTuple):
    """The slots hold the operands that are read and then the steps. The operands that are written come last."""

    sizes: tuple[int, ...]
    operands: tuple[Operand, ...]
    steps: tuple[tuple[Recipe, tuple[int, ...]], ...]
    terms: tuple[int, ...]
    rank: int = 0  # the axes before it are folded, and the others are lanes
    combine: Recipe | None = None
    init: tuple[int, ...] = ()
    captured: tuple[int, ...] = ()
    identity: tuple[int, ...] = ()
    schedule: Schedule = SEQUENTIAL
    keeps_states: bool = False

    @property
    def inputs(self) -> tuple[Operand, ...]:
        return self.operands[: -len(self.terms)]

    @property
    def outputs(self) -> tuple[Operand, ...]:
        return self.operands[-len(self.terms) :]

    @property
    def length(self) -> int:
        """Of the terms in one fold."""
        return math.prod(self.sizes[: self.rank])

    @property
    def recipes(self) -> list[Recipe]:
        return [recipe for recipe, _ in self.steps] + ([self.combine] if self.combine else [])

    @property
    def cost(self) -> int:
        """The plain ops at one point."""
        return sum(recipe.cost for recipe in self.recipes)


def nest_of(
    shape: Sequence[int], terms: Sequence[Term], results: Sequence[Array], combining: Combining | None = None
) -> tuple[Nest, list[Array]]:
    """The terms and the results broadcast to `shape`, which has elements. It gives the arrays of the operands too."""
    scalars = (combining.init, combining.captured, combining.identity) if combining else ()
    graph = Graph([*terms, *(term for group in scalars for term in group)])
    arrays, rank = [*graph.arrays, *results], combining.rank if combining else 0
    columns = list(zip(*[_strides(x, shape) for x in arrays], strict=True))
    folded, lanes = _joined(shape[:rank], columns[:rank]), _joined(shape[rank:], columns[rank:])
    still = [(1, (0,) * len(arrays))]
    folded = folded or (still if combining else [])
    sizes, columns = zip(*folded, *(lanes or still), strict=True)  # type: ignore[assignment]
    operands = tuple(map(Operand, [TYPE_OF_DTYPE[x.dtype] for x in arrays], zip(*columns, strict=True)))
    roots = iter(graph.roots)
    own, *others = (tuple([next(roots) for _ in group]) for group in (terms, *scalars))
    nest = Nest(sizes, operands, tuple([(mapping.recipe, reads) for mapping, reads in graph.steps]), own)
    if combining:
        nest = Nest(*nest[:4], len(folded), combining.recipe, *others, *combining[-2:])  # type: ignore[arg-type,call-arg]
    return nest, arrays


def _strides(x: Array, shape: Sequence[int]) -> list[int]:
    missing = len(shape) - x.ndim
    assert all(own in (1, size) for own, size in zip(x.shape, shape[missing:], strict=True))
    return [0] * missing + [stride if size > 1 else 0 for size, stride in zip(x.shape, x.strides, strict=True)]


def _joined(sizes: Sequence[int], columns: Sequence[tuple[int, ...]]) -> list[tuple[int, tuple[int, ...]]]:
    """The axes that have a length, with neighbours joined where one stride serves both in every operand."""
    axes: list[tuple[int, tuple[int, ...]]] = []
    for size, strides in zip(sizes, columns, strict=True):
        if size > 1:
            is_joined = axes and axes[-1][1] == tuple([size * stride for stride in strides])
            axes.append((axes.pop()[0] * size if is_joined else size, strides))
    return axes
