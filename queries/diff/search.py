"""Searches for an input on which two programs differ by more than the first one's own noise."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...dialect.diagnostics import counted
from ...dialect.errors import Error, InputError, InvalidProgram
from ...dialect.types import Array, index_of
from ..comparing import Tolerance, distance, numbers
from ..wording import named
from .accumulating import narrows_an_accumulator
from .landmarks import Landmarks
from .leads import Leads
from .noise import Noise
from .pair import NAMES, Clash, Difference, Pair, Undefined
from .proof.attempt import Attempt
from .proof.budget import Budget, Stopped
from .proof.outcomes import not_allowed
from .samples import Sample, Sampler, Shapes
from .shrinking import simplifications
from .sizes import limits_for_generated, sizings

CASES = 100
_NOISY_RUNS, _MOST_REFUSALS = 24, 20
_MOST_INPUTS = 256  # if there are no more, all are tried
_MOST_STEPS = 200_000  # of reading the programs as terms: a few seconds
_TERM_MEMORY = 1 << 31


def diff(pair: Pair, given: Sequence[object], cases: int, seed: int, tolerance: Tolerance) -> Difference:
    search, types = _Search(pair, tolerance), pair.argument_types
    with np.errstate(all="ignore"):
        shapes = None
        if given or not types:
            own = Sample(pair.accepted(given), [])
            shapes = [argument.shape for argument in own.arguments]
            try:
                if clash := search.clash(own):
                    return search.report(own, clash, "the given input", 1)
                search.compared = 1
            except Undefined as undefined:
                search.refusals.append(undefined)
        pair.limits = limits_for_generated(pair)
        if types and cases:
            sampler = Sampler(types, [program.program for program in pair.programs], seed)
            if found := search.run(sampler, [shapes] if shapes else sizings(pair, sampler), cases):
                return search.report(*search.simplest(*found), "a generated input", max(search.compared, 1))
    refusals = search.refusals
    if not search.compared:
        raise refusals[0] if refusals else InputError("there is nothing to compare: give an input or cases")
    lines = [f"no difference found on {counted(search.compared, 'input')} ({tolerance}); that is not a proof"]
    if search.tolerated:
        lines.append(f"  on {search.tolerated} of them, a gap was within what another order or rounding explains")
    if refusals:
        lines.append(f"  {len(refusals)} more could not be compared: {str(refusals[0]).splitlines()[0]}")
    return Difference(False, "\n".join(lines + search.notes), search.compared)


class _Search:
    def __init__(self, pair: Pair, tolerance: Tolerance) -> None:
        self.pair, self.tolerance, self.types = pair, tolerance, pair.result_types
        self.reorders = not narrows_an_accumulator(*(program.program for program in pair.programs))
        self.compared = self.tolerated = 0
        self.refusals: list[Error] = []
        self.notes: list[str] = []
        self._remedy = 0

    def run(self, sampler: Sampler, shapes: Sequence[Shapes], cases: int) -> tuple[Sample, Clash] | None:
        """After a clash that is not plain, it goes on for one that is."""
        found = None
        for number in range(cases):
            try:
                sample, clash = self._defined(
                    sampler, sampler.sample(number, shapes[number % len(shapes)]), bool(found)
                )
            except Error as error:
                self.refusals.append(error)
                if not self.compared and len(self.refusals) == _MOST_REFUSALS:
                    break
                continue
            self.compared += 1
            if clash and clash.is_plain:
                return sample, clash
            found = found or (clash and (sample, clash))
        return found or (self._first_clash(self._aimed(sampler, shapes[0])) if self.compared else None)

    def _defined(self, sampler: Sampler, sample: Sample, only_plain: bool) -> tuple[Sample, Clash | None]:
        """If the first program is undefined on a sample, other integers are tried. What helped last time goes first."""
        try:
            return sample, self.clash(sample, only_plain=only_plain)
        except (Undefined, InvalidProgram):
            remedies = list(enumerate(sampler.remedies(sample)))
            for self._remedy, tamed in remedies[self._remedy :] + remedies[: self._remedy]:  # noqa: B020
                with contextlib.suppress(Undefined, InvalidProgram):
                    return tamed, self.clash(tamed, only_plain=only_plain)
            raise

    def _aimed(self, sampler: Sampler, shapes: Shapes) -> Iterator[Sample]:
        """Inputs that chance would miss: for an element that one program loses, and for one wrong value among few."""
        types = [type.with_shape(shape) for type, shape in zip(sampler.types, shapes, strict=True)]
        limits = replace(self.pair.limits, memory=min(self.pair.limits.memory, _TERM_MEMORY))
        budget = Budget(steps=_MOST_STEPS)
        try:
            attempt = Attempt(*self.pair.programs, types, limits, budget)
            leads = Leads(attempt, sampler, types)
            yield from leads.unreached()
        except Stopped:
            self.notes.append("  it could not be checked that each input element reaches the same results in both")
        else:
            budget.steps = min(budget.steps, _MOST_STEPS / 4)
            with contextlib.suppress(Stopped):
                if attempt.proof(uses_solver=False):
                    return
            yield from leads.hinted(only_tame=True)
        yield from sampler.every_input(_MOST_INPUTS) or ()

    def _first_clash(self, samples: Iterable[Sample]) -> tuple[Sample, Clash] | None:
        tolerated = self.tolerated
        for sample in samples:
            with contextlib.suppress(Error):
                if clash := self.clash(sample):
                    return sample, clash
        self.tolerated = tolerated
        return None

    def clash(self, sample: Sample, *, noisy_runs: int = _NOISY_RUNS, only_plain: bool = False) -> Clash | None:
        """Raises the error of an input that cannot be compared."""
        watchers = [(Landmarks(),) if sample.is_extreme else () for _ in self.pair.programs]
        results = self.pair.results(sample.arguments, watchers)
        is_odd = sample.is_extreme or not sample.is_finite
        if (only_plain and is_odd) or any(watcher.overflows for own in watchers for watcher in own):
            return None
        if isinstance(results, Clash):
            return results
        one, other = results
        gaps = list(map(distance, one, other, self.types))
        differing = list(map(self.tolerance.exceeded, one, other, self.types))
        if only_plain:
            differing = [mask & np.isfinite(gap) for mask, gap in zip(differing, gaps, strict=True)]
        if sample.has_infinity:  # most algebra moves the NaN that comes of inf - inf
            wide = ([numbers(x, type) for x, type in zip(own, self.types, strict=True)] for own in results)
            counts = [np.isfinite(a) | (~np.isnan(a) & np.isfinite(b)) for a, b in zip(*wide, strict=True)]
            differing = list(map(np.logical_and, differing, counts))
        if not any(map(np.any, differing)):
            return None
        differing = self._beyond_noise(sample, one, gaps, differing, noisy_runs)
        if not any(map(np.any, differing)) or (
            noisy_runs > 1 and not sample.is_finite and self._may_give(sample, other)
        ):
            self.tolerated += 1
            return None
        i = next(i for i, mask in enumerate(differing) if np.any(mask))
        plain = differing[i] & np.isfinite(gaps[i])
        index = index_of(np.argmax(np.where(plain if plain.any() else differing[i], gaps[i], -1)), one[i].shape)
        text = self.pair.element_text(results, i, index, differing[i])
        return Clash(text, i, index, bool(plain.any()) and not is_odd)

    def _beyond_noise(
        self, sample: Sample, results: list[Array], gaps: list[Array], differing: list[Array], runs: int
    ) -> list[Array]:
        """A gap counts if it is over four times what other orders and roundings do to the first program's result."""
        noise = Noise(self.pair, sample, reorders=self.reorders)
        for seed in range(runs):
            with contextlib.suppress(Error):
                for i, (a, b) in enumerate(zip(results, noise.run(seed), strict=True)):
                    if a.shape == b.shape:
                        differing[i] = differing[i] & (gaps[i] > 4 * distance(a, b, self.types[i]))
            if not any(map(np.any, differing)):
                break
        return differing

    def _may_give(self, sample: Sample, claim: list[Array]) -> bool:
        """Where a NaN ends up can depend on one tree in many, which the noisy runs would miss."""
        if sample.styles == []:
            return False
        try:
            return not not_allowed(
                self.pair.programs[0], sample.arguments, claim, self.pair.limits, Budget(steps=_MOST_STEPS)
            )
        except (Stopped, Error):
            return True

    def simplest(self, sample: Sample, clash: Clash) -> tuple[Sample, Clash]:
        """The steps are tested quickly, and so the last ones may have drifted into mere noise."""

        def shows(candidate: Sample, noisy_runs: int) -> Clash | None:
            try:
                found = self.clash(candidate, noisy_runs=noisy_runs)
            except Error:
                return None
            return found if found and (found.result, found.is_plain) == (clash.result, clash.is_plain) else None

        def still_shows(arguments: list[Array]) -> bool:
            return bool(shows(sample._replace(arguments=arguments), 1))

        steps = list(simplifications(sample.arguments, self.pair.argument_types, still_shows))
        while steps:
            if found := shows(simpler := sample._replace(arguments=steps[-1]), _NOISY_RUNS):
                return simpler, found
            del steps[len(steps) // 2 :]
        return sample, clash

    def report(self, sample: Sample, clash: Clash, which: str, cases: int) -> Difference:
        lines = [f"the programs differ on {which}: {clash.text}"]
        if clash.result is not None:
            marks = Landmarks(), Landmarks()
            self.pair.results(sample.arguments, [[own] for own in marks])
            for name, (own, other) in zip(NAMES, itertools.permutations(marks), strict=True):
                if op := own.first_unknown_to(other, self.tolerance):
                    lines.append(f"  the first value that only {name} has is from {named(op)}")
        witness = [np.array(argument) for argument in sample.arguments]
        return Difference(True, "\n".join(lines), cases, witness, clash.result, clash.index, "differs")
