"""Every op that combines many values into one, as one thing: so many terms, in some order, under a reducer."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..dialect.program import Region
from ..dialect.types import Size, TensorType
from ..spec.batch_norm import BatchNorm
from ..spec.collective import Collective
from ..spec.companions.contraction import Contraction
from ..spec.companions.dot import DotProduct
from ..spec.companions.shorthands import spelt_out
from ..spec.fixed_point import is_fixed_point
from ..spec.op import Op
from ..spec.ops.batch_norm_inference import BatchNormInference
from ..spec.ops.reduce import Reduce
from ..spec.ops.reduce_window import ReduceWindow
from ..spec.ops.scatter import Scatter
from ..spec.ops.select_and_scatter import SelectAndScatter
from ..spec.reduction import Reduction
from ..spec.windows import WindowAxis

_ASSUMED_SIZE, _ASSUMED_GROUP = 1 << 16, 256
_FEW_WINDOWS = 64


class Count(NamedTuple):
    """The most terms that one element of the result combines."""

    terms: int
    is_assumed: bool = False  # the text leaves it open
    listed: int | None = None  # the members of a group that the text lists, if there may be more than those


@dataclass(frozen=True)
class Fold:
    """Operands go by their positions. analysis/positions.py lays the terms out for a run."""

    op: Op
    region: Region | None  # None for the plain sums of a contraction or a batch norm
    terms: Sequence[int]  # an operand for each accumulator; for a contraction, the two factors of each term
    starts: Sequence[int]  # the init values, or scatter's inputs
    count: Count
    axes: Sequence[int] | None = None  # of the last of `terms`, if each result takes those axes whole
    in_order: bool = True  # any tree over the terms in index order; otherwise one term at a time, in any order


def fold_of(op: Op, result: int = 0) -> Fold | None:
    """None for an op that folds nothing. Only a collective, which reduces each operand apart, looks at `result`."""
    lanes = range(len(op.result_types))
    after = range(len(lanes), len(op.operand_types))
    if isinstance(op, Reduce):
        return Fold(op, op.body, lanes, after, _product(_sizes(op.inputs, op.dimensions)), sorted(op.dimensions))
    if isinstance(op, ReduceWindow):
        return Fold(op, op.body, lanes, after, _window_count(op))
    if isinstance(op, SelectAndScatter):
        return Fold(op, op.scatter, [1], [2], _overlap_count(op))
    if isinstance(op, Scatter):
        return Fold(op, op.update_computation, after[1:], lanes, _update_count(op), in_order=False)
    if isinstance(op, Collective) and isinstance(op, Reduction):
        return Fold(op, op.reducer, [result], [], _member_count(op))
    if isinstance(op, Contraction):
        return Fold(op, None, [0, 1], [], _product(_summed_sizes(op)), op.summed_axes)
    if isinstance(op, BatchNorm) and not isinstance(op, BatchNormInference):
        axes = [axis for axis in range(op.operand.rank) if axis != op.feature_index]
        return Fold(op, None, [0], [], _product(_sizes([op.operand], axes)), axes)
    return None


def has_an_order(op: Op) -> bool:
    """Whether it is a fold whose tree may matter. A dot of integers wraps alike in any, and so does fixed point."""
    if isinstance(op := spelt_out(op), Contraction):
        return op.factor_type.kind in ("float", "complex") and not is_fixed_point(op.result.element)
    return fold_of(op) is not None


def _summed_sizes(op: Contraction) -> list[Size]:
    sizes = _sizes([op.rhs], op.summed_axes)
    paired = _sizes([op.lhs], op.lhs_contracting_dimensions) if isinstance(op, DotProduct) else sizes
    return [min((size for size in pair if size is not None), default=None) for pair in zip(sizes, paired, strict=True)]


def _update_count(op: Scatter) -> Count:
    if op.updates[0].size == 0 or op.unique_indices:
        return Count(int(op.updates[0].size != 0))
    apart = (op.index_vector_dim, *op.scatter_indices_batching_dims)
    return _product(
        _sizes([op.scatter_indices], [axis for axis in range(op.scatter_indices.rank) if axis not in apart])
    )


def _sizes(tensors: Sequence[TensorType], axes: Iterable[int]) -> list[Size]:
    """The most that tensors of one shape can measure along each axis. The type may give a `?` a bound."""
    shapes = [tensor.bounds for tensor in tensors]
    return [min((size for shape in shapes if (size := shape[axis]) is not None), default=None) for axis in axes]


def _product(sizes: list[Size]) -> Count:
    known = math.prod(size for size in sizes if size is not None)
    return Count(max(known, _ASSUMED_SIZE), is_assumed=True) if known and None in sizes else Count(known)


def _window_count(op: ReduceWindow) -> Count:
    return Count(math.prod(map(most_in_a_window, op.window, _sizes(op.inputs, range(op.window_rank)))))


def most_in_a_window(axis: WindowAxis, size: Size) -> int:
    """Elements of the input, as opposed to padding and holes."""
    common = math.gcd(axis.base_dilation, axis.window_dilation)
    most = -(-axis.size // (axis.base_dilation // common))
    if size is None:
        return most
    most = min(most, -(-size // (axis.window_dilation // common)))
    windows = axis.num_windows(size) or 0
    if not 0 < windows <= _FEW_WINDOWS or (axis.low <= 0 and axis.base_dilation == 1 and axis.high <= 0):
        return most
    return max(len(range(axis.size)[taps_within(axis, window, size)]) for window in range(windows))


def taps_within(axis: WindowAxis, window: int, size: int) -> slice:
    """The elements of one window that come from the input."""
    # With strides and dilations swapped, those are the windows that reach the input.
    return axis._replace(stride=axis.window_dilation, window_dilation=axis.stride).reach(window, size, axis.size)[0]


def _overlap_count(op: SelectAndScatter) -> Count:
    """Every window that covers an element may select it."""
    covering = [-(-axis.size // axis.stride) for axis in op.window]
    windows = _sizes([op.source], range(op.source.rank))
    return Count(
        math.prod(most if size is None else min(most, size) for most, size in zip(covering, windows, strict=True))
    )


def _member_count(op: Collective) -> Count:
    members = max(map(len, op.listed_groups)) if op.ids else op.id_count
    partitions = op.grid.partitions if op.strategy == "cross_replica_and_partition" else 1
    if members is None or partitions is None:
        return Count(max(2 * (members or partitions or 0), _ASSUMED_GROUP), is_assumed=True, listed=members)
    return Count(members * partitions)


def scan_of(window: Sequence[WindowAxis], shape: Sequence[int]) -> tuple[int, bool] | None:
    """For cumsum and its kin, whose windows all reach one end of an axis: that axis, and whether it is its start."""
    axes = [i for i, axis in enumerate(window) if axis != WindowAxis(1)]
    if len(axes) != 1 or (size := window[axes[0]].size) < shape[axes[0]]:
        return None
    is_forward = window[axes[0]] == WindowAxis(size, low=size - 1)
    return (axes[0], is_forward) if is_forward or window[axes[0]] == WindowAxis(size, high=size - 1) else None
