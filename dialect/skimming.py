"""Skim an op whose syntax only its own dialect knows, for the values that it names and the regions that it holds.

No grammar says where such an op ends. It ends where the next one plainly starts, outside all its brackets.
"""

import re
from collections.abc import Iterator

from .errors import TextError
from .op_names import is_known_dialect
from .patterns import DOTTED_OP, GAP, NAME, OP_AHEAD, RESULTS, SHORT_OP
from .strings import STRING

_MARK = re.compile(
    "|".join(
        f"(?P<{kind}>{pattern})"
        for kind, pattern in {
            "value": rf"%{NAME}(?:#[0-9]+)?",
            "string": STRING,
            "unclosed": '"',
            "definition": rf"[#!]{NAME}\s*=|\{{-#",
            "skipped": rf"//[^\n]*+|[-=]>|[<>]=|[#!@]{NAME}",
            "location": r"(?<![\w$.])loc\s*\(",
            "op": rf"(?<![\w$.])(?:{DOTTED_OP}|{SHORT_OP})",
            "label": rf"\^{NAME}",
            "opener": r"[(\[{<]",
            "closer": r"[)\]}>]",
        }.items()
    )
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_RESULTS = re.compile(RESULTS)
_OP = re.compile(rf"{GAP}(?:{OP_AHEAD}|{DOTTED_OP})")
_REGION = re.compile(rf"{GAP}(?:\^|{RESULTS}|{OP_AHEAD})")
_MAY_BE_REGION = re.compile(rf"\{{{GAP}(?:{DOTTED_OP}{GAP})?\}}")  # then the op may declare the values that it names
_CALL = re.compile(r"\s*\(")
_KEY = re.compile(r"\s*=")
_TYPED = re.compile(r"\s*:")
_AFTER_LABEL = re.compile(rf'{GAP}:{GAP}(?:[%"]|(?![su]?i[0-9]|b?f[0-9]|index\b(?!\.)|\w+<)[A-Za-z_])')
_PARENTHESES = re.compile(rf"{STRING}|//[^\n]*+|[()]")


class Skimmer:
    """Reads one op, in stretches between its regions."""

    def __init__(self, text: str, end: int) -> None:
        self.text, self.end = text, end
        self.brackets: list[int] = []
        self.position = 0
        self.is_at_region = False

    def skim(self, start: int) -> Iterator[tuple[str, int, int]]:
        """Each terminal with its span. `position` is then at a region's brace, or past the op."""
        text, brackets, self.is_at_region = self.text, self.brackets, False
        self.position, location = self.end, None
        for mark in _MARK.finditer(text, start, self.end):
            kind, (offset, end) = mark.lastgroup, mark.span()
            if self._ends_before(mark):
                self.position = offset
                brackets.clear()
                break
            if not brackets and kind != "skipped":
                location = (offset, end) if kind == "location" else None
            if kind == "value":
                yield "VALUE", offset, end
                is_declared = brackets and text[brackets[-1]] == "(" and _TYPED.match(text, end, self.end)
                if is_declared or _KEY.match(text, end, self.end):
                    yield "EQUAL", end, end
            elif mark[0] == "{" and not self._is_in("<") and _REGION.match(text, end, self.end):
                self.position, self.is_at_region = offset, True
                return
            elif kind in ("opener", "location"):
                if not brackets and _MAY_BE_REGION.match(text, offset, self.end):
                    yield "EQUAL", end, end
                brackets.append(end - 1)
            elif kind == "closer":
                self._close(mark[0], offset)
                location = (location[0], end) if location else None
            elif kind == "unclosed":
                raise TextError("this string is not closed on its line", offset)
        if unclosed := [offset for offset in brackets if text[offset] != "<"]:
            raise TextError(f"the text ends before this '{text[unclosed[-1]]}' is closed", unclosed[-1], is_cut=True)
        if location:
            yield "LOCATION", *location

    def _is_in(self, opener: str) -> bool:
        return bool(self.brackets) and self.text[self.brackets[-1]] == opener

    def _close(self, closer: str, offset: int) -> None:
        """Angle brackets need not pair up, as some dialects compare with them."""
        if closer == ">":
            if self._is_in("<"):
                self.brackets.pop()
            return
        while self._is_in("<"):
            self.brackets.pop()
        if not self.brackets or _CLOSERS[self.text[self.brackets.pop()]] != closer:
            raise TextError(f"unexpected '{closer}'", offset)

    def _ends_before(self, mark: re.Match[str]) -> bool:
        text, kind, end = self.text, mark.lastgroup, mark.end()
        if self.brackets and (len(self.brackets) > 1 or not self._is_in("<") or kind not in ("value", "closer")):
            return False
        match kind:
            case "closer":
                return mark[0] == "}"
            case "value":
                results = _RESULTS.match(text, mark.start(), self.end)
                return bool(results and (self._starts_line(mark) or _OP.match(text, results.end(), self.end)))
            case "string":
                is_op = self._starts_line(mark) or is_known_dialect(mark[0][1:])
                return is_op and "." in mark[0] and bool(_CALL.match(text, end, self.end))
            case "op":
                is_ours = mark[0].endswith("return") or is_known_dialect(mark[0])
                is_applied = text[max(mark.start() - 40, 0) : mark.start()].rstrip().endswith("applies")
                return (is_ours or self._starts_line(mark)) and not is_applied and not _KEY.match(text, end, self.end)
            case "label":
                return bool(_AFTER_LABEL.match(text, self._past_arguments(end), self.end))
            case "definition":
                return mark[0] == "{-#" or self._starts_line(mark)
        return False

    def _starts_line(self, mark: re.Match[str]) -> bool:
        before = self.text[max(mark.start() - 400, 0) : mark.start()].rstrip(" \t")
        return not before or before[-1] == "\n"

    def _past_arguments(self, position: int) -> int:
        depth = 0
        if _CALL.match(self.text, position, self.end):
            for mark in _PARENTHESES.finditer(self.text, position, self.end):
                depth += (mark[0] == "(") - (mark[0] == ")")
                if not depth:
                    return mark.end()
        return position
