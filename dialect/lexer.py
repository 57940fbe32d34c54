"""Cut one program into the grammar's terminals.

A type, a dialect attribute, a location and `dense<...>` are one terminal each, found by matching brackets, which
lark's own lexers cannot do. A token's `value` is what it denotes, and `start_pos` is its offset in the file.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from lark import Token

from .attributes import Opaque
from .decoding import Decoder
from .diagnostics import Edit
from .errors import TextError
from .limits import Limits
from .numbers import NUMBER
from .op_names import GENERIC_ONLY, SHORT_NAMES, is_known_dialect, twin_name
from .patterns import DOTTED_OP, GAP, NAME, OP_AHEAD, RESULTS, SHORT_OP
from .pretty import ADAPTERS
from .remarks import Remark
from .skimming import Skimmer
from .strings import STRING
from .type_parser import BUILTIN_NAME

_OP = rf"(?:{DOTTED_OP}(?!\.)|{SHORT_OP})"
_RESULTS = re.compile(RESULTS)
_TOKEN = re.compile(
    r"[\s\ufeff\u200b]*+(?:"
    + "|".join(
        f"(?P<{kind}>{pattern})"
        for kind, pattern in {
            "VALUE": r"%(?:[0-9]++|[A-Za-z_$.\-][A-Za-z0-9_$.\-]*+)(?![\w$.\-])(?:#[0-9]+)?",
            "REGION_START": rf"\{{(?={GAP}(?:[%^]|{OP_AHEAD}))",
            "resources": r"\{-#",
            "mark": r"->|[,:=()\[\]{}>]|<(?=\s*\{)",
            "flat_type": r"tensor<[\w?]++>",
            "NUMBER": NUMBER,
            "LOCATION": r"loc\s*\(",
            "APPLIES": rf"applies\s+{_OP}",
            "ALIAS_DEFINITION": rf"[#!]{NAME}\s*=",
            "bracketed": rf"(?:[!#]{NAME}|distinct\[[0-9]+\]|[A-Za-z_]\w*+"
            r"|(?:dense|sparse|tensor|array|tuple|complex|memref|vector|affine_map|affine_set)\s+)?<",
            "OP": _OP,
            "bare_type": rf"!{NAME}|(?:{BUILTIN_NAME})(?![\w$.]|\s*=)",
            "WORD": r"[A-Za-z_][\w$.]*+",
            "QUOTED_OP": rf"{STRING}(?=\s*\()",
            "STRING": STRING,
            "SYMBOL": rf"@(?:{NAME}|{STRING})(?:\s*::\s*@(?:{NAME}|{STRING}))*",
            "ALIAS": rf"#{NAME}",
            "BLOCK_LABEL": rf"\^{NAME}",
            "comment": r"//[^\n]*+",
            "odd_value": rf"%{NAME}(?:#[0-9]+)?",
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
_ENDS_AN_OP = ("TYPE", "SIGNATURE", "LOCATION", "RPAR", "RBRACE", "COLON")  # the colon of a label
_GOES_ON = ("reducer", "cond", "do", "attributes", "applies", "across", "dim_numbers", "in_shardings")


class Terminal(Token):
    """lark's token without its slow constructor and comparison, or the lines and columns that `Source` works out.

    The value of a comma or a bracket is the offset at which the text before it ends.
    """

    __slots__ = ("lexer",)
    __new__ = str.__new__  # type: ignore[assignment]
    __eq__, __hash__ = str.__eq__, str.__hash__
    line = column = end_line = end_column = end_pos = None

    lexer: "Lexer"


class _Host(NamedTuple):
    """An op whose region is being read."""

    name: str
    depth: int  # of the brackets around the ops of that region
    skimmer: Skimmer | None = None


class Lexer(Decoder):
    """Reads the text from `start` to `end`. An op with no adapter is only skimmed."""

    def __init__(self, text: str, start: int, end: int, limits: Limits) -> None:
        super().__init__(text, start, end, limits)
        self.last_offset = start
        self.open_brackets: list[int] = []

    def tokens(self, *, joins_signatures: bool = True) -> Iterator[Terminal]:
        text, end, open_brackets, previous = self.text, self.end, self.open_brackets, ""
        hosts, previous_end, skimmer = [_Host("builtin.module", 0)], self.position, None
        open_brackets.clear()
        while True:
            found = _TOKEN.match(text, self.position, end)
            assert found and found.lastgroup  # `stray` and `end` match whatever is left
            kind = found.lastgroup
            offset, self.position = found.span(kind)
            spelling = found[kind]
            value: Any = spelling
            must_skim = False
            if kind in ("VALUE", "odd_value"):
                self.has_odd_names |= kind != "VALUE"
                kind = "VALUE"
                # Trying again after each comma would take quadratic time in a long list of operands.
                if previous != "COMMA" and (results := _RESULTS.match(text, offset, end)):
                    kind, spelling, self.position = "RESULTS", results[0], results.end()
            elif spelling == "(" and previous == "COLON" and joins_signatures and (value := self.signature(offset)):
                kind, spelling = "SIGNATURE", text[offset : self.position]
            elif kind == "mark":
                kind, value, change = _MARKS[spelling], previous_end, _DEPTH_CHANGE.get(spelling)
                if change == 1:
                    open_brackets.append(offset)
                    self.require_depth(len(open_brackets), offset)
                elif change and open_brackets:
                    if len(open_brackets) == hosts[-1].depth:
                        self.op, _, skimmer = hosts.pop()
                        must_skim = skimmer is not None
                    open_brackets.pop()
            elif kind == "flat_type" and spelling in self.types:
                kind, value = "TYPE", self.types[spelling]
            elif kind == "OP" or (kind == "WORD" and self._is_short_name(spelling, previous, offset, hosts[-1])):
                kind = "OP"
                if len(open_brackets) == hosts[-1].depth:
                    self.op = value = spelling if "." in spelling else self._full_name(spelling, offset, hosts[-1])
                    must_skim = value not in ADAPTERS and _has_no_adapter(value, offset)
                    skimmer = Skimmer(text, end) if must_skim else None
            elif kind == "REGION_START":
                self._enter(hosts, offset, None)
            elif kind == "end":
                return
            elif kind == "comment":
                continue
            elif kind not in ("NUMBER", "WORD"):
                try:
                    kind, value = self.decode(kind, spelling, offset)
                except TextError as error:
                    raise error.at(offset) from None
                if not kind:
                    continue
                if kind == "QUOTED_OP":
                    self.op = value
                elif kind == "TYPE":
                    spelling = text[offset : self.position]
            token = Terminal(spelling)
            token.type, token.value, token.start_pos, token.lexer = kind, value, offset, self
            self.last_offset, previous, previous_end = offset, kind, self.position
            yield token
            if must_skim and skimmer:
                yield from self._skimmed(skimmer, hosts)
                previous = "OP"

    def _enter(self, hosts: list[_Host], offset: int, skimmer: Skimmer | None) -> None:
        self.open_brackets.append(offset)
        self.require_depth(len(self.open_brackets), offset)
        hosts.append(_Host(self.op, len(self.open_brackets), skimmer))

    def _skimmed(self, skimmer: Skimmer, hosts: list[_Host]) -> Iterator[Terminal]:
        for kind, start, end in skimmer.skim(self.position):
            spelling = self.text[start:end]
            yield self.terminal(kind, spelling, Opaque(spelling) if kind == "LOCATION" else spelling, start)
        self.position = skimmer.position
        if skimmer.is_at_region:
            self._enter(hosts, self.position, skimmer)
            self.position += 1
            yield self.terminal("REGION_START", "{", "{", self.position - 1)

    def terminal(self, kind: str, spelling: str, value: object, offset: int) -> Terminal:
        token: Terminal = Terminal(spelling)
        token.type, token.value, token.start_pos, token.lexer = kind, value, offset, self
        self.last_offset = offset
        return token

    def _is_short_name(self, word: str, previous: str, offset: int, host: _Host) -> bool:
        """In its own regions, a dialect may leave its name off its ops."""
        if previous == "RESULTS":
            return True
        if host.skimmer is None or previous not in _ENDS_AN_OP or word in _GOES_ON:
            return False
        is_first_on_line = self.text[max(offset - 400, 0) : offset].rstrip(" \t").endswith("\n")
        return is_first_on_line and len(self.open_brackets) == host.depth

    def _full_name(self, name: str, offset: int, host: _Host) -> str:
        if not is_known_dialect(host.name) and name not in ("return", "module"):
            return f"{host.name.partition('.')[0]}.{name}"
        if name == "call" and host.name not in ("func.func", "builtin.module"):
            message = f"MLIR knows `call` only right inside a function, not in {host.name}"
            self.remarks.append(Remark(message, (Edit(offset, offset + len(name), "func.call"),)))
        return SHORT_NAMES.get(name, name)


def _has_no_adapter(name: str, offset: int) -> bool:
    twin = twin_name(name, ADAPTERS)
    if name in GENERIC_ONLY:
        form = f'"{name}"(operands) ({{regions}}) {{attributes}} : (types) -> types'
        raise TextError(f"{name} has no syntax of its own; write it in generic form, as {form}", offset)
    return twin not in ADAPTERS
