"""Runs the suite on backends, and decides each outcome."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..dialect.diagnostics import counted
from ..dialect.errors import InputError
from ..dialect.types import Array
from ..spec.fixed_point import STANDARD
from .backends.opening import DEFAULT_TIMEOUT, opened
from .backends.protocol import Answer, Backend, Request, Tick
from .case import Case, Kind
from .comparing import as_given, mismatch
from .features import features_of
from .preparing import Preparation
from .suite import cases_for

Outcome = Literal["pass", "fail", "unsupported", "crash"]
OUTCOMES: tuple[Outcome, ...] = ("pass", "fail", "unsupported", "crash")

_OFTEN_LACKING = ("quantized", "dynamic")  # features that many backends lack as a whole
_CONTROLS = 4


@dataclass(frozen=True, kw_only=True)
class Result:
    """What one backend made of one case. `reason` is empty if it passed."""

    label: str
    name: str
    kind: Kind
    backend: str
    outcome: Outcome
    reason: str
    _case: Case = field(repr=False, compare=False)
    _given: tuple[Array, ...] = field(repr=False, compare=False)
    _is_listed: bool = field(default=False, repr=False, compare=False)  # in the baseline


class Run(NamedTuple):
    versions: dict[str, str]  # by backend
    results: list[Result]
    baseline: str | None = None  # its file


def conform(
    *selectors: str,
    backends: str | Sequence[str] = "qreduce",
    kinds: str | Sequence[str] = (),
    without: str | Sequence[str] = (),
    lower: bool = False,
    arithmetic: str = STANDARD,
    jobs: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> list[Result]:
    """Run the cases of the given labels, ops or case ids, by default all, and give a result for each on each backend.

    A backend is `qreduce`, `reference`, `xla`, `iree` or `command:CMD`. All but the first run each case in a
    process of its own, `jobs` at a time, for at most `timeout` seconds. `kinds` keeps only such cases, `without` leaves
    out features, and `lower` gives the backend plain StableHLO.
    """
    if not isinstance(backends, Sequence) or not backends:
        raise InputError(f"backends must be a name or a list of names, not {backends!r}")
    if unfit := [selector for selector in selectors if not isinstance(selector, str)]:
        raise InputError(f"a selector is a label, an op or a case's id, not {unfit[0]!r}")
    names = [backends] if isinstance(backends, str) else backends
    cases = Preparation.checked(lower, arithmetic, without).cases(cases_for(selectors), kinds)
    return run_cases(cases, names, jobs, timeout).results


def run_cases(
    cases: Sequence[Case], names: Sequence[str], jobs: int | None, timeout: float, tick: Tick = lambda: None
) -> Run:
    with ExitStack() as stack:  # all start before any runs, so that a misspelt name costs no time
        backends = [stack.enter_context(opened(name, jobs, timeout)) for name in dict.fromkeys(names)]
        results = [result for backend in backends for result in _results(cases, backend, tick)]
    return Run({backend.name: backend.version for backend in backends}, results)


def _results(cases: Sequence[Case], backend: Backend, tick: Tick) -> list[Result]:
    answers = dict(zip(cases, backend.ask(list(map(_request, cases)), tick), strict=True))
    controls = {
        case: controls_of(case)
        for case, answer in answers.items()
        if case.kind == "invalid" and answer.status == "rejected" and answer.labels is None
    }
    unasked = dict.fromkeys(case for own in controls.values() for case in own if case not in answers)
    answers |= zip(unasked, backend.ask(list(map(_request, unasked))), strict=True)
    results = []
    for case in cases:
        answer = answers[case]._replace(results=as_given(answers[case].results, case.expected))
        outcome, reason = _outcome(case, answer, [answers[control] for control in controls.get(case, [])])
        results.append(
            Result(
                label=case.label,
                name=case.name,
                kind=case.kind,
                backend=backend.name,
                outcome=outcome,
                reason=reason,
                _case=case,
                _given=answer.results,
            )
        )
    return results


def _request(case: Case) -> Request:
    return Request(case.text, case.arguments if case.kind == "value" else None, arithmetic=case.arithmetic)


def controls_of(case: Case) -> list[Case]:
    """Valid programs like an invalid one. A backend that refuses them all shows nothing by refusing that one too."""
    valid = [other for other in cases_for([case.label.rpartition("_")[0]]) if other.kind == "valid"]

    def distance(other: Case) -> tuple[bool, ...]:
        differences = ((name in features_of(other.text)) != (name in features_of(case.text)) for name in _OFTEN_LACKING)
        return (*differences, other.label != case.label)

    distances = {other: distance(other) for other in valid}
    nearest = min(distances.values(), default=None)
    return [other for other in valid if distances[other] == nearest][:_CONTROLS]


def _outcome(case: Case, answer: Answer, controls: Sequence[Answer]) -> tuple[Outcome, str]:
    said = f": {answer.reason}" if answer.reason else ""
    if answer.status == "crash":
        return "crash", answer.reason
    if answer.status == "unsupported":
        return "unsupported", f"cannot handle the program{said}"
    if case.kind != "invalid":
        if answer.status == "rejected":
            return "unsupported", f"refuses a valid program{said}"
        reason = mismatch(case, answer.results) if case.kind == "value" else ""
        return ("fail" if reason else "pass"), reason
    if answer.status == "done":
        return "fail", f"accepts a program that breaks {case.label}"
    if answer.labels is not None:
        return ("pass", "") if case.label in answer.labels else ("fail", f"rejects it for another reason{said}")
    if any(control.status == "done" for control in controls):
        return "pass", ""
    return "unsupported", f"rejects it, but accepts none of {counted(len(controls), 'valid program')} like it{said}"
