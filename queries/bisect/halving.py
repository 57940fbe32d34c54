"""Finds by halving what exposing values cannot: a crash, a refusal, or a fault of ops that are compiled together."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from ...spec.companions.control_flow import Caller
from .gaps import gap
from .model import Blame, Model
from .steps import Step, in_order, results_of
from .trials import Case, Failure, Fault

Attempt: TypeAlias = Callable[[Sequence[Step]], Blame | None]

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
        for inner in _insides(model, closed[0]):
            steps = in_order({*blame.steps, *inner} - {closed[0]})
            if steps and (smaller := attempt(model.steps.with_constants(steps))):
                blame = smaller
                break
    constants = [step for step in blame.steps if step.is_constant]
    if constants and len(constants) < len(blame.steps) and (smaller := attempt(constants)):
        return next(filter(None, (attempt([step]) for step in constants)), smaller)
    for constant in (step for step in constants if not step.is_scalar and step is not blame.step):
        blame = attempt([step for step in blame.steps if step is not constant]) or blame
    return blame


def _without_runs(model: Model, blame: Blame, attempt: Attempt) -> Blame:
    steps = [step for step in blame.steps if not step.is_constant]
    length = len(steps)
    while (length := (min(length, len(steps)) + 1) // 2 if length > 1 else 0) and len(steps) > 1:
        for start in reversed(range(0, len(steps), length)):
            rest = steps[:start] + steps[start + length :]
            if rest and (smaller := attempt(model.steps.with_constants(rest))):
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
    blame = fewest(model, blame, lambda steps: model.attempt(steps, alike))
    if sum(not step.is_constant for step in blame.steps) > 1 or blame.step.can_unroll:
        blame = fewest(model, blame, lambda steps: model.attempt(steps, same_outcome))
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
        model.trials.doing = "halving the model"

    def search(self, steps: Sequence[Step], width: float) -> Blame | None:
        count = sum(not leaf.is_constant for step in steps for leaf in step.leaves())
        if count <= _FEW and ((blame := self._judged(steps)) or count <= _FEW // 4):
            return blame
        narrower = []
        for part in _parts(steps):
            if self.model.trials.runs >= self._last_run:
                return None
            own = width if len(steps) == 1 and isinstance(steps[0].op, Caller) else self._gap(part)
            if own < width / 4:
                narrower.append((own, part))
            elif blame := self.search(part, own):
                return blame
        for own, part in sorted(narrower, key=lambda pair: -pair[0]):
            if own and self.model.trials.runs < self._last_run and (blame := self.search(part, own)):
                return blame
        return self._judged(steps) if count > _FEW and self.model.trials.runs < self._last_run else None

    def _gap(self, steps: Sequence[Step]) -> float:
        steps = self.model.steps.with_constants(steps)
        outputs = self.model.steps.outputs_of(steps)
        try:
            return gap(self.model.trials.run(self.model.case(steps, outputs)), self.model.arrays_of(outputs))
        except Failure:
            return 0.0

    def _judged(self, steps: Sequence[Step]) -> Blame | None:
        def attempt(steps: Sequence[Step]) -> Blame | None:
            return self.model.attempt(steps, self.model.trials.illegality) if results_of(steps) else None

        blame = attempt(self.model.steps.with_constants(steps))
        return blame and fewest(self.model, blame, attempt)


def _parts(steps: Sequence[Step]) -> list[Sequence[Step]]:
    """The halves, and a third that spans the cut between them."""
    steps = [step for step in steps if not step.is_constant]
    if len(steps) == 1:
        return [steps[0].inner] if steps[0].inner else []
    half, quarter = len(steps) // 2, len(steps) // 4
    return [steps[:half], steps[half:], *([steps[quarter : len(steps) - quarter]] if quarter else [])]
