"""Reads terms of the graph as scalar terms in normal form. Folds, dots and indexing are spelt out here."""

import heapq
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ....analysis.exactness import sums_exactly
from ....dialect.types import I64
from .budget import Stopped
from .folding import FoldBody, guarded
from .graph import Graph
from .heads import IEEE, Head
from .scalars import Scalars
from .tables import MOST_ENTRIES
from .terms import Term

_MOST_TERMS = 400_000
_LONGEST_PICK = 1 << 12

Cone = dict[int, list[int] | None]  # each term with its operands, or with None where it is taken as a variable


class TooLarge(Stopped):
    pass


def cone_of(graph: Graph, merged: Any, sides: Sequence[Sequence[int]], *, cuts: bool) -> Cone:
    """All that some terms depend on, the last first. With `cuts` it ends at a fold or dot that two sides share."""
    users: dict[int, int] = {}
    for side, roots in enumerate(sides):
        for root in roots:
            users[root] = users.get(root, 0) | 1 << side
    pending, cone = [-term for term in users], Cone()
    places = set[int]()  # in the result of a scatter; one stands for all
    heapq.heapify(pending)
    while pending:
        head = graph.head(term := -heapq.heappop(pending))
        is_shared = users[term].bit_count() > 1 and head.type is not None
        is_cut = cuts and is_shared and not head.function and (head.name != "constant" or term in places)
        if head.name in ("input", "element") or is_cut:
            cone[term] = None
            continue
        if len(users) + head.arity > _MOST_TERMS:
            raise TooLarge(f"an element depends on over {_MOST_TERMS:,} terms that are not the same in both programs")
        graph.budget.spend(0.25)
        cone[term] = operands = merged(graph.operands_of(term)).tolist()
        places.update(operands[2::2] if head.name == "scatter" else ())
        for operand in operands:
            if operand not in users:
                heapq.heappush(pending, -operand)
            users[operand] = users.get(operand, 0) | users[term]
    return cone


def elementwise_cone(graph: Graph, merged: Any, root: int, steps: int) -> Cone:
    """The last few elementwise ops that lead to a term, and their constants."""
    pending, cone = {root}, Cone()
    while pending:
        pending.remove(term := max(pending))
        head = graph.head(term)
        is_read = head.name == "constant" or (head.function is not None and (steps := steps - 1) >= 0)
        cone[term] = merged(graph.operands_of(term)).tolist() if is_read else None
        pending.update(cone[term] or ())
    return cone


class Reading(Scalars):
    """`uses_lemma` lets a quantized sum be an integer sum where that is exact."""

    def __init__(self, graph: Graph, *, uses_lemma: bool = True) -> None:
        super().__init__(graph.budget)
        self.graph, self.uses_lemma, self.has_used_lemma = graph, uses_lemma, False

    def read(self, cone: Cone, ranges: dict[int, Any] | None = None) -> dict[int, Any]:
        """A term for each scalar, and a list of them for a row or a tuple. A variable is within its `ranges` entry."""
        read: dict[int, Any] = {}
        for number, operands in reversed(cone.items()):
            head = self.graph.head(number)
            if operands is None:
                known = (ranges or {}).get(number)
                bounds = (known.low, known.high) if known and known.is_whole else None
                read[number] = self.variable(number, head.type, head.detail or None if head.name == "input" else bounds)
            elif head.name == "constant":
                read[number] = self.constant(self.graph.values(np.array(number), head.type))
            else:
                read[number] = self._term(number, head, [read[operand] for operand in operands])
        return read

    def _term(self, number: int, head: Head, operands: list[Any]) -> Any:
        if head.function:
            return self.apply(head, operands)
        if head.name in ("row", "tuple"):
            return operands
        if head.name == "lane":
            return operands[0][head.detail]
        if head.name == "fold":
            return self._fold(head.detail, operands)
        if head.name == "scatter":
            return self._scatter(head.detail, *operands)
        if head.name == "pick" and len(operands[1]) <= _LONGEST_PICK:
            return self._pick(*operands)
        return self._dot(number, head, operands) if head.name == "dot" else self.variable(number, head.type)

    def _dot(self, number: int, head: Head, rows: list[list[Term]]) -> Term:
        type = head.type
        if found := self.exact_sum(rows, type):
            return found
        if not head.detail:
            found = self.made("variable", type, (), tuple(map(tuple, rows)), number)
        else:
            products = [self.named("multiply", *pair) for pair in zip(*rows, strict=True)]
            if type.is_integer:
                return self.sum(type, products)
            found = reduce(lambda x, y: self.named("add", x, y), products, self.constant(np.zeros((), type.dtype)))
        self.estimates[found] = self.estimate_of_sum(rows, type)
        return found

    def _fold(self, body: FoldBody, leaves: list[Any]) -> Any:
        if body.operator and body.ignores_order:
            return self.combined(body.operator, leaves)
        if (type := body.sum_type) and self.uses_lemma:
            zero = type.zero_points[0]
            lows, highs = [min(x.low - zero, 0) for x in leaves], [max(x.high - zero, 0) for x in leaves]
            if sums_exactly(type, sum(lows), sum(highs), max(-min(lows), max(highs))):
                self.has_used_lemma = True
                return self.sum(body.types[0], leaves, -zero * (len(leaves) - 1))
        is_float_sum = body.operator and body.operator.name == "add" and body.types[0].name in IEEE
        is_from_zero = is_float_sum and leaves[0] is self.constant(np.zeros((), body.types[0].dtype))
        if is_from_zero and (found := self.exact_sum([leaves], body.types[0])):
            return found
        state = _lanes(leaves[0])
        for leaf in leaves[1:]:
            state = body.run(self.apply, *state, *_lanes(leaf))
        return state if len(state) > 1 else state[0]

    def _scatter(self, body: FoldBody, start: Any, updates: list[Any], *axes: Any) -> Any:
        state, places = _lanes(start), list(zip(axes[::2], axes[1::2], strict=True))
        for i, update in enumerate(updates):
            hits = [self.compare("EQ", targets[i], position) for position, targets in places]
            lands = reduce(lambda a, b: self.named("and", a, b), hits, self.constant(True))
            state = guarded(body, self.apply, lands, state, _lanes(update))
        return state if len(state) > 1 else state[0]

    def _pick(self, position: Term, row: list[Term], depth: int = 8) -> Term:
        """What is done alike to each element of the row is done to the one that is picked."""
        if len(set(row)) == 1:
            return row[0]
        if depth and (common := self.common_table(row)):
            inner = self._pick(position, self.narrowed(common[0]), 0)
            if found := self.looked_up(common[1], common[0][0].low, inner):
                return found
        head = row[0].head
        if depth and head and all(term.head == head and len(term.operands) == head.arity for term in row):
            columns = list(zip(*(term.operands for term in row), strict=True))
            return self.apply(head, [self._pick(position, list(column), depth - 2) for column in columns])
        if row[0].type.is_integer:
            hits = [self.compare("EQ", position, self.integer(i, I64)) for i in range(len(row))]
            zero = self.integer(0, row[0].type)
            if max(x.count for x in row) > MOST_ENTRIES:  # a sum of few values would seem to have many
                return self.sum(zero.type, [self.select(hit, x, zero) for hit, x in zip(hits, row, strict=True)])
        result = row[-1]
        for i in reversed(range(len(row) - 1)):
            result = self.select(self.compare("EQ", position, self.integer(i, I64)), row[i], result)
        return result


def _lanes(value: Any) -> list[Term]:
    return value if isinstance(value, list) else [value]
