"""A reduction of the first program takes the tree that the second program has, if the standard allows that one.

The second program has run already. Its terms are found by a hash of their leaves, and then checked leaf by leaf.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....analysis.bits import same
from ....dialect.types import Array, ScalarType
from ....spec.quantization import zero_of
from .dot_trees import DotTrees
from .folding import FoldBody, Folding
from .graph import scrambled
from .heads import neutral

_HEAVIEST = 1 << 31
_MOST_CANDIDATES = 3


class _Forest(NamedTuple):
    """For each term of the second program, the number of its leaves other than init, and a hash of them."""

    weights: Array
    digests: Array
    roots: Array  # the terms that join others, by digest and then from the last to the first


class Adopting(Folding):
    def __init__(self, second: Folding) -> None:
        super().__init__(second.ops)
        self.known, self.arrivals = self.graph.size, second.arrivals
        self._dot_trees: dict[ScalarType, DotTrees] = {}
        self.has_adopted = self.has_left_out_init = False
        self._forests: dict[tuple[FoldBody, int], _Forest] = {}

    def dots(self, sums: Array, type: ScalarType) -> Array:
        if sums.max() < self.known:
            return sums
        if type not in self._dot_trees:
            self._dot_trees[type] = DotTrees(self.ops, self.known, type)
        found = self._dot_trees[type].adopted(sums)
        self.has_adopted |= not np.array_equal(found, sums)
        return found

    def arriving(self, columns: Sequence[Array]) -> Sequence[Array]:
        alike = [theirs for theirs in self.arrivals if [x.shape for x in theirs] == [x.shape for x in columns]]
        self.orders.append(places := np.indices(columns[0].shape)[1])
        if any(np.array_equal(theirs, columns) for theirs in alike):
            return columns
        for theirs in alike:
            if np.array_equal(_in_one_order(theirs), _in_one_order(columns)):
                self.has_adopted = True
                np.put_along_axis(places, np.lexsort(theirs), np.lexsort(columns), -1)
                return theirs
        return columns

    def fold_terms(self, body: FoldBody, rows: Array, init: int | None, *, in_order: bool = True) -> Array:
        results = np.array(super().fold_terms(body, rows, init))
        self.orders.append(shapes := np.zeros(len(rows), np.uint64))
        if body.ignores_order or not in_order or not rows.size or (init or 0) >= self.known:
            return results
        wanted = np.flatnonzero((results >= self.known) & (rows < self.known).all(1))
        if not len(wanted):
            return results
        init = -1 if init is None else init
        forest = self._forest(body, init)
        keys, digests = forest.digests[forest.roots], forest.digests[rows[wanted]].sum(1, dtype=np.uint64)
        for attempt in range(_MOST_CANDIDATES + 1):
            at = np.searchsorted(keys, digests) + attempt
            is_found = at < np.searchsorted(keys, digests, "right")
            if attempt == _MOST_CANDIDATES:  # one leaf is a tree too
                is_found, roots = np.full(len(wanted), rows.shape[1] == 1), rows[wanted, 0]
            else:
                roots = np.append(forest.roots, 0)[np.where(is_found, at, -1)]
            if is_found.any():
                is_allowed, own = self._are_allowed(body, forest, roots[is_found], rows[wanted[is_found]], init)
                is_found[is_found] = is_allowed
                shapes[wanted[is_found]] = own[is_allowed]
                results[wanted[is_found]] = roots[is_found]
                self.has_adopted |= bool(is_found.any())
                wanted, digests = wanted[~is_found], digests[~is_found]
        return results

    def _forest(self, body: FoldBody, init: int) -> _Forest:
        if (body, init) not in self._forests:
            self.graph.admit(0, self.known)
            weights, digests = np.ones(self.known, np.int64), scrambled(np.arange(self.known))
            roots = [np.empty(0, np.int64)]
            if init >= 0:
                weights[init] = digests[init] = 0
            for head, batch in self.graph.batches:
                if batch.start < self.known and body.joins(head):
                    roots.append(terms := np.setdiff1d(np.arange(batch.start, batch.stop), [init], assume_unique=True))
                    operands = self.graph.operands(terms, head.arity)
                    weights[terms] = np.minimum(weights[operands].sum(1), _HEAVIEST)
                    digests[terms] = digests[operands].sum(1, dtype=np.uint64)
            last_first = np.concatenate(roots)[::-1]
            order = np.argsort(digests[last_first], kind="stable")
            self._forests[body, init] = _Forest(weights, digests, last_first[order])
        return self._forests[body, init]

    def _are_allowed(
        self, body: FoldBody, forest: _Forest, roots: Array, rows: Array, init: int
    ) -> tuple[Array, Array]:
        """Whether each root is a tree over its row, in order, and a hash of its shape, which is 0 for a left fold.

        A commutative op may have its operands either way.
        """
        owners, leaves = np.nonzero(rows != init)[0], rows[rows != init]
        offsets = np.append(0, np.cumsum(forest.weights[leaves]))
        sums = np.append(np.uint64(0), np.cumsum(forest.digests[leaves], dtype=np.uint64))
        met, inits = np.zeros(len(leaves) + 1, np.int64), np.zeros(len(rows), np.int64)
        is_allowed = forest.weights[roots] < _HEAVIEST
        leaves, owners = np.append(leaves, -1), np.append(owners, -1)
        own = np.flatnonzero(is_allowed)
        firsts, shapes = np.searchsorted(owners[:-1], np.arange(len(rows))), np.zeros(len(rows), np.uint64)
        terms, starts = roots[own], offsets[firsts[own]]

        def leaf_at(starts: Array) -> Array:
            return np.minimum(np.searchsorted(offsets, starts), len(offsets) - 1)

        while len(terms):
            self.graph.admit(0, len(terms))
            at = leaf_at(starts)
            is_leaf = (leaves[at] == terms) & (offsets[at] == starts) & (owners[at] == own)
            met += np.bincount(at[is_leaf], minlength=len(met))
            inits += np.bincount(own[terms == init], minlength=len(rows))
            is_open = ~is_leaf & (terms != init) & is_allowed[own]
            terms, starts, own = terms[is_open], starts[is_open], own[is_open]
            found = [(terms[:0], starts[:0], own[:0])]
            for head, mask in self.graph.by_head(terms):
                if not body.joins(head):
                    is_allowed[own[mask]] = False
                    continue
                operands = self.graph.operands(terms[mask], head.arity)
                weights = forest.weights[operands]
                ends = starts[mask, None] + np.cumsum(weights, 1)
                begins = ends - weights
                if body.operator and body.operator.is_commutative:
                    fit = (sums[leaf_at(ends)] - sums[leaf_at(begins)] == forest.digests[operands]).all(1)
                    begins = np.where(fit[:, None], begins, starts[mask, None] + ends[:, -1:] - ends)
                lows, sizes = np.minimum(begins, begins[:, :1]), ends - starts[mask, None]  # after each step
                low, high = (leaf_at(end) - firsts[own[mask], None] for end in (lows, lows + sizes))
                is_join = (weights > 0) & (sizes > weights) & (low > 0)
                np.add.at(shapes, own[mask], (scrambled(low << 32 | high) * is_join).sum(1, dtype=np.uint64))
                found.append((operands.reshape(-1), begins.reshape(-1), np.repeat(own[mask], head.arity)))
            terms, starts, own = map(np.concatenate, zip(*found, strict=True))
        is_allowed[owners[:-1][(met[:-1] != 1) | (np.diff(offsets) == 0)]] = False
        is_allowed &= self._may_use_init(body, init, inits, (rows == init).any(1))
        self.has_left_out_init |= init >= 0 and bool(np.any(is_allowed & (inits == 0)))
        return np.asarray(is_allowed), shapes

    def _may_use_init(self, body: FoldBody, init: int, counts: Array, is_padded: Array) -> Array:
        """Padding is init too, but must stay. A zero may stand anywhere in a sum, as long as there is one.

        The standard lets any init be left out or repeated. Only a harmless one is, as few would call the rest right.
        """
        if init < 0:
            return np.asarray(counts == 0)
        type = body.types[0]
        value = self.graph.values(np.array(init), type) if self.graph.head(init).name == "constant" else None
        is_sum = body.operator is not None and body.operator.name == "add"
        if body.operator and value is not None:
            identity = neutral(body.operator)
            if identity is not None and same(value, identity):
                return np.ones(len(counts), bool)
            if is_sum and identity is not None and value == 0:
                return np.asarray((counts > 0) | ~is_padded)
        if body.sum_type and value is not None and value == zero_of(body.sum_type):
            return ~is_padded
        return np.asarray(~is_padded & (counts == 1 if body.operator or body.sum_type else counts > 0))


def _in_one_order(columns: Sequence[Array]) -> Array:
    return np.take_along_axis(np.array(columns), np.lexsort(columns)[None], -1)
