"""Does the standard allow these results?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ...analysis.bits import same
from ...analysis.bounds.assumptions import DEFAULT_ASSUMPTIONS, Assumptions
from ...analysis.bounds.value_sets import FIXED, TANGLED, Possible, Undecidable, exactly, padded
from ...analysis.trees import spread
from ...dialect.diagnostics import counted
from ...dialect.errors import Error, InputError
from ...dialect.limits import Limits
from ...dialect.types import Array, TensorType, index_of, shape_text
from ...interpreter.arguments import to_tensor
from ...interpreter.evaluator import Frame
from ...interpreter.executable import Executable
from ...interpreter.options import Observer, Options
from ...spec.batch_norm import BatchNorm
from ...spec.collective import Collective
from ...spec.companions.contraction import Contraction
from ...spec.execution import Datum
from ...spec.op import Op
from ...spec.reduction import Reduction
from ...spec.schedules import SEQUENTIAL, Schedule
from ..comparing import distance
from ..wording import element_name, value_text
from .abstract_run import AbstractRun
from .arithmetics import under_arithmetics
from .choices import Choices
from .refuting import allowed_text, assuming, impossible

_MOST_PRODUCTS = 1 << 30  # in all the runs under other schedules
_LARGE = 1 << 18  # elements in all the values of a run


@dataclass(frozen=True)
class Judgement:
    """`result` and `index` name the element that the reason is about, if there is one."""

    verdict: Literal["legal", "illegal", "undecided"]
    reason: str
    schedule: str | None = None  # for `run`: it gives the claim if that is legal, and comes nearest if undecided
    result: int | None = None
    index: tuple[int, ...] | None = None
    bounded: bool = False  # the claim is legal, or each element of the results has a finite bound
    arithmetic: str | None = None  # the one that goes with `schedule`

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}"


def judge(
    executable: Executable,
    arguments: Sequence[object],
    claim: Sequence[object],
    limits: Limits,
    assumptions: Assumptions = DEFAULT_ASSUMPTIONS,
    arithmetic: str | None = None,
) -> Judgement:
    """The executable has the standard arithmetic. Unless one is named, each op may take any."""
    with np.errstate(all="ignore"):
        return _Trial(executable, arguments, claim, limits, assumptions, arithmetic).judgement()


def refutation(
    executable: Executable,
    arguments: Sequence[object],
    claim: Sequence[object],
    limits: Limits,
    assumptions: Assumptions = DEFAULT_ASSUMPTIONS,
    arithmetic: str | None = None,
) -> Judgement | None:
    """An illegal verdict from the bounds alone, with no search of schedules and trees. The run must succeed."""
    with np.errstate(all="ignore"):
        trial = _Trial(executable, arguments, claim, limits, assumptions, arithmetic)
        return trial.refutation(trial.follow(is_thorough=False)[0])


def _accepted_claim(executable: Executable, claim: Sequence[object], limits: Limits) -> list[Array]:
    """A stored integer outside its type's range is an illegal result, not an unfit claim."""
    types = [TensorType(type.shape, type.element.storage) for type in executable.result_types]
    if len(claim) != len(types):
        raise InputError(
            f"@{executable.function.name} has {counted(len(types), 'result')}, but the claim has {len(claim)}"
        )
    return [to_tensor(claim[i], type, f"result {i} of the claim", limits) for i, type in enumerate(types)]


class _Workload(Observer):
    """What each schedule would compute again."""

    largest = 0  # about the most elements that one op with a schedule has, or 0 if no such op runs
    products = 0  # of dots and convolutions

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if isinstance(op, Contraction):
            self.products += op.terms * math.prod(op.static_result_shape)
        elif isinstance(op, Reduction | BatchNorm):
            members = frame.grid.size if isinstance(op, Collective) else 1
            self.largest = max(self.largest, members, *(operand.size for operand in operands))


