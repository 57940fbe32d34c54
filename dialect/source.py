"""The text of a file, and the way from an offset in it to a diagnostic."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from .diagnostics import Diagnostic, Edit, Severity, excerpt

_SEPARATOR = "// -----"
_STRETCH = 1 << 14
_LINE_END = re.compile(r"[^\S\n]*+(?:\n|\Z)")
_WORD = re.compile(r'[%@#!^]?[\w$.\-]++|"[^"\n]*+"')
_LONGEST_MESSAGE = 2000  # a type may list thousands of scales


class Source:
    def __init__(self, text: str, name: str) -> None:
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.text = text.removeprefix("\ufeff")
        self.name = name

    def sections(self) -> Iterator[tuple[int, int]]:
        """The start and end of each stretch between `// -----` lines."""
        text, start, position = self.text, 0, 0
        while (slash := text.find("/", position)) >= 0:  # many times quicker, over a large constant, than the next line
            offset = text.find(_SEPARATOR, slash, slash + _STRETCH + len(_SEPARATOR))
            if offset < 0:
                position = slash + _STRETCH
                continue
            position = offset + len(_SEPARATOR)
            line_end = _LINE_END.match(text, position)
            if line_end and text.find("//", text.rfind("\n", 0, offset) + 1) == offset:  # it is not commented out
                yield start, offset
                start = line_end.end()
        yield start, len(text)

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

    def offset(self, line: int, column: int) -> int:
        return self._line_starts[line - 1] + column - 1

    def line(self, number: int) -> str:
        """The text of a line, or nothing if the file has no such line."""
        starts = self._line_starts
        if not 1 <= number <= len(starts):
            return ""
        return self.text[starts[number - 1] : starts[number] - 1 if number < len(starts) else None]

    def word_length(self, offset: int) -> int:
        """Of the name, number or string that starts here."""
        word = _WORD.match(self.text, offset, offset + 200)
        return len(word[0]) if word else 1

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
        edits: tuple[Edit, ...] = (),
    ) -> Diagnostic:
        line, column = self.place(offset)
        end_line, end_column = self.place(max(offset, min(offset + length, len(self.text))))
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[: _LONGEST_MESSAGE // 2]} ... {message[-_LONGEST_MESSAGE // 2 :]}"
        return Diagnostic(
            label=label,
            severity=severity,
            message=message,
            file=self.name,
            line=line,
            column=column,
            end_line=end_line,
            end_column=end_column,
            help=help,
            origin=origin,
            _excerpt=excerpt(self.text, offset - column + 1, offset, length, line),
            _edits=edits,
        )
