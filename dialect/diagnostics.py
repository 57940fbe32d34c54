"""What qreduce says about a place in a program."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, Literal, NamedTuple

Severity = Literal["error", "warning"]

_EXCERPT_WIDTH = 120


class Edit(NamedTuple):
    """Put `text` in the place of `Source.text[start:end]`."""

    start: int
    end: int
    text: str


class Fix(NamedTuple):
    title: str
    edits: tuple[Edit, ...]
    changes_values: bool = False


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """One finding. Lines and columns count from 1, and `end_column` is the one after its last character.

    `origin` is the user's own file and line, from `loc(...)`.
    """

    label: str
    severity: Severity
    message: str
    file: str
    line: int
    column: int
    end_line: int = 0
    end_column: int = 0
    help: str | None = None
    origin: str | None = None
    _excerpt: str = field(default="", repr=False, compare=False)
    _edits: tuple[Edit, ...] = field(default=(), repr=False, compare=False)  # the one right fix, in the text's order
    _wider: Any = field(default=None, repr=False, compare=False)  # the element type of an accumulator that is safe

    def __post_init__(self) -> None:
        if not self.end_line:
            object.__setattr__(self, "end_line", self.line)
            object.__setattr__(self, "end_column", self.column)

    def render(self) -> str:
        """The finding as a compiler prints it, with its source line."""
        lines = [f"{self.file}:{self.line}:{self.column}: {self.severity}: {self.message} [{self.label}]"]
        lines += self._excerpt.split("\n") if self._excerpt else []
        if self.origin:
            lines.append(f"  from: {self.origin}")
        if self.help:
            lines.append(f"  help: {self.help}")
        return "\n".join(map(printable, lines))

    def __str__(self) -> str:
        return self.render()


def excerpt(text: str, line_start: int, offset: int, length: int, line: int) -> str:
    """The source line around `offset`, cut to fit a terminal, with `length` characters underlined."""
    start = line_start if offset - line_start < _EXCERPT_WIDTH - 20 else offset - 40
    shown = text[start : start + _EXCERPT_WIDTH + 1].partition("\n")[0].replace("\t", " ")
    if len(shown) > _EXCERPT_WIDTH:
        shown = shown[:_EXCERPT_WIDTH] + "..."
    lead = "..." if start > line_start else ""
    indent = len(lead + printable(shown[: offset - start]))
    underline = "^" + "~" * (min(length, len(shown) - (offset - start)) - 1)
    return f"  {line} | {lead}{shown}\n  {' ' * len(str(line))} | {' ' * indent}{underline}"


def printable(text: str) -> str:
    """Escape control characters, so that text from a program cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def abbreviated(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


@lru_cache(maxsize=1024)
def nearest(name: str, names: frozenset[str], cutoff: float = 0.6) -> str | None:
    """The name that a shortened or misspelt one most resembles."""
    completions = [known for known in names if known.startswith(name) and not known[len(name) :].isdigit()]
    matches = get_close_matches(name[:100], completions, 1, cutoff) or get_close_matches(name[:100], names, 1, cutoff)
    return matches[0] if matches else None


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def some_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
