"""The exit statuses."""

from collections.abc import Sequence

from ..dialect.diagnostics import Diagnostic

DONE, FOUND, COULD_NOT = 0, 1, 2

NOT_CHECKED = ("unreadable-file", "foreign-format", "limit-exceeded")  # these say nothing of the program


def status_of(diagnostics: Sequence[Diagnostic], *, strict: bool = False) -> int:
    if any(diagnostic.label in NOT_CHECKED for diagnostic in diagnostics):
        return COULD_NOT
    return FOUND if any(strict or diagnostic.severity == "error" for diagnostic in diagnostics) else DONE
