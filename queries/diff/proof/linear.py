"""Integer sums over millions of elements, whole tensors at a time: two are equal if all their terms cancel."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ....analysis.exactness import sums_exactly
from ....dialect.types import Array, ScalarType
from .graph import Graph
from .heads import Head
from .instances import images
from .reading import Cone, Reading, elementwise_cone
from .terms import wrapping

_MOST_FORMS, _MOST_ROUNDS, _MOST_ENTRIES, _CHUNK = 16, 64, 1 << 25, 1 << 21


class _Sums(NamedTuple):
    """Some of the terms that were asked for, as `(factors * operands).sum(1) + offset`, which may wrap."""

    positions: Array
    operands: Array
    factors: Array  # i64; it broadcasts against the operands
    offset: int
    type: ScalarType


class Linear:
    def __init__(self, graph: Graph, merged: Callable[[Array], Array]) -> None:
        self.graph, self.merged = graph, merged
        self.has_used_lemma = False
        self._ends = np.full((graph.size, 2), np.nan)
        self._entries = 0

    def cancel(self, one: Array, other: Array) -> bool:
        """Whether each pair is shown to be equal."""
        start, count = 0, 1
        while start < len(one):
            self._entries = 1
            if not self._cancel(one[start : start + count], other[start : start + count]):
                return False
            start, count = start + count, max(count * _CHUNK // self._entries, 1)
        return True

    def _cancel(self, one: Array, other: Array) -> bool:
        bits, owners = self.graph.head(one[0]).type.bits, np.arange(len(one)) << 32
        keys, factors = np.concatenate([owners | one, owners | other]), np.repeat([1, -1], len(one))
        offsets, rest = np.zeros(len(one), np.int64), [(keys[:0], factors[:0])]
        for _ in range(_MOST_ROUNDS):
            keys, factors = _collected([(keys, factors)], bits)
            if not len(keys):
                return not len(_collected(rest, bits)[0]) and not np.any(offsets << 64 - bits)
            parts, is_left = [(keys[:0], factors[:0])], np.ones(len(keys), bool)
            for sums in self._sums(keys.astype(np.int32), 0):
                is_valid, offset = np.ones(len(sums.positions), bool), np.array(sums.offset % (1 << 64), np.uint64)
                shifts = offset.view(np.int64) + np.zeros(len(is_valid), np.int64)
                if sums.type.bits < bits:
                    _, is_valid, shifts = self._reach(sums, 0)
                at = sums.positions[is_valid]
                is_left[at] = False
                np.add.at(offsets, keys[at] >> 32, factors[at] * shifts[is_valid])
                own = factors[at, None] * np.broadcast_to(sums.factors, sums.operands.shape)[is_valid]
                parts.append(((keys[at, None] >> 32 << 32 | sums.operands[is_valid]).reshape(-1), own.reshape(-1)))
            rest.append((keys[is_left], factors[is_left]))
            keys, factors = map(np.concatenate, zip(*parts, strict=True))
            self._entries = max(self._entries, len(keys))
            self.graph.budget.spend(len(keys) / 100)
        return False

    def _reach(self, sums: _Sums, depth: int) -> tuple[Array, Array, Array]:
        """In a type of up to 32 bits: the ends of the sums, which ones do not wrap, and the offsets for which."""
        ends = np.sort(self._ends_of(sums.operands, depth + 1) * np.asarray(sums.factors)[..., None], -1)
        is_precise, ends, size = np.abs(ends).sum((1, 2)) < 2.0**52, ends.sum(1), 2.0**sums.type.bits
        offsets = np.where(is_precise, (sums.offset % size + ends[:, 0] - sums.type.min) % size, 0)
        offsets = np.where(is_precise, offsets + sums.type.min - ends[:, 0], 0)
        ends += offsets[:, None]
        return ends, is_precise & (ends[:, 1] <= sums.type.max), offsets.astype(np.int64)

    def _ends_of(self, terms: Array, depth: int) -> Array:
        """The least and the greatest value of each, along a last axis."""
        fresh = _distinct(terms[np.isnan(self._ends[terms, 0])])
        for head, mask in self.graph.by_head(fresh):
            self._ends[fresh[mask]] = (head.name == "input" and head.detail) or (head.type.min, head.type.max)
        for sums in self._sums(fresh, depth) if depth < _MOST_ROUNDS else ():
            if sums.type.bits <= 32:
                ends, is_valid, _ = self._reach(sums, depth)
                self._ends[fresh[sums.positions[is_valid]]] = ends[is_valid]
        return np.asarray(self._ends[terms])

    def _sums(self, terms: Array, depth: int) -> Iterator[_Sums]:
        graph = self.graph
        for head, mask in graph.by_head(terms):
            at = np.flatnonzero(mask)
            if head.name == "input" or not head.type.is_integer:
                continue
            if head.name == "constant":
                for term in _distinct(terms[at]).tolist()[: 1 << 12]:
                    own, value = at[terms[at] == term], int(graph.values(np.array(term), head.type))
                    yield _Sums(own, np.empty((len(own), 0), np.int32), np.array(1), value, head.type)
            elif head.function:
                yield from self._elementwise(terms, at)
            elif head.name == "dot" and len(at) * graph.head(graph.operands_of(terms[at[0]])[0]).arity < _MOST_ENTRIES:
                yield from self._dots(head, terms, at)
            elif head.name == "fold" and len(at) * head.arity < _MOST_ENTRIES:
                leaves = self.merged(graph.operands(terms[at], head.arity))
                if (offset := self._offset_of_fold(head, leaves, depth)) is not None:
                    yield _Sums(at, leaves, np.array(1), offset, head.type)

    def _offset_of_fold(self, head: Head, leaves: Array, depth: int) -> int | None:
        if not (type := head.detail.sum_type):
            return 0 if head.detail.operator and head.detail.operator.name == "add" else None
        if type.bits > 32:
            return None
        steps = (self._ends_of(leaves, depth + 1) - type.zero_points[0]).astype(np.int64)
        low, high = np.minimum(steps[..., 0], 0), np.maximum(steps[..., 1], 0)
        if not sums_exactly(type, int(low.sum(1).min()), int(high.sum(1).max()), int(np.abs(steps).max())):
            return None
        self.has_used_lemma = True
        return int(-type.zero_points[0] * (head.arity - 1))

    def _dots(self, head: Head, terms: Array, at: Array) -> Iterator[_Sums]:
        """Those with a row of constants."""
        graph, rows = self.graph, self.graph.operands(terms[at], 2)
        for row, mask in graph.by_head(rows[:, 0]):
            own, sides = at[mask], graph.operands(rows[mask], row.arity)
            is_fixed = (graph.kinds[sides] == graph.kind(Head("constant", head.type, 2))).all(2)
            has_one = np.flatnonzero(is_fixed.any(1))
            side = is_fixed[has_one].argmax(1)
            factors = wrapping(graph.values(sides[has_one, side], head.type), head.type).view(np.int64)
            yield _Sums(own[has_one], self.merged(sides[has_one, 1 - side]), factors, 0, head.type)

    def _elementwise(self, terms: Array, at: Array) -> Iterator[_Sums]:
        """One of each form is read: down to inputs and folds, or else as one op."""
        for _ in range(_MOST_FORMS):
            if not len(at):
                return
            root, alike = int(terms[at[0]]), np.array([0])
            for cone in (elementwise_cone(self.graph, self.merged, root, depth) for depth in (64, 1)):
                alike, leaves = images(self.graph, self.merged, cone, [root], [terms[at]])
                if found := self._polynomial(cone, root):
                    offset, type = found.pop(-1), self.graph.head(root).type
                    operands = np.array([leaves[leaf] for leaf in found], np.int32).reshape(len(found), len(alike)).T
                    yield _Sums(at[alike], operands, np.array(list(found.values()), np.int64), offset, type)
                    break
            at = np.delete(at, alike)

    def _polynomial(self, cone: Cone, root: int) -> dict[int, int] | None:
        """The factor of each leaf of the cone, and at -1 the offset."""
        reading = Reading(self.graph)
        term, found = reading.read(cone)[root], {-1: 0}
        for monomial, factor in reading.polynomial_of(term, term.type.bits).items():
            if len(monomial) > 1 or any(x.name != "variable" or not x.type.is_integer for x in monomial):
                return None
            found[monomial[0].data if monomial else -1] = factor
        return found


def _distinct(terms: Array) -> Array:
    terms = np.sort(terms)
    return np.asarray(terms[np.append(True, terms[1:] != terms[:-1])]) if len(terms) else terms


def _collected(parts: list[tuple[Array, Array]], bits: int) -> tuple[Array, Array]:
    """Each key once, with the sum of its factors, unless that wraps to 0."""
    keys, factors = map(np.concatenate, zip(*parts, strict=True))
    if not len(keys):
        return keys, factors
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    factors = np.add.reduceat(factors[order], starts)
    is_left = factors << 64 - bits != 0
    return keys[starts][is_left], factors[is_left]
