"""Runs generated programs on a backend, judges its results, and shrinks and groups what is wrong."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ..api.module import parse
from ..api.questions import judge
from ..api.running import run
from ..dialect.errors import InputError, Unsupported
from ..dialect.types import Array
from ..spec.fixed_point import STANDARD
from . import shrinking
from .backends.opening import DEFAULT_TIMEOUT, opened
from .backends.protocol import HANG, Answer, Backend, Request, Tick
from .comparing import as_given, type_mismatch
from .findings import FORMAT, Finding, save
from .folder import Folder
from .generator.ops import GENERATORS, Sample, samples_of
from .preparing import Preparation

DEFAULT_CASES, DEFAULT_SHRINK = 500, 300
OUTCOMES = ("legal", "undecided", "unsupported", "illegal", "crash")

_AS_GENERATED = Preparation()
_BATCH = 64
_MOST_LEFT_OUT = 1000  # in a row
_ATTEMPTS_ON_A_HANG = 6
# What differs between two reports of one crash: numbers, addresses, and whatever is quoted or in brackets.
_PARTICULARS = re.compile(r"""0x[0-9a-f]+|[0-9]+|'[^']*'|"[^"]*"|[<\[({].*[>\])}]""")


@dataclass(frozen=True, kw_only=True)
class Campaign:
    """`counts` says how many of the generated programs had each outcome."""

    counts: dict[str, int]
    findings: list[Finding]


class Trial(NamedTuple):
    outcome: Literal["legal", "undecided", "unsupported", "illegal", "crash"]
    reason: str
    symptom: str = ""  # two failures can be one fault only if this is the same
    results: tuple[Array, ...] = ()


