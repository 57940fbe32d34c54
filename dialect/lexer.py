"""Cut one program into the grammar's terminals.

A type, a dialect attribute, a location and `dense<...>` are one terminal each, found by matching brackets, which
lark's own lexers cannot do. A token's `value` is what it denotes, and `start_pos` is its offset in the file.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from lark import Token

from .attributes import Attribute, Elided, Opaque
from .diagnostics import abbreviated
from .errors import TextError
from .limits import Limits
from .literals import parse_array, parse_dense, parse_hex
from .numbers import NUMBER
from .records import parse_dialect_attribute
from .type_parser import parse_type
from .types import TensorType, Type

SEPARATOR = re.compile(r"// -----[^\S\n]*(?:\n|\Z)")

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_NAME = r"[\w$.\-]++"
_GAP = r"(?:\s|//[^\n]*+)*+"
_RESULT = rf"%{_NAME}(?:\s*:\s*[0-9]+)?"
_OP = r"(?:[A-Za-z_]\w*+(?:\.[\w$]++(?:-[a-z]++)*)++|(?:module|return|call)\b)"
# An op, not a dictionary key, follows the brace. `{func.return}` is an op and `{mhlo.flag}` a key.
_REGION_AHEAD = rf"{_GAP}(?:[%^]|{_STRING}\s*\(|(?:\w+\.)?return\b|{_OP}(?!\s*[=,}}]))"
_TOKEN = re.compile(
    r"[\s\ufeff\u200b]*+(?:"
    + "|".join(
        f"(?P<{kind}>{pattern})"
        for kind, pattern in {
            "RESULTS": rf'{_RESULT}(?:\s*,\s*{_RESULT})*+\s*=(?={_GAP}[A-Za-z"])',
            "VALUE": rf"%{_NAME}(?:#[0-9]+)?",
            "REGION_START": rf"\{{(?={_REGION_AHEAD})",
            "resources": r"\{-#",
            "mark": r"->|[,:=()\[\]{}>]|<(?=\s*\{)",
            "flat_type": r"tensor<[\w?]++>",
            "NUMBER": NUMBER,
            "LOCATION": r"loc\s*\(",
            "APPLIES": rf"applies\s+{_OP}",
            "type_alias": rf"!{_NAME}\s*=",
            "ALIAS_DEFINITION": rf"#{_NAME}\s*=",
            "bracketed": r"(?:[!#]?[A-Za-z_][\w$.]*+|(?:dense|tensor|array|tuple|complex)\s+)?<",
            "OP": _OP,
            "bare_type": rf"!{_NAME}|(?:[su]?i[0-9]+|[bt]?f[0-9]\w*|index|token|none)\b(?!\s*=)",
            "WORD": r"[A-Za-z_][\w$]*+",
            "QUOTED_OP": rf"{_STRING}(?=\s*\()",
            "STRING": _STRING,
            "SYMBOL": rf"@(?:{_NAME}|{_STRING})(?:::@{_NAME})*",
            "ALIAS": rf"#{_NAME}",
            "_BLOCK_LABEL": rf"\^{_NAME}",
            "comment": r"//[^\n]*+",
            "OTHER": r"[*+?|\-]",
            "end": r"\Z",
            "stray": r".",
        }.items()
    )
    + ")"
)
_MARKS = {
    "(": "LPAR",
    ")": "RPAR",
    "[": "LSQB",
    "]": "RSQB",
    "{": "LBRACE",
    "}": "RBRACE",
    "<": "LESSTHAN",
    ">": "MORETHAN",
    ",": "COMMA",
    ":": "COLON",
    "=": "EQUAL",
    "->": "ARROW",
}
_DEPTH_CHANGE = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_BRACKETS = {
    "<": re.compile(rf"{_STRING}|->|>=(?= *[-\d])|//[^\n]*|[<>]"),
    "(": re.compile(rf"{_STRING}|[()]"),
}
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*")
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_HEX_START = re.compile(r'\s*"0x')
_HEX_END = re.compile(r'"\s*>')
_BLOB = re.compile(r'(?<![\w$.\-])([\w$.\-]++)"?\s*:\s*"0x([^"]*+)"')
_TYPE_NAMES = ("tensor", "tuple", "complex", "memref", "vector")


class Lexer:
    """Reads from `start` to the next `// -----`. Afterwards `end` is where the next program starts, if one does."""

    def __init__(self, text: str, start: int, limits: Limits) -> None:
        self.text, self.limits = text, limits
        self.position = self.start = start
        self.end: int | None = None
        self.last_offset = start
        self.aliases: dict[str, Attribute] = {}
        self.open_brackets: list[int] = []
        self._type_aliases: dict[str, Type] = {}
        self._types: dict[str, Type] = {}
        self._found_blobs: dict[str, str] | None = None

    def tokens(self) -> Iterator[Token]:
        text, open_brackets, previous = self.text, self.open_brackets, ""
        while True:
            found = _TOKEN.match(text, self.position)
            assert found and found.lastgroup  # `stray` and `end` match whatever is left
            kind = found.lastgroup
            offset, self.position = found.span(kind)
            spelling = found[kind]
            value: Any = spelling
            if kind in ("mark", "REGION_START"):
                kind = _MARKS[spelling] if kind == "mark" else kind
                change = _DEPTH_CHANGE.get(spelling)
                if change == 1:
                    open_brackets.append(offset)
                    self._require_depth(len(open_brackets), offset)
                elif change and open_brackets:
                    open_brackets.pop()
            elif kind == "end":
                return
            elif kind == "comment":
                if separator := SEPARATOR.match(text, offset):
                    self.end = separator.end()
                    return
                continue
            elif kind == "WORD" and previous == "RESULTS":
                kind = "OP"
            elif kind not in ("VALUE", "RESULTS", "OP", "NUMBER", "WORD"):
                try:
                    kind, value = self._decode(kind, spelling, offset)
                except TextError as error:
                    raise error.at(offset) from None
                if not kind:
                    continue
            token = Token(kind, spelling, offset)
            token.value = value
            self.last_offset, previous = offset, kind
            yield token

    def _decode(self, kind: str, spelling: str, offset: int) -> tuple[str, Any]:
        """The terminal and its value. No terminal comes of text that the grammar need not see."""
        match kind:
            case "flat_type" | "bare_type":
                return "TYPE", self._type(spelling)
            case "bracketed":
                return self._bracketed(spelling[:-1].rstrip(), offset)
            case "LOCATION":
                return kind, Opaque("loc(" + self._until_closed("(", offset) + ")")
            case "STRING" | "QUOTED_OP":
                return kind, _unquoted(spelling)
            case "SYMBOL":
                return kind, _unquoted(spelling[1:]) if spelling.endswith('"') else spelling[1:]
            case "ALIAS_DEFINITION":
                return kind, partial(self.aliases.__setitem__, spelling[:-1].rstrip())
            case "ALIAS":
                return kind, partial(self._alias, spelling, offset)
            case "type_alias":
                self._define_type(spelling[:-1].rstrip())
                return "", None
            case "resources":
                end = self.text.find("#-}", offset)
                if end < 0:
                    raise TextError("this {-# is never closed by #-}")
                self.position = end + 3
                return "", None
            case "stray":
                raise TextError(_stray_fault(spelling))
        return kind, spelling

    def _bracketed(self, head: str, offset: int) -> tuple[str, Any]:
        if head == "dense" and (start := _HEX_START.match(self.text, self.position)):
            # find() is far quicker than a pattern on a constant of many megabytes.
            quote = self.text.find('"', start.end())
            end = _HEX_END.match(self.text, quote) if quote >= 0 else None
            if not end:
                raise TextError('this hex constant is never closed by ">')
            self.position = end.end()
            return "TENSOR_LITERAL", partial(parse_hex, self.text[start.end() : quote])
        body = self._until_closed("<", offset)
        if "//" in body:
            body = _COMMENT.sub(r"\1", body)
        text = f"{head}<{body}>"
        if head.startswith("!") or head in _TYPE_NAMES:
            return "TYPE", self._type(text)
        if head == "dense":
            return "TENSOR_LITERAL", partial(parse_dense, body)
        if head in ("dense_resource", "sparse"):
            return "TENSOR_LITERAL", self._resource(body.strip(), text)
        if head == "array":
            return "ATTRIBUTE", parse_array(body)
        if head.startswith("#"):
            return "ATTRIBUTE", parse_dialect_attribute(text)
        return ("ATTRIBUTE", Opaque(text)) if head else ("ANGLED", body)

    def _until_closed(self, opener: str, offset: int) -> str:
        start, depth = self.position, 1
        for mark in _BRACKETS[opener].finditer(self.text, start):
            if mark[0] == opener:
                depth += 1
                self._require_depth(depth, offset)
            elif mark[0] in (">", ")"):
                depth -= 1
                if not depth:
                    self.position = mark.end()
                    return self.text[start : mark.start()]
            elif SEPARATOR.match(self.text, mark.start()):
                break
        raise TextError(f"the '{opener}' of '{abbreviated(self.text[offset:start])}' is never closed")

    def _require_depth(self, depth: int, offset: int) -> None:
        if depth > self.limits.nesting:
            message = self.limits.refusal("nesting", f"brackets nest {depth} deep")
            raise TextError(message, offset, "limit-exceeded")

    def _type(self, text: str) -> Type:
        if text not in self._types:
            self._types[text] = parse_type(text, self._type_aliases)
        return self._types[text]

    def _define_type(self, name: str) -> None:
        if name in self._type_aliases:
            raise TextError(f"the type alias {name} is defined twice")
        found = _TOKEN.match(self.text, self.position)
        assert found and found.lastgroup
        kind, self.position = found.lastgroup, found.end()
        is_typelike = kind in ("flat_type", "bare_type", "bracketed")
        terminal, type = self._decode(kind, found[kind], found.start(kind)) if is_typelike else (kind, None)
        if terminal != "TYPE" or type is None:
            raise TextError(f"expected a type after {name} =")
        if len(str(type)) > len(self.text) + 1000:  # aliases of aliases can double at every line
            raise TextError(f"the type alias {name} expands to more text than the whole file")
        self._type_aliases[name] = type

    def _alias(self, name: str, offset: int) -> Attribute:
        if name in self.aliases:
            return self.aliases[name]
        if "." in name or name.startswith("#loc"):
            return Opaque(name)
        raise TextError(f"the attribute alias {name} is not defined", offset)

    def _resource(self, name: str, text: str) -> Callable[[Type], Attribute]:
        def decode(type: Type) -> Attribute:
            if not isinstance(type, TensorType):
                raise TextError(f"a tensor constant needs a tensor type, not {type}", label="invalid-constant")
            digits = self._blobs().get(name.strip('"'))
            # A blob starts with its alignment, in four bytes.
            return Elided(type, text) if digits is None else parse_hex(digits, type, skip=4)

        return decode

    def _blobs(self) -> dict[str, str]:
        """The hex digits of each entry in this program's `{-# dialect_resources ... #-}`."""
        if self._found_blobs is None:
            separator = SEPARATOR.search(self.text, self.position)
            end = separator.start() if separator else len(self.text)
            start = self.text.find("{-#", self.start, end)
            self._found_blobs = dict(_BLOB.findall(self.text, start, end)) if start >= 0 else {}
        return self._found_blobs


def _unquoted(text: str) -> str:
    if "\\" not in text:
        return text[1:-1]

    def unescape(found: re.Match[bytes]) -> bytes:
        code = found[1]
        return bytes.fromhex(code.decode()) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)

    return _ESCAPE.sub(unescape, text[1:-1].encode(errors="replace")).decode(errors="replace")


def _stray_fault(char: str) -> str:
    if char == '"':
        return "this string is not closed on its line"
    hint = {"\u201c": '"', "\u201d": '"', "\u2212": "-", "\u2013": "-", "\u00d7": "x", "\u2192": "->"}.get(char)
    return f"unexpected character {char!r}" + (f"; write {hint} in its place" if hint else "")
