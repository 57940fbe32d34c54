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

    def holds(key: str) -> bool:
        if key not in verdicts:
            constraint = constraints[key]
            verdicts[key] = all(map(holds, constraint.needs)) and passes(constraint)
        return verdicts[key]

    def passes(constraint: Constraint) -> bool:
        passed = True
        try:
            for entry in constraint.check(subject):
                finding = Finding(entry) if isinstance(entry, str) else entry
                found.append((constraint.label, finding))
                passed &= finding.severity != "error"
        except Unevaluable:
            return False
        return passed

    for key in constraints:
        holds(key)
    return found
