"""Combines updates into the rows of a table that they name, each row's in the order given."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...analysis.exactness import adds_exactly
from ...dialect.types import Array, QuantizedType
from ..context import Context
from ..native import engine as native
from . import tiling
from .chains import Arrays, left_fold
from .combiners import Combiner
from .compiled import compiled_updates
from .conversions import Source
from .monoids import wrapping_sum
from .tiling import boxes, each, extremes
from .totals import totals

_MOST_SINGLE_COLUMNS = 4  # wider rows are quicker to move whole


def update_rows(combiner: Combiner, tables: Arrays, targets: Array, updates: Sequence[Source], frame: Context) -> None:
    """The tables and the updates are matrices of one width. Row `i` of the updates goes to row `targets[i]`."""
    if not len(targets):
        return
    table, (values, conversion) = tables[0], updates[0]
    if native.may_compile(frame, values.size):
        terms, is_monoid = [source.term for source in updates], _adds_as_integers(combiner, table, targets, updates[0])
        if compiled_updates(frame, combiner, tables, targets, terms, is_monoid=is_monoid):
            return
    if combiner.operation == "replace":  # of the values for one index, NumPy assigns the last
        step = max(tiling.TILE // table.shape[1], 1)
        for start in range(0, len(targets), step):
            table[targets[start : start + step].copy()] = conversion(values[start : start + step].copy())
    elif table.shape[1] > _MOST_SINGLE_COLUMNS or not _one_by_one(combiner, table, targets, updates[0]):
        _by_groups(combiner, tables, targets, updates)


def _adds_as_integers(combiner: Combiner, table: Array, targets: Array, updates: Source) -> bool:
    """Whether a quantized sum is exact, where a look at the table is quick beside the updates."""
    element, (values, conversion) = combiner.elements[0], updates
    if combiner.operation != "add" or not isinstance(element, QuantizedType) or element.bits <= 8:
        return False
    if conversion.source.bits > 8 or len(table) > 2 * len(targets):
        return False
    return adds_exactly(element, extremes(table), conversion.bounds([values]), int(np.bincount(targets).max()))


def _one_by_one(combiner: Combiner, table: Array, targets: Array, updates: Source) -> bool:
    """`ufunc.at` takes the updates in order. It is quick for NumPy's own types."""
    if combiner.ufunc is None:
        return False
    values, most, start = updates.conversion(updates.array), len(targets), table
    if not combiner.is_ufunc:
        is_small = len(table) <= 4 * len(targets)
        start = table if is_small else table.take(targets, 0)
        if combiner.operation == "add":
            most = int((np.bincount(targets) if is_small else _runs(np.sort(targets))[1]).max())
    if plain := combiner.as_ufunc(start, values, most):
        for column, addends in zip(table.T, plain[1].T, strict=True):
            plain[0].at(column, targets, addends)
    return plain is not None


class Group(NamedTuple):
    """Targets that get as many updates."""

    places: Array
    size: int
    order: Array  # the updates, sorted by target
    starts: Array  # where each target's are in that order

    def updates(self, start: int, stop: int, lanes: slice = slice(None)) -> Array:
        """The positions of some of the updates, with a column for each target."""
        return self.order.take(np.arange(start, stop)[:, None] + self.starts[lanes])


def groups_of(targets: Array, most: int) -> Iterator[Group]:
    """A group has at most `most` updates, or a single target."""
    order, ascending = _sorted(targets)
    starts, sizes = _runs(ascending)
    by_size, sizes = _sorted(sizes)
    for first, length in zip(*[part.tolist() for part in _runs(sizes)], strict=True):
        size = int(sizes[first])
        for (part,) in boxes([length], most // size):
            own = starts[by_size[first : first + length][part]]
            yield Group(ascending[own], size, order, own)


def _sorted(values: Array) -> tuple[Array, Array]:
    """A stable order that sorts some integers from 0 up, and the integers in that order."""
    bits = len(values).bit_length()
    if (needed := int(values.max()).bit_length() + bits) >= 64:
        order = np.argsort(values, kind="stable")
        return order, values[order]
    # NumPy sorts values far quicker than it finds their order, so each carries its position along.
    keys: Array = values.astype(np.int32 if needed < 32 else np.int64)
    keys <<= bits
    keys |= np.arange(len(keys), dtype=keys.dtype)
    keys.sort()
    return keys & (1 << bits) - 1, keys >> bits


def _runs(values: Array) -> tuple[Array, Array]:
    """Where each run of equal values starts, and its length."""
    edges = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    return edges[:-1], np.diff(edges)


def _by_groups(combiner: Combiner, tables: Arrays, targets: Array, updates: Sequence[Source]) -> None:
    """Each element of a target is a lane."""
    width = tables[0].shape[1]

    def fold_group(group: Group) -> None:
        def rows(start: int, stop: int) -> Arrays:
            picked = group.updates(start, stop)
            return [conversion(x.take(picked, 0).reshape(stop - start, -1)) for x, conversion in updates]

        state = [table.take(group.places, 0).reshape(-1) for table in tables]
        folded = _summed(combiner, group, state[0], updates[0]) or left_fold(
            combiner, rows, range(group.size), state, max(tiling.TILE // len(state[0]), 1)
        )
        for table, values in zip(tables, folded, strict=True):
            table[group.places] = values.reshape(-1, width)

    groups = list(groups_of(targets, 4 * tiling.TILE // width))
    each(fold_group, groups, len(targets) * width if combiner.runner.on_scalars else 0)


def _summed(combiner: Combiner, group: Group, state: Array, updates: Source) -> Arrays | None:
    """Integers are added before they are converted, if that is exact."""
    element, (x, conversion), zero = combiner.elements[0], updates, 0
    if combiner.operation != "add" or element.dtype.kind not in "iu":
        return None
    if isinstance(element, QuantizedType):
        if conversion.source.bits > 8 or not adds_exactly(element, extremes(state), conversion.bounds([x]), group.size):
            return None
        zero = element.zero_points[0]
    monoid = wrapping_sum(conversion, group.size, -group.size * zero, element.storage)
    state += totals(monoid, x.take(group.updates(0, group.size), 0).reshape(group.size, -1), 1, element.dtype)
    return [state]
