"""The conformance suite: its cases, and the choice among them by label, op or id."""

import importlib
from collections.abc import Sequence
from functools import cache

from ..dialect.diagnostics import abbreviated, nearest
from ..dialect.errors import InputError
from .case import Case
from .cases.tables import Table, cases

# Each has a file in cases/, and its labels start with its name.
SUBJECTS = (
    "reduce",
    "reduce_window",
    "select_and_scatter",
    "scatter",
    "all_reduce",
    "reduce_scatter",
    "batch_norm_training",
    "batch_norm_grad",
    "batch_norm_inference",
    "uniform_quantize",
    "uniform_dequantize",
    "quantized_type",
)


def all_cases() -> list[Case]:
    return [case for subject in SUBJECTS for case in _cases_of(subject)]


def cases_for(selectors: Sequence[str]) -> list[Case]:
    """The cases of these labels, ops and ids, each once and in the suite's order. No selector means all of them."""
    if not selectors:
        return all_cases()
    chosen = {case for selector in selectors for case in _selected(selector)}
    subjects = {_subject(case.label) for case in chosen}
    return [case for subject in SUBJECTS if subject in subjects for case in _cases_of(subject) if case in chosen]


def _selected(selector: str) -> Sequence[Case]:
    name = selector.removeprefix("stablehlo.")
    if name in SUBJECTS:
        return _cases_of(name)
    label = name.partition("-")[0]
    nearby = _cases_of(_subject(label)) if _subject(label) in SUBJECTS else ()
    if found := [case for case in nearby if name in (case.label, case.id)]:
        return found
    ids = [case.id for case in nearby if case.label == label]
    names = ids or [*SUBJECTS, *(f"{subject}_{short}" for subject in SUBJECTS for short in _table(subject))]
    meant = nearest(name.lower(), frozenset(names))
    hint = f"did you mean {meant}?" if meant else f"the suite covers {', '.join(SUBJECTS)}"
    raise InputError(f"the suite has no label, op or case {abbreviated(selector)!r}; {hint}")


def _subject(label: str) -> str:
    return label.rpartition("_")[0]


def _table(subject: str) -> Table:
    table: Table = importlib.import_module(f".cases.{subject}", __package__).TABLE
    return table


@cache
def _cases_of(subject: str) -> tuple[Case, ...]:
    return tuple(cases(subject, importlib.import_module(f".cases.{subject}", __package__).call, _table(subject)))
