"""Findings as text: folded by the user's source line, and in colour on a terminal."""

import os
import re
from collections.abc import Sequence
from typing import TextIO

from ..dialect.diagnostics import Diagnostic, counted, printable

_COLUMN = re.compile(r"(:[0-9]+):[0-9]+$")
_MOST_LINES = 8
_BOLD, _BLUE, _CYAN = "1", "1;34", "1;36"
_SEVERITIES = {"error": "1;31", "warning": "1;33"}


def wants_colour(stream: TextIO, choice: str = "auto") -> bool:
    if choice != "auto":
        return choice == "always"
    if os.environ.get("NO_COLOR"):
        return False
    return os.environ.get("FORCE_COLOR", "") not in ("", "0") or (stream.isatty() and os.environ.get("TERM") != "dumb")


def painted(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m"


def findings_text(found: Sequence[Diagnostic], *, colour: bool, folds: bool = True) -> str:
    """For the findings of one file. Of those that share a label and a line of the user's source, one is shown."""
    groups: dict[object, list[Diagnostic]] = {}
    for index, each in enumerate(found):
        key = (each.label, each.severity, _source_line(each)) if folds and each.origin else index
        groups.setdefault(key, []).append(each)
    lines = []
    for first, *others in groups.values():
        own = first.render().split("\n") + ([_folded(others)] if others else [])
        lines += _in_colour(own, first) if colour else own
    return "\n".join(lines)


def _source_line(found: Diagnostic) -> str:
    return _COLUMN.sub(r"\1", found.origin or "")


def _folded(others: Sequence[Diagnostic]) -> str:
    lines = list(dict.fromkeys(str(each.line) for each in others))
    listed = ", ".join(lines[:_MOST_LINES]) + ", ..." * (len(lines) > _MOST_LINES)
    count = counted(len(others), f"more {others[0].severity}")
    return printable(f"  also: {count} from {_source_line(others[0])}, on line{'s' * (len(lines) > 1)} {listed}")


def _in_colour(lines: Sequence[str], found: Diagnostic) -> list[str]:
    style = _SEVERITIES[found.severity]
    place = printable(f"{found.file}:{found.line}:{found.column}:")
    message, label = painted(printable(found.message), _BOLD), painted(found.label, style)
    shown = [f"{painted(place, _BOLD)} {painted(f'{found.severity}:', style)} {message} [{label}]"]
    for line in lines[1:]:
        margin, bar, text = line.partition("|")
        if not margin.strip():
            shown.append(painted(margin + bar, _BLUE) + painted(text, style))
        elif margin.strip().isdigit():
            shown.append(painted(margin + bar, _BLUE) + text)
        else:
            name, colon, text = line.partition(":")
            shown.append(painted(name + colon, _CYAN) + text)
    return shown
