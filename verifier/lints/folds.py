"""The six ops with regions as one thing: so many terms, folded onto a start."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...dialect.program import Region, Value
from ...dialect.types import Size, TensorType
from ...spec.collective import Collective
from ...spec.companions.control_flow import Caller
from ...spec.ops.reduce import Reduce
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.ops.scatter import Scatter
from ...spec.ops.select_and_scatter import SelectAndScatter
from ...spec.reduction import Reduction
from ...spec.regions import lanewise
from ...spec.registry import op_class
from ...spec.windows import WindowAxis
from .collisions import collisions
from .constants import Constants
from .graph import Graph, Node
from .intervals import HUGE
from .reducers import Reducer

FOLDS = ("reduce", "reduce_window", "select_and_scatter", "scatter", "all_reduce", "reduce_scatter")

_ASSUMED_SIZE, _ASSUMED_GROUP = 1 << 16, 256
_FEW_WINDOWS = 64
_SPARE_STEPS, _FAILED_STEPS = 100_000, 1000  # for regions that call functions, and so are longer than their text
_BOUNDS = re.compile(r"bounds\s*(?:<|=\s*\[)([^\]>]*)")


class Count(NamedTuple):
    """The most terms that one element of the result combines."""

    terms: int
    is_assumed: bool = False  # the text leaves it open


@dataclass(eq=False)
class Fold:
    op: Reduction
    reducer: Reducer
    terms: Sequence[Node]  # one for each accumulator
    starts: Sequence[Node]  # the init values, or scatter's inputs. A collective has none
    count: Count
    node: Node

    @cached_property
    def captured(self) -> dict[Value, Node]:
        values = [value for region in self.op.operation.regions for value in region.captured]
        return dict(zip(values, self.node.captured, strict=True))

    def place(self, lane: int) -> str:
        """What a message starts with, where the op has several results."""
        return f"in result {self.node.index + lane}, " if len(self.op.result_types) > 1 else ""


class Folds:
    def __init__(self, graph: Graph, constants: Constants) -> None:
        self._graph, self._constants = graph, constants
        self._reducers: dict[Region, Reducer | None] = {}
        self._spare_steps = _SPARE_STEPS
        self.all: list[Fold] = []
        self.of: dict[Node, tuple[Fold, int]] = {}  # the fold that gives a node, and in which lane
        fold = None
        for node in graph.nodes:
            if node.name in FOLDS:
                lane = 0 if node.name == "all_reduce" else node.index  # its operands are reduced apart
                if lane == 0 and (fold := self._fold(node)):
                    self.all.append(fold)
                if fold:
                    self.of[node] = fold, lane

    def reducer(self, region: Region) -> Reducer | None:
        """None for a region that is not made of elementwise ops."""
        if region not in self._reducers:
            calls = any((kind := op_class(operation)) and issubclass(kind, Caller) for operation in region.operations)
            found = None if calls and self._spare_steps < 0 else lanewise(region, self._graph.program)
            if calls:
                self._spare_steps -= len(found.steps) if found else _FAILED_STEPS
            arguments = [type.element for type in region.type.inputs if isinstance(type, TensorType)]
            self._reducers[region] = found and Reducer(found, arguments)
        return self._reducers[region]

    def _fold(self, node: Node) -> Fold | None:
        op, inputs = self._graph.op(node), node.inputs
        assert isinstance(op, Reduction)
        reducer = self.reducer(op.reducer)
        if reducer is None or node.tensor.size == 0:
            return None
        lanes = reducer.lanes
        terms, starts = inputs[:lanes], inputs[lanes:]
        if isinstance(op, Reduce):
            count = _product(_sizes(op.inputs, op.dimensions))
        elif isinstance(op, ReduceWindow):
            count = _window_count(op)
        elif isinstance(op, SelectAndScatter):
            terms, starts, count = inputs[1:2], inputs[2:], _overlap_count(op)
        elif isinstance(op, Scatter):
            terms, starts, count = inputs[lanes + 1 :], inputs[:lanes], self._update_count(op, inputs[lanes])
        else:
            assert isinstance(op, Collective)
            terms, starts, count = [inputs[node.index]], [], _member_count(op)
        return Fold(op, reducer, terms, starts, count._replace(terms=min(count.terms, HUGE)), node)

    def _update_count(self, op: Scatter, indices: Node) -> Count:
        if op.updates[0].size == 0:
            return Count(0)
        values = self._constants[indices] if op.scatter_indices.is_static else None
        if values is not None and (found := collisions(op, values, self._constants, whole_windows=False)):
            return Count(found.most)
        apart = (op.index_vector_dim, *op.scatter_indices_batching_dims)
        axes = [axis for axis in range(op.scatter_indices.rank) if axis not in apart]
        return Count(1) if op.unique_indices else _product(_sizes([op.scatter_indices], axes))


def _sizes(tensors: Sequence[TensorType], axes: Iterable[int]) -> list[Size]:
    """The most that tensors of one shape can measure along each axis. The type may give a `?` a bound."""
    shapes = [tensor.shape for tensor in tensors]
    for tensor in tensors:
        bounds = found[1].split(",") if (found := _BOUNDS.search(tensor.encoding)) else []
        if len(bounds) == tensor.rank:
            shapes.append(tuple(int(text) if re.fullmatch(r"\s*[0-9]{1,19}\s*", text) else None for text in bounds))
    return [min((size for shape in shapes if (size := shape[axis]) is not None), default=None) for axis in axes]


def _product(sizes: list[Size]) -> Count:
    known = math.prod(size for size in sizes if size is not None)
    return Count(max(known, _ASSUMED_SIZE), is_assumed=True) if known and None in sizes else Count(known)


def _window_count(op: ReduceWindow) -> Count:
    return Count(math.prod(map(_most_in_a_window, op.window, _sizes(op.inputs, range(op.window_rank)))))


def _most_in_a_window(axis: WindowAxis, size: Size) -> int:
    """Elements of the input, as opposed to padding and holes."""
    common = math.gcd(axis.base_dilation, axis.window_dilation)
    most = -(-axis.size // (axis.base_dilation // common))
    if size is None:
        return most
    most = min(most, -(-size // (axis.window_dilation // common)))
    windows = axis.num_windows(size) or 0
    if not 0 < windows <= _FEW_WINDOWS or (axis.low <= 0 and axis.base_dilation == 1 and axis.high <= 0):
        return most
    # With strides and dilations swapped, the windows that reach the input are one window's elements that do.
    swapped = axis._replace(stride=axis.window_dilation, window_dilation=axis.stride)
    return max(len(range(axis.size)[swapped.reach(window, size, axis.size)[0]]) for window in range(windows))


def _overlap_count(op: SelectAndScatter) -> Count:
    """Every window that covers an element may select it."""
    covering = [-(-axis.size // axis.stride) for axis in op.window]
    windows = _sizes([op.source], range(op.source.rank))
    return Count(
        math.prod(most if size is None else min(most, size) for most, size in zip(covering, windows, strict=True))
    )


def _member_count(op: Collective) -> Count:
    members = max(map(len, op.listed_groups)) if op.ids else op.id_count
    if members is None:
        return Count(_ASSUMED_GROUP, is_assumed=True)
    return Count(members * (op.grid.partitions or 1) if op.strategy == "cross_replica_and_partition" else members)
