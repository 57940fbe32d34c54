"""The folds of a program, each with the nodes of its data flow that it combines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...dialect.program import Region, Value
from ...spec.collective import Collective
from ...spec.companions.control_flow import Caller
from ...spec.ops.scatter import Scatter
from ...spec.reduction import Reduction
from ...spec.registry import op_class
from ..bounds.intervals import HUGE
from ..folds import Count, fold_of
from ..regions.reducers import Reducer
from ..regions.scalar_programs import scalar_program
from .collisions import collisions
from .constants import Constants
from .graph import Graph, Node

_SPARE_STEPS, _FAILED_STEPS = 100_000, 1000  # for regions that call functions, and so are longer than their text


@dataclass(eq=False)
class FoldSite:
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


class FoldSites:
    def __init__(self, graph: Graph, constants: Constants) -> None:
        self._graph, self._constants = graph, constants
        self._reducers: dict[Region, Reducer | None] = {}
        self._spare_steps = _SPARE_STEPS
        self.all: list[FoldSite] = []
        self.of: dict[Node, tuple[FoldSite, int]] = {}  # the fold that gives a node, and in which lane
        fold = None
        for node in graph.nodes:
            if issubclass(node.kind, Reduction):
                lane = 0 if issubclass(node.kind, Collective) else node.index  # its operands are reduced apart
                if lane == 0 and (fold := self._site(node)):
                    self.all.append(fold)
                if fold:
                    self.of[node] = fold, lane

    def reducer(self, region: Region) -> Reducer | None:
        """None for a region that is not made of elementwise ops."""
        if region not in self._reducers:
            calls = any((kind := op_class(operation)) and issubclass(kind, Caller) for operation in region.operations)
            found = None if calls and self._spare_steps < 0 else scalar_program(region, self._graph.program)
            if calls:
                self._spare_steps -= len(found.steps) if found else _FAILED_STEPS
            self._reducers[region] = found and Reducer(found)
        return self._reducers[region]

    def _site(self, node: Node) -> FoldSite | None:
        fold = fold_of(self._graph.op(node), node.index)
        assert fold and fold.region and isinstance(fold.op, Reduction)
        reducer = self.reducer(fold.region)
        if reducer is None or node.tensor.size == 0:
            return None
        terms, starts = ([node.inputs[i] for i in positions] for positions in (fold.terms, fold.starts))
        count = self._collisions(fold.op, node.inputs[reducer.lanes]) if isinstance(fold.op, Scatter) else None
        count = count or fold.count
        return FoldSite(fold.op, reducer, terms, starts, count._replace(terms=min(count.terms, HUGE)), node)

    def _collisions(self, op: Scatter, indices: Node) -> Count | None:
        """Constant indices tell just how many updates meet."""
        values = self._constants[indices] if op.scatter_indices.is_static and op.updates[0].size != 0 else None
        found = None if values is None else collisions(op, values, self._constants, whole_windows=False)
        return found and Count(found.most)
