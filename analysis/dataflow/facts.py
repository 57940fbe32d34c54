"""All that is known of one program without running it."""

import itertools
from collections.abc import Hashable
from typing import Any

from ...dialect.program import Program, Value
from ...dialect.types import Array
from ...spec.process_grid import DeclaredGrid
from ..regions.reducers import Reducer
from .abstract_interpreter import Ranges
from .constants import Constants
from .fold_sites import FoldSite, FoldSites
from .graph import Graph

_MOST_SLOTS = 512
_FEW_TRIALS = 1 << 14
_MOST_PROOFS = 16  # of more trials than that. Each takes some milliseconds, and a model has few kinds of region


class Facts:
    def __init__(self, program: Program, grid: DeclaredGrid) -> None:
        self.graph = Graph(program, grid)
        self.constants = Constants(self.graph)
        self.folds = FoldSites(self.graph, self.constants)
        self.ranges = Ranges(self.graph, self.constants, self.folds)
        self.searches: dict[Hashable, Any] = {}  # for counterexamples: a model repeats its regions
        self._proofs = itertools.count()

    def afford_trials(self, count: int) -> bool:
        return count <= _FEW_TRIALS or next(self._proofs) < _MOST_PROOFS

    def captured(self, fold: FoldSite, reducer: Reducer) -> dict[Value, Array] | None:
        """What a region uses from outside. None if that is not constant, or the region is too long to try."""
        values = {value: self.constants[fold.captured[value]] for value in reducer.body.captured}
        known = {value: array for value, array in values.items() if array is not None}
        return known if len(known) == len(values) and len(reducer.types) <= _MOST_SLOTS else None
