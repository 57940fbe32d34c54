"""Combines updates into the rows of a table that they name, each row's in the order given."""

import itertools
from collections.abc import Sequence

import numpy as np

from ...dialect.types import Array
from . import tiling
from .chains import Arrays, left_fold
from .conversions import Source
from .reducers import Reducer
from .tiling import each

_MOST_SINGLE_COLUMNS = 4  # wider rows are quicker to move whole


def update_rows(reducer: Reducer, tables: Arrays, targets: Array, updates: Sequence[Source]) -> None:
    """The tables and the updates are matrices of one width. Row `i` of the updates goes to row `targets[i]`."""
    if not len(targets):
        return
    table, (values, conversion) = tables[0], updates[0]
    if reducer.operation == "replace":  # of the values for one index, NumPy assigns the last
        step = max(tiling.TILE // table.shape[1], 1)
        for start in range(0, len(targets), step):
            table[targets[start : start + step].copy()] = conversion(values[start : start + step].copy())
    elif table.shape[1] > _MOST_SINGLE_COLUMNS or not _one_by_one(reducer, table, targets, updates[0]):
        _in_rounds(reducer, tables, targets, updates)


def _one_by_one(reducer: Reducer, table: Array, targets: Array, updates: Source) -> bool:
    """`ufunc.at` takes the updates in order. It is quick for NumPy's own types."""
    if reducer.ufunc is None:
        return False
    values, most, start = updates.conversion(updates.array), len(targets), table
    if not reducer.is_ufunc:
        is_small = len(table) <= 4 * len(targets)
        start = table if is_small else table.take(targets, 0)
        if reducer.operation == "add":
            most = int((np.bincount(targets) if is_small else runs(np.sort(targets))[1]).max())
    if plain := reducer.as_ufunc(start, values, most):
        for column, addends in zip(table.T, plain[1].T, strict=True):
            plain[0].at(column, targets, addends)
    return plain is not None


def by_target(targets: Array) -> tuple[Array, Array, Array, Array]:
    """A stable order that sorts the targets; and each distinct target, where it starts in that order, and how often."""
    bits = len(targets).bit_length()
    if int(targets.max()).bit_length() + bits < 64:  # NumPy sorts values far quicker than it finds their order
        keys = np.sort(targets.astype(np.int64, copy=False) << bits | np.arange(len(targets)))
        order, ascending = keys & (1 << bits) - 1, keys >> bits
    else:
        order = np.argsort(targets, kind="stable")
        ascending = targets[order]
    starts, counts = runs(ascending)
    return order, ascending[starts], starts, counts


def runs(values: Array) -> tuple[Array, Array]:
    """Where each run of equal values starts, and its length."""
    edges = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    return edges[:-1], np.diff(edges)


def _in_rounds(reducer: Reducer, tables: Arrays, targets: Array, updates: Sequence[Source]) -> None:
    """Each target is a lane. With the busiest first, the lanes that still have updates are always a prefix."""
    order, places, starts, counts = by_target(targets)
    busiest = np.argsort((counts.max() - counts).astype(np.min_scalar_type(counts.max())), kind="stable")
    width = tables[0].shape[1]
    step = max(tiling.TILE // 4 // width, 1)

    def fold_group(group: Array) -> None:
        own_places, own_starts, own_counts = places[group], starts[group], counts[group]
        states = [table.take(own_places, 0).reshape(-1) for table in tables]
        first, lengths = runs(own_counts)
        turns = itertools.pairwise([0, *own_counts[first][::-1].tolist()])
        for active, (start, stop) in zip((first + lengths)[::-1].tolist(), turns, strict=True):

            def rows(start: int, stop: int, offsets: Array = own_starts[:active]) -> Arrays:
                picked = order.take(np.arange(start, stop)[:, None] + offsets)
                return [conversion(x.take(picked, 0).reshape(stop - start, -1)) for x, conversion in updates]

            lanes, height = active * width, max(2 * tiling.TILE // (active * width), 1)
            folded = left_fold(reducer, rows, range(start, stop), [state[:lanes].copy() for state in states], height)
            for state, value in zip(states, folded, strict=True):
                state[:lanes] = value
        for table, state in zip(tables, states, strict=True):
            table[own_places] = state.reshape(-1, width)

    groups = [busiest[start : start + step] for start in range(0, len(busiest), step)]
    each(fold_group, groups, len(targets) * width if reducer.runner.on_scalars else 0)