class _Trial:
    def __init__(
        self,
        executable: Executable,
        arguments: Sequence[object],
        claim: Sequence[object],
        limits: Limits,
        assumptions: Assumptions,
        arithmetic: str | None,
    ) -> None:
        self.arguments, self.claim = executable.accepted(arguments, limits), _accepted_claim(executable, claim, limits)
        self.executables, self.limits, self.assumptions = under_arithmetics(executable, arithmetic), limits, assumptions
        self.types = [type.element for type in executable.result_types]
        self.runs: dict[tuple[str, Schedule], list[Array]] = {}
        self.obstacle = ""  # why the last abstract run found nothing
        self.is_bounded = False  # by some abstract run

    def judgement(self) -> Judgement:
        workload, first = _Workload(), next(iter(self.executables))
        options = Options(limits=self.limits, observers=(workload,))
        self.runs[first, SEQUENTIAL] = self.executables[first].run(self.arguments, options)
        repeats = max(_MOST_PRODUCTS // (workload.products + 1), 1)
        if legal := self._by_runs([SEQUENTIAL]):
            outline = self.follow(is_thorough=False)[0] if repeats > 1 else None
            is_unique = outline is not None and not any(result.why or result.assumed for result in outline)
            return replace(legal, reason="only one result exists, and this is it") if is_unique else legal

        outline, abstract = self.follow(is_thorough=False)
        refuted, is_large = self.refutation(outline), abstract.elements > _LARGE
        schedules = spread(workload.largest)[:repeats] if workload.largest and not refuted else []
        if legal := self._by_runs(schedules):
            return legal
        if refuted and (is_large or max(argument.size for argument in [*self.arguments, *self.claim]) > 1 << 12):
            return refuted
        if outline is not None and is_large and not abstract.choices.has_more:
            return self._undecided(outline)
        results, abstract = self.follow(is_thorough=True)
        verdict = self.refutation(results) or refuted or (results and self._by_choices(results, abstract.choices))
        return verdict or self._undecided(results)

    def _by_runs(self, schedules: Sequence[Schedule]) -> Judgement | None:
        for schedule in schedules:
            if fitting := [arithmetic for arithmetic in self.executables if self._gives_claim(arithmetic, schedule)]:
                under = f" under the {' or '.join(fitting)} arithmetic" if len(fitting) < len(self.executables) else ""
                return self._legal(f"the schedule {schedule} gives these bits{under}", str(schedule), fitting[0])
        return None

    def _gives_claim(self, arithmetic: str, schedule: Schedule) -> bool:
        if (arithmetic, schedule) not in self.runs:
            options = Options(schedule=schedule, limits=self.limits)
            try:
                self.runs[arithmetic, schedule] = self.executables[arithmetic].run(self.arguments, options)
            except Error:  # a check that fails in this order, or a loop that does not end, gives no result
                return False
        pairs = zip(self.runs[arithmetic, schedule], self.claim, strict=True)
        return all(a.shape == b.shape and same(a, b).all() for a, b in pairs)

    def _legal(self, reason: str, schedule: str | None, arithmetic: str) -> Judgement:
        return Judgement("legal", reason, schedule, bounded=True, arithmetic=arithmetic)

    def follow(self, *, is_thorough: bool) -> tuple[list[Possible] | None, AbstractRun]:
        abstract = AbstractRun(list(self.executables.values()), self.limits, self.assumptions, is_thorough=is_thorough)
        try:
            results = abstract.results(list(map(exactly, self.arguments)))
        except Undecidable as undecidable:
            self.obstacle = str(undecidable)
            return None, abstract
        self.is_bounded |= all(abstract.bounds(result).all() for result in results)
        return results, abstract

    def refutation(self, results: Sequence[Possible] | None) -> Judgement | None:
        """Some element has a value that it cannot have, whatever the others are."""
        for i, (result, claim, type) in enumerate(zip(results or (), self.claim, self.types, strict=False)):
            if claim.shape != result.low.shape:
                shapes = shape_text(claim.shape), shape_text(result.low.shape)
                return Judgement(
                    "illegal",
                    f"result{i} has shape {shapes[0]}, but must have {shapes[1]}",
                    result=i,
                    bounded=self.is_bounded,
                )
            if np.any(is_wrong := impossible(result, claim, type)):
                position = np.argmax(is_wrong)
                others = f" ({counted(int(is_wrong.sum()), 'element')} of result{i} cannot be right)"
                allowed = allowed_text(result.take(position), claim.flat[position], type)
                return self._about(
                    "illegal", i, position, f", but {allowed}{others if is_wrong.sum() > 1 else ''}{assuming(result)}"
                )
        return None

    def _about(
        self, verdict: Literal["illegal", "undecided"], i: int, position: object, text: str, schedule: str | None = None
    ) -> Judgement:
        index = index_of(position, self.claim[i].shape)
        claimed = f"{element_name(f'result{i}', index)} is {value_text(self.claim[i][index], self.types[i])}"
        return Judgement(verdict, claimed + text, schedule, i, index, self.is_bounded)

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
        return self._legal(f"these bits result if {example}{more}", None, next(iter(self.executables)))

    def _undecided(self, results: Sequence[Possible] | None) -> Judgement:
        misses = []
        for (arithmetic, schedule), run in self.runs.items():
            if all(a.shape == b.shape for a, b in zip(run, self.claim, strict=True)):
                gaps = [
                    np.where(same(a, b), -1, distance(a, b, t))
                    for a, b, t in zip(run, self.claim, self.types, strict=True)
                ]
                i = int(np.argmax([gap.max(initial=-1) for gap in gaps]))
                misses.append((float(gaps[i].max()), str(schedule), i, int(gaps[i].argmax()), run[i], arithmetic))
        if not misses:
            return Judgement("undecided", f"the claim has other shapes than each schedule tried, but {self.obstacle}")
        gap, name, i, position, values, arithmetic = min(misses, key=lambda miss: miss[0])
        cause = f"No bound is known: {self.obstacle}" if results is None else self._cause(results, i, position)
        nearest = f"the nearest of {counted(len({schedule for _, schedule in self.runs}), 'schedule')} tried, {name}"
        nearest += f" under the {arithmetic} arithmetic" if arithmetic != next(iter(self.executables)) else ""
        text = (
            f"; {nearest}, gives {value_text(values.flat[position], self.types[i])}, which is {gap:.3g} away. {cause}"
        )
        return replace(self._about("undecided", i, position, text, name), arithmetic=arithmetic)

    def _cause(self, results: Sequence[Possible], i: int, position: int) -> str:
        element, type = results[i].take(np.asarray(position)), self.types[i]
        cause = f"It depends on {results[i].why}" if results[i].why else "It is allowed on its own"
        if element.why and not element.is_bounded:
            return cause + (", and may be either" if self.is_bounded else ", and has no bound")
        if element.why:
            ends = f"{value_text(element.low, type)} to {value_text(element.high, type)}"
            cause += f", and may be from {ends}{assuming(element)}"
        if self.is_bounded:
            return cause
        i, result = next((i, result) for i, result in enumerate(results) if not result.is_bounded.all())
        name = element_name(f"result{i}", index_of(np.argmin(result.is_bounded), result.low.shape))
        return f"{cause}. {name} has no bound, as it depends on {result.why}"
