"""A float dot is a sum of products, so it may take any tree over them that the second program has."""

from collections.abc import Iterator

import numpy as np

from ....dialect.types import Array, ScalarType
from ....spec.conversion import constant
from .folding import op_body
from .graph import scrambled
from .heads import Head, applying
from .instances import instances
from .reading import Cone
from .tensors import Tensors

_MOST_FORMS, _MOST_CANDIDATES, _DEEPEST = 64, 4, 200

Product = tuple[int, ...]  # its two factors, in ascending order


class DotTrees:
    """The first `known` terms are the second program's. They are found by a hash of their factors, and then checked."""

    def __init__(self, ops: Tensors, known: int, type: ScalarType) -> None:
        self.graph, self.known, self.type = ops.graph, known, type
        self.sum, self.product = op_body("add", type), applying("multiply", type)
        self.zeros = [int(ops.terms(constant(zero, type))) for zero in (0.0, -0.0)]
        self.digests = np.zeros(known, np.uint64)
        for head, batch in self.graph.batches:
            is_part = self.sum.joins(head) or head == self.product or self._is_dot(head)
            if batch.start < known and is_part:
                terms = np.arange(batch.start, batch.stop)
                self.digests[terms] = self._digests(head, terms)

    def adopted(self, dots: Array) -> Array:
        """For each dot a tree of the second program, or else the dot."""
        distinct, inverse = np.unique(dots, return_inverse=True)
        results, wanted = distinct.copy(), np.flatnonzero(distinct >= self.known)
        roots = np.flatnonzero(self.digests)[::-1]
        if not len(roots) or not len(wanted):
            return dots
        roots = roots[np.argsort(self.digests[roots], kind="stable")].astype(np.int32)
        keys, digests = self.digests[roots], self._digests(self.graph.head(distinct[0]), distinct)
        for attempt in range(_MOST_CANDIDATES):
            at = np.searchsorted(keys, digests[wanted]) + attempt
            is_found = at < np.searchsorted(keys, digests[wanted], "right")
            own, candidates = wanted[is_found], roots[at[is_found]]
            for fitting in self._fitting(distinct[own], candidates):
                results[own[fitting]] = candidates[fitting]
            wanted = wanted[results[wanted] == distinct[wanted]]
        return results[inverse].reshape(dots.shape)

    def _is_dot(self, head: Head) -> bool:
        return head.name == "dot" and head.type is self.type

    def _digests(self, head: Head, terms: Array) -> Array:
        operands = self.graph.operands(terms, head.arity)
        if not self._is_dot(head):
            parts = scrambled(operands) if head == self.product else self.digests[operands]
            return np.asarray(parts.sum(1, dtype=np.uint64))
        rows, inverse = np.unique(operands, return_inverse=True)
        sums = scrambled(self.graph.operands(rows, self.graph.head(rows[0]).arity)).sum(1, dtype=np.uint64)
        return np.asarray(sums[inverse].reshape(operands.shape).sum(1, dtype=np.uint64))

    def _fitting(self, dots: Array, trees: Array) -> Iterator[Array]:
        """One pair of each form is checked."""
        left = np.arange(len(dots))
        for _ in range(_MOST_FORMS):
            if not len(left):
                return
            pair, cone = (int(dots[left[0]]), int(trees[left[0]])), Cone()
            products = self._products(pair[0], cone)
            if self._end(pair[1], products, 0, cone, 0) != len(products):
                return
            cone = dict(sorted(cone.items(), reverse=True))
            alike = instances(self.graph, lambda terms: terms, cone, pair, (dots[left], trees[left]))
            yield left[alike]
            left = np.delete(left, alike)

    def _read(self, term: int, cone: Cone) -> list[int]:
        self.graph.budget.spend(0.25)
        operands: list[int] = self.graph.operands_of(term).tolist()
        cone[term] = operands
        for operand in operands:
            cone.setdefault(operand, None)
        return operands

    def _products(self, term: int, cone: Cone) -> list[Product]:
        """Of a dot or a product."""
        operands = self._read(term, cone)
        if self.graph.head(term) == self.product:
            return [tuple(sorted(operands))]
        return [tuple(sorted(pair)) for pair in zip(*(self._read(row, cone) for row in operands), strict=True)]

    def _end(self, term: int, products: list[Product], start: int, cone: Cone, depth: int) -> int | None:
        """Where the products end over which the term is a tree, from `start` on. A zero is init."""
        head = self.graph.head(term)
        if term in self.zeros:
            cone[term] = []  # as a variable, it would stand for any bias in the other elements
            return start
        if head == self.product or self._is_dot(head):
            own = self._products(term, cone)
            return start + len(own) if products[start : start + len(own)] == own else None
        if not self.sum.joins(head) or depth > _DEEPEST:
            return None
        operands = self._read(term, cone)
        for order in (operands, operands[::-1]):
            end: int | None = start
            for operand in order:
                end = None if end is None else self._end(operand, products, end, cone, depth + 1)
            if end is not None:
                return end
        return None
