"""Does the standard allow these results?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...analysis.bounds import same
from ...analysis.value_sets import FIXED, TANGLED, Possible, Undecidable, exactly, padded
from ...dialect.diagnostics import counted
from ...dialect.errors import Error, InputError
from ...dialect.limits import Limits
from ...dialect.types import Array, TensorType, shape_text
from ...interpreter.arguments import to_tensor
from ...interpreter.executable import Executable
from ...interpreter.options import Options
from ...spec.schedules import SEQUENTIAL, Schedule, spread
from ..comparing import distance, element_name, index_of, value_text
from ..orders import Workload
from .choices import Choices
from .following import Survey
from .refuting import allowed_text, impossible


@dataclass(frozen=True)
class Judgement:
    """`result` and `index` name the element that the reason is about, if there is one."""

    verdict: Literal["legal", "illegal", "undecided"]
    reason: str
    schedule: str | None = None  # for `run`: it gives the claim if that is legal, and comes nearest if undecided
    result: int | None = None
    index: tuple[int, ...] | None = None

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}"


def judge(executable: Executable, arguments: Sequence[object], claim: Sequence[object], limits: Limits) -> Judgement:
    arrays, claimed = executable.accepted(arguments, limits), _accepted_claim(executable, claim, limits)
    with np.errstate(all="ignore"):
        return _Trial(executable, arrays, claimed, limits).judgement()


def _accepted_claim(executable: Executable, claim: Sequence[object], limits: Limits) -> list[Array]:
    """A stored integer outside its type's range is an illegal result, not an unfit claim."""
    types = [TensorType(type.shape, type.element.storage) for type in executable.result_types]
    if len(claim) != len(types):
        raise InputError(
            f"@{executable.function.name} has {counted(len(types), 'result')}, but the claim has {len(claim)}"
        )
    return [to_tensor(claim[i], type, f"result {i} of the claim", limits) for i, type in enumerate(types)]


