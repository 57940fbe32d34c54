"""What the longer terminals denote: types, dialect attributes, tensor literals and locations."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from .aliases import Aliases
from .attributes import Attribute, Dense, Elided, Opaque
from .diagnostics import Edit, abbreviated
from .errors import TextError
from .limits import Limits
from .literals import array_remarks, dense_remarks, hex_remarks, parse_array, parse_dense, parse_hex, parse_sparse
from .op_names import is_known_dialect
from .patterns import NAME
from .records import parse_dialect_attribute
from .remarks import Remark
from .resources import blobs_in, end_of_resources, key_of
from .strings import STRING, unquoted
from .type_parser import STANDARD_NAMES, read_type
from .types import TOKEN, FunctionType, OpaqueType, TensorType, Type

_TENSOR = r"(?:tensor<(?:[\w?!]++|[\w?]*+!quant\.uniform<[\w:,.+\- ]++>)>|!\w++(?![$.<\-]))"
_TENSORS = rf"\((?:{_TENSOR}(?:, {_TENSOR})*+)?\)"
_SIGNATURE = re.compile(rf"({_TENSORS}) -> ({_TENSORS}|{_TENSOR})")
_EACH_TENSOR = re.compile(_TENSOR)
_BRACKETS = {
    "<": re.compile(rf"{STRING}?|->|[<>]=|//[^\n]*|[<>]"),  # a string that is never closed is read once
    "(": re.compile(rf"{STRING}?|[()]"),
}
_FLAT_BODY = re.compile(r'([^<>"/]*+)(?<!-)>(?!=)')
_COMMENT = re.compile(rf"({STRING}?)|//[^\n]*")
_HEX_START = re.compile(r'\s*"0x')
_HEX_END = re.compile(r'"\s*>')
_ODD_NAME = re.compile(rf"{STRING}|//[^\n]*+|%(?![0-9]++(?![\w$.\-])|[A-Za-z_$.\-][A-Za-z0-9_$.\-]*+(?!\w))({NAME})")
_TYPE_NAMES = ("tensor", "tuple", "complex", "memref", "vector")


class Decoder:
    """Keeps what one program defines and repeats, and what MLIR would refuse in it."""

    def __init__(self, text: str, start: int, end: int, limits: Limits) -> None:
        self.text, self.end, self.limits, self.section = text, end, limits, (start, end)
        self.position = start
        self.op = ""  # the name of the one that is being read
        self.aliases = Aliases(end - start, limits)
        self.types: dict[str, Type] = {}  # those that MLIR reads as they are spelt
        self.remarks: list[Remark] = []
        self.has_other_types = self.has_odd_names = False
        self._signatures: dict[str, FunctionType] = {}
        self._attributes: dict[str, Attribute] = {}
        self._locations: dict[str, int] = {}
        self._type_remarks: dict[str, list[Edit]] = {}  # a type repeats, so each of its faults is reported once
        self._uses_standard_names = False

    @property
    def is_in_our_op(self) -> bool:
        """What only another dialect's op has to understand may stay text."""
        return is_known_dialect(self.op) or not self.op

    def signature(self, offset: int) -> FunctionType | None:
        """`(types) -> types` as MLIR prints it is half of the text and repeats, so it is one terminal.

        Any other spelling, and any fault, is left to the grammar.
        """
        found = _SIGNATURE.match(self.text, offset, self.end)
        if not found:
            return None
        if found[0] not in self._signatures:
            try:
                sides = [[self._read_type(text) for text in _EACH_TENSOR.findall(side)] for side in found.groups()]
            except TextError:
                return None
            if any(remarks for side in sides for _, remarks in side):
                return None
            self._signatures[found[0]] = FunctionType(*(tuple([type for type, _ in side]) for side in sides))
        self.position = found.end()
        return self._signatures[found[0]]

    def decode(self, kind: str, spelling: str, offset: int) -> tuple[str, Any]:
        """The terminal and its value. No terminal comes of text that the grammar need not see."""
        match kind:
            case "flat_type" | "bare_type":
                return "TYPE", self._type(spelling, offset)
            case "bracketed":
                return self._bracketed(spelling[:-1], offset)
            case "LOCATION":
                body = self._until_closed("(", offset)
                if body.startswith("#"):
                    self._locations.setdefault(body.rstrip(), offset)
                return kind, Opaque(f"loc({body})")
            case "STRING" | "QUOTED_OP":
                return kind, unquoted(spelling)
            case "SYMBOL":
                return kind, spelling[1:] if "::" in _COMMENT.sub("", spelling) else key_of(spelling[1:])
            case "ALIAS_DEFINITION":
                self.op = ""
                return kind, partial(self.aliases.define, spelling[:-1].rstrip(), offset)
            case "ALIAS":
                return kind, partial(self.aliases.attribute, spelling, offset)
            case "resources":
                self.position = end_of_resources(self.text, offset, self.end) + len("#-}")
                return "", None
            case "stray":
                raise TextError(_stray_fault(spelling))
        return kind, spelling

    def require_depth(self, depth: int, offset: int) -> None:
        if depth > self.limits.nesting:
            message = self.limits.refusal("nesting", f"brackets nest {depth} deep")
            raise TextError(message, offset, "limit-exceeded")

    def all_remarks(self, *, is_fragment: bool) -> list[Remark]:
        """Once the program is read. A fragment is not expected to have its locations."""
        remarks = self.remarks + [
            Remark(message, tuple(edits))
            for message, edits in self._type_remarks.items()
            if message != STANDARD_NAMES or self._uses_standard_names
        ]
        missing = [name for name in self._locations if name not in self.aliases.defined]
        if missing and not is_fragment:
            edit = Edit(self.section[0], self.section[0], "".join(f"{name} = loc(unknown)\n" for name in missing))
            span = self._locations[missing[0]], len(missing[0]) + len("loc()")
            remarks.append(Remark(f"the location {abbreviated(missing[0])} is not defined", (edit,), span))
        return remarks + (self._odd_names() if self.has_odd_names else [])

    def _odd_names(self) -> list[Remark]:
        uses: dict[str, list[Edit]] = {}
        for use in _ODD_NAME.finditer(self.text, *self.section):
            if use[1]:
                name = "%_" + "".join(char if char.isascii() else f"u{ord(char):X}" for char in use[1])
                uses.setdefault(use[0], []).append(Edit(*use.span(), name))
        taken = set(re.compile(rf"%_{NAME}").findall(self.text, *self.section))
        return [
            Remark(
                f"MLIR does not read the name {abbreviated(name)}, which is neither a number nor an ASCII word",
                () if edits[0].text in taken else tuple(edits),
                (edits[0].start, len(name)),
            )
            for name, edits in uses.items()
        ]

    def _bracketed(self, spaced_head: str, offset: int) -> tuple[str, Any]:
        head, start = spaced_head.rstrip(), self.position
        if head == "dense" and (digits := _HEX_START.match(self.text, start, self.end)):
            # find() is far quicker than a pattern on a constant of many megabytes.
            quote = self.text.find('"', digits.end(), self.end)
            if end := _HEX_END.match(self.text, quote, self.end) if quote >= 0 else None:
                self.position = end.end()
                return self._literal(partial(self._hex, (digits.end(), quote)), offset)
            if self.is_in_our_op:
                raise TextError('this hex constant is never closed by ">')
        body = self._until_closed("<", offset)
        if "//" in body:
            body = _COMMENT.sub(lambda found: found[1] or " " * len(found[0]), body)
        if head.startswith("!") or head in _TYPE_NAMES:
            return "TYPE", self._type(f"{spaced_head}<{body}>", offset)
        if head == "dense":
            return self._literal(partial(self._dense, body, start), offset)
        if head == "sparse":
            return self._literal(partial(parse_sparse, body, limits=self.limits), offset)
        text = f"{head}<{body}>"
        if head == "dense_resource":
            return self._literal(partial(self._resource, key_of(body.strip()), text), offset)
        if head == "array" or head.startswith("#"):
            if text not in self._attributes:
                attribute = parse_array(body) if head == "array" else parse_dialect_attribute(text)
                if head == "array" and (remarks := list(array_remarks(body, start, attribute))):
                    self.remarks += remarks
                    return "ATTRIBUTE", attribute
                self._attributes[text] = attribute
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
                self.require_depth(depth, offset)
            elif mark[0] in (">", ")"):
                depth -= 1
                if not depth:
                    self.position = mark.end()
                    return self.text[start : mark.start()]
        raise TextError(f"the '{opener}' of '{abbreviated(self.text[offset:start])}' is never closed")

    def _read_type(self, text: str) -> tuple[Type, tuple[Remark, ...]]:
        if text in self.types:
            return self.types[text], ()
        type, remarks = read_type(text, self.aliases.defined)
        self.has_other_types |= isinstance(type, OpaqueType) and type != TOKEN
        if not remarks:
            self.types[text] = type
        return type, remarks

    def _type(self, text: str, offset: int) -> Type:
        type, remarks = self._read_type(text)
        for remark in remarks:
            if remark.message != STANDARD_NAMES or self.is_in_our_op:
                self._type_remarks.setdefault(remark.message, []).extend(remark.shifted(offset).edits)
                self._uses_standard_names |= remark.message == STANDARD_NAMES and not self.op.startswith("func.")
        return type

    def _literal(self, parse: Callable[[Type], Attribute], offset: int) -> tuple[str, Any]:
        """It is decoded once its type is known."""
        end, is_ours = self.position, self.is_in_our_op or self.op.endswith("constant")

        def decode(type: Type) -> Attribute:
            try:
                if not isinstance(type, OpaqueType):
                    return parse(type)
            except TextError:
                if is_ours:
                    raise
            return Opaque(f"{self.text[offset:end]} : {type}")

        return "TENSOR_LITERAL", decode

    def _dense(self, body: str, start: int, type: Type) -> Dense:
        constant = parse_dense(body, type)
        self.remarks += dense_remarks(body, start, constant)
        return constant

    def _hex(self, span: tuple[int, int], type: Type) -> Dense:
        constant = parse_hex(self.text, type, span=span)
        self.remarks += hex_remarks(span, constant)
        return constant

    def _resource(self, key: str, text: str, type: Type) -> Attribute:
        if not isinstance(type, TensorType):
            raise TextError(f"a tensor constant needs a tensor type, not {type}", label="invalid-constant")
        if (blob := self._blobs.get(key)) is None:
            return Elided(type, text)
        if not blob.startswith('"0x'):
            raise TextError(f"the resource {abbreviated(key)} is not a string of hex digits", label="invalid-constant")
        return parse_hex(blob, type, skip=4, span=(3, len(blob) - 1))  # a blob starts with its alignment

    @cached_property
    def _blobs(self) -> dict[str, str]:
        return blobs_in(self.text, *self.section)


def _stray_fault(char: str) -> str:
    if char == '"':
        return "this string is not closed on its line"
    if char == "\x1b":
        return "the text holds a terminal's colour codes; save it without colour"
    hint = {"\u201c": '"', "\u201d": '"', "\u2212": "-", "\u2013": "-", "\u00d7": "x", "\u2192": "->"}.get(char)
    return f"unexpected character {char!r}" + (f"; write {hint} in its place" if hint else "")
