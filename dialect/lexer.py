"""Cut one program into the grammar's terminals.

A type, a dialect attribute, a location and `dense<...>` are one terminal each, found by matching brackets, which
lark's own lexers cannot do. A token's `value` is what it denotes, and `start_pos` is its offset in the file.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from lark import Token

from .aliases import Aliases
from .attributes import Attribute, Elided, Opaque
from .diagnostics import abbreviated
from .errors import TextError
from .limits import Limits
from .literals import parse_array, parse_dense, parse_hex
from .numbers import NUMBER
from .records import parse_dialect_attribute
from .strings import STRING, unquoted
from .type_parser import parse_type, split_at_commas
from .types import FunctionType, TensorType, Type

_NAME = r"[\w$.\-]++"
_GAP = r"(?:\s|//[^\n]*+)*+"
_RESULT = rf"%{_NAME}(?:\s*:\s*[0-9]+)?"
_OP = r"(?:[A-Za-z_]\w*+(?:\.[\w$]++(?:-[a-z]++)*)++|(?:module|return|call)\b)"
# An op, not a dictionary key, follows the brace. `{func.return}` is an op and `{mhlo.flag}` a key.
_REGION_AHEAD = rf"{_GAP}(?:[%^]|{STRING}\s*\(|(?:\w+\.)?return\b(?!\s*[=,])|{_OP}(?!\s*[=,}}]))"
_RESULTS = re.compile(rf'{_RESULT}(?:\s*+,\s*+{_RESULT})*+\s*+=(?={_GAP}[A-Za-z"])')
_TENSOR = r"(?:tensor<(?:[\w?!]++|[\w?]*+!quant\.uniform<[\w:,.+\- ]++>)>|!\w++(?![$.<\-]))"
_TENSORS = rf"\((?:{_TENSOR}(?:, {_TENSOR})*+)?\)"
_SIGNATURE = re.compile(rf"({_TENSORS}) -> ({_TENSORS}|{_TENSOR})")
_TOKEN = re.compile(
    r"[\s\ufeff\u200b]*+(?:"
    + "|".join(
        f"(?P<{kind}>{pattern})"
        for kind, pattern in {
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
            "QUOTED_OP": rf"{STRING}(?=\s*\()",
            "STRING": STRING,
            "SYMBOL": rf"@(?:{_NAME}|{STRING})(?:::@{_NAME})*",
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
    "<": re.compile(rf"{STRING}?|->|>=(?= *[-\d])|//[^\n]*|[<>]"),  # a string that is never closed is read once
    "(": re.compile(rf"{STRING}?|[()]"),
}
_FLAT_BODY = re.compile(r'([^<>"/]*+)(?<!-)>(?!=)')
_COMMENT = re.compile(rf"({STRING}?)|//[^\n]*")
_HEX_START = re.compile(r'\s*"0x')
_HEX_END = re.compile(r'"\s*>')
_BLOB = re.compile(r'(?<![\w$.\-])([\w$.\-]++)"?\s*:\s*"0x([^"]*+)"')
_TYPE_NAMES = ("tensor", "tuple", "complex", "memref", "vector")


class _Token(Token):
    """lark's token without its slow constructor, and without the lines and columns that `Source` works out."""

    __slots__ = ()
    __new__ = str.__new__  # type: ignore[assignment]
    line = column = end_line = end_column = end_pos = None