class _Trial:
    def __init__(self, executable: Executable, arguments: list[Array], claim: list[Array], limits: Limits) -> None:
        self.executable, self.arguments, self.claim, self.limits = executable, arguments, claim, limits
        self.types = [type.element for type in executable.result_types]
        self.obstacle = ""  # why the last survey found nothing

    def judgement(self) -> Judgement:
        workload = Workload()
        sequential = self.executable.run(self.arguments, Options(limits=self.limits, observers=(workload,)))
        outline, _ = self._survey(is_thorough=False)
        if self._is_claim(sequential):
            is_unique = outline is not None and not any(result.why for result in outline)
            reason = (
                "only one result exists, and this is it" if is_unique else "the schedule sequential gives these bits"
            )
            return Judgement("legal", reason, str(SEQUENTIAL))

        runs: dict[Schedule, list[Array]] = {SEQUENTIAL: sequential}
        refutation = self._refutation(outline)
        for schedule in spread(workload.largest) if workload.largest and not refutation else ():
            try:
                runs[schedule] = self.executable.run(self.arguments, Options(schedule=schedule, limits=self.limits))
            except Error:  # a check that fails in this order, or a loop that does not end, gives no result
                continue
            if self._is_claim(runs[schedule]):
                return Judgement("legal", f"the schedule {schedule} gives these bits", str(schedule))
        if refutation and workload.largest > 1 << 12:
            return refutation
        results, choices = self._survey(is_thorough=True)
        verdict = self._refutation(results) or refutation or (results and self._by_choices(results, choices))
        return verdict or self._undecided(results, runs)

    def _survey(self, *, is_thorough: bool) -> tuple[list[Possible] | None, Choices]:
        survey = Survey(self.executable, self.limits, is_thorough=is_thorough)
        try:
            return survey.results(list(map(exactly, self.arguments))), survey.choices
        except Undecidable as undecidable:
            self.obstacle = str(undecidable)
            return None, survey.choices

    def _is_claim(self, results: Sequence[Array]) -> bool:
        return all(a.shape == b.shape and same(a, b).all() for a, b in zip(results, self.claim, strict=True))

    def _refutation(self, results: Sequence[Possible] | None) -> Judgement | None:
        """Some element has a value that it cannot have, whatever the others are."""
        for i, (result, claim, type) in enumerate(zip(results or (), self.claim, self.types, strict=False)):
            if claim.shape != result.low.shape:
                shapes = shape_text(claim.shape), shape_text(result.low.shape)
                return Judgement("illegal", f"result{i} has shape {shapes[0]}, but must have {shapes[1]}", result=i)
            if np.any(is_wrong := impossible(result, claim, type)):
                position = np.argmax(is_wrong)
                others = f" ({counted(int(is_wrong.sum()), 'element')} of result{i} cannot be right)"
                allowed = allowed_text(result.take(position), claim.flat[position], type)
                return self._about("illegal", i, position, f", but {allowed}{others if is_wrong.sum() > 1 else ''}")
        return None

    def _about(
        self, verdict: Literal["illegal", "undecided"], i: int, position: object, text: str, schedule: str | None = None
    ) -> Judgement:
        index = index_of(position, self.claim[i].shape)
        claimed = f"{element_name(f'result{i}', index)} is {value_text(self.claim[i][index], self.types[i])}"
        return Judgement(verdict, claimed + text, schedule, i, index)

    def _by_choices(self, results: Sequence[Possible], choices: Choices) -> Judgement | None:
        """Choices are free of each other, but all elements that depend on one must agree on its option."""
        count = max(len(result.worlds) for result in results)
        matches = [
            padded(same(r.worlds, claim), count).reshape(count, -1)
            for r, claim in zip(results, self.claim, strict=True)
        ]
        choice, complete = (
            np.concatenate([getattr(r, name).reshape(-1) for r in results]) for name in ("choice", "complete")
        )
        fits, order = np.concatenate(matches, 1), np.argsort(choice, kind="stable")[np.count_nonzero(choice < 0) :]
        if not len(order):
            return None
        numbers, starts = np.unique(choice[order], return_index=True)
        may_fit = np.logical_and.reduceat((fits | ~complete)[:, order], starts, axis=1).any(0)
        if not may_fit.all():
            position = int(np.argmax((choice == numbers[np.argmin(may_fit)]) & complete & ~fits[0]))
            ends = np.cumsum([claim.size for claim in self.claim])
            i = int(np.searchsorted(ends, position, side="right"))
            text = ", but no one order gives both that and the other elements that come from the same reduced value"
            return self._about("illegal", i, position - ends[i] + self.claim[i].size, text)
        options = np.logical_and.reduceat(fits[:, order], starts, axis=1)
        options &= np.arange(count)[:, None] < choices.legal_options(numbers)
        if np.any(choice == TANGLED) or not fits[0, choice == FIXED].all() or not options.any(0).all():
            return None
        other = np.flatnonzero(~options[0])
        example = choices.describe(int(numbers[other[0]]), int(np.argmax(options[:, other[0]])))
        more = f", and {counted(len(other) - 1, 'other element')} of a reduction likewise" if len(other) > 1 else ""
        return Judgement("legal", f"these bits result if {example}{more}")

    def _undecided(self, results: Sequence[Possible] | None, runs: dict[Schedule, list[Array]]) -> Judgement:
        misses = []
        for schedule, run in runs.items():
            if all(a.shape == b.shape for a, b in zip(run, self.claim, strict=True)):
                gaps = [
                    np.where(same(a, b), -1, distance(a, b, t))
                    for a, b, t in zip(run, self.claim, self.types, strict=True)
                ]
                i = int(np.argmax([gap.max(initial=-1) for gap in gaps]))
                misses.append((float(gaps[i].max()), str(schedule), i, int(gaps[i].argmax()), run[i]))
        if not misses:
            return Judgement("undecided", f"the claim has other shapes than each schedule tried, but {self.obstacle}")
        gap, name, i, position, values = min(misses, key=lambda miss: miss[0])
        if results is None:
            cause = f"No bound is known: {self.obstacle}"
        else:
            element, type = results[i].take(np.asarray(position)), self.types[i]
            cause = f"It depends on {results[i].why}" if results[i].why else "It is allowed on its own"
            if (
                element.why
                and not element.nan
                and [element.low.item(), element.high.item()] != [type.storage.min, type.storage.max]
            ):
                cause += f", and may be from {value_text(element.low, type)} to {value_text(element.high, type)}"
            elif element.why:
                cause += ", and has no bound"
        nearest = f"the nearest of {counted(len(runs), 'schedule')} tried, {name}"
        text = (
            f"; {nearest}, gives {value_text(values.flat[position], self.types[i])}, which is {gap:.3g} away. {cause}"
        )
        return self._about("undecided", i, position, text, name)
