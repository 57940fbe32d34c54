"""What the word under the cursor names, and where that is defined."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...dialect.patterns import NAME
from ...dialect.program import Function, Operation, Program, Value
from ...dialect.source import Source
from ...dialect.strings import STRING, unquoted

_WORD = re.compile(rf"%{NAME}(?:#[0-9]+)?|@(?:{NAME}|{STRING})|[#!]{NAME}|\w[\w$.\-]*+")
_REACH = 400  # a line may hold megabytes of a constant


class Word(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def word_at(source: Source, offset: int) -> Word | None:
    """A cursor right after a word is still at it."""
    start = max(offset - source.place(offset)[1] + 1, offset - _REACH)
    words = [Word(found[0], found.start()) for found in _WORD.finditer(source.text, start, offset + _REACH)]
    return next((word for word in reversed(words) if word.start <= offset <= word.end), None)


class Symbols:
    """Of the functions that parse. In the others, a definition is looked for in the text."""

    def __init__(self, source: Source, programs: Sequence[Program]) -> None:
        self.source = source
        self._values: dict[int, list[tuple[Value, Program]]] = defaultdict(list)
        self._operations: dict[int, tuple[Operation, Program]] = {}
        for program in programs:
            for operation in program.walk():
                if not (program.is_fragment and operation.name == "func.func"):  # the reader made that one up
                    self._operations.setdefault(operation.offset, (operation, program))
                inner = [value for region in operation.regions for value in (*region.arguments, *region.mentioned)]
                for value in (*operation.results, *inner):
                    self._values[value.offset].append((value, program))
                for value, offset in zip(operation.operands, operation.operand_offsets, strict=False):
                    if offset != value.offset:
                        self._values[offset].append((value, program))
        self._starts = sorted(self._operations)

    def values(self, word: Word) -> list[tuple[Value, Program]]:
        """Several at a definition such as `%r:2`."""
        if not word.text.startswith("%"):
            return []
        return list({value.name: (value, program) for value, program in self._values.get(word.start, [])}.values())

    def operation(self, word: Word) -> Operation | None:
        found = self._operations.get(word.start) or self._operations.get(word.start - 1)  # it may be in quotes
        return found[0] if found and word.text[0] not in "%@#!" else None

    def function(self, word: Word) -> Function | None:
        before = bisect_right(self._starts, word.start) - 1
        if not word.text.startswith("@") or before < 0 or self._starts[before] < self._section(word)[0]:
            return None
        name = unquoted(word.text[1:]) if word.text[1] == '"' else word.text[1:]
        program = self._operations[self._starts[before]][1]
        return None if program.is_fragment else program.functions.get(name)

    def definition(self, word: Word) -> Word | None:
        text, (start, end) = self.source.text, self._section(word)
        name = word.text.partition("#")[0] if word.text.startswith("%") else word.text
        if values := self.values(word):
            return Word(name, values[0][0].offset)
        if function := self.function(word):
            start = function.operation.offset
            found = re.compile(f'{re.escape(name)}(?![\\w$.])|"{re.escape(function.name)}"').search(text, start, end)
            return Word(found[0], found.start()) if found else None
        own = rf"({re.escape(name)})(?![\w$.\-])"
        if name.startswith("%"):
            start = max(start, text.rfind("func.func", start, word.start))
            pattern = rf"^[ \t]*+(?:%[^=\n]*,\s*)?{own}(?=[^=\n(]*=)|[(,]\s*{own}(?::|\s*=)"  # a result, or an argument
            near = re.compile(pattern, re.MULTILINE).finditer(text, start, word.end + _REACH)
            found = [None, *(each for each in near if each.start(each.lastindex or 0) <= word.start)][-1]
        elif name.startswith("@"):
            found = re.compile(rf"(?:func\.func|sdy\.mesh)\s+(?:\w+\s+)?{own}").search(text, start, end)
        else:
            found = re.compile(rf"^[ \t]*+(?=[#!]){own}\s*=", re.MULTILINE).search(text, start, end)
        return Word(name, found.start(found.lastindex or 0)) if found else None

    def _section(self, word: Word) -> tuple[int, int]:
        return next(section for section in self.source.sections() if word.start <= section[1])