class Lexer:
    """Reads the text from `start` to `end`."""

    def __init__(self, text: str, start: int, end: int, limits: Limits) -> None:
        self.text, self.start, self.end, self.limits = text, start, end, limits
        self.position = self.last_offset = start
        self.aliases = Aliases(end - start, limits)
        self.open_brackets: list[int] = []
        self._types: dict[str, Type] = {}
        self._signatures: dict[str, FunctionType] = {}
        self._attributes: dict[str, Attribute] = {}
        self._found_blobs: dict[str, str] | None = None

    def tokens(self) -> Iterator[Token]:
        text, end, open_brackets, previous = self.text, self.end, self.open_brackets, ""
        while True:
            found = _TOKEN.match(text, self.position, end)
            assert found and found.lastgroup  # `stray` and `end` match whatever is left
            kind = found.lastgroup
            offset, self.position = found.span(kind)
            spelling = found[kind]
            value: Any = spelling
            if kind == "VALUE":
                # Trying again after each comma would take quadratic time in a long list of operands.
                if previous != "COMMA" and (results := _RESULTS.match(text, offset, end)):
                    kind, spelling, self.position = "RESULTS", results[0], results.end()
            elif spelling == "(" and previous == "COLON" and (signature := self._signature(offset)):
                kind, spelling, value = "SIGNATURE", text[offset : self.position], signature
            elif kind in ("mark", "REGION_START"):
                kind = _MARKS[spelling] if kind == "mark" else kind
                change = _DEPTH_CHANGE.get(spelling)
                if change == 1:
                    open_brackets.append(offset)
                    self._require_depth(len(open_brackets), offset)
                elif change and open_brackets:
                    open_brackets.pop()
            elif kind == "flat_type" and spelling in self._types:
                kind, value = "TYPE", self._types[spelling]
            elif kind == "end":
                return
            elif kind == "comment":
                continue
            elif kind == "WORD" and previous == "RESULTS":
                kind = "OP"
            elif kind not in ("OP", "NUMBER", "WORD"):
                try:
                    kind, value = self._decode(kind, spelling, offset)
                except TextError as error:
                    raise error.at(offset) from None
                if not kind:
                    continue
            token = _Token(spelling)
            token.type, token.value, token.start_pos = kind, value, offset
            self.last_offset, previous = offset, kind
            yield token

    def _signature(self, offset: int) -> FunctionType | None:
        """`(types) -> types` as MLIR prints it is half of the text and repeats, so it is one terminal.

        Any other spelling, and any fault, is left to the grammar.
        """
        found = _SIGNATURE.match(self.text, offset, self.end)
        if not found:
            return None
        if found[0] not in self._signatures:
            try:
                sides = [tuple(map(self._type, split_at_commas(side.strip("()")))) for side in found.groups()]
            except TextError:
                return None
            self._signatures[found[0]] = FunctionType(*sides)
        self.position = found.end()
        return self._signatures[found[0]]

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
                return kind, unquoted(spelling)
            case "SYMBOL":
                return kind, unquoted(spelling[1:]) if spelling.endswith('"') else spelling[1:]
            case "ALIAS_DEFINITION":
                return kind, partial(self.aliases.define_attribute, spelling[:-1].rstrip(), offset)
            case "ALIAS":
                return kind, partial(self.aliases.attribute, spelling, offset)
            case "type_alias":
                self._define_type(spelling[:-1].rstrip(), offset)
                return "", None
            case "resources":
                end = self.text.find("#-}", offset, self.end)
                if end < 0:
                    raise TextError("this {-# is never closed by #-}")
                self.position = end + 3
                return "", None
            case "stray":
                raise TextError(_stray_fault(spelling))
        return kind, spelling

    def _bracketed(self, head: str, offset: int) -> tuple[str, Any]:
        if head == "dense" and (start := _HEX_START.match(self.text, self.position, self.end)):
            # find() is far quicker than a pattern on a constant of many megabytes.
            quote = self.text.find('"', start.end(), self.end)
            end = _HEX_END.match(self.text, quote, self.end) if quote >= 0 else None
            if not end:
                raise TextError('this hex constant is never closed by ">')
            self.position = end.end()
            return "TENSOR_LITERAL", partial(parse_hex, self.text, span=(start.end(), quote))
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
        if head == "array" or head.startswith("#"):
            if text not in self._attributes:
                self._attributes[text] = parse_array(body) if head == "array" else parse_dialect_attribute(text)
            return "ATTRIBUTE", self._attributes[text]
        return ("ATTRIBUTE", Opaque(text)) if head else ("ANGLED", body)

    def _until_closed(self, opener: str, offset: int) -> str:
        start, depth = self.position, 1
        if opener == "<" and (flat := _FLAT_BODY.match(self.text, start, self.end)):
            self.position = flat.end()
            return flat[1]
        for mark in _BRACKETS[opener].finditer(self.text, start, self.end):
            if mark[0] == opener:
                depth += 1
                self._require_depth(depth, offset)
            elif mark[0] in (">", ")"):
                depth -= 1
                if not depth:
                    self.position = mark.end()
                    return self.text[start : mark.start()]
        raise TextError(f"the '{opener}' of '{abbreviated(self.text[offset:start])}' is never closed")

    def _require_depth(self, depth: int, offset: int) -> None:
        if depth > self.limits.nesting:
            message = self.limits.refusal("nesting", f"brackets nest {depth} deep")
            raise TextError(message, offset, "limit-exceeded")

    def _type(self, text: str) -> Type:
        if text not in self._types:
            self._types[text] = parse_type(text, self.aliases.types)
        return self._types[text]

    def _define_type(self, name: str, offset: int) -> None:
        found = _TOKEN.match(self.text, self.position, self.end)
        assert found and found.lastgroup
        kind, self.position = found.lastgroup, found.end()
        is_typelike = kind in ("flat_type", "bare_type", "bracketed")
        terminal, type = self._decode(kind, found[kind], found.start(kind)) if is_typelike else (kind, None)
        if terminal != "TYPE" or type is None:
            raise TextError(f"expected a type after {name} =")
        self.aliases.define_type(name, offset, type)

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
            start = self.text.find("{-#", self.start, self.end)
            self._found_blobs = dict(_BLOB.findall(self.text, start, self.end)) if start >= 0 else {}
        return self._found_blobs


def _stray_fault(char: str) -> str:
    if char == '"':
        return "this string is not closed on its line"
    if char == "\x1b":
        return "the text holds a terminal's colour codes; save it without colour"
    hint = {"\u201c": '"', "\u201d": '"', "\u2212": "-", "\u2013": "-", "\u00d7": "x", "\u2192": "->"}.get(char)
    return f"unexpected character {char!r}" + (f"; write {hint} in its place" if hint else "")
