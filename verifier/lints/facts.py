"""What the lints know about one program."""

from collections.abc import Hashable

from ...dialect.program import Program
from ...spec.process_grid import DeclaredGrid
from .constants import Constants
from .folds import Folds
from .graph import Graph
from .hazard import Hazard
from .ranges import Ranges


class Facts:
    def __init__(self, program: Program, grid: DeclaredGrid) -> None:
        self.graph = Graph(program, grid)
        self.constants = Constants(self.graph)
        self.folds = Folds(self.graph, self.constants)
        self.ranges = Ranges(self.graph, self.constants, self.folds)
        self.searches: dict[Hashable, Hazard | None] = {}  # for counterexamples: a model repeats its regions
