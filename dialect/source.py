"""The text of a file, and the way from an offset in it to a diagnostic."""

from bisect import bisect_right
from functools import cached_property

from .diagnostics import Diagnostic, Severity, excerpt


class Source:
    def __init__(self, text: str, name: str) -> None:
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.text = text.removeprefix("\ufeff")
        self.name = name

    @cached_property
    def _line_starts(self) -> list[int]:
        starts = [0]
        while (end := self.text.find("\n", starts[-1])) >= 0:
            starts.append(end + 1)
        return starts

    def place(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def line(self, number: int) -> str:
        """The text of a line, or nothing if the file has no such line."""
        starts = self._line_starts
        if not 1 <= number <= len(starts):
            return ""
        return self.text[starts[number - 1] : starts[number] - 1 if number < len(starts) else None]

    def diagnose(
        self,
        offset: int,
        length: int,
        label: str,
        message: str,
        *,
        severity: Severity = "error",
        help: str | None = None,
        origin: str | None = None,
    ) -> Diagnostic:
        line, column = self.place(offset)
        return Diagnostic(
            label=label,
            severity=severity,
            message=message,
            file=self.name,
            line=line,
            column=column,
            help=help,
            origin=origin,
            _excerpt=excerpt(self.text, offset - column + 1, offset, length, line),
        )
