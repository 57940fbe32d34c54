"""Reading and writing at indices that depend on the inputs, and what a program promises of its indices."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ....dialect.types import I1, I64, UI64, Array, TensorType
from ....spec.companions.gather import Gather
from ....spec.ops.scatter import Scatter
from .folding import FoldBody, Folding
from .heads import Head
from .tensors import Tensors, is_symbolic, symbolic

_MOST_PAIRS = 1 << 16


def wide(ops: Tensors, indices: Array) -> Array:
    """As i64. An unsigned index stays far beyond any tensor."""
    if ops.type_of(indices) is UI64:
        indices = ops.apply("minimum", indices, np.array(1 << 62, np.uint64))
    return ops.convert(indices, I64)


def _clamped(ops: Tensors, start: Array, last: int) -> Array:
    return ops.clamp(np.array(0), wide(ops, start), np.array(last))


def _picked(ops: Tensors, operand: Array, positions: Sequence[Array]) -> Array:
    """`operand[positions]`, which are within bounds."""
    open_axes = [axis for axis, position in enumerate(positions) if is_symbolic(position)]
    fixed = [axis for axis in range(operand.ndim) if axis not in open_axes]
    if not open_axes:
        return np.asarray(operand[tuple(positions)])
    type, flat = ops.type_of(operand), positions[open_axes[0]]
    for axis in open_axes[1:]:
        flat = ops.apply("add", ops.apply("multiply", flat, np.array(operand.shape[axis])), positions[axis])
    lines = operand.transpose(fixed + open_axes).reshape(*(operand.shape[axis] for axis in fixed), -1)
    rows = ops.rows(lines, type)[tuple(positions[axis] for axis in fixed)]
    return ops.made(Head("pick", type, 2), [ops.terms(flat), rows])


def _along(axis: int, shape: Sequence[int]) -> Array:
    return np.arange(shape[axis]).reshape([-1 if d == axis else 1 for d in range(len(shape))])


def dynamic_slice(ops: Tensors, operand: Array, starts: Sequence[Array], sizes: Sequence[int]) -> Array:
    firsts = [
        _clamped(ops, start, bound - size) for start, bound, size in zip(starts, operand.shape, sizes, strict=True)
    ]
    return _picked(ops, operand, [ops.apply("add", first, _along(d, sizes)) for d, first in enumerate(firsts)])


def dynamic_update_slice(ops: Tensors, operand: Array, update: Array, starts: Sequence[Array]) -> Array:
    if update.size == 0:
        return operand
    is_inside, positions = np.array(True), []
    for axis, (start, bound, size) in enumerate(zip(starts, operand.shape, update.shape, strict=True)):
        offset = ops.apply("subtract", _along(axis, operand.shape), _clamped(ops, start, bound - size))
        positions.append(_clamped(ops, offset, size - 1))
        is_inside = ops.apply("and", is_inside, ops.compare("EQ", offset, positions[-1]))
    return ops.select(is_inside, _picked(ops, update, positions), operand)


def _starts_and_offsets(
    op: Gather | Scatter, indices: Array, shape: Sequence[int], rank: int
) -> list[tuple[Array | None, Array]]:
    """`IndexMap.positions` for indices of terms. An axis that no index moves along has no start."""
    numbers = np.arange(indices.size).reshape(indices.shape)
    found = enumerate(op.index_map.positions(numbers, TensorType(indices.shape, I64), shape, rank))
    return [(indices.reshape(-1)[at] if d in op.index_map.indexed_dims else None, offset) for d, (at, offset) in found]


def gather(ops: Tensors, op: Gather, operand: Array, indices: Array) -> Array:
    shape = op.static_result_shape
    axes = zip(_starts_and_offsets(op, indices, shape, operand.ndim), operand.shape, op.slice_sizes, strict=True)
    positions = [
        offset if start is None else ops.apply("add", _clamped(ops, np.asarray(start), bound - max(size, 1)), offset)
        for (start, offset), bound, size in axes
    ]
    return np.broadcast_to(_picked(ops, operand, positions), shape)


class _Lines(NamedTuple):
    """Updates can meet only if they agree on the axes that no index moves along. Those that do are a line."""

    updates: Array  # a row of flat positions for each line
    of_result: Array  # the line of each element of the result, or -1
    targets: dict[int, Array]  # for each indexed axis, where the updates go along it


def _lines(ops: Tensors, op: Scatter, indices: Array, space: Sequence[int], shape: Sequence[int]) -> _Lines:
    keys, own, targets = np.zeros(space, np.int64), np.zeros(shape, np.int64), {}
    for axis, (start, offset) in enumerate(_starts_and_offsets(op, indices, space, len(shape))):
        if start is None:
            keys, own = keys * shape[axis] + offset, own * shape[axis] + _along(axis, shape)
        else:
            targets[axis] = np.broadcast_to(ops.apply("add", wide(ops, np.asarray(start)), offset), space).reshape(-1)
    distinct = np.unique(keys)
    updates = np.argsort(keys.reshape(-1), kind="stable").reshape(len(distinct), -1)
    line = np.minimum(np.searchsorted(distinct, own), len(distinct) - 1)
    return _Lines(updates, np.where(distinct[line] == own, line, -1), {d: x[updates] for d, x in targets.items()})


def scatter(
    folding: Folding, op: Scatter, body: FoldBody, inputs: Sequence[Array], indices: Array, updates: Sequence[Array]
) -> list[Array]:
    ops, shape, type = folding.ops, inputs[0].shape, body.head(1).type
    lines, starts = _lines(ops, op, indices, updates[0].shape, shape), ops.packed(inputs)
    columns = [ops.packed(updates).reshape(-1)[lines.updates], *map(ops.terms, lines.targets.values())]
    values, *places = map(symbolic, folding.arriving(columns))
    operands = [starts, ops.rows(values, type)[lines.of_result]]
    for axis, targets in zip(lines.targets, places, strict=True):
        operands += [ops.terms(_along(axis, shape)), ops.rows(targets, I64)[lines.of_result]]
    results = ops.unpacked(ops.terms(ops.made(Head("scatter", type, len(operands), detail=body), operands)), body.types)
    return [ops.select(np.asarray(lines.of_result >= 0), *pair) for pair in zip(results, inputs, strict=True)]


def promises(ops: Tensors, op: Gather | Scatter, operands: Sequence[Array]) -> Iterator[Array]:
    """Booleans that are all true unless the op's behaviour is undefined. The indices are terms."""
    indices = operands[len(op.inputs) if isinstance(op, Scatter) else 1]
    space, shape = operands[-1].shape if isinstance(op, Scatter) else op.static_result_shape, operands[0].shape
    if op.indices_are_sorted:
        axes = _starts_and_offsets(op, indices, space, len(shape))
        starts = [wide(ops, np.asarray(start).reshape(-1)) for start, _ in axes if start is not None]
        in_order = np.array(True)
        for start in reversed(starts):
            is_tie = ops.compare("EQ", start[:-1], start[1:]) if len(start) > 1 else np.array(True)
            in_order = (
                ops.select(is_tie, in_order, ops.compare("LT", start[:-1], start[1:])) if len(start) > 1 else is_tie
            )
        yield in_order
    if isinstance(op, Scatter) and op.unique_indices and 0 not in (*space, *shape):
        lines = _lines(ops, op, indices, space, shape)
        if lines.updates.size * lines.updates.shape[1] > _MOST_PAIRS:
            sizes = tuple(shape[axis] for axis in lines.targets)
            yield ops.elements(ops.called(("unique", sizes), list(lines.targets.values())), 0, (), I1)
        elif lines.updates.shape[1] > 1:
            one, other = np.triu_indices(lines.updates.shape[1], 1)
            apart = [np.array(False)]
            for axis, targets in lines.targets.items():
                apart.append(ops.compare("NE", targets[:, one], targets[:, other]))
                apart.append(ops.compare("NE", targets, _clamped(ops, targets, shape[axis] - 1))[:, one])
            yield reduce(lambda a, b: ops.apply("or", a, b), apart)
