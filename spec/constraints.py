"""A labelled rule of the standard, and how a set of them is checked without follow-on errors."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..dialect.diagnostics import Severity


class Unevaluable(Exception):
    """A rule reads something that another rule has already reported as broken."""


@dataclass(frozen=True)
class Finding:
    message: str
    help: str | None = None
    severity: Severity = "error"


Findings: TypeAlias = Iterator[str | Finding]


@dataclass(frozen=True)
class Constraint:
    """`check` yields what is wrong with its subject. It runs only if the constraints in `needs` hold."""

    label: str
    formula: str
    reason: str
    check: Callable[[Any], Iterable[str | Finding]]
    needs: tuple[str, ...] = ()


def violations(constraints: Mapping[str, Constraint], subject: object) -> list[tuple[str, Finding]]:
    """The label and finding of each violation. Keys and `needs` are short labels, such as "c4"."""
    found: list[tuple[str, Finding]] = []
    verdicts: dict[str, bool] = {}
    for key in constraints:
        if key not in verdicts:
            _holds(key, constraints, subject, verdicts, found)
    return found


def _holds(
    key: str,
    constraints: Mapping[str, Constraint],
    subject: object,
    verdicts: dict[str, bool],
    found: list[tuple[str, Finding]],
) -> bool:
    constraint = constraints[key]
    verdicts[key] = False
    for need in constraint.needs:
        if not (verdicts[need] if need in verdicts else _holds(need, constraints, subject, verdicts, found)):
            return False
    passed = True
    try:
        for entry in constraint.check(subject):
            finding = Finding(entry) if isinstance(entry, str) else entry
            found.append((constraint.label, finding))
            passed &= finding.severity != "error"
    except Unevaluable:
        return False
    verdicts[key] = passed
    return passed
