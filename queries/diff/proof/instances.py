"""What is proved of one element holds for every other that has the same form, with other terms for its variables."""

from collections.abc import Callable, Sequence

import numpy as np

from ....dialect.types import Array
from .graph import Graph
from .reading import Cone


def instances(
    graph: Graph, merged: Callable[[Array], Array], cone: Cone, roots: Sequence[int], candidates: Sequence[Array]
) -> Array:
    """The positions at which the candidates for the roots are the roots with terms put in for their variables."""
    return _matched(graph, merged, cone, roots, candidates, keeps_leaves=False)[0]


def images(
    graph: Graph, merged: Callable[[Array], Array], cone: Cone, roots: Sequence[int], candidates: Sequence[Array]
) -> tuple[Array, dict[int, Array]]:
    """Those positions, and the terms that are put in for each variable."""
    return _matched(graph, merged, cone, roots, candidates, keeps_leaves=True)


def _matched(
    graph: Graph,
    merged: Callable[[Array], Array],
    cone: Cone,
    roots: Sequence[int],
    candidates: Sequence[Array],
    *,
    keeps_leaves: bool,
) -> tuple[Array, dict[int, Array]]:
    alive = np.arange(len(candidates[0]))
    while True:
        match = _Match(graph, merged, len(alive), keeps_leaves)
        fits, is_done = match.run(cone, roots, [own[alive] for own in candidates])
        alive = alive[fits]
        if is_done:
            return alive, {leaf: terms[fits] for leaf, terms in match.leaves.items()}


class _Match:
    """For each term of the cone it has that of each candidate, as `terms[spread]`: many candidates share a row."""

    def __init__(self, graph: Graph, merged: Callable[[Array], Array], count: int, keeps_leaves: bool) -> None:
        self.graph, self.merged, self.fits = graph, merged, np.ones(count, bool)
        self.keeps_leaves, self.leaves = keeps_leaves, dict[int, Array]()
        self.spreads = [np.arange(count)]
        self.images: dict[int, tuple[Array, int]] = {}

    def run(self, cone: Cone, roots: Sequence[int], candidates: Sequence[Array]) -> tuple[Array, bool]:
        """It stops early once most have failed, as the rest is then quicker alone."""
        graph = self.graph
        for root, terms in zip(roots, candidates, strict=True):
            self._bind(root, terms, 0)
        for number, operands in cone.items():
            head, (terms, spread) = graph.head(number), self.images.pop(number)
            graph.budget.spend(0.5 + len(terms) / 2000)
            if operands is None and self.keeps_leaves:
                self.leaves[number] = terms[self.spreads[spread]]
            if head.name == "constant" and operands is not None:
                is_alike = terms == number
            elif operands is not None or (
                head.name == "input" and head.detail not in ((), (head.type.min, head.type.max))
            ):
                is_alike = graph.kinds[terms] == graph.kinds[number]
            else:  # an op's head fixes the types of its operands, and so does a row's
                continue
            if not is_alike.all():
                self.fits &= is_alike[self.spreads[spread]]
                if 2 * np.count_nonzero(self.fits) < len(self.fits):
                    return self.fits, False
                terms = np.where(is_alike, terms, number)
            if head.name == "row" and len(terms) > 16:
                terms, inverse = np.unique(terms, return_inverse=True)
                spread = self._spread(inverse[self.spreads[spread]])
            for position, operand in enumerate(operands or ()):
                self._bind(operand, self.merged(graph.operand(terms, position)), spread)
        return self.fits, True

    def _spread(self, spread: Array) -> int:
        known = next((i for i, other in enumerate(self.spreads) if np.array_equal(spread, other)), None)
        if known is None:
            self.spreads.append(spread)
        return len(self.spreads) - 1 if known is None else known

    def _bind(self, number: int, terms: Array, spread: int) -> None:
        known, own = self.images.setdefault(number, (terms, spread))
        if known is not terms and (own != spread or not np.array_equal(known, terms)):
            self.graph.budget.spend(len(self.fits) / 2000)
            self.fits &= known[self.spreads[own]] == terms[self.spreads[spread]]
