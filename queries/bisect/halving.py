"""Finds by halving what exposing values cannot: a crash, a refusal, or a fault of ops that are compiled together."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from ...spec.companions.control_flow import Caller, While
from .gaps import FAR, gap
from .model import Blame, Model
from .steps import Step, in_order, results_of
from .trials import Case, Failure, Fault

Attempt: TypeAlias = Callable[[Sequence[Step], bool], Blame | None]  # on these steps, in a loop or not

_FEW = 16  # so many ops in a row have bounds that are tight
_MOST_RUNS = 40  # in search of a difference, which rounding alone may have made
_DETAILS = re.compile(r"0x[0-9a-f]+|[0-9]+x?|[%@/][\w./-]+")  # what differs between two reports of one failure


def fewest(model: Model, blame: Blame, attempt: Attempt) -> Blame:
    """Leaves out ever shorter runs of steps, the late ones first, and opens the calls and loops that stay."""
    tried: set[Step] = set()
    while True:
        blame = _without_runs(model, blame, attempt)
        if not (closed := [step for step in blame.steps if step.can_unroll and step not in tried]):
            break
        tried.add(closed[0])
        blame = _opened(model, blame, closed[0], attempt) or blame
    constants, is_looped = [step for step in blame.steps if step.is_constant], blame.fault.case.is_looped
    if constants and len(constants) < len(blame.steps) and (smaller := attempt(constants, is_looped)):
        return next(filter(None, (attempt([step], is_looped) for step in constants)), smaller)
    for constant in (step for step in constants if not step.is_scalar and step is not blame.step):
        blame = attempt([step for step in blame.steps if step is not constant], is_looped) or blame
    return blame


def _opened(model: Model, blame: Blame, closed: Step, attempt: Attempt) -> Blame | None:
    for inner in _insides(model, closed):
        steps = model.steps.with_constants(in_order({*blame.steps, *inner} - {closed}))
        for is_looped in _loopings(closed, blame.fault.case.is_looped) if steps else ():
            if smaller := attempt(steps, is_looped):
                # Any ops fail in a loop if the backend cannot do loops.
                return None if is_looped and attempt([], True) else smaller
    return None


def _loopings(step: Step, is_looped: bool) -> list[bool]:
    """What fails in a loop's body may need a loop around it."""
    return [False, True] if isinstance(step.op, While) and not is_looped else [is_looped]


def _without_runs(model: Model, blame: Blame, attempt: Attempt) -> Blame:
    steps = [step for step in blame.steps if not step.is_constant]
    length = len(steps)
    while (length := (min(length, len(steps)) + 1) // 2 if length > 1 else 0) and len(steps) > 1:
        for start in reversed(range(0, len(steps), length)):
            rest = steps[:start] + steps[start + length :]
            if rest and (smaller := attempt(model.steps.with_constants(rest), blame.fault.case.is_looped)):
                blame, steps = smaller, rest
    return blame


def _insides(model: Model, step: Step) -> Iterator[list[Step]]:
    if step.inner is not None:
        yield step.inner
        return
    if not isinstance(step.op, Caller):
        yield model.steps.each_region_once(step)
    yield list(model.steps.unrolled(step))


def cause_of(model: Model, failure: Failure) -> Blame | None:
    """The fewest ops on which the backend fails as it does on the model, or else fails at all."""
    model.trials.doing = "halving the model"

    def same_outcome(case: Case) -> Fault | None:
        fault = model.trials.failure(case)
        return fault if fault and fault.outcome == failure.outcome else None

    blame = model.attempt(model.steps.top, same_outcome) if model.steps.top else None
    if blame is None:
        return None
    alike = fails_alike(model, blame.fault)
    blame = fewest(model, blame, lambda steps, looped: model.attempt(steps, alike, is_looped=looped))
    if sum(not step.is_constant for step in blame.steps) > 1 or blame.step.can_unroll:
        blame = fewest(model, blame, lambda steps, looped: model.attempt(steps, same_outcome, is_looped=looped))
    return blame


def fails_alike(model: Model, fault: Fault) -> Callable[[Case], Fault | None]:
    def test(case: Case) -> Fault | None:
        other = model.trials.failure(case)
        is_alike = other and _DETAILS.sub("", other.reason) == _DETAILS.sub("", fault.reason)
        return other if other and is_alike and other.outcome == fault.outcome else None

    return test


class Fusions:
    """Each part runs on the exposed run's values, and returns only what the rest of the model sees of it.

    Bounds grow with depth, so the part that differs most from the exposed run is halved until it can be judged.
    """

    def __init__(self, model: Model) -> None:
        self.model, self._last_run = model, model.trials.runs + _MOST_RUNS
        self.narrowest: Sequence[Step] = ()  # the fewest ops that were seen to differ, in a run of their own
        model.trials.doing = "halving the model"

    def search(self, steps: Sequence[Step], width: float, is_looped: bool = False) -> Blame | None:
        """`width` is the gap between these steps and the exposed run."""
        steps = [step for step in steps if not step.is_constant]
        count = len(_ops_of(steps))
        if count <= _FEW and ((blame := self._judged(steps, is_looped)) or count <= _FEW // 4):
            return blame
        narrower = []
        for part in _parts(steps, is_looped):
            if self._is_spent:
                return None
            own = width if len(steps) == 1 and isinstance(steps[0].op, Caller) else self._gap(*part)
            if own < width / 4:
                narrower.append((own, part))
            elif blame := self.search(part[0], own, part[1]):
                return blame
        for own, part in sorted(narrower, key=lambda pair: -pair[0]):
            if own and not self._is_spent and (blame := self.search(part[0], own, part[1])):
                return blame
        return self._judged(steps, is_looped) if count > _FEW and not self._is_spent else None

    @property
    def _is_spent(self) -> bool:
        return self.model.trials.runs >= self._last_run

    def _gap(self, steps: Sequence[Step], is_looped: bool) -> float:
        steps = self.model.steps.with_constants(steps)
        outputs = self.model.steps.outputs_of(steps)
        try:
            results = self.model.trials.run(self.model.case(steps, outputs)._replace(is_looped=is_looped))
        except Failure:
            return 0.0
        width, ops = gap(results, self.model.arrays_of(outputs)), _ops_of(steps)
        if width > FAR and (not self.narrowest or len(ops) < len(self.narrowest)):
            self.narrowest = ops
        return width

    def _judged(self, steps: Sequence[Step], is_looped: bool) -> Blame | None:
        def attempt(steps: Sequence[Step], is_looped: bool) -> Blame | None:
            test = self.model.trials.illegality
            return self.model.attempt(steps, test, is_looped=is_looped) if results_of(steps) else None

        blame = attempt(self.model.steps.with_constants(steps), is_looped)
        return blame and fewest(self.model, blame, attempt)


def _ops_of(steps: Sequence[Step]) -> list[Step]:
    return [leaf for step in steps for leaf in step.leaves() if not leaf.is_constant]


def _parts(steps: Sequence[Step], is_looped: bool) -> list[tuple[Sequence[Step], bool]]:
    """The halves and a third that spans the cut between them, or the inside of one step."""
    if len(steps) == 1:
        return [(steps[0].inner, looped) for looped in _loopings(steps[0], is_looped) if steps[0].inner]
    half, quarter = len(steps) // 2, len(steps) // 4
    parts = [steps[:half], steps[half:], *([steps[quarter : len(steps) - quarter]] if quarter else [])]
    return [(part, is_looped) for part in parts]
