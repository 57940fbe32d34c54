"""The way between an editor's positions and offsets in its text."""

from bisect import bisect_right
from functools import cached_property

from ...files.editing import LINE_END

_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Lines:
    """A position is a line and a number of code units, both from 0. Only CR and LF end a line."""

    def __init__(self, text: str, encoding: str = "utf-16") -> None:
        self.text, self.encoding = text, encoding
        self._codec, self._width = _UNITS[encoding]
        self._mark = int(text.startswith("\ufeff"))

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(end.end() for end in LINE_END.finditer(self.text))]

    def offset(self, line: int, units: int) -> int:
        """What lies past the end of a line or of the text stands for that end."""
        if line >= len(self._starts):
            return len(self.text)
        start = self._starts[line]
        head = LINE_END.split(self.text[start : start + units], 1)[0]
        if head.isascii():
            return start + len(head)
        for count, char in enumerate(head):
            if units <= 0:
                return start + count
            units -= self._units(char)
        return start + len(head)

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._starts, offset) - 1
        return line, self._units(self.text[self._starts[line] : offset])

    def place(self, line: int, units: int) -> tuple[int, int]:
        """The line and column that a diagnostic has at this position."""
        offset = self.offset(line, units)
        line = bisect_right(self._starts, offset) - 1
        return line + 1, max(offset - (self._starts[line] or self._mark), 0) + 1

    def position_of_place(self, line: int, column: int) -> tuple[int, int]:
        return self.position((self._starts[line - 1] or self._mark) + column - 1)

    def _units(self, text: str) -> int:
        return len(text) if text.isascii() else len(text.encode(self._codec, "surrogatepass")) // self._width
