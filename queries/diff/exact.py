"""Proves that a second program gives only results that a first allows, or finds an input on which it does not."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from ...analysis.bits import same
from ...analysis.folds import has_an_order
from ...dialect.diagnostics import counted
from ...dialect.errors import Error
from ...dialect.types import Array, TensorType, index_of, shape_text
from ...files.extras import is_installed, missing
from ...spec.fixed_point import STANDARD
from ..judge.verdicts import judge
from .leads import Leads, shows_sign_of_nan
from .pair import Clash, Difference, Pair
from .proof.attempt import Attempt
from .proof.budget import Budget, OutOfTime, Progress, Stopped
from .proof.outcomes import not_allowed
from .samples import Sample, Sampler
from .shrinking import simplifications
from .sizes import limits_for_generated, sizings

TIMEOUT = 40.0
_MOST_INPUTS = 1 << 12
_FEW_SUMS = 24
_MOST_DOUBTS = 6  # inputs that are simplified and judged, after other bits could not be ruled out as they stood


class _Found(Exception):
    def __init__(self, arguments: list[Array], clash: Clash) -> None:
        self.arguments, self.clash = arguments, clash


def prove(
    pair: Pair, given: Sequence[object], cases: int, seed: int, timeout: float, progress: Progress | None = None
) -> Difference:
    trial, which = _Trial(pair, Budget(timeout, progress=progress)), "the given input"
    with np.errstate(all="ignore"):
        try:
            types = trial.try_given(given) if given else pair.argument_types
            which = "a generated input"
            how = trial.proof(types, cases, seed)
        except _Found as found:
            reason = f"differs: on {which}, {found.clash.text}"
            witness = [np.array(argument) for argument in found.arguments]
            return Difference(True, reason, trial.compared, witness, found.clash.result, found.clash.index, "differs")
    if how is None:
        return Difference(False, trial.why_undecided(), trial.compared)
    shapes = ", ".join(shape_text(type.shape) for type in types)
    scope = "every input" if types == pair.argument_types else f"every input of the shapes {shapes}"
    reason = f"proved: on {scope}, the second program gives only results that the first allows\n  {how}"
    return Difference(False, reason, trial.compared, verdict="proved")


class _Trial:
    """A witness ends it with `_Found`."""

    def __init__(self, pair: Pair, budget: Budget) -> None:
        self.pair, self.budget, self.limits = pair, budget, pair.limits
        self.compared = self.doubts = 0
        self.obstacle = ""
        self.wants_solver = False
        self.has_choices = any(map(has_an_order, pair.ops(0)))

    def try_given(self, given: Sequence[object]) -> list[TensorType]:
        """The argument types, with its sizes."""
        arguments = self.pair.accepted(given)
        with contextlib.suppress(Stopped):
            self._try(arguments, simplifies=False)
        return [type.with_shape(x.shape) for type, x in zip(self.pair.argument_types, arguments, strict=True)]

    def proof(self, types: Sequence[TensorType], cases: int, seed: int) -> str | None:
        """The quick steps of the proof and of the search come before the slow ones of either."""
        pair, sampler = self.pair, Sampler(types, [program.program for program in self.pair.programs], seed)
        pair.limits = limits_for_generated(pair)
        attempt = self._attempt(types)
        leads, is_large = attempt and Leads(attempt, sampler, types), attempt and attempt.is_large
        if leads and is_large:  # a few runs take less time than reading one long fold
            self._search(leads.unreached(), 0.15)
        if leads and any(map(shows_sign_of_nan, pair.ops(0) + pair.ops(1))):
            self._search(leads.nans(), 0.15)
        if how := attempt and self._stage(attempt, 0.4, uses_solver=False):
            return how
        was_cut_short = self.obstacle.startswith("the time")
        if leads:
            # A sum of three floats has few trees, so those are ruled out sooner than a hint's.
            sparse = leads.cancelling(min(cases, _FEW_SUMS) * self.has_choices)
            self._search(itertools.chain(sparse, leads.hinted(), () if is_large else leads.unreached()), 0.2)
        if (inputs := sampler.every_input(_MOST_INPUTS)) is not None:
            before = self.compared
            if self._search(itertools.takewhile(lambda _: self.doubts < _MOST_DOUBTS, inputs), 0.5) and not self.doubts:
                return f"both were run on every input, of which the first is defined on {self.compared - before:,}"
        shapes = sizings(pair, sampler) if cases else []
        self._search((sampler.sample(number, shapes[number % len(shapes)]) for number in range(cases)), 0.25)
        if not attempt or not leads:
            return None
        if self.doubts:
            self._search(leads.cancelling(3 * cases), 0.25)
        self.wants_solver = not is_installed("bitwuzla")
        if was_cut_short or not self.wants_solver:
            if how := self._stage(attempt, 0.9, uses_solver=not self.wants_solver):
                return how
            self._search(leads.hinted(), 1)
        return None

    def why_undecided(self) -> str:
        lines = [f"undecided: {self.obstacle}", f"no witness was found on {counted(self.compared, 'input')}"]
        if self.doubts:
            lines.append(
                f"{self.doubts} gave other bits, but another tree of a first program's reduction may give those"
            )
        if self.wants_solver:
            lines.append(str(missing("prove", "the solver")))
        return "\n  ".join(lines)

    def _attempt(self, types: Sequence[TensorType]) -> Attempt | None:
        if not all(type.is_static for type in types):
            self.obstacle = "a proof is for fixed shapes, but an argument has a `?`; give an input to fix its sizes"
            return None
        try:
            with self.budget.share(0.7, "running the programs on terms"):
                return Attempt(*self.pair.programs, types, self.limits, self.budget)
        except Stopped as stopped:
            self.obstacle = str(stopped)
            return None

    def _stage(self, attempt: Attempt, share: float, *, uses_solver: bool) -> str | None:
        try:
            with self.budget.share(share, "comparing elements"):
                how = attempt.proof(uses_solver=uses_solver)
            self.obstacle = attempt.obstacle
            return how
        except Stopped as stopped:
            self.obstacle = str(stopped)
            return None

    def _search(self, samples: Iterable[Sample], share: float) -> bool:
        """Whether each was compared, or does not count."""
        is_complete = True
        try:
            with self.budget.share(share, "trying inputs"):
                for sample in samples:
                    self.budget.spend()
                    is_complete &= self._try(sample.arguments)
        except Stopped:
            return False
        return is_complete

    def _try(self, arguments: list[Array], *, simplifies: bool = True) -> bool:
        try:
            results = self.pair.results(arguments)
        except Error as error:
            return self.pair.does_not_count(error)
        self.compared += 1
        if not _differ(results):
            return True
        clash = self._clash(arguments, results)
        if not clash and self.doubts < _MOST_DOUBTS:
            clash = self._clash(arguments, results, asks_judge=True)
        if simplifies and (clash or self.doubts < _MOST_DOUBTS):
            with contextlib.suppress(OutOfTime):
                self._simplify(arguments)
        if clash:
            raise _Found(arguments, clash)
        self.doubts += 1
        return True

    def _simplify(self, arguments: list[Array]) -> None:
        """With few elements other than zero, a reduction has few results, so those can be listed."""

        def still_differ(candidate: list[Array]) -> bool:
            self.budget.spend()
            try:
                return _differ(self.pair.results(candidate))
            except Error:
                return False

        steps = list(simplifications(arguments, self.pair.argument_types, still_differ))
        while steps:
            results = self.pair.results(steps[-1])
            if _differ(results) and (clash := self._clash(steps[-1], results)):
                raise _Found(steps[-1], clash)
            del steps[len(steps) // 2 :]

    def _clash(
        self, arguments: list[Array], results: tuple[list[Array], list[Array]] | Clash, *, asks_judge: bool = False
    ) -> Clash | None:
        """Other bits are a difference only if no tree of the first program's reductions gives them."""
        if isinstance(results, Clash):
            return results
        first, differing = self.pair.programs[0], [~same(a, b) for a, b in zip(*results, strict=True)]
        place = next(((i, int(np.argmax(mask))) for i, mask in enumerate(differing) if mask.any()), None)
        if asks_judge:
            verdict = judge(first, arguments, results[1], self.pair.limits, arithmetic=STANDARD)  # as it is marked
            if verdict.verdict != "illegal" or verdict.result is None or verdict.index is None:
                return None
            place = verdict.result, int(np.ravel_multi_index(verdict.index, differing[verdict.result].shape))
        elif self.has_choices:
            try:
                place = not_allowed(first, arguments, results[1], self.pair.limits, self.budget)
            except OutOfTime:
                raise
            except (Stopped, Error):
                return None
        if place is None:
            return None
        i, index = place[0], index_of(place[1], differing[place[0]].shape)
        return Clash(self.pair.element_text(results, i, index, differing[i]), i, index)


def _differ(results: tuple[list[Array], list[Array]] | Clash) -> bool:
    return isinstance(results, Clash) or not all(same(a, b).all() for a, b in zip(*results, strict=True))
