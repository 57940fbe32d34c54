"""Two programs as terms over the same inputs: are their results equal, and if not, where might one look?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ....dialect.diagnostics import counted
from ....dialect.errors import Error
from ....dialect.limits import Limits
from ....dialect.types import Array, TensorType
from ....interpreter.executable import Executable
from ...wording import named
from .budget import Budget, Stopped
from .execution import Execution, Parameters, Run, conjuncts
from .folding import Folding
from .graph import Graph
from .prover import LARGE, Hint, Prover
from .tensors import Tensors
from .trees import Adopting

_SUSPECTS = 4


class Place(NamedTuple):
    argument: int
    position: int  # flat


class _Goal(NamedTuple):
    """For one choice of the first program's trees."""

    prover: Prover
    ours: Array
    theirs: Array
    duties: Array  # what only the second program promises
    adopting: Adopting | None


class Attempt:
    """Making one raises `Stopped` if a program cannot be run on terms."""

    def __init__(
        self, first: Executable, second: Executable, types: Sequence[TensorType], limits: Limits, budget: Budget
    ) -> None:
        self.ops = ops = Tensors(Graph(budget, limits.memory))
        self.obstacle = ""
        arguments = [ops.variables(type.static_shape, type.element) for type in types]
        self._ends = np.cumsum([0, *(x.size for x in arguments)])
        parameters: Parameters = {}
        self._unmodelled = list[str]()

        def run(program: Executable, folding: Folding) -> Run:
            execution = Execution(program, folding, limits, parameters)
            try:
                return execution.run(arguments)
            except Error as error:
                raise Stopped(str(error).splitlines()[0]) from None
            except (MemoryError, RecursionError):
                raise Stopped("the programs are too large to run on terms") from None
            finally:
                self._unmodelled += map(named, execution.unmodelled[:1])

        theirs = run(second, folding := Folding(ops))
        adopting = Adopting(folding)
        runs = [(run(first, adopting), adopting if adopting.has_adopted else None)]
        if [x.shape for x in theirs.results] != [x.shape for x in runs[0][0].results]:
            raise Stopped("the results have other shapes")
        if len(theirs.effects) != len(runs[0][0].effects):
            raise Stopped("the programs do not have the same checks")
        if adopting.has_mixed_orders:
            runs = [(run(first, Folding(ops)), None)]
        elif adopting.has_adopted and not np.array_equal(self._terms(runs[0][0]), self._terms(theirs)):
            runs.append((run(first, Folding(ops)), None))
        self._true, promised = ops.terms(np.array([True])), conjuncts(theirs, adopting)
        rows = [(conjuncts(ours, adopting), self._terms(ours), self._terms(theirs), own) for ours, own in runs]
        self._goals = [
            _Goal(Prover(ops.graph, int(self._ends[-1]), givens), a, b, np.setdiff1d(promised, givens), own)
            for givens, a, b, own in rows
        ]

    @property
    def is_large(self) -> bool:
        return self.ops.graph.size >= LARGE

    def _terms(self, run: Run) -> Array:
        tensors = [*map(self.ops.terms, run.results), *run.effects]
        return np.concatenate([np.empty(0, np.int32), *(x.reshape(-1) for x in tensors)])

    def proof(self, *, uses_solver: bool) -> str | None:
        """How it was proved. Raises `Stopped`."""
        for goal in self._goals:
            prover = goal.prover
            prover.uses_solver = uses_solver
            if not prover.equal(goal.ours, goal.theirs):
                self.obstacle = prover.obstacle + "".join(
                    f"; of {op} it is known only that equal operands give equal results" for op in self._unmodelled[:1]
                )
            elif not prover.equal(goal.duties, np.broadcast_to(self._true, goal.duties.shape)):
                self.obstacle = "the second program promises more of its indices or sizes than the first is shown to"
            else:
                return _how(goal)
        return None

    def place(self, term: int) -> Place:
        argument = int(np.searchsorted(self._ends, term, "right")) - 1
        return Place(argument, term - int(self._ends[argument]))

    def hints(self) -> list[Hint]:
        """Those found since the last call."""
        found = [hint for goal in self._goals for hint in goal.prover.hints if hint.values]
        for goal in self._goals:
            goal.prover.hints = []
        return found

    def suspects(self) -> Iterator[tuple[Array, Array]]:
        """The inputs that reach all results of each program, and then those that reach some unproved elements."""
        goal, graph = self._goals[0], self.ops.graph
        unproved = np.flatnonzero(goal.prover.merged(goal.ours) != goal.prover.merged(goal.theirs))
        some = unproved[np.unique(np.linspace(0, len(unproved) - 1, min(len(unproved), _SUSPECTS)).astype(int))]
        for places in [unproved, *some[:, None]] if len(unproved) > 1 else some[:, None]:
            graph.budget.spend(len(graph.batches) / 2)
            ours, theirs = (graph.inputs_under(terms[places]) for terms in (goal.ours, goal.theirs))
            yield ours[ours < self._ends[-1]], theirs[theirs < self._ends[-1]]


def _how(goal: _Goal) -> str:
    methods, lines = goal.prover.methods, []
    ways = {
        "normal form": f"{counted(methods['normal form'], 'form')} of element by the normal form",
        "enumeration": f"{counted(methods['enumeration'], 'form')} of element by enumerating "
        f"{goal.prover.enumerated:,} values",
        "pieces": f"{counted(methods['pieces'], 'form')} of element piece by piece of one value's range",
        "sums": f"{counted(methods['sums'], 'element')} by cancelling the terms of integer sums",
        "solver": f"{counted(methods['solver'], 'form')} of element by the solver",
    }
    lines.append(", ".join(text for way, text in ways.items() if methods[way]) or "both compute the same terms")
    if methods["induction"]:
        lines.append("a function moves across a reduction, as it does across one step of it")
    if methods["lemma"]:
        lines.append("a quantized sum is an integer sum here, as no step can round or saturate")
    if goal.adopting:
        lines.append("a reduction of the first program takes the order that the second has, as the standard allows")
    if goal.adopting and goal.adopting.has_left_out_init:
        lines.append("that tree leaves out init, so a sum of nothing but -0 may change its sign")
    if len(goal.prover.givens):
        lines.append("inputs on which the first program is undefined do not count")
    return "\n  ".join(lines)
