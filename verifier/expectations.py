"""The `expected-error` comments of a lit test, read as `mlir-opt --verify-diagnostics` reads them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..dialect.diagnostics import Diagnostic
from ..dialect.source import Source

_MARK = re.compile(
    r"expected-(?P<kind>error|warning|note|remark)(?:-re)? *+"
    r"(?:@ *+(?P<place>[-+][0-9]{1,9}|above|below|unknown))? *+(?P<wording>\{\{|$)",
    re.MULTILINE,
)


class Expectation(NamedTuple):
    kind: str
    line: int | None  # None for `@unknown`
    offset: int  # of the comment's words
    length: int


def expectations(source: Source) -> list[Expectation]:
    marks: dict[int, re.Match[str]] = {}
    for mark in _MARK.finditer(source.text):
        line, column = source.place(mark.start())
        _, slashes, before = source.text[mark.start() - column + 1 : mark.start()].partition("//")
        if slashes and (mark["wording"] or not before.strip("/ \t")):  # prose may end with these words
            marks.setdefault(line, mark)
    found = []
    for line, mark in marks.items():
        place = mark["place"] or "0"
        if step := {"above": -1, "below": 1}.get(place):
            while line in marks:
                line += step
        elif place != "unknown":
            line += int(place)
        length = len(mark[0].rstrip("{ "))
        found.append(Expectation(mark["kind"], None if place == "unknown" else line, mark.start(), length))
    return found


def unexpected(found: Sequence[Diagnostic], source: Source) -> list[Diagnostic]:
    """The findings that no comment expects, and an error for each `expected-error` that nothing meets.

    An `expected-warning` need not be met, as MLIR's passes give warnings that no verifier does.
    """
    wanted = expectations(source)
    claimed = {(each.kind, each.line) for each in wanted}
    left = [each for each in found if (each.severity, each.line) not in claimed]
    errors = {each.line for each in found if each.severity == "error"}
    warnings = {each.line: each.label for each in found if each.severity == "warning"}
    missing = []
    for kind, line, offset, length in wanted:
        if kind != "error" or line in errors:
            continue
        message, help = f"expected an error on line {line}, but there is none", None
        if line is None:
            first, last = next(_lines(source, *span) for span in source.sections() if offset <= span[1])
            if met := next((d for d in left if d.severity == "error" and first <= d.line <= last), None):
                left.remove(met)
                continue
            message = "expected an error in this program, but there is none"
        elif line in warnings:
            help = f"that line has only a warning, {warnings[line]}"
        missing.append(source.diagnose(offset, length, "missing-error", message, help=help))
    return sorted(left + missing, key=lambda each: (each.line, each.column))


def _lines(source: Source, start: int, end: int) -> tuple[int, int]:
    return source.place(start)[0], source.place(end)[0]
