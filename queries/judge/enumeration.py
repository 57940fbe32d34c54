"""Lists the results of every tree, or of every order of updates, for many result elements at once.

A set of values has the shape (values, spans, lanes), with one array for each input of the reduction. A last array
numbers the tree that gave each value. Where a set outgrows its cap it is cut, and its lane is no longer complete.
"""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ...analysis.bits import identity_keys
from ...analysis.bounds.value_sets import padded
from ...dialect.types import Array
from .regions import BackendRegion

Values: TypeAlias = list[Array]

_MOST_ROUNDS = 10


class Search:
    def __init__(self, reducer: BackendRegion, leaves: Sequence[Array], names: Sequence[str], cap: int) -> None:
        """`leaves` have the shape (count, lanes), and a name each."""
        self.reducer, self.names, self.cap = reducer, [*names, "init"], cap
        self.count, lanes = leaves[0].shape
        numbers = np.broadcast_to(np.arange(self.count)[:, None], (self.count, lanes))
        self.leaves = [part[None] for part in (*leaves, numbers)]
        self.complete = np.ones(lanes, bool)
        self.work = 0
        self._starts = [len(self.names)]
        self._joins: list[tuple[Array, Array]] = []

    def over_trees(self, init: Sequence[Array] | None) -> Values:
        """Every tree of a span joins a tree of its start with one of its end."""
        inits = self._inits(init)
        spans = {1: self._with_inits(self.leaves, inits)}
        for length in range(2, self.count + 1):
            starts = self.count - length + 1
            joins = [
                self._join(_spans(spans[left], slice(starts)), _spans(spans[length - left], slice(left, left + starts)))
                for left in reversed(range(1, length))
            ]
            spans[length] = self._with_inits(self._union(joins), inits)
        return spans[self.count]

    def over_sequences(self, init: Sequence[Array] | None) -> Values:
        """For an associative reducer only the places of init matter, so one tree stands for all."""
        level = self._with_inits(self.leaves, self._inits(init))
        while (count := level[0].shape[1]) > 1:
            pairs = self._union([self._join(_spans(level, slice(0, count - 1, 2)), _spans(level, slice(1, count, 2)))])
            size, odd = max(len(pairs[0]), len(level[0])), _spans(level, slice(count - 1, count))
            both = zip(pairs, odd, strict=True)
            level = [np.concatenate([padded(a, size), padded(b, size)], 1) for a, b in both] if count % 2 else pairs
        return level

    def over_orders(self) -> Values:
        """The first leaf is scatter's input. Every order of a set of updates ends with one of them."""
        leaves = [_spans(self.leaves, slice(i, i + 1)) for i in range(self.count)]
        applied = {frozenset[int](): leaves[0]}
        for size in range(1, self.count):
            for updates in map(frozenset, itertools.combinations(range(1, self.count), size)):
                applied[updates] = self._union([self._join(applied[updates - {i}], leaves[i]) for i in sorted(updates)])
        return applied[frozenset(range(1, self.count))]

    def over_shuffles(self) -> Values:
        """For a commutative reducer, every tree over the leaves in any order. Here a span is a subset of them."""
        levels = {1: self.leaves}
        numbers: dict[tuple[int, ...], int] = {(i,): i for i in range(self.count)}
        for size in range(2, self.count + 1):
            subsets = list(itertools.combinations(range(self.count), size))
            joins = []
            for mask in range(1, 1 << size - 1):
                sides = [[i for i in range(size) if mask >> i & 1 == side] for side in (0, 1)]
                picks = [[numbers[tuple(subset[i] for i in side)] for subset in subsets] for side in sides]
                joins.append(self._join(*(_spans(levels[len(s)], p) for s, p in zip(sides, picks, strict=True))))
            levels[size] = self._union(joins)
            numbers.update(zip(subsets, itertools.count()))
        return levels[self.count]

    def tree(self, number: int, depth: int = 24) -> str:
        if number < len(self.names):
            return self.names[number]
        if depth == 0:
            return "..."
        join = bisect.bisect_right(self._starts, number) - 1
        sides = np.broadcast_arrays(*self._joins[join])
        left, right = (self.tree(int(side.flat[number - self._starts[join]]), depth - 1) for side in sides)
        return f"({left} {right})"

    def _inits(self, init: Sequence[Array] | None) -> Values | None:
        """The trees of nothing but init."""
        if init is None:
            return None
        found = [np.reshape(part, (1, 1, 1)) for part in (*init, np.array(self.count))]
        while self.complete.any():
            more = self._union([found, self._join(found, found)])
            if len(more[0]) == len(found[0]):
                break
            found = more
        # A search that cannot be complete only looks for examples, and a few inits in a row are enough for that.
        return found if self.complete.any() or self.count == 1 else [part[:2] for part in found]

    def _with_inits(self, values: Values, inits: Values | None) -> Values:
        if inits is None:
            return values
        for _ in range(_MOST_ROUNDS):
            before = self._sizes(values)
            values = self._union([values, self._join(inits, values), self._join(values, inits)])
            is_growing = (self._sizes(values) > before).any(0)
            if not np.any(is_growing & self.complete):
                break
        self.complete &= ~is_growing
        return values

    @staticmethod
    def _sizes(values: Values) -> Array:
        """A set is padded with its first tree."""
        return np.asarray((values[-1] != values[-1][0]).sum(0))

    def _join(self, left: Values, right: Values) -> Values:
        left, right = [part[:, None] for part in left], [part[None] for part in right]
        results, doubt = self.reducer(*left[:-1], *right[:-1])
        shape = np.broadcast_shapes(left[-1].shape, right[-1].shape)
        if np.any(doubt):
            self.complete &= ~np.broadcast_to(doubt, shape).any((0, 1, 2))
        start, size = self._starts[-1], math.prod(shape)
        self._starts.append(start + size)
        self._joins.append((left[-1], right[-1]))
        self.work += size + 1000
        return [part.reshape(-1, *shape[2:]) for part in (*results, np.arange(start, start + size))]

    def _union(self, sets: Sequence[Values]) -> Values:
        """The distinct values, in the order in which they first appear."""
        parts = [np.concatenate(own) for own in zip(*sets, strict=True)]
        keys = [key for part in parts[:-1] for key in identity_keys(part)]
        order = np.lexsort(keys, axis=0)
        is_new = np.ones(order.shape, bool)
        is_new[1:] = np.any([key[1:] != key[:-1] for key in (np.take_along_axis(key, order, 0) for key in keys)], 0)
        sizes = is_new.sum(0)
        self.complete &= (sizes <= self.cap).all(0)
        firsts = np.sort(np.where(is_new, order, len(order)), axis=0)[: min(sizes.max(), self.cap)]
        return [np.take_along_axis(part, firsts % len(order), 0) for part in parts]


def _spans(values: Values, spans: slice | list[int]) -> Values:
    return [part[:, spans] for part in values]
