"""The possible results of folding a region over leaves, which have the shape (count, lanes)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ...analysis.bits import same
from ...analysis.bounds import sum_bounds as bounds
from ...analysis.bounds.accuracy import BF16
from ...analysis.bounds.bounds import Bounds, anything, hull, rounded_outward
from ...analysis.bounds.value_sets import FIXED, MOST_WORLD_ELEMENTS, Possible, exactly, joined
from ...analysis.exactness import exact_reach
from ...analysis.regions.laws import compares_in_order
from ...analysis.trees import pairwise
from ...dialect.types import F32, F64, Array, QuantizedType
from ...spec.arithmetic import arithmetic
from ...spec.conversion import lies_outside, to_bits
from ...spec.registry import traits_of
from .enumeration import Search
from .ranking import Candidates, among, selected
from .regions import BackendRegion, Selector

LONGEST_TREE, MOST_UPDATES = 32, 8  # beyond these, a search is never complete
_LONGEST_SHUFFLE = 9
_MERE_ROUNDING = 2.0**-7  # relative to the result
_BLOCKS, _MOST_VALUES, _FEWEST_VALUES = 8, 512, 4
_WORK = 1 << 24


class Found(NamedTuple):
    """Results of allowed trees: an array of the shape (options, lanes) for each input."""

    options: list[Array]
    complete: Array
    describe: Callable[[int, int], str]  # an option and a lane
    work: int = 0
    tolerated: Array | None = None  # more options for the one input, which are neither legal nor illegal


@dataclass
class Trees:
    reducer: BackendRegion
    leaves: Sequence[Possible]
    init: Sequence[Array] | None
    is_scatter: bool = False  # the first leaf is the input, and the others come in any order

    def __post_init__(self) -> None:
        self.count, self.lanes = self.leaves[0].low.shape
        self.values = [leaf.value for leaf in self.leaves]
        self.is_exact = np.all([leaf.is_exact.all(0) for leaf in self.leaves], axis=0)
        self.is_fixed = np.all([(leaf.choice == FIXED).all(0) for leaf in self.leaves], axis=0)
        self.bounds = [anything(type.storage) for type in self.reducer.elements]
        self.is_order_free: Any = False
        self.candidates: Candidates | None = None
        if self.count == 1 and self.init is None:
            self.bounds, self.is_order_free = [Bounds(x.low[0], x.high[0], x.nan[0]) for x in self.leaves], True
        elif self.reducer.commutative_operation:
            self.bounds[0], self.is_order_free = self._by_name()
        elif self.is_scatter and (self.reducer.overwrites or self.reducer.keeps):
            kept = slice(1, None) if self.reducer.overwrites else slice(1)
            self.bounds = [
                among(x.map(lambda field: field[kept]), type.storage)
                for x, type in zip(self.leaves, self.reducer.elements, strict=True)
            ]
        elif self.is_scatter and self.reducer.operation == "subtract":
            self.bounds[0] = bounds.difference(self.leaves[0], self.reducer.elements[0])
        elif len(self.reducer.independent) > 1:
            self._by_parts()
        elif not (self.is_exact.all() or isinstance(self.reducer, Selector)) and compares_in_order(self.reducer):
            self._by_rank()

    def _by_rank(self) -> None:
        """The region picks one of the leaves, or init."""
        leaves, types = self.leaves, [element.storage for element in self.reducer.elements]
        if self.init is not None:
            rows = [
                joined([x, exactly(np.broadcast_to(init, self.lanes))])
                for x, init in zip(leaves, self.init, strict=True)
            ]
            leaves = [x.map(lambda field: field.reshape(-1, self.lanes)) for x in rows]
        if self.reducer.selection:
            self.bounds, self.candidates = selected(self.reducer.selection, leaves, types, self.init is not None)
        else:
            self.bounds = list(map(among, leaves, types))

    def _by_parts(self) -> None:
        """Results that do not read each other share a tree, but each has the bounds that it would have alone."""
        self.is_order_free = True
        for inputs, reducer in self.reducer.independent:
            init = self.init and [self.init[i] for i in inputs]
            part = Trees(reducer, [self.leaves[i] for i in inputs], init, self.is_scatter)
            self.is_order_free = self.is_order_free & part.is_order_free
            for i, found in zip(inputs, part.bounds, strict=True):
                self.bounds[i] = found

    def _by_name(self) -> tuple[Bounds, Any]:
        """The bounds, and the lanes on whose values the region is associative."""
        name, (type,), (leaves,) = self.reducer.commutative_operation, self.reducer.elements, self.leaves
        init, in_order = self.init[0] if self.init else None, not self.is_scatter
        if type.kind == "complex":
            return anything(type.storage), False
        if traits_of(name).picks or (type.kind == "boolean" and name != "xor"):
            return self._extreme(leaves, init)
        if isinstance(type, QuantizedType):
            return (
                bounds.quantized_sum(leaves, init, type, in_order) if name == "add" else (anything(type.storage), False)
            )
        if type.kind != "float":
            return bounds.integer_sum(leaves, init, type) if name == "add" and leaves.why else anything(type), True
        if name == "add":
            return bounds.float_sum(leaves, init, type, in_order)
        return bounds.float_product(leaves, init, type, in_order), False

    def _extreme(self, leaves: Possible, init: Array | None) -> tuple[Bounds, Any]:
        """A maximum rises with each leaf, and init counts once or not at all."""
        type = self.reducer.elements[0]
        is_plain: Any = True
        if isinstance(type, QuantizedType):  # a stored value must come back from being dequantized and quantized
            own = [leaves.value, *([] if init is None else [np.broadcast_to(init, (1, self.lanes))])]
            zero = type.zero_points[0]
            if exact_reach(type) < max(type.max - zero, zero - type.min) or not _is_in_range(own, type):
                is_plain = np.all([same(self.reducer(x, x)[0][0], x).all(0) for x in own], axis=0) & self.is_exact
        ends = [self._pairwise([end])[0] for end in ((leaves.low, leaves.high) if leaves.why else (leaves.value,))]
        ends += [] if init is None else [self.reducer(end, init)[0][0] for end in ends]
        found = hull(np.stack(ends), type.storage)
        found = Bounds(found.low, found.high, found.nan | leaves.nan.any(0))
        return anything(type.storage).unless(is_plain, found), is_plain

    @property
    def fixed_bits(self) -> int:
        """More inits in an integer sum leave the bits below init's lowest alone."""
        type = self.reducer.elements[0]
        if self.reducer.commutative_operation != "add" or not type.is_integer or self.init is None:
            return 0
        bits = int(to_bits(self.init[0], type.storage))
        return max((bits & -bits).bit_length() - 1, 0)

    def search(self, *, is_thorough: bool) -> Found | None:
        """Unless it is thorough, only what takes a time in proportion to the leaves."""
        found = self._allowed(is_thorough)
        return self._with_excess_precision(found) if found and self.reducer.elements[0] is BF16 else found

    def _with_excess_precision(self, found: Found) -> Found:
        """Processors compute bf16 in f32, and a backend may round only the last step."""
        if not self.reducer.rounds:
            return found
        step = arithmetic(self.reducer.commutative_operation, F64)
        exact = pairwise([self.values[0].astype(np.float64)], lambda left, right: [step(left[0], right[0])])[0]
        in_f32 = reduce(
            arithmetic(self.reducer.commutative_operation, F32), self.values[0][:LONGEST_TREE].astype(np.float32)
        )
        wide = np.stack([exact, in_f32 if self.count <= LONGEST_TREE else exact])
        tolerated = np.concatenate([rounded_outward(wide, BF16, side) for side in (-1, 1)])
        return found._replace(tolerated=np.where(self.is_order_free, found.options[0][0], tolerated))

    def _allowed(self, is_thorough: bool) -> Found | None:
        cap = max(min(_MOST_VALUES, MOST_WORLD_ELEMENTS // (4 * self.lanes)), 1) if is_thorough else 2
        if np.all(self.is_order_free | ~self.is_fixed):
            return self._in_blocks(1, min(cap, max(math.isqrt(_WORK // self.lanes), 2)))
        if self.is_scatter:
            return self._over_orders(cap) if is_thorough or self.count == 2 else None
        if self.reducer.is_associative([*self.values] if self.init is None else self._with_init()):
            search = self._search(self.values, min(cap, _cap(self.count * self.lanes), 16))
            return _found(search, search.over_sequences(self.init))
        if not is_thorough and self.count > 2:
            return None
        for blocks in (self.count if self.count <= LONGEST_TREE else _BLOCKS, min(self.count, _BLOCKS), 1):
            affordable = _cap(self.lanes * (blocks**3 // 6 + 2 * blocks**2))
            if affordable >= _FEWEST_VALUES or blocks == 1:
                break
        return self._in_blocks(blocks, min(cap, affordable))

    def _with_init(self) -> list[Array]:
        return [np.append(values, init) for values, init in zip(self.values, self.init or (), strict=True)]

    def _in_blocks(self, blocks: int, cap: int) -> Found:
        """All trees over blocks of leaves. That misses no result if a block is one leaf or its order is free."""
        edges = [self.count * i // blocks for i in range(blocks + 1)]
        spans = list(map(slice, edges, edges[1:]))
        totals = [self._pairwise([values[span] for values in self.values]) for span in spans]
        names = [f"x{span.start}" + (f"..x{span.stop - 1}" if span.stop - span.start > 1 else "") for span in spans]
        search = Search(self.reducer, list(map(np.stack, zip(*totals, strict=True))), names, cap)
        if blocks < self.count:
            search.complete &= self.is_order_free
        found = _found(search, search.over_trees(self.init))
        type = self.reducer.elements[0]
        is_spread = self.reducer.rounds and type.bits >= 32
        return self._with_shuffles(found) if is_spread and blocks > 2 and found.complete.any() else found

    def _with_shuffles(self, found: Found) -> Found:
        """Backends spread a float sum over vector lanes, out of index order. The standard does not allow that, but
        where it changes only the rounding, it is within the accuracy that the standard leaves open."""
        (allowed,), type = found.options, self.reducer.elements[0].storage
        if type.kind == "float":
            extent, bounded = hull(allowed, type), self.bounds[0]
            low, high = extent.low - self._mere_rounding(extent.low), extent.high + self._mere_rounding(extent.high)
            near = Bounds(np.maximum(low, bounded.low), np.minimum(high, bounded.high), extent.nan)
            is_finite = np.isfinite(low) & np.isfinite(high) & (low != 0) & (high != 0)
            self.bounds[0] = bounded.unless(found.complete & self.is_exact & is_finite, near)
        affordable = _cap(self.lanes * 3**self.count // 2)
        if self.count > _LONGEST_SHUFFLE or affordable < _FEWEST_VALUES:
            return found._replace(complete=found.complete & self.is_order_free)
        search = self._search(self.values, min(affordable, _MOST_VALUES))
        shuffled = search.over_shuffles()[0][:, 0]
        is_near = np.any([np.abs(shuffled - value) <= self._mere_rounding(value) for value in allowed], axis=0)
        tolerated = np.where(is_near, shuffled, allowed[0])
        return found._replace(
            complete=found.complete & search.complete, tolerated=tolerated, work=found.work + search.work
        )

    def _mere_rounding(self, result: Array) -> Array:
        """A change that is small beside the result, and in a sum too small to be a typical term, lost or found."""
        terms = np.sort(np.abs(self.values[0]), axis=0)
        median = terms[(self.count - 1 + (terms == 0).sum(0)) // 2, np.arange(self.lanes)]
        return np.asarray(
            np.minimum(
                _MERE_ROUNDING * np.abs(result), median / 2 if self.reducer.commutative_operation == "add" else np.inf
            )
        )

    def _over_orders(self, cap: int) -> Found | None:
        updates = self.count - 1
        if self.reducer.overwrites and updates <= cap:
            options = [values[1:] for values in self.values]
            return Found(options, np.ones(self.lanes, bool), lambda option, _: f"x{option + 1} last")
        affordable = _WORK // (self.lanes * updates << updates)
        if updates > MOST_UPDATES or affordable < _FEWEST_VALUES:
            return None
        search = self._search(self.values, min(cap, affordable))
        return _found(search, search.over_orders())

    def _search(self, leaves: Sequence[Array], cap: int) -> Search:
        return Search(self.reducer, leaves, [f"x{i}" for i in range(self.count)], cap)

    def _pairwise(self, leaves: Sequence[Array]) -> Sequence[Array]:
        """One allowed tree: neighbours are paired level by level."""
        return pairwise(leaves, lambda left, right: self.reducer(*left, *right)[0])


def _is_in_range(stored: Sequence[Array], type: QuantizedType) -> bool:
    return not any(lies_outside(np.asarray(x), type).any() for x in stored)


def _cap(joins: int) -> int:
    return max(math.isqrt(_WORK // joins), 2)


def _found(search: Search, values: Sequence[Array]) -> Found:
    *options, trees = (part[:, 0] for part in values)
    return Found(options, search.complete, partial(_tree, search, trees), search.work)


def _tree(search: Search, trees: Array, option: int, lane: int) -> str:
    return search.tree(int(trees[option, lane]))
