"""Slices, and updates in place. Together they let a loop fill a tensor in linear time."""

import sys
from collections.abc import Sequence

import numpy as np

from ...dialect.types import Array
from ...spec.companions.slicing import DynamicSlice, DynamicUpdateSlice, Slice, clamped_window
from ..context import Context


def slice_of(op: Slice | DynamicSlice, operands: Sequence[Array], frame: Context) -> list[Array]:
    """A small view would keep all of its operand from being freed or updated in place."""
    (part,) = op.evaluate(operands, frame)
    return [part.copy() if part.flags.writeable and 8 * part.size <= operands[0].size else part]


def dynamic_update_slice(op: DynamicUpdateSlice, operands: Sequence[Array], frame: Context) -> list[Array]:
    if not is_unshared(operands, 0):
        return op.evaluate(operands, frame)
    operand, update, *starts = operands
    operand[clamped_window(starts, update.shape, operand.shape)] = update
    return [operand]


def is_unshared(operands: Sequence[Array], position: int) -> bool:
    """Whether this list alone leads to an operand's memory, so that nobody can tell if it is written to.

    Every view, tuple, formula, frame and observer that shows an array holds a reference to it, or to its owner.
    """
    if _references(operands, position) != _ALONE or not operands[position].flags.writeable:
        return False
    if operands[position].flags.owndata:
        return True
    owner = [operands[position].base]
    if not isinstance(owner[0], np.ndarray) or not owner[0].flags.owndata or 0 in operands[position].strides:
        return False
    return _references(owner, 0) == _ALONE + 1


def _references(values: Sequence[object], position: int) -> int:
    return sys.getrefcount(values[position])


_ALONE = _references([np.empty(1)], 0)