def fuzz(
    *ops: str,
    backend: str,
    seed: int = 0,
    cases: int = DEFAULT_CASES,
    shrink: int = DEFAULT_SHRINK,
    output: str | os.PathLike[str] | None = None,
    without: str | Sequence[str] = (),
    lower: bool = False,
    arithmetic: str = STANDARD,
    jobs: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Campaign:
    """Run `cases` valid programs for these ops, by default all, on a backend as `conform` names them.

    Each crash, and each result that the specification does not allow, is shrunk in up to `shrink` more runs, and
    duplicates are grouped. The same seed gives the same programs. With `output`, each finding is written to that
    folder as soon as it is made.
    """
    preparation = Preparation.checked(lower, arithmetic, without)
    with opened(backend, jobs, timeout) as started:
        return campaign(ops, started, seed, cases, output, preparation=preparation, attempts=shrink)


def campaign(
    ops: Sequence[str],
    backend: Backend,
    seed: int,
    cases: int,
    output: str | os.PathLike[str] | None,
    tick: Tick = lambda: None,
    preparation: Preparation = _AS_GENERATED,
    attempts: int = DEFAULT_SHRINK,
) -> Campaign:
    names = _op_names(ops)
    for what, number, least in (("seed", seed, 0), ("cases", cases, 1), ("shrink", attempts, 0)):
        if not isinstance(number, int) or number < least:
            raise InputError(f"{what} must be an integer from {least} up, not {number!r}")
    folder = None if output is None else Folder(output, FORMAT)
    counts, groups = dict.fromkeys(OUTCOMES, 0), _Groups()

    def keep() -> None:
        if folder and groups.findings:
            about = {"backend": backend.name, "backend_version": backend.version, "seed": seed, "counts": counts}
            about |= {"lower": preparation.lowers, "arithmetic": preparation.arithmetic}
            save(folder, groups.findings, about)

    stream = itertools.islice(_all_prepared(samples_of(names, seed), preparation), cases)
    while samples := list(itertools.islice(stream, _BATCH)):
        requests = [_request(sample, preparation) for sample in samples]
        for sample, request, answer in zip(samples, requests, backend.ask(requests), strict=True):
            trial = assess(request, answer)
            counts[trial.outcome] += 1
            if trial.symptom and not groups.counts_duplicate(sample, trial):
                groups.add(*_shrunk(sample, trial, backend, preparation, attempts))
                keep()
            tick()
    keep()
    return Campaign(counts=counts, findings=groups.findings)


def _op_names(ops: Sequence[str]) -> list[str]:
    names = [op.removeprefix("stablehlo.") if isinstance(op, str) else repr(op) for op in ops]
    if unknown := [name for name in names if name not in GENERATORS]:
        raise InputError(f"{unknown[0]!r} is not an op that the fuzzer generates; use {', '.join(GENERATORS)}")
    return list(dict.fromkeys(names or GENERATORS))


def _prepared(sample: Sample, preparation: Preparation) -> Sample | None:
    try:
        text = preparation.text(sample.text)
        if preparation.arithmetic != STANDARD:
            run(sample.text, *sample.arguments, arithmetic=preparation.arithmetic)
    except Unsupported:  # the arithmetic has no result for such wide integers
        return None
    return None if text is None else sample._replace(text=text)


def _all_prepared(samples: Iterator[Sample], preparation: Preparation) -> Iterator[Sample]:
    while True:
        prepared = (_prepared(sample, preparation) for sample in itertools.islice(samples, _MOST_LEFT_OUT))
        if (found := next(filter(None, prepared), None)) is None:
            raise InputError(f"these ops have no program without {', '.join(sorted(preparation.without))}")
        yield found


def _request(sample: Sample, preparation: Preparation) -> Request:
    return Request(sample.text, sample.arguments, arithmetic=preparation.arithmetic)


def assess(request: Request, answer: Answer) -> Trial:
    if answer.status == "crash":
        return Trial("crash", answer.reason, "crash: " + _PARTICULARS.sub("", answer.reason))
    if answer.status != "done":
        return Trial("unsupported", answer.reason)
    module, arguments = parse(request.text), request.arguments or ()
    allowed = run(module, *arguments, arithmetic=request.arithmetic)
    results = as_given(answer.results, allowed)
    if reason := type_mismatch(results, allowed):
        return Trial("illegal", reason, "type", results)
    judged = judge(module, *arguments, claim=list(results), arithmetic=request.arithmetic)
    return Trial(judged.verdict, judged.reason, "value" if judged.verdict == "illegal" else "", results)


def _shrunk(
    sample: Sample, trial: Trial, backend: Backend, preparation: Preparation, attempts: int
) -> tuple[Sample, Trial]:
    def failure(candidate: Sample) -> tuple[Sample, Trial] | None:
        if (prepared := _prepared(candidate, preparation)) is None:
            return None
        request = _request(prepared, preparation)
        again = assess(request, backend.ask([request])[0])
        return (prepared, again) if again.symptom == trial.symptom else None

    attempts = min(attempts, _ATTEMPTS_ON_A_HANG) if trial.reason.startswith(HANG) else attempts
    return shrinking.shrink(sample, (sample, trial), failure, attempts)[1]


class _Groups:
    """A failure counts as a known one if it has the same op and symptom, and every feature of its shrunk program."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], list[Finding]] = {}

    @property
    def findings(self) -> list[Finding]:
        found = (finding for alike in self._known.values() for finding in alike)
        return sorted(found, key=lambda finding: (list(GENERATORS).index(finding.op), -finding.count))

    def counts_duplicate(self, sample: Sample, trial: Trial) -> bool:
        alike = self._known.get((sample.op, trial.symptom), [])
        for i, known in enumerate(alike):
            if sample.choices.features.issuperset(known.features):
                alike[i] = replace(known, count=known.count + 1)
                return True
        return False

    def add(self, sample: Sample, trial: Trial) -> None:
        if self.counts_duplicate(sample, trial):
            return
        alike = self._known.get((sample.op, trial.symptom), [])
        covered = [known for known in alike if sample.choices.features.issubset(known.features)]
        finding = Finding(
            op=sample.op,
            outcome="crash" if trial.outcome == "crash" else "illegal",
            reason=trial.reason,
            features=tuple(sorted(sample.choices.features)),
            count=1 + sum(known.count for known in covered),
            text=sample.text,
            arguments=sample.arguments,
            results=trial.results,
        )
        self._known[sample.op, trial.symptom] = [*(known for known in alike if known not in covered), finding]
